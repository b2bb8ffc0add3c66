"""Launchers, `emberline symbols` and the server take debug files from debuginfod."""

import re
import select
import subprocess

import pytest

from harness import programs
from harness.debuginfod import Debuginfod, build_id, package
from harness.launcher import messages
from harness.profiled import wait_until
from harness.server import EMBERLINE
from harness.upload import Upload
from harness.values import exactly

SOURCE = """
#include <poll.h>
#include <stdio.h>
static __attribute__((noinline)) void hidden_work(struct pollfd *input) {
    for (volatile int i = input->fd; i < 10000000; i++);
}
int main(void) {
    struct pollfd input = {0, POLLIN};
    int calls = 0;
    do hidden_work(&input), calls++; while (!poll(&input, 1, 10));
    return printf("%d", calls) < 0;
}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    (folder / "app.c").write_text(SOURCE)
    subprocess.run(["gcc", "-g", "-O1", "-Wl,--build-id", "app.c", "-o", "app"], cwd=folder, check=True)
    return package(folder / "app", tmp_path_factory.mktemp("packaged"))


@pytest.fixture
def debuginfod(app, monkeypatch, tmp_path):
    with Debuginfod() as running:
        running.offer(app)
        monkeypatch.setenv("DEBUGINFOD_URLS", running.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        yield running


@pytest.fixture
def launcher(real_launcher, tmp_path):
    """The usual folder may be another user's, and so no place for a cache."""
    real_launcher.folder = tmp_path
    return real_launcher


def level_of(server, wanted):
    reply = server.request("GET", f"/api/v1/symbols/{wanted}")
    return reply.json()["level"] if reply.status == 200 else None


def send(server, path, **variables):
    command = [EMBERLINE, "symbols", "--url", server.url, path]
    return subprocess.run(command, env=programs.environment(variables), capture_output=True, text=True)


def mention(server, *build_ids):
    for each in build_ids:
        upload = Upload("app")
        upload.module("/usr/bin/app", bytes.fromhex(each))
        upload.frame("f", "code", symbol="", offset=0x1000, pc=0x1000)
        upload.series().metric("cpu", {"f": 1})
        server.post(upload.encode())


def test_the_launcher_sends_what_it_has_downloaded(launcher, server, debuginfod, app):
    process = launcher.start("--interval", "50ms", app.program)
    wait_until(lambda: level_of(server, build_id(app.program)) == "dwarf", "the server has it")
    assert re.search(r"sent the debug information of .*\bapp\b", process.communicate(timeout=60)[1])


def test_the_collector_names_with_a_file_that_comes_late(launcher, server, debuginfod, app):
    def names():
        return {row["name"] for row in server.get("top", service="app")["functions"]}

    debuginfod.may_answer.clear()
    process = launcher.start("--no-symbols", "--interval", "50ms", app.program)
    wait_until(lambda: debuginfod.asked and any("app+0x" in name for name in names()), "it has samples")
    assert "hidden_work" not in names()
    debuginfod.may_answer.set()
    wait_until(lambda: "hidden_work" in names(), "it has the name")
    process.communicate(timeout=60)
    assert level_of(server, build_id(app.program)) is None


def test_a_stripped_program_has_its_values_from_the_first_call(launcher, server, debuginfod, app):
    site = "hidden_work:input->events"
    result = launcher.run("--no-symbols", "--service", "app", "--value", site, "env", app.program, input="")
    (seen,) = server.get("values", service="app", site=site)["sites"]
    assert exactly(seen) == {str(select.POLLIN): int(result.stdout)}, result


def test_a_command_starts_though_the_server_is_away(launcher, debuginfod, app, dead_url):
    result = launcher.run(
        "--count", "hidden_work", app.program, input="", variables={"DEBUGINFOD_URLS": dead_url}
    )
    assert (result.stdout, "going on without the debug information of" in result.stderr) == ("1", True)


def test_a_silent_server_does_not_keep_the_launcher(launcher, debuginfod, app):
    debuginfod.may_answer.clear()
    said = messages(launcher.run(app.program, input="").stderr)
    assert any("no time left for debuginfod" in line and str(app.program) in line for line in said)


