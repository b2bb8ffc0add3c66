"""Looks into a server's file."""

import contextlib
import sqlite3
import time

from harness.server import Server

NO_ROLLUPS = "DELETE FROM rollups; DELETE FROM rollup_blobs; DELETE FROM stale_rollups"
NO_UPLOADS = "DELETE FROM vectors; DELETE FROM series; DELETE FROM uploads"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def select(server, sql):
    with contextlib.closing(sqlite3.connect(f"file:{server.db}?mode=ro", uri=True)) as db:
        return [row[0] for row in db.execute(sql)]


def rolled_levels(server):
    return set(select(server, "SELECT level FROM rollups WHERE state = 1"))


def altered_copy(server, script):
    """A server, not yet started, on a copy of the file that the script has changed."""
    copy = server.db.with_name(f"copy-{time.monotonic_ns()}.db")
    with (
        contextlib.closing(sqlite3.connect(f"file:{server.db}?mode=ro", uri=True)) as original,
        contextlib.closing(sqlite3.connect(copy)) as db,
    ):
        original.backup(db)
        db.executescript(script)
    return Server(copy)
