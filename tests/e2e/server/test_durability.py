"""What is acknowledged is kept, once, whatever happens to the process or the disk."""

import contextlib
import http.client
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from stored import edit

from harness.server import EMBERLINE, ApiError
from harness.upload import Upload


def numbered(number):
    """Each adds a path, so that the dictionary has to survive too."""
    upload = Upload("s", 1_700_000_000 + number)
    upload.series().metric("calls", {"main": 1, f"main;f{number}": 1})
    return upload.encode()


def assert_holds_exactly(server, numbers):
    assert server.folded("s", "calls") == {"main": len(numbers)} | {f"main;f{n}": 1 for n in numbers}


def post_until_ended(server, bodies, end):
    """Posts from many threads, and calls `end` in the thick of it. Returns what was acknowledged."""
    acknowledged, under_way = set(), threading.Event()

    def post(number):
        with contextlib.suppress(OSError, http.client.HTTPException, ApiError):
            server.post(bodies[number])
            acknowledged.add(number)
        if len(acknowledged) >= len(bodies) // 4:
            under_way.set()

    with ThreadPoolExecutor(16) as pool:
        pool.map(post, bodies)
        assert under_way.wait(60)
        end()
    return acknowledged


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_ending_under_load(server, how):
    for batch in range(3):
        bodies = {number: numbered(number) for number in range(100 * batch, 100 * batch + 100)}
        acknowledged = post_until_ended(
            server, bodies, server.kill if how == signal.SIGKILL else lambda: server.stop(how)
        )
        server.start()
        stored = {number for number, body in bodies.items() if server.post(body)["duplicate"]}
        # Only a crash may store an upload without saying so.
        assert acknowledged <= stored if how == signal.SIGKILL else acknowledged == stored
    assert_holds_exactly(server, range(300))


def test_simultaneous_retries_count_once(server):
    with ThreadPoolExecutor(16) as pool:
        receipts = list(pool.map(server.post, [numbered(0)] * 32))
    assert sum(not receipt["duplicate"] for receipt in receipts) == 1
    assert len({(receipt["id"], receipt["url"]) for receipt in receipts}) == 1
    assert_holds_exactly(server, [0])


def test_an_id_belongs_to_its_service(server):
    body = numbered(0)
    assert [server.post(body, service=name)["duplicate"] for name in "aba"] == [False, False, True]


@pytest.mark.sqlite
def test_failed_write_stores_nothing_and_recovers(server, refusal):
    server.post(numbered(0))
    unlimited = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    log_size = Path(f"{server.db}-wal").stat().st_size
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (log_size, unlimited[1]))
    for number in (1, 2):
        assert refusal(server.post, numbered(number)).status == 507
    assert_holds_exactly(server, [0])

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, unlimited)
    for number in (3, 1):
        server.post(numbered(number))
    assert_holds_exactly(server, [0, 1, 3])


@pytest.mark.sqlite
def test_a_clean_stop_leaves_one_private_file(server):
    server.post(numbered(0))
    server.get("top")
    server.stop()
    assert list(server.db.parent.iterdir()) == [server.db]
    assert server.db.stat().st_mode & 0o077 == 0
    with contextlib.closing(sqlite3.connect(server.db)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def run_sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def assert_refused_untouched(db, cause):
    def contents():
        return {
            file.name: file.read_bytes() for file in db.parent.iterdir() if not file.name.endswith("-shm")
        }

    before = contents()
    command = [EMBERLINE, "serve", "--listen", "127.0.0.1:0", "--db", db]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert contents() == before


@pytest.mark.sqlite
def test_foreign_files_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database\n")
    run_sql(tmp_path / "other.db", "PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
    for name in ("notes.txt", "other.db"):
        assert_refused_untouched(tmp_path / name, "not an Emberline database")


@pytest.mark.sqlite
def test_newer_format_is_refused(server, tmp_path_factory):
    server.stop()
    # As a newer server would leave it by crashing: the new version is only in the log.
    crashed = tmp_path_factory.mktemp("crashed")
    with contextlib.closing(sqlite3.connect(server.db)) as db:
        db.execute("PRAGMA user_version = 1000")
        shutil.copytree(server.db.parent, crashed, dirs_exist_ok=True)
    for path in (server.db, crashed / server.db.name):
        assert_refused_untouched(path, "format 1000")


@pytest.mark.sqlite
def test_a_file_in_use_is_refused(server):
    assert_refused_untouched(server.db, "another server has it open")


@pytest.mark.parametrize("table", ["vectors", "dictionary_chunks"])
@pytest.mark.sqlite
def test_damage_from_before_a_file_had_checksums_is_an_error(server, refusal, table):
    server.post(numbered(0))
    server.stop()
    with contextlib.closing(sqlite3.connect(server.db)) as db, db:
        data = bytearray(db.execute(f"SELECT data FROM {table}").fetchone()[0])
        data[-6] ^= 2
        db.execute(f"UPDATE {table} SET data = ?", [data])
    edit(server.db, "")
    server.start()
    error = refusal(server.get, "top")
    assert (error.status, "damaged" in error.message) == (500, True)
