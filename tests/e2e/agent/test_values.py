"""Value profiles from several threads, intervals and processes, against exact counts."""

from collections import Counter

import pytest

from harness.profiled import profile
from harness.programs import build
from harness.server import Server
from harness.values import assert_bounds, assert_histogram, exactly

THREADS, ROUNDS, PROCESSES = 4, 200_000, 2
CALLS = THREADS * ROUNDS * PROCESSES

pytestmark = [pytest.mark.also_launched, pytest.mark.threads]


def size_of(thread, round):
    if round > ROUNDS * 3 // 4 and round % 2:
        return 777777
    return round % 4 * 100 if round % 3 == 0 else (round * 7919 + thread) % 5000 - 10


@pytest.fixture(scope="module")
def seen(tmp_path_factory, is_launched):
    with Server(tmp_path_factory.mktemp("values") / "emberline.db") as server:
        runs = [
            profile(server, build("values.c", flags=["-O2"]), EMBERLINE_INTERVAL="20ms")
            for _ in range(PROCESSES)
        ]
        yield runs[0][0]


@pytest.mark.also_launched(quick=True)
def test_many_values_keep_an_exact_total_and_true_bounds(seen):
    truth = Counter(size_of(thread, round) for thread in range(THREADS) for round in range(ROUNDS))
    truth = Counter({value: count * PROCESSES for value, count in truth.items()})
    site = seen.site("size", function="receive")

    assert assert_bounds(site, truth) == {"0", "100", "200", "300", "777777"}
    assert_histogram(site, truth)


def test_a_site_is_kept_apart_by_call_path(seen):
    assert exactly(seen.site("size", function="reply")) == {"8": CALLS}
    assert seen.site("size")["count"] == 2 * CALLS
    assert seen.paths() == {"receive": CALLS, "reply": CALLS}


@pytest.mark.also_launched(quick=True)
def test_weights_texts_and_targets(seen):
    assert exactly(seen.site("bytes")) == {"0": CALLS // 2 * 10, "1": CALLS // 2 * 11}
    assert exactly(seen.site("command")) == {"GET": CALLS * 3 // 4, "SET <b>": CALLS // 4}
    assert exactly(seen.site("handler")) == {"on_read": CALLS * 4 // 5, "on_write": CALLS // 5}


def test_odd_values(seen):
    assert exactly(seen.site("extremes")) == {str(-(2**63)): PROCESSES, str(2**63 - 1): PROCESSES}
    assert seen.listing()["health"]["lost_values"] == PROCESSES  # the negative weight
    assert set(exactly(seen.site("odd texts"))) == {"(null)", "", "x" + "é" * 29 + "..."}
    assert set(exactly(seen.site("odd targets"))) == {"0x0", "getppid"}
