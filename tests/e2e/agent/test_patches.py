"""Calls that are counted by patching a program that has no hooks."""

import platform
import subprocess

import pytest

from harness import programs
from harness.profiled import Profile, complaints, profile
from harness.programs import IS_EMULATED, SHARED, STATIC, build, sanitizers

pytestmark = [pytest.mark.also_launched(quick=True), pytest.mark.emulated]
natively = pytest.mark.skipif(IS_EMULATED, reason="needs libcurl, or the machine's own speed, forks or pages")

AGENT = ("-Wl,--no-as-needed", *SHARED)
BUILDS = {
    "gcc-O2": ("gcc", ["-O2"], AGENT),
    "gcc-O0": ("gcc", ["-O0"], AGENT),
    "gcc-O2-not-pie": ("gcc", ["-O2", "-fno-pie"], ["-no-pie", *AGENT]),
    "clang-O2": ("clang", ["-O2"], AGENT),
}
SHAPES = "shapes;tiny;by_*;fibonacci;of_vectors"


def counted(name="gcc-O2"):
    return build("patch/counted.c", *BUILDS[name])


def plug_in(version):
    return build("patch/plug_in.c", flags=["-O2", "-fPIC", f"-DVERSION={version}"], libraries=["-shared"])


def rows_of(seen):
    return {row["name"]: row for row in seen.get("top", metric="calls", limit=1000)["functions"]}


@pytest.mark.parametrize(
    "name", [name for name in BUILDS if "gcc" in name or not (sanitizers() or IS_EMULATED)]
)
def test_pinned_functions_have_exact_paths_from_their_first_call(server, name):
    if "not-pie" in name and sanitizers():
        pytest.skip("a sanitizer takes the addresses that a short instruction's jump can reach")
    seen, _ = profile(server, counted(name), "shapes", EMBERLINE_COUNT=SHAPES)
    paths = seen.paths()
    recursion = {path: count for path, count in paths.items() if "fibonacci" in path}
    has_tail_calls = "O2" in name and not sanitizers()
    callee = "shapes;tiny" if "shapes;tiny" in paths or has_tail_calls else "shapes;by_tail_call;tiny"

    assert sum(recursion.values()) == 1973
    assert {path: count for path, count in paths.items() if path not in recursion} == {
        "shapes": 1,
        "shapes;by_tail_call": 7000,
        callee: 7000,
        "shapes;by_table": 7000,
        "shapes;by_table;tiny": 1000,
        "shapes;of_vectors": 7000,
    }
    assert seen.paths("unwinds") == {}
    assert not any(row["partial"] for row in rows_of(seen).values())
    assert seen.get("latency", function="by_table")["timed"] > 0


@pytest.mark.not_launched
def test_the_static_agent_patches_its_program_and_not_itself(server):
    program = build("patch/counted.c", flags=["-O2"], libraries=["-Wl,--undefined=ember_start", *STATIC])
    planner = str(programs.BUILD / "lib")
    seen, _ = profile(server, program, "shapes", EMBERLINE_COUNT="tiny", LD_LIBRARY_PATH=planner)
    assert seen.functions() == {"tiny": 8000}


@natively
@pytest.mark.skipif(bool(sanitizers()), reason="a sanitizer's runtime would be patched too")
def test_the_libraries_that_the_agent_itself_calls_may_be_patched(server):
    variables = {"EMBERLINE_URL": server.url, "EMBERLINE_COUNT": "libc.so.6:*;tiny"}
    assert programs.run([counted(), "family"], variables).status == 0
    calls = Profile(server, "counted").functions()
    assert (calls["tiny"], calls["pthread_join"]) == (30_500, 3)


def test_calls_that_longjmp_ends_are_unwinds(server):
    seen, _ = profile(server, counted(), "jumps", EMBERLINE_COUNT="jumps;attempt;fail")
    assert seen.paths() == {"jumps": 1, "jumps;attempt": 400, "jumps;attempt;fail": 100}
    assert seen.paths("unwinds") == {"jumps;attempt": 100, "jumps;attempt;fail": 100}


@pytest.mark.skipif(IS_EMULATED or platform.machine() != "x86_64", reason="the function is x86-64's")
@pytest.mark.parametrize("variables", [{"EMBERLINE_COUNT": "invert_carry"}, {"EMBERLINE_COUNT": "auto"}])
def test_every_register_and_the_flags_are_kept(server, variables):
    seen, _ = profile(server, counted(), "flags", **variables)
    assert seen.functions()["invert_carry"] > 0


