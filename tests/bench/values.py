"""The CPU time that recording an indirect call's target adds, beside LLVM's own value profiling.

LLVM's is the difference that `-disable-vp` makes to `-fprofile-generate`, so it is not charged for its block
counters. Emberline's is the whole difference from a plain build, with the agent's start and upload.
"""

import itertools
import re
import subprocess
import tempfile
from pathlib import Path

from bench.stats import print_table, ratios, with_interval
from bench.workloads import run_plain, run_service
from harness.programs import STATIC, TARGETS, build
from harness.server import Server

ROUNDS = 15
CALLS = 40_000_000
GOALS = {64: "0.5 or less", 1: "2 or less"}
GENERATE = ["-fprofile-generate"]


def program(flags: list[str], libraries: list[str]) -> Path:
    return build("indirect_calls.c", "clang", ["-O2", *flags], libraries)


def llvm_count(folder: Path) -> int:
    """The calls whose target LLVM has kept. Removes its file."""
    (raw,) = folder.glob("*.profraw")
    command = ["llvm-profdata", "show", "--all-functions", "--ic-targets", str(raw)]
    shown = subprocess.check_output(command, text=True)
    raw.unlink()
    return sum(int(count) for count in re.findall(r"handler_\w+, +(\d+) \]", shown))


def measure(server: Server, folder: Path, targets: int, threads: int) -> list[str]:
    plain, ours = program([], []), program(list(TARGETS), list(STATIC))
    counters, llvm = program([*GENERATE, "-mllvm", "-disable-vp"], GENERATE), program(GENERATE, GENERATE)
    arguments, calls = (threads, CALLS, targets), threads * CALLS
    our_ns, llvm_ns, kept = [], [], []
    for _ in range(ROUNDS):
        plain_s = run_plain([plain, *arguments]).cpu_s
        run, seen = run_service([ours, *arguments], server)
        assert seen.site("indirect call")["count"] == calls
        our_ns.append((run.cpu_s - plain_s) * 1e9 / calls)
        counters_s = run_plain([counters, *arguments], folder).cpu_s
        assert llvm_count(folder) == 0
        llvm_ns.append((run_plain([llvm, *arguments], folder).cpu_s - counters_s) * 1e9 / calls)
        kept.append(100 * llvm_count(folder) / calls)
    figures = [with_interval(our_ns, 1), with_interval(llvm_ns, 1), with_interval(ratios(our_ns, llvm_ns), 2)]
    return [str(targets), str(threads), *figures, GOALS[targets], with_interval(kept, 0, "%")]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        rows = [measure(server, Path(folder), *case) for case in itertools.product(GOALS, (1, 2))]
    header = [
        "Targets",
        "Threads",
        "Emberline, ns a call",
        "LLVM",
        "Emberline ÷ LLVM",
        "Target",
        "Calls LLVM kept",
    ]
    print_table(header, rows)
