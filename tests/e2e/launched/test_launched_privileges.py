"""The collector keeps its own rights and its own view, whatever becomes of the host's."""

import os
import signal
import socket
import time
from itertools import takewhile

import pytest
from launched_driver import BUSY_NS, needs_root, needs_user_namespaces

from harness import programs
from harness.modes import CALLS
from harness.profiled import complaints, wait_until
from harness.stock.loads import UNPACKED


@needs_root
def test_a_daemon_that_gives_up_root_keeps_its_sleeping_stacks(launched, mode):
    seen = launched.seen
    run = programs.run([*launched.launcher, mode.build("launched/daemon.c")], {})
    wait_until(lambda: seen.listing() and seen.under("serve;busy"), "the daemon has ended", 20)

    assert run.status == 0
    launched.assert_busy("serve", times=2)
    assert seen.under("serve;wait_for_database", "wall") == pytest.approx(2 * 5 * BUSY_NS, rel=0.4), (
        seen.paths("wall")
    )
    assert seen.under("[blocked]", "wall") == 0


def converse(port, request):
    with socket.create_connection(("127.0.0.1", port), 30) as peer, peer.makefile("rb") as replies:
        peer.sendall(request)
        return list(takewhile(lambda line: line != b"END\r\n", replies))


@needs_root
@pytest.mark.extra_tools
def test_memcached_as_nobody(launched):
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        options = ["-u", "nobody", "-l", "127.0.0.1", "-p", str(port), "-U", "0"]

        def is_listening():
            with socket.socket() as peer:
                return peer.connect_ex(("127.0.0.1", port)) == 0

        with launched.running(UNPACKED / "usr/bin/memcached", *options) as launcher:
            wait_until(is_listening, "it listens")
            for _ in range(100):
                replies = converse(port, b"set key 0 0 5\r\nvalue\r\n" * 100 + b"get key\r\n")
                assert replies == [*[b"STORED\r\n"] * 100, b"VALUE key 0 5\r\n", b"value\r\n"]
                time.sleep(0.01)
            os.kill(launcher.pid, signal.SIGTERM)
            said = complaints(launcher.communicate(timeout=60)[1])

    assert (launcher.returncode, said) == (0, [])
    assert launched.share("[blocked]", "wall") == 0
    assert launched.share("event_base_loop", "wall") > 0.4
    assert launched.share("[truncated]", "wall") + launched.share("[unsampled]", "wall") < 0.05


@needs_user_namespaces
@pytest.mark.parametrize(
    "options",
    [[], ["--mount-proc"], ["--mount-proc", "--net"]],
    ids=["the same proc", "its own proc", "its own network"],
)
def test_a_host_in_its_own_pid_namespace(launched, mode, options):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", *options]
    program = mode.build("launched/last_interval.c", libraries=CALLS.libraries)
    run = programs.run([*launched.launcher, *unshare, program, "quits"], {})

    seen = launched.seen
    assert (run.status, run.stdout, complaints(run.stderr)) == (7, "1\n", [])
    launched.assert_busy("main")
    assert seen.under("main;rest", "wall") == pytest.approx(4 * BUSY_NS, rel=0.5)
    assert seen.under("run_helper", "wall", match='thread="helper"') > 4 * BUSY_NS
    assert seen.site("answer")["count"] == 1500
