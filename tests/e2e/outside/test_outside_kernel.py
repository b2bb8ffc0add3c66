"""Time in the kernel, and what is said when the kernel refuses."""

import shutil

import pytest
from outside_driver import build, needs_paranoia_2, needs_root

from harness import programs


@needs_paranoia_2
def test_with_no_privilege_it_is_shown_apart(outside):
    assert outside.run(outside.program("static"), "kernel", 300, is_unprivileged=True) == []
    assert outside.ms("[kernel]") == pytest.approx(300, rel=0.25), outside.paths
    assert outside.ms("in_kernel") < 30
    outside.assert_split("main;work", 300)
    outside.assert_total_is_the_kernels()


@needs_paranoia_2
def test_code_that_never_enters_the_kernel_is_not_said_to(outside):
    assert outside.run(outside.program("static"), "threads", 10, 30, is_unprivileged=True) == []
    assert outside.share("[kernel]") < 0.15, outside.paths


@needs_root
def test_with_privilege_it_is_its_callers(outside):
    assert outside.run(outside.program("static"), "kernel", 200) == []
    assert outside.seen.functions("cpu")["read"] == pytest.approx(200e6, rel=0.25), outside.paths


@needs_root
@pytest.mark.parametrize("kind", ["static", "glibc"])
def test_kernel_frames(outside, kind):
    assert outside.run("--kernel", "--rate", 1000, outside.program(kind), "kernel", 200) == []
    inside = [
        ns for path, ns in outside.paths.items() if "main;in_kernel;read;" in path and ";vfs_read;" in path
    ]
    assert sum(inside) == pytest.approx(200e6, rel=0.25), outside.paths
    outside.assert_split("main;work", 200)
    outside.assert_total_is_the_kernels()


@needs_root
def test_a_process_that_counts_calls_keeps_its_own_samples(outside):
    (warning,) = outside.run("--kernel", programs.build("outside/split.c"), "kernel", 200)
    assert "split has no kernel frames" in warning
    assert outside.seen.functions("calls")["in_kernel"] == 1
    assert outside.ms("main;in_kernel") == pytest.approx(200, rel=0.3)


@needs_root
def test_kernel_frames_with_no_right_to_their_names(outside):
    before = ["setpriv", "--bounding-set=-syslog"]
    (warning,) = outside.run("--kernel", outside.program("static"), "kernel", 200, before=before)
    assert "CAP_SYSLOG" in warning
    assert outside.ms("in_kernel;read;[kernel]") == pytest.approx(200, rel=0.25)


@needs_paranoia_2
def test_kernel_frames_with_no_privilege(outside):
    (warning,) = outside.run("--kernel", outside.program("glibc"), "work", 200, is_unprivileged=True)
    assert "kernel.perf_event_paranoid is 2. Set it to 1" in warning
    assert "CAP_PERFMON" in warning
    assert outside.share("main;work") > 0.8


@pytest.mark.parametrize("options", [[], ["--kernel"]])
def test_a_filter_that_refuses(outside, options):
    before = [build("glibc", "refuse_perf.c")]
    warnings = outside.run(*options, outside.program("static"), "work", 200, before=before)
    assert len(warnings) == 1 + len(options)
    assert all("a seccomp filter refuses perf_event_open" in warning for warning in warnings)
    assert outside.share("[unsampled]") > 0.95
    outside.assert_total_is_the_kernels()


def test_a_refusal_is_no_news_to_a_host_with_a_recorder(outside):
    assert (
        outside.run(outside.program("glibc"), "threads", 50, 4, before=[build("glibc", "refuse_perf.c")])
        == []
    )


@needs_root
def test_a_setuid_program(outside):
    program = outside.folder / "setuid"
    shutil.copy(build("static"), program)
    program.chmod(0o4755)
    warnings = outside.run(program, "work", 300, is_unprivileged=True)
    (warning,) = [warning for warning in warnings if "CPU time in setuid is shown as [unsampled]" in warning]
    assert "CAP_PERFMON" in warning
