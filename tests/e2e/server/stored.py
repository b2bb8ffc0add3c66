"""Looks into a server's database."""

import contextlib
import sqlite3
import time

from harness import clocks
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


def edit(path, script):
    """A page that SQLite alone has changed fails its checksum, so a vacuum removes them all."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(f"{script}; VACUUM")


def store_in_the_future(server, bodies):
    """Through the same server with its clock a year ahead. It is left stopped."""
    server.stop()
    server.launcher = clocks.launcher("+365d")
    with server:
        for body in bodies:
            server.post(body)
    server.launcher = []


def rolled_levels(server):
    if server.clickhouse:
        return set(map(int, server.sql("SELECT level FROM rollups WHERE is_whole = 1")))
    return set(select(server, "SELECT level FROM rollups WHERE state = 1"))


def count_vectors(server, level):
    """Of metrics, in the rollups of one level."""
    if server.clickhouse:
        whole = f"SELECT id FROM rollups WHERE level = {level} AND is_whole = 1"
        return int(server.sql(f"SELECT count() FROM blobs WHERE content > 0 AND origin IN ({whole})")[0])
    whole = f"SELECT id FROM rollups WHERE level = {level} AND state = 1"
    return select(server, f"SELECT count(*) FROM rollup_blobs WHERE content > 0 AND rollup_id IN ({whole})")[
        0
    ]


def altered_copy(server, script):
    """A server, not yet started, on a copy of the database that the script has changed."""
    copy = server.db.with_name(f"copy-{time.monotonic_ns()}.db")
    if server.clickhouse:
        other = Server(copy)
        server.sql(f"CREATE DATABASE {other.database}")
        for table in server.sql("SHOW TABLES"):
            other.sql(f"CREATE TABLE {table} AS {server.database}.{table}")
            if f"DELETE FROM {table};" not in f"{script};":
                other.sql(f"INSERT INTO {table} SELECT * FROM {server.database}.{table}")
        return other
    with (
        contextlib.closing(sqlite3.connect(f"file:{server.db}?mode=ro", uri=True)) as original,
        contextlib.closing(sqlite3.connect(copy)) as db,
    ):
        original.backup(db)
    edit(copy, script)
    return Server(copy)
