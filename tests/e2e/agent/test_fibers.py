"""Calls on fibers, each of which has paths of its own that start at the root."""

import re

import pytest

from harness import programs
from harness.profiled import Profile, complaints, profile
from harness.programs import (
    AFTER_INLINING,
    GCC_CXX_RECIPE,
    INSTRUMENT,
    IS_EMULATED,
    PRELOAD,
    PROGRAMS,
    SHARED,
    SLEDS,
    build,
)

# The programs are bound at start, since the loader's lazy binding needs more stack than a small fiber has.
LIBRARIES = (*SHARED, "-Wl,-z,now")
FUNCTIONS = ["main", *re.findall(r"^KEPT void (\w+)\(\w*[^)]*\)$", (PROGRAMS / "fibers.c").read_text(), re.M)]
WAYS = {
    "gcc": ("gcc", ("-O2", *INSTRUMENT), {}),
    "clang": ("clang", ("-O2", *AFTER_INLINING), {}),
    "sleds": ("clang", ("-O2", *SLEDS), {"EMBERLINE_BUDGET": "none"}),
    "patches": (
        "gcc",
        ("-O2", "-fno-ipa-icf", "-fno-ipa-cp", "-falign-functions=64"),
        {"EMBERLINE_COUNT": ";".join(FUNCTIONS)},
    ),
}

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be told of each switch")


class Fibers:
    def __init__(self, server, way):
        self.server = server
        self.compiler, self.flags, self.variables = WAYS[way]

    def program(self):
        return build("fibers.c", self.compiler, self.flags, LIBRARIES)

    def run(self, mode, switch="by_hand", place="heap", **variables):
        seen, self.last = profile(
            self.server, self.program(), mode, switch, place, **self.variables, **variables
        )
        return seen

    def run_short_of_memory(self, mode, interval):
        settings = {
            "EMBERLINE_URL": self.server.url,
            "EMBERLINE_MEMORY": "8M",
            "EMBERLINE_INTERVAL": interval,
        }
        run = programs.run([self.program(), mode, "by_hand", "mapped"], settings)
        assert run.status == 0, run
        return Profile(self.server, "fibers"), complaints(run.stderr)


@pytest.fixture(params=["gcc", "sleds"] if IS_EMULATED else WAYS)
def any_way(request, server):
    return Fibers(server, request.param)


@pytest.fixture
def hooks(server):
    return Fibers(server, "gcc")


def handled(name, fibers):
    steps = fibers * {"handle_a": 10, "handle_b": 20}[name]
    return {
        name: fibers,
        f"{name};step": steps,
        f"{name};step;wait_io": steps,
        f"{name};step;leaf": 2 * steps,
    }


def both(fibers):
    return handled("handle_a", fibers // 2) | handled("handle_b", fibers // 2)


def on_main(mode, **callees):
    return {"main": 1, f"main;{mode}": 1} | {f"main;{mode};{name}": count for name, count in callees.items()}


def timed(seen, function, **params):
    return seen.get("latency", function=function, **params)["timed"]


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("switch", "place"), [("libc", "heap"), ("by_hand", "mapped"), ("libc", "inside"), ("by_hand", "inside")]
)
def test_each_fiber_keeps_its_paths_and_its_timings(any_way, switch, place):
    seen = any_way.run("take_turns", switch, place)
    assert seen.paths() == on_main("take_turns", leaf=1) | both(8)
    assert seen.paths("unwinds") == {}
    assert [timed(seen, name) for name in ("handle_a", "handle_b", "take_turns")] == [4, 4, 1]


@pytest.mark.parametrize("place", ["mapped", "inside"])
def test_a_scheduler_keeps_its_path(any_way, place):
    seen = any_way.run("are_scheduled", place=place)
    turns = 4 * 21 + 4 * 41
    assert seen.paths() == on_main("are_scheduled", **{"schedule": turns, "schedule;leaf": turns}) | both(8)
    assert seen.paths("unwinds") == {}


@pytest.mark.emulated
def test_thousands_of_fibers_with_three_kilobytes_each(hooks):
    seen = hooks.run("are_a_crowd")
    assert seen.paths() == on_main("are_a_crowd") | both(3000)
    assert seen.paths("unwinds") == {}


