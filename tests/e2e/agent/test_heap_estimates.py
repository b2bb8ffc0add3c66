"""How near the heap's figures are to the truth, and whether their intervals hold it."""

import statistics

import pytest

from harness import programs
from harness.profiled import profile
from harness.programs import HEAP, SHARED, build

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer's malloc must be the first"),
]


def runs(server, mode, count):
    program = build("heap/leaks.c", flags=["-O2"], libraries=[*HEAP, *SHARED])
    for run in range(count):
        yield profile(server, program, mode, EMBERLINE_SERVICE=f"run{run}", EMBERLINE_INTERVAL="1h")[0]


def test_a_small_leak(server):
    for seen in runs(server, "small", 5):
        assert seen.functions("inuse_space") == {"leak_name": pytest.approx(100_000, rel=0.1)}
        assert seen.functions("inuse_objects") == {"leak_name": pytest.approx(1000, rel=0.1)}
        low, high = seen.get("top", metric="inuse_space")["total_interval"]
        assert 70_000 < low < 100_000 < high < 140_000


def test_like_runs_agree_on_a_leak_among_much_else(server):
    leaked = [seen.functions("inuse_space")["leak_page"] for seen in runs(server, "among_churn", 7)]
    assert leaked == pytest.approx([10_000 * 4096] * 7, rel=0.15)


@pytest.mark.parametrize(("metric", "size"), [("alloc_space", 64), ("inuse_objects", 1)])
def test_intervals_hold_the_truth_and_are_not_needlessly_wide(server, metric, size):
    """These callers share a site, so it is chance that divides its samples among them."""
    is_held, errors_by_margin = [], []
    for seen in runs(server, "in_turns", 20):
        for row in seen.get("top", metric=metric, search="caller_")["functions"]:
            truth = int(row["name"].removeprefix("caller_")) ** 2 * 100 * size
            low, high = row["total_interval"]
            is_held.append(low <= truth <= high)
            errors_by_margin.append(abs(row["total"] - truth) / ((high - low) / 2))
    assert len(is_held) > 200
    assert statistics.mean(is_held) > 0.88
    assert statistics.mean(errors_by_margin) > 0.15
