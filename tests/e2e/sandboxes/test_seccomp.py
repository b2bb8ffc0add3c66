"""Hosts with seccomp filters that kill, with a launcher and without."""

import platform
import re
import socket
import subprocess
from functools import cache

import pytest

from harness import programs
from harness.paths import ROOT
from harness.profiled import complaints

STATUS, TICKS, BUSY_NS = 7, 1000, 60e6
FORBIDS = "a seccomp filter forbids system calls that the agent needs"

only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
either_way = pytest.mark.parametrize("is_launched", [True, False], ids=["launched", "by-itself"])


@cache
def numbers():
    macros = subprocess.check_output(
        ["gcc", "-dM", "-E", "-include", "sys/syscall.h", "-xc", "/dev/null"], text=True
    )
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def only(*names):
    return "only=" + ",".join(numbers()[name] for name in names if name in numbers())


def kill(*names):
    return "kill=" + ",".join(numbers()[name] for name in names)


def documented_calls():
    text = (ROOT / "docs" / "reference" / "host.md").read_text()
    rows = re.findall(r"^\|.*", text.partition("### The calls")[2].partition("\n#")[0], re.M)
    return set(re.findall(r"`(\w+)`", "".join(rows)))


NOTHING = only("exit_group")
# What glibc and its loader need to start a program, a thread and a child.
FOR_THE_HOST = [
    *(
        "execve",
        "brk",
        "mmap",
        "munmap",
        "mprotect",
        "madvise",
        "access",
        "faccessat",
        "openat",
        "read",
        "pread64",
    ),
    *(
        "newfstatat",
        "fstat",
        "close",
        "arch_prctl",
        "set_tid_address",
        "set_robust_list",
        "rseq",
        "prlimit64",
    ),
    *(
        "getrandom",
        "clone",
        "clone3",
        "wait4",
        "futex",
        "rt_sigaction",
        "rt_sigprocmask",
        "exit",
        "exit_group",
    ),
]


def host(flags=("-O2", *programs.INSTRUMENT), compiler="gcc"):
    return programs.build("hosts/filters.c", compiler, flags, [*programs.SHARED, "-Wl,-z,now"])


def unaware():
    """The same program, with no agent in it."""
    return programs.build("hosts/filters.c", flags=["-O2"], libraries=["-static"])


def survive(stage, is_launched, *command, options=(), **variables):
    """Returns what the agent has said."""
    variables |= {"EMBERLINE_URL": stage.server.url, "EMBERLINE_SERVICE": "confined"}
    start = [*stage.launcher[:-1], *options, "--"] if is_launched else []
    run = stage.run("env", *map("=".join, variables.items()), *start, *command)
    assert run.returncode == STATUS, run
    return [line for line in complaints(run.stderr) if "seccomp" in line]


def ticks(stage):
    return stage.seen.functions().get("tick", 0) if stage.seen.listing() else 0


def assert_whole(stage, times=1):
    assert ticks(stage) == times * TICKS
    assert stage.seen.under("after;spin") > 2 * stage.seen.under("[unsampled]")


def assert_time_after_is_shown(stage):
    """Sampled from outside, or else as a gap."""
    assert stage.seen.under("before;busy") == pytest.approx(BUSY_NS, rel=0.5)
    assert stage.seen.under("spin") + stage.seen.under("[unsampled]") > 15e6, stage.seen.paths("cpu")


@pytest.mark.parametrize("way", ["prctl", "tsync", "strict", pytest.param("dispatch", marks=only_x86_64)])
def test_a_launched_host_that_allows_nothing_is_still_counted(stage, way):
    (notice,) = survive(stage, True, host(), NOTHING, way, "grow")
    assert notice.endswith("not counted in any process that it starts")
    assert (ticks(stage), stage.seen.functions()["twig"]) == (TICKS, 2**12 - 1)
    assert stage.seen.under("[truncated]", "calls") == 0
    assert_time_after_is_shown(stage)


@only_x86_64
def test_a_host_that_turns_off_the_clock_is_counted_but_not_timed(stage):
    assert survive(stage, True, host(), NOTHING, "no-clock", "work") == []
    assert_whole(stage)
    assert stage.seen.listing()["health"]["lost_timings"] > 0


def test_by_itself_the_reporter_outlasts_a_filter_for_one_thread(stage):
    (notice,) = survive(stage, False, host(), NOTHING, "prctl", "work")
    assert (
        notice == f"emberline: from now on, CPU time is [unsampled] and children are not profiled: {FORBIDS}"
    )
    assert ticks(stage) == TICKS
    assert_time_after_is_shown(stage)


@pytest.mark.parametrize(
    ("rules", "way"),
    [(NOTHING, "tsync"), (kill("connect"), "tsync"), (NOTHING, "strict")],
    ids=["all", "one", "strict"],
)
def test_by_itself_it_sends_what_it_has_and_says_that_it_stops(stage, rules, way):
    assert survive(stage, False, host(), rules, way, "work") == [f"emberline: stopped: {FORBIDS}"]
    assert stage.seen.under("before;busy") == pytest.approx(BUSY_NS, rel=0.5)


@either_way
@pytest.mark.parametrize("way", ["prctl", "tsync"])
@pytest.mark.parametrize("then", ["thread", "fork", "exec"])
def test_a_filter_that_allows_the_documented_calls_costs_nothing(stage, is_launched, way, then):
    rules = only(*documented_calls(), *FOR_THE_HOST)
    assert survive(stage, is_launched, host(), rules, way, then, host()) == []
    assert_whole(stage)


