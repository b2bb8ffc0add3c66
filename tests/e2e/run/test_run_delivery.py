"""How the uploads of a launched command reach a server that is away, slow or unwilling."""

import itertools
import os
import socket
import subprocess
import threading
import time

import pytest
from run_driver import STEP

from harness.gateway import gateway
from harness.launcher import link_selection, messages
from harness.profiled import Profile, wait_until
from harness.programs import build
from harness.upload import Upload, decode


@pytest.fixture
def launcher(real_launcher):
    return real_launcher


def uploads_only(answer):
    """Refuses the launcher's empty probe for its parameter, as a server does."""
    return lambda post: answer(post) if post.body else 400


def forward(server, post):
    return server.request("POST", post.target, post.body).status


def leaves(server, **selection):
    seen = Profile(server, "steady")
    return seen.paths(**selection).get("main;leaf", 0) if seen.listing() else 0


def obey(launcher, message):
    """Runs the command that a message gives, with none of the launcher's variables."""
    path = f"{launcher.program.parent}:{os.environ['PATH']}"
    subprocess.run(message.split("to send: ")[1], shell=True, env={"PATH": path}, check=True)


def test_the_link_shows_this_run_alone(launcher, server):
    def post_another(start_s=None, **labels):
        made = Upload("steady", start_s, duration_s=0, labels={"host": socket.gethostname()} | labels)
        made.series().metric("calls", {"main": 100})
        server.post(made.encode())

    note = 'é "x" \\ &=+%'
    labels = {"env": "prod", "note": note}
    post_another(1000, **labels)
    options = ["--label", "env=prod", "--label", f"note={note}"]
    run = launcher.steady(*options, variables={"EMBERLINE_LABELS": "env=dev, unset="})
    post_another(**labels, host="another")
    post_another(env="dev", note=note)
    selection = link_selection(run.finish()[-1])
    post_another(float(selection["until"]), **labels)
    assert server.folded(metric="calls", **selection) == {"main": 1, "main;leaf": STEP}


def test_a_long_run_gets_its_link_early(launcher):
    assert link_selection(launcher.steady().hear()).keys() == {"service", "match", "from"}


def test_a_distant_server_gets_several_uploads_at_once(launcher, server):
    in_flight, most, lock = 0, 0, threading.Lock()

    def answer_late(post):
        nonlocal in_flight, most
        with lock:
            in_flight += 1
            most = max(most, in_flight)
        time.sleep(0.05)
        with lock:
            in_flight -= 1
        return forward(server, post)

    # Processes with different labels cannot share an upload.
    script = 'for i in $(seq 100); do echo | EMBERLINE_LABELS=n=$i "$0"; done'
    with gateway(uploads_only(answer_late)) as distant:
        options = ["--url", distant.url, "--service", "steady", "--no-symbols"]
        said = messages(launcher.run(*options, "sh", "-c", script, build("steady.c")).stderr)
        for message in said:  # on a slow machine
            if "to send: " in message:
                obey(launcher, message)
    assert (4 < most <= 16, leaves(server)) == (True, 100 * STEP)


def test_failures_are_retried_with_the_token_and_said_once_each_time(launcher, server):
    statuses, is_down_again = [503, None, 401], False

    def answer(post):
        return statuses.pop(0) if statuses else 500 if is_down_again else forward(server, post)

    (launcher.folder / "token").write_text("s3cret\n")
    with gateway(uploads_only(answer)) as flaky:
        variables = {"EMBERLINE_TOKEN_FILE": "token"}
        run = launcher.steady("--url", flaky.url, "--interval", "20ms", variables=variables)
        wait_until(lambda: leaves(server) == STEP, "it is stored")
        is_down_again = True
        wait_until(lambda: "answered 500" in run.hear(), "it has failed again")
        is_down_again = False
        said = run.finish()
    assert {post.headers["Authorization"] for post in flaky.posts} == {"Bearer s3cret"}
    assert [line for line in said if not line.startswith("the profile")][:2] == [
        f"uploads to {flaky.url} are failing, and will be retried: the server answered {status} "
        r"from the \x1b[31mgateway"
        for status in (503, 500)
    ]
    assert (leaves(server), launcher.waiting()) == (STEP, [])


