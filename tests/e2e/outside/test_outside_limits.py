"""Threads of a recorder's host that give it no samples; and what happens when something runs short."""

import os
import signal
from pathlib import Path

import pytest
from outside_driver import needs_root


def test_a_thread_that_blocks_the_recorders_signal_is_counted_once(outside):
    assert outside.run(outside.program("glibc"), "deaf", 600) == []
    assert outside.ms("while_blocked;work") > 300, outside.paths
    assert outside.ms("deaf;work") == pytest.approx(600, rel=0.2), outside.paths
    outside.assert_total_is_the_kernels()


def test_a_host_that_may_have_no_timer(outside):
    assert outside.run("prlimit", "--sigpending=0", outside.program("glibc"), "work", 400) == []
    outside.assert_split("main;work", 400)
    outside.assert_total_is_the_kernels()


def collector_of(launcher):
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    (pid,) = [pid for pid in children if "emberline-collector" in os.readlink(f"/proc/{pid}/exe")]
    return int(pid)


def test_lost_samples_are_told_of_and_their_time_is_not_spread(outside):
    process = outside.start(outside.program("static"), "await", 600)
    assert process.stdout.readline() == "ready\n"
    collector = collector_of(process)
    os.kill(collector, signal.SIGSTOP)
    try:
        print(file=process.stdin, flush=True)
        cpu_s = float(process.stdout.readline().split()[0])
    finally:
        os.kill(collector, signal.SIGCONT)
    (warning,) = outside.finish(process)
    assert "some samples were lost" in warning
    assert outside.share("[unsampled]") > 0.4
    assert outside.ms("main;work") > 10
    assert outside.seen.hosts_cpu_s() == pytest.approx(cpu_s, abs=0.02)


@needs_root
@pytest.mark.slow
def test_thousands_of_threads_with_few_descriptors_and_no_locked_memory(outside):
    """It has a user of its own, since the kernel's allowance for buffers is for each user."""
    user = 2**20 + os.getpid()
    before = ["prlimit", f"--nofile={64 + 8 * os.cpu_count()}", "--memlock=0"]
    before += ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    warnings = outside.run(outside.program("static"), "threads", 2, 1000, before=before)
    assert all("samples were lost" in warning for warning in warnings), warnings
    assert outside.share("worker;work") > 0.5, outside.paths
    outside.assert_total_is_the_kernels()


def test_a_crowd(outside):
    warnings = outside.run(outside.program("static"), "crowd", 3, 300)
    assert all("samples were lost" in warning for warning in warnings), warnings
    assert outside.share("member;worker;work") + outside.share("[unsampled]") > 0.85, outside.paths
    assert outside.share("member;worker;work") > 0.1
    outside.assert_total_is_the_kernels()
