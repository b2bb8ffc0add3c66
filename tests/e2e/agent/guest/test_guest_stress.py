"""The short form of `./dev bench stress`."""

import pytest
from guest_driver import unsanitized

from bench import stress
from harness.modes import CALLS
from harness.profiled import Profile

pytestmark = pytest.mark.also_launched


@pytest.mark.slow
@unsanitized
def test_everything_at_once(server, mode):
    rounds = stress.survive(mode, server, seconds=2)

    seen = Profile(server, "stress")
    assert stress.samples(seen) > 1000
    assert stress.shares(seen)["whole"] > 0.8
    assert len(rounds) == 5
    for activity, count in rounds.items():
        assert seen.under(f"repeat(void*);{activity}()") > 0
        if mode == CALLS:
            assert seen.paths()[f"repeat(void*);{activity}()"] == count
