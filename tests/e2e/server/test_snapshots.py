"""Gauges, and counts since the start of a process, against a model that looks at each second in turn."""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from math import inf

import pytest

from harness.pprof import Pprof

T0 = 1_700_000_400  # A multiple of every step.
SECONDS = 1200
STACKS = ["main", "main;cache", "main;cache;grow", "init;cache"]


@dataclass
class Snapshot:
    host: str
    start: int
    duration: int
    values: dict


def post(server, kind, snapshot):
    profile = Pprof(kind, T0 + snapshot.start, snapshot.duration)
    for stack, value in snapshot.values.items():
        profile.sample(stack, value)
    server.post(profile.encode(), service="s", labels=f"host={snapshot.host}")


def history(dice, spans):
    """Hosts come and go, report at their own pace and leave gaps. The order of arrival is random."""
    snapshots = []
    for host in "abc":
        start = dice.randrange(100)
        while start < SECONDS - 310:
            duration = dice.choice(spans)
            values = {stack: dice.randint(1, 10**6) for stack in dice.sample(STACKS, dice.randint(0, 3))}
            snapshots.append(Snapshot(host, start, duration, values))
            start += (duration or dice.choice([3, 10])) + dice.choice([0] * 8 + [70, 310])
    dice.shuffle(snapshots)
    return snapshots


def spans(snapshots):
    """(start, end, snapshot)"""
    for host in "abc":
        own = sorted((s for s in snapshots if s.host == host), key=lambda s: s.start)
        gaps = [inf, *(b.start - a.start for a, b in pairwise(own)), inf]
        for s, (before, after) in zip(own, pairwise(gaps), strict=True):
            choices = (after if after <= 3 * before + 10 else inf, before, 10)
            yield s.start, s.start + (s.duration or next(gap for gap in choices if gap <= 900)), s


def average(snapshots, seconds, wanted=lambda host, stack: True):
    """Over those of the seconds that have data; None if there are none."""
    lasting = list(spans(snapshots))
    held = [now for second in seconds if (now := [s for start, end, s in lasting if start <= second < end])]
    values = (v for now in held for s in now for stack, v in s.values.items() if wanted(s.host, stack))
    return sum(values) / len(held) if held else None


@pytest.mark.parametrize("seed", range(3))
def test_gauges_add_across_hosts_and_average_over_time(server, seed):
    dice = random.Random(seed)
    snapshots = history(dice, [0, 0, 5, 15, 60])
    for snapshot in snapshots:
        post(server, "inuse_space/bytes", snapshot)

    for _ in range(8):
        first, end = sorted(dice.sample(range(SECONDS), 2))
        seconds, selection = range(first, end), {"from_": T0 + first, "until": T0 + end}
        top = server.get("top", **selection)
        assert top["total"] == pytest.approx(average(snapshots, seconds) or 0, abs=0.001)
        for row in top["functions"]:
            expected = average(snapshots, seconds, lambda _, stack, name=row["name"]: name in stack)
            assert row["total"] == pytest.approx(expected, abs=0.004)

        step = dice.choice([1, 20, 60, 300])
        timeline = server.get("timeline", step=f"{step}s", **selection)
        assert timeline["total"] == top["total"]
        steps = {s: average(snapshots, range(max(s, first), min(s + step, end))) for s in range(0, end, step)}
        points = {ms // 1000 - T0: value for series in timeline["series"] for ms, value in series["points"]}
        assert points == pytest.approx({s: mean for s, mean in steps.items() if mean is not None}, abs=0.001)

    timeline = server.get("timeline", step="20m", by="host", function="cache")
    for series in timeline["series"]:
        own = series["labels"]["host"]
        expected = average(
            snapshots, range(SECONDS), lambda host, stack, own=own: host == own and "cache" in stack
        )
        assert series["points"] == [[T0 * 1000, pytest.approx(expected, abs=0.001)]]
    assert len(timeline["series"]) == 3


def test_processes_that_are_scraped_in_turn_add_up(server):
    for start in range(0, 3000, 600):
        for index, host in enumerate("abc"):
            post(server, "goroutine/count", Snapshot(host, start + 200 * index, 0, {"main": 8}))
    assert server.get("top", from_=T0 + 400, until=T0 + 3000)["total"] == 24
    assert server.get("top", from_=T0 + 2990, until=T0 + 2999)["total"] == 24


def test_a_label_that_a_snapshot_lacks_is_zero_in_it(server):
    for start, jobs in [(0, "xy"), (15, "x"), (30, "x"), (45, "xy")]:
        profile = Pprof("goroutine/count", T0 + start)
        for job in jobs:
            profile.sample("main", 4, labels={"job": job})
        server.post(profile.encode(), service="s")
    (series,) = server.get("timeline", step="15s")["series"]
    assert [value for _, value in series["points"]] == [8, 4, 4, 8]


def test_a_restart_does_not_halve_a_gauge(server):
    post(server, "goroutine/count", Snapshot("old", 0, 30, {"main": 8}))
    post(server, "goroutine/count", Snapshot("new", 30, 30, {"main": 8}))
    assert server.get("top", from_=T0 - 3600, until=T0 + 3600)["total"] == 8
    assert server.text("top", format="text").startswith("s: 8 goroutine on average\n")


@pytest.mark.parametrize("seed", range(3))
def test_counts_from_the_start_take_each_hosts_latest(server, seed):
    dice = random.Random(seed)
    snapshots = history(dice, [0])
    for snapshot in snapshots:
        post(server, "alloc_space/bytes", snapshot)

    def latest(first, end):
        in_order = sorted(snapshots, key=lambda s: s.start)
        last = {s.host: Counter(s.values) for s in in_order if first <= s.start < end}
        return sum(last.values(), Counter())

    for _ in range(8):
        first, end = sorted(dice.sample(range(SECONDS), 2))
        selection = {"from_": T0 + first, "until": T0 + end}
        assert server.folded("s", "alloc_space", **selection) == latest(first, end)
        timeline = server.get("timeline", step="1m", **selection)
        assert timeline["total"] == latest(first, end).total()
        for series in timeline["series"]:
            for ms, value in series["points"]:
                start = ms // 1000 - T0
                assert value == latest(first, min(start + 60, end)).total()


def test_a_count_is_replaced_even_if_its_samples_lose_a_label(server):
    for start, threads in [(0, 60), (60, 70)]:
        profile = Pprof("alloc_space/bytes", T0 + start)
        for thread in range(threads):
            profile.sample("main", 100, labels={"thread": f"t{thread}"})
        server.post(profile.encode(), service="s")
    assert server.get("top")["total"] == 7000


def test_a_gauge_with_a_long_span_cannot_ask_for_endless_points(server, refusal):
    post(server, "goroutine/count", Snapshot("a", 0, 10**7, {"main": 1}))
    assert "choose a longer step" in refusal(server.get, "timeline", step="1s").message
    assert server.get("timeline")["total"] == 1
