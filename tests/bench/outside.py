"""What sampling from outside costs, and how far its shares are from those of `perf record`."""

import itertools
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.stats import added_percents, print_table, with_interval
from bench.workloads import DUKTAPE, run_plain
from harness import programs
from harness.launcher import command_for
from harness.profiled import Profile
from harness.server import Server

ROUNDS = 7

Command = Sequence[object]


@dataclass
class Bench:
    server: Server
    folder: Path
    runs: "itertools.count[int]" = field(default_factory=itertools.count)

    def profile(
        self, command: Command, before: Command = (), options: Command = ()
    ) -> tuple[Profile, programs.Run]:
        seen = Profile(self.server, f"run-{next(self.runs)}")
        run = run_plain([*before, *command_for(self.server.url, seen.service)[:-1], *options, *command])
        assert "sampled from outside" in run.stderr
        assert seen.under("[truncated]") + seen.under("[unsampled]") < 0.3e9 * seen.hosts_cpu_s()
        return seen, run


def workloads(bench: Bench) -> dict[str, Command]:
    duktape = DUKTAPE.build("gcc", [], ["-static"])
    switching = programs.build("outside/switching.c", flags=["-O2"], libraries=["-static"])
    commands: dict[str, Command] = {
        "Duktape, static": DUKTAPE.command(duktape, 1, 6 * DUKTAPE.size),
        "Only context switches": [switching, 1_000_000],
    }
    if shutil.which("go"):
        subprocess.run(["go", "build", "-o", bench.folder / "gofmt", "cmd/gofmt"], check=True)
        root = Path(run_plain(["go", "env", "GOROOT"]).stdout.strip())
        commands["gofmt"] = [bench.folder / "gofmt", "-l", *[root / "src/cmd/compile/internal/ssa"] * 3]
    return commands


def largest_difference(bench: Bench, command: Command) -> float:
    """In points, between the two shares of any of the program's functions in one run."""
    data = bench.folder / "perf.data"
    seen, _ = bench.profile(
        command,
        ["perf", "record", "-q", "-e", "task-clock", "-F", 997, "-o", data],
        ["--kernel", "--rate", 1000],
    )
    name = Path(str(command[0])).name
    report = ["perf", "report", "-i", data, "--stdio", "-n", "--sort", "comm,sym", "--comms", name]
    rows = re.findall(r"% +(\d+) +(?:\S+ +)?\[(.)\] (.+?) *$", run_plain(report).stdout, re.M)
    total = sum(int(count) for count, _, _ in rows)
    theirs: defaultdict[str, float] = defaultdict(float)
    for count, mode, symbol in rows:
        if mode == ".":
            theirs[re.sub(r"(\.(isra|constprop|part)\.\d+|\.cold)+$", "", symbol)] += int(count) / total
    ours = {function: ns / 1e9 / seen.hosts_cpu_s() for function, ns in seen.functions("cpu").items()}
    return 100 * max(abs(share - ours.get(function, 0)) for function, share in theirs.items())


def measure(bench: Bench, command: Command) -> list[str]:
    alone, hosts, collectors = [], [], []
    for _ in range(ROUNDS):
        alone.append(run_plain(command).cpu_s)
        seen, _ = bench.profile(command)
        hosts.append(seen.hosts_cpu_s())
        collectors.append(seen.under("[emberline]") / 1e7 / hosts[-1])
    return [
        with_interval(alone, 1, " s"),
        with_interval(added_percents(hosts, alone), 1, "%"),
        with_interval(collectors, 2, "%"),
        f"{largest_difference(bench, command):.1f} points" if shutil.which("perf") else "",
    ]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        bench = Bench(server, Path(folder))
        rows = [[name, *measure(bench, command)] for name, command in workloads(bench).items()]
        print_table(["Program", "CPU alone", "Added in the host", "Collector", "Furthest from perf"], rows)
