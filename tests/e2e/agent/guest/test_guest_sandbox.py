"""seccomp filters that forbid a system call which the agent makes."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from guest_driver import BUSY_NS, unsanitized

from harness import programs
from harness.modes import CALLS, SAMPLE
from harness.profiled import Profile, complaints

pytestmark = unsanitized

NO_CALL = 100_000
# The host's own, and those without which glibc can run no thread.
NEVER_FORBIDDEN = {"getrusage", "clock_nanosleep", "exit_group", "exit", "futex", "rseq", "rt_sigreturn"}
# Without these the agent cannot tell which process, thread or file it has. Only the host is checked.
INDISPENSABLE = {"getpid", "gettid", "fstat", "newfstatat"}


def calls_made(hosts):
    """The number of each system call that is made once the filter is in place, libcurl's included."""
    log = hosts.folder / "log"
    variables = hosts.variables | {"EMBERLINE_SERVICE": "traced"}
    settings = [f"--env={name}={value}" for name, value in variables.items()]
    host = [hosts.build("sandbox.c"), "early", "EPERM", NO_CALL]
    assert programs.run(["strace", "-f", "--syscall-number", "-o", log, *settings, *host], {}).status == 7
    calls = re.findall(r"\[ *(\d+)\] (\w+)\(", log.read_text().partition("seccomp(")[2])
    return {name: number for number, name in calls if name not in NEVER_FORBIDDEN}


def outcome(hosts, when, verdict, name, number):
    # With a spool in common, one that cannot reach the server would leave its upload to another.
    (spool := hosts.folder / name).mkdir()
    variables = {"EMBERLINE_SERVICE": name, "EMBERLINE_INTERVAL": "10s", "EMBERLINE_SPOOL": str(spool)}
    run = hosts.run("sandbox.c", when, verdict, number, **variables)
    seen = Profile(hosts.server, name)
    if run.status != 7:
        return f"harmed: {run}"
    if complaints(run.stderr):
        return "told"
    if name in INDISPENSABLE:
        return "survived"
    if not seen.listing():
        return "lost"
    for kind, frames in [("whole", "main;spin"), ("unsampled", "[unsampled]")]:
        if seen.under(frames) == pytest.approx(BUSY_NS, rel=0.5):
            return kind
    return "unnamed" if any("sandbox+0x" in path for path in seen.paths("cpu")) else "wrong"


@pytest.mark.parametrize(
    ("mode", "when", "verdict"),
    [
        pytest.param(CALLS, "early", "ENOSYS", marks=pytest.mark.slow),
        (SAMPLE, "early", "EPERM"),
        pytest.param(SAMPLE, "late", "ENOSYS", marks=pytest.mark.slow),
    ],
    ids=["calls-early-ENOSYS", "sample-early-EPERM", "sample-late-ENOSYS"],
)
def test_any_call_may_fail_and_the_profile_is_right_or_shows_what_it_lacks(hosts, when, verdict):
    calls = calls_made(hosts)
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda name: outcome(hosts, when, verdict, name, calls[name]), calls)
        outcomes = dict(zip(calls, results, strict=True))

    fair = {"whole", "unsampled", "unnamed", "told", "survived"}
    assert {name: result for name, result in outcomes.items() if result not in fair} == {}
    expected = {"process_vm_readv": "whole", "close_range": "whole", "getrandom": "whole", "socket": "told"}
    expected["timer_create"] = "unsampled" if when == "early" else "whole"
    assert {name: outcomes[name] for name in expected} == expected


def test_a_filter_that_kills_and_comes_before_the_start(hosts):
    run = hosts.run("sandbox.c", "early", "kill", calls_made(hosts)["timer_create"])
    (notice,) = complaints(run.stderr)
    assert (run.status, notice.startswith("emberline: not started: a seccomp filter")) == (7, True)


def test_a_filter_may_trap_on_the_agents_threads(hosts):
    hosts.survive("sandbox.c", "late", "trap", calls_made(hosts)["process_vm_readv"], status=7)
    assert hosts.whole("main;spin") == pytest.approx(BUSY_NS, rel=0.5)
