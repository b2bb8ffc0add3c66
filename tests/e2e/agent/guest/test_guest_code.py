"""Code that misleads an unwinder, or holds the locks that one might want, under a storm of samples."""

import platform
import random
import re
import subprocess

import pytest
from guest_driver import BUSY_NS, unsanitized

pytestmark = [pytest.mark.also_launched, unsanitized]
x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host's assembly is for x86-64")


def endure(hosts, *arguments):
    """Returns the CPU time of the host's main thread, by path."""
    hosts.survive("code.cpp", *arguments)
    paths = hosts.seen.paths("cpu", match='thread="code"')
    return {path: ns for path, ns in paths.items() if path != "[emberline]"}


def share(paths, pattern):
    return sum(ns for path, ns in paths.items() if re.search(pattern, path)) / sum(paths.values())


@pytest.mark.parametrize(
    ("habit", "below"),
    [
        ("throws", "_Unwind_RaiseException"),
        ("registers_frames", "_Unwind_Find_FDE"),
        ("holds_the_loaders_lock", "busy"),
    ],
)
def test_samples_inside_libgcc_and_the_loader(hosts, habit, below):
    paths = endure(hosts, habit)
    assert share(paths, rf"main;{habit}\(\);.*{below}") > 0.05
    assert hosts.whole(f"main;{habit}()") == pytest.approx(BUSY_NS, rel=0.25)


@x86_64
def test_generated_code_is_crossed_by_its_frame_pointer(hosts):
    paths = endure(hosts, "generates_code_with_frame_pointers")
    assert share(paths, r"main;generates_code.*;run_generated[^;]*;\[unknown\]$") > 0.1
    assert share(paths, r"main;generates_code.*;called_back") > 0.1
    assert share(paths, r"\[truncated\]") < 0.05


@x86_64
def test_without_one_the_stack_is_marked_as_cut(hosts):
    paths = endure(hosts, "generates_code_without")
    assert share(paths, r"\[truncated\];\[unknown\]$") > 0.1
    assert share(paths, r"called_back") > 0.1
    assert share(paths, r"(?<!\[truncated\];)\[unknown\]") == 0


@x86_64
def test_wild_registers_that_point_into_a_library_being_unloaded(hosts):
    paths = endure(hosts, "goes_astray", hosts.mode.build_library("hosts/plugin.c"))
    assert share(paths, r"\[truncated\];(.*;)?spin_astray$") > 0.2


@x86_64
def test_wild_registers_that_point_into_a_stack_that_was_freed(hosts):
    paths = endure(hosts, "frees_a_stack_next_to_a_threads")
    assert share(paths, r"\[truncated\];(.*;)?spin_astray$") > 0.2


def corrupt_copies(library, folder, count):
    """Each has a build id of its own, or the agent would go by what it had learnt from the first."""
    listing = subprocess.check_output(["readelf", "--wide", "--sections", library], text=True)
    sections = {
        name: range(int(offset, 16), int(offset, 16) + int(size, 16))
        for name, offset, size in re.findall(r"\] (\.\S+) +\w+ +\w+ (\w+) (\w+)", listing)
    }
    rules = [*sections[".eh_frame_hdr"], *sections[".eh_frame"]]
    for seed in range(count):
        chance = random.Random(seed)
        content = bytearray(library.read_bytes())
        content[sections[".note.gnu.build-id"][-1]] = seed
        for offset in chance.sample(rules, chance.choice([2, 8, 32, len(rules)])):
            content[offset] = chance.choice([0, 0x7F, 0x80, 0xFF, chance.randrange(256)])
        (folder / f"{seed}.so").write_bytes(content)
        yield folder / f"{seed}.so"


def test_corrupt_unwind_rules(hosts):
    copies = corrupt_copies(hosts.mode.build_library("hosts/plugin.c"), hosts.folder, 200)
    paths = endure(hosts, "runs_plugins", 1000, *copies)
    assert share(paths, r"\[truncated\]") > 0.05
    assert share(paths, r"plugin_work") > 0.3


def test_libraries_that_take_each_others_place_keep_their_names(hosts):
    names = ["first_work", "other_work"]
    plugins = [hosts.mode.build_library("hosts/plugin.c", [f"-DWORKER={name}"]) for name in names]
    paths = endure(hosts, "runs_plugins", 5000, *[plugins[0], plugins[1], plugins[1]] * 8)
    first, other = (share(paths, rf"main;runs_plugins.*;plugin_run;{name}") for name in names)
    assert (first, other) == pytest.approx((1 / 3, 2 / 3), abs=0.15)
