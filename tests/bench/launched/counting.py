"""The CPU time that counting adds to a call, beside the build that EMBERLINE_BASELINE names."""

import os
from collections.abc import Callable
from pathlib import Path

from bench.launched import error_of, new_profiles
from bench.stats import print_table, ratios, with_interval
from bench.workloads import DUKTAPE, TINY, Workload, run_plain
from harness import programs
from harness.paths import BUILD
from harness.profiled import Profile
from harness.programs import AFTER_INLINING, SHARED, STATIC

ROUNDS = 16
PAGE_BYTES = 4096


def run_counted(workload: Workload, build: Path, way: str, round_: int, seen: Profile) -> tuple[float, int]:
    """Returns the CPU time, with that of any launcher and collector, and the calls."""
    libraries = [word.replace(str(BUILD), str(build)) for word in (STATIC if way == "static" else SHARED)]
    launcher = [build / "bin" / "emberline", "run", "--no-symbols", "--"] if way == "launched" else []
    command = workload.command(workload.build("clang", AFTER_INLINING, libraries), 1)
    if workload is TINY:
        # A load waits for a store at the same offset in another page, so each build has one place on the
        # stack where its hooks take a third longer. Every round has another place.
        command.append(round_ * PAGE_BYTES // ROUNDS)
    variables = {"EMBERLINE_URL": seen.server.url, "EMBERLINE_SERVICE": seen.service}
    run = programs.run([*launcher, *command], variables)
    assert run.status == 0, run.stderr
    return run.cpu_s, seen.get("top", metric="calls", limit=1)["total"]


def measure(workload: Workload, way: str, baseline: Path, profile: Callable[[], Profile]) -> list[str]:
    plain = workload.command(workload.build("clang", [], []), 1)
    added_ns: dict[Path, list[float]] = {baseline: [], BUILD: []}
    for round_ in range(ROUNDS):
        plain_s, calls = run_plain(plain).cpu_s, {}
        for build in (baseline, BUILD)[:: 1 if round_ % 2 else -1]:
            cpu_s, calls[build] = run_counted(workload, build, way, round_, profile())
            added_ns[build].append((cpu_s - plain_s) * 1e9 / calls[build])
        # Duktape seeds its hash tables with an address, which moves its count a little.
        error_of(calls[BUILD], calls[baseline], 0.005)
    figures = [with_interval(each, 1) for each in added_ns.values()]
    return [workload.name, way, *figures, with_interval(ratios(added_ns[BUILD], added_ns[baseline]), 2)]


def run() -> None:
    if "EMBERLINE_BASELINE" not in os.environ:
        print("Not measured. Set EMBERLINE_BASELINE to the build folder of the commit to compare with.")
        return
    baseline = Path(os.environ["EMBERLINE_BASELINE"]).resolve()
    assert baseline != BUILD, "the baseline is the build under test"
    with new_profiles() as profile:
        rows = [
            [*measure(workload, way, baseline, profile), "1 or less"]
            for workload in (TINY, DUKTAPE)
            for way in ("static", "shared", "launched")
        ]
    print_table(["Program", "Agent", "Baseline, ns a call", "This build", "**Ratio**", "Target"], rows)