def test_retry_after_is_honoured_to_the_end(launcher):
    times = []

    def answer(post):
        times.append(time.monotonic())
        post.reply_headers["Retry-After"] = "1" if len(times) == 1 else "200"
        return 429

    with gateway(uploads_only(answer)) as busy:
        run = launcher.steady("--url", busy.url, "--interval", "100ms")
        wait_until(lambda: len(times) > 1, "the second attempt")
        run.finish()
    first, second = times
    assert second - first >= 1
    assert busy.posts[-1].body in launcher.waiting()


def test_a_server_that_starts_late(launcher, server):
    server.stop()
    run = launcher.steady()
    assert run.hear().startswith(f"cannot reach {server.url}")
    server.start()
    assert (run.finish()[-1].startswith("the profile is at"), leaves(server)) == (True, STEP)


@pytest.mark.parametrize("spool", ["", "off", "relative"])
def test_with_no_server_uploads_are_saved_for_the_printed_command(launcher, server, spool):
    server.stop()
    (launcher.folder / "it's").mkdir()
    (launcher.folder / "relative").mkdir()
    variables = {"TMPDIR": str(launcher.folder / "it's"), "EMBERLINE_SPOOL": spool}
    complaint, untaken, saved, link = launcher.steady(variables=variables).finish()
    assert (server.url in complaint, untaken) == (True, "the server has not taken 1 upload")
    assert saved.startswith("1 upload saved; to send: ")
    assert [each.stat().st_mode & 0o077 for each in launcher.folder.glob("*/emberline-*/")] == [0]

    server.start()
    obey(launcher, saved)
    assert server.folded(metric="calls", **link_selection(link))["main;leaf"] == STEP


def test_the_next_run_sends_them_too(launcher, server):
    server.stop()
    launcher.steady().finish()
    server.start()
    launcher.steady().finish()
    assert (leaves(server), launcher.waiting()) == (2 * STEP, [])


@pytest.mark.slow
def test_a_server_that_never_answers(launcher):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        said = launcher.steady("--url", f"http://127.0.0.1:{silent.getsockname()[1]}").finish()
    assert "the server has not taken 1 upload" in said
    assert [decode(body).service for body in launcher.waiting()] == [b"steady"]


def test_a_refusing_server_is_named_at_the_start(launcher):
    with gateway(lambda post: 403) as refusing:
        run = launcher.steady("--url", refusing.url)
        assert run.hear() == rf"{refusing.url} refuses uploads: from the \x1b[31mgateway (HTTP 403)"
        assert sum("403" in line for line in run.finish()) == 1
    assert launcher.waiting() == [refusing.posts[-1].body]


def test_refused_uploads_are_kept_and_stop_no_other(launcher, server):
    attempts = itertools.count()
    with gateway(uploads_only(lambda post: 422 if next(attempts) < 2 else forward(server, post))) as picky:
        run = launcher.steady("--url", picky.url, "--interval", "20ms")
        wait_until(Profile(server, "steady").listing, "a later one is stored")
        refusal, untaken, saved, _ = run.finish()
        assert refusal.startswith("the server refused an upload: the server answered 422")
        assert (untaken, launcher.waiting()) == ("the server has not taken 2 uploads", [])
        obey(launcher, saved)
    assert leaves(server) == STEP


def test_what_cannot_be_saved_is_counted(launcher, dead_url):
    variables = {"TMPDIR": str(launcher.folder / "missing"), "EMBERLINE_SPOOL": ""}
    said = launcher.steady("--url", dead_url, variables=variables).finish()
    assert "1 upload lost: No such file or directory" in said


def test_a_folder_that_cannot_be_written_is_named_and_another_is_used(launcher):
    (launcher.folder / "file").touch()
    failure, saved = launcher.steady(variables={"EMBERLINE_OUTPUT": "file/out"}).finish()
    assert failure.endswith(f"cannot write to {launcher.folder}/file/out: Not a directory")
    assert saved.startswith(f"1 upload saved; to send: emberline upload {launcher.folder}/emberline-")


def test_exec_says_what_is_left(launcher, dead_url):
    result = launcher.run("--exec", "--url", dead_url, build("steady.c"))
    assert "1 upload waits in " in result.stderr.splitlines()[-1]
    assert len(launcher.waiting()) == 1
