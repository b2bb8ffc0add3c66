"""The host's signals stay its own, and whatever it does with them it is still sampled."""

import pytest
from guest_driver import BUSY_NS, unsanitized

pytestmark = pytest.mark.also_launched


@pytest.mark.parametrize(
    "habit",
    [
        "waits_for_every_signal",
        "reads_a_signalfd",
        "resets_every_handler",
        "ignores_every_signal",
        "handles_every_signal",
        "changes_its_ids",
        "relies_on_errno",
    ],
)
def test_the_host_notices_nothing(hosts, habit):
    hosts.survive("signals.c", habit)
    hosts.assert_busy(f"main;{habit}")


def test_no_sleep_is_interrupted_and_each_is_seen(hosts):
    hosts.survive("signals.c", "sleeps_often", EMBERLINE_INTERVAL="1s")
    hosts.assert_busy("main;sleeps_often")
    assert hosts.whole("sleep_for_long;sleep_in_every_way", "wall") > 100e6


@unsanitized
@pytest.mark.parametrize("habit", ["works_in_a_handler", "works_on_its_signal_stack"])
def test_stacks_lead_through_the_hosts_handlers(hosts, habit):
    hosts.survive("signals.c", habit)
    hosts.assert_busy("on_signal")
    assert all(f"main;{habit};" in path for path in hosts.seen.paths("cpu") if ";busy" in path)


@unsanitized
def test_time_with_the_signal_blocked_is_shown_as_unsampled(hosts, is_launched):
    hosts.survive("signals.c", "blocks_the_agents_signal", EMBERLINE_INTERVAL="10s")
    # A collector outside notices the silence, and samples the rest by itself.
    from_outside_ns = hosts.whole("blocks_the_agents_signal") if is_launched else 0
    assert hosts.seen.paths("cpu")["[unsampled]"] + from_outside_ns == pytest.approx(2 * BUSY_NS, rel=0.2)


@unsanitized
def test_a_late_sample_weighs_all_the_periods_that_it_missed(hosts):
    run = hosts.survive("signals.c", "makes_long_system_calls", EMBERLINE_INTERVAL="10s")
    assert hosts.whole("fill_pages") == pytest.approx(int(run.stdout) * 1000, rel=0.25)
    hosts.assert_busy("main;makes_long_system_calls")
