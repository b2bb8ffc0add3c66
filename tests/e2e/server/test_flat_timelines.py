"""Steady load makes a flat timeline, whose points still add up to the flame graph's total."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from stored import NO_UPLOADS, altered_copy

from harness import clocks
from harness.pyroscope import CPU, call
from harness.server import Server
from harness.upload import Upload

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR
LIVE = "memory:inuse_space:bytes:space:bytes"


def fill(server, service, hosts, interval_s, from_s, until_s, threads=1):
    """Each host keeps one core busy, and holds 1000 bytes. Its intervals run a little over."""
    dice, bodies = random.Random(1), []
    for host in range(hosts):
        start_s = from_s + round(dice.uniform(0, interval_s), 3)
        while start_s + (duration_s := interval_s + dice.randrange(8) / 1000) <= until_s:
            upload = Upload(service, start_s, duration_s, labels={"host": f"h{host}"})
            upload.series().metric("inuse_space", {"main": 1000}, "bytes").message.metrics[0].is_gauge = True
            for thread in range(threads):
                half = round(duration_s * 1e9 / threads / 2)
                upload.series(thread=f"t{thread}").metric("cpu", {"main": half, "main;work": half})
            bodies.append(upload.encode())
            start_s += duration_s
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(server.post, bodies))


def whole_steps(reply):
    """What the page draws: each step of the range, with what it is missing."""
    steps = Counter()
    for series in reply["series"]:
        for ms, value in series["points"] + series.get("missing", []):
            steps[ms] += value
    return [value for ms, value in sorted(steps.items()) if ms < reply["until_ms"]]


def assert_flat(server, cores, within, function=None, step=None, by=None, **selection):
    reply = server.get("timeline", metric="cpu", function=function, step=step, by=by, **selection)
    total = server.get("flamegraph", metric="cpu", **selection)["total"] // (2 if function else 1)
    assert (
        sum(value for series in reply["series"] for _, value in series["points"]) == reply["total"] == total
    )
    steps = whole_steps(reply)
    assert len(steps) >= (reply["until_ms"] - reply["from_ms"]) / reply["step_ms"] - 1
    assert steps == pytest.approx([cores * reply["step_ms"] * 1e6] * len(steps), rel=within)


def grafana(server, type_id, service, from_s, until_s, step_s):
    question = {"type_id": type_id, "selector": f'{{service_name="{service}"}}'}
    question |= {"start": round(from_s * 1000), "end": round(until_s * 1000)}
    (series,) = call(server, "SelectSeries", step_s=step_s, **question).series
    assert all(question["start"] <= point.time < question["end"] for point in series.points)
    total = call(server, "SelectMergeStacktraces", **question).graph.total
    return [point.value for point in series.points], total


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("steady") / "emberline.db") as server:
        fill(server, "one", 1, 10, T0, T0 + HOUR + 600)
        fill(server, "slow", 5, 130, T0, T0 + 3 * HOUR, threads=3)
        server.await_rollups()
        yield server


@pytest.mark.parametrize("step", [None, "1s", "7s", "15s", "1m", "4m"])
@pytest.mark.parametrize("from_s", [300, 303.7])
def test_an_hour_of_one_host(steady, step, from_s):
    assert_flat(steady, 1, 1e-6, step=step, service="one", from_=T0 + from_s, until=T0 + from_s + HOUR)


@pytest.mark.parametrize("step", ["15s", "5m", "10m", "1h"])
@pytest.mark.parametrize(("function", "by"), [(None, None), ("work", None), (None, "host")])
def test_rollups_of_an_interval_that_divides_no_step(steady, step, function, by):
    hour = {"service": "slow", "from_": T0 + HOUR + 17, "until": T0 + 2 * HOUR - 100}
    assert_flat(steady, 2.5 if function else 5, 1e-6, function, step, by, **hour)


def test_a_rollup_gives_the_next_step_its_share_with_no_upload_read(steady):
    with altered_copy(steady, NO_UPLOADS) as rolled:
        reply = rolled.get("timeline", service="slow", step="5m", from_=T0 + HOUR, until=T0 + 2 * HOUR)
        assert whole_steps(reply)[1:] == pytest.approx([5 * 300e9] * 11, rel=1e-6)


@pytest.mark.parametrize(
    ("service", "cores", "range_s", "step_s"),
    [("one", 1, HOUR, 15), ("one", 1, 907, 15), ("one", 1, 300, 15), ("slow", 5, 2 * HOUR, 300)],
)
def test_grafana(steady, service, cores, range_s, step_s):
    values, total = grafana(steady, CPU, service, T0 + 303.7, T0 + 303.7 + range_s, step_s)
    assert sum(values) == total
    assert values == pytest.approx([values[0]] * len(values), rel=1e-6)
    assert values[0] == pytest.approx(cores * step_s * 1e9, rel=0.05)


def test_the_live_end(server):
    now = T0 + 424
    server.stop()
    server.launcher = clocks.launcher(
        time.strftime("%F %T", time.localtime(now))
    )  # A clock that stands still.
    server.start()
    fill(server, "s", 6, 10, now - 420, now)
    live = {"service": "s", "from_": now - 300, "until": now}
    for step in (None, "15s", "1m"):
        assert_flat(server, 6, 1e-6, step=step, **live)
        assert set(whole_steps(server.get("timeline", metric="inuse_space", step=step, **live))) == {6000}
    values, total = grafana(server, CPU, "s", now - 300, now, 15)
    assert (sum(values), values) == (total, pytest.approx([values[0]] * 20, rel=1e-6))
    assert grafana(server, LIVE, "s", now - 300, now, 15)[0] == pytest.approx([6000] * 20)


def test_nothing_is_made_up_around_a_file_or_after_a_process_has_ended(server):
    now = int(time.time())
    server.post(b"main 100\n", service="file", from_=now - 10, until=now)
    fill(server, "ended", 1, 10, now - 100, now - 30)
    for service, from_s in [("file", now - 15), ("ended", now - 200)]:
        (series,) = server.get("timeline", service=service, from_=from_s, until="now", step="7s")["series"]
        assert "missing" not in series
