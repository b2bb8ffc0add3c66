"""However a program ends, it ends as it means to, and its profile arrives once."""

import os

import pytest
from guest_driver import BUSY_NS, unsanitized

from harness.profiled import wait_until

pytestmark = [pytest.mark.also_launched, unsanitized]


@pytest.fixture
def hosts(hosts):
    """No interval ends by itself, so whatever arrives was sent on the way out."""
    hosts.variables["EMBERLINE_INTERVAL"] = "1h"
    return hosts


@pytest.mark.parametrize("function", ["_exit", "_Exit", "quick_exit"])
def test_exits_that_skip_the_handlers(hosts, function):
    hosts.survive("endings.c", "ends_by", function, status=7)
    hosts.assert_busy("main;ends_by")


@pytest.mark.parametrize(
    "habit", ["ends_in_a_handler", "exits_from_a_handler", "ends_in_many_threads_at_once"]
)
def test_exits_at_awkward_moments(hosts, habit):
    hosts.survive("endings.c", habit, status=7)
    hosts.assert_busy(f"main;{habit}")


@pytest.mark.parametrize("how", [[], ["ember_stop"]], ids=["exit", "ember_stop"])
def test_an_end_while_another_thread_has_sent_the_agent_away(hosts, how):
    hosts.survive("endings.c", "ends_while_the_agent_is_away", *how, status=7)
    hosts.assert_busy("main;ends_while_the_agent_is_away")


def test_a_forked_worker(hosts):
    hosts.survive("endings.c", "has_a_worker")
    hosts.assert_busy("main;has_a_worker")


def test_a_daemon_reports_both_its_lives(hosts):
    hosts.survive("endings.c", "becomes_a_daemon")
    wait_until(
        lambda: (
            hosts.seen.listing()
            and hosts.seen.listing()["process_ns"] > 2 * BUSY_NS
            and hosts.whole("busy") > 1.5 * BUSY_NS
        ),
        "it has reported",
        20,
    )
    hosts.assert_busy("main;becomes_a_daemon", times=2)


def test_a_process_ends_with_its_last_thread(hosts):
    assert hosts.survive("endings.c", "ends_main_first").stdout == "buffered output"
    hosts.assert_busy("outlive_main")


@pytest.mark.parametrize(
    ("function", "environment"),
    [
        *((function, "inherited") for function in ["execl", "execlp", "execv", "execvp"]),
        *((function, "passed") for function in ["execle", "execve", "execvpe", "execveat", "fexecve"]),
    ],
)
def test_exec_that_fails_and_then_succeeds(hosts, function, environment):
    path = f"/nowhere{os.pathsep}{hosts.build('endings.c').parent}"
    run = hosts.survive("endings.c", "fails_to_exec_and_then_does", function, GIVEN="inherited", PATH=path)

    assert run.stdout == f"two words||{environment}\n"
    hosts.assert_busy("main;fails_to_exec_and_then_does")
    if environment == "inherited":
        hosts.assert_busy("main;successor")


def test_exec_in_a_signal_handler(hosts):
    assert hosts.survive("endings.c", "execs_in_a_handler").stdout == "two words||passed\n"
    hosts.assert_busy("main;execs_in_a_handler")


def test_children_of_vfork_leave_the_parents_agent_alone(hosts):
    assert hosts.survive("endings.c", "lends_its_memory").stdout == "two words||passed\n" * 2
    hosts.assert_busy("main;lends_its_memory")
