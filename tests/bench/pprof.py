"""Storing a pprof file, against the time that `go tool pprof` takes only to load it."""

import gzip
import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.stats import print_table, with_interval
from harness.pprof import Pprof, go_pprof
from harness.server import Server

ROUNDS = 15
PERIOD_NS = 10_000_000
REAL_FILES = ["go-cpu-compiler.pb.gz", "go-cpu-large.pb.gz"]


@dataclass
class Cost:
    seconds: float
    memory_bytes: int


def generated(scale: int) -> bytes:
    """At a scale of 1 it has about the samples, depth, locations and paths of go-cpu-large.pb.gz."""
    dice = random.Random(scale)
    profile = Pprof("samples/count cpu/nanoseconds", 1_700_000_000, 240)
    program = profile.mapping("/usr/bin/app", 0x400000, 0x40000000)
    locations = [
        profile.location(
            f"app/pkg{i // 400}.Function{i // 3}@pkg{i // 400}/a.go:{i}", mapping=program, address=i
        )
        for i in range(1, 20_000 * scale)
    ]
    stacks: list[list[int]] = [[]]
    for _ in range(20_000 * scale):
        trunk = dice.choice(stacks)[: dice.randint(8, 60)]
        stacks.append(trunk + dice.choices(locations, k=dice.randint(1, 30)))
        profile.sample(stacks[-1], 1, PERIOD_NS)
    return gzip.compress(profile.encode(), 1)


def load(pprof: str, file: Path) -> Cost:
    """A sample type that is not there stops pprof as soon as it has loaded the file, before any report."""
    command = [pprof, "-symbolize=none", "-top", "-sample_index=missing", str(file)]
    began = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        assert "must be one of: [samples cpu]" in process.stderr.read()
        usage = os.wait4(process.pid, 0)[2]
    return Cost(time.perf_counter() - began, usage.ru_maxrss * 1024)


def peak_bytes(server: Server) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) * 1024


def store(file: Path, total_ns: int) -> Cost:
    """Into a new server, which has none of the file's frames yet, and must still have it after a crash."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        before = peak_bytes(server)
        began = time.perf_counter()
        server.post(file.read_bytes(), service="s")
        cost = Cost(time.perf_counter() - began, peak_bytes(server) - before)
        server.kill()
        server.start()
        assert server.get("top", limit=1)["total"] == total_ns
        return cost


def measure(pprof: str, file: Path, empty: Path) -> list[str]:
    total_ns = int(re.findall(r"of (\d+)ns total", go_pprof("-top", "-nodecount=1", "-unit=ns", file))[0])
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(store(file, total_ns))
        whole, start_up = load(pprof, file), load(pprof, empty)
        theirs.append(Cost(whole.seconds - start_up.seconds, whole.memory_bytes - start_up.memory_bytes))
    cells = [file.name, f"{len(gzip.decompress(file.read_bytes())) / 1e6:.1f} MB"]
    for costs in (ours, theirs):
        cells.append(with_interval([cost.seconds * 1000 for cost in costs], 0))
        cells.append(f"{max(cost.memory_bytes for cost in costs) / 2**20:.0f} MiB")
    return [*cells, with_interval([b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True)], 1)]


def run() -> None:
    pprof = subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()
    corpus = os.environ.get("EMBERLINE_CORPUS")
    files = [Path(corpus, "pprof", name) for name in REAL_FILES] if corpus else []
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "empty.pb")
        empty.write_bytes(Pprof("samples/count cpu/nanoseconds").encode())
        for scale in (1, 10):
            files.append(Path(folder, f"generated, x{scale}"))
            files[-1].write_bytes(generated(scale))
        rows = [measure(pprof, file, empty) for file in files]
    print_table(["File", "Expanded", "Emberline, ms", "Memory", "pprof, ms", "Memory", "Ratio"], rows)
