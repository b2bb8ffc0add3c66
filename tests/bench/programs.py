"""How much more CPU time whole programs take, built by the documented recipes and run with the agent."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.stats import print_table, with_interval
from bench.workloads import DUKTAPE, JSON_SERVICE, Workload, run_plain, run_profiled
from harness.programs import AFTER_INLINING, GCC_CXX_RECIPE, INSTRUMENT, SHARED, STATIC
from harness.server import Server

ROUNDS = 21

CASES = [
    (JSON_SERVICE, 2, "gcc, headers left out, shared", "gcc", GCC_CXX_RECIPE, SHARED, "under 10%"),
    (JSON_SERVICE, 2, "clang, after inlining, shared", "clang", AFTER_INLINING, SHARED, ""),
    (DUKTAPE, 1, "gcc, every function, shared", "gcc", INSTRUMENT, SHARED, ""),
    (DUKTAPE, 1, "clang, after inlining, shared", "clang", AFTER_INLINING, SHARED, ""),
    (DUKTAPE, 1, "clang, after inlining, static", "clang", AFTER_INLINING, STATIC, ""),
]


def measure(
    workload: Workload,
    threads: int,
    compiler: str,
    flags: Sequence[str],
    libraries: Sequence[str],
    server: Server,
) -> list[str]:
    plain = workload.command(workload.build(compiler, [], []), threads)
    profiled = workload.command(workload.build(compiler, flags, libraries), threads)
    percents, rates = [], []
    for _ in range(ROUNDS):
        before = run_plain(plain)
        after, calls = run_profiled(profiled, server)
        assert after.stdout == before.stdout
        percents.append((after.cpu_s / before.cpu_s - 1) * 100)
        rates.append(calls / before.cpu_s / 1e6)
    return [f"{sorted(rates)[ROUNDS // 2]:.1f} M", with_interval(percents, 1, "%")]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        rows = [
            [workload.name, recipe, *measure(workload, threads, compiler, flags, libraries, server), target]
            for workload, threads, recipe, compiler, flags, libraries, target in CASES
        ]
    print_table(["Program", "Build", "Calls a second, unprofiled", "Added CPU", "Target"], rows)
