"""What `emberline attach` profiles, and what it says."""

import os
import re
import signal
import subprocess
import time

import pytest
from injector import as_root

from harness import attach, programs
from harness.launcher import UNPRIVILEGED, install, link_selection, open_folder
from harness.paths import BUILD
from harness.profiled import wait_until
from harness.server import EMBERLINE


def cpu_s(pid):
    return time.clock_gettime(~pid << 3 | 2)


def test_profile_has_the_time_of_the_attachment_and_no_more(attacher):
    host = attacher.host("with_threads")
    wait_until(lambda: cpu_s(host.pid) > 0.3, "it has a past")
    before_s = cpu_s(host.pid)
    attached = attacher.attach(host.pid, "--label", "team=a", "--rate", "500")
    least_s = -cpu_s(host.pid)
    attacher.await_cpu("crunch", ms=100)
    least_s += cpu_s(host.pid)
    said = attached.leave()
    profile = attacher.profile()
    assert least_s - 0.02 <= profile.hosts_cpu_s() <= cpu_s(host.pid) - before_s
    assert profile.under("main") + profile.under("repeat") > 0.85e9 * profile.hosts_cpu_s()
    assert min(profile.under("repeat;serve"), profile.under("poll", "wall")) > 0

    selection = link_selection(said[-1])
    assert selection["service"] == "worker"
    assert 'team="a"' in selection["match"]
    assert attacher.server.get("top", metric="cpu", **selection)["functions"]
    assert host.ask() == "done"


def test_leaves_after_the_duration(attacher):
    host = attacher.host("busy")
    started = time.monotonic()
    said = attacher.start(host.pid, "--for", "300ms", "--no-symbols", "--service", "other").wait()
    assert time.monotonic() - started >= 0.3
    assert re.fullmatch(
        rf"attached to worker, process {host.pid}; one thread paused for \d+\.\d\d ms", said[0]
    )
    assert (len(said), link_selection(said[1])["service"]) == (2, "other")
    assert attacher.profile("other").under("crunch") > 0


def test_leaves_when_the_process_is_killed_and_keeps_its_last_interval(attacher):
    host = attacher.host("busy")
    attached = attacher.attach(host.pid, "--interval", "60s")
    before_s = cpu_s(host.pid)
    wait_until(lambda: cpu_s(host.pid) > before_s + 0.15, "it has worked")
    host.process.kill()
    assert f"process {host.pid} has ended" in attached.wait()
    assert attacher.profile().under("crunch") > 0.1e9


def test_a_thread_stands_for_its_process(attacher):
    host = attacher.host("with_threads")
    (thread,) = set(map(int, os.listdir(f"/proc/{host.pid}/task"))) - {host.pid}
    assert (
        attacher.start(thread, "--for", "10ms")
        .wait()[0]
        .startswith(f"attached to worker, process {host.pid};")
    )


def test_uploads_go_to_a_folder(attacher, tmp_path):
    command = [EMBERLINE, "attach", "--for", "50ms", attacher.host("busy").pid]
    run = programs.run(command, {"EMBERLINE_OUTPUT": str(tmp_path / "out")})
    assert (run.status, len(list(tmp_path.glob("out/*.ember")))) == (0, 1), run
    assert attach.messages(run.stderr)[-1].startswith("1 upload saved; to send: ")


@pytest.mark.parametrize(("options", "is_sent"), [([], True), (["--no-symbols"], False)])
def test_debug_files_are_sent(attacher, options, is_sent):
    program = programs.build("attach/worker.c", flags=["-O2", "-g"], libraries=[])
    with attach.running(program, "busy") as host:
        attached = attacher.attach(host.pid, *options)
        attacher.await_cpu("crunch")
        assert (
            any(line.startswith("sent the debug information of worker") for line in attached.leave())
            == is_sent
        )


def test_thread_that_starts_while_all_others_sleep(attacher):
    """It is the process's first, for which glibc takes the timers' signal back."""
    host = attacher.host("with_late_thread")
    attached = attacher.attach(host.pid)
    assert host.ask() == "done"
    attacher.await_cpu("repeat;serve_late")
    wait_until(lambda: attach.timers(host.pid) == 2, "it has a timer of its own")
    attached.leave()
    wait_until(lambda: not attach.timers(host.pid), "the timers have gone")


