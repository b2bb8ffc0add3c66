"""Every way to allocate and free is seen, and seen once."""

from ctypes.util import find_library

import pytest

from harness import programs
from harness.launcher import AGENT, HEAP_LIBRARY
from harness.profiled import profile
from harness.programs import build
from harness.values import exactly

MIB = 2**20

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer's malloc must be the first"),
]


def library(source):
    code = programs.compile_object(f"heap/{source}.c", "gcc", ["-O2", "-fPIC", "-fno-builtin"])
    return programs.link(f"lib{source}.so", [code], "gcc", ["-shared"])


def run(server, source, *arguments, allocator="c", libraries=()):
    program = build(f"heap/{source}.c", flags=["-O2", "-fno-builtin"], libraries=libraries)
    others = "" if allocator == "c" else find_library(allocator)
    assert others is not None
    preload = f"{HEAP_LIBRARY}:{others}:{AGENT}"
    return profile(server, program, *arguments, LD_PRELOAD=preload, EMBERLINE_INTERVAL="1h")


def mebibytes(seen, metric):
    """By the function that allocated."""
    return {name: round(size / MIB, 2) for name, size in seen.functions(metric).items() if size > MIB / 10}


@pytest.mark.emulated
def test_an_allocator_that_calls_itself_counts_once(server):
    seen, _ = run(server, "every_function", libraries=[str(library("nesting_allocator"))])
    kept = {"by_malloc": 1, "by_calloc": 1, "by_realloc": 1, "by_posix_memalign": 1}
    assert mebibytes(seen, "alloc_space") == kept | {"freed_by_size": 1}
    assert mebibytes(seen, "inuse_space") == kept
    assert [exactly(site) for site in seen.get("values")["sites"]] == [{str(MIB): 1}] * 5


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_an_allocators_own_names(server, allocator):
    seen, result = run(server, "own_names", allocator=allocator, libraries=["-Wl,-z,now"])
    assert result.stdout == "1\n"
    assert mebibytes(seen, "alloc_space") == {"freed": 5, "kept": 3}
    assert mebibytes(seen, "inuse_space") == {"kept": 2}


def test_time_in_the_allocator_is_not_under_a_frame_of_the_shim(server):
    seen, _ = run(server, "leaks", "busily")
    assert seen.under("borrow;malloc") > 0
    assert seen.under("malloc;malloc") == 0


def test_a_program_finds_no_allocator_that_it_lacks(server):
    assert run(server, "own_names")[1].stdout == "0\n"


def test_functions_that_only_share_an_allocators_names_are_left_alone(server):
    _, result = run(server, "namesakes_user", libraries=[str(library("namesakes"))])
    assert result.stdout == "36 1\n"


@pytest.mark.parametrize(
    ("allocator", "binding"),
    [("c", "now"), pytest.param("c", "lazy", marks=pytest.mark.emulated), ("jemalloc", "lazy")],
)
def test_a_plug_in_that_binds_to_its_own_dependencies(server, allocator, binding):
    seen, _ = run(server, "deep_host", library("deep_plug_in"), binding, allocator=allocator)
    assert mebibytes(seen, "inuse_space") == {"leak": 3, "leak_while_loading": 1}
    assert mebibytes(seen, "alloc_space") == {"leak": 4, "leak_while_loading": 1, "produce": 4}


@pytest.mark.parametrize(
    "allocator", [pytest.param("c", marks=pytest.mark.emulated), "jemalloc", "tcmalloc_minimal", "mimalloc"]
)
def test_the_programs_own_mappings(server, allocator):
    seen, _ = run(server, "mappings", allocator=allocator)
    assert mebibytes(seen, "alloc_space") == {
        "cut_up": 16,
        "unmapped_together": 3,
        "before_growing": 2,
        "grown": 8,
        "committed": 6,
        "by_the_allocator": 40,
        "unmapped_by_callbacks": 2,
    }
    assert mebibytes(seen, "inuse_space") == {"cut_up": 9, "grown": 8, "committed": 5, "by_the_allocator": 40}
    assert exactly(seen.site("mmap", function="cut_up")) == {str(16 * MIB): 1}


def test_mappings_on_threads_in_signal_handlers_and_in_children(server):
    seen, _ = run(server, "mappings", "all_at_once")
    assert sum(site["count"] for site in seen.get("values", site="mmap")["sites"]) >= 2 * 6000
    assert "briefly" in seen.functions("alloc_space")
    assert "briefly" not in seen.functions("inuse_space")
    assert not seen.listing()["health"]["lost_values"]
