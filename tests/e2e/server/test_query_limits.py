"""A query that costs too much is refused, and queries never keep an upload out."""

import contextlib
import http.client
import os
import signal

import pytest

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
