"""A host that overwrites its shared memory spoils nothing but its own profile."""

import shutil

import pytest
from run_driver import STEP

from harness import greetings, programs
from harness.profiled import Profile

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="its memory is laid out for no sanitizer")


def run_beside_a_sibling(launcher, server, script, **variables):
    """Returns stderr. The sibling has one thread unless the collector has died."""
    shutil.copy(greetings.build_recorded(), launcher.folder)
    run = launcher.start(
        *["--no-symbols", "--service", "family", "sh", "-c", f'{script}; echo | "$0"; ls /proc/self/task'],
        programs.build("steady.c"),
        variables=variables,
    )
    stdout, stderr = run.communicate(timeout=60)
    assert (run.returncode, len(stdout.split())) == (0, 1), stderr
    assert ("refused" in stderr, "the profile is at" in stderr) == (False, True), stderr
    assert Profile(server, "family").paths()["main;leaf"] >= STEP
    return stderr


@pytest.mark.parametrize("seed", range(3))
def test_a_live_host_scribbles_while_the_collector_reads(real_launcher, server, seed):
    script = f"EMBERLINE_SERVICE=scribbler ./recorded scribbles {seed}"
    run_beside_a_sibling(real_launcher, server, script, EMBERLINE_INTERVAL="10ms")
    assert Profile(server, "scribbler").listing()


def test_nonsense_about_time_does_not_drown_the_time_of_others(real_launcher, server):
    run_beside_a_sibling(real_launcher, server, "./recorded lies_about_its_time; ./recorded records")
    seen = Profile(server, "family")
    assert 0 < seen.under("descend") < sum(seen.paths("cpu").values()) < 3600e9


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("closes_a_circle", "recorded has overwritten its agent's memory"),
        ("claims_every_segment", "the agent in recorded has more to report than the collector allows"),
    ],
)
def test_the_collector_gives_up_and_says_so(real_launcher, server, habit, message):
    assert message in run_beside_a_sibling(real_launcher, server, f"EMBERLINE_SERVICE=bad ./recorded {habit}")
