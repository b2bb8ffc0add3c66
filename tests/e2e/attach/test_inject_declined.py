"""Where the injector goes, where it does not, and what it says then."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from injector import INJECTOR, as_root, inject

from harness import attach, programs
from harness.launcher import UNPRIVILEGED, open_folder

NO_PLACE = "its threads never came to a place where a library can be loaded"


def places(*arguments, **options):
    return attach.running(attach.program("places"), *arguments, **options)


def is_loaded(pid):
    return any("/proc/emberline/" in maps.read_text() for maps in Path(f"/proc/{pid}/task").glob("*/maps"))


@pytest.mark.parametrize(
    ("place", "reason"),
    [
        ("in_constructor", NO_PLACE),
        ("beside_constructor", "its dynamic loader stayed busy"),
        ("in_list_of_files", "its dynamic loader stayed busy"),
        ("in_allocator", NO_PLACE),
        ("in_fork_handler", NO_PLACE),
        ("in_handler_over_malloc", NO_PLACE),
        ("on_coroutine", NO_PLACE),
        ("near_end_of_stack", NO_PLACE),
    ],
)
def test_thread_is_borrowed_only_once_it_has_left(place, reason):
    preload = attach.library("stalling", "-DALLOCATOR") if place == "in_allocator" else ""
    with places(place, attach.library("stalling"), env={"LD_PRELOAD": preload}) as host:
        outcome = inject(host.pid, patience_ms=150)
        assert (outcome.status, outcome.reason, is_loaded(host.pid)) == ("later", reason, False)
        assert host.ask() == "ready"
        assert (inject(host.pid).status, is_loaded(host.pid), host.ask()) == ("done", True, "")


def test_handler_that_interrupted_a_wait_is_a_safe_place():
    with places("in_handler_over_wait") as host:
        assert (inject(host.pid).status, host.ask()) == ("done", "")


@pytest.mark.parametrize("flags", [["-no-pie"], ["-Wl,--hash-style=sysv"], ["-s", "-Wl,-z,noseparate-code"]])
def test_programs_linked_in_other_ways(flags):
    with attach.running(
        programs.build("attach/places.c", flags=["-O2"], libraries=flags), "anywhere"
    ) as host:
        assert (inject(host.pid).status, host.ask()) == ("done", "")


def test_what_the_loader_refuses_is_reported(tmp_path):
    (tmp_path / "spoilt").write_bytes(b"text" + attach.library("guest").read_bytes()[4:])
    with places("anywhere") as host:
        before = attach.descriptors(host.pid)
        outcomes = [inject(host.pid, guest=tmp_path / "spoilt"), inject(host.pid, function="absent")]
        assert [outcome.status for outcome in outcomes] == ["unsuitable"] * 2
        assert outcomes[0].reason.endswith("invalid ELF header")
        assert outcomes[1].reason.endswith("undefined symbol: absent")
        assert (host.ask(), attach.descriptors(host.pid)) == ("", before)


@as_root
def test_container_with_nothing_in_it(tmp_path):
    """It has namespaces of every kind, and its root is an empty read-only folder."""
    script = (
        f"mount -t tmpfs -o ro none {tmp_path} && exec {attach.program('places')} in_empty_root {tmp_path}"
    )
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--net", "--ipc", "--pid", "--fork"]
    with attach.running(*unshare, "sh", "-c", script) as host:
        (pid,) = attach.children(host.pid)
        assert os.listdir(f"/proc/{pid}/root") == []
        assert (inject(pid).status, host.ask()) == ("done", "")


@as_root
@pytest.mark.parametrize(
    ("filters", "reason"),
    [
        ("reboot:kill", ""),
        ("reboot:kill kill:fail execve:kill", ""),
        ("reboot:kill thread", ""),
        ("memfd_create:kill reboot:kill", "its seccomp filter forbids system call"),
        ("reboot:kill kill:kill", "its seccomp filter forbids system call"),
        ("rt_sigreturn:fail", "its seccomp filter forbids system call"),
        ("memfd_create:fail", "its loader says"),
        ("thread reboot:kill", "its threads have different seccomp filters"),
        ("execve:kill thread", "its threads may each have a seccomp filter of their own"),
    ],
)
def test_seccomp_filter_is_read_first(filters, reason):
    with places("filtered", *filters.split()) as host:
        outcome = inject(host.pid)
        assert outcome.status == ("unsuitable" if reason else "done")
        assert outcome.reason.startswith(reason)
        assert host.ask() == ""


def test_forged_list_of_files():
    with places("with_forged_link_map") as host:
        outcome = inject(host.pid, patience_ms=50)
        assert (outcome.status, outcome.pause_ns, host.ask()) == ("later", 0, "")


def test_strict_seccomp():
    with places("strictly_confined") as host:
        assert (inject(host.pid).status, host.ask()) == ("unsuitable", "")


@pytest.fixture(scope="module")
def copies():
    with open_folder() as folder:
        for source in [INJECTOR, attach.library("guest"), attach.program("places")]:
            subprocess.run(["cp", source, folder], check=True)
        yield folder


YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
NO_YAMA = not YAMA.exists() or YAMA.read_text() == "0\n"


@pytest.mark.parametrize(
    ("mode", "host_options", "status", "reason"),
    [
        ("anywhere", UNPRIVILEGED, *(("done", "") if NO_YAMA else ("refused", "ptrace_scope"))),
        pytest.param("anywhere", {}, "refused", "it runs as user 0: be that user, or root", marks=as_root),
        pytest.param("anywhere", UNPRIVILEGED | {"group": 1}, "refused", "it runs in group 1", marks=as_root),
        ("not_dumpable", UNPRIVILEGED, "refused", "it is not dumpable"),
        (
            "filtered reboot:kill",
            UNPRIVILEGED,
            *(("unsuitable", "CAP_SYS_ADMIN") if NO_YAMA else ("refused", "")),
        ),
    ],
)
def test_what_an_ordinary_user_is_told(copies, mode, host_options, status, reason):
    with attach.running(copies / "places", *mode.split(), **host_options) as host:
        outcome = inject(host.pid, injector=copies / "injector", guest=copies / "guest", options=UNPRIVILEGED)
        assert outcome.status == status
        assert reason in outcome.reason
        assert host.ask() == ""


@as_root
def test_root_attaches_to_another_user_that_is_not_dumpable(copies):
    with attach.running(copies / "places", "not_dumpable", **UNPRIVILEGED) as host:
        assert (inject(host.pid).status, host.ask()) == ("done", "")


def test_process_that_is_already_traced():
    with attach.running("strace", "-o", "/dev/null", attach.program("places"), "anywhere") as host:
        outcome = inject(attach.children(host.pid)[0])
        assert (outcome.status, outcome.reason) == ("refused", f"it is already traced, by process {host.pid}")


def test_process_that_has_ended():
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert inject(process.pid).status == "gone"
    assert inject(process.pid).status == "gone"


ECHO_C = '#include <stdio.h>\nint main(void) { puts("ready"); fflush(stdout); return getchar(); }'
ECHO_GO = 'package main\nimport "fmt"\nfunc main() { fmt.Println("ready"); fmt.Scanln() }'


@pytest.mark.parametrize(
    ("compiler", "reason"),
    [
        ("gcc -static", "it is statically linked"),
        ("gcc -static-pie", "it is statically linked"),
        ("musl-gcc", "it runs on musl, or another C library than glibc"),
        pytest.param(
            "go build -ldflags=-linkmode=external", "it is a Go program", marks=pytest.mark.extra_tools
        ),
        pytest.param("go build -buildmode=pie", "it is a Go program", marks=pytest.mark.extra_tools),
    ],
)
def test_programs_that_cannot_take_the_library(tmp_path, compiler, reason):
    is_go = compiler.startswith("go")
    source = tmp_path / ("main.go" if is_go else "main.c")
    source.write_text(ECHO_GO if is_go else ECHO_C)
    subprocess.run([*compiler.split(), "-o", tmp_path / "main", source], check=True)
    with attach.running(tmp_path / "main") as host:
        outcome = inject(host.pid)
        assert (outcome.status, outcome.reason, outcome.pause_ns) == ("unsuitable", reason, 0)


def test_glibc_that_is_too_old(tmp_path):
    """This one has lost the function that came with 2.35."""
    program = attach.program("places")
    listed = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    (path,) = (word for word in listed.split() if word.endswith("/libc.so.6"))
    libc = Path(shutil.copy(path, tmp_path))
    libc.write_bytes(libc.read_bytes().replace(b"\0_dl_find_object\0", b"\0_dl_lost_object\0"))
    with attach.running(program, "anywhere", env={"LD_LIBRARY_PATH": str(tmp_path)}) as host:
        assert inject(host.pid).reason == "its glibc is older than 2.35"
