"""A sample overflows no stack."""

import pytest
from guest_driver import BUSY_NS, unsanitized

from harness import programs
from harness.modes import CALLS

pytestmark = [pytest.mark.also_launched, unsanitized]
HANDLER_STACK_BYTES = 2048  # beyond what the kernel takes to deliver a signal


def bound_at_start(hosts):
    """With AVX-512, the loader's own lazy binding takes more stack than these hosts leave."""
    return hosts.mode.build("hosts/stacks.c", libraries=["-Wl,-z,now"])


@pytest.mark.parametrize("habit", ["has_small_threads", "gives_up_its_signal_stack"])
def test_a_thread_whose_stack_is_nearly_full(hosts, habit):
    hosts.survive(bound_at_start(hosts), habit)
    hosts.assert_busy("run_on_a_full_stack;busy_near")


def test_coroutines_with_small_stacks(hosts):
    hosts.survive(bound_at_start(hosts), "has_small_coroutines")
    assert hosts.whole("run_coroutine") == pytest.approx(BUSY_NS, rel=0.5)
    hosts.assert_busy("main;has_small_coroutines")


@pytest.mark.parametrize(
    ("habit", "caller"),
    [
        ("has_a_tiny_signal_stack", "main;has_a_tiny_signal_stack"),
        ("fills_its_signal_stack", "fill_signal_stack"),
        ("catches_its_own_overflow", "overflow_and_recover"),
    ],
)
def test_small_signal_stacks(hosts, habit, caller):
    hosts.survive("stacks.c", habit)
    hosts.assert_busy(caller)


@pytest.mark.parametrize(
    "habit", ["unmaps_its_signal_stack", "reuses_its_signal_stack", "takes_a_signal_to_change_stacks"]
)
def test_signal_stacks_that_are_put_to_other_uses(hosts, habit):
    hosts.survive("stacks.c", habit)
    hosts.assert_busy(f"main;{habit}")


def test_a_sleeper_is_unwound_without_its_frame_pointer(hosts):
    hosts.survive("stacks.c", "sleeps_in_a_frame_of_unknown_size")
    assert hosts.whole("main;sleeps_in_a_frame_of_unknown_size;sleep_below_alloca", "wall") > 2 * BUSY_NS


def assert_handler_keeps_its_allowance(hosts, host):
    run = hosts.survive(host, "measures_the_handler", hosts.mode.build_library("hosts/plugin.c"))
    assert hosts.whole("plugin_run;plugin_work") > 0

    first, later = map(int, run.stdout.split())
    assert 0 < min(first, later) <= max(first, later) <= HANDLER_STACK_BYTES


@pytest.mark.not_launched
def test_the_handler_takes_no_more_stack_than_its_allowance(hosts):
    assert_handler_keeps_its_allowance(hosts, "stacks.c")


@pytest.mark.parametrize("mode", [CALLS], ids=["static"])
@pytest.mark.not_launched
def test_nor_in_a_program_that_binds_lazily(hosts):
    host = programs.build("hosts/stacks.c", libraries=["-Wl,-z,lazy", *programs.STATIC])
    assert_handler_keeps_its_allowance(hosts, host)
