"""Uploads when the server is away, slow or unwilling."""

import itertools
import socket
import subprocess
import time

import pytest

from harness import programs
from harness.gateway import gateway
from harness.profiled import Profile, profile, puppet, wait_until
from harness.programs import build
from harness.server import EMBERLINE
from harness.upload import decode


def forward(server, post):
    return server.request("POST", post.target, post.body).status


@pytest.mark.threads
def test_nothing_is_lost_while_the_server_is_down(server):
    seen = Profile(server, "steady")
    with puppet(build("steady.c"), EMBERLINE_URL=server.url, EMBERLINE_INTERVAL="50ms") as program:
        program.step()
        wait_until(seen.listing, "the first upload")
        server.kill()
        for _ in range(10):
            program.step()
            time.sleep(0.05)
        server.start()
        wait_until(lambda: seen.paths().get("main;leaf") == 11_000, "the agent has caught up")
        program.step()
        assert program.finish() == []
    assert seen.paths() == {"main": 1, "main;leaf": 12_000}


def test_a_full_queue_merges_only_what_was_never_sent(server):
    is_down = True
    with (
        gateway(lambda post: 503 if is_down else forward(server, post)) as between,
        puppet(build("steady.c"), EMBERLINE_URL=between.url, EMBERLINE_INTERVAL="10ms") as program,
    ):
        steps = 0
        while len(between.posts) < 16:
            program.step()
            steps += 1
            time.sleep(0.005)
        is_down = False
        seen = Profile(server, "steady")
        wait_until(
            lambda: seen.listing() and seen.paths().get("main;leaf") == steps * 1000, "it has caught up"
        )
        (notice,) = program.finish()

    assert notice.startswith("emberline: uploads are waiting, and will be retried: the server answered 503")
    assert len({post.body for post in between.posts[:16]}) == 1
    uploads = [decode(body) for body in dict.fromkeys(post.body for post in between.posts)]
    assert len({upload.id for upload in uploads}) == len(uploads)
    assert max(upload.duration_ns for upload in uploads) >= 40e6
    assert sum(upload.duration_ns for upload in uploads) == seen.listing()["process_ns"]
    for earlier, later in itertools.pairwise(uploads):
        assert later.start_unix_ns == pytest.approx(earlier.start_unix_ns + earlier.duration_ns, abs=100e6)


def test_a_host_name_is_looked_up(server):
    run = programs.run([build("steady.c")], {"EMBERLINE_URL": f"localhost:{server.port}"})
    assert (run.stderr, server.folded("steady", "calls")) == ("", {"main": 1})


def test_a_retry_counts_once(server):
    attempts = itertools.count()

    def lose_every_other_reply(post):
        status = forward(server, post)
        return status if next(attempts) % 2 else None

    with (
        gateway(lose_every_other_reply) as between,
        puppet(build("steady.c"), EMBERLINE_URL=between.url) as program,
    ):
        program.step()
        assert program.finish() == []
    assert [post.body for post in between.posts] == [between.posts[0].body] * 2
    assert server.folded("steady", "calls") == {"main": 1, "main;leaf": 1000}


def test_exit_does_not_wait_for_a_server_that_hangs():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        run = programs.run([build("steady.c")], {"EMBERLINE_URL": url}, timeout_s=10)
    assert run.status == 0
    assert run.stderr.endswith("could not be delivered: the server did not answer in time\n")
    assert run.stderr.count("\n") == 1


@pytest.mark.parametrize("ending", ["exit", "exec"])
def test_the_time_to_send_starts_when_the_last_interval_is_encoded(server, ending):
    seen, _ = profile(server, build("slow_encoding.c"), "works", ending, EMBERLINE_INTERVAL="1m")
    assert seen.paths() == {"main": 1}


def test_exit_does_not_wait_for_an_agent_that_is_stuck_and_says_whose_fault_it_is(server):
    run = programs.run(
        [build("slow_encoding.c"), "stalls", "exit"], {"EMBERLINE_URL": server.url}, timeout_s=20
    )
    assert run.status == 0
    assert run.stderr.endswith("could not be delivered: the agent could not finish encoding it\n")


def test_what_cannot_be_delivered_at_exit_is_said_in_one_line(server):
    server.stop()
    run = programs.run([build("steady.c")], {"EMBERLINE_URL": server.url})
    (line,) = run.stderr.splitlines()
    assert (run.status, run.stdout) == (0, "")
    assert "could not be delivered: Failed to connect to 127.0.0.1" in line


def test_a_refused_upload_is_dropped_said_and_reported(server):
    attempts = itertools.count()
    with (
        gateway(lambda post: forward(server, post) if next(attempts) else 400) as between,
        puppet(build("steady.c"), EMBERLINE_URL=between.url, EMBERLINE_INTERVAL="50ms") as program,
    ):
        wait_until(lambda: len(between.posts) > 1, "the second upload")
        assert program.finish() == [
            "emberline: an upload was dropped: the server answered 400 from the ?[31mgateway"
        ]
    assert Profile(server, "steady").listing()["health"]["lost_uploads"] == 1


def test_the_token_is_sent_and_loopback_ignores_the_proxy(server, tmp_path):
    (tmp_path / "token").write_bytes(b"s3cret\r\n")
    with gateway(lambda post: 200) as between, gateway(lambda post: 502) as proxy:
        variables = {
            "EMBERLINE_URL": between.url.removeprefix("http://") + "/under/",
            "EMBERLINE_TOKEN_FILE": str(tmp_path / "token"),
            "http_proxy": proxy.url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        run = programs.run([build("steady.c")], variables)
    assert (run.status, run.stdout, run.stderr, proxy.posts) == (0, "", "", [])
    (post,) = between.posts
    assert (post.target, post.headers["Authorization"]) == ("/under/api/v1/profiles", "Bearer s3cret")


def test_uploads_written_to_a_folder_can_be_sent_later(server, tmp_path):
    run = programs.run(
        [build("jumps.c"), "then_the_same_call"], {"EMBERLINE_OUTPUT": "new/folder"}, cwd=tmp_path
    )
    assert (run.status, run.stderr) == (0, "")

    (file,) = (tmp_path / "new" / "folder").iterdir()
    subprocess.run([EMBERLINE, "upload", "--url", server.url, file, file], check=True, capture_output=True)
    assert Profile(server, "jumps").functions()["jump"] == 1000


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    run = programs.run([build("steady.c")], {"EMBERLINE_OUTPUT": str(tmp_path / "file" / "folder")})
    assert run.stderr.endswith(
        f"could not be delivered: cannot write to {tmp_path}/file/folder: Not a directory\n"
    )
