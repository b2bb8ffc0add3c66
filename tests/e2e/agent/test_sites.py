"""Targets and sizes that the source says nothing of, from several threads, intervals and processes."""

import re
from collections import Counter

import pytest

from harness import programs
from harness.profiled import Profile, profile, puppet
from harness.programs import AFTER_INLINING, COPIES, INSTRUMENT, SHARED, STATIC, TARGETS, build
from harness.values import assert_bounds, assert_histogram, exactly, line_of

THREADS, ROUNDS, PROCESSES = 4, 40_000, 2

pytestmark = [pytest.mark.also_launched, pytest.mark.emulated]
needs_clang = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitized agent needs gcc's runtime")


def size_of(thread, round):
    if round > ROUNDS * 3 // 4 and round % 2:
        return 777
    return 24 + round % 2 * 16 if round % 5 == 0 else 1000 + (round * 7919 + thread) % 3001


SIZES = Counter([size_of(thread, round) for thread in range(THREADS) for round in range(ROUNDS)] * PROCESSES)
FROM_CLIENT = Counter(f"handler_{size % 256:02x}" for size in SIZES.elements())
FROM_TIMER = Counter({"handler_07": SIZES.total() // 4})

BY_HOOK = ("clang", ["-O2", "-g", *TARGETS, *AFTER_INLINING], {})
BY_ENTRY = ("gcc", ["-O2", "-g", *INSTRUMENT], {"EMBERLINE_TARGETS": "on"})
each_compiler = pytest.mark.parametrize(
    ("compiler", "flags", "variables"),
    [pytest.param(*BY_HOOK, marks=needs_clang), pytest.param(*BY_ENTRY, marks=pytest.mark.threads)],
    ids=["clang", "gcc"],
)


def profile_twice(server, program, **variables):
    server.post_symbols(program.read_bytes())
    runs = [profile(server, program, EMBERLINE_INTERVAL="20ms", **variables) for _ in range(PROCESSES)]
    return runs[0][0]


@each_compiler
def test_which_targets_a_call_reaches_and_from_which_callers(server, compiler, flags, variables):
    seen = profile_twice(server, build("sites.c", compiler, flags), **variables)
    place = line_of("sites.c", "handler")
    site = seen.site(place)

    assert site["name"] == f"indirect call in dispatch at {place}"
    assert assert_bounds(site, FROM_CLIENT + FROM_TIMER) == {f"handler_{n:02x}" for n in (7, 9, 24, 40)}
    callers = {caller["name"]: caller for caller in site["callers"]}
    assert set(callers) == {"from_client", "from_timer"}
    assert_bounds(callers["from_client"], FROM_CLIENT)
    assert exactly(callers["from_timer"]) == exactly(seen.site(place, function="from_timer")) == FROM_TIMER
    assert seen.functions()["dispatch"] == site["count"]


@each_compiler
def test_virtual_calls(server, compiler, flags, variables):
    seen = profile_twice(server, build("shapes.cpp", compiler, flags, STATIC), **variables)
    assert exactly(seen.site(line_of("shapes.cpp", "corners"))) == {
        "Square::corners() const": 6000 * PROCESSES,
        "Triangle::corners() const": 3000 * PROCESSES,
        "Circle::corners() const": 1000 * PROCESSES,
    }


def test_gcc_records_no_targets_unless_asked(server):
    seen, _ = profile(server, build("shapes.cpp"))
    assert seen.get("values")["sites"] == []


@needs_clang
def test_the_setting_for_gcc_counts_nothing_twice_with_clang(server):
    seen, _ = profile(server, build("shapes.cpp", *BY_HOOK[:2]), EMBERLINE_TARGETS="on")
    assert seen.site("indirect call", function="measure")["count"] == 10000


@needs_clang
@pytest.mark.skipif(programs.IS_EMULATED, reason="the same on every processor")
def test_a_library_from_clang_leaves_the_setting_for_gcc_on(server):
    code = programs.compile_object("library.c", "clang", ["-O2", "-fPIC", *TARGETS, *AFTER_INLINING])
    library = programs.link("liblibrary.so", [code], "clang", ["-shared"])
    program = build("library_user.c", libraries=[str(library), *SHARED])
    seen, _ = profile(server, program, EMBERLINE_TARGETS="on")
    assert exactly(seen.site("indirect call", function="program_static")) == {"library_entry": 1}


@pytest.mark.parametrize(
    ("compiler", "flags", "agent"),
    [
        pytest.param("gcc", INSTRUMENT, SHARED, marks=pytest.mark.threads),
        ("gcc", ["-D_FORTIFY_SOURCE=2"], STATIC),
        pytest.param("clang", [], SHARED, marks=needs_clang),
    ],
    ids=["gcc-counted", "gcc-fortified-static", "clang"],
)
def test_which_sizes_a_copy_sees(server, compiler, flags, agent):
    seen = profile_twice(server, build("sites.c", compiler, ["-O2", "-g", *flags], [*COPIES, *agent]))
    sites = seen.get("values")["sites"]

    assert sorted(site["operation"] for site in sites) == ["memcmp", "memcpy", "memmove", "memset"]
    for site in sites:
        assert site["name"] == f"{site['operation']} in copy at {line_of('sites.c', site['operation'])}"
        assert assert_bounds(site, SIZES) == {"24", "40", "777"}
        assert_histogram(site, SIZES)


def test_with_no_debug_file_a_site_is_an_offset_in_its_function(server):
    seen, _ = profile(server, build("sites.c", flags=["-O2"], libraries=[*COPIES, *SHARED]))
    site = seen.site("memcpy")
    assert re.fullmatch(r"memcpy in copy\+0x[0-9a-f]+", site["name"])
    assert site["location"]["line"] is None


@pytest.mark.skipif(bool(programs.sanitizers()) or programs.IS_EMULATED, reason="measures memory")
@pytest.mark.parametrize(("threads", "cap_mib"), [(4, 64), (8, 16)])
def test_thousands_of_sites_stay_in_the_cap(server, threads, cap_mib):
    program = build("many_sites.c", flags=["-O1"], libraries=[*COPIES, *SHARED])
    with puppet(program, THREADS=str(threads)) as idle:
        idle.read()
        unprofiled_mib = idle.peak_rss_mib()
    settings = {"EMBERLINE_URL": server.url, "EMBERLINE_MEMORY": f"{cap_mib}M", "EMBERLINE_INTERVAL": "100ms"}
    with puppet(program, THREADS=str(threads), **settings) as running:
        running.read()
        added_mib = running.peak_rss_mib() - unprofiled_mib
        running.finish()

    seen = Profile(server, "many_sites")
    reply = seen.get("values", max_sites=5000, limit=1)
    counted = sum(site["count"] for site in reply["sites"])
    assert counted + seen.listing()["health"]["lost_values"] == 4096 * threads * 400
    # Here every part of the cap is full at once, and malloc keeps what encoding has freed.
    assert added_mib < cap_mib + programs.LIBCURL_MIB + 4
    if cap_mib == 64:
        assert reply["site_count"] == 4096
        for site in reply["sites"]:
            (top,) = site["top"]
            assert (site["count"], top["value"]) == (threads * 400, "255")
            assert top["count"] - top["error"] <= threads * 200 <= top["count"]
