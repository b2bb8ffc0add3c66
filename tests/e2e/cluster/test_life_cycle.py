"""Data from its upload until its rows are deleted, on Debian's ClickHouse and on a current engine."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from front import Front, exception

from harness import clickhouse, probes
from harness.paths import ROOT
from harness.profiled import wait_until
from harness.programs import build
from harness.server import EMBERLINE, ApiError, Server
from harness.upload import Upload

HOUR = 3600


def tool(*command):
    return subprocess.check_output(command, text=True)


def call(start_s, name="f", service="s"):
    upload = Upload(service, start_s)
    upload.series().metric("calls", {name: 1})
    return upload.encode()


def live_and_sweep(engine, tmp_path):
    hour_s = int(time.time()) // HOUR * HOUR
    program = build("steady.c", flags=["-g"])
    with Server(tmp_path / "db", clickhouse=engine) as server:
        tool("objcopy", "--strip-debug", program, tmp_path / "worse")
        for file in (tmp_path / "worse", program):
            server.post_symbols(file.read_bytes())
        for body in [call(hour_s - 100 * HOUR, "old"), call(hour_s - HOUR, service="gone")]:
            server.post(body)
        assert server.post(body, from_=hour_s)["duplicate"]
        for count in (32, 1):
            with ThreadPoolExecutor(32) as pool:
                list(pool.map(server.post, [call(hour_s - 5 * HOUR) for _ in range(count)]))
            server.await_rollups()
        unnamed = Upload("named", hour_s)
        unnamed.module(
            "/usr/bin/app", bytes.fromhex(re.findall(r"Build ID: (\w+)", tool("readelf", "-n", program))[0])
        )
        address = int(re.findall(r"(\w+) T main", tool("nm", program))[0], 16)
        unnamed.frame("?", "code", symbol="", offset=address, pc=address)
        unnamed.series().metric("cpu", {"?": 1})
        server.post(unnamed.encode())
        assert server.folded("named", "cpu") == {"main": 1}
        probe = probes.add(server, service="gone", function="work")
        probes.Agent(server, "gone").upload({probe["id"]: "exact"})
        probes.await_states(server, {"exact": 1})
        probes.end(server, probe)
        for service in ("gone", "named"):
            server.request("DELETE", f"/api/v1/services/{service}")
        server.stop()
        server.options = ["--retention", "2d"]
        server.start()
        wait_until(lambda: server.folded("s", "calls") == {"f": 33}, "the old one is dropped")
        server.stop()
        server.options = []
        server.start()
        with pytest.raises(ApiError, match="too_old"):
            server.post(call(hour_s - 200 * HOUR))

        server.sweep()
        rolled = "SELECT count(DISTINCT origin) FROM blobs WHERE content = -101"
        cells = server.sql("SELECT count(DISTINCT level) FROM rollups WHERE is_whole = 1")
        wait_until(
            lambda: server.sql("SELECT count() FROM vectors") == ["33"] and server.sql(rolled) == cells,
            "swept",
        )
        files = [
            "SELECT count() FROM debug_files",
            "SELECT count(DISTINCT origin) FROM blobs WHERE service = 0",
        ]
        wait_until(lambda: [server.sql(count) for count in files] == [["1"], ["1"]], "the worse file is gone")
        assert server.sql("SELECT count() FROM uploads") == ["33"]
        assert (server.folded("s", "calls"), len(server.get("symbols")["files"])) == ({"f": 33}, 1)


def test_what_is_dropped_or_replaced_is_deleted_and_nothing_else(node, tmp_path):
    live_and_sweep(node, tmp_path)


def test_a_sweep_does_not_wait_for_a_replica_that_is_away(node, tmp_path):
    def leave_in_its_queue(request):
        answer = request.forward(node)
        return (
            exception(159, "There are 1 unfinished hosts")
            if request.statement.startswith("ALTER")
            else answer
        )

    with Front(leave_in_its_queue) as front, front.before(Server(tmp_path / "db", clickhouse=node)) as server:
        server.post(call(0))
        server.request("DELETE", "/api/v1/services/s")
        server.sweep()
        wait_until(lambda: server.sql("SELECT count() FROM vectors") == ["0"], "swept")


def test_a_current_engine_logs_no_drop_when_nothing_is_old(tmp_path, capfd):
    with clickhouse.embedded(tmp_path / "chdb") as engine:
        server = Server(tmp_path / "db", clickhouse=engine)
        server.options = ["--retention", "2d"]
        with server:
            wait_until(lambda: server.sql("SELECT 1 FROM catalog WHERE kind = 'sweep'"), "a round is over")
        assert server.sql("SELECT DISTINCT kind FROM catalog") == ["sweep"]
    assert capfd.readouterr().err == ""


def test_a_current_engine_does_the_same_and_so_runs_every_query(tmp_path):
    with clickhouse.embedded(tmp_path / "chdb") as engine:
        live_and_sweep(engine, tmp_path)
        command = [EMBERLINE, "serve", "--listen", "127.0.0.1:0", "--db", engine.url("db") + "?cluster=none"]
        assert (
            'no cluster "none"' in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
        )
    received = (tmp_path / "chdb/log").read_text()
    source = "".join(path.read_text() for path in (ROOT / "server/store/clickhouse").glob("*.c"))
    openings = re.findall(r'"(SELECT [^"%]*)', source)
    assert len(openings) > 20
    assert [opening for opening in openings if opening not in received] == []
