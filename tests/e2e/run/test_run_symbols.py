"""The launcher sends debug files for the modules that uploads mention."""

import os
import re
import subprocess

import pytest

from harness.launcher import NOBODY
from harness.profiled import wait_until

SENT = "sent the debug information of app"
SOURCE = """
#include <stdio.h>
int main(void) {
    for (volatile int i = 0; i < 40000000; i++);
    puts("");
    fflush(stdout);
    return getchar() != EOF;
}
"""


@pytest.fixture
def launcher(real_launcher):
    return real_launcher


def compile_app(folder, *flags):
    """Returns its build id."""
    (folder / "app.c").write_text(SOURCE)
    subprocess.run(["gcc", "-Wl,--build-id", *flags, "app.c", "-o", "app"], cwd=folder, check=True)
    notes = subprocess.check_output(["readelf", "--notes", folder / "app"], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def split_app(folder):
    script = "objcopy --only-keep-debug app app.debug && objcopy -g --add-gnu-debuglink=app.debug app"
    subprocess.run(script, shell=True, cwd=folder, check=True)


def server_has(server, build_id):
    return server.request("GET", f"/api/v1/symbols/{build_id}").status == 200


def test_a_debug_build_is_sent_once_while_the_command_runs(launcher, server):
    build_id = compile_app(launcher.folder, "-g")
    for times_sent in (1, 0):
        process = launcher.start("--interval", "50ms", "./app")
        wait_until(lambda: server_has(server, build_id), "the server has it")
        assert process.communicate(timeout=60)[1].count(SENT) == times_sent


def test_so_is_a_debug_file_beside_the_program(launcher, server):
    build_id = compile_app(launcher.folder, "-g")
    split_app(launcher.folder)
    assert (SENT in launcher.run("./app").stderr, server_has(server, build_id)) == (True, True)


def test_the_file_that_was_loaded_is_sent_and_not_what_took_its_place(launcher, server):
    loaded = compile_app(launcher.folder, "-g")
    process = launcher.start("./app")
    process.stdout.readline()
    (launcher.folder / "app").unlink()
    later = compile_app(launcher.folder, "-g", "-O1")
    process.communicate(timeout=60)
    assert (server_has(server, loaded), server_has(server, later)) == (True, False)


@pytest.mark.parametrize("case", ["--no-symbols", "no DWARF", "another build", "another's secret", "a pipe"])
def test_what_is_not_sent(launcher, server, case):
    build_id = compile_app(launcher.folder, "-g0" if case == "no DWARF" else "-g")
    beside = launcher.folder / "app.debug"
    if case not in ("--no-symbols", "no DWARF"):
        split_app(launcher.folder)
    if case == "another build":
        subprocess.run(
            ["gcc", "-Wl,--build-id", "-g", "-O1", "app.c", "-o", beside], cwd=launcher.folder, check=True
        )
    elif case == "another's secret":
        if os.geteuid() != 0:
            pytest.skip("needs root")
        os.chown(launcher.folder / "app", NOBODY, NOBODY)
        beside.chmod(0o600)
    elif case == "a pipe":
        beside.unlink()
        os.mkfifo(beside)
    result = launcher.run(*[case] * case.startswith("--"), "./app")
    assert (result.returncode, "app" in re.sub(r"the profile is at .*", "", result.stderr)) == (0, False)
    assert not server_has(server, build_id)
