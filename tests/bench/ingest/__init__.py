"""Durable ingest: the real server over HTTP, beside a row for each node in SQLite (baseline.c)."""

import contextlib
import os
import selectors
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.ingest.fleet import FUNCTIONS, NODES, SERVICE, Fleet, generate, without_latencies
from bench.stats import print_table, with_interval
from harness.paths import BUILD
from harness.server import Server

UPLOADS = 1_536
ROUNDS = 7
# The server can put no more uploads in a commit than are in flight; the baseline always gets this many.
IN_FLIGHT = 64


@dataclass
class Round:
    seconds: float
    file_bytes: int


def post_all(port: int, bodies: list[bytes]) -> float:
    """Seconds until the last is acknowledged. Bare sockets, because the client shares the server's cores."""
    head = b"POST /api/v1/profiles HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n"
    unsent = [head % len(body) + body for body in reversed(bodies)]
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        peers = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in unsent[:IN_FLIGHT]
        ]
        start = time.perf_counter()
        for peer in peers:
            selector.register(peer, selectors.EVENT_READ)
            peer.sendall(unsent.pop())
        while selector.get_map():
            for key, _ in selector.select():
                assert isinstance(key.fileobj, socket.socket)
                await_receipt(key.fileobj)
                if unsent:
                    key.fileobj.sendall(unsent.pop())
                else:
                    selector.unregister(key.fileobj)
        return time.perf_counter() - start


def await_receipt(peer: socket.socket) -> None:
    reply = b""
    while not reply.endswith(b"}\n") and (more := peer.recv(4096)):
        reply += more
    assert reply.startswith(b"HTTP/1.1 200"), reply


def run_server(fleet: Fleet, db: Path) -> Round:
    with Server(db) as server:
        seconds = post_all(server.port, fleet.bodies)
        # The totals are read after a crash, so they show what the acknowledgements were worth.
        server.kill()
        server.start()
        for metric, expected in fleet.expected.items():
            rows = server.get("top", service=SERVICE, metric=metric, limit=FUNCTIONS)["functions"]
            assert {row["name"]: row["self"] for row in rows if row["self"]} == expected, metric
    return Round(seconds, db.stat().st_size)


def run_baseline(fleet: Fleet, files: list[Path], db: Path) -> Round:
    command = [BUILD / "tests/bench/ingest/ingest_baseline", db, str(IN_FLIGHT), *files]
    seconds = float(subprocess.check_output(list(map(str, command))))
    sums = ", ".join(f"sum({metric})" for metric in fleet.expected)
    with contextlib.closing(sqlite3.connect(db)) as connection:
        query = f"SELECT symbol, {sums} FROM nodes JOIN frames ON frames.id = frame_id GROUP BY frame_id"
        rows = connection.execute(query).fetchall()
    for column, (metric, expected) in enumerate(fleet.expected.items(), 1):
        assert {row[0]: row[column] for row in rows if row[column]} == expected, metric
    return Round(seconds, db.stat().st_size)


def cells(rounds: list[Round]) -> list[str]:
    size_kb = statistics.median(one.file_bytes for one in rounds) / UPLOADS / 1000
    return [with_interval([UPLOADS / one.seconds for one in rounds], 0), f"{size_kb:.0f} kB"]


def compare(name: str, fleet: Fleet) -> list[str]:
    ours, theirs = [], []
    # Not in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        files = [Path(folder, f"{index}.ember") for index in range(UPLOADS)]
        for file, body in zip(files, fleet.bodies, strict=True):
            file.write_bytes(body)
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                # Neither side should wait for the disk to take what the step before left behind.
                os.sync()
                ours.append(run_server(fleet, Path(scratch, "emberline.db")))
                os.sync()
                theirs.append(run_baseline(fleet, files, Path(scratch, "baseline.db")))
    ratios = [slow.seconds / fast.seconds for fast, slow in zip(ours, theirs, strict=True)]
    upload_kb = statistics.mean(map(len, fleet.bodies)) / 1000
    return [f"{name} ({upload_kb:.0f} kB)", *cells(ours), *cells(theirs), with_interval(ratios, 1, "x")]


def run() -> None:
    fleet = generate(UPLOADS)
    print(f"{UPLOADS} uploads of {NODES} nodes, {IN_FLIGHT} at a time; medians of {ROUNDS} paired rounds.")
    print("Emberline's time includes HTTP, decoding and the client. The baseline's is storing alone.\n")
    print_table(
        ["Each upload", "Emberline, uploads/s", "on disk", "Row per node, uploads/s", "on disk", "Ratio"],
        [
            compare("counts and times", without_latencies(fleet)),
            compare("with a latency histogram on every node", fleet),
        ],
    )
