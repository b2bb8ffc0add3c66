"""Threads that come and go, and forks among them."""

import pytest
from guest_driver import unsanitized

from harness import programs
from harness.modes import CALLS

pytestmark = [pytest.mark.also_launched, unsanitized]


def test_brief_threads_leave_no_timers_and_lose_no_time(hosts):
    run = hosts.survive("threads.c", "has_brief_threads", EMBERLINE_INTERVAL="10s")
    assert 0.5 * 1000 * 200e3 < hosts.whole("run_briefly") < run.cpu_s * 1e9


def test_a_thread_that_vanishes(hosts):
    hosts.survive("threads.c", "loses_a_thread")
    hosts.assert_busy("leave_unannounced")
    hosts.assert_busy("main;loses_a_thread")


@pytest.mark.parametrize(
    ("habit", "caller"),
    [
        ("cancels_a_thread", "run_until_cancelled"),
        ("cancels_threads_anywhere", "main;cancels_threads_anywhere"),
    ],
)
def test_cancellation(hosts, habit, caller):
    hosts.survive("threads.c", habit)
    hosts.assert_busy(caller)


def test_a_host_may_have_its_own_of_what_the_agent_calls(hosts):
    # Not the usual recipe, which leaves out whatever the system's headers declare.
    hooks = programs.INSTRUMENT if hosts.mode == CALLS else []
    host = programs.build("own_allocator.c", flags=["-O2", "-fno-builtin", *hooks])
    run = hosts.survive(host, hosts.server.url, EMBERLINE_URL="")

    assert 0 < sum(hosts.seen.paths("cpu").values()) / 1e9 <= run.cpu_s
    if hosts.mode == CALLS:
        paths = hosts.seen.paths()
        assert paths["churn;malloc"] == paths["churn;malloc;allocate_locked"] == 21 * 10_000
        assert hosts.seen.paths("unwinds") == {}
