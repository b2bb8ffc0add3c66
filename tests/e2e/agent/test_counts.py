"""Call counts, on programs whose every path is known."""

import pytest

from harness import programs
from harness.profiled import complaints, profile
from harness.programs import build

pytestmark = pytest.mark.also_launched


def under(prefix, paths):
    return {";".join(filter(None, [prefix, path])): count for path, count in paths.items()}


@pytest.mark.emulated
def test_every_shape_of_call_has_its_path_and_no_unwinds(server, recipe):
    seen, _ = profile(server, recipe.build("calls.c"), "shapes")

    inlined = {
        "outer_inline": 1000,
        "outer_inline;inner_inline": 2000,
        "outer_inline;inner_inline;leaf": 2000,
    }
    if not recipe.counts_inlined:
        inlined = {"leaf": 2000}
    growing = {"leaf": 1000 + inlined.get("leaf", 0)}
    assert seen.paths() == {"main": 1} | under(
        "main;shapes",
        {"": 1, "has_a_large_frame": 1000, "has_a_large_frame;leaf": 1000}
        | under("pushes_arguments", {"": 1000, "nine_arguments": 1000, "nine_arguments;leaf": 1000} | inlined)
        | under("grows_its_frame", {"": 1000} | inlined | growing)
        | {"has_scopes": 1000}
        | under("has_scopes;outer scope", {"": 1000, "inner scope": 3000, "inner scope;leaf": 2000})
        # The sanitizers' qsort makes a comparison of its own.
        | under("compare", dict.fromkeys(["", "leaf"], 2000 if "address" in programs.sanitizers() else 1000)),
    )
    assert seen.paths("unwinds") == {}


@pytest.mark.emulated
def test_recursion_folds_and_keeps_each_functions_counts(server, recipe):
    seen, _ = profile(server, recipe.build("calls.c"), "recursion")

    counts = seen.functions()
    assert (counts["ping"], counts["pong"], counts["leaf"]) == (20001, 20000, 1)
    if recipe.counts_inlined:
        assert counts["fibonacci"] == 21891
    callers = {caller["name"]: caller["calls"] for caller in seen.get("function", name="ping")["callers"]}
    assert callers == {"recursion": 1, "pong": 20000}
    assert max(path.split(";").count("ping") for path in seen.paths()) == 8
    assert seen.paths("unwinds") == {}


def test_calls_past_the_deepest_stack_are_counted_as_truncated(server):
    run = programs.run([build("calls.c"), "very_deep"], {"EMBERLINE_URL": server.url})
    assert run.status == 0
    assert "[truncated]" in complaints(run.stderr)[0]

    paths = server.folded("calls", "calls")
    assert sum(count for path, count in paths.items() if path.endswith("descend")) == 140_000
    assert paths["[truncated];descend"] == 140_000 + 2 - 2**17 - 1
    assert paths["main;very_deep;leaf"] == 1
    assert server.folded("calls", "unwinds") == {}


JUMP = {"middle": 1000, "middle;jump": 1000, "middle;jump;large": 1000, "middle;jump;large;leaf": 1000}
JUMPED = {"middle": 1000, "middle;jump": 1000}
NESTS = {";".join(["nest"] * depth): 1000 for depth in (1, 2, 3, 4)}


@pytest.mark.parametrize(
    ("mode", "calls", "unwinds"),
    [
        ("then_the_same_call", JUMP, JUMPED),
        ("then_a_larger_frame", JUMP | {"large": 1000, "large;leaf": 1000}, JUMPED),
        ("then_another_handler", JUMP | {"leaf": 500, "large": 500, "large;leaf": 500}, JUMPED),
        ("within_recursion", NESTS | {"nest;leaf": 1000}, dict(list(NESTS.items())[2:])),
    ],
)
@pytest.mark.emulated
def test_longjmp(server, recipe, mode, calls, unwinds):
    seen, _ = profile(server, recipe.build("jumps.c"), mode)
    assert seen.paths() == {"main": 1} | under(f"main;{mode}", {"": 1} | calls)
    assert seen.paths("unwinds") == under(f"main;{mode}", unwinds)


