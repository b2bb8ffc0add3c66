"""A real file system that fills up: a small tmpfs, which only the server and the test can see."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness.server import Server
from harness.upload import Upload

UNSHARE = ["unshare", "--map-root-user", "--mount"]
HAS_NAMESPACES = subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
pytestmark = [pytest.mark.sqlite, pytest.mark.skipif(not HAS_NAMESPACES, reason="needs user namespaces")]


@pytest.fixture
def cramped(tmp_path):
    server = Server(tmp_path / "emberline.db")
    server.launcher = [*UNSHARE, "sh", "-ec", 'mount -t tmpfs -o size=8m none "$0"; exec "$@"', str(tmp_path)]
    with server:
        yield server


def bulky(name):
    upload = Upload("s")
    upload.series().metric("calls", {name: 1}).values("ballast", name, {os.urandom(200_000).hex(): 1})
    return upload.encode()


def post_when_there_is_room(server, body):
    deadline = time.monotonic() + 60
    while (reply := server.request("POST", "/api/v1/profiles", body)).status != 200:
        assert (reply.status, time.monotonic() < deadline) == (507, True), reply.text
        time.sleep(0.01)


def post_until_refused(server, stored):
    while (reply := server.request("POST", "/api/v1/profiles", bulky(f"f{len(stored)}"))).status == 200:
        stored[f"f{len(stored)}"] = 1
    assert (reply.status, reply.json()["error"]["code"]) == (507, "storage_full")


def test_filled_by_something_else(cramped):
    first, stored = bulky("first"), {"first": 1, "last": 1}
    cramped.post(first)
    hog = Path(f"/proc/{cramped.pid}/root{cramped.db.parent}/hog")
    with contextlib.suppress(OSError):
        hog.write_bytes(bytes(8 * 2**20))
    assert os.statvfs(hog).f_bavail == 0

    post_until_refused(cramped, stored)
    assert cramped.folded("s", "calls") == {"first": 1}
    assert cramped.post(first)["duplicate"]
    assert cramped.request("DELETE", "/api/v1/services/s").status == 507

    hog.unlink()
    cramped.post(bulky("last"))
    assert cramped.folded("s", "calls") == stored


def test_filled_by_the_server_itself(cramped):
    stored = {}
    while len(stored) < 30:  # Three quarters of the disk. On the way, the log has to give up its room.
        post_when_there_is_room(cramped, bulky(f"f{len(stored)}"))
        stored[f"f{len(stored)}"] = 1
    post_until_refused(cramped, stored)
    assert cramped.folded("s", "calls") == stored

    assert cramped.request("DELETE", "/api/v1/services/s").status == 200
    for number in range(20):
        post_when_there_is_room(cramped, bulky(f"g{number}"))
    assert cramped.folded("s", "calls") == {f"g{number}": 1 for number in range(20)}
