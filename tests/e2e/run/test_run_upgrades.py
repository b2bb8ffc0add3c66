"""Names and source lines of files that are deleted or replaced while they are loaded."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from plug_ins import deploy, workers

from harness import programs
from harness.launcher import AGENT, UNPRIVILEGED, messages
from harness.profiled import Profile

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")
as_each_user = pytest.mark.parametrize("user", [UNPRIVILEGED, {}], ids=["unprivileged", "as-is"])


@pytest.fixture
def launcher(real_launcher):
    return real_launcher


@as_each_user
@pytest.mark.parametrize(
    ("habit", "is_linked", "build_id"),
    [
        ("deletes", False, "sha1"),
        ("forks", False, "sha1"),
        ("forks", True, "sha1"),
        ("forks", True, "none"),
        ("reloads", False, "sha1"),
        ("reloads", False, "none"),
    ],
)
def test_a_file_keeps_its_own_names(launcher, server, user, habit, is_linked, build_id):
    deploy(launcher.folder, build_id, is_linked)
    assert launcher.run("--no-symbols", "./upgrades", habit, **user).returncode == 0
    assert workers(server) == ({"old_work", "new_work"} if habit == "reloads" else {"old_work"})


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_file_that_is_overwritten_in_place_lends_no_names(launcher, server, build_id):
    deploy(launcher.folder, build_id)
    assert launcher.run("--no-symbols", "./upgrades", "overwrites").returncode == 0
    seen = Profile(server, "upgrades")
    assert (seen.under("use") > 50e6, seen.under("new_work")) == (True, 0)


def test_an_unloaded_library_is_let_go(launcher, server):
    deploy(launcher.folder)
    assert launcher.run("--no-symbols", "./upgrades", "unloads").returncode == 0
    assert workers(server) == {"old_work"}


def test_a_librarys_first_line_in_the_maps_is_still_where_it_is_loaded(launcher):
    deploy(launcher.folder)
    assert launcher.run("--no-symbols", "./upgrades", "reads_its_maps").returncode == 0


@as_each_user
def test_its_source_lines_are_still_sent(launcher, server, user):
    deploy(launcher.folder)
    result = launcher.run("./upgrades", "forks", **user)
    for function, source in [("old_work", "plugin.c"), ("use", "upgrades.c")]:
        lines = server.get("function", service="upgrades", name=function)["lines"]
        assert source in {Path(line["file"]).name for line in lines}, messages(result.stderr)


def can_open_mapped_files():
    return os.access(next(Path("/proc/self/map_files").iterdir()), os.R_OK)


@as_each_user
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_an_agent_that_comes_later_has_at_least_the_exported_names(launcher, server, user, build_id):
    deploy(launcher.folder, build_id)
    variables = launcher.environment({"TEST_AGENT": str(launcher.folder / "lib" / AGENT.name)})
    command = ["./upgrades", "starts_the_agent_late"]
    subprocess.run(command, env=variables, cwd=launcher.folder, check=True, **user)
    (worker,) = workers(server)
    assert re.fullmatch("old_work" if not user and can_open_mapped_files() else r"libpart\.so\+0x\w+", worker)


@as_each_user
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_so_has_one_that_comes_later_and_finds_a_collector(launcher, server, user, build_id):
    deploy(launcher.folder, build_id)
    variables = {"TEST_AGENT": str(launcher.folder / "lib" / AGENT.name)}
    command = ["sh", "-c", "LD_PRELOAD= exec ./upgrades starts_the_agent_late"]
    result = launcher.run("--no-symbols", "--service", "upgrades", *command, variables=variables, **user)
    (worker,) = workers(server)
    expected = "old_work" if not user and can_open_mapped_files() else r"libpart\.so\+0x\w+"
    assert (result.returncode, bool(re.fullmatch(expected, worker))) == (0, True), worker


def test_a_program_may_have_more_libraries_than_one_greeting_holds(launcher, server, inert_agent):
    """The collector hears of them only when the process has gone."""
    deploy(launcher.folder, is_linked=True)
    for number in range(40):
        shutil.copy(inert_agent, launcher.folder / f"other{number}.so")
    script = """collector=$(echo $EMBERLINE_COLLECTOR | cut -d: -f4); kill -STOP $collector
        LD_PRELOAD="$LD_PRELOAD $(echo ./other*.so)" ./upgrades deletes; kill -CONT $collector"""
    assert launcher.run("--no-symbols", "--service", "upgrades", "sh", "-c", script).returncode == 0
    assert workers(server) == {"old_work"}
