"""Programs that cannot load the agent have right profiles, from their first instruction."""

import os
import platform
import shutil
import subprocess

import pytest
from outside_driver import SOURCES, build

from harness.profiled import wait_until

KINDS = ["static", "static-pie", "musl", "musl-static"]
GO_SPLIT = ("main.heavy;main.spin", "main.light;main.spin")
GO_WORK = "main.work;main.repeat;main.work.func1"


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_of_a_tenth_of_a_second(outside, kind):
    assert outside.run(outside.program(kind), "work", 100) == []
    assert outside.notices[0].endswith("so it is sampled from outside")
    outside.assert_split("main;work", 100)
    outside.assert_whole()
    outside.assert_total_is_the_kernels()


def test_under_exec(outside):
    assert outside.run("--exec", outside.program("static"), "work", 100) == []
    outside.assert_split("main;work", 100)


@pytest.mark.parametrize("kind", ["static", "musl"])
def test_short_threads(outside, kind):
    assert outside.run(outside.program(kind), "threads", 5, 40) == []
    outside.assert_split("worker;work", 200)
    outside.assert_whole()
    outside.assert_total_is_the_kernels()
    assert sum(outside.seen.paths("cpu", match="thread=brief").values()) > 150e6


@pytest.mark.parametrize("kind", ["static", "musl"])
def test_short_children_that_have_gone_before_their_samples_are_read(outside, kind):
    program = outside.program(kind)
    outside.folder.chmod(0o700)
    assert outside.run(program, "children", 5, 40) == []
    outside.assert_split("main;children;work", 100)
    outside.assert_split("main;work", 100)
    outside.assert_whole()
    outside.assert_total_is_the_kernels()


def test_exec_from_another_thread(outside):
    assert outside.run(outside.program("static"), "exec", 100) == []
    outside.assert_split("exec_from_thread;work", 100)
    outside.assert_split("main;work", 100)


def test_a_daemon_whose_parent_has_gone(outside):
    outside.start(outside.program("static"), "orphan", 20, 10).communicate(timeout=60)
    wait_until(
        lambda: outside.seen.listing() and outside.ms("worker;work") > 150, "its threads are in the profile"
    )


def test_a_busy_thread_gets_the_rate_that_was_asked_for(outside):
    assert outside.run(outside.program("static"), "work", 1500) == []
    assert 200 < outside.seen.listing()["health"]["cpu_samples"] < 900
    outside.assert_split("main;work", 1500)
    assert outside.share("[unsampled]") < 0.05


def test_a_program_that_deletes_itself(outside):
    assert outside.run(outside.program("static"), "vanish", 200) == []
    outside.assert_split("main;work", 200)


@pytest.mark.parametrize("how", ["fork", "exec", "spawn"])
@pytest.mark.parametrize("kind", ["static", "musl"])
def test_the_child_of_a_host_with_a_recorder(outside, kind, how):
    program = outside.program(kind)
    command = {
        "fork": ["sh", "-c", f"{program} work 150; true"],
        "exec": ["sh", "-c", f"exec {program} work 150"],
        "spawn": [outside.program("glibc"), "spawn", 0, program, "work", 150],
    }
    assert outside.run(*command[how]) == []
    outside.assert_split("main;work", 150)
    outside.assert_total_is_the_kernels()


def test_a_program_with_a_recorder_after_one_without_is_counted_once(outside):
    assert (
        outside.run(outside.program("static"), "start", 100, outside.program("glibc"), "deep", 300, 2) == []
    )
    outside.assert_split("main;work", 100)
    assert outside.ms("descend;work") == pytest.approx(300, rel=0.2)
    outside.assert_total_is_the_kernels()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="rules are inferred only on x86-64")
@pytest.mark.parametrize("kind", ["musl", "musl-static"])
def test_stacks_are_whole_through_musl(outside, kind):
    assert outside.run(outside.program(kind), "library", 400) == []
    assert outside.share("main;in_library") > 0.85, outside.paths
    assert outside.share("in_library;snprintf;vsnprintf;vfprintf") > 0.1
    outside.assert_whole(but=0.15)


@pytest.mark.parametrize("kind", ["static", "musl-static"])
def test_a_signal_handler(outside, kind):
    assert outside.run(outside.program(kind), "signal", 100) == []
    assert outside.share("main") > 0.9, outside.paths
    outside.assert_split("on_signal;work", 100)


@pytest.mark.parametrize("kind", ["static", "musl"])
def test_time_asleep(outside, kind):
    assert outside.run(outside.program(kind), "nap", 300) == []
    assert outside.seen.under("main;nap;usleep", "wall") == pytest.approx(300e6, rel=0.2)


@pytest.mark.parametrize(("kilobytes", "is_cut"), [(5, False), (200, True)])
def test_a_stack_that_is_deeper_than_the_copy_is_marked(outside, kilobytes, is_cut):
    assert outside.run(outside.program("static"), "deep", 100, kilobytes) == []
    outside.assert_split("descend;descend;work", 100)
    assert outside.share("[truncated];descend" if is_cut else "main;descend") > 0.8, outside.paths


@pytest.mark.parametrize("section", [".eh_frame", ".text"])
def test_a_program_whose_section_headers_lie(outside, section):
    program = outside.folder / "liar"
    subprocess.run(
        ["objcopy", "--rename-section", f".rodata={section}", build("static"), program], check=True
    )
    assert outside.run(program, "work", 100) == []
    assert outside.share("spin") > 0.8
    outside.assert_total_is_the_kernels()


def build_go(outside, *options, has_cgo=False):
    sources = [SOURCES / "split.go", *([SOURCES / "split_cgo.go"] if has_cgo else [])]
    variables = os.environ | {"CGO_ENABLED": str(int(has_cgo))}
    command = [shutil.which("go"), "build", *options, "-o", outside.folder / "go", *sources]
    subprocess.run(command, check=True, env=variables)
    return outside.folder / "go"


@pytest.mark.extra_tools
@pytest.mark.parametrize("options", [[], ["-ldflags=-s -w"], ["-ldflags=-s -w", "-buildmode=pie"]])
def test_go(outside, options):
    assert outside.run(build_go(outside, *options), "work", 200) == []
    outside.assert_split(f"runtime.main;main.main;{GO_WORK}", 200, GO_SPLIT)
    outside.assert_whole()
    outside.assert_total_is_the_kernels()


@pytest.mark.extra_tools
def test_go_deeper_than_the_copy(outside):
    assert outside.run(build_go(outside), "deep", 200) == []
    assert outside.share("runtime.main;main.main") > 0.85, outside.paths


@pytest.mark.extra_tools
def test_gos_runtime_on_its_own_stacks(outside):
    assert outside.run(build_go(outside, "-ldflags=-s -w"), "busy", 600) == []
    outside.assert_whole()
    on_other_stack = [path for path in outside.paths if ";runtime.systemstack;" in path]
    assert any(path.startswith("runtime.goexit;") for path in on_other_stack)
    assert outside.share("runtime.mcall") > 0


@pytest.mark.extra_tools
@pytest.mark.parametrize("link", ["-linkmode=external", "-extldflags=-static"])
def test_cgo(outside, link):
    assert outside.run(build_go(outside, f"-ldflags={link}", has_cgo=True), "cgo", 300) == []
    from_go = [
        ns for path, ns in outside.paths.items() if "main.main;" in path and "work_in_c;spin_in_c" in path
    ]
    assert sum(from_go) == pytest.approx(300e6, rel=0.3), outside.paths
    assert outside.ms(f"{GO_WORK};main.heavy") > 100
    outside.assert_total_is_the_kernels()
