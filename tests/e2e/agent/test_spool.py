"""What a server has not taken waits on disk for a later agent, and a family of processes waits only once."""

import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import programs
from harness.gateway import gateway
from harness.profiled import Profile, complaints, puppet, wait_until
from harness.programs import PRELOAD, build
from harness.server import EMBERLINE

preloads = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitized agent cannot be preloaded")


@pytest.fixture
def spool():
    return Path(os.environ["EMBERLINE_SPOOL"]) / f"emberline-spool-{os.geteuid()}"


def waiting(spool):
    return sorted(spool.glob("*.ember"))


def run_steady(url, **variables):
    run = programs.run([build("steady.c")], {"EMBERLINE_URL": url} | variables)
    assert run.status == 0
    return complaints(run.stderr)


def runs(server):
    return server.folded("steady", "calls")["main"] if Profile(server, "steady").listing() else 0


def send_spool(url):
    return subprocess.run([EMBERLINE, "upload", "--spool", "--url", url], capture_output=True, text=True)


@contextmanager
def stalling(server):
    """A gateway that answers nothing until its `is_back` is set."""
    is_back = threading.Event()

    def answer(post):
        if is_back.is_set():
            return server.request("POST", post.target, post.body).status
        is_back.wait()
        return None

    with gateway(answer) as between:
        between.is_back = is_back
        try:
            yield between
        finally:
            is_back.set()


def script(url, text):
    variables = PRELOAD | {
        "EMBERLINE_URL": url,
        "EMBERLINE_SERVICE": "steady",
        "STEADY": str(build("steady.c")),
    }
    run = programs.run(["bash", "-c", text], variables)
    assert run.status == 0
    return complaints(run.stderr)


def test_a_later_agent_sends_what_an_absent_server_missed(server, spool):
    server.stop()
    (line,) = run_steady(server.url)
    assert line.startswith(
        f'emberline: 1 upload waits in {spool} for a later agent, or for "emberline upload'
    )
    assert "could not be delivered: Failed to connect" in line
    assert "2 uploads wait" in run_steady(server.url)[0]
    server.start()
    assert (run_steady(server.url), runs(server), waiting(spool)) == ([], 3, [])


def test_so_does_one_that_is_running_and_has_nothing_to_send(server):
    with puppet(build("steady.c"), EMBERLINE_URL=server.url, EMBERLINE_INTERVAL="1h") as program:
        program.step()
        server.stop()
        run_steady(server.url)
        server.start()
        wait_until(lambda: runs(server) == 1, "it has been sent", 20)


@preloads
@pytest.mark.parametrize("child", ["$STEADY", "(exec $STEADY)", "$STEADY & wait"])
def test_a_stalled_server_is_tried_by_few_of_a_family_and_nothing_is_lost(server, spool, child):
    with stalling(server) as between:
        (line,) = script(between.url, f"for i in {{1..30}}; do {child}; done; true")
        assert line.endswith("They could not be delivered: the server did not answer in time")
        assert len(between.posts) <= 3
        between.is_back.set()
        assert send_spool(between.url).returncode == 0
    assert (runs(server), waiting(spool)) == (30, [])


def test_strangers_give_a_stalled_server_only_a_moment(server):
    """A slow answer is good enough for the first, but not for one that follows a failure."""
    with stalling(server) as between:
        run_steady(between.url)
        answer_late = threading.Timer(1.2, between.is_back.set)
        answer_late.start()
        assert "2 uploads wait" in run_steady(between.url)[0]
        assert not between.is_back.is_set()
        answer_late.join()
        wait_until(lambda: not run_steady(between.url), "one has seen that it is back")
    assert runs(server) >= 3


@preloads
def test_brief_children_leave_their_uploads_to_a_parent_that_sends_the_last(server, spool):
    with gateway(lambda post: server.request("POST", post.target, post.body).status) as between:
        count = f"ls {spool} | grep -c ember$ >&2"
        (seen,) = script(between.url, f"/bin/true; for i in {{1..20}}; do $STEADY; done; {count}; true")
    assert int(seen) > 0
    assert (runs(server), waiting(spool)) == (20, [])


@preloads
def test_a_brief_process_with_no_such_parent_sends_its_own(server):
    run = programs.run(["/bin/true"], PRELOAD | {"EMBERLINE_URL": server.url})
    assert (run.stderr, bool(Profile(server, "true").listing())) == ("", True)


def test_exec_leaves_its_profile_for_the_next_program(server):
    server.stop()
    host = build("hosts/endings.c")
    run = programs.run([host, "fails_to_exec_and_then_does", "execve"], {"EMBERLINE_URL": server.url})
    (line,) = complaints(run.stderr)
    assert "for a later agent" in line
    server.start()
    run_steady(server.url)
    assert Profile(server, "endings").functions()["busy"] == 1


def test_what_is_being_sent_at_exit_survives_sigkill(server):
    with stalling(server) as between:
        with puppet(build("steady.c"), EMBERLINE_URL=between.url) as program:
            program.process.stdin.close()
            wait_until(lambda: between.posts, "it is waiting")
            program.process.send_signal(signal.SIGKILL)
        between.is_back.set()
        run_steady(between.url)
    assert runs(server) == 2


