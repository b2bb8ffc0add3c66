"""`emberline run` as the relay of schema/relay.h, with the tests in the agents' part."""

import os
import re
import resource
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import programs
from harness.gateway import gateway
from harness.launcher import link_selection
from harness.profiled import wait_until
from harness.upload import Upload

MIB = 1 << 20


def upload(calls=1, start_s=None, **labels):
    made = Upload("shop", start_s, duration_s=0, labels={"host": socket.gethostname()} | labels)
    made.series().metric("calls", {"main": calls})
    return made.encode()


def saved_files(launcher):
    return sorted(path.read_bytes() for path in launcher.folder.glob("emberline-*/*"))


def is_hung_up_on(peer):
    with suppress(ConnectionResetError):
        return peer.recv(1) == b""
    return True


def test_the_link_shows_this_run_alone(launcher, server):
    note = 'é "x" \\ &=+%'
    labels = {"env": "prod", "note": note}
    server.post(upload(100, start_s=1000, **labels))
    options = ["--url", server.url, "--label", "env=prod", "--label", f"note={note}"]
    relay = launcher.relay(*options, variables={"EMBERLINE_LABELS": "env=dev, unset="})
    assert relay.send(upload(3, **labels)) == b"+"
    server.post(upload(200, **labels, host="another"))
    server.post(upload(400, env="dev", note=note))
    selection = link_selection(relay.finish()[-1])
    server.post(upload(800, start_s=float(selection["until"]), **labels))
    assert server.folded(metric="calls", **selection) == {"main": 3}


def test_a_long_run_gets_its_link_early(launcher):
    assert link_selection(launcher.relay().hear()).keys() == {"service", "match", "from"}


def test_the_peer_is_the_user_that_the_variable_names(launcher):
    relay = launcher.relay()
    credentials = relay.connect().getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    assert struct.unpack("iII", credentials)[:2] == (relay.process.pid, int(relay.uid))
    assert re.fullmatch("[0-9a-f]{32}", relay.secret)
    assert relay.secret != launcher.relay().secret


def test_a_burst_of_children(launcher, server):
    relay = launcher.relay("--url", server.url)
    bodies = [upload() for _ in range(600)]
    with ThreadPoolExecutor(100) as pool:
        assert set(pool.map(relay.send, bodies)) == {b"+"}
    wait_until(lambda: server.get("services")["services"], "the first is stored")
    wait_until(lambda: server.folded("shop", "calls") == {"main": 600}, "all are stored")
    assert link_selection(relay.finish()[-1])


def test_what_was_sent_before_the_end_is_taken(launcher, server):
    relay = launcher.relay("--url", server.url)
    relay.process.send_signal(signal.SIGSTOP)
    for body in [upload() for _ in range(200)]:
        with relay.connect() as peer:
            peer.sendall(relay.request(len(body)) + body)
    relay.process.stdin.close()
    relay.process.send_signal(signal.SIGCONT)
    relay.finish()
    for body in saved_files(launcher):  # on a slow machine
        server.post(body)
    assert server.folded("shop", "calls") == {"main": 200}


@pytest.mark.parametrize("max_files", [64, 1024])
def test_slow_and_silent_peers_hold_nothing_up(launcher, server, max_files):
    limit = (max_files, max_files)
    relay = launcher.relay(
        "--url", server.url, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    )
    body = upload(1)
    slow = relay.connect()
    slow.sendall(relay.request(len(body)) + body[:5])
    for _ in range(10):
        relay.connect().sendall(relay.request(64 * MIB) + b"and no more")
    for _ in range(700):
        relay.connect()
    assert relay.send(upload(2)) == b"+"
    for byte in body[5:]:
        slow.sendall(bytes([byte]))
    assert slow.recv(1) == b"+"
    relay.finish()
    assert server.folded("shop", "calls") == {"main": 3}


def test_bad_requests_are_hung_up_on(launcher):
    relay = launcher.relay()
    body = upload()
    wrong_secret = b"x" + relay.request(len(body))[1:]
    for request in [wrong_secret + body, relay.request(0), relay.request(64 * MIB + 1), b"GET / " * 20]:
        peer = relay.connect()
        peer.sendall(request)
        assert is_hung_up_on(peer)
    with relay.connect() as peer:
        peer.sendall(relay.request(len(body)) + body[:-1])
    assert relay.finish()[-1].startswith("no profile was received")


