"""The host's limits stay its own."""

import pytest
from launched_driver import BUSY_NS, needs_user_namespaces

from harness import processes, programs
from harness.modes import CALLS
from harness.profiled import complaints
from harness.stepped import stepped_host


def threads_that_fit(seen, mode, address_space_gib, stack_kib):
    with stepped_host(seen, mode, [f"--as={address_space_gib << 30}"]) as host:
        host.step("set_stack_kib", stack_kib)
        return host.step("add_idle_threads", 5000).result


@pytest.mark.parametrize(("address_space_gib", "stack_kib"), [(1, 1024), (4, 2048)])
def test_threads_under_a_limit_on_address_space(launched, mode, address_space_gib, stack_kib):
    alone = threads_that_fit(None, mode, address_space_gib, stack_kib)
    count = threads_that_fit(launched.seen, mode, address_space_gib, stack_kib)

    assert 0.95 * alone <= count <= alone < 5000
    if mode is CALLS:
        # The last few may start when the host has left no room for the agent's next mapping.
        calls = launched.seen.functions()
        assert 0.99 * count <= calls["stay_idle"] <= count
        assert calls["stay_idle"] + launched.seen.paths("calls").get("[truncated]", 0) >= count


def test_threads_share_their_mappings(launched, mode):
    def added_by_threads(seen):
        with stepped_host(seen, mode) as host:
            before = len(processes.mappings(host.pid))
            assert host.step("add_idle_threads", 2000).result == 2000
            return len(processes.mappings(host.pid)) - before

    assert added_by_threads(launched.seen) < 1.02 * added_by_threads(None)


@needs_user_namespaces
@pytest.mark.parametrize("habit", ["starts_a_thread_late", "wakes_an_old_thread"])
def test_more_threads_than_the_limit_on_timers(launched, mode, habit):
    # The namespace keeps the user's other processes out of the count.
    launched.run("unshare", "--user", "prlimit", "--sigpending=100", mode.build("launched/timers.c"), habit)
    assert launched.seen.under("run_job") > 0.5 * 25 * BUSY_NS, launched.seen.paths("cpu")


@pytest.mark.parametrize("size", [0, 1 << 10, 1 << 20, 1 << 26])
def test_a_limit_on_the_size_of_files(launched, mode, size):
    program = mode.build("launched/children.c")
    launched.run("prlimit", f"--fsize={size}", program, "has_waiting_workers", "busy")

    launched.assert_busy("has_waiting_workers", times=4)
    if mode is CALLS:
        assert launched.seen.functions()["busy"] == 4


def test_the_same_limit_on_the_launcher_too(launched, mode):
    program = mode.build("launched/children.c")
    launched.run(program, "has_waiting_workers", "busy", before=["prlimit", f"--fsize={1 << 20}"])
    launched.assert_busy("has_waiting_workers", times=4)


def test_more_processes_than_the_collector_has_descriptors_for(launched):
    program = CALLS.build("launched/children.c")
    run = programs.run(["prlimit", "--nofile=256", *launched.launcher, program, "has_a_crowd"], {})

    (notice,) = complaints(run.stderr)
    assert (run.status, 'Raise "ulimit -Hn"' in notice) == (0, True)
    assert launched.seen.functions()["in_child"] == 200
