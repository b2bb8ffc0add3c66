"""Deleting a service, --retention and --max-size."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from debug_files import build_id, compile_program, send
from stored import edit, select, store_in_the_future, wait_for

from harness.paths import BUILD
from harness.server import EMBERLINE
from harness.upload import Upload

NOW = time.time()
HOUR = 3600
MIB = 2**20
TABLES = [
    "services",
    "metrics",
    "label_sets",
    "dictionaries",
    "dictionary_chunks",
    "uploads",
    "series",
    "vectors",
]


def upload(service, name, hours_ago=0, metric="calls", unit=None, ballast_kib=0, **labels):
    """One call of `name`. The ballast is text that does not compress."""
    made = Upload(service, NOW - hours_ago * HOUR, labels=labels)
    series = made.series().metric(metric, {name: 1}, unit)
    if ballast_kib:
        series.values("ballast", name, {random.Random(name).randbytes(ballast_kib * 1024).hex(): 1})
    return made.encode()


def delete(server, name):
    return server.request("DELETE", f"/api/v1/services/{quote(name, safe='')}")


def restart(server, *options):
    server.stop()
    server.options = list(options)
    server.start()


def wait_until_swept(server):
    if server.clickhouse:
        return
    wait_for(lambda: not select(server, "SELECT id FROM dictionaries WHERE dropped"))
    assert select(server, "PRAGMA foreign_key_check") == []
    assert select(server, "PRAGMA integrity_check") == ["ok"]


def size_on_disk(server):
    return sum(file.stat().st_size for file in server.db.parent.glob("emberline.db*"))


def names(server):
    return [service["name"] for service in server.get("services")["services"]]


@pytest.mark.sqlite
def test_deleting_leaves_nothing_and_gives_the_space_back(server, refusal, capfd):
    restart(server)  # So that its log is captured.
    for hour in range(8):
        server.post(upload("big", f"secret{hour}", hour, ballast_kib=256, host=f"h{hour}"))
        server.post(upload("small", "f", hour))
    assert size_on_disk(server) > 2 * MIB

    assert delete(server, "big").json() == {"deleted": "big"}
    assert refusal(server.get, "top", service="big").message.endswith("there are: small")
    assert delete(server, "big").status == 404
    wait_for(lambda: size_on_disk(server) < MIB / 4)
    assert server.folded("small", "calls") == {"f": 8}

    delete(server, "small")
    wait_until_swept(server)
    assert [table for table in TABLES if select(server, f"SELECT 1 FROM {table}")] == []
    assert capfd.readouterr().err.splitlines() == [
        f'emberline: dropped the service "{name}", on request' for name in ("big", "small")
    ]


def test_a_deleted_name_starts_afresh(server, refusal):
    body = upload("s", "old")
    server.post(body)
    delete(server, "s")
    server.post(upload("s", "new", unit="bytes"))
    assert server.folded("s", "calls") == {"new": 1}
    assert refusal(server.get, "function", name="old").status == 404
    delete(server, "s")
    assert not server.post(body)["duplicate"]


def test_deleting_among_uploads(server):
    """Each function has a name of its own, so a row read through the wrong dictionary would show."""

    def post(number):
        service = "ab"[number % 2]
        body, sent = upload(service, f"{service}{number}", number % 3), time.monotonic()
        server.post(body)
        return f"{service}{number}", sent, time.monotonic()

    server.post(upload("a", "first"))
    with ThreadPoolExecutor(8) as pool:
        posts = [pool.submit(post, number) for number in range(300)]
        for number in range(10, 200, 10):
            posts[number].result()
            asked = time.monotonic()
            assert delete(server, "a").status in (200, 404)
            answered = time.monotonic()
    server.post(upload("a", "last"))
    server.kill()
    server.start()
    wait_until_swept(server)

    times = [future.result() for future in posts]
    assert server.folded("b", "calls") == {name: 1 for name, _, _ in times[1::2]}
    kept = server.folded("a", "calls")
    assert kept.pop("last") == 1
    assert set(kept.values()) <= {1}
    assert {name for name, sent, _ in times[::2] if sent > answered} <= set(kept)
    assert set(kept) <= {name for name, _, stored in times[::2] if stored > asked}


@pytest.mark.parametrize("name", ["..", "a/b c?d=%41+é"])
def test_the_query_command_deletes(server, name):
    for service in (name, "other"):
        server.post(b"f 1\n", service=service)
    command = [BUILD / "bin/emberline-query", "delete", name, "--url", server.url]
    assert subprocess.run([*command, "--until", "now-1h"], capture_output=True, timeout=60).returncode == 1
    assert subprocess.run(command, capture_output=True, text=True, timeout=60).stdout == f"deleted {name}\n"
    assert names(server) == ["other"]


def test_retention(server, refusal, capfd):
    server.post(upload("gone", "f", 100))
    server.post(upload("s", "f", 60, metric="rare", host="old"))
    for hours_ago in (47, 49.1, 1, 24 * 365):
        server.post(upload("s", f"f{hours_ago}", hours_ago, host="steady"))
    restart(server)
    assert len(server.folded("s", "calls")) == 4

    restart(server, "--retention", "2d")
    wait_for(lambda: names(server) == ["s"])
    assert server.folded("s", "calls") == {"f47": 1, "f1": 1}
    assert refusal(server.get, "top", metric="rare").message.endswith("it has: calls")
    wait_until_swept(server)
    assert server.get("labels/host")["values"] == ["steady"]
    assert server.clickhouse or select(server, "SELECT labels FROM label_sets") == ["host=steady\n"]
    assert server.clickhouse or select(server, "SELECT name FROM services") == ["s"]
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("emberline: dropped the profiles from before ")
    assert line.endswith(":00:00Z, to keep to --retention")

    late = upload("late", "f", 48.01)
    error = refusal(server.post, late)
    assert (error.status, error.code) == (400, "too_old")
    assert names(server) == ["s"]
    server.post(late, from_="now")


@pytest.mark.sqlite
def test_a_debug_file_goes_with_the_last_profile_of_its_build(server):
    gone, running, new = (compile_program("g++", *flags) for flags in (["-g"], ["-g", "-O1"], ["-g", "-Os"]))
    send(server, gone, running)
    server.stop()
    edit(server.db, f"UPDATE debug_files SET until_ms = until_ms - {100 * HOUR * 1000}")
    server.start()
    send(server, new)
    for program, hours_ago in ((gone, 50), (running, 50), (running, 1)):
        made = Upload("s", NOW - hours_ago * HOUR)
        made.module("/usr/bin/app", bytes.fromhex(build_id(program)))
        made.series().metric("calls", {"f": 1})
        server.post(made.encode())

    restart(server, "--retention", "24h")
    wait_for(lambda: len(server.get("symbols")["files"]) < 3)
    wait_until_swept(server)
    assert {file["build_id"] for file in server.get("symbols")["files"]} == {build_id(running), build_id(new)}


@pytest.mark.sqlite
def test_max_size_drops_the_future_before_any_of_the_past(server, capfd):
    for hour in (1, 2):
        server.post(upload("good", f"f{hour}", hour, ballast_kib=300))
    ahead = [
        upload(name, f"g{hour}", hour - 365 * 24, ballast_kib=450)
        for hour, name in enumerate(["good", "ahead"] * 4)
    ]
    store_in_the_future(server, ahead)
    restart(server, "--max-size", "1M")
    wait_for(lambda: size_on_disk(server) < MIB)
    server.post(upload("good", "f0"))
    assert (names(server), server.folded("good", "calls")) == (["good"], {f"f{n}": 1 for n in range(3)})
    assert "which is in the future, to keep to --max-size" in capfd.readouterr().err


@pytest.mark.sqlite
def test_max_size_drops_the_oldest_and_no_more(server, capfd):
    restart(server, "--max-size", "1M")
    bodies = {hour: upload("ab"[hour % 2], f"f{hour}", hour, ballast_kib=200) for hour in range(12, 0, -1)}
    for body in bodies.values():
        server.post(body)
    wait_for(lambda: "f5" not in server.folded("b", "calls") and size_on_disk(server) < 1.05 * MIB)
    assert server.folded("a", "calls") | server.folded("b", "calls") == {f"f{n}": 1 for n in (1, 2, 3, 4)}
    assert capfd.readouterr().err.count("to keep to --max-size\n") == 8

    # Its dictionary is still open, and the rows that it had are gone.
    delete(server, "b")
    wait_until_swept(server)
    server.post(upload("c", "g"))
    assert not server.post(bodies[12])["duplicate"]
    assert server.folded("a", "calls") == {"f2": 1, "f4": 1, "f12": 1}
    assert server.folded("c", "calls") == {"g": 1}


@pytest.mark.sqlite
def test_max_size_refuses_rather_than_drop_the_present(server, refusal):
    restart(server, "--max-size", "1M")
    for name in "fgh":
        server.post(upload("s", name, -0.5, ballast_kib=400))
    error = refusal(server.post, upload("t", "f"))
    assert (error.status, "--max-size" in error.message) == (507, True)
    assert len(server.folded("s", "calls")) == 3
    delete(server, "s")
    server.post(upload("t", "f"))


@pytest.mark.parametrize(
    ("option", "value"),
    [("--retention", value) for value in ("30", "86400", "6m", "0d", "1y", "")]
    + [("--max-size", value) for value in ("20", "0G", "20X", "G", "-1G", "99999999999T")],
)
@pytest.mark.sqlite
def test_a_doubtful_limit_is_refused(tmp_path, option, value):
    command = [EMBERLINE, "serve", "--listen", "127.0.0.1:0", f"{option}={value}"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert (result.returncode, f"{option}: " in result.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []
