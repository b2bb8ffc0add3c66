"""Calls that come from clang's XRay sleds, and the governor that unpatches the costly ones."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness import programs
from harness.profiled import Profile, complaints, profile
from harness.programs import PROGRAMS, SHARED, SLEDS, STATIC, build
from harness.server import Server
from harness.values import exactly, line_of

FLAGS = ["-O2", "-g", *SLEDS, f"-fxray-attr-list={PROGRAMS / 'sleds.txt'}"]
UNLIMITED = {"EMBERLINE_BUDGET": "none"}

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.emulated,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitized agent needs gcc's runtime"),
]
natively = pytest.mark.skipif(
    programs.IS_EMULATED, reason="needs libcurl, or the machine's own speed, forks or pages"
)


@pytest.fixture(params=[SHARED, STATIC], ids=["shared", "static"])
def program(request):
    return build("sleds.c", "clang", FLAGS, request.param)


def test_a_tail_call_ends_its_function_and_every_call_is_counted(server, program):
    seen, _ = profile(server, program, "tail_calls", **UNLIMITED)
    steps = {f"take_steps;{which}_step": 100_000 for which in ("first", "middle", "last")}
    on_each_thread = {"take_steps": 1, **steps}
    nested = {f"tail_calls;{path}": count for path, count in on_each_thread.items()}

    assert seen.paths() == {"tail_calls": 1, **on_each_thread, **nested}
    assert seen.paths("unwinds") == {}
    assert not seen.get("top", metric="calls")["partial"]
    assert seen.get("latency", function="last_step")["timed"] > 0


@pytest.mark.not_launched
@pytest.mark.skipif(programs.IS_EMULATED, reason="the emulator starts the loader itself")
def test_a_program_that_is_started_through_its_loader_is_counted(server, program):
    headers = subprocess.check_output(["readelf", "--program-headers", program], text=True)
    loader = Path(re.search(r"interpreter: (.*)\]", headers)[1])
    seen, _ = profile(server, loader, str(program), "registers", EMBERLINE_SERVICE="sleds", **UNLIMITED)
    assert seen.functions()["of_integers"] == 100_000


def test_arguments_and_results_in_every_register_are_kept(server, program):
    seen, _ = profile(server, program, "registers", **UNLIMITED)
    assert seen.functions() == {
        "registers": 1,
        **dict.fromkeys(["of_integers", "of_vectors", "of_any_number"], 100_000),
    }


@pytest.mark.skipif(programs.IS_EMULATED or platform.machine() != "x86_64", reason="only x86-64 has these")
def test_a_register_that_the_callee_keeps_and_a_tail_call_that_is_not_taken(server):
    seen, _ = profile(server, build("sleds.c", "clang", FLAGS), "conventions", **UNLIMITED)
    assert seen.paths() == {
        "conventions": 1,
        "conventions;considerate": 1000,
        "conventions;now_and_then": 1000,
        "conventions;now_and_then;middle_step": 999,
        "conventions;now_and_then;last_step": 999,
        "conventions;last_step": 1,
    }


@natively
def test_code_that_the_host_made_writable_stays_so(server):
    seen, _ = profile(server, build("sleds.c", "clang", FLAGS), "opens_its_code", **UNLIMITED)
    assert seen.functions() == {"tiny": 1}


@natively
def test_sleds_are_patched_only_while_the_agent_records(server, program):
    run = programs.run([program, "pauses"], {"TEST_URL": server.url})
    assert (run.status, run.stderr) == (0, "")
    seen = Profile(server, "sleds")
    # resume_inside began unseen, so it is on no path.
    assert seen.paths() == {
        "alternate": 1,
        "alternate;pause_inside": 20,
        "alternate;pause_inside;last_step": 20,
        "alternate;last_step": 20,
    }
    assert seen.paths("unwinds") == {}


@natively
def test_sleds_are_switched_under_running_threads(server, program):
    seen, _ = profile(server, program, "switches", **UNLIMITED)
    assert seen.functions()["tiny"] == 5
    assert max(path.count(";") for path in seen.paths()) <= 2
    assert seen.paths("unwinds") == {}


@natively
def test_the_sleds_of_a_library_are_found(server):
    flags = ["-O2", *SLEDS, "-fPIC", "-ffunction-sections"]
    code = programs.compile_object("library.c", "clang", flags)
    library = programs.link("liblibrary.so", [code], "clang", ["-shared"])
    options = ["-Wl,--gc-sections", str(library), "-Wl,--no-as-needed", *SHARED]
    seen, _ = profile(server, build("library_user.c", "clang", flags, options), **UNLIMITED)
    modules = {row["module"] for row in seen.get("top", metric="calls")["functions"]}
    assert modules == {"library_user", "liblibrary.so"}


@pytest.fixture(scope="module")
def governed(tmp_path_factory, is_launched):
    """A program that calls `tiny` as fast as it can, and how many requests it says that it served."""
    program = build("sleds.c", "clang", FLAGS)
    with Server(tmp_path_factory.mktemp("sleds") / "emberline.db") as server:
        server.post_symbols(program.read_bytes())
        seen, run = profile(server, program, "hot_and_rare")
        yield seen, int(run.stdout)


@pytest.mark.also_launched(quick=True)
def test_the_governor_drops_the_hot_function_and_leaves_the_rest_exact(governed):
    seen, requests = governed
    rows = {row["name"]: row for row in seen.get("top", metric="calls")["functions"]}

    assert {name for name, row in rows.items() if row["partial"]} == {"tiny"}
    assert 0 < rows["tiny"]["calls"] < requests * 100_000
    assert rows["handle_request"]["calls"] == rows["chosen"]["calls"] == requests
    assert set(seen.paths("uncounted")) == {"tiny"}
    assert seen.paths("unwinds") == {}
    assert seen.under("handle_request") > 0.5 * seen.under("hot_and_rare")


def test_every_reply_that_touches_a_dropped_function_says_so(governed):
    seen, _ = governed
    # It has only a few samples of CPU time, and may have none.
    graph = seen.get("flamegraph", metric="calls")
    names = [graph["functions"]["name"][number] for number in graph["nodes"]["function"][1:]]
    is_in_tiny = [False]
    for name, parent in zip(names, graph["nodes"]["parent"][1:], strict=True):
        is_in_tiny.append(name == "tiny" or is_in_tiny[parent])
    callees = {
        row["name"]: row["calls"] is None or row["partial"]
        for row in seen.get("function", name="handle_request")["callees"]
    }

    assert "tiny" in names
    assert graph["nodes"]["partial"][1:] == is_in_tiny[1:]
    assert (callees["tiny"], callees["chosen"]) == (True, False)
    assert seen.get("latency", function="tiny")["partial"]
    assert not seen.get("latency", function="chosen")["partial"]
    assert seen.get("timeline", metric="calls")["partial"]
    assert not seen.get("timeline", metric="cpu")["partial"]
    assert seen.get("top", metric="calls", match='thread="sleds"')["partial"]
    for format in ("folded", "speedscope", "svg"):
        assert "partial" in seen.server.text("export", service="sleds", metric="calls", format=format)
    assert re.search(r"(≈|\d\+).* tiny\n", seen.server.text("top", service="sleds", format="text"))
    assert seen.get("overhead")["governed"]
    for endpoint, params in [("function", {"name": "chosen"}), ("values", {}), ("flamegraph", {})]:
        assert seen.get(endpoint, **params)["has_uncounted"]
        assert "not being counted" in seen.server.text(endpoint, service="sleds", format="text", **params)


def test_the_first_argument_of_a_chosen_function(governed):
    seen, requests = governed
    site = seen.site("argument")
    assert site["name"] == f"argument of chosen in handle_request at {line_of('sleds.c', 'chosen')}"
    assert exactly(site) == {"64": requests * 3 // 4, "4096": requests // 4}


@natively
def test_a_program_whose_code_may_not_change_runs_on_and_is_sampled(server, program):
    run = programs.run([program, "forbids_changes"], {"TEST_URL": server.url})
    (notice,) = complaints(run.stderr)
    assert run.status == 0
    assert re.search("XRay sleds.*: Operation not permitted", notice)
    assert Profile(server, "sleds").under("handle_request") > 0
