"""`emberline backup`."""

import resource
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness.server import EMBERLINE, Server

pytestmark = pytest.mark.sqlite


def backup(db, file, **options):
    command = [EMBERLINE, "backup", "--db", db, file]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("backups")


def test_a_copy_under_load_is_one_instant(server, folder):
    def post(client):
        for number in range(40):
            server.post(f"{client};{number} 1\n".encode(), service="s")
            acknowledged.add(f"{client};{number}")
            if (client, number) == ("a", 10):
                copying.append(
                    (set(acknowledged), pool.submit(backup, server.db, "file:copy", cwd=folder, umask=0))
                )

    acknowledged, copying = set(), []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, "abc"))
    ((before, command),) = copying
    assert (command.result().returncode, command.result().stderr) == (0, "")
    (file,) = folder.iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == ("file:copy", 0o600)

    with Server(file) as restored:
        copied = restored.folded("s", "samples")
        assert before <= set(copied)
        for client in "abc":
            count = sum(path.startswith(client) for path in copied)
            assert all(copied[f"{client};{number}"] == 1 for number in range(count))
        assert restored.post(b"a;0 1\n", service="t")
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA auto_vacuum").fetchall() == [(2,)]  # So it can still shrink.


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_the_server_need_not_be_running(server, folder, end):
    server.post(b"f 1\n", service="s")
    end(server)
    assert backup(server.db, folder / "copy").returncode == 0
    assert (list(server.db.parent.iterdir()), list(folder.iterdir())) == ([server.db], [folder / "copy"])
    with Server(folder / "copy") as restored:
        assert restored.folded("s", "samples") == {"f": 1}


def test_failures_leave_nothing(idle_server, folder):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    (folder / "notes").write_text("mine")
    (folder / "link").symlink_to("nowhere")
    for db, file, cause, limit in [
        (idle_server.db, "notes", "it exists", None),
        (idle_server.db, "link", "it exists", None),
        (idle_server.db, "no/folder", "No such file", None),
        (idle_server.db, "copy", "full", small_files),
        ("missing.db", "copy", "--db", None),
        ("notes", "copy", "not an Emberline database", None),
    ]:
        result = backup(db, file, cwd=folder, preexec_fn=limit)
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
        assert sorted(path.name for path in folder.iterdir()) == ["link", "notes"]
    assert (folder / "notes").read_text() == "mine"


@pytest.mark.parametrize("interruption", ["signal", "rival"])
def test_an_interrupted_copy(server, folder, interruption):
    """A lock on the database keeps the command waiting, with its file begun."""
    server.stop()
    with closing(sqlite3.connect(server.db)) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        command = subprocess.Popen([EMBERLINE, "backup", "--db", server.db, folder / "copy"])
        while not any(folder.iterdir()):
            assert command.poll() is None
            time.sleep(0.002)
        if interruption == "signal":
            command.terminate()
        else:
            (folder / "copy").write_text("mine")
    left = {"signal": (-signal.SIGTERM, []), "rival": (1, ["mine"])}[interruption]
    assert (command.wait(60), [file.read_text() for file in folder.iterdir()]) == left
