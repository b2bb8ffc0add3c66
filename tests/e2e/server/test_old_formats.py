"""Every format still reads. Each format_N.sql is a dump from its time, and must never be regenerated."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from stored import NO_ROLLUPS, NO_UPLOADS, altered_copy

from harness.server import Server

pytestmark = pytest.mark.sqlite


# A rollup that was costly to make is not made again for a long time.
OLD_ROLLUPS_ALONE = f"{NO_UPLOADS}; UPDATE rollups SET cost_ms = 1e9"


def stored(folder, format_, script=""):
    with closing(sqlite3.connect(folder / "old.db")) as db:
        db.executescript(Path(__file__).with_name(f"format_{format_}.sql").read_text())
        db.executescript(script)
    return Server(folder / "old.db")


def lines(server, name, metric):
    rows = server.get("function", name=name, metric=metric)["lines"]
    return {(row["file"], row["line"]): row["total"] for row in rows}


def wait_for_services(server, names):
    """In the file, so with those that have yet to be swept."""
    with closing(sqlite3.connect(f"file:{server.db}?mode=ro", uri=True)) as db:
        while [name for (name,) in db.execute("SELECT name FROM services")] != names:
            time.sleep(0.005)
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_format_1(tmp_path):
    with stored(tmp_path, 1) as server:
        assert server.folded("old", "cpu", match="host=a") == {"main;f(int)": 2**64 - 1, "main;app+0x2a": 7}
        assert server.text("export", metric="samples") == "main;g 1.25\n"
        latency = server.get("latency", function="f")
        assert (latency["calls"], latency["timed"], latency["max_ns"], latency["p50_ns"]) == (
            300,
            3,
            5000,
            100,
        )
        sites = server.get("values")["sites"]
        assert [(s["name"], s["count"], s["floor"], s["top"][0]["value"]) for s in sites] == [
            ("number", 9, 2, "-5"),
            ("target", 1, 0, "f(int)"),
            ("text", 4, 0, "GET"),
        ]
        assert server.get("services")["services"][0]["health"]["lost_uploads"] == 6
        assert server.get("symbols")["files"] == []


def test_format_2(tmp_path):
    """Two addresses of one nameless function, and its debug file, in which parse inlines peek on line 8."""
    with stored(tmp_path, 2) as server:
        assert server.folded("old", "cpu") == {"main;parse;peek": 5, "main;parse": 7}
        assert lines(server, "parse", "cpu") == {("/src/app.c", 8): 12}


def test_format_3(tmp_path):
    """A gauge of 100 for 20 s and 400 for 10 s; and a file offset, in a module linked at 0x400000."""
    with stored(tmp_path, 3) as server:
        assert server.folded("old", "inuse_space") == {"main;grow;alloc": 200}
        assert lines(server, "alloc", "inuse_space") == {("heap.go", 40): 200}
        assert server.folded("old", "cpu") == {"parse;peek": 5}


def test_format_4(tmp_path):
    """A second service has been dropped, and not yet swept."""
    with stored(tmp_path, 4) as server:
        assert server.text("export") == "main;f 2\n"
        wait_for_services(server, ["old"])


def assert_has_format_5s_data(server):
    assert server.folded("old", "cpu", match="env=prod") == {"main": 30_000_000, "main;f(int)": 90_000_000}
    assert server.folded("old", "inuse_space") == {"main": 200}
    assert server.get("latency", function="f")["timed"] == 6
    assert server.get("values")["sites"][0]["top"][0]["count"] == 6
    assert server.get("services")["services"][0]["uploads"] == 6
    assert server.get("labels")["labels"] == ["env", "host"]


@pytest.mark.parametrize("script", [NO_ROLLUPS, OLD_ROLLUPS_ALONE], ids=["uploads", "rollup"])
def test_format_5(tmp_path, script):
    """Three hours of uploads, and their rollup. Either alone gives every answer."""
    with stored(tmp_path, 5, script) as server:
        assert_has_format_5s_data(server)


@pytest.mark.parametrize("script", [NO_ROLLUPS, OLD_ROLLUPS_ALONE], ids=["uploads", "rollup"])
def test_format_6(tmp_path, script):
    """Three hours of a site with a location, and of a gap in f's counts."""
    with stored(tmp_path, 6, script) as server:
        (site,) = server.get("values")["sites"]
        assert (site["name"], site["top"][0]["count"]) == ("memcpy in f+0x10", 27)
        assert server.get("latency", function="f")["partial"]


def test_a_comparison_passes_over_an_outdated_rollup(tmp_path):
    """Half of format 5's uploads have no cpu, which its rollup does not say."""
    with stored(tmp_path, 5, "UPDATE rollups SET cost_ms = 1e9") as server:
        assert server.get("compare", base_match="{}")["base"]["process_ns"] == 30 * 10**9


def test_an_outdated_rollup_is_made_again(tmp_path):
    with stored(tmp_path, 5) as server:
        server.await_rollups()
        with altered_copy(server, NO_UPLOADS) as rolled:
            assert_has_format_5s_data(rolled)
            assert rolled.get("services")["services"][0]["process_ns"] == 30 * 10**9


def test_what_an_older_format_stored_is_rolled_up(tmp_path):
    back_to_4 = """
        DROP TABLE rollup_blobs; DROP TABLE rollup_builds; DROP TABLE rollups; DROP TABLE stale_rollups;
        DROP INDEX debug_files_by_age; ALTER TABLE debug_files DROP COLUMN until_ms; PRAGMA user_version = 4;
    """
    with stored(tmp_path, 5) as server, altered_copy(server, back_to_4) as upgraded:
        upgraded.await_rollups()
        with altered_copy(upgraded, NO_UPLOADS) as rolled:
            assert_has_format_5s_data(rolled)


@pytest.mark.parametrize("format_", [1, 3])
def test_dropping_spares_what_an_older_format_stored(tmp_path, format_):
    with stored(tmp_path, format_) as server:
        before = server.get("services"), server.get("labels")
        server.post(b"f 1\n", service="old", metric="ancient", from_=1000)
        server.post(b"f 1\n", service="ancient", from_=1000)
    server.options = ["--retention", f"{int(time.time() - 1_600_000_000) // 3600}h"]
    with server:
        wait_for_services(server, ["old"])
        assert (server.get("services"), server.get("labels")) == before
