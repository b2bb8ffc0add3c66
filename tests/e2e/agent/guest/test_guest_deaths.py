"""A host that a signal kills dies as it would alone, and its last interval arrives."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from guest_driver import needs_root, unsanitized

from harness import programs
from harness.launcher import AGENT
from harness.modes import PLAIN, SAMPLE
from harness.profiled import complaints

pytestmark = unsanitized
sample_only = pytest.mark.parametrize("mode", [SAMPLE], ids=["sample"])


@pytest.fixture
def hosts(hosts):
    """No interval ends by itself, so whatever arrives was sent on the way out."""
    hosts.variables["EMBERLINE_INTERVAL"] = "1h"
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, limits[1]))
    yield hosts
    resource.setrlimit(resource.RLIMIT_CORE, limits)


@sample_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGSEGV", "SIGRTMAX"])
def test_a_signal_that_is_sent(hosts, name):
    number = int(getattr(signal, name))
    hosts.survive("deaths.c", "is_sent", number, status=-number)
    hosts.assert_busy("main;is_sent")


@pytest.mark.parametrize(
    ("habit", "number"),
    [
        ("crashes", signal.SIGSEGV),
        ("aborts", signal.SIGABRT),
        ("traps", signal.SIGILL if os.uname().machine == "x86_64" else signal.SIGTRAP),
        ("writes_to_nobody", signal.SIGPIPE),
        ("overflows", signal.SIGSEGV),
        ("raises_it_again", signal.SIGTERM),
        ("has_a_one_shot_handler", signal.SIGSEGV),
        ("has_a_system_v_handler", signal.SIGINT),
        ("is_sent_it_in_sigsuspend", signal.SIGTERM),
        ("goes_past_the_wrappers", signal.SIGTERM),
    ],
)
def test_a_death_of_its_own_making(hosts, habit, number):
    hosts.survive("deaths.c", habit, status=-number)
    hosts.assert_busy(f"main;{habit}")


def test_a_forked_child(hosts):
    hosts.survive("deaths.c", "has_a_child_that_crashes")
    hosts.assert_busy("crashes")


@sample_only
@pytest.mark.parametrize("ending", ["_exit", "exec", "signal"])
def test_no_other_thread_or_signal_gets_there_first(hosts, ending):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        run = hosts.run("deaths.c", "crashes_as_another_thread_ends", ending, EMBERLINE_URL=url)
    assert run.status == -signal.SIGSEGV


@sample_only
def test_a_lock_that_the_dying_thread_holds_only_delays_the_profile(hosts):
    assert hosts.run("deaths.c", "crashes_with_the_loader_locked").status == -signal.SIGSEGV
    hosts.survive(Path("/bin/true"))
    hosts.assert_busy("main;crashes_with_the_loader_locked")


@sample_only
@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_the_core_shows_the_fault(hosts):
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("cores go elsewhere")
    host = hosts.build("deaths.c")
    hosts.survive(Path(shutil.which("prlimit")), "--core=unlimited", host, "crashes", status=-signal.SIGSEGV)
    (core,) = hosts.folder.glob("core*")
    questions = ["-ex", "bt", "-ex", "p $_siginfo.si_code", "-ex", "p $_siginfo._sifields._sigfault.si_addr"]
    shown = subprocess.run(["gdb", "-nx", "-batch", *questions, host, core], capture_output=True, text=True)
    *_, top, caller, _, code, address = shown.stdout.splitlines()
    assert (top[:2], " in crash " in top, " in crashes " in caller) == ("#0", True, True)
    assert (code, address) == ("$1 = 1", "$2 = (void *) 0x123")


@pytest.mark.parametrize("habit", ["looks_at_its_actions", "takes_blocked_signals", "ignores_across_exec"])
def test_the_host_sees_what_it_would_alone(hosts, habit):
    hosts.survive("deaths.c", habit)
    assert hosts.whole("busy") > 0


@sample_only
def test_so_does_a_host_that_has_the_static_agent(hosts):
    host = programs.build("hosts/deaths.c", libraries=programs.STATIC)
    hosts.survive(host, "looks_at_its_actions", LD_PRELOAD="")
    hosts.survive(host, "crashes", LD_PRELOAD="", status=-signal.SIGSEGV)
    hosts.assert_busy("main;crashes")


@sample_only
def test_an_agent_that_dlopen_brought_installs_nothing(hosts):
    hosts.survive("deaths.c", "loads_the_agent", AGENT, LD_PRELOAD="")
    hosts.assert_busy("looks_at_its_actions")


@sample_only
def test_python_installs_its_own_handler(hosts):
    run = hosts.run(Path(sys.executable), "-c", "import signal; signal.raise_signal(signal.SIGINT)")
    assert (run.status, run.stderr.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert hosts.seen.listing()


@sample_only
@pytest.mark.parametrize(("sanitizer", "status"), [("address", 1), ("thread", 66)])
def test_a_sanitizer_still_reports_the_fault(hosts, sanitizer, status):
    flag = f"-fsanitize={sanitizer}"
    host = programs.build("hosts/deaths.c", flags=[*PLAIN, flag], libraries=[flag])
    options = {"ASAN_OPTIONS": "verify_asan_link_order=0"}
    run = hosts.run(host, "crashes", **options)
    assert (run.status, "Sanitizer: SEGV on unknown address 0x000000000123" in run.stderr) == (status, True)
    hosts.survive(host, "raises_it_again", status=-signal.SIGTERM, **options)


@sample_only
@pytest.mark.slow
@pytest.mark.extra_tools
@pytest.mark.parametrize("link", ["-ldflags=-linkmode=external", "-buildmode=pie"])
def test_a_go_runtime(hosts, link):
    host = hosts.folder / "dying"
    subprocess.run(["go", "build", link, "-o", host, programs.PROGRAMS / "hosts" / "dying.go"], check=True)
    hosts.survive(host, status=-signal.SIGTERM)
    assert hosts.seen.listing() or "external" not in link


@needs_root
def test_a_containers_first_process_ignores_what_it_did_and_dies_of_a_fault(hosts):
    variables = [f"{name}={value}" for name, value in hosts.variables.items()]
    unshare = ["unshare", "--pid", "--fork", "--mount-proc", "env", *variables]
    run = programs.run([*unshare, hosts.build("deaths.c"), "is_the_first_process"], {})
    assert (run.status, complaints(run.stderr)) == (-signal.SIGSEGV, [])
    hosts.assert_busy("main;is_the_first_process;crashes")


@needs_root
def test_so_does_one_that_the_host_forks(hosts):
    assert hosts.run("deaths.c", "has_a_first_process").status == 0
