"""Attaches to busy programs and leaves, again and again, and finds the longest pause of a thread."""

import os
import re
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

from bench.stats import print_table
from harness import attach, programs
from harness.server import EMBERLINE
from harness.stock import loads
from harness.stock.stage import stage

ROUNDS = 1000


@dataclass
class Host:
    pid: int
    work: Callable[[], int]  # a short turn of load, all of which must succeed; returns how many requests


@contextmanager
def redis() -> Iterator[Host]:
    with stage(0) as place, loads.redis_server(place) as access:
        requests = 20000

        def work() -> int:
            place.tool(*f"redis-benchmark {access} -q -c 4 -n {requests} -r 5000 -t set,get".split())
            return 2 * requests

        yield Host(place.pid, work)
        assert place.tool("redis-cli", *access.split(), "info", "errorstats").strip() == "# Errorstats"
        os.kill(place.pid, signal.SIGTERM)
    assert place.status == 0


@contextmanager
def postgres() -> Iterator[Host]:
    with stage(0) as place, loads.postgres_server(place) as client:

        def work() -> int:
            report = client("pgbench", "--no-vacuum", "--client=2", "--time=5")
            found = re.search(r"actually processed: (\d+)\nnumber of failed transactions: 0 ", report)
            assert found, report
            return int(found[1])

        yield Host(place.pid, work)
        assert client("psql", "-XAtc", loads.BOOKS_BALANCE) == "t\n"
        assert re.findall(r".*(?:ERROR|FATAL|PANIC).*", place.stderr) == []
    assert place.status == 0


@contextmanager
def churn() -> Iterator[Host]:
    with attach.running(attach.program("churn"), attach.library("guest"), "3") as host:

        def work() -> int:
            time.sleep(0.1)
            assert host.ask() == "going round"
            return 1

        yield Host(host.pid, work)


def visit(pid: int, uploads: str) -> list[float]:
    """Returns the pauses that it has told of: none if the process has not taken the recorder."""
    run = programs.run(
        [EMBERLINE, "attach", "--for", "15ms", "--rate", "1000", pid], {"EMBERLINE_OUTPUT": uploads}
    )
    assert run.status == 0, run
    return attach.pauses_ms(run.stderr) if "attach: attached to " in run.stderr else []


def footprint(pid: int) -> tuple[int, int]:
    """Its mappings and descriptors, apart from those that come and go."""
    return min((len(attach.mappings(pid)), len(os.listdir(f"/proc/{pid}/fd"))) for _ in range(50))


def measure(name: str, host: Host) -> list[str]:
    is_over = Event()

    def load() -> int:
        requests = 0
        while not is_over.is_set():
            requests += host.work()
        return requests

    with ThreadPoolExecutor() as pool, tempfile.TemporaryDirectory() as uploads:
        requests = pool.submit(load)
        try:
            rounds = [visit(host.pid, uploads) for _ in range(10)]
            early = footprint(host.pid)
            rounds += [visit(host.pid, uploads) for _ in range(ROUNDS - len(rounds))]
            late = footprint(host.pid)
        finally:
            is_over.set()
        pauses_ms = sorted(max(pauses) for pauses in rounds if pauses)
        figures = [statistics.median(pauses_ms), pauses_ms[len(pauses_ms) * 99 // 100], pauses_ms[-1]]
        return [
            name,
            f"{len(pauses_ms):,} of {len(rounds):,}",
            f"{sum(len(pauses) > 1 for pauses in rounds):,}",
            f"{requests.result():,}",
            *(f"{ms:.1f} ms" for ms in figures),
            *(f"{after - before:+}" for before, after in zip(early, late, strict=True)),
        ]


def run() -> None:
    rows = []
    for name, start in {"Redis": redis, "PostgreSQL": postgres, "malloc, dlopen and fork": churn}.items():
        with start() as host:
            rows.append(measure(name, host))
    header = [
        "Host",
        "Rounds with the recorder",
        "In workers too",
        "Requests, none failed",
        "Median pause",
        "99th percentile",
    ]
    print_table([*header, "Longest", "Mappings gained", "Descriptors gained"], rows)
