"""The CPU time that --value adds to each call of a tiny function, counting and timing included."""

import tempfile
from pathlib import Path

from bench.stats import print_table, with_interval
from bench.workloads import run_plain, run_service
from harness.programs import SHARED, build
from harness.server import Server

ROUNDS = 7
# With the calls in a run, for about a third of a second.
CASES = {
    "": 40_000_000,
    "number": 20_000_000,
    "ret": 20_000_000,
    "request->size": 600_000,
    "request->name": 600_000,
}


def measure(server: Server, value: str, calls: int) -> list[str]:
    program = build("patch/valued_calls.c", "gcc", ["-O2", "-g"], ["-Wl,--no-as-needed", *SHARED])
    plain = build("patch/valued_calls.c", "gcc", ["-O2", "-g"], [])
    setting = {"EMBERLINE_VALUES": f"handle:{value}"} if value else {"EMBERLINE_COUNT": "handle"}
    added_ns = []
    for _ in range(ROUNDS):
        start_s = run_service([program, 8], server, **setting)[0].cpu_s
        run, seen = run_service([program, calls], server, **setting)
        assert (seen.site(f"handle:{value}")["count"] if value else seen.functions()["handle"]) == calls
        added_ns.append((run.cpu_s - start_s - run_plain([plain, calls]).cpu_s) * 1e9 / calls)
    return [f"--value handle:{value}" if value else "--count handle", with_interval(added_ns, 1)]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        rows = [measure(server, *case) for case in CASES.items()]
    print_table(["Option", "Added, ns a call"], rows)
