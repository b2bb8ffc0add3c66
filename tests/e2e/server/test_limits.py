"""A query or an upload that costs too much is refused, and queries never keep an upload out."""

import contextlib
import gzip
import http.client
import os
import re
import signal
from pathlib import Path

import pytest

from harness import programs
from harness.server import Server

WIDE = "".join(f"main;f{i % 200};g{i // 200} 1\n" for i in range(40_000)).encode()


def serving(tmp_path, *options):
    server = Server(tmp_path / "emberline.db")
    server.options = list(options)
    return server


@pytest.mark.parametrize("endpoint", ["top", "flamegraph", "export"])
def test_memory(tmp_path, refusal, endpoint):
    with serving(tmp_path, "--query-memory", "2M") as server:
        server.post(WIDE, service="s", labels="size=large")
        server.post(b"main 1\n", service="s", labels="size=small")
        error = refusal(server.text, endpoint)
        assert (error.status, error.code) == (422, "too_costly")
        assert "limit of 2 MiB; narrow it" in error.message
        assert "main" in server.text(endpoint, match="size=small")


def test_an_upload_gets_its_share_of_the_memory(tmp_path, refusal):
    long_names = "".join(f"main;{i:0400} 1\n" for i in range(50_000)).encode()
    many_names = "".join(f"f{i} 1\n" for i in range(200_000)).encode()
    with serving(tmp_path, "--memory", "32M") as server:
        for body, limit in [(gzip.compress(long_names, 1), "16 MiB"), (many_names, "32 MiB")]:
            error = refusal(server.post, body, service="s")
            assert error.status == 413
            assert f"limit of {limit}" in error.message
        too_long = server.request("POST", "/api/v1/profiles", headers={"Content-Length": str(9 << 20)})
        assert "limit of 8 MiB" in too_long.text
        server.post(WIDE, service="s")
        assert server.get("top")["total"] == 40_000


@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer holds on to freed memory")
def test_many_services_stay_within_the_memory(tmp_path):
    body = "".join(f"main;{i:02000} 1\n" for i in range(1000)).encode()
    with serving(tmp_path, "--memory", "32M") as server:
        for service in range(80):
            server.post(body, service=f"s{service}")
        peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        assert int(peak_kib) << 10 < 80 * len(body) / 2
        assert server.get("top", service="s0")["total"] == 1000


def test_time(tmp_path, refusal):
    with serving(tmp_path, "--query-time", "1ms") as server:
        for copy in range(10):
            server.post(WIDE, service="s", from_=1_700_000_000 + 3600 * copy)
        assert "longer than the limit of 0.001 s; narrow it" in refusal(server.get, "top").message


def test_a_flood_of_queries_is_shed_and_an_upload_gets_through(server):
    server.post(WIDE, service="s")
    with contextlib.ExitStack() as stack:
        # Stopped, it finds them all waiting at once.
        os.kill(server.pid, signal.SIGSTOP)
        try:
            connections = [
                http.client.HTTPConnection("127.0.0.1", server.port, timeout=120) for _ in range(700)
            ]
            for connection in connections:
                stack.callback(connection.close)
                connection.request("GET", "/api/v1/top?service=s&limit=1")
        finally:
            os.kill(server.pid, signal.SIGCONT)
        server.post(b"main 1\n", service="meanwhile")
        replies = [connection.getresponse() for connection in connections]
        assert {(reply.status, reply.getheader("Retry-After")) for reply in replies} == {
            (200, None),
            (503, "1"),
        }
    assert server.get("top", service="s")["total"] == 40_000
