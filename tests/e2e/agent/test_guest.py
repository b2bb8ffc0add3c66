"""The agent must not harm its host."""

import subprocess

import pytest

from harness import programs
from harness.paths import BUILD
from harness.profiled import profile
from harness.programs import build

unsanitized = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer does not allow this")


@pytest.mark.parametrize(
    "mode",
    [
        "waits_for_every_signal",
        "resets_every_handler",
        "changes_its_ids",
        "sleeps_often",
        "reuses_descriptors",
        "relies_on_errno",
        pytest.param("exits_from_a_handler", marks=unsanitized),
    ],
)
def test_the_host_notices_nothing_and_is_still_sampled(server, mode):
    seen, _ = profile(server, build("hosts.c"), mode, EMBERLINE_INTERVAL="20ms")
    assert seen.paths()[f"main;{mode};busy"] == 1
    assert seen.paths("cpu")[f"main;{mode};busy"] > 100e6


@unsanitized
def test_a_process_ends_with_its_last_thread(server):
    seen, run = profile(server, build("hosts.c"), "ends_main_first")
    assert run.stdout == "buffered output"
    assert seen.paths()["outlive_main;busy"] == 1


@unsanitized
def test_a_host_may_instrument_what_the_agent_calls(server):
    seen, _ = profile(server, build("own_allocator.c", flags=["-O2", "-fno-builtin", *programs.INSTRUMENT]))
    paths = seen.paths()
    assert paths["churn;malloc"] == paths["churn;malloc;allocate_locked"] == 100_000
    assert seen.paths("unwinds") == {}


@unsanitized
@pytest.mark.parametrize(("library", "flags"), [("libemberline.so", ["--dynamic"]), ("libemberline.a", [])])
def test_only_public_names_are_visible(library, flags):
    command = [
        "nm",
        "--defined-only",
        "--extern-only",
        "--format=just-symbols",
        *flags,
        BUILD / "lib" / library,
    ]
    names = set(subprocess.check_output(command, text=True).split())
    assert {name for name in names if not name.startswith("ember_")} == {
        "__cyg_profile_func_enter",
        "__cyg_profile_func_exit",
    }
    assert not any(name.startswith("ember__") for name in names)
