"""One process has no part in the code that another is given."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import programs
from harness.launcher import NOBODY
from harness.profiled import Profile, complaints

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")

# Says what its library answers, waits for a line, and runs its argument.
APP = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int answer(void);
int main(int argc, char **argv) {
    dprintf(1, "%d %s\n", answer(), getenv("EMBERLINE_COLLECTOR"));
    return read(0, &(char){0}, 1) != 1 || (argc > 1 && system(argv[1]));
}
"""


@pytest.fixture
def launcher(real_launcher):
    """Its folder has two libraries with different code, which claim to be the same build."""

    def compile_(source, *options):
        command = ["gcc", "-O2", "-xc", "-", *options]
        subprocess.run(command, input=source, text=True, cwd=real_launcher.folder, check=True)

    for number in (1000, 2000):
        (real_launcher.folder / str(number)).mkdir()
        link = ["-shared", "-Wl,--build-id=0x0123456789abcdef", "-o", f"{number}/libanswer.so"]
        compile_(f"int answer(void) {{ return {number}; }}", *link)
    compile_(APP, "-o", "app", "-L1000", "-lanswer", "-Wl,--enable-new-dtags,-rpath,1000")
    return real_launcher


def start(launcher, second):
    options = ["--no-symbols", "--service", "app", "--count", "libanswer:answer"]
    return launcher.start(*options, "--", "./app", second)


def test_a_process_is_planned_from_its_own_file(launcher, server):
    stdout, stderr = start(launcher, "LD_LIBRARY_PATH=2000 exec ./app").communicate("\n\n", timeout=60)
    assert ([line.split()[0] for line in stdout.splitlines()], complaints(stderr)) == (["1000", "2000"], [])
    assert Profile(server, "app").functions() == {"answer": 2}


def planner_after_start(process):
    collector = process.stdout.readline().split(":")[3].strip()
    children = Path(f"/proc/{collector}/task/{collector}/children").read_text().split()
    (planner,) = [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "ember-planner\n"]
    assert "\nSeccomp:\t2\n" in Path(f"/proc/{planner}/status").read_text()
    print(file=process.stdin, flush=True)
    return planner


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("user", [0, NOBODY])
def test_the_planner_is_replaced_when_the_user_changes(launcher, user):
    process = start(launcher, f"exec setpriv --reuid={user} ./app")
    first, second = planner_after_start(process), planner_after_start(process)
    assert (first == second, process.wait(timeout=60)) == (user == 0, 0)
