"""Every process of the family is counted, however short it is and however it was made."""

import subprocess

import pytest
from launched_driver import BUSY_NS

from harness import programs
from harness.launcher import install
from harness.modes import CALLS, SAMPLE
from harness.paths import BUILD, ROOT
from harness.profiled import wait_until


def assert_time_adds_up(launched, *command):
    """The launcher makes up a total that falls short, with time that belongs to no thread. So that is left
    out here. Returns the run."""
    account = launched.folder / "account"
    run = launched.run(programs.build("reaper.c", flags=["-O2"], libraries=[]), account, *command)
    kernels_ns = int(account.read_text().split()[2]) * 1000

    assert launched.seen.hosts_cpu_s() * 1e9 == pytest.approx(kernels_ns, rel=0.05, abs=10e6)
    of_threads = launched.seen.paths("cpu", match='thread!~"emberline|.other."')
    assert sum(of_threads.values()) > 0.7 * kernels_ns
    return run


def test_a_script_of_small_commands(launched):
    script = 'for i in $(seq 300); do "$0" is_a_small_command; echo $i | cat; done'
    run = assert_time_adds_up(launched, "sh", "-c", script, CALLS.build("launched/children.c"))

    assert run.stdout.split() == [str(i + 1) for i in range(300)]
    assert launched.seen.functions() == {
        "main": 300,
        "is_a_small_command": 300,
        "repeat": 300,
        "in_child": 3000,
    }


def test_a_storm_of_forks(launched, mode):
    assert_time_adds_up(launched, mode.build("launched/children.c"), "storms")

    assert launched.share("main;storms") > 0.6
    if mode is CALLS:
        assert launched.seen.functions()["in_child"] == 1000


MAKEFILE = """
VPATH = {root}/tests/programs
CFLAGS = -O2 -fPIC -D_GNU_SOURCE -I{root}/agent/include
all: calls.o control.o jumps.o labels.o sampled.o signals.o threads.o tiny_calls
"""


def test_a_parallel_build(launched):
    for name in ("alone", "launched"):
        (launched.folder / name).mkdir()
        (launched.folder / name / "Makefile").write_text(MAKEFILE.format(root=ROOT))
    make = ["make", "--no-print-directory", "-j4", "-C"]
    alone = subprocess.run([*make, launched.folder / "alone"], capture_output=True, text=True, check=True)
    run = assert_time_adds_up(launched, *make, "launched")

    def built(name):
        return {path.name: path.read_bytes() for path in (launched.folder / name).iterdir()}

    assert sorted(run.stdout.splitlines()) == sorted(alone.stdout.splitlines())
    assert built("launched") == built("alone")
    assert launched.share("main", match='thread="cc1"') > 0.7


@pytest.mark.parametrize("how", ["_Fork", "clone", "SYS_clone"])
def test_a_child_that_skips_the_fork_handlers_leaves_its_parents_counts_alone(launched, how):
    run = launched.run(CALLS.build("launched/children.c"), "skips_the_fork_handlers", how)

    counts = launched.seen.functions()
    assert (counts["in_parent"], counts["in_child"]) == (int(run.stdout), 300)
    assert counts["main"] == counts["start_child"] == 1
    launched.assert_busy("run_child")


@pytest.mark.parametrize("then", [[], ["busy"]], ids=["and never run", "and then run"])
def test_workers_that_sleep_from_the_start(launched, mode, then):
    launched.run(mode.build("launched/children.c"), "has_waiting_workers", *then)

    waited_ns = launched.seen.under("main;has_waiting_workers;wait_for_work", "wall")
    assert waited_ns == pytest.approx(4 * 10 * BUSY_NS, rel=0.3), launched.seen.paths("wall")
    if then:
        launched.assert_busy("main;has_waiting_workers", times=4)


def test_a_daemon_whose_parent_has_gone_before_the_collector_starts(launched):
    prefix = launched.folder / "installed"
    launched.launcher[0] = install(prefix)
    collector = prefix / "lib/emberline/emberline-collector"
    collector.write_text(f"#!/bin/sh\nsleep 0.2\nexec {BUILD / collector.relative_to(prefix)}\n")
    run = programs.run([*launched.launcher, SAMPLE.build("launched/children.c"), "becomes_a_daemon"], {})

    assert "still running" in run.stderr
    wait_until(
        lambda: launched.seen.listing() and launched.seen.under("becomes_a_daemon", "wall"), "it ends", 20
    )


def test_a_program_that_has_no_agent_leaves_its_forerunners_time_alone(launched):
    launched.run(SAMPLE.build("launched/children.c"), "becomes_a_program_with_no_agent")
    assert launched.seen.under("becomes_a_program_with_no_agent") == pytest.approx(BUSY_NS, rel=0.2)
