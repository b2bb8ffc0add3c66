"""Storing a pprof file, against the time that `go tool pprof` takes only to load it."""

import gzip
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench.stats import print_table, with_interval
from harness.pprof import Pprof, go_pprof
from harness.server import Server

ROUNDS = 15
PERIOD_NS = 10_000_000
REAL_FILES = ["go-cpu-compiler.pb.gz", "go-cpu-large.pb.gz"]


def generated(scale: int) -> bytes:
    """At a scale of 1 it has about the samples, depth, locations and paths of go-cpu-large.pb.gz."""
    dice = random.Random(scale)
    profile = Pprof("samples/count cpu/nanoseconds", 1_700_000_000, 240)
    program = profile.mapping("/usr/bin/app", 0x400000, 0x40000000)
    locations = [
        profile.location(f"app/pkg{i // 400}.Function{i}@pkg{i // 400}/a.go:{i}", mapping=program, address=i)
        for i in range(1, 23_000 * scale)
    ]
    stacks: list[list[int]] = [[]]
    for _ in range(20_000 * scale):
        trunk = dice.choice(stacks)[: dice.randint(0, 8)]
        stacks.append(trunk + dice.choices(locations, k=dice.randint(10, 32)))
        profile.sample(stacks[-1], 1, PERIOD_NS)
    return gzip.compress(profile.encode(), 1)


def seconds(command: list[str], says: str) -> float:
    began = time.perf_counter()
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert says in result.stdout + result.stderr, result
    return time.perf_counter() - began


def load(file: Path) -> float:
    return seconds(["go", "tool", "pprof", "-symbolize=none", str(file)], "Entering interactive mode")


def parse(pprof: str, file: Path) -> float:
    """A sample type that is not there stops pprof as soon as it has parsed and checked the file."""
    return seconds(
        [pprof, "-symbolize=none", "-top", "-sample_index=none", str(file)], "one of: [samples cpu]"
    )


def store(server: Server, body: bytes, service: str) -> float:
    began = time.perf_counter()
    server.post(body, service=service)
    return time.perf_counter() - began


def peak_mib(server: Server) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) / 1024


def measure(file: Path, empty: Path) -> list[str]:
    """Each round has a service of its own, so that the server has seen none of the file's frames or paths."""
    pprof = subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()
    total_ns = int(re.findall(r"of (\d+)ns total", go_pprof("-top", "-nodecount=1", "-unit=ns", file))[0])
    body, stores, loads, parses = file.read_bytes(), [], [], []
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        idle_mib = peak_mib(server)
        store(server, body, "first")
        memory_mib = peak_mib(server) - idle_mib
        for round_ in range(ROUNDS):
            stores.append(store(server, body, str(round_)))
            loads.append(load(file))
            parses.append(parse(pprof, file) - parse(pprof, empty))
        server.kill()
        server.start()
        for round_ in range(ROUNDS):
            assert server.get("top", service=round_, limit=1)["total"] == total_ns

    cells = [file.name, f"{len(gzip.decompress(body)) / 1e6:.1f} MB", f"{memory_mib:.0f} MiB"]
    cells.append(with_interval([1000 * ours for ours in stores], 0))
    for theirs in (loads, parses):
        cells.append(f"{1000 * statistics.median(theirs):.0f}")
        cells.append(with_interval([b / a for a, b in zip(stores, theirs, strict=True)], 1))
    return cells


def run() -> None:
    corpus = os.environ.get("EMBERLINE_CORPUS")
    files = [Path(corpus, "pprof", name) for name in REAL_FILES] if corpus else []
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "empty.pb")
        empty.write_bytes(Pprof("samples/count cpu/nanoseconds").encode())
        for scale in (1, 10):
            files.append(Path(folder, f"generated, x{scale}"))
            files[-1].write_bytes(generated(scale))
        rows = [measure(file, empty) for file in files]
    ours = ["File", "Expanded", "Server's memory", "Stored, ms"]
    print_table([*ours, "pprof loads it, ms", "Ratio", "Its parser alone, ms", "Ratio"], rows)
