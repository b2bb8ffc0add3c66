"""The same uploads and flame graphs for Emberline, Pyroscope and Parca, one server at a time."""

import argparse
import http.client
import os
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.fleet.answers import Examiner
from bench.fleet.client import CONNECTION_ERRORS, ServerError
from bench.fleet.history import DAY_MS, HOUR_MS, History, Question, Shape
from bench.fleet.program import Program
from bench.fleet.protocols import Parca, Pyroscope
from bench.fleet.servers import (
    MIB,
    Emberline,
    PyroscopeServer,
    Subject,
    emberline,
    empty_server,
    file_bytes,
    say,
)
from bench.stats import print_table

# Pyroscope holds each push until its next flush, twice a second, so it needs many connections. Parca answers
# at once, and more would only add to its memory.
PARCA_CONNECTIONS = 8
PEER_QUIET_S = 15
# A peer whose answers are nearly right keeps its times. Emberline's must be exact.
PEER_TOLERANCE = 0.01

RATE = "Uploads per CPU second"
FIRST = "Flame graph, first, ms"
REPEATED = "Flame graph, median of the rest, ms"
LOADED_RSS = "Peak RSS before any query, MiB"
RSS = "Peak RSS, MiB"
DISK = "On disk, MiB"
DATA = "On disk without logs, MiB"
ALL_FILES = "On disk with replaced blocks, MiB"
SPEED = "Uploads a second, client included"

# Which of the peers' figures is the better, and Emberline's target against it.
ROWS: dict[str, tuple[Callable[[list[float]], float], str]] = {
    RATE: (max, "5x"),
    FIRST: (min, "20x"),
    REPEATED: (min, "20x"),
    RSS: (min, "10x, and under 256 MiB"),
    DISK: (min, "2x"),
    LOADED_RSS: (min, ""),
    DATA: (min, ""),
    ALL_FILES: (min, ""),
    SPEED: (max, ""),
}


@dataclass
class Result:
    name: str
    figures: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    failure: str = ""


def questions_about(shape: Shape, count: int) -> list[Question]:
    """Most of the history, and a day of 25 hours. No two have the same ends, so none comes from a cache."""
    dice = random.Random(shape.seed)
    margin_ms = min(HOUR_MS, shape.span_ms // 10)
    ends = [shape.start_ms + shape.span_ms - dice.randrange(margin_ms) for _ in range(count)]
    return [Question.ending(until_ms, shape.span_ms - margin_ms) for until_ms in ends]


def mib(files: list[Path]) -> float:
    return sum(map(file_bytes, files)) / MIB


def measure(subject: Subject, history: History, questions: list[Question], limit_s: float) -> Result:
    """A server that fails keeps the figures that it had reached."""
    examiner = Examiner(subject.api, history, 0 if isinstance(subject, Emberline) else PEER_TOLERANCE)
    result = Result(subject.name)
    figures = result.figures
    os.sync()
    try:
        seconds, cpu_s = subject.load(history, limit_s)
        figures[RATE], figures[SPEED] = history.shape.uploads / cpu_s, history.shape.uploads / seconds
        figures[LOADED_RSS] = subject.peak_bytes() / MIB
        live = subject.live_files()
        figures[DISK], figures[ALL_FILES] = mib(live), mib(subject.files())
        figures[DATA] = mib([file for file in live if not subject.is_log(file)])
        say(f"{subject.name}: querying")
        first, *rest = (examiner.flame_graph_ms(question) for question in questions)
        figures[FIRST], figures[REPEATED] = first, statistics.median(rest)
        figures[RSS] = subject.peak_bytes() / MIB
        examiner.check_functions(questions[0])
    except (ServerError, http.client.HTTPException, *CONNECTION_ERRORS) as error:
        result.failure = f"{subject.name} FAILED: {error!r}"
        say(result.failure)
    result.errors = examiner.worst
    return result


def peers_of(options: argparse.Namespace) -> list[Subject]:
    peers: list[Subject] = []
    if options.pyroscope:
        where = options.pyroscope_pid, options.pyroscope_data
        api = Pyroscope(options.pyroscope)
        peers.append(PyroscopeServer("Pyroscope", api, *where, options.connections, PEER_QUIET_S))
    if options.parca:
        where = options.parca_pid, options.parca_data
        peers.append(Subject("Parca", Parca(options.parca), *where, PARCA_CONNECTIONS, PEER_QUIET_S))
    return peers


def row(name: str, ours: Result, peers: list[Result]) -> list[str]:
    better, target = ROWS[name]
    cells = [f"{one.figures[name]:,.1f}" if name in one.figures else "failed" for one in (ours, *peers)]
    theirs = [peer.figures[name] for peer in peers if name in peer.figures]
    lead = ""
    if target and name in ours.figures and theirs:
        ratio = ours.figures[name] / better(theirs)
        lead = f"{ratio if better is max else 1 / ratio:.1f}x"
    return [name, *cells, *([lead, target] if peers else [])]


def run(program: Program, options: argparse.Namespace) -> bool:
    span_ms = round(options.hours * HOUR_MS)
    # However short the history is, it has a release, and a tenth of the hosts are replaced.
    lives_ms = min(DAY_MS, span_ms), min(7 * DAY_MS, 10 * span_ms)
    # Pyroscope finds only data that is within a day of when it arrived, so the history ends about now.
    start_ms = (int(1000 * time.time()) - span_ms) // HOUR_MS * HOUR_MS
    shape = Shape(
        options.instances,
        span_ms,
        options.interval * 1000,
        *lives_ms,
        options.seed,
        start_ms,
        options.samples,
    )
    questions = questions_about(shape, 1 + options.queries)
    limit_s = 60 * options.load_minutes

    history = History(program, shape, questions)
    with empty_server() as server:
        ours = measure(emberline(server, options.connections), history, questions, limit_s)
    peers = [
        measure(peer, History(program, shape, questions), questions, limit_s) for peer in peers_of(options)
    ]

    size_kb = history.file_bytes / shape.uploads / 1000
    hours = (questions[0].until_ms - questions[0].from_ms) / HOUR_MS
    print(f"{shape.instances} instances, every {options.interval} s for {options.hours:g} h:", end=" ")
    print(f"{shape.uploads:,} uploads of {size_kb:.0f} kB. Each flame graph covers {hours:.3g} h.")
    print("" if peers else "No peer was named, so this is Emberline alone.\n")
    header = [
        "",
        *(one.name for one in (ours, *peers)),
        *(["Lead over the better", "Target"] if peers else []),
    ]
    print_table(header, [row(name, ours, peers) for name in ROWS])
    for one in (ours, *peers):
        errors = [f"{what} was off by {100 * share:.2g}% of the total" for what, share in one.errors.items()]
        print(one.failure or f"{one.name}: {'; '.join(errors) or 'every answer was exact'}.", end="\n\n")
    return not any(one.failure for one in (ours, *peers))
