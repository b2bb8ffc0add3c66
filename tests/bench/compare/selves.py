"""How often /compare cries wolf, with real agents on this machine, and whether it finds what is there."""

import itertools
import tempfile
from pathlib import Path

from bench.stats import print_table
from harness.profiled import profile
from harness.regressions import requests_program
from harness.server import Server

RUN_MS, REQUESTS_PER_S = 600, 600
TURNS = 4
SELVES = 15  # Their pairs are 105 comparisons.


def run_as(server: Server, label: str, program: Path, rate: int = REQUESTS_PER_S, turns: int = 1) -> None:
    profile(server, program, turns * RUN_MS, rate, EMBERLINE_LABELS=f"run={label}", EMBERLINE_RATE="250")


def row(server: Server, name: str, pairs: list[tuple[str, str]], target: str) -> list[str]:
    def alarms(**by: str) -> str:
        replies = (server.get("compare", base_match=f"run={a}", match=f"run={b}", **by) for a, b in pairs)
        return f"{sum(reply['outcome'] == 'changed' for reply in replies)} of {len(pairs)}"

    return [name, alarms(basis="second"), alarms(per="handle_request"), target]


def run() -> None:
    usual, regressed = requests_program(False), requests_program(True)
    taking_turns, one_by_one = ([f"{kind}-{i}" for i in range(SELVES)] for kind in ("turn", "alone"))
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        for _ in range(TURNS):
            for label in taking_turns:
                run_as(server, label, usual)
            run_as(server, "doubled", usual, 2 * REQUESTS_PER_S)
            run_as(server, "regressed", regressed)
        for label in one_by_one:
            run_as(server, label, usual, turns=TURNS)
        rows = [
            row(
                server,
                "A build with itself, in turns",
                list(itertools.combinations(taking_turns, 2)),
                "5% or less",
            ),
            row(
                server,
                "The same, one run after another",
                list(itertools.combinations(one_by_one, 2)),
                "5% or less",
            ),
            row(server, "Doubled traffic", [(each, "doubled") for each in taking_turns], "none, per call"),
            row(server, "The regressed build", [(each, "regressed") for each in taking_turns], "all"),
        ]
    print_table(["Comparisons with anything significant", "Per second", "Per call", "Target"], rows)
