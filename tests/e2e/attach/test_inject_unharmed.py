"""The borrowed thread goes on as if nothing had happened, even if the attacher is killed."""

import errno
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from injector import inject, kill_at_each_step

from harness import attach
from harness.paths import BUILD
from harness.profiled import wait_until

KEEP_THEIR_DEADLINE = ["poll", "ppoll", "select", "nanosleep", "futex", "sem_clockwait"]
START_OVER = ["epoll_wait", "epoll_pwait", "sigtimedwait", "read"]
HOUR_MS = 3_600_000


def waiter(call, ms, *more):
    return attach.running(attach.program("waiter"), call, str(ms), *more)


def result_of(line):
    error, elapsed_us, signals = map(int, line.split())
    return error, elapsed_us / 1000, signals


def test_library_is_loaded_once_and_called_each_time():
    with attach.running(attach.program("places"), "anywhere") as host:
        before = attach.descriptors(host.pid)
        outcomes = [inject(host.pid, is_new=False)]
        maps = Path(f"/proc/{host.pid}/maps").read_text()
        outcomes += [inject(host.pid, is_new=False) for _ in range(2)]
        assert [(outcome.status, outcome.result) for outcome in outcomes] == [("done", n) for n in (1, 2, 3)]
        assert all(outcome.pause_ns > 0 for outcome in outcomes)
        assert host.ask() == ""
        assert attach.descriptors(host.pid) == before
        assert Path(f"/proc/{host.pid}/maps").read_text() == maps


@pytest.mark.parametrize("mode", ["spin", "sleep", "epoll"])
def test_registers_and_thread_state_come_back(mode):
    with attach.running(attach.program("registers"), mode) as host:
        for _ in range(8):
            assert inject(host.pid).status == "done"
        host.unread()
        assert [host.read(), host.read()] == ["the same"] * 2


@pytest.mark.parametrize("mode", ["spin", "sleep"])
def test_registers_come_back_whenever_tracer_is_killed(mode):
    with attach.running(attach.program("registers"), mode) as host:
        for _ in kill_at_each_step(host.pid, "tracer"):
            host.unread()
        assert [host.read(), host.read()] == ["the same"] * 2


@pytest.mark.parametrize("call", KEEP_THEIR_DEADLINE + START_OVER)
def test_call_neither_fails_nor_returns_early(call):
    with waiter(call, 100) as host:
        for _ in range(4):
            assert inject(host.pid).status == "done"
        for error, elapsed_ms, _ in map(result_of, [*host.unread(), host.read()]):
            # A socket's timeout counts whole ticks.
            assert (error, elapsed_ms >= (90 if call == "read" else 100)) == (0, True)


@pytest.mark.parametrize("call", KEEP_THEIR_DEADLINE)
def test_call_keeps_its_deadline(call):
    """If each visit made it start over, it would never end."""
    with waiter(call, 300) as host:
        wait_until(
            lambda: inject(host.pid, is_new=False).status == "done" and host.unread(), "the call has ended"
        )


@pytest.mark.parametrize("call", ["write", "receive_all"])
def test_call_that_a_stop_would_cut_short_is_left_alone(call):
    with waiter(call, HOUR_MS) as host:
        host.await_sleep()
        outcome = inject(host.pid, patience_ms=50)
        assert (outcome.status, outcome.pause_ns, host.unread()) == ("later", 0, [])


@pytest.mark.parametrize("call", ["epoll_wait", "nanosleep"])
def test_killing_the_caller_at_any_step_goes_unnoticed(call):
    with waiter(call, HOUR_MS) as host:
        before = attach.descriptors(host.pid)
        for step in kill_at_each_step(host.pid, "caller", stride=3):
            assert host.unread() == [], step
        assert attach.descriptors(host.pid) == before


@pytest.mark.parametrize("call", ["nanosleep", "read_input", "ppoll", "epoll_wait"])
def test_killing_the_tracer_at_any_step_leaves_nothing_behind(call):
    with waiter(call, HOUR_MS) as host:
        host.await_sleep()
        before, mask, failures = attach.descriptors(host.pid), attach.status(host.pid, "SigBlk"), []
        for number, step in enumerate(kill_at_each_step(host.pid, "tracer"), 1):
            wait_until(lambda: attach.status(host.pid, "SigBlk") == mask, "the mask is back")
            host.await_sleep()
            assert attach.descriptors(host.pid) == before, step
            failures += [(number, result_of(line)[0]) for line in host.unread()]
        # Between the stop and the step that mends it, epoll_wait is as after SIGSTOP and SIGCONT.
        assert set(failures) <= {(number, errno.EINTR) for number in (2, 3, 4) if call == "epoll_wait"}


@pytest.mark.parametrize("call", ["epoll_wait", "epoll_pwait", "nanosleep", "select", "read_input"])
def test_signal_during_the_visit_ends_the_call(call):
    with waiter(call, HOUR_MS) as host:
        assert inject(host.pid, signal=signal.SIGUSR1.value).status == "done"
        error, _, signals = result_of(host.read())
        assert (error, signals) == (errno.EINTR, 1)


