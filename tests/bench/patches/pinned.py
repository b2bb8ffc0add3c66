"""The CPU time that pinning adds to each call of a tiny function, beside other tools with no rebuild."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from bench.launched import new_profiles
from bench.patches import rounds
from bench.stats import print_table, ratios, with_interval
from bench.workloads import TINY, run_plain
from harness import programs
from harness.launcher import options_for
from harness.paths import BUILD
from harness.profiled import Profile

FUNCTION = "left"
EMBERLINE = "Emberline"

# Runs a command. Returns its CPU time with the tool's, and the calls that the tool has seen.
Tool = Callable[[list[object]], tuple[float, int]]


def by_emberline(profile: Callable[[], Profile]) -> Tool:
    def measure(command: list[object]) -> tuple[float, int]:
        seen = profile()
        launcher = [BUILD / "bin" / "emberline", "run", *options_for(seen.server.url, seen.service)]
        cpu_s = run_plain([*launcher, "--count", FUNCTION, "--", *command]).cpu_s
        assert seen.get("latency", function=FUNCTION)["timed"]
        return cpu_s, seen.functions()[FUNCTION]

    return measure


def by_uftrace(command: list[object]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-libcall", "--no-event", "-P", f"^{FUNCTION}$"]
        cpu_s = run_plain(["uftrace", "record", *options, *command], Path(folder)).cpu_s
        traces = [
            path for path in Path(folder, "uftrace.data").iterdir() if re.fullmatch(r"\d+\.dat", path.name)
        ]
        return cpu_s, sum(path.stat().st_size for path in traces) // 32


def by_bpftrace(command: list[object]) -> tuple[float, int]:
    place = f"{command[0]}:{FUNCTION}"
    script = f"uprobe:{place} {{ @calls = count(); @start[tid] = nsecs }}"
    script += f" uretprobe:{place} {{ @ns = hist(nsecs - @start[tid]) }}"
    run = programs.run(["bpftrace", "-e", script, "-c", " ".join(map(str, command))], {})
    found = re.search(r"@calls: (\d+)", run.stdout)
    return run.cpu_s, int(found[1]) if found else 0


def added_ns(tool: Tool, program: Path, threads: int, size: int) -> float:
    """The difference between two sizes leaves out the tool's start."""
    costs_s = []
    for each in (size // 5, size):
        cpu_s, calls = tool(TINY.command(program, threads, each))
        assert calls == threads * each, calls
        costs_s.append(cpu_s - run_plain(TINY.command(program, threads, each)).cpu_s)
    return 1e9 * (costs_s[1] - costs_s[0]) / (threads * (size - size // 5))


def run() -> None:
    program = TINY.build("gcc", ["-fno-ipa-sra"], [])  # which would rename the function
    with new_profiles() as profile:
        tools = {EMBERLINE: (by_emberline(profile), 30_000_000), "`uftrace -P`": (by_uftrace, 1_500_000)}
        if shutil.which("bpftrace") and by_bpftrace(TINY.command(program, 1, 10))[1]:
            tools["bpftrace"] = (by_bpftrace, 200_000)
        costs: dict[tuple[str, int], list[float]] = defaultdict(list)
        for _ in range(rounds(9)):
            for threads in (1, 2):
                for name, (tool, size) in tools.items():
                    costs[name, threads].append(added_ns(tool, program, threads, size))
    rows = [
        [
            name,
            *(with_interval(costs[name, threads], 1) for threads in (1, 2)),
            *(
                with_interval(ratios(costs[name, threads], costs[EMBERLINE, threads]), 0)
                for threads in (1, 2)
            ),
        ]
        for name in tools
    ]
    print_table(
        ["Tool", "ns a call, 1 thread", "2 threads", "÷ Emberline (target 25), 1 thread", "2 threads"], rows
    )
