"""Launched programs that put their children in new namespaces, or make them with no fork."""

import os
import re
import shutil
import subprocess

import pytest

from harness import programs
from harness.launcher import UNPRIVILEGED

BUSY_NS, TICKS = 60e6, 1000
EVERY_KIND = ["unshare", "--user", "--map-root-user", "--pid", "--mount", "--net", "--fork", "--mount-proc"]

pytestmark = pytest.mark.skipif(
    subprocess.run([*EVERY_KIND, "true"], capture_output=True, cwd="/", **UNPRIVILEGED).returncode != 0,
    reason="needs user namespaces for an ordinary user",
)

either_user = pytest.mark.parametrize(
    "user",
    [pytest.param({}, id="ours"), *([pytest.param(UNPRIVILEGED, id="nobody")] if os.geteuid() == 0 else [])],
)


def counted(stage, source):
    """It takes its hooks from the agent that the launcher preloads."""
    return shutil.copy(programs.build(source, libraries=["-Wl,-z,now"]), stage.folder)


def agents_words(stderr):
    return [
        line
        for line in stderr.splitlines()
        if not line.startswith(("emberline run: the", "emberline: counting"))
    ]


@pytest.mark.parametrize(
    "how", ["by_fork_with_no_handlers", "by_system_call", "by_function", "with_no_storage"]
)
def test_a_child_that_no_fork_handler_sees_has_memory_of_its_own(stage, how):
    run = stage.run(*stage.launcher, counted(stage, "hosts/clones.c"), how)
    assert (run.returncode, agents_words(run.stderr)) == (0, []), run
    assert (stage.seen.functions()["in_child"], stage.seen.functions()["busy"]) == (1, 2)
    assert stage.seen.under("in_child;busy") == pytest.approx(BUSY_NS, rel=0.5)


@either_user
def test_unshare(stage, user):
    script = f"echo $$; ls /proc/self/task /proc/self/fd | wc -l; {counted(stage, 'hosts/filters.c')}"
    alone = stage.run(*EVERY_KIND, "sh", "-c", script, **user)
    run = stage.run(*stage.launcher, *EVERY_KIND, "sh", "-c", script, **user)
    assert (run.returncode, run.stdout, agents_words(run.stderr)) == (7, alone.stdout, []), run
    assert stage.seen.functions()["tick"] == TICKS
    assert stage.seen.under("after;spin") > 2 * stage.seen.under("[unsampled]")


@pytest.mark.extra_tools
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_the_total_includes_sandboxes_too_brief_to_be_found(stage):
    bwrap = "bwrap --unshare-all --ro-bind / / --tmpfs /tmp --proc /proc"
    work = "bash -c 'for ((i = 0; i < 10000; i++)); do :; done; times'"
    run = stage.run(*stage.launcher, "sh", "-c", f"for i in 1 2 3 4 5; do {bwrap} {work}; done")
    used_ns = sum(float(seconds) * 1e9 for seconds in re.findall(r"0m([\d.]+)s", run.stdout))
    assert 20e6 < used_ns < sum(stage.seen.paths("cpu").values()) < used_ns + 200e6


@pytest.mark.extra_tools
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@either_user
@pytest.mark.parametrize("root", ["whole", "own-tmp", "no-agent"])
def test_bubblewrap(stage, user, root):
    program = counted(stage, "hosts/filters.c")
    mounts = {
        "whole": [],
        "own-tmp": ["--tmpfs", "/tmp", "--ro-bind", stage.folder, stage.folder],
        "no-agent": ["--tmpfs", "/tmp", "--ro-bind", program, program],
    }
    bwrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", *mounts[root]]
    # It lasts long enough for the collector to find it.
    script = f"echo $$; {program} kill=999 prctl linger"
    run = stage.run(*stage.launcher, *bwrap, "sh", "-c", script, **user)
    assert (run.returncode, run.stdout) == (7, "2\n"), run
    assert "ld.so" not in run.stderr
    assert sum(stage.seen.paths("cpu").values()) > 4 * BUSY_NS
    assert ("cannot reach the collector" in run.stderr) == (root == "own-tmp")
    if root == "whole":
        assert stage.seen.functions()["tick"] == TICKS
