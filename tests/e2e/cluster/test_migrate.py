"""emberline migrate."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.profiled import profile, wait_until
from harness.programs import INSTRUMENT, build
from harness.server import EMBERLINE, Server
from harness.upload import Upload

T0 = 1_700_006_400
SERVICES = ["a", "b", "c"]


def history(dice, service):
    for number in range(150):
        upload = Upload(service, T0 + 400 * number, labels={"host": f"h{number % 3}"})
        for thread in ("main", "worker"):
            path = f"main;f{dice.randrange(20)}"
            series = upload.series(thread=thread).latency(path, [dice.randrange(10**6)])
            for metric in ("cpu", "wall", "calls"):
                series.metric(metric, {path: dice.randrange(1, 10**6)})
            series.values("size", path, {dice.randrange(5): 3})
        yield upload.encode()


def answers(server):
    found = [
        server.get("services"),
        server.get("symbols"),
        server.get("function", service="values", name="main"),
    ]
    for service in SERVICES:
        found += [
            server.folded(service, metric, match="thread=worker") for metric in ("cpu", "wall", "calls")
        ]
        found += [
            server.get("values", service=service),
            server.get("latency", service=service, function="f3"),
        ]
    return [*found, server.get("top", service="decimals"), server.get("top", service="heap")]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A file, and what a server on it says."""
    dice, program = random.Random(1), build("values.c", flags=["-g", *INSTRUMENT])
    with Server(tmp_path_factory.mktemp("source") / "emberline.db") as server, ThreadPoolExecutor(16) as pool:
        list(pool.map(server.post, [body for service in SERVICES for body in history(dice, service)]))
        for number in range(3):
            server.post(f"main;f 0.{10**number}5\n".encode(), service="decimals", from_=T0 + number)
            server.post(
                f"main;f {number + 1}\n".encode(),
                service="heap",
                from_=T0 + 60 * number,
                aggregation="average",
            )
        server.post_symbols(program.read_bytes())
        profile(server, program)
        server.await_rollups()
        said = answers(server)
    return server.db, said


def migrate(source, target):
    command = [EMBERLINE, "migrate", "--from", source, "--to", target.place]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_it_goes_on_after_a_kill_and_the_copy_gives_the_same_answers(source, node, tmp_path):
    path, said = source
    target = Server(tmp_path / "db", clickhouse=node)
    with migrate(path, target) as first:
        assert first.stderr.readline() == "a: 150 of 150 uploads\n"
        first.kill()
    with migrate(path, target) as second:
        report = second.communicate()[0]
    copied, checked = int(report.split()[1]), sum(service["uploads"] for service in said[0]["services"])
    assert (second.returncode, f"totals of all {checked} uploads" in report) == (0, True)
    assert copied <= checked - 150
    with target:
        assert answers(target) == said


def test_uploads_that_an_earlier_run_left_unmarked_get_into_the_rollups(node, tmp_path):
    def fill(server, name, count):
        for number in range(count):
            upload = Upload("s", T0 + 60 * (number // 2))
            for thread in range(20_000 // 2 if name == "wide" else 1):
                upload.series(thread=f"t{thread}").metric("calls", {name: 1})
            server.post(upload.encode())

    with Server(tmp_path / "file.db") as file:
        fill(file, "wide", 2)  # A stretch of its own.
        file.post(b"f 1\n", service="s", metric="calls", from_=T0 + 7200)
    with Server(tmp_path / "db", clickhouse=node) as target:
        fill(target, "live", 40)
        target.await_rollups()
        target.sql("RENAME TABLE rollups TO away")
        with migrate(file.db, target) as first:
            assert "stopped" in first.communicate()[1]
        target.sql("RENAME TABLE away TO rollups")
        with migrate(file.db, target) as second:
            assert "all 3 uploads" in second.communicate()[0]
        assert target.folded("s", "calls") == {"live": 40, "wide": 20_000, "f": 1}


def test_what_retention_has_dropped_is_left_out_and_counted(source, node, tmp_path):
    target = Server(tmp_path / "db", clickhouse=node)
    with target:
        target.post(b"f 1\n", service="old", from_=T0)
    target.options = ["--retention", "1d"]
    with target:
        wait_until(lambda: not target.get("services")["services"], "its hour is dropped")
    with migrate(source[0], target) as run:
        # Nine of each service's history start in that hour, and all six of the folded ones.
        assert "left out 33 more" in run.communicate()[0]
    assert run.returncode == 0


def test_a_copy_that_differs_is_reported(source, node, tmp_path):
    target = Server(tmp_path / "db", clickhouse=node)
    with migrate(source[0], target) as first:
        first.communicate()
    target.sql("CREATE TABLE altered AS uploads")
    columns = "service, time_ms, id_low, id_high, origin, dictionary, duration_ns, health, labels, ''"
    target.sql(f"INSERT INTO altered SELECT {columns} FROM uploads")
    target.sql("RENAME TABLE uploads TO original, altered TO uploads")
    with migrate(source[0], target) as second:
        complaint = second.communicate()[1]
    assert (second.returncode, "differs in its cpu" in complaint) == (1, True)


def test_a_file_that_is_missing_or_in_use_is_refused(server, node, tmp_path):
    target = Server(tmp_path / "db", clickhouse=node)
    for path, cause in [(server.db, "another server has it open"), (tmp_path / "typo.db", "no database")]:
        with migrate(path, target) as run:
            assert cause in run.communicate()[1]
    assert not (tmp_path / "typo.db").exists()
