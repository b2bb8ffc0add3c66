"""What is left in a process after `emberline attach`, however that ends."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from injector import as_root

from harness import attach, programs
from harness.paths import ROOT
from harness.profiled import wait_until
from harness.server import EMBERLINE


def await_idle_recorder(pid):
    wait_until(lambda: not attach.timers(pid), "the timers have gone", 30)


def brief_visit(pid, folder):
    run = programs.run(
        [EMBERLINE, "attach", "--for", "15ms", "--rate", "1000", pid], {"EMBERLINE_OUTPUT": str(folder)}
    )
    assert (run.status, "attached to " in run.stderr) == (0, True), run


def test_leaving_takes_the_timers_and_the_shared_memory(attacher):
    host = attacher.host("busy")
    before = attach.descriptors(host.pid)
    attached = attacher.attach(host.pid)
    assert (attach.timers(host.pid), attach.has_recorder(host.pid)) == (1, True)
    assert (attach.descriptors(host.pid), attach.status(host.pid, "Threads")) == (before, "1")
    attached.leave()
    await_idle_recorder(host.pid)
    wait_until(lambda: not attach.has_recorder(host.pid), "the memory has gone")
    assert host.ask() == "done"


def test_killed_command_still_delivers_and_leaves(attacher):
    host = attacher.host("busy")
    attached = attacher.attach(host.pid)
    attacher.await_cpu("crunch")
    collector = attached.collector
    attached.process.kill()
    await_idle_recorder(host.pid)
    status = Path(f"/proc/{collector}/status")
    wait_until(
        lambda: subprocess.run(["grep", "-qs", "^State:.[^Z]", status]).returncode, "the collector has ended"
    )


@pytest.mark.slow
def test_lease_runs_out_when_the_collector_is_killed(attacher):
    host = attacher.host("with_threads")
    attached = attacher.attach(host.pid)
    os.kill(attached.collector, signal.SIGKILL)
    assert "the collector has been killed" in attached.wait(status=1)[0]
    await_idle_recorder(host.pid)
    attacher.attach(host.pid, "--service", "again")
    attacher.await_cpu("crunch", "again")


@pytest.mark.slow
def test_collector_that_was_stopped_gets_another_lease(attacher):
    host = attacher.host("busy")
    attached = attacher.attach(host.pid)
    collector = attached.collector
    os.kill(collector, signal.SIGSTOP)
    try:
        await_idle_recorder(host.pid)
    finally:
        os.kill(collector, signal.SIGCONT)
    wait_until(lambda: attach.timers(host.pid), "it has a timer again")


def test_second_attacher_takes_over(attacher):
    host = attacher.host("with_threads")
    first = attacher.attach(host.pid)
    attacher.attach(host.pid, "--service", "second")
    assert f'another "emberline attach" has taken over process {host.pid}' in first.wait()
    attacher.await_cpu("crunch", "second")
    assert attach.timers(host.pid) == 2


def test_child_has_nothing_of_its_parents_and_can_be_attached_to(attacher):
    host = attacher.host("with_heir")
    attacher.attach(host.pid, "--no-children")
    attacher.await_cpu("crunch")
    assert host.ask() == "done"
    (child,) = attach.children(host.pid)
    assert (attach.timers(child), attach.has_recorder(child)) == (0, False)
    attacher.attach(child, "--service", "heir")
    attacher.await_cpu("serve", "heir")
    attacher.await_cpu("serve_late", "heir")
    assert host.ask() == "done"


@pytest.mark.parametrize("mode", ["with_threads", "with_setuid", "with_brief_threads"])
def test_rounds_leak_nothing(tmp_path, mode):
    def footprint():
        await_idle_recorder(host.pid)
        own = [line for line in attach.mappings(host.pid) if "emberline-attached" not in line]
        return len(own), attach.descriptors(host.pid)

    with attach.running(attach.program("worker"), mode) as host:
        for _ in range(5):
            brief_visit(host.pid, tmp_path)
        mapping_count, descriptors = footprint()
        for _ in range(25):
            brief_visit(host.pid, tmp_path)
        # A signal stack, and a thread's own, may come late.
        assert footprint()[0] <= mapping_count + 10
        assert (attach.descriptors(host.pid), host.ask()) == (descriptors, "done")


def test_process_that_sleeps_through_many_visits_notices_none(tmp_path):
    with attach.running(attach.program("waiter"), "nanosleep", "3600000") as host:
        for _ in range(20):
            brief_visit(host.pid, tmp_path)
        assert (host.unread(), attach.timers(host.pid)) == ([], 1)
        assert sum("emberline-attached" in line for line in attach.mappings(host.pid)) == 1


def call_numbers():
    command = ["gcc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"]
    header = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)\n", header)}


@pytest.mark.parametrize("stays", [True, False])
def test_recorder_makes_no_call_under_a_filter_that_came_later(attacher, stays):
    host = attacher.host("confined_later", str(call_numbers()["timer_delete"]))
    attached = attacher.attach(host.pid)
    assert host.ask() == "ready"
    if stays:
        attacher.await_cpu("confined", ms=500)
    attached.leave()
    assert [host.ask() for _ in range(100)] == ["done"] * 100


def calls_in(*sources):
    text = "".join((ROOT / "agent" / "outside" / source).read_text() for source in sources)
    return set(re.findall(r"\bSYS_(\w+)[,}]", text))


@as_root
def test_recorder_makes_no_call_that_the_injector_has_not_checked(attacher):
    allowed = calls_in("visit.c", "attach/confinement.c") | {"poll", "ppoll", "write"}
    host = attacher.host(
        "confined", *(str(number) for name, number in call_numbers().items() if name not in allowed)
    )
    for service in ["first", "second"]:
        attached = attacher.attach(host.pid, "--service", service, has_perf=True)
        attacher.await_cpu("crunch", service)
        attached.leave()
        await_idle_recorder(host.pid)
    assert host.ask() == "done"
