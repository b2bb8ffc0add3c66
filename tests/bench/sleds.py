"""Duktape with XRay sleds under the governor, beside the same binary with the agent off."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

from bench.patches import rounds
from bench.stats import added_percents, print_table, with_interval
from bench.workloads import DUKTAPE, run_plain, run_service
from harness import programs
from harness.oracle import counted_by_hook
from harness.profiled import Profile
from harness.programs import AFTER_INLINING, SHARED, SLEDS
from harness.server import Server

SIZE = 1200
AGENT = ["-Wl,--no-as-needed", *SHARED]
SAFE_CALLS_PER_S = 1000


def rows_of(seen: Profile) -> list[Any]:
    return [row for row in seen.get("top", metric="calls", limit=10_000)["functions"] if row["calls"]]


def true_counts(server: Server) -> dict[str, int]:
    """From a build that has a hook of its own as well, against which it holds the agent's exact counts."""
    hooks = [
        programs.compile_object(name, "clang", ["-O2"]) for name in ("counting_hooks.c", "empty_hooks.c")
    ]
    options = [*map(str, hooks), "-no-pie", "-Wl,--wrap=__cyg_profile_func_enter", *AGENT]
    program = DUKTAPE.build("clang", [*SLEDS, *AFTER_INLINING], options)
    run, seen = run_service(DUKTAPE.command(program, 1, SIZE), server)
    truth = counted_by_hook(program, run.stderr)
    partial = set(seen.functions("uncounted"))
    exact = {row["name"]: row["calls"] for row in rows_of(seen) if not row["partial"]}
    assert exact == {name: calls for name, calls in truth.items() if name not in partial}
    print(f"All {len(exact)} functions that stayed patched have the counts of an independent hook.\n")
    return truth


def run() -> None:
    plain, program = DUKTAPE.build("clang", [], []), DUKTAPE.build("clang", SLEDS, AGENT)
    times_s: dict[str, list[float]] = {"plain": [], "off": [], "on": []}
    dropped, slowest, estimates = [], [], []
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        truth = true_counts(server)
        for _ in range(rounds(21)):
            times_s["plain"].append(run_plain(DUKTAPE.command(plain, 1, SIZE)).cpu_s)
            times_s["off"].append(run_plain(DUKTAPE.command(program, 1, SIZE)).cpu_s)
            governed, seen = run_service(DUKTAPE.command(program, 1, SIZE), server)
            times_s["on"].append(governed.cpu_s)
            partial = seen.functions("uncounted")
            dropped.append(len(partial))
            slowest.append(min(truth[name] for name in partial) / governed.elapsed_s)
            estimates.append(100 * seen.get("overhead")["overhead_ns"] / 1e9 / governed.cpu_s)
        unlimited, seen = run_service(DUKTAPE.command(program, 1, SIZE), server, EMBERLINE_BUDGET="none")
        estimate_s = seen.get("overhead")["overhead_ns"] / 1e9

    off_s = statistics.median(times_s["off"])
    rows = [
        [
            "Agent on ÷ off",
            with_interval(added_percents(times_s["on"], times_s["off"]), 1, "%"),
            "3% or less",
        ],
        ["The agent's estimate for counting alone", with_interval(estimates, 1, "%"), ""],
        ["Functions unpatched", f"{statistics.median(dropped):.0f} of {len(truth)} that ran", ""],
        ["The least called of those", f"{min(slowest):,.0f} a second", f"{SAFE_CALLS_PER_S:,} or more"],
        [
            "Idle sleds ÷ a plain build",
            with_interval(added_percents(times_s["off"], times_s["plain"]), 1, "%"),
            "",
        ],
        [
            "With no budget, one run",
            f"{unlimited.cpu_s / off_s - 1:.0%}, estimated as {estimate_s / off_s:.0%}",
            "",
        ],
    ]
    print_table([f"Duktape, {off_s:.1f} s", "Added CPU", "Target"], rows)