def test_workers_old_and_new_are_profiled(attacher):
    host = attacher.host("with_workers")
    attached = attacher.attach(host.pid)
    assert host.ask() == "done"
    wait_until(lambda: all(map(attach.has_recorder, attach.children(host.pid))), "both have the recorder")
    attacher.await_cpu("repeat;serve")
    attacher.await_cpu("repeat;serve_late")
    assert any(line.startswith("also attached to 2 descendants;") for line in attached.leave())
    wait_until(lambda: not any(map(attach.timers, attach.children(host.pid))), "their timers have gone")


def test_workers_can_be_left_out(attacher):
    host = attacher.host("with_workers")
    attached = attacher.attach(host.pid, "--no-children", "--for", "300ms")
    assert host.ask() == "done"
    attached.wait()
    assert attacher.profile().hosts_cpu_s() < 0.02
    assert attacher.profile().under("poll", "wall") > 0


def test_attacher_that_is_a_descendant_leaves_itself_out(attacher):
    script = f"{EMBERLINE} attach --url {attacher.server.url} --for 200ms $$; true"
    assert programs.run(["sh", "-c", script], {}).status == 0
    profile = attacher.profile("sh")
    assert profile.paths("wall") == profile.paths("wall", match='thread="sh"') != {}


def test_process_is_followed_through_exec(attacher):
    host = attacher.host("with_exec")
    attacher.attach(host.pid)
    attacher.await_cpu("serve")
    assert host.ask() == "ready"
    wait_until(lambda: attach.has_recorder(host.pid), "the new program has the recorder")
    attacher.await_cpu("crunch")


@as_root
def test_container_with_nothing_in_it(attacher, tmp_path):
    (tmp_path / "root").mkdir()
    root, program = tmp_path / "root", attach.program("worker")
    script = f"mount -t tmpfs -o ro none {root} && exec {program} with_threads {root}"
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--net", "--ipc", "--pid", "--fork"]
    with attach.running(*unshare, "sh", "-c", script) as host:
        (pid,) = attach.children(host.pid)
        attached = attacher.attach(pid)
        wait_until(lambda: attach.timers(pid) == 2, "both threads have timers")
        attacher.await_cpu("crunch")
        attacher.await_cpu("repeat;serve")
        attached.leave()
        assert host.ask() == "done"


@as_root
def test_container_with_a_seccomp_filter(attacher):
    host = attacher.host("confined", "9999")
    attacher.attach(host.pid, has_perf=True)  # Under a filter itself, it could read no other.
    attacher.await_cpu("crunch")


def test_program_that_has_been_deleted(attacher, tmp_path):
    subprocess.run(["cp", attach.program("worker"), tmp_path], check=True)
    with attach.running(tmp_path / "worker", "busy") as host:
        (tmp_path / "worker").unlink()
        attacher.attach(host.pid)
        attacher.await_cpu("crunch")


def test_new_threads_are_sampled_from_outside_where_that_is_allowed(attacher):
    host = attacher.host("with_late_thread")
    attacher.attach(host.pid, has_perf=True)
    assert host.ask() == "done"
    attacher.await_cpu("repeat;serve_late")


SPIN_C = """#include <unistd.h>
__attribute__((noinline)) void spin(void) { for (;;) __asm__ volatile(""); }
int main(void) { if (write(1, "ready\\n", 6) == 6) spin(); }"""
SPIN_GO = """package main
import "fmt"
//go:noinline
func spin() { for {} }
func main() { fmt.Println("ready"); spin() }"""


@as_root
@pytest.mark.parametrize(
    ("compiler", "reason", "function"),
    [
        ("gcc -static", "it is statically linked", "main;spin"),
        ("musl-gcc", "it runs on musl, or another C library than glibc", "main;spin"),
        pytest.param("go build", "it is statically linked", "main.spin", marks=pytest.mark.extra_tools),
    ],
)
def test_program_that_cannot_take_the_recorder_is_sampled_from_outside(
    attacher, tmp_path, compiler, reason, function
):
    source = tmp_path / ("main.go" if compiler == "go build" else "main.c")
    source.write_text(SPIN_GO if compiler == "go build" else SPIN_C)
    subprocess.run([*compiler.split(), "-o", tmp_path / "other", source], check=True)
    with attach.running(tmp_path / "other") as host:
        attached = attacher.start(host.pid)
        assert attached.said() == f"sampling other, process {host.pid}, from outside, since {reason}"
        attacher.await_cpu(function, "other")