@pytest.mark.emulated
def test_exceptions(server, recipe):
    seen, _ = profile(server, recipe.build("exceptions.cpp"))

    thrown_through = ["guarded", "guarded;middle", "guarded;middle;scope", "guarded;middle;scope;thrower"]
    expected = {"": 1000, "leaf": 250, "guarded;clean_up": 1000} | dict.fromkeys(thrown_through, 1000)
    assert seen.paths() == {"main": 1} | under("main;catcher", expected)
    assert seen.functions("unwinds") == {"guarded": 250, "middle": 250, "thrower": 250}


@pytest.mark.parametrize("stack", ["same_stack", "stack_below", "stack_above"])
@pytest.mark.emulated
def test_signal_handlers_that_interrupt_hooks(server, recipe, stack):
    seen, run = profile(server, recipe.build("signals.c"), stack)

    handled, rounds = map(int, run.stdout.split())
    works = handled + rounds
    counts = {"main": 1, "weather_storm": 1, "on_alarm": handled, "work": works, "leaf": 2 * works + 100}
    assert seen.functions() == counts | {"after": 100}
    assert seen.site("anywhere")["count"] == counts["leaf"]
    assert seen.paths()["main;weather_storm;work"] == rounds
    assert seen.paths("unwinds") == {}


@pytest.mark.parametrize("stack", ["same_stack", "stack_below", "stack_above"])
@pytest.mark.emulated
def test_signal_handlers_that_jump_out_of_hooks(server, recipe, stack):
    seen, run = profile(server, recipe.build("signals.c"), stack, "jump")

    assert seen.functions()["on_alarm"] == int(run.stdout.split()[0])
    paths = seen.paths()
    assert paths["main;weather_storm;after"] == paths["main;weather_storm;after;leaf"] == 100
    # Only a signal that comes between the jump and the next hook is taken for part of the last.
    assert sum(count for path, count in paths.items() if path.count("on_alarm") > 1) < 5000
    assert seen.site("anywhere", function="after")["top"] == [{"value": "1", "count": 100, "error": 0}]


@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer's own locks do not survive fork")
@pytest.mark.also_launched(quick=True)
def test_fork_counts_each_call_in_one_process(server):
    seen, run = profile(server, build("forks.c"))

    paths = seen.paths()
    assert paths.pop("run_thread;in_thread") == int(run.stdout)
    assert paths == {"main": 1, "run_thread": 1} | under(
        "main",
        {"in_parent": 10_000, "run_true": 50}
        | under("spawn", {"": 10, "in_child": 1000, "spawn": 10, "spawn;in_child": 1000}),
    )
    assert {top["value"]: top["count"] for top in seen.site("where")["top"]} == {
        "parent": 10_000,
        "child": 2000,
    }
    assert seen.get("latency", function="main")["timed"] == 1
    assert seen.under("spawn") > 200e6
    assert seen.paths("unwinds") == {}


@pytest.mark.threads
def test_ten_thousand_short_lived_threads(server):
    seen, _ = profile(server, build("threads.c"), "short_lived")

    assert seen.paths(match='thread="brief"') == {
        "run_brief": 10_000,
        "run_brief;repeat": 10_000,
        "run_brief;repeat;leaf": 100_000,
        "destroy_value": 10_000,
        "destroy_value;leaf": 10_000,
    }
    assert seen.site("visits")["count"] == 110_000
    assert seen.paths("unwinds") == {}


@pytest.mark.threads
@pytest.mark.also_launched(quick=True)
def test_live_sleeping_and_exited_threads_report_under_their_names(server):
    seen, _ = profile(server, build("threads.c"), "every_state")

    leaves = {"sleeper": 300, "busy": 600_000, "finisher": 21}
    assert {name: seen.functions(match=f'thread="{name}"')["leaf"] for name in leaves} == leaves
    assert seen.site("visits")["count"] == sum(leaves.values())
    assert seen.under("run_sleeper", "wall", match='thread="sleeper"') > 0
    assert seen.functions(match='thread="threads"')["main"] == 1
