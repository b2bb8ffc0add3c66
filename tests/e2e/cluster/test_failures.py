"""Several servers on a real cluster, of which servers and nodes are killed."""

import contextlib
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from balancer import Balancer
from cable import Cable
from front import Front, exception

from harness import clickhouse
from harness.profiled import puppet, wait_until
from harness.programs import build
from harness.server import EMBERLINE, Server, api_target
from harness.upload import Upload

T0 = 1_700_006_400


def call(number, service="s"):
    upload = Upload(service, T0 + number)
    upload.series().metric("calls", {f"f{number % 8}": 1})
    return upload.encode()


def ask(server, **params):
    return server.request("GET", api_target("top", {"metric": "calls"} | params))


def test_counts_are_exact_after_a_server_and_then_a_shard_are_killed(tmp_path):
    steps = 0

    def work_until(condition):
        nonlocal steps
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            for agent in agents:
                agent.step()
            steps += 1
            time.sleep(0.02)

    def work_until_more(status, count):
        wanted = balancer.statuses.count(status) + count
        work_until(lambda: balancer.statuses.count(status) >= wanted)

    with contextlib.ExitStack() as stack:
        nodes = stack.enter_context(clickhouse.cluster(tmp_path, shards=2, replicas=1))
        one, other = (stack.enter_context(Server(tmp_path / "db", clickhouse=node)) for node in nodes)
        balancer = stack.enter_context(Balancer([one, other]))
        settings = {"EMBERLINE_URL": balancer.url, "EMBERLINE_INTERVAL": "200ms"}
        agents = [stack.enter_context(puppet(build("steady.c"), **settings)) for _ in range(3)]

        balancer.replies_to_lose = 4
        work_until_more(200, 20)
        one.kill()
        work_until_more(502, 3)
        one.start()
        work_until_more(200, 10)

        with nodes[1].killed():
            work_until_more(503, 3)
            for server in (one, other):
                refusal = ask(server)
                assert (refusal.status, "ClickHouse" in refusal.text) == (503, True)
                assert "emberline_database_up 0" in server.request("GET", "/metrics").text

        wanted = 1000 * len(agents) * steps
        wait_until(lambda: ask(one).status == 200 and ask(one).json()["total"] >= wanted, "all has arrived")
        for agent in agents:
            agent.finish()
        for server in (one, other):
            assert server.folded("steady", "calls") == {"main": len(agents), "main;leaf": wanted}
        assert all(node.sql("SELECT count() FROM uploads_local", one.database) != ["0"] for node in nodes)


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    with clickhouse.cluster(tmp_path_factory.mktemp("replicas"), shards=1, replicas=2) as nodes:
        yield nodes


def test_a_machine_that_goes_silent_is_passed_over(replicas, tmp_path):
    with Cable(replicas[0].port) as cable:
        server = Server(tmp_path / "db", clickhouse=replicas[1])
        server.place = server.place.replace("://", f"://127.0.0.1:{cable.port},")
        with server:
            server.post(call(0))
            assert cable.cut() > 0
            with ThreadPoolExecutor(1) as pool:
                # Well short of the minute that a live node may take to answer.
                assert pool.submit(server.folded, "s", "calls").result(timeout=40) == {"f0": 1}


def test_a_node_that_answers_with_errors_is_left(replicas, tmp_path):
    refused = []

    def fail(request):
        refused.append(request)
        return exception(242, "Table is in readonly mode")

    with Front(lambda request: request.forward(replicas[0])) as front:
        server = Server(tmp_path / "db", clickhouse=replicas[1])
        server.place = server.place.replace("://", f"://127.0.0.1:{front.port},")
        with server:
            front.answer = fail
            for number in range(8):
                server.post(call(number))
            assert ask(server).json()["total"] == 8
    assert 0 < len(refused) < 8


def test_one_address_before_nodes_that_would_each_have_a_database_is_refused(replicas):
    with Front(lambda request: request.forward(replicas[request.connection % 2])) as front:
        place = f"clickhouse://127.0.0.1:{front.port}/twice"
        command = [EMBERLINE, "serve", "--listen", "127.0.0.1:0", "--db", place]
        assert (
            "add ?cluster=NAME" in subprocess.run(command, capture_output=True, text=True, timeout=30).stderr
        )
    assert not any("twice" in node.sql("SHOW DATABASES") for node in replicas)


def test_reads_go_on_while_a_replica_is_down(replicas, tmp_path):
    server = Server(tmp_path / "db", clickhouse=replicas[0])
    server.place = server.place.replace("://", f"://127.0.0.1:{replicas[1].port},")
    with server:
        for number in range(40):
            server.post(call(number))
        server.await_rollups()
        for count, down in enumerate(replicas, 40):
            with down.killed():
                assert ask(server).json()["total"] == count
            late = call(count)
            wait_until(
                lambda late=late: server.request("POST", "/api/v1/profiles", late).status == 200, "it is back"
            )
        assert ask(server).json()["total"] == 42


def test_a_retry_is_not_acknowledged_while_a_replica_lacks_the_first_try(replicas, tmp_path):
    """Or the other replica's server would make rollups without it."""
    with Server(tmp_path / "db", clickhouse=replicas[0]) as server:
        server.post(call(0))
        body, lagging = call(1), f"FETCHES {server.database}.uploads_local"
        replicas[1].sql(f"SYSTEM STOP {lagging}")
        assert [server.request("POST", "/api/v1/profiles", body).status for _ in range(2)] == [503, 503]
        assert server.sql("SELECT count() FROM uploads_local") == ["2"]
        replicas[1].sql(f"SYSTEM START {lagging}")
        wait_until(lambda: server.request("POST", "/api/v1/profiles", body).status == 200, "it has caught up")
        assert ask(server).json()["total"] == 2


def test_every_replica_is_swept_and_a_current_engine_parses_the_statements(replicas, tmp_path):
    with Server(tmp_path / "db", clickhouse=replicas[0]) as server:
        server.post(call(0))
        server.request("DELETE", "/api/v1/services/s")
        # 18.16 deletes nothing of a partition's last insert.
        server.post(call(0, "kept"))
        server.sweep()
        count = "SELECT count() FROM vectors_local"
        wait_until(lambda: all(node.sql(count, server.database) == ["1"] for node in replicas), "swept")

    entries = replicas[0].sql("SELECT hex(value) FROM system.zookeeper WHERE path = '/ddl'")
    statements = [
        bytes.fromhex(entry).decode("unicode_escape").split("\nquery: ")[1].split("\nhosts: ")[0]
        for entry in entries
    ]
    assert {statement.split()[0] for statement in statements} == {"CREATE", "ALTER"}
    with clickhouse.embedded(tmp_path / "chdb") as engine:
        for statement in statements:
            assert engine.sql(f"EXPLAIN AST {statement}")