@as_root
def test_kernel_frames(attacher):
    with attach.running("sh", "-c", "echo ready; exec dd if=/dev/urandom of=/dev/null bs=64k") as host:
        attached = attacher.start(host.pid, "--kernel", "--service", "dd")
        assert attached.said().endswith("from outside, with kernel frames")
        attacher.await_cpu("vfs_read", "dd")
        assert not attach.has_recorder(host.pid)


def test_stopped_process_gets_the_recorder_when_it_continues(attacher):
    host = attacher.host("busy")
    os.kill(host.pid, signal.SIGSTOP)
    wait_until(lambda: attach.status(host.pid, "State")[0] == "T", "it has stopped")
    attached = attacher.start(host.pid)
    assert (
        attached.said() == f"sampling worker, process {host.pid}, from outside for now, since it is stopped"
    )
    assert attach.status(host.pid, "State")[0] == "T"
    os.kill(host.pid, signal.SIGCONT)
    wait_until(lambda: attach.has_recorder(host.pid), "it has the recorder")


@pytest.mark.parametrize("libraries", [programs.SHARED, programs.STATIC], ids=["shared", "static"])
def test_idle_agent_gets_no_second_recorder(attacher, libraries):
    flags = [
        "-Wl,--no-as-needed,--undefined=ember_start,--export-dynamic-symbol=ember_heap_begin_",
        *libraries,
    ]
    program = programs.build("attach/worker.c", flags=["-O2"], libraries=flags)
    with attach.running(program, "busy", env={}) as host:
        said = attacher.start(host.pid, "--for", "100ms").wait()
        assert said[0] == f"sampling worker, process {host.pid}, from outside, since it has the agent already"
        assert attacher.profile().hosts_cpu_s() > 0


@pytest.mark.parametrize("how", ["run", "preloaded"])
def test_process_that_is_being_profiled_is_not_counted_twice(attacher, how):
    launcher = [EMBERLINE, "run", "--exec", "--"] if how == "run" else []
    variables = {"EMBERLINE_URL": attacher.server.url} | ({} if launcher else programs.PRELOAD)
    with attach.running(*launcher, attach.program("worker"), "busy", env=variables) as host:
        said = attacher.start(host.pid).wait(status=1)
        assert said[0].startswith(f"cannot attach to process {host.pid}: it is being profiled already")
        said = attacher.start(host.pid, "--service", "second", "--for", "100ms").wait()
        assert said[0].endswith("since it has the agent already")
        assert (attacher.profile("second").hosts_cpu_s() > 0, host.ask()) == (True, "done")


@as_root
def test_process_of_another_user(attacher):
    host = attacher.host("busy")
    with open_folder() as prefix:
        said = attacher.start(host.pid, emberline=install(prefix), **UNPRIVILEGED).wait(status=1)
    assert said == [
        f"cannot attach to process {host.pid}: it runs as user 0: be that user, or root, "
        "or CAP_SYS_PTRACE with CAP_DAC_READ_SEARCH"
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "name one process by its id"),
        (["nginx"], 2, "name one process by its id"),
        (["0"], 2, "name one process by its id"),
        (["--for", "soon", "2147483647"], 2, '--for is "soon"'),
        (["--for", "0s", "2147483647"], 2, '--for is "0s"'),
        (["--rate", "0", "2147483647"], 2, '--rate is "0"'),
        (["2147483647"], 1, "there is no process 2147483647"),
    ],
)
def test_wrong_arguments(tmp_path, arguments, status, message):
    run = programs.run([EMBERLINE, "attach", *arguments], {"EMBERLINE_OUTPUT": str(tmp_path)})
    assert (run.status, run.stderr.startswith(attach.PREFIX + message)) == (status, True), run


def test_library_needs_nothing_but_libc():
    library = BUILD / "lib" / "emberline" / "libemberline-attached.so"
    listing = subprocess.run(["readelf", "-d", library], capture_output=True, text=True, check=True).stdout
    assert all(re.match(r"libc\.so|ld-linux", name) for name in re.findall(r"NEEDED.*\[(.*)\]", listing))
    assert "NEEDED" in listing
