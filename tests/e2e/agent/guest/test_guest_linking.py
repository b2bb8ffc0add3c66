"""The ways in which the agent gets into a program, and what it brings along."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from guest_driver import BUSY_NS, unsanitized

from harness import programs
from harness.launcher import AGENT
from harness.modes import CALLS, SAMPLE
from harness.paths import BUILD
from harness.profiled import profile

pytestmark = [pytest.mark.also_launched, unsanitized]
calls_only = pytest.mark.parametrize("mode", [CALLS], ids=["calls"])
sample_only = pytest.mark.parametrize("mode", [SAMPLE], ids=["sample"])


@sample_only
def test_the_agent_may_be_loaded_late_and_closed_again(hosts):
    hosts.survive("libraries.c", "loads_the_agent_late", AGENT, LD_PRELOAD="")
    hosts.assert_busy("main;loads_the_agent_late", times=2)
    assert hosts.whole("work_until_over", match='thread="older"') > BUSY_NS / 4


@calls_only
def test_a_program_that_has_glibc_before_the_agent_is_counted(hosts):
    host = programs.build("hosts/libraries.c", libraries=["-Wl,--no-as-needed", "-lc", *programs.SHARED])
    hosts.survive(host, "only_works")
    hosts.assert_busy("main;only_works")


@calls_only
@pytest.mark.parametrize(
    ("flags", "link"),
    [((), ("-Wl,-z,lazy",)), ((), ("-Wl,-z,now,-z,relro",)), (("-fno-plt",), ())],
    ids=["lazy", "read-only", "no-plt"],
)
def test_plug_ins_that_bring_the_agent_to_python_are_counted(hosts, flags, link):
    libraries = ["-shared", *link, *programs.SHARED]
    plug_ins = [
        programs.build(
            "extension.c", flags=[*CALLS.flags, "-fPIC", f"-DNAME={name}", *flags], libraries=libraries
        )
        for name in ["first", "second"]
    ]
    script = "import ctypes, sys; [ctypes.CDLL(path).plug_in_run() for path in sys.argv[1:]]"
    hosts.survive(Path(sys.executable), "-c", script, *plug_ins)
    assert hosts.seen.paths() == {"plug_in_run": 2, "plug_in_run;first": 1000, "plug_in_run;second": 1000}


@calls_only
@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer's runtime must be loaded first")
@pytest.mark.parametrize("ending", ["os._exit(0)", "os.execv('/bin/true', ['true'])"])
def test_a_plug_ins_counts_outlast_a_worker_that_runs_no_exit_handlers(hosts, ending):
    plug_in = programs.build(
        "extension.c", flags=[*CALLS.flags, "-fPIC"], libraries=["-shared", *programs.SHARED]
    )
    script = f"""if True:
        import ctypes, os, sys
        run = ctypes.CDLL(sys.argv[1]).plug_in_run
        run()
        if not os.fork():
            run()
            {ending}
        os.wait()
    """
    # From 3.12, Python warns of a fork in a process that has other threads, such as the agent's.
    hosts.survive(Path(sys.executable), "-Wignore::DeprecationWarning", "-c", script, plug_in)
    assert hosts.seen.paths() == {"plug_in_run": 2, "plug_in_run;step": 2000}


@calls_only
@pytest.mark.parametrize("agent", [programs.SHARED, programs.STATIC], ids=["shared", "static"])
def test_a_plug_in_that_is_bound_lazily_is_counted(hosts, agent):
    link = ["-shared", "-Wl,-z,lazy,--undefined=ember_start", *agent]
    plug_in = programs.build("extension.c", flags=[*CALLS.flags, "-fPIC"], libraries=link)
    hosts.survive(programs.build("plug_in_host.c", flags=["-O2"], libraries=[]), plug_in)
    assert hosts.seen.paths() == {"plug_in_run": 1, "plug_in_run;step": 1000}


@calls_only
def test_preloading_wins_the_hooks_of_a_program_that_was_linked_without_the_agent(hosts):
    hosts.survive(programs.build("hosts/libraries.c", libraries=[]), "only_works", LD_PRELOAD=str(AGENT))
    hosts.assert_busy("main;only_works")


@pytest.mark.parametrize(("habit", "status"), [("ends_by", 7), ("has_a_worker", 0)])
def test_the_static_library_under_the_shared_one_counts_once(hosts, habit, status):
    libraries = ["-Wl,--undefined=ember_start", *programs.STATIC]
    host = programs.build("hosts/endings.c", flags=hosts.mode.flags, libraries=libraries)
    run = hosts.survive(host, habit, "_exit", status=status, LD_PRELOAD=str(AGENT))

    hosts.assert_busy(f"main;{habit}")
    assert sum(hosts.seen.paths("cpu").values()) / 1e9 <= run.cpu_s


def test_a_wholly_static_program_is_refused_by_the_linker(tmp_path):
    code = programs.compile_object("steady.c", "gcc", CALLS.flags)
    command = ["gcc", "-static", code, *programs.STATIC, "-o", tmp_path / "steady"]
    link = subprocess.run(command, capture_output=True, text=True)
    assert link.returncode != 0
    assert "dlsym@GLIBC_2.34" in link.stderr


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize(
    ("source", "habit"), [("signals.c", "changes_its_ids"), ("endings.c", "has_a_worker")]
)
def test_a_host_with_a_sanitizer(hosts, sanitizer, source, habit):
    is_gcc_11 = subprocess.check_output(["gcc", "-dumpversion"], text=True).startswith("11")
    if is_gcc_11 and (hosts.mode, sanitizer, habit) == (CALLS, "thread", "has_a_worker"):
        pytest.xfail("fork hangs: gcc 11's ThreadSanitizer holds its locks while the agent starts threads")
    flag = [f"-fsanitize={sanitizer}"]
    host = hosts.mode.build(f"hosts/{source}", flag, flag)
    hosts.survive(host, habit, ASAN_OPTIONS="verify_asan_link_order=0")
    hosts.assert_busy(f"main;{habit}")


@pytest.mark.parametrize("program", [["values.c"], ["labels.c", "serves"]])
def test_a_hosts_thread_sanitizer_sees_no_race_in_the_agent(server, program):
    flag = "-fsanitize=thread"
    host = programs.build(program[0], flags=[*CALLS.flags, flag], libraries=[*programs.SHARED, flag])
    seen, _ = profile(server, host, *program[1:], EMBERLINE_INTERVAL="20ms")
    assert seen.paths("calls")


def test_the_library_brings_little_and_never_needs_the_loader_again():
    listing = subprocess.check_output(
        ["readelf", "--wide", "--dynamic", "--segments", "--relocs", AGENT], text=True
    )
    needed = set(re.findall(r"\(NEEDED\).*\[lib([\w-]+)", listing))
    assert needed == {"c", "protobuf-c", "zstd"}
    assert re.search(r"Flags: NOW NODELETE", listing)
    assert not re.search(r"__tls_get_addr|TLSDESC", listing)
    # glibc keeps some 500 bytes for all the libraries that are loaded late.
    assert int(re.search(r"^ +TLS +(?:\w+ +){4}(\w+)", listing, re.M)[1], 16) <= 64


@pytest.mark.parametrize(("library", "flags"), [("libemberline.so", ["--dynamic"]), ("libemberline.a", [])])
def test_only_public_names_are_visible(library, flags):
    command = [
        "nm",
        "--defined-only",
        "--extern-only",
        "--format=just-symbols",
        *flags,
        BUILD / "lib" / library,
    ]
    names = set(subprocess.check_output(command, text=True).split())
    assert {name for name in names if not name.startswith("ember_")} == {
        "__cyg_profile_func_enter",
        "__cyg_profile_func_exit",
        "__gmon_start__",
        "_dl_find_object",
        *("__sanitizer_cov_bool_flag_init", "__sanitizer_cov_trace_pc_indir"),
        *("fork", "daemon", "_exit", "_Exit", "pthread_create", "sigaltstack", "dlclose", "unshare", "setns"),
        *("execl", "execle", "execlp", "execv", "execve", "execveat", "execvp", "execvpe", "fexecve"),
        *("posix_spawn", "posix_spawnp", "system", "popen", "prctl", "syscall", "clone", "_Fork", "mlockall"),
        *(f"set{which}{kind}id" for which in ["", "e", "re", "res"] for kind in "ug"),
        *("sigaction", "signal", "bsd_signal", "ssignal", "sysv_signal", "__sysv_signal", "sigset"),
        *("setgroups", "initgroups", "chroot", "close_range", "thrd_create"),
    }
    assert not any(name.startswith("ember__") for name in names)