def test_fibers_inside_the_frames_of_fibers(any_way):
    seen = any_way.run("nest")
    outer = {"": 2, ";schedule": 84, ";schedule;leaf": 84, ";wait_io": 42}
    inner = handled("handle_a", 4)
    assert seen.paths() == on_main("nest") | {f"run_others{path}": n for path, n in outer.items()} | inner
    assert seen.paths("unwinds") == {}


@pytest.mark.emulated
def test_large_frames_and_alloca_are_no_switch(any_way):
    seen = any_way.run("have_large_frames")
    calls = {
        "vary_frames": 2,
        "vary_frames;with_a_large_frame": 20,
        "vary_frames;with_a_large_frame;leaf": 20,
    }
    assert seen.paths() == on_main("have_large_frames", **calls) | calls
    assert seen.paths("unwinds") == {}


def test_an_abandoned_fibers_calls_are_unwound_when_its_stack_is_used_again(any_way):
    seen = any_way.run("reuse_stacks")
    given_up = {"give_up": 4, "give_up;wait_io": 4}
    assert seen.paths() == on_main("reuse_stacks", leaf=1) | both(4) | given_up
    # The third is noticed only if the next fiber's frames fall on its own, and the fourth never.
    assert seen.paths("unwinds") in [dict.fromkeys(given_up, count) for count in (2, 3)]


@pytest.mark.emulated
def test_longjmp_in_a_fiber_unwinds_only_that_fiber(any_way):
    seen = any_way.run("jump_inside")
    assert seen.paths() == on_main("jump_inside") | {"recover": 8, "recover;jump": 80, "recover;leaf": 80}
    assert seen.paths("unwinds") == {"recover;jump": 80}


@pytest.mark.emulated
def test_fibers_that_move_between_threads(any_way):
    seen = any_way.run("move_between_threads")
    assert seen.paths() == on_main("move_between_threads") | both(50)
    assert seen.paths("unwinds") == {}
    assert timed(seen, "handle_a") == 25


def test_a_fiber_that_outlives_its_threads_and_comes_back(any_way):
    seen = any_way.run("visit_brief_threads", "libc")
    assert seen.paths() == on_main("visit_brief_threads") | handled("handle_b", 1)
    assert seen.paths("unwinds") == {}
    assert timed(seen, "step") == timed(seen, "wait_io") == 20


def test_a_handler_on_the_signal_stack_goes_under_the_fiber_that_it_interrupts(any_way):
    seen = any_way.run("raise_signals")
    raised = {"raise_alarm": 4, "raise_alarm;on_alarm": 4}
    assert seen.paths() == on_main("raise_signals") | raised | handled("handle_a", 4)
    assert seen.paths("unwinds") == {}


def test_signals_that_interrupt_switches(any_way):
    seen = any_way.run("weather_a_storm")
    assert seen.functions()["on_alarm"] == int(any_way.last.stdout)
    paths = {path: count for path, count in seen.paths().items() if not path.endswith("on_alarm")}
    steps = seen.functions()["step"]
    stepped = {"": 8, ";step": steps, ";step;wait_io": steps, ";step;leaf": 2 * steps}
    assert paths == on_main("weather_a_storm") | {
        f"step_until_alarmed{path}": n for path, n in stepped.items()
    }
    assert seen.paths("unwinds") == {}


def test_a_fiber_runs_under_the_labels_of_its_thread(hooks):
    seen = hooks.run("change_labels")
    assert seen.paths(match='tenant="a"') == handled("handle_a", 1)
    assert seen.paths(match='tenant="b"') == handled("handle_b", 1)
    assert timed(seen, "handle_b", match='tenant="b"') == 1


def test_a_child_of_fork_goes_on_with_every_fiber(any_way):
    seen = any_way.run("fork_inside")
    before = {"give_up": 1, "give_up;wait_io": 1, "fork_halfway": 1, "fork_halfway;wait_io": 1}
    after = {"fork_halfway;step": 2, "fork_halfway;step;wait_io": 2, "fork_halfway;step;leaf": 4}
    assert seen.paths() == on_main("fork_inside", leaf=2) | before | after
    assert seen.paths("unwinds") == {}
    assert timed(seen, "fork_halfway") == timed(seen, "fork_inside") == 1


