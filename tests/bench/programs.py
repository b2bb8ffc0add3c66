"""How much more CPU time whole programs take, built by the documented recipes and run with the agent."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.stats import print_table, with_interval
from bench.workloads import DUKTAPE, JSON_SERVICE, Workload, run_plain, run_profiled
from harness.programs import AFTER_INLINING, GCC_CXX_RECIPE, INSTRUMENT, SHARED, STATIC
from harness.server import Server


@dataclass
class Case:
    workload: Workload
    threads: int
    recipe: str
    compiler: str
    flags: Sequence[str]
    libraries: Sequence[str] = SHARED
    rounds: int = 7
    target: str = ""


CASES = [
    Case(JSON_SERVICE, 2, "gcc, headers left out", "gcc", GCC_CXX_RECIPE, rounds=31, target="under 10%"),
    Case(JSON_SERVICE, 2, "clang, after inlining", "clang", AFTER_INLINING),
    Case(DUKTAPE, 1, "gcc, every function", "gcc", INSTRUMENT),
    Case(DUKTAPE, 1, "clang, after inlining", "clang", AFTER_INLINING),
    Case(DUKTAPE, 1, "clang, after inlining, static", "clang", AFTER_INLINING, STATIC),
]


def measure(case: Case, server: Server) -> list[str]:
    workload = case.workload
    plain = workload.command(workload.build(case.compiler, [], []), case.threads)
    profiled = workload.command(workload.build(case.compiler, case.flags, case.libraries), case.threads)
    percents, rates = [], []
    for _ in range(case.rounds):
        before = run_plain(plain)
        after, calls = run_profiled(profiled, server)
        assert after.stdout == before.stdout
        percents.append((after.cpu_s / before.cpu_s - 1) * 100)
        rates.append(calls / before.cpu_s / 1e6)
    rate = f"{statistics.median(rates):.1f} M"
    return [workload.name, case.recipe, rate, with_interval(percents, 1, "%"), case.target]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        rows = [measure(case, server) for case in CASES]
    print_table(["Program", "Build", "Calls a second, unprofiled", "Added CPU", "Target"], rows)