@pytest.mark.parametrize(
    ("call", "settings", "handled"),
    [
        pytest.param(["read_input", "restart"], {"signal": signal.SIGUSR1.value}, 1, id="SA_RESTART"),
        pytest.param(["read_input"], {"signal": signal.SIGWINCH.value}, 0, id="ignored"),
        pytest.param(["read_input"], {"signal": signal.SIGUSR2.value}, 0, id="blocked"),
        pytest.param(["read_input"], {"signal": signal.SIGUSR1.value, "by_timer": 1}, 0, id="the library's"),
    ],
)
def test_signal_that_would_not_have_ended_the_call_does_not(call, settings, handled):
    with waiter(call[0], HOUR_MS, *call[1:]) as host:
        assert inject(host.pid, **settings).status == "done"
        host.await_sleep()
        error, _, signals = result_of(host.ask())
        assert (error, signals) == (0, handled)


@pytest.mark.parametrize("step", range(1, 7))
def test_signal_that_the_tracer_holds_as_it_is_killed_is_delivered(step):
    with waiter("epoll_wait", HOUR_MS) as host:
        host.await_sleep()
        assert inject(host.pid, early_signal=signal.SIGUSR1.value, step=step).status == "killed"
        error, _, signals = result_of(host.read())
        assert (error, signals) == (errno.EINTR, 1)


def test_ignored_signal_that_tracing_lets_through_does_not_end_the_call():
    with waiter("epoll_wait", HOUR_MS) as host:
        host.await_sleep()
        assert inject(host.pid, early_signal=signal.SIGWINCH.value).status == "done"
        host.await_sleep()
        assert host.unread() == []


def test_stream_of_signals_arrives_whole():
    with waiter("read_input", HOUR_MS, "restart") as host, ThreadPoolExecutor() as pool:
        visits = pool.submit(lambda: [inject(host.pid, step=step) for step in range(1, 40)])
        sent = 0
        while not visits.done():
            if int(attach.status(host.pid, "SigQ").split("/")[0]) < 200:
                os.kill(host.pid, signal.SIGRTMIN)
                sent += 1
        assert visits.result()
        error, _, signals = result_of(host.ask())
        assert (error, signals) == (0, sent)


def test_thread_that_waits_for_the_allocator_still_takes_signals():
    """A garbage collector may have stopped the lock's holder, and be waiting for this thread's handler."""
    variables = {"LD_PRELOAD": attach.library("stalling", "-DALLOCATOR")}
    with (
        attach.running(attach.program("places"), "beside_allocator", env=variables) as host,
        ThreadPoolExecutor() as pool,
    ):
        visit = pool.submit(inject, host.pid)
        (other,) = set(map(int, os.listdir(f"/proc/{host.pid}/task"))) - {host.pid}
        wait_until(lambda: "futex" in Path(f"/proc/{other}/wchan").read_text(), "it waits for the lock")
        os.kill(host.pid, signal.SIGUSR1)
        assert (host.read(), host.ask(), visit.result().status) == ("handled", "ready", "done")


def test_thread_that_changes_user_is_not_kept_waiting():
    with attach.running(attach.program("places"), "beside_setuid") as host:
        for step in range(40, 80, 2):
            inject(host.pid, step=step)
        assert (inject(host.pid).status, host.ask()) == ("done", "")


def test_stopped_process_stays_stopped():
    with waiter("nanosleep", HOUR_MS) as host:
        host.await_sleep()
        # The first is stopped half way through, and the second finds it so.
        for settings in [{"signal": signal.SIGSTOP.value}, {}]:
            outcome = inject(host.pid, is_new=False, **settings)
            assert (outcome.status, outcome.reason) == ("later", "it is stopped")
            wait_until(lambda: attach.status(host.pid, "State")[0] == "T", "it has stopped")
        os.kill(host.pid, signal.SIGCONT)
        assert inject(host.pid, is_new=False).result == 2
        assert host.unread() == []


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2"])
def test_host_that_loops_on_malloc_dlopen_and_fork(threads, allocator):
    command = [attach.program("churn"), attach.library("guest"), str(threads)]
    with attach.running(*command, env={"LD_PRELOAD": allocator}) as host:
        for _ in range(10):
            assert inject(host.pid).status == "done"
        assert host.ask() == "going round"


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.slow
def test_that_host_outlives_the_tracer_at_every_step(threads):
    with attach.running(attach.program("churn"), attach.library("guest"), str(threads)) as host:
        for step in range(1, 130):
            assert inject(host.pid, step=step).status in ("killed", "done")
        assert host.ask() == "going round"


def test_stub_refers_to_nothing_outside_itself():
    (archive,) = BUILD.rglob("libagent_injector.a")
    listing = subprocess.run(["readelf", "-rW", archive], capture_output=True, text=True, check=True).stdout
    (relocations,) = re.findall(r"section '\.rela\.?emberline_stub'.*?\n.*?\n(.*?)\n\n", listing, re.S)
    assert all(line.split()[4].startswith("stub_") for line in relocations.splitlines()), relocations