def test_a_file_is_downloaded_once_from_the_server_that_has_it(server, debuginfod, app, dead_url, tmp_path):
    (tmp_path / "headers").write_text("X-Key: secret\n\n")
    with Debuginfod() as empty:
        urls = f"{dead_url} {empty.url}  {debuginfod.url}/"
        for _ in range(2):
            sent = send(
                server, app.program, DEBUGINFOD_URLS=urls, DEBUGINFOD_HEADERS_FILE=str(tmp_path / "headers")
            )
            assert sent.returncode == 0, sent
    assert debuginfod.asked == {build_id(app.program): 1, build_id(app.supplement): 1}
    assert (level_of(server, build_id(app.program)), debuginfod.headers["X-Key"]) == ("dwarf", "secret")


def test_a_miss_is_remembered_for_those_servers_only(server, debuginfod, app):
    with Debuginfod() as empty:
        assert [send(server, app.program, DEBUGINFOD_URLS=empty.url).returncode for _ in range(2)] == [1, 1]
        assert empty.asked.total() == 1
    assert send(server, app.program).returncode == 0


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("another build", "damaged, or of another build"),
        ("cut short", "damaged, or of another build"),
        ("too large", "it is over 1000 bytes"),
        ("signatures", "without checking signatures"),
        ("not HTTP", "is no HTTP or HTTPS URL"),
        ("shared folder", "is not this user's alone"),
    ],
)
def test_what_is_not_kept(server, debuginfod, app, tmp_path, case, reason):
    wanted = build_id(app.program)
    variables = {
        "too large": {"DEBUGINFOD_MAXSIZE": "1000"},
        "signatures": {"DEBUGINFOD_URLS": f"ima:enforcing {debuginfod.url}"},
        "not HTTP": {"DEBUGINFOD_URLS": f"file://{tmp_path}"},
    }.get(case, {})
    if case == "another build":
        debuginfod.files[wanted] = app.supplement.read_bytes()
    elif case == "cut short":
        debuginfod.files[wanted] = debuginfod.files[wanted][:-100]
    elif case == "shared folder":
        (tmp_path / "emberline/debug").mkdir(parents=True)
        (tmp_path / "emberline/debug").chmod(0o777)
    sent = send(server, app.program, **variables)
    assert (sent.returncode, reason in sent.stdout) == (1, True), sent
    assert not list(tmp_path.glob("emberline/**/*.debug"))


def test_the_oldest_files_make_room(server, debuginfod, app, tmp_path):
    huge = tmp_path / "emberline/debug/.build-id/00/00.debug"
    huge.parent.mkdir(mode=0o700, parents=True)
    huge.parent.parent.parent.chmod(0o700)
    with huge.open("wb") as sparse:
        sparse.truncate(5 << 30)
    assert (send(server, app.program).returncode, huge.exists()) == (0, False)


def test_the_server_asks_only_if_told_to_and_only_once(debuginfod, server, app):
    wanted, unknown, forged = build_id(app.program), "11" * 20, "22" * 20
    debuginfod.files[forged] = debuginfod.files[wanted]
    mention(server, "33" * 20)
    server.stop()
    server.options.append("--debuginfod")
    server.start()
    mention(server, unknown, forged, unknown, wanted)
    wait_until(lambda: level_of(server, wanted) == "dwarf", "the server has it")
    assert debuginfod.asked == dict.fromkeys([unknown, forged, wanted, build_id(app.supplement)], 1)
    assert level_of(server, forged) is None


def test_a_download_holds_up_neither_queries_nor_the_servers_end(debuginfod, server, app):
    debuginfod.may_answer.clear()
    server.stop()
    server.options.append("--debuginfod")
    server.start()
    mention(server, build_id(app.program))
    wait_until(lambda: debuginfod.asked, "it has asked")
    assert [row["name"] for row in server.get("top", service="app")["functions"]] == ["app+0x1000"]
    server.stop()


def test_the_option_needs_a_server_to_ask(tmp_path):
    command = [EMBERLINE, "serve", "--debuginfod", "--listen", "127.0.0.1:0", "--db", tmp_path / "db"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "DEBUGINFOD_URLS names no server" in result.stderr) == (1, True)