@either_way
def test_calls_that_the_agent_can_do_without(stage, is_launched):
    rules = kill("process_vm_readv", "prctl", "membarrier", "ftruncate", "geteuid", "getppid", "prlimit64")
    assert survive(stage, is_launched, host(), rules, "tsync", "thread") == []
    assert_whole(stage)


@pytest.mark.slow
@pytest.mark.parametrize("destination", ["launcher", "server", "folder", "spool"])
def test_any_one_call_may_kill(stage, destination):
    with socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{absent.getsockname()[1]}" if destination == "spool" else stage.server.url
        settings = ["EMBERLINE_OUTPUT=uploads" if destination == "folder" else f"EMBERLINE_URL={url}"]
        start = stage.launcher if destination == "launcher" else ["env", *settings, "EMBERLINE_INTERVAL=20ms"]
        program = host(["-O2", *programs.INSTRUMENT, "-DBRIEF"])
        # The host itself makes these, for its child.
        calls = (documented_calls() & numbers().keys()) - {"exit", "clone", "set_robust_list"}
        statuses = {
            call: stage.run(*start, program, kill(call), "tsync", "fork").returncode for call in calls
        }
    assert {call: status for call, status in statuses.items() if status != STATUS} == {}


def test_the_documented_calls_are_those_that_the_agent_knows_it_makes():
    agent = ROOT / "agent"
    trials = re.findall(
        r"\{(?:TRIAL\w*\((\w+)|OLD_OR_NEW\((\w+)).*", (agent / "confine" / "calls.c").read_text()
    )
    known = {name for pair in trials for name in pair if name}
    in_hosts = [path for path in agent.rglob("*.c") if "outside" not in path.parts and path.name != "probe.c"]
    made = {name for path in in_hosts for name in re.findall(r"KERNEL\(\s*(\w+)", path.read_text())}
    assert made - known == set()
    assert known - documented_calls() == set()


@either_way
def test_a_filter_that_the_kernel_rejects_changes_nothing(stage, is_launched):
    survive(stage, is_launched, host(), NOTHING, "rejected", "thread")
    assert_whole(stage)


@either_way
@pytest.mark.parametrize("then", ["thread", "fork", "exec", "system"])
def test_threads_and_children_under_a_filter_that_allows_only_the_hosts_calls(stage, is_launched, then):
    rules = only(
        *FOR_THE_HOST,
        "getpid",
        "getppid",
        "getuid",
        "geteuid",
        "getgid",
        "getegid",
        "getcwd",
        "vfork",
        "rt_sigreturn",
    )
    assert survive(stage, is_launched, host(), rules, "prctl", then, host())
    assert ticks(stage) == (TICKS if then == "thread" else 0)


@pytest.mark.parametrize("how", ["vfork", "clone"])
@pytest.mark.parametrize(
    ("rules", "counted"), [(only(*FOR_THE_HOST), 1), (kill("mount"), 2)], ids=["fatal", "harmless"]
)
def test_a_childs_filter_is_not_its_parents(stage, how, rules, counted):
    survive(stage, True, host(), rules, "prctl", how, host())
    assert ticks(stage) == counted * TICKS


def test_a_shell_hears_of_a_harmless_filter(stage):
    assert survive(stage, True, host(), kill("mount"), "prctl", "system", host()) == []
    assert_whole(stage)


@either_way
def test_an_inherited_filter_that_is_harmless(stage, is_launched):
    # As systemd's usual list does, it kills for a call that the collector would like to make.
    start = [unaware(), kill("mount", "perf_event_open", "process_vm_readv"), "prctl", "exec"]
    assert (
        survive(
            stage,
            False,
            *start,
            *(stage.launcher if is_launched else []),
            "/bin/sh",
            "-c",
            f"{host()}; {host()}",
            **({} if is_launched else programs.PRELOAD),
        )
        == []
    )
    assert_whole(stage, 2)


@pytest.mark.parametrize("call", ["timer_create", "rt_sigreturn", "connect"])
def test_an_inherited_filter_that_kills(stage, call):
    notices = survive(stage, False, unaware(), kill(call), "prctl", "exec", host())
    assert notices == [f"emberline: not started: {FORBIDS}"]
    assert not list(stage.folder.glob("core*"))


def test_under_a_launcher_an_unknown_filter_is_not_even_probed(stage):
    rules = only(*set(FOR_THE_HOST) - {"clone", "clone3"}, "prctl", "clock_gettime")
    (notice,) = survive(
        stage, True, unaware(), rules, "prctl", "exec", host(), kill("mount"), "prctl", "grow"
    )
    assert notice.endswith("its calls and allocations are not counted")
    assert sum(stage.seen.paths("cpu").values()) > BUSY_NS


def test_the_collector_tells_the_recorder_of_a_filter_that_no_wrapper_saw(stage):
    assert survive(stage, True, host(), kill("timer_create", "socket"), "inline", "linger")
    assert ticks(stage) == TICKS


@pytest.mark.parametrize("rounds", [2, pytest.param(30, marks=pytest.mark.slow)])
def test_other_threads_are_out_of_the_way_of_a_filter_for_them_all(stage, rounds):
    command = [host(["-O2"]), only("exit_group", "futex"), "tsync", "race"]
    for _ in range(rounds):
        survive(stage, True, *command, options=["--heap", "--rate", "1000"])


def test_sleds_that_no_governor_could_stop_are_put_to_rest(stage):
    survive(stage, True, host(["-O2", *programs.SLEDS], "clang"), NOTHING, "prctl", "work")
    assert (stage.seen.functions()["busy"], ticks(stage)) == (1, 0)
    rows = stage.seen.get("top", metric="calls")["functions"]
    assert next(row for row in rows if row["name"] == "busy")["partial"]
