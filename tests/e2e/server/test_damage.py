"""A damaged file never gives a wrong number, says that it is damaged, and goes on giving what it can."""

import contextlib
import os
import random
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from stored import wait_for

from harness.server import EMBERLINE, ApiError, Server
from harness.upload import Upload

pytestmark = pytest.mark.sqlite

PAGE = 4096
START = 1_700_006_400
HOURS = 6
QUERIES = [
    ("top", {"service": "big", "limit": 5}),
    ("timeline", {"service": "big", "step": "1m"}),
    ("latency", {"service": "small", "function": "f"}),
    ("values", {"service": "small"}),
    ("labels/host", {}),
]


def emberline(*arguments, **options):
    return subprocess.run([EMBERLINE, *arguments], capture_output=True, text=True, timeout=60, **options)


def answers(server):
    """None for one that is refused for damage."""

    def ask(endpoint, params):
        try:
            return server.get(endpoint, **params)
        except ApiError as error:
            assert (error.status, error.code) == (500, "damaged")  # noqa: PT017
            return None

    return [ask(*query) for query in QUERIES]


def health(server):
    gauge = "\nemberline_database_damaged 1\n" in server.request("GET", "/metrics").text
    reply = server.request("GET", "/healthz")
    assert ("damaged" in reply.text) == gauge
    return reply.status


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A closed file, and its answers. An upload of "big" has pages of its own."""
    numbers = random.Random(1)
    with Server(tmp_path_factory.mktemp("whole") / "emberline.db") as server:
        for hour in range(HOURS):
            small = Upload("small", START + 3600 * hour, labels={"host": f"web-{hour}"})
            series = small.series()
            series.metric("calls", {"main;f": 3})
            series.latency("main;f", [1000, 2000, 3000])
            series.values("size", "main;f", {8: 2, 9: 1})
            server.post(small.encode())
            folded = "".join(f"main;f{i} {numbers.getrandbits(60)}\n" for i in range(700))
            server.post(folded.encode(), service="big", from_=START + 3600 * hour)
        server.await_rollups()
        right = answers(server)
    return server.db, right


@pytest.fixture
def db(whole, tmp_path):
    return Path(shutil.copy(whole[0], tmp_path))


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def flip(path, offset, bit=0):
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 1 << bit]))


def zero_largest_blob(db, table):
    """The page that has its last bytes. Returns the row."""
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.row_factory = sqlite3.Row
        row = connection.execute(f"SELECT * FROM {table} ORDER BY length(data) DESC").fetchone()
    overwrite(db, db.read_bytes().index(row["data"][-32:]) // PAGE * PAGE, bytes(PAGE))
    return row


def test_a_whole_file_is_ok(whole, db):
    result = emberline("check", "--db", db)
    assert (result.returncode, result.stdout) == (
        0,
        f"ok: {2 * HOURS} uploads and 0 debug files can be read\n",
    )
    assert list(db.parent.iterdir()) == [db]
    with Server(db) as server:
        assert (health(server), answers(server)) == (200, whole[1])
        assert emberline("check", "--db", db).returncode == 0


def test_a_flipped_bit_in_every_page_is_reported_and_changes_no_answer(whole, db):
    places = random.Random(2)
    pages = db.stat().st_size // PAGE
    for page in range(pages):
        flip(db, page * PAGE + places.randrange(100, PAGE), places.randrange(8))
    result = emberline("check", "--db", db)
    assert (result.returncode, result.stdout.count("is still read right")) == (1, pages)
    assert emberline("backup", "--db", db, db.with_name("copy")).returncode == 1
    with Server(db) as server:
        assert (answers(server), health(server)) == (whole[1], 503)


@pytest.mark.parametrize("offset", [0, 68], ids=["magic", "application id"])
def test_a_flipped_bit_does_not_make_it_another_programs_file(whole, db, offset):
    flip(db, offset)
    with Server(db) as server:
        assert (answers(server), health(server)) == (whole[1], 503)


def test_a_flipped_total_is_not_believed(db):
    with Server(db) as server:
        server.post(b"main 1234567\n", service="total")
    # 1234567 as the store spells it.
    flip(db, db.read_bytes().index(b"\x00\x8e\xda\x96\x01") + 2)
    with Server(db) as server:
        assert server.get("timeline", service="total")["total"] == 1234567


def test_whichever_page_is_zeroed_an_answer_is_right_or_refused(whole, db):
    original, refused = db.read_bytes(), []
    with contextlib.closing(sqlite3.connect(db)) as connection:
        schema = {
            page
            for (page,) in connection.execute(
                "SELECT pageno FROM dbstat('main') WHERE name = 'sqlite_schema'"
            )
        }
    for page in set(range(1, len(original) // PAGE + 1)) - schema:
        db.write_bytes(original)
        overwrite(db, (page - 1) * PAGE, bytes(PAGE))
        result = emberline("check", "--db", db)
        assert (result.returncode, f"page {page} fails its checksum\n" in result.stdout) == (1, True), result
        with Server(db) as server:
            assert health(server) == 503
            for got, right in zip(answers(server), whole[1], strict=True):
                assert got in (right, None), page
                refused.append(got is None)
    assert 0 < sum(refused) < len(refused) / 2


def test_damage_to_one_upload_spares_the_rest_and_can_be_left_behind(whole, db):
    upload_id = zero_largest_blob(db, "vectors")["upload_id"]
    lost = START + 3600 * (upload_id // 2 - 1)
    others = [START + 3600 * hour for hour in range(HOURS) if START + 3600 * hour != lost]
    with Server(shutil.copy(whole[0], db.with_name("whole.db"))) as server:
        right = [server.folded("big", "samples", from_=start, until=start + 1) for start in others]

    failed = emberline("backup", "--db", db, db.with_name("copy"))
    assert (failed.returncode, "damaged" in failed.stderr, db.with_name("copy").exists()) == (1, True, False)
    result = emberline("check", "--db", db, "--salvage", db.with_name("new.db"))
    assert result.returncode == 1
    assert result.stdout.count("the uploads of ") == result.stdout.count("the uploads of big from") == 1
    assert f"copied {2 * HOURS - 1} uploads" in result.stdout

    for file, status in [(db, 503), (db.with_name("new.db"), 200)]:
        with Server(file) as server:
            assert health(server) == status
            assert [
                server.folded("big", "samples", from_=start, until=start + 1) for start in others
            ] == right
            assert answers(server)[2:] == whole[1][2:]
            server.post(b"main 1\n", service="later")


def test_a_file_that_was_cut_short_can_be_salvaged(whole, db):
    with Server(db) as server:
        server.post(os.urandom(100_000).hex().encode() + b" 1\n", service="last")
    os.truncate(db, db.stat().st_size - 5 * PAGE)
    assert emberline("backup", "--db", db, db.with_name("copy")).returncode == 1
    result = emberline("check", "--db", db, "--salvage", db.with_name("new.db"))
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.count("the uploads of ") == result.stdout.count("the uploads of last from") == 1
    with Server(db.with_name("new.db")) as server:
        assert (answers(server), health(server)) == (whole[1], 200)


def test_damage_to_every_index_loses_nothing(whole, db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        pages = connection.execute("SELECT rootpage FROM sqlite_schema WHERE type = 'index'").fetchall()
    for (page,) in pages:
        overwrite(db, (page - 1) * PAGE, bytes(PAGE))
    result = emberline("check", "--db", db, "--salvage", db.with_name("new.db"))
    assert (result.returncode, "nothing is lost" in result.stdout) == (1, True), result
    with Server(db.with_name("new.db")) as server:
        assert (health(server), answers(server)) == (200, whole[1])


def test_a_backup_fills_in_what_a_salvage_lacks(whole, db):
    backup, new = shutil.copy(db, db.with_name("backup.db")), db.with_name("new.db")
    with Server(db) as server:
        server.post(b"main 1\n", service="later")
    zero_largest_blob(db, "vectors")
    assert "nothing is lost" not in emberline("check", "--db", db, "--salvage", new).stdout
    assert emberline("migrate", "--from", backup, "--to", new).stdout.startswith("copied 1 uploads")
    with Server(new) as server:
        assert (answers(server), server.folded("later", "samples")) == (whole[1], {"main": 1})


def test_uploads_stand_in_for_a_damaged_rollup(whole, db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        blobs = [
            data for (data,) in connection.execute("SELECT data FROM rollup_blobs WHERE length(data) > 4096")
        ]
    assert blobs
    original = db.read_bytes()
    for data in blobs:
        overwrite(db, original.rindex(data[-32:]) // PAGE * PAGE, bytes(PAGE))
    assert "a rollup of big cannot be read" in emberline("check", "--db", db).stdout
    with Server(db) as server:
        assert answers(server) == whole[1]


def test_a_damaged_service_is_listed_so_beside_the_others(tmp_path):
    with Server(tmp_path / "emberline.db") as server:
        server.post(b"main 1\n", service="a", labels=",".join(f"k{i}={'long' * 50}" for i in range(60)))
        server.post(b"main 1\n", service="b")
    data = server.db.read_bytes()
    for offset in range(0, len(data), PAGE):
        if data[offset : offset + PAGE].count(b"long") > 950:
            overwrite(server.db, offset, bytes(PAGE))
    with server:
        listed = [
            (each["name"], each["damaged"], each["uploads"]) for each in server.get("services")["services"]
        ]
        assert listed == [("a", True, 0), ("b", False, 1)]
        assert "damaged" in server.text("services", format="text")


def test_damage_under_a_running_server_is_found_with_no_query(db):
    with Server(db) as server:
        assert health(server) == 200
        overwrite(db, db.stat().st_size - PAGE, bytes(PAGE))
        wait_for(lambda: server.request("GET", "/healthz").status == 503)


def test_the_log_has_checksums_too(server):
    server.post(b"main 1234567\n", service="s")
    log = Path(f"{server.db}-wal")
    flip(log, log.read_bytes().rindex(b"\x00\x8e\xda\x96\x01") + 2)
    assert (server.get("timeline")["total"], health(server)) == (1234567, 503)


@pytest.mark.parametrize("tool", ["fold the log", "copy", "vacuum"])
def test_what_sqlites_own_tools_leave_is_not_taken_for_damage(whole, db, tool):
    server = Server(db)
    server.start()
    server.post(b"main 1\n", service="last")
    server.kill()
    with contextlib.closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        if tool == "vacuum":
            connection.execute("VACUUM")
        if tool == "copy":
            server = Server(db.with_name("copy.db"))
            with contextlib.closing(sqlite3.connect(server.db)) as copy:
                connection.backup(copy)
    with server:
        assert (answers(server), server.folded("last", "samples")) == (whole[1], {"main": 1})
        assert health(server) == 200
    assert emberline("check", "--db", server.db).stdout.startswith("ok: ")


@pytest.fixture
def released(tmp_path):
    """A file of format 6, which has no checksums."""
    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(Path(__file__).with_name("format_6.sql").read_text())
    return tmp_path / "old.db"


def test_an_older_file_gains_checksums_and_keeps_its_mode_and_links(released):
    assert "has no checksums" in emberline("check", "--db", released).stdout
    assert emberline("backup", "--db", released, released.with_name("copy")).returncode == 0
    released.chmod(0o640)
    link = released.with_name("link?.db")
    link.symlink_to(released)
    with Server(link) as server:
        assert (
            "another server has it open"
            in emberline("serve", "--listen", "127.0.0.1:0", "--db", released).stderr
        )
        assert server.get("values")["sites"][0]["top"][0]["count"] == 27
    assert emberline("check", "--db", released).stdout.startswith("ok: ")
    assert (link.is_symlink(), released.stat().st_mode & 0o777) == (True, 0o640)
    assert sorted(os.listdir(released.parent)) == ["copy", "link?.db", "old.db"]


def test_an_older_file_is_served_even_if_there_is_no_room_to_write_it_afresh(released, capfd):
    with Server(released):
        pass
    with contextlib.closing(sqlite3.connect(released)) as connection:
        connection.execute("VACUUM")
    server = Server(released)
    server.launcher = ["prlimit", f"--fsize=40000:{resource.RLIM_INFINITY}"]
    with server:
        assert server.get("values")["sites"][0]["top"][0]["count"] == 27
    assert "cannot add checksums" in capfd.readouterr().err
    assert not released.with_name("old.db.upgrade").exists()


def test_a_damaged_older_file_fails_its_backup_and_its_health(released):
    with contextlib.closing(sqlite3.connect(released)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'vectors'").fetchone()
    overwrite(released, (page - 1) * PAGE, bytes(PAGE))
    assert emberline("check", "--db", released).returncode == 1
    assert emberline("backup", "--db", released, released.with_name("copy")).returncode == 1
    with Server(released) as server:
        assert health(server) == 503
        assert server.get("labels")
