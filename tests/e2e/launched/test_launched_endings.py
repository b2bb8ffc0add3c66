"""Whatever ends a launched host, all that it has recorded arrives. No run here is as long as an interval."""

import os
import signal

import pytest
from launched_driver import BUSY_NS

from harness.modes import CALLS
from harness.profiled import complaints
from harness.values import exactly


def assert_all_arrived(launched, mode):
    seen = launched.seen
    launched.assert_busy("main")
    assert seen.under("main;rest", "wall") == pytest.approx(4 * BUSY_NS, rel=0.5)
    assert seen.under("run_helper", "wall", match='thread="helper"') > 4 * BUSY_NS
    assert exactly(seen.site("answer")) == {"42": 1500}
    if mode is CALLS:
        paths = seen.paths()
        assert (paths["main;leaf"], paths["run_helper;leaf"], paths["main;busy"]) == (1000, 500, 1)


def build(mode):
    return mode.build("launched/last_interval.c", libraries=CALLS.libraries)


@pytest.mark.parametrize(
    ("number", "target"),
    [
        (signal.SIGTERM, "host"),
        (signal.SIGTERM, "launcher"),
        (signal.SIGINT, "group"),  # as Ctrl-C does
        (signal.SIGKILL, "host"),  # as the kernel does when memory runs out
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_signal(launched, mode, number, target):
    with launched.running(build(mode), "waits") as launcher:
        host = int(launcher.stdout.readline())
        os.kill({"host": host, "launcher": launcher.pid, "group": -launcher.pid}[target], number)
        said = complaints(launcher.communicate(timeout=60)[1])
    assert (launcher.returncode, said) == (-number, [])
    assert_all_arrived(launched, mode)


@pytest.mark.parametrize(
    ("end", "status"),
    [("crashes", -signal.SIGSEGV), ("aborts", -signal.SIGABRT), ("quits", 7), ("quits_by_system_call", 7)],
)
def test_its_own_doing(launched, mode, end, status):
    with launched.running(build(mode), end) as launcher:
        said = complaints(launcher.communicate(timeout=60)[1])
    assert (launcher.returncode, said) == (status, [])
    assert_all_arrived(launched, mode)


def test_a_child_that_is_killed(launched, mode):
    with launched.running("sh", "-c", '"$0" waits; exit 3', build(mode)) as launcher:
        os.kill(int(launcher.stdout.readline()), signal.SIGKILL)
        assert launcher.wait(timeout=60) == 3
    assert_all_arrived(launched, mode)
