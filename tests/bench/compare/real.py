"""Incidents in running programs, under `emberline run` at its default interval and rate."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.compare.score import Score
from harness import programs
from harness.incidents import Incident
from harness.server import EMBERLINE, Server

SIDE_S = 240
COPIES = 3
BENCHMARKS, RUNS, REQUESTS = 10, 5, 3000
SPIKES = {"A spike for 15% of the range": (300, 336), "A spike for 60% of the range": (270, 414)}


def build(*flags: str) -> Path:
    return programs.build("incidents.c", flags=["-O2", *flags], libraries=[])


def launch(server: Server, service: str, command: list[object], *options: str) -> None:
    run = programs.run(
        [EMBERLINE, "run", "--url", server.url, "--service", service, *options, "--", *command],
        {},
        timeout_s=600,
    )
    assert run.status == 0, run.stderr


def run_services(server: Server, score: Score) -> None:
    """All at once. The quiet copies serve as the stable version too."""
    plots: dict[str, list[object]] = {kind: ["spike", *span] for kind, span in SPIKES.items()}
    plots |= {
        "A ramp": ["ramp", SIDE_S, 2 * SIDE_S],
        "A leak": ["leak", 0, 2 * SIDE_S],
        "Quiet": ["spike", 0, 0],
    }
    program, start_s = build(), time.time()
    with ThreadPoolExecutor(len(plots) * COPIES) as pool:
        runs = [
            pool.submit(
                launch, server, f"{kind} {copy}", [program, plot[0], 2 * SIDE_S + 15, *plot[1:]], "--heap"
            )
            for kind, plot in plots.items()
            for copy in range(COPIES)
        ]
    for each in runs:
        each.result()

    middle_s = start_s + SIDE_S
    halves: dict[str, object] = {
        "base_from": start_s,
        "base_until": middle_s,
        "from_": middle_s,
        "until": middle_s + SIDE_S,
    }
    for copy in range(COPIES):
        quiet: dict[str, object] = {"service": f"Quiet {copy}"}
        for kind in [kind for kind in plots if kind != "Quiet"]:
            query = halves | {"metric": "inuse_space" if kind == "A leak" else "cpu"}
            span_s = (start_s + SPIKES[kind][0], start_s + SPIKES[kind][1]) if kind in SPIKES else None
            cause = "remember" if kind == "A leak" else "checksum"
            score.add(kind, Incident(query | {"service": f"{kind} {copy}"}, cause, span_s), True)
            score.add(kind, Incident(query | quiet, ""), False)
        # All through this range, the longer spike is a version that costs more.
        canary: dict[str, object] = {
            "from_": start_s + 280,
            "until": start_s + 400,
            "base_service": f"Quiet {(copy + 1) % COPIES}",
        }
        score.add(
            "A canary",
            Incident(canary | {"service": f"A spike for 60% of the range {copy}"}, "checksum"),
            True,
        )
        score.add("A canary", Incident(canary | quiet, ""), False)


def run_benchmarks(server: Server, score: Score) -> None:
    builds = {"main": build(), "slow": build("-DSLOW=2"), "renamed": build("-Dchecksum=digest")}
    for number in range(BENCHMARKS):
        service = f"benchmark {number}"
        for _ in range(RUNS):
            for name, program in builds.items():
                launch(server, service, [program, "busy", REQUESTS], "--label", f"build_of={name}")
        for name in ("slow", "renamed"):
            query: dict[str, object] = {
                "service": service,
                "base_match": "build_of=main",
                "match": f"build_of={name}",
            }
            score.add(
                "Whole runs, twice as slow or renamed", Incident(query, "handle_request"), name == "slow"
            )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        score = Score(server)
        run_services(server, score)
        run_benchmarks(server, score)
        score.print("Real agents")