def test_failures_are_retried_with_the_token(launcher, server):
    statuses = [503, None, 500, 401]

    def answer(post):
        if not post.body:
            return 400
        return statuses.pop(0) if statuses else server.post(post.body) and 200

    (launcher.folder / "token").write_text("s3cret\n")
    with gateway(answer) as flaky:
        relay = launcher.relay("--url", flaky.url, variables={"EMBERLINE_TOKEN_FILE": "token"})
        assert relay.send(upload(5)) == b"+"
        wait_until(lambda: server.get("services")["services"], "it is stored")
        said = relay.finish()
    assert server.folded("shop", "calls") == {"main": 5}
    assert {post.headers["Authorization"] for post in flaky.posts} == {"Bearer s3cret"}
    assert sum("HTTP" in line for line in said) == 1
    assert saved_files(launcher) == []


def test_retry_after_is_honoured_to_the_end(launcher):
    times = []

    def answer(post):
        if not post.body:
            return 400
        times.append(time.monotonic())
        post.reply_headers["Retry-After"] = "1" if len(times) == 1 else "200"
        return 429

    with gateway(answer) as busy:
        relay = launcher.relay("--url", busy.url)
        body = upload()
        relay.send(body)
        wait_until(lambda: len(times) > 1, "the second attempt")
        relay.finish()
    first, second = times
    assert second - first >= 1
    assert saved_files(launcher) == [body]


def test_a_server_that_starts_late(launcher, server):
    server.stop()
    relay = launcher.relay("--url", server.url)
    assert relay.hear().startswith(f"cannot reach {server.url}")
    assert relay.send(upload(5)) == b"+"
    server.start()
    assert relay.finish()[-1].startswith("the profile is at")
    assert server.folded("shop", "calls") == {"main": 5}


def test_with_no_server_uploads_are_saved_for_the_printed_command(launcher, server):
    server.stop()
    (launcher.folder / "it's").mkdir()
    relay = launcher.relay("--url", server.url, variables={"TMPDIR": str(launcher.folder / "it's")})
    assert [relay.send(upload(calls)) for calls in (1, 2, 4)] == [b"+"] * 3
    *_, saved, link = relay.finish()
    assert saved.startswith("3 uploads saved; to send: ")
    assert next(launcher.folder.glob("it's/*")).stat().st_mode & 0o077 == 0

    server.start()
    path = f"{launcher.program.parent}:{os.environ['PATH']}"
    subprocess.run(saved.split("to send: ")[1], shell=True, env={"PATH": path}, check=True)
    assert server.folded(metric="calls", **link_selection(link)) == {"main": 7}


def test_a_server_that_never_answers(launcher):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        relay = launcher.relay("--url", f"http://127.0.0.1:{silent.getsockname()[1]}")
        bodies = [upload() for _ in range(10)]
        assert set(map(relay.send, bodies)) == {b"+"}
        assert "the server has not taken 10 uploads" in relay.finish()
    assert saved_files(launcher) == sorted(bodies)


def test_a_refusing_server_is_named_at_the_start(launcher):
    with gateway(lambda post: 403) as refusing:
        relay = launcher.relay("--url", refusing.url)
        assert relay.hear() == rf"{refusing.url} refuses uploads: from the \x1b[31mgateway (HTTP 403)"
        body = upload()
        relay.send(body)
        relay.finish()
    assert saved_files(launcher) == [body]


def test_a_refused_upload_is_kept_and_stops_no_other(launcher, server):
    relay = launcher.relay("--url", server.url)
    assert (relay.send(b"\0 not a profile"), relay.send(upload(2))) == (b"+", b"+")
    assert any(line.startswith("the server refused an upload: the file is") for line in relay.finish())
    assert (server.folded("shop", "calls"), saved_files(launcher)) == ({"main": 2}, [b"\0 not a profile"])


def test_what_cannot_be_saved_is_counted(launcher, dead_url):
    relay = launcher.relay("--url", dead_url, variables={"TMPDIR": str(launcher.folder / "missing")})
    relay.send(upload())
    assert any(line.startswith("1 upload lost: ") for line in relay.finish())


def test_memory_is_bounded(launcher, dead_url):
    relay = launcher.relay("--url", dead_url)
    body = bytes(16 * MIB)
    assert [relay.send(body) for _ in range(6)] == [b"+"] * 4 + [b"-"] * 2
    for _ in range(30):
        relay.connect().sendall(relay.request(64 * MIB) + body)
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{relay.process.pid}/status").read_text())[1])
    assert peak_kib < 300 * 1024 or programs.sanitizers()
    assert any(line.startswith("the queue was full 2 times") for line in relay.finish())
    assert saved_files(launcher) == [body] * 4
