"""/compare on incidents that are not a clean step: spikes, leaks, whole runs and single files."""

import math
import random
import re
import subprocess

import pytest

from harness.incidents import KINDS, T0, Stage, leader, random_program, whole_runs
from harness.paths import BUILD
from harness.pprof import Pprof
from harness.upload import Upload

MS = 10**6


def stage(server, name, is_planted=True):
    return Stage(server, name, random_program(random.Random(name)), is_planted)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not re.search(" (1|15|60)%", kind)])
def test_the_planted_cause_leads(server, kind):
    incident = KINDS[kind](stage(server, kind))
    reply = server.get("compare", **incident.query, fail_above="10%")
    assert (reply["outcome"], leader(reply)) == ("changed", incident.cause)
    assert reply["verdict"] != "pass"
    first = reply["changes"][0]
    if incident.span_s:
        found_s = [first["during"]["from_ms"] / 1000, first["during"]["until_ms"] / 1000]
        assert found_s == pytest.approx(incident.span_s, abs=70)
        assert f"{incident.cause} was at " in server.text("compare", **incident.query, format="text")
    if kind == "A leak":
        assert first["steady"]


@pytest.mark.parametrize("is_own", [False, True], ids=["in a small function", "in a large one's own code"])
def test_a_leak_that_is_lost_in_the_wander_is_not_cleared(server, is_own):
    """The function gains 0.6% of the heap from one side to the next, and swings by more than that."""
    leaking = ("main", "serve") if is_own else ("main", "remember")
    for step in range(120):
        upload = Upload("s", T0 + 10 * step)
        held = {("main", "serve", "cache"): 9e7, leaking: 8e6 + 6e5 * step / 60 + 1e6 * math.sin(step / 2)}
        upload.series().message.metrics.add(
            name=b"inuse_space",
            unit=b"bytes",
            is_gauge=True,
            path=map(upload.path, held),
            value=map(round, held.values()),
        )
        server.post(upload.encode())
    halves = {"base_from": T0, "base_until": T0 + 600, "from_": T0 + 600, "until": T0 + 1200}
    reply = server.get("compare", **halves, metric="inuse_space", fail_above="10%")
    assert (reply["outcome"], reply["verdict"]) == ("undecided", "undecided")
    assert f"But {leaking[-1]}" in reply["note"]


def test_an_interpreter_whose_own_loop_is_slower_is_named(server):
    program = {
        ("main", "run", "eval"): 1,
        ("main", "run", "eval", "call", "eval"): 3,
        ("main", "run", "eval", "call", "eval", "parse"): 16,
        ("main", "import", "eval", "compile"): 10,
    }
    staged = Stage(server, "s", program, is_planted=True)
    hosts = [{"host": f"h{number}"} for number in range(6)]
    staged.run_hosts(hosts, 200, lambda stack: stack[-1] == "eval", lambda host, _: 1 + 9 * (host == 0))
    assert leader(server.get("compare", base_match="host!=h0", match="host=h0")) == "eval"
    assert [each["function"] for each in server.get("outliers")["outliers"]] == ["eval"]


def post_steps(server, labels, costs_ms, start_s=T0):
    """An upload for each dictionary of costs."""
    for step, costs in enumerate(costs_ms):
        upload = Upload("s", start_s + 10 * step, labels=labels)
        series = upload.series()
        if costs:
            series.metric("cpu", {path: round(ms * MS) for path, ms in costs.items()})
        server.post(upload.encode())


@pytest.mark.parametrize("base_s", [T0, T0 - 86_400])
def test_a_wave_of_traffic_that_both_sides_share_is_no_noise(server, base_s):
    wave = [4000 + 3000 * math.sin(step / 10) for step in range(60)]
    post_steps(server, {"v": "base"}, [{"main;work": ms} for ms in wave], base_s)
    for name, factor, outcome in [("same", 1, "unchanged"), ("slow", 1.5, "changed")]:
        post_steps(server, {"v": name}, [{"main;work": ms * factor} for ms in wave])
        assert server.get("compare", base_match="v=base", match=f"v={name}")["outcome"] == outcome


