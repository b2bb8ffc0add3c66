"""Stacks found by unwinding, in programs that were not built for it and below counted calls."""

import re

import pytest

from harness import programs
from harness.profiled import Profile, profile
from harness.programs import INSTRUMENT, PRELOAD, SHARED, STATIC, build

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first"),
]


def stock(source="sampled.c", compiler="gcc", flags=("-O2", "-fomit-frame-pointer")):
    return build(source, compiler, flags, libraries=[])


def total(seen, metric="cpu", **params):
    return sum(seen.paths(metric, **params).values())


def test_time_goes_where_it_was_spent_and_adds_up_to_the_clocks(server):
    program = stock("timing.c", flags=["-O2", "-fno-optimize-sibling-calls"])
    seen, run = profile(
        server, program, "proportions", EMBERLINE_INTERVAL="1s", EMBERLINE_RATE="250", **PRELOAD
    )

    assert total(seen) / 1e9 == pytest.approx(run.cpu_s, rel=0.05)
    expected_ms = {"three_parts": 600, "one_part": 200, "never_returns": 200, "run_uncounted": 200}
    assert {name: seen.under(name) / 1e6 for name in expected_ms} == pytest.approx(expected_ms, rel=0.3)
    assert seen.under("main;proportions;three_parts") == seen.under("three_parts")
    assert seen.under("[truncated]") == 0
    assert seen.under("_start", "wall") == pytest.approx(seen.listing()["process_ns"], rel=0.05)
    assert {metric["name"] for metric in seen.listing()["metrics"]} == {"cpu", "wall"}


@pytest.mark.parametrize("rate", [20, 100, 200])
@pytest.mark.emulated
def test_the_rate_can_be_set(server, rate):
    variables = PRELOAD | ({"EMBERLINE_RATE": str(rate)} if rate != 100 else {})
    seen, _ = profile(server, stock(), "sorts", **variables)
    assert 0.25 * rate <= seen.listing()["health"]["cpu_samples"] <= 0.5 * rate + 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("frame_pointer", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_wall_time_shows_where_a_thread_waits(server, compiler, frame_pointer):
    program = stock(compiler=compiler, flags=["-O2", frame_pointer])
    seen, _ = profile(server, program, "waits", EMBERLINE_INTERVAL="10s", **PRELOAD)

    shares = {"naps": 1 / 2, "polls": 1 / 6, "polls_with_an_array": 1 / 3}
    whole = seen.under("_start", "wall")
    assert whole > 0.97 * total(seen, "wall")
    assert {name: seen.under(f"main;waits;{name}", "wall") / whole for name in shares} == pytest.approx(
        shares, abs=0.1
    )


def test_a_signal_handler_is_not_charged_for_the_code_that_it_interrupts(server):
    seen, _ = profile(server, stock(), "takes_signals", EMBERLINE_RATE="1000", **PRELOAD)
    assert seen.under("takes_signals") > 500e6
    assert seen.under("does_nothing") < 0.05 * total(seen)


def test_threads_from_before_the_agent_and_from_thrd_create_are_found(server):
    program = build("sampled.c", flags=["-O2"], libraries=["-Wl,--no-as-needed", *SHARED])
    run = programs.run([program, "has_unannounced_threads"], {"TEST_URL": server.url})
    assert (run.status, run.stderr) == (0, "")

    seen = Profile(server, "sampled")
    assert seen.under("run_early;busy", match='thread="early"') == pytest.approx(400e6, rel=0.1)
    assert seen.under("run_early", "wall") - seen.under("run_early;busy", "wall") > 200e6
    assert seen.under("run_c11;busy", match='thread="c"') > 100e6
    assert total(seen) / 1e9 == pytest.approx(run.cpu_s, rel=0.1)


def test_threads_shorter_than_a_period_get_their_share(server):
    seen, _ = profile(server, stock(), "has_brief_threads", EMBERLINE_INTERVAL="10s", **PRELOAD)

    assert seen.under("start_thread;run_brief;busy") == pytest.approx(800e6, rel=0.3)
    assert seen.under("has_brief_threads;busy") == pytest.approx(400e6, rel=0.5)


def test_long_threads_are_sampled_though_their_routine_used_to_be_brief(server):
    habit = "has_long_threads_after_brief_ones"
    seen, _ = profile(server, stock(), habit, EMBERLINE_INTERVAL="10s", **PRELOAD)

    assert 1050e6 < seen.under("run_job;busy") + seen.under("[unsampled]") < 1600e6
    assert seen.under("[unsampled]") < 250e6


@pytest.mark.not_launched
def test_an_idle_threads_stack_is_read_once_and_it_gets_no_signal(server, tmp_path):
    log = tmp_path / "log"
    variables = {"EMBERLINE_URL": server.url, "EMBERLINE_INTERVAL": "100ms"}
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "openat",
        "-o",
        log,
        "-E",
        f"LD_PRELOAD={PRELOAD['LD_PRELOAD']}",
    ]
    assert programs.run([*trace, stock(), "has_idle_threads"], variables).status == 0

    looks = re.findall(r'"task/(\d+)/syscall"', log.read_text())
    assert len(set(looks)) == 21
    assert len(looks) < 21 * 8  # Some are still starting; each tick would be a hundred.
    assert log.read_text().count("SI_TIMER") < 21
    assert Profile(server, "sampled").under("run_idle", "wall", match='thread="idle"') > 20 * 0.9e9


