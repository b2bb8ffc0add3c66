"""Sizes and sampled flame graphs of the heap, over each allocator."""

import time
from collections import Counter
from ctypes.util import find_library

import pytest

from harness import programs
from harness.launcher import AGENT, HEAP_LIBRARY
from harness.profiled import Profile, complaints, profile, puppet, wait_until
from harness.programs import HEAP, SHARED, STATIC, build
from harness.server import EMBERLINE
from harness.values import assert_bounds, assert_histogram, exactly, line_of

KIB, MIB = 2**10, 2**20
CALLS = 2 * 20_000
# One block in this many bytes is sampled, at first.
PERIOD = 512 * KIB

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer's malloc must be the first"),
]


def stock(*libraries):
    return build("heap.cpp", flags=["-O2", "-g"], libraries=["-Wl,--no-as-needed", *libraries])


def assert_every_size(seen):
    def at(mark):
        return seen.site(line_of("heap.cpp", mark))

    sizes = Counter([32 if round % 4 else 100 + round % 1000 for round in range(CALLS // 2)] * 2)
    assert assert_bounds(at("malloc"), sizes) == {"32"}
    assert_histogram(at("malloc"), sizes)
    for mark, operation, size in [
        ("realloc", "realloc", 2000),
        ("calloc", "calloc", 150),
        ("aligned_alloc", "aligned_alloc", 192),
        ("posix_memalign", "aligned_alloc", 300),
        ("new", "new", 72),
        ("new array", "new", 9),
        ("aligned new", "new", 128),
    ]:
        assert (at(mark)["operation"], exactly(at(mark))) == (operation, {str(size): CALLS})
    # The malloc inside operator new is not counted as well.
    assert sum(site["count"] for site in seen.get("values")["sites"]) == pytest.approx(8 * CALLS, abs=100)


@pytest.mark.parametrize("allocator", ["c", "jemalloc", "tcmalloc_minimal"])
@pytest.mark.not_launched
def test_sizes_in_a_stock_program_under_the_launcher(server, allocator):
    program = stock(f"-l:{find_library(allocator)}")
    command = [EMBERLINE, "run", "--heap", "--url", server.url, "--", program, "on_two_threads"]
    run = programs.run(command, {})

    assert run.status == 0, run.stderr
    assert f"lib{allocator}" in run.stdout
    assert_every_size(Profile(server, "heap"))


@pytest.mark.emulated
@pytest.mark.parametrize(
    "agent", [SHARED, ["-Wl,--undefined=ember_start", *STATIC]], ids=["shared", "static"]
)
def test_sizes_in_a_linked_program(server, agent):
    program = stock(*HEAP, *agent)
    server.post_symbols(program.read_bytes())
    assert_every_size(profile(server, program, "on_two_threads")[0])


def in_use(seen, metric="inuse_space"):
    """By function, in uploads from now on."""
    since = f"{time.time() + 0.25:.3f}"
    wait_until(lambda: seen.listing() and seen.get("top", metric="wall", from_=since)["total"], "an upload")
    return seen.functions(metric, "total", from_=since)


@pytest.mark.parametrize("allocator", ["c", "jemalloc"])
def test_what_was_allocated_and_what_is_still_in_use(server, allocator):
    seen = Profile(server, "heap")
    preload = f"{HEAP_LIBRARY}:{find_library(allocator)}:{AGENT}"
    with puppet(stock(), EMBERLINE_URL=server.url, EMBERLINE_INTERVAL="100ms", LD_PRELOAD=preload) as program:
        program.read()
        held, objects = in_use(seen), in_use(seen, "inuse_objects")
        program.step()
        released = in_use(seen)
        assert program.finish() == []

    space = seen.functions("alloc_space", "total")
    assert held["take_large"] == released["take_large"] == space["take_large"] == 3 * MIB
    assert held["hoard"] == space["hoard"]
    assert objects["hoard"] == pytest.approx(space["hoard"] / (8 * KIB), rel=0.01)
    assert "churn" not in held
    assert "hoard" not in released
    # This fast, the period grows. Each function is right to within one period at each of its ends.
    assert space["hoard"] == pytest.approx(64 * MIB, rel=0.25)
    assert space["churn"] + space["hoard"] == pytest.approx(464 * MIB, abs=128 * PERIOD)
    assert seen.functions("alloc_objects", "total")["churn"] == pytest.approx(space["churn"] / KIB, rel=0.01)
    assert seen.under("main;in_steps;churn", "alloc_space") == space["churn"]


@pytest.mark.also_launched(quick=True)
def test_a_child_does_not_report_its_parents_blocks_again(server):
    seen, _ = profile(server, stock(*HEAP, *SHARED), "forks", EMBERLINE_INTERVAL="1h")
    assert seen.functions("alloc_space", "total")["take_large"] == 3 * MIB
    assert seen.functions("inuse_space", "total")["take_large"] <= 3 * MIB
    assert seen.functions("alloc_space", "total")["hoard"] > 32 * MIB


def test_failures_reach_the_program_and_take_no_space(server):
    seen, _ = profile(server, stock(*HEAP, *SHARED), "fails")
    assert seen.functions("alloc_space", "total")["fails"] == pytest.approx(5 * MIB, abs=PERIOD)
    assert seen.functions("inuse_space", "total")["take_large"] == 3 * MIB
    assert exactly(seen.site("calloc", function="fails")) == {"-1": 1}


def test_a_plug_in_of_a_c_program_keeps_its_own_operators(server):
    code = programs.compile_object("own_operators.cpp", "gcc", ["-O2", "-fPIC"])
    plug_in = programs.link("libown.so", [code], "gcc", ["-shared"])
    host = build("plug_in_host.c", flags=["-O2"], libraries=[*HEAP, *SHARED])
    seen, _ = profile(server, host, str(plug_in))
    names = [site["name"] for site in seen.get("values")["sites"]]
    assert exactly(seen.site("malloc", limit=100, max_sites=1)) == {"20": 1000}
    assert not [name for name in names if "asprintf" in name]


def test_an_allocator_that_comes_first_is_reported(server):
    program = stock(f"-l:{find_library('jemalloc')}", *HEAP, *SHARED)
    run = programs.run([program, "on_two_threads"], {"EMBERLINE_URL": server.url})
    (notice,) = complaints(run.stderr)
    assert (run.status, "the heap is not being profiled" in notice) == (0, True)