def test_parked_calls_outlast_their_trie(hooks):
    seen, said = hooks.run_short_of_memory("outlast_a_trie", "100ms")
    assert "[truncated]" in said[0]
    counts = seen.functions()
    assert (counts["step"], counts["wait_io"], counts["leaf"]) == (120, 120, 240 + 50)
    assert seen.paths()["handle_a;step;wait_io"] == 40
    assert timed(seen, "handle_a") == 4
    assert seen.paths("unwinds") == {}


def test_fibers_that_do_not_fit_are_still_counted_and_the_loss_is_told(hooks):
    seen, said = hooks.run_short_of_memory("outgrow_memory", "10s")
    (complaint,) = said
    assert "some fibers did not fit in 8 MiB" in complaint
    counts = {"main": 1, "outgrow_memory": 1, "dive_deep": 1000, "dive": 61_000, "wait_io": 1000}
    assert seen.functions() == counts
    assert seen.paths("unwinds") == {}
    assert seen.get("latency", function="dive_deep")["lost_timings"] > 0


@pytest.mark.also_launched(quick=True)
def test_time_straight_after_a_switch_goes_to_the_new_stack(hooks):
    seen = hooks.run("spend_time", EMBERLINE_INTERVAL="10s", EMBERLINE_RATE="250")
    cpu, wall = seen.paths("cpu"), seen.paths("wall")
    spun = {path.split(";spin")[0] for path in cpu if ";spin" in path}
    assert spun == {"compute;computing", "main;spend_time;scheduling"}
    assert seen.under("computing") > seen.under("scheduling")
    assert {path.split(";usleep")[0] for path in wall if ";usleep" in path} == {"doze;dozing"}
    # A call lasts while its fiber is switched out.
    assert seen.get("latency", function="compute")["max_ns"] >= 39 * 7 * 2.3e6


def test_boost_fibers_have_their_time_and_their_exceptions(server):
    program = build("boost_fibers.cpp", "gcc", ("-O2", *GCC_CXX_RECIPE), (*SHARED, "-lboost_context"))
    seen, _ = profile(server, program, EMBERLINE_INTERVAL="10s", EMBERLINE_RATE="250")

    heavy = dict.fromkeys(["", ";wait_io", ";work"], 40)
    light = dict.fromkeys(["", ";refuse", ";refuse;wait_io", ";work"], 40)
    idle = {"serve;wait_for_ever": 1, "serve;wait_for_ever;wait_io": 1}
    assert seen.paths() == (
        {"main": 1, "serve": 3, "serve;note_end": 3}
        | {f"serve;handle_heavy{path}": count for path, count in heavy.items()}
        | {f"serve;handle_light{path}": count for path, count in light.items()}
        | idle
    )
    assert seen.paths("unwinds") == {"serve;handle_light;refuse": 40, "serve": 1} | idle
    workers = {path.split(";work")[0] for path in seen.paths("cpu") if ";work" in path}
    assert workers <= {"serve;handle_heavy", "serve;handle_light"}
    assert seen.under("handle_heavy") > seen.under("handle_light")
    assert timed(seen, "handle_heavy") == 40


def test_a_sample_in_a_boost_fiber_is_whole(server):
    program = build("boost_fibers.cpp", "gcc", ("-O2",), ("-lboost_context",))
    seen, _ = profile(server, program, **PRELOAD)
    roots = {path.split(";")[0] for path in seen.paths("cpu") if ";work" in path}
    assert len(roots) == 1
    assert "fiber_entry" in roots.pop()


@pytest.mark.slow
@pytest.mark.parametrize("place", ["mapped", "inside"])
def test_calls_that_are_counted_with_no_path_are_timed_across_switches(server, place):
    program = Fibers(server, "patches").program()
    # The usual budget may go on its first calls, and leave no burst in so short a run.
    settings = {"EMBERLINE_COUNT": "auto", "EMBERLINE_BUDGET": "20%"}
    seen, run = profile(server, program, "are_too_hot", "by_hand", place, **settings)
    assert "[plt]" not in seen.paths()
    assert "[any caller];churn_once" in seen.paths()
    assert seen.paths("unwinds") == {}
    latency = seen.get("latency", function="churn_once")
    assert sum(bucket["count"] for bucket in latency["buckets"]) > latency["calls"] / 2
    assert latency["p50_ns"] > int(run.stdout) / 4
