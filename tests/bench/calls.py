"""The CPU time that each tool adds to a call.

Everything is built by clang at -O2 and instrumented after inlining, so all tools see the same calls.
"""

import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.stats import print_table, ratios, with_interval
from bench.workloads import DUKTAPE, TINY, Workload, run_plain, run_profiled
from harness import programs
from harness.programs import AFTER_INLINING, SHARED, SLEDS, STATIC
from harness.server import Server

ROUNDS = 15
THREADS = (1, 2)
# The peers are slow, and uftrace writes 32 bytes a call, so they get a fraction of the work.
PEER_FRACTION = 10
XRAY, STATIC_AGENT, SHARED_AGENT = "XRay profiling mode", "Emberline, static", "Emberline, shared"
TARGETS = {(TINY, STATIC_AGENT): 16, (TINY, SHARED_AGENT): 14, (DUKTAPE, STATIC_AGENT): 20}

# Runs a command, and gives its CPU seconds and the calls that the tool recorded, if it records.
Measure = Callable[[list[object]], tuple[float, int | None]]


@dataclass
class Tool:
    name: str
    program: Path
    measure: Measure
    size: int


def measure_plain(command: list[object]) -> tuple[float, None]:
    return run_plain(command).cpu_s, None


def xray_calls(profile: bytes) -> int:
    """After a 32-byte header come blocks of records: function ids, a zero, the calls and the ticks."""
    calls, at = 0, 32
    while at < len(profile):
        end, at = at + struct.unpack_from("<I", profile, at)[0], at + 16
        while at < end:
            while struct.unpack_from("<i", profile, at)[0]:
                at += 4
            calls += struct.unpack_from("<Q", profile, at + 4)[0]
            at += 20
    return calls


def measure_xray(command: list[object]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        cpu_s = run_plain(command, Path(folder)).cpu_s
        return cpu_s, xray_calls(next(Path(folder).glob("xray-log.*")).read_bytes())


def measure_uftrace(command: list[object]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        cpu_s = run_plain(["uftrace", "record", "--no-libcall", "--no-event", *command], Path(folder)).cpu_s
        traces = [
            path for path in Path(folder, "uftrace.data").iterdir() if re.fullmatch(r"\d+\.dat", path.name)
        ]
        return cpu_s, sum(path.stat().st_size for path in traces) // 32


def tools_for(workload: Workload, server: Server) -> list[Tool]:
    def measure_agent(command: list[object]) -> tuple[float, int]:
        run, calls = run_profiled(command, server)
        return run.cpu_s, calls

    def instrumented(*libraries: str) -> Path:
        return workload.build("clang", AFTER_INLINING, libraries)

    def helper(source: str) -> str:
        return str(programs.compile_object(source, "clang", ["-O2"]))

    xray = workload.build(
        "clang",
        SLEDS,
        [helper("xray_profiling.c"), "-fxray-instrument", "-fxray-modes=xray-profiling"],
    )
    # Those that are compared run next to each other, since the machine's speed drifts.
    return [
        Tool("Empty hooks, static", instrumented(helper("empty_hooks.c")), measure_plain, workload.size),
        Tool(STATIC_AGENT, instrumented(*STATIC), measure_agent, workload.size),
        Tool(XRAY, xray, measure_xray, workload.size // PEER_FRACTION),
        Tool(SHARED_AGENT, instrumented(*SHARED), measure_agent, workload.size),
        Tool("uftrace", instrumented(), measure_uftrace, workload.size // PEER_FRACTION),
    ]


def added_ns(workload: Workload, server: Server) -> dict[tuple[str, int], list[float]]:
    """For each tool and number of threads, the ns added to a call in each round."""
    plain, tools = workload.build("clang", [], []), tools_for(workload, server)
    counter = next(tool.program for tool in tools if tool.name == STATIC_AGENT)
    cases = {(threads, tool.size) for threads in THREADS for tool in tools}
    calls = {case: run_profiled(workload.command(counter, *case), server)[1] for case in cases}

    samples = defaultdict(list)
    for _ in range(ROUNDS):
        for tool in tools:
            for threads in THREADS:
                wanted = calls[threads, tool.size]
                plain_s = run_plain(workload.command(plain, threads, tool.size)).cpu_s
                cpu_s, recorded = tool.measure(workload.command(tool.program, threads, tool.size))
                # Duktape seeds its hash tables with an address, which moves its count a little.
                assert recorded is None or abs(recorded - wanted) <= wanted / 200, (
                    tool.name,
                    recorded,
                    wanted,
                )
                samples[tool.name, threads].append((cpu_s - plain_s) * 1e9 / wanted)
    return samples


def report(workload: Workload, samples: dict[tuple[str, int], list[float]]) -> None:
    rows = []
    for name in dict.fromkeys(name for name, _ in samples):
        one, two = samples[name, 1], samples[name, 2]
        row = [name, with_interval(one, 1), with_interval(two, 1), "", "", ""]
        if name in (STATIC_AGENT, SHARED_AGENT):
            target = TARGETS.get((workload, name))
            row[3:] = [
                with_interval(ratios(two, one), 2),
                with_interval(ratios(samples[XRAY, 1], one), 1),
                f"{target} or more" if target else "",
            ]
        rows.append(row)
    header = [workload.name, "ns a call, 1 thread", "2 threads", "2 ÷ 1 threads", "XRay ÷ this", "Target"]
    print_table(header, rows)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        for workload in (TINY, DUKTAPE):
            report(workload, added_ns(workload, server))
