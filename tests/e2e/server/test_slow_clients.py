"""Slow or idle clients cannot use up the server."""

import contextlib
import resource
import select
import socket
import sqlite3
import time

import pytest

from harness.server import Server

POST = "POST /api/v1/profiles?service=s HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n"
LINE = b"main;work 1\n"


def connect(stack, server, opening=""):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=30))
    connection.sendall(opening.encode())
    return connection


def peek(connection):
    """What has arrived of a reply, after a moment."""
    poll = select.poll()
    poll.register(connection, select.POLLIN | select.POLLRDHUP)
    return connection.recv(4096, socket.MSG_PEEK) if poll.poll(20) else b""


def test_idle_connections_give_way_and_an_upload_does_not(tmp_path):
    server = Server(tmp_path / "emberline.db")
    server.launcher = ["prlimit", "--nofile=128"]
    with server, contextlib.ExitStack() as stack:
        uploading = connect(stack, server, POST.format(len(LINE)))
        server.get("services")
        for _ in range(300):
            connect(stack, server, "GET /healthz HT")
        began = time.monotonic()
        server.get("services")
        assert time.monotonic() - began < 9, "it was answered only when the others had timed out"
        uploading.sendall(LINE)
        assert uploading.recv(100).startswith(b"HTTP/1.1 200")


def test_a_crowd_keeps_no_more_connections_than_memory_allows(server):
    with contextlib.ExitStack() as stack:
        opening = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
        replies = [connect(stack, server, opening).recv(4096) for _ in range(520)]
    assert all(reply.startswith(b"HTTP/1.1 200") for reply in replies)
    assert [b"Connection: close" in reply for reply in replies] == [False] * 512 + [True] * 8


@pytest.mark.sqlite
def test_a_backlog_of_uploads_turns_the_next_away(server):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as stack:
        with contextlib.closing(sqlite3.connect(server.db, isolation_level=None)) as obstacle:
            obstacle.execute("BEGIN IMMEDIATE")
            waiting = [connect(stack, server, POST.format(len(LINE)) + LINE.decode()) for _ in range(4096)]
            # The server gives up on a locked file after a while, and so may have made room.
            while b"too many uploads" not in (reply := peek(waiting[-1])):
                waiting.append(connect(stack, server, POST.format(len(LINE)) + LINE.decode()))
        assert reply.startswith(b"HTTP/1.1 503")
        assert b"Retry-After: 1" in reply
        stored = sum(connection.recv(4096).startswith(b"HTTP/1.1 200") for connection in waiting)
    assert server.get("top")["total"] == stored > 3000


def test_trickles_are_ended_and_a_steady_upload_is_not(server):
    piece, pieces = LINE * 2000, 48
    with contextlib.ExitStack() as stack:
        steady = connect(stack, server, POST.format(len(piece) * pieces))
        trickles = [
            connect(stack, server, "GET / HTTP/1.1\r\nX-Slow: "),
            connect(stack, server, POST.format(999)),
        ]
        for _ in range(pieces):
            steady.sendall(piece)
            for trickle in trickles:
                with contextlib.suppress(ConnectionError):
                    trickle.sendall(b"a")
            time.sleep(0.25)
        assert steady.recv(100).startswith(b"HTTP/1.1 200")
        for trickle in trickles:
            assert select.select([trickle], [], [], 20)[0]
            with contextlib.suppress(ConnectionError):
                assert trickle.recv(100) == b""
    assert server.get("top")["total"] == 2000 * pieces