def test_only_the_same_address_gets_them_and_no_secret_is_kept(server, spool):
    status = 503
    with gateway(lambda post: status) as meant:
        run_steady(meant.url.replace("//", "//me:passw0rd@"), EMBERLINE_TOKEN="s3cret")
        assert spool.stat().st_mode & 0o777 == 0o700
        for file in spool.iterdir():
            assert file.stat().st_mode & 0o777 == 0o600
            assert not any(
                word in file.name.encode() + file.read_bytes() for word in [b"s3cret", b"passw0rd"]
            )

        assert (run_steady(server.url), runs(server), len(waiting(spool))) == ([], 1, 1)
        assert "1 is for another address" in send_spool(server.url).stdout
        status = 200
        assert (run_steady(meant.url, EMBERLINE_TOKEN="newer"), waiting(spool)) == ([], [])
    assert (meant.posts[-1].body, meant.posts[-1].headers["Authorization"]) == (
        meant.posts[0].body,
        "Bearer newer",
    )


@pytest.mark.parametrize("fault", ["link", "open to others", "another's"])
def test_a_spool_that_is_not_the_users_alone_is_not_used(server, spool, tmp_path, fault):
    if fault == "another's" and os.geteuid() != 0:
        pytest.skip("needs root")
    server.stop()
    run_steady(server.url)
    if fault == "link":
        spool.symlink_to(spool.rename(tmp_path / "elsewhere"))
    elif fault == "open to others":
        spool.chmod(0o755)
    else:
        os.chown(spool, 65534, 65534)
    (line,) = run_steady(server.url)
    assert f" s of profile could not be kept in {spool} (" in line
    server.start()
    assert (run_steady(server.url), runs(server), len(waiting(spool))) == ([], 1, 1)
    assert f"cannot use {spool}" in send_spool(server.url).stderr


def test_links_and_pipes_in_it_are_passed_over(server, spool, tmp_path):
    server.stop()
    for _ in range(3):
        run_steady(server.url)
    soft, hard, pipe = waiting(spool)
    soft.symlink_to(soft.rename(tmp_path / "soft"))
    os.link(hard, tmp_path / "hard")
    pipe.unlink()
    os.mkfifo(pipe, 0o600)
    server.start()
    run_steady(server.url)
    assert (send_spool(server.url).returncode, runs(server)) == (0, 1)


def test_the_cap_drops_the_oldest_which_is_said_and_counted(server, spool):
    server.stop()
    for _ in range(3):
        run_steady(server.url)
    older = sorted(waiting(spool), key=lambda file: file.stat().st_mtime_ns)
    for age, file in enumerate(reversed(older), 1):
        os.truncate(file, 30 << 20)
        os.utime(file, (time.time() - age,) * 2)
    os.truncate(spool / "ledger", 64 << 8)

    assert f"emberline: {spool} has reached 64 MiB, so its oldest 2 uploads were dropped" in run_steady(
        server.url
    )
    assert [file.exists() for file in older] == [False, False, True]
    older[-1].unlink()
    server.start()
    assert (run_steady(server.url), runs(server)) == ([], 2)
    assert Profile(server, "steady").listing()["health"]["lost_uploads"] == 2


@pytest.mark.parametrize("send", [run_steady, send_spool])
@pytest.mark.parametrize("has_rebooted", [False, True])
def test_each_goes_with_the_time_by_the_clock_that_dated_it(spool, send, has_rebooted):
    status = 503
    with gateway(lambda post: status) as between:
        run_steady(between.url)
        (file,) = waiting(spool)
        address, number, clock, boot_ms = (int(field, 16) for field in file.stem.split("-"))
        an_hour_behind = (address, number, clock ^ has_rebooted, boot_ms - 3_600_000)
        file.rename(file.with_stem("-".join(f"{field:016x}" for field in an_hour_behind)))
        status = 200
        send(between.url)
    assert between.posts[-1].body == between.posts[0].body
    behind_s = time.time() - int(between.posts[-1].headers["Emberline-Sent"]) / 1000
    assert behind_s == pytest.approx(0 if has_rebooted else 3600, abs=60)


def test_one_that_makes_the_server_fail_does_not_hold_up_the_rest(spool):
    is_down = True
    with gateway(lambda post: 503 if is_down else 500 if post.body == b"poison" else 200) as between:
        for _ in range(6):
            run_steady(between.url)
        poison = next(file for file in spool.iterdir() if file.suffix == ".ember")
        poison.write_bytes(b"poison")
        is_down = False
        run_steady(between.url)
    assert waiting(spool) == [poison]


def test_the_command_keeps_what_fails_and_drops_what_is_refused(server, spool):
    assert send_spool(server.url).stdout == f"{spool}: sent 0 uploads\n"
    server.stop()
    run_steady(server.url)
    run_steady(server.url)
    failed = send_spool(server.url)
    assert (failed.returncode, failed.stdout) == (1, f"{spool}: sent 0 uploads; 2 still wait\n")
    waiting(spool)[0].write_bytes(b"\0damaged")
    server.start()
    sent = send_spool(server.url)
    assert (sent.returncode, sent.stdout) == (
        1,
        f"{spool}: sent 1 upload; dropped 1 that the server refused\n",
    )
    assert (runs(server), waiting(spool)) == (1, [])


def test_it_can_be_turned_off(server, tmp_path):
    server.stop()
    (tmp_path / "tmp").mkdir()
    (line,) = run_steady(server.url, EMBERLINE_SPOOL="off", TMPDIR=str(tmp_path / "tmp"))
    assert (" s of profile could not be delivered: " in line, os.listdir(tmp_path / "tmp")) == (True, [])
    run_steady(server.url, EMBERLINE_SPOOL="", TMPDIR=str(tmp_path / "tmp"))
    assert len(list(tmp_path.glob("tmp/emberline-spool-*/*.ember"))) == 1