def test_a_burst_in_one_upload_is_not_cleared(server):
    post_steps(
        server, {}, [{"main;work": 5000, "main;sweep": 3000 if step == 170 else 50} for step in range(240)]
    )
    reply = server.get("compare", base_until=T0 + 1200, from_=T0 + 1200)
    assert (reply["outcome"], "sweep stands out" in reply["note"]) == ("undecided", True)


def test_an_idle_base_is_a_cost_of_nothing(server):
    post_steps(server, {}, [{"main;spin": 9000} if step >= 10 else {} for step in range(20)])
    assert server.get("compare", base_until=T0 + 100, from_=T0 + 100, fail_above="10%")["verdict"] == "fail"


def post_runs(server, build, costs_ms, start_s, is_ended=True, name="render", unseen_ms=0):
    """Each is one upload of a program that is always busy."""
    for number, cost_ms in enumerate(costs_ms):
        upload = Upload("bench", start_s + 10 * number, (cost_ms + unseen_ms) / 1000, {"build": build})
        for frame in ("main", "parse", name):
            upload.frame(frame, "code")
        upload.series().metric(
            "cpu", {"main;parse": cost_ms * MS * 3 // 4, f"main;{name}": cost_ms * MS // 4}
        )
        health = upload.message.health
        health.cpu_samples, health.run = cost_ms // 10, start_s + 10 * number
        health.begins_run, health.ends_run = True, is_ended
        server.post(upload.encode())


def gate(server, build, **params):
    return server.get("compare", base_match="build=main", match=f"build={build}", fail_above="10%", **params)


def test_the_gate_on_a_busy_benchmark_with_no_counts(server):
    post_runs(server, "main", [240, 244, 236, 242], T0)
    post_runs(server, "slow", [480, 470, 490, 484], T0 + 100)
    post_runs(server, "renamed", [238, 246, 240, 236], T0 + 200, name="render_page")
    post_runs(server, "noisy", [200, 300, 220, 280], T0 + 300)
    post_runs(server, "once", [250], T0 + 400)
    verdicts = {build: gate(server, build)["verdict"] for build in ("slow", "renamed", "noisy", "once")}
    assert verdicts == {"slow": "fail", "renamed": "pass", "noisy": "undecided", "once": "undecided"}
    slow = gate(server, "slow")
    assert (slow["basis"], slow["base"]["runs"], slow["current"]["total"]) == ("run", 4, 481 * MS)
    assert "runs a side would decide it" in gate(server, "noisy")["note"]
    assert gate(server, "slow", basis="second")["verdict"] == "undecided"

    options = [
        "--url",
        server.url,
        "--base-match",
        "build=main",
        "--match",
        "build=slow",
        "--fail-above",
        "10%",
    ]
    run = subprocess.run(
        [BUILD / "bin" / "emberline-query", "compare", *options, "--basis", "run"],
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout.splitlines()[0]) == (3, "bench: cpu per run: 240ms -> 481ms (+100%)")


def test_a_run_that_was_killed_gives_no_pass_and_is_left_out_on_request(server, refusal):
    post_runs(server, "main", [240, 244, 236, 242], T0)
    post_runs(server, "slow", [480, 470, 490, 484], T0 + 100)
    post_runs(server, "slow", [100], T0 + 200, is_ended=False)
    post_runs(server, "killed", [100], T0 + 300, is_ended=False)
    assert (gate(server, "slow")["verdict"], "basis=run" in gate(server, "slow")["note"]) == (
        "undecided",
        True,
    )
    asked = gate(server, "slow", basis="run")
    assert (asked["verdict"], asked["current"]["total"]) == ("fail", 481 * MS)
    assert "1 of 5" in asked["caveats"][0]
    assert "no whole run" in refusal(gate, server, "killed", basis="run").message
    assert "neither" in refusal(gate, server, "slow", basis="upload").message


def test_runs_that_take_longer_than_their_profiles_show_do_not_pass(server):
    costs_ms = [240, 244, 236, 242]
    post_runs(server, "main", costs_ms, T0)
    post_runs(server, "child", costs_ms, T0 + 100, unseen_ms=500)
    post_runs(server, "hangs", costs_ms, T0 + 200)
    post_runs(server, "hangs", [2000], T0 + 300, is_ended=False)
    assert "could not be profiled" in gate(server, "child")["note"]
    assert "did not end" in gate(server, "hangs", basis="run")["note"]


@pytest.mark.parametrize(
    ("seconds", "sort_ms", "found"), [(230, 1000, None), (220, 2000, "sort"), (400, 1000, "rest")]
)
def test_one_long_run_a_side_shows_a_function_that_changed_but_clears_nothing(
    server, seconds, sort_ms, found
):
    for run, (count, ms) in enumerate([(20, 1000), (seconds // 10, sort_ms)], start=1):
        for step in range(count):
            upload = Upload("bench", T0 + 1000 * run + 10 * step, labels={"build": ["", "main", "next"][run]})
            upload.series().metric("cpu", {"main;sort": ms * MS, "main;rest": (10_000 - ms) * MS})
            health = upload.message.health
            health.cpu_samples, health.run, health.begins_run, health.ends_run = (
                1000,
                run,
                step == 0,
                step == count - 1,
            )
            server.post(upload.encode())
    reply = gate(server, "next")
    assert (reply["basis"], leader(reply), reply["verdict"]) == (
        "run",
        found,
        "fail" if found else "undecided",
    )


def test_a_range_that_cuts_a_run_does_not_count_it(server):
    query = whole_runs(stage(server, "s", is_planted=False)).query
    assert server.get("compare", **query)["base"]["runs"] == 5
    assert server.get("compare", **query, from_=T0 + 1)["basis"] == "process_second"
    assert server.get("compare", **query, from_=T0 + 1, basis="run")["base"]["runs"] == 4


@pytest.mark.parametrize(
    ("base", "current", "outcome"),
    [(10, 14, "undecided"), (1000, 1400, "changed"), (10_000, 10_050, "unchanged")],
)
def test_two_files_are_judged_by_their_sample_counts(server, base, current, outcome):
    for service, work in [("before", base), ("after", current)]:
        server.post(f"main;work {work}\nmain;rest {base}\nmain;rare 1\n".encode(), service=service)
    reply = server.get("compare", service="after", base_service="before")
    assert (reply["outcome"], reply["basis"], reply["base"]["service"]) == (outcome, "upload", "before")
    assert reply["current"]["total"] - reply["base"]["total"] == current - base
    assert leader(reply) == ("work" if outcome == "changed" else None)


def test_nanoseconds_in_a_folded_file_are_not_taken_for_samples(server):
    for service, render_ms in [("one", 590), ("other", 690)]:
        server.post(
            f"main;render {render_ms * MS + 17}\nmain;parse {3800 * MS + 5}\n".encode(), service=service
        )
    assert server.get("compare", service="other", base_service="one")["outcome"] == "undecided"


def test_two_files_of_different_lengths_say_so(server, refusal):
    for service, seconds in [("short", 10), ("long", 30)]:
        profile = Pprof("cpu/nanoseconds", T0, seconds)
        profile.sample("main;work", seconds * 10**8)
        server.post(profile.encode(), service=service)
    plain = server.get("compare", service="long", base_service="short")
    assert (plain["total"]["change"], "basis=second" in plain["caveats"][0]) == (2, True)
    assert server.get("compare", service="long", base_service="short", basis="second")["total"]["change"] == 0
    assert "base_service" in refusal(server.get, "compare", service="long", base_service="none").message