@pytest.mark.emulated
def test_a_stack_past_the_limit_keeps_its_innermost_frames_under_a_mark(server):
    seen, _ = profile(server, stock(), "recurses", **PRELOAD)

    stacks = [path.split(";") for path in seen.paths("cpu") if ";busy" in path]
    assert {frames.count("descend") for frames in stacks if frames[0] == "_start"} == {901}
    assert {len(frames) for frames in stacks if frames[0] == "[truncated]"} == {1 + 1024}


@pytest.mark.emulated
def test_a_coroutines_stack_is_whole(server):
    seen, _ = profile(server, stock(), "switches_stacks", **PRELOAD)
    assert {path.split(";")[0] for path in seen.paths("cpu") if ";busy" in path} == {"in_coroutine"}


def test_the_vdso_is_unwound_and_named(server):
    seen, _ = profile(server, stock(), "reads_the_clock", **PRELOAD)

    rows = seen.get("top", metric="cpu")["functions"]
    assert any(row["module"] == "[vdso]" and row["self"] > 0 for row in rows)
    assert seen.under("main;reads_the_clock;clock_gettime") > total(seen) / 2
    assert seen.under("[truncated]") == 0


def test_what_runs_below_a_counted_call_shows(server, recipe):
    seen, _ = profile(server, recipe.build("sampled.c"), "sorts")

    below = [path for path in seen.paths("cpu") if re.match(r"main;sorts;\w*qsort", path)]
    assert below
    assert seen.under("main;sorts") == pytest.approx(400e6, rel=0.2)
    assert seen.under("[truncated]") == 0
    assert seen.paths()["main;sorts"] == 1


@pytest.mark.also_launched(quick=True)
def test_where_a_counted_call_waits_shows(server):
    seen, _ = profile(server, build("sampled.c"), "has_idle_threads")

    waiting = seen.paths("wall", match='thread="idle"')
    assert re.fullmatch(r"run_idle;.*(sem_wait|futex|libc).*", max(waiting, key=waiting.get))


@pytest.mark.emulated
def test_sample_mode_leaves_an_instrumented_programs_calls_uncounted(server):
    program = build("sampled.c", flags=["-O2", *INSTRUMENT])
    seen, _ = profile(server, program, "sorts", EMBERLINE_MODE="sample")

    assert {metric["name"] for metric in seen.listing()["metrics"]} == {"cpu", "wall"}
    assert any(
        re.match(r"_start;.*;main;sorts;.*qsort.*;compare_numbers", path) for path in seen.paths("cpu")
    )


@pytest.mark.parametrize("agent", [SHARED, STATIC], ids=["shared", "static"])
def test_the_hooks_time_is_shown_as_the_agents(server, agent):
    seen, _ = profile(server, build("tiny_calls.c", libraries=agent), 1, 3_000_000)

    cpu = seen.functions("cpu")
    assert max(cpu, key=cpu.get) == "[emberline]"
    assert not [name for name in cpu if re.match(r"__cyg|calls_(enter|exit)|enter_after", name)]
