"""What keeps `--count auto` cheap where the calls themselves are not the cost."""

import pytest

from harness import programs
from harness.launcher import command_for
from harness.profiled import Profile, profile
from harness.programs import SHARED, build, sanitizers

pytestmark = pytest.mark.skipif(bool(sanitizers()), reason="a sanitizer's own cost would take the budget")
SETTINGS = {"EMBERLINE_COUNT": "auto", "EMBERLINE_BUDGET": "5%"}


def governed(*flags):
    return build("patch/governed.c", flags=["-O2", *flags], libraries=["-Wl,--no-as-needed", *SHARED])


def copies_of(run):
    return [tuple(map(int, line.split())) for line in run.stdout.splitlines()]


@pytest.mark.also_launched(quick=True)
def test_workers_keep_copies_only_of_the_pages_that_are_patched(server):
    seen, run = profile(server, governed("-DLARGE"), "has_workers", **SETTINGS)
    assert [most > 0 and fewest <= 2 for most, fewest in copies_of(run)] == [True, True], run.stdout
    assert sum(name.startswith("step_") for name in seen.functions()) >= 8


def test_a_process_that_is_alone_keeps_its_copies_since_that_is_quicker(server):
    _, run = profile(server, governed("-DLARGE"), "works", **SETTINGS)
    ((_, fewest),) = copies_of(run)
    assert fewest >= 8


def test_a_surge_is_cut_off_even_if_the_collector_is_late(server):
    run = programs.run(
        [*command_for(server.url, "surging"), governed(), "surges"], {"EMBERLINE_COUNT": "auto"}
    )
    assert run.status == 0, run
    assert int(run.stdout) < 100
    rows = Profile(server, "surging").get("top", metric="calls")["functions"]
    assert [row["partial"] for row in rows if row["name"] == "step_a0"] == [True]
