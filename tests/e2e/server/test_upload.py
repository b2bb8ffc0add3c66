"""`emberline upload`, as a user runs it."""

import gzip
import os
import random
import subprocess
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
from debug_files import compile_program
from stored import wait_for

from harness.gateway import gateway
from harness.gperftools import cpu_profile
from harness.server import EMBERLINE
from harness.upload import Upload

MIB = 1 << 20


@pytest.fixture
def upload(server, tmp_path):
    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        environment = {"EMBERLINE_URL": server.url + "/", "XDG_CACHE_HOME": str(tmp_path / "cache")}
        command = [EMBERLINE, "upload", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, text=True, timeout=120, **options)

    return run


def test_an_agents_file_twice(server, upload, tmp_path):
    file = Upload("shop")
    file.series().metric("calls", {"main": 3})
    (tmp_path / "a.ember").write_bytes(file.encode())
    result = upload("a.ember", "a.ember")
    assert (result.returncode, result.stderr) == (0, "")
    assert [line.split(": http")[0] for line in result.stdout.splitlines()] == [
        "a.ember: stored",
        "a.ember: already stored",
        "2 files of shop",
    ]
    assert server.folded("shop", "calls") == {"main": 3}


def test_a_command_that_is_run_again_after_a_503_counts_each_file_once(server, upload, tmp_path):
    def store_but_fail_the_third(post):
        status = server.request("POST", post.target, post.body, dict(post.headers)).status
        return 503 if len(between.posts) == 3 else status

    for name, text in [("a", "f 1"), ("same", "f 1"), ("b", "g 1"), ("c", "h 1")]:
        (tmp_path / name).write_text(text)
    with gateway(store_but_fail_the_third) as between:
        command = ["--url", between.url, "--service", "s", "a", "same", "b", "c"]
        assert [upload(*command).returncode for _ in range(2)] == [1, 0]
        assert server.folded("s", "samples") == {"f": 2, "g": 1, "h": 1}
        assert upload(*command).returncode == 0
    assert server.folded("s", "samples") == {"f": 4, "g": 2, "h": 2}
    assert not any((tmp_path / "cache/emberline/retries").iterdir())


def test_a_retry_that_is_killed_can_be_tried_again(server, upload, tmp_path):
    def store_but_fail_then_hang(post):
        status = server.request("POST", post.target, post.body, dict(post.headers)).status
        if len(between.posts) == 2:
            is_killed.wait()
            return None
        return 503 if len(between.posts) == 1 else status

    is_killed = threading.Event()
    (tmp_path / "a").write_text("f 1")
    with gateway(store_but_fail_then_hang) as between:
        command = ["--url", between.url, "--service", "s", tmp_path / "a"]
        assert upload(*command).returncode == 1
        with subprocess.Popen(
            [EMBERLINE, "upload", *command], env={"XDG_CACHE_HOME": tmp_path / "cache"}
        ) as retry:
            wait_for(lambda: len(between.posts) == 2)
            retry.kill()
        is_killed.set()
        assert upload(*command).returncode == 0
    assert server.folded("s", "samples") == {"f": 1}


def test_a_password_in_the_url_is_not_shown(server, upload, tmp_path):
    (tmp_path / "a").write_text("f 1")
    command = ["--url", server.url.replace("//", "//user:hunter2@"), "--service", "s", "a", "a"]
    stored = upload(*command)
    server.stop()
    failed = upload(*command)
    assert (stored.returncode, failed.returncode) == (0, 1)
    assert server.url in failed.stderr
    assert "hunter2" not in stored.stdout + failed.stderr


def test_the_last_links_show_all_the_files(server, upload, tmp_path):
    for name, service, start in [
        ("a", "x & y", 200),
        ("b", "other", 300),
        ("c", "x & y", 100),
        ("d", "x & y", 400),
    ]:
        file = Upload(service, start)
        file.series().metric("calls", {name: 1})
        (tmp_path / name).write_bytes(file.encode())
    upload("d")
    links = [line.split(": ")[1] for line in upload("a", "b", "c").stdout.splitlines()[-2:]]
    assert [server.folded(**dict(parse_qsl(urlsplit(link).query))) for link in links] == [
        {"a": 1, "c": 1},
        {"b": 1},
    ]


def test_goes_on_past_bad_files(server, upload, tmp_path):
    (tmp_path / "bad\x1b").write_text("a 1\nb\n")
    value = 'é, "x" \\ &=+%'
    options = ["--service", "größe 1", "--label", f"note={value}", "--from", "100"]
    result = upload(*options, "bad\x1b", "missing", ".", "-", input="a;b 2\n")
    assert result.returncode == 1
    for text in [
        "bad\\x1b: folded text, line 2",
        "missing: No such file",
        ".: Is a directory",
        "only 1 of 4",
    ]:
        assert text in result.stderr
    assert server.folded("größe 1", "samples", until=101) == {"a;b": 2}
    assert server.get("labels/note")["values"] == [value]


def test_hints_and_warnings(server, upload):
    options = ["--metric", "live", "--unit", "KiB", "--aggregation", "average"]
    result = upload("--service", "s", *options, "-", input="a 2.0000000001\n")
    assert (result.returncode, result.stderr[:32]) == (0, "-: warning: weights were rounded")
    assert server.folded("s", "live") == {"a": 2048}
    assert server.get("top")["aggregation"] == "average"
    upload("--service", "s", "--rate", "1000", "-", input="a 2\n")
    assert server.folded("s", "cpu") == {"a": 2_000_000}


def test_a_file_over_the_body_limit_is_compressed(server, upload, tmp_path):
    (tmp_path / "large").write_bytes((b"a;" + b"n" * 1019 + b" 1\n") * 65 * 1024)
    assert upload("--service", "s", "large").returncode == 0
    assert server.get("top")["total"] == 65 * 1024


def test_files_too_large_are_not_sent(upload, tmp_path):
    (tmp_path / "noise").write_bytes(random.Random(1).randbytes(MIB) * 65)
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 513 * MIB)
    result = upload("--service", "s", "noise", "huge")
    assert "noise: the file is larger than the limit of 64 MiB, even compressed" in result.stderr
    assert "huge: the file is larger than the limit of 512 MiB" in result.stderr
    assert "HTTP" not in result.stderr


def test_progress_on_a_terminal(upload):
    terminal, other_end = os.openpty()
    upload("--service", "s", "-", input="a 1\n", stderr=other_end)
    os.close(other_end)
    with open(terminal, "rb", buffering=0) as screen:
        assert screen.read(65536).endswith(b"file 1 of 1: 100% sent\r\x1b[K")


def test_a_binary_names_bare_addresses(server, upload, tmp_path):
    program = compile_program("g++", "-g", "-no-pie")
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    main = next(int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(" main"))
    maps = "00400000-00500000 r-xp 00000000 08:01 12 /srv/app\n"
    (tmp_path / "cpu.prof.gz").write_bytes(gzip.compress(cpu_profile(1000, [(3, [main])], maps)))
    (tmp_path / "link").symlink_to(program)
    result = upload("--service", "s", "--binary", "link", "cpu.prof.gz", "cpu.prof.gz")
    assert (result.returncode, result.stderr) == (0, "")
    assert server.folded("s", "samples") == {"main": 6}
    result = upload("--service", "s", "--binary", "cpu.prof.gz", "cpu.prof.gz")
    assert (result.returncode, "not an ELF file" in result.stderr) == (1, True)