@natively
@pytest.mark.threads
def test_threads_and_children_are_counted(server):
    seen, _ = profile(server, counted(), "family", EMBERLINE_COUNT="step_often;tiny")
    assert seen.functions() == {"step_often": 4, "tiny": 30_500}


def test_calls_from_a_signal_handler_that_interrupts_a_hook_are_counted(server):
    seen, run = profile(server, counted(), "signals", EMBERLINE_COUNT="tiny")
    assert seen.functions() == {"tiny": int(run.stdout)}


def test_libraries_are_counted_from_their_constructors_each_time_that_they_are_loaded(server):
    first, second = plug_in(1), plug_in(2)
    seen, _ = profile(
        server, counted(), "plug_ins", 100, first, second, first, first, EMBERLINE_COUNT="plug_in_step"
    )
    assert seen.functions() == {"plug_in_step": 404}
    assert not seen.get("top", metric="calls")["partial"]


@natively
def test_a_library_may_be_unloaded_while_it_is_hot(server):
    libraries = [plug_in(1), plug_in(2)] * 10
    seen, _ = profile(server, counted(), "plug_ins", 15_000_000, *libraries, EMBERLINE_COUNT="auto")
    assert seen.under("plug_ins") > 0.8 * seen.hosts_cpu_s() * 1e9


@natively
def test_patches_are_switched_under_running_threads(server):
    seen, _ = profile(server, counted(), "switches", 100, EMBERLINE_COUNT="step_often;tiny;by_*;fibonacci")
    assert seen.paths("unwinds") == {}
    assert {path.split(";")[0] for path in seen.paths()} <= {
        "step_often",
        "tiny",
        "by_table",
        "by_tail_call",
        "fibonacci",
    }


@natively
def test_auto_counts_what_is_cheap_exactly_and_estimates_the_rest(server):
    seen, run = profile(
        server, counted(), "hot_and_rare", 1500, EMBERLINE_COUNT="auto", EMBERLINE_BUDGET="10%"
    )
    rows, requests = rows_of(seen), int(run.stdout)
    tiny = rows["tiny"]

    assert (rows["handle_request"]["calls"], rows["handle_request"]["partial"]) == (requests, False)
    assert tiny["partial"]
    assert tiny["calls"] < 0.7 * requests * 100_000
    assert tiny["calls"] <= tiny["calls_low"] < tiny["calls_estimate"] < tiny["calls_high"]
    assert tiny["calls_estimate"] == pytest.approx(requests * 100_000, rel=0.6)
    assert "[any caller];tiny" in seen.paths()
    latency = seen.get("latency", function="tiny")
    assert latency["timed"] > 0
    in_buckets = sum(bucket["count"] for bucket in latency["buckets"])
    assert tiny["calls"] / 4 < in_buckets < 1.01 * (tiny["calls"] + seen.functions("missed_calls")["tiny"])
    # Time stays on whole stacks, through the stubs.
    assert seen.under("main;hot_and_rare;handle_request") + seen.under("hot_and_rare;handle_request") > 0
    assert seen.under("hot_and_rare;handle_request") > 0.9 * seen.hosts_cpu_s() * 1e9 - 1e8


@natively
def test_time_in_the_hooks_of_a_pinned_function_is_the_agents(server):
    seen, _ = profile(server, counted(), "hot_and_rare", 400, EMBERLINE_COUNT="tiny", EMBERLINE_RATE="1000")
    assert seen.under("handle_request;tiny;[emberline]") > 0.1 * seen.under("handle_request")
    assert seen.under("[truncated]") + seen.under("[unknown]") < 0.03 * seen.under("handle_request")


@natively
def test_a_stripped_program_is_counted_by_address(server, tmp_path):
    stripped = tmp_path / "counted"
    subprocess.run(["strip", "-o", stripped, counted()], check=True)
    symbols = subprocess.check_output(["nm", counted()], text=True).split()
    name = f"counted+{int(symbols[symbols.index('tiny') - 2], 16):#x}"
    seen, _ = profile(server, stripped, "shapes", EMBERLINE_COUNT=name)
    assert seen.functions() == {name: 8000}


@natively
def test_a_pattern_that_matches_nothing_is_an_error_that_offers_near_names(server, is_launched):
    run = programs.run(
        [counted(), "shapes"], {"EMBERLINE_URL": server.url, "EMBERLINE_COUNT": "tiny;fibonaci"}
    )
    (message,) = complaints(run.stderr)
    assert message.startswith('emberline: no function matches "fibonaci". Did you mean fibonacci')
    assert run.status == (2 if is_launched else 0)
    assert Profile(server, "counted").functions() == {"tiny": 8000}
