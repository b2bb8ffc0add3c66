"""Comparisons of programs whose counts are estimates, by seeded simulation."""

import math
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from harness.patched import ANY, SAMPLE_NS, PatchedUpload
from harness.server import ApiError, Server

T0 = 1_700_000_000
INTERVALS = 16
SEEDS = 4
FLAT = f"{ANY};parse"


@dataclass(frozen=True)
class Side:
    """How `parse` behaves in an interval, and how it is counted."""

    calls: float = 2e6
    each_ns: float = 1000
    noise: float = 0  # Of an interval's estimate from bursts; 0 if the count is exact.
    watched: int = INTERVALS  # For so many intervals, at the end.
    is_busy: bool = False  # The process takes a whole core.


EXACT = Side()
BURSTS = Side(noise=0.1)
ROUGH = Side(noise=0.5)
LATE = Side(noise=0.1, watched=4)
UNCOUNTED = Side(watched=0)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("compare") / "emberline.db") as server:
        yield server


def interval(service, version, number, side, chance):
    calls = side.calls * chance.gauss(1, 0.02)
    samples = calls * side.each_ns / SAMPLE_NS
    ns = round(chance.gauss(samples, math.sqrt(samples) / 2) * SAMPLE_NS)
    rest_ns = 10**10 - ns if side.is_busy else round(chance.gauss(2e9, 5e7))
    made = PatchedUpload(service, T0 + 10 * number, labels={"version": version})
    made.message.health.cpu_samples = (ns + rest_ns) // SAMPLE_NS
    if number < INTERVALS - side.watched:
        made.add({"main;parse": ns, "main;rest": rest_ns})
        return made
    cpu = {"main;parse*": ns, "main;rest": rest_ns}
    if side.noise:
        estimate = calls * chance.gammavariate(side.noise**-2, side.noise**2)
        series = made.add(cpu, {FLAT: 1000}, {FLAT: (round(estimate) - 1000, (estimate * side.noise) ** 2)})
        made.uncounted("parse")
    else:
        series = made.add(cpu, {FLAT: round(calls)})
    series.latency(FLAT, [round(chance.gauss(side.each_ns, side.each_ns / 10)) for _ in range(20)])
    return made


@pytest.fixture
def compare(shared, request):
    def run(base, current, seed=0, **params):
        service, chance = f"{request.node.name} {seed}", random.Random(seed)
        for version, side in (("1", base), ("2", current)):
            for number in range(INTERVALS):
                shared.post(interval(service, version, number, side, chance).encode())
        return shared.get("compare", service=service, base_match="version=1", match="version=2", **params)

    return run


def findings(reply):
    return [(change["name"], change["cause"]) for change in reply["changes"] if change["significant"]]


def outcomes(compare, base, current):
    return Counter(compare(base, current, seed)["outcome"] for seed in range(SEEDS))


@pytest.mark.parametrize(
    ("base", "current"),
    [(ROUGH, ROUGH), (EXACT, ROUGH), (LATE, EXACT), (UNCOUNTED, BURSTS), (EXACT, UNCOUNTED)],
)
def test_a_change_in_how_calls_are_counted_is_no_change(compare, base, current):
    assert outcomes(compare, base, current) == {"unchanged": SEEDS}


def test_the_calls_of_one_phase_do_not_stand_for_the_whole_side(compare):
    """The base was counted only in its last quarter, whose cheap calls may be unlike the rest."""
    assert compare(replace(LATE, calls=2.6e6, each_ns=1000 / 1.3), EXACT)["outcome"] != "changed"


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"calls": 3e6}, "more_calls"), ({"each_ns": 1500}, "slower"), ({"calls": 1e6}, "fewer_calls")],
)
def test_estimates_tell_more_calls_from_slower_ones(compare, change, cause):
    for seed in range(SEEDS // 2):
        reply = compare(BURSTS, replace(BURSTS, **change), seed)
        assert findings(reply) == [("parse", cause)]
        split = reply["changes"][0]["split"]
        assert split["estimated"]
        assert split["calls"]["current"] == pytest.approx(change.get("calls", 2e6) / 10, rel=0.1)


def test_exact_counts_give_the_cause_though_they_are_on_other_paths(compare):
    reply = compare(EXACT, replace(EXACT, each_ns=1500))
    assert (findings(reply), reply["changes"][0]["split"]["estimated"]) == ([("parse", "slower")], False)


def test_fewer_and_slower_calls_are_found_though_the_cost_is_the_same(compare):
    (change,) = [
        c for c in compare(BURSTS, replace(BURSTS, calls=1e6, each_ns=2000))["changes"] if c["significant"]
    ]
    assert (change["name"], change["measure"], change["cause"]) == ("parse", "per_call", "slower")


def test_calls_are_carried_over_to_the_intervals_before_a_function_was_chosen(compare):
    late = replace(BURSTS, watched=INTERVALS - 3)
    reply = compare(late, replace(late, calls=6e6))
    assert findings(reply) == [("parse", "more_calls")]
    assert reply["changes"][0]["split"]["calls"] == pytest.approx({"base": 2e5, "current": 6e5}, rel=0.1)


@pytest.mark.parametrize("base", [ROUGH, LATE, UNCOUNTED])
def test_a_rough_count_never_gives_the_wrong_cause(compare, base):
    causes = Counter()
    for seed in range(SEEDS):
        causes.update(findings(compare(base, replace(ROUGH, each_ns=1300), seed)))
    assert causes[("parse", "unknown")] + causes[("parse", "slower")] == causes.total() == SEEDS


BUSY = Side(calls=9e6, is_busy=True)


@pytest.mark.parametrize("counting", [{"noise": 0.5}, {"noise": 0.1, "watched": 4}, {"watched": 0}])
def test_a_busy_process_whose_calls_got_slower_is_never_cleared(compare, counting):
    slower = replace(BUSY, calls=9e6 / 1.15, each_ns=1150, **counting)
    assert outcomes(compare, BUSY, slower)["unchanged"] == 0


def test_a_busy_process_is_cleared_by_a_close_estimate(compare):
    close = replace(BUSY, noise=0.05)
    assert compare(close, close)["outcome"] == "unchanged"


@pytest.mark.parametrize("current", [UNCOUNTED, BURSTS])
@pytest.mark.parametrize(
    ("params", "message"), [({"metric": "calls"}, "compare cpu"), ({"per": "parse"}, "partial.*--count")]
)
def test_what_needs_exact_counts_is_refused(compare, current, params, message):
    with pytest.raises(ApiError, match=message):
        compare(EXACT, current, **params)
