"""The CPU time that the agent adds to a switch between fibers, and to a fiber's life."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.stats import print_table, with_interval
from bench.workloads import run_plain, run_service
from harness.programs import INSTRUMENT, SHARED, build
from harness.server import Server

ROUNDS = 7
PINNED = {"EMBERLINE_COUNT": "main;schedule;serve;descend;wait_io"}


@dataclass(frozen=True)
class Case:
    name: str
    fibers: int
    depth: int
    turns: int
    lives: int = 1

    def arguments(self, scale: int) -> list[int]:
        turns, lives = (self.turns * scale, 1) if self.turns else (0, self.lives * scale)
        return [self.fibers, self.depth, turns, lives]

    @property
    def events(self) -> int:
        return self.fibers * (2 * self.turns or self.lives)


CASES = [
    Case("A switch and a call: 2 fibers, 3 calls deep", 2, 3, 100_000),
    Case("The same, 30 calls deep", 2, 30, 100_000),
    Case("The same, 10,000 fibers, 3 calls deep", 10_000, 3, 20),
    Case("A fiber's whole life, on a stack that is reused", 100, 3, 0, 2000),
]


def added_ns(case: Case, plain: Path, program: Path, server: Server, variables: dict[str, str]) -> float:
    """From the difference between a long run and a short one, which leaves out the agent's start and end."""

    def added_s(scale: int) -> float:
        run, seen = run_service([program, *case.arguments(scale)], server, **variables)
        assert seen.paths("unwinds") == {}
        return run.cpu_s - run_plain([plain, *case.arguments(scale)]).cpu_s

    return (added_s(4) - added_s(1)) * 1e9 / (3 * case.events)


def run() -> None:
    flags = ("-O2", "-fno-ipa-cp", "-falign-functions=64")
    plain = build("fiber_costs.c", "gcc", flags, ())
    ways = [
        (build("fiber_costs.c", "gcc", (*flags, *INSTRUMENT), SHARED), {}),
        (build("fiber_costs.c", "gcc", flags, ("-Wl,--no-as-needed", *SHARED)), PINNED),
    ]
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        rows = [
            [case.name]
            + [
                with_interval([added_ns(case, plain, program, server, variables) for _ in range(ROUNDS)], 0)
                for program, variables in ways
            ]
            for case in CASES
        ]
    print_table(["Added ns", "gcc's hooks", "Patches"], rows)
