"""Three real replicas, of which one is down or behind."""

import itertools
import re
import struct

import pytest
from cable import Cable
from front import Answer, Front, exception

from harness import clickhouse, probes
from harness.profiled import wait_until
from harness.server import Server
from harness.upload import Upload

T0 = 1_700_006_400


def call(number):
    upload = Upload("s", T0 + number)
    upload.series().metric("calls", {f"f{number}": 1})
    return upload.encode()


def calls(count):
    return {f"f{number}": 1 for number in range(count)}


def await_two_replicas(node):
    """18.16 would never finish an insert that had begun to wait for the third."""
    active = "SELECT max(active_replicas) FROM system.replicas"
    wait_until(lambda: node.sql(active) == ["2"], "its session has ended")


@pytest.fixture(scope="module")
def cable():
    """Between the third and ZooKeeper."""
    with Cable(None) as running:
        yield running


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, cable):
    def way_to_keeper(number, port):
        cable.far_port = port
        return cable.port if number == 2 else port

    with clickhouse.cluster(tmp_path_factory.mktemp("three"), 1, 3, way_to_keeper) as running:
        yield running


def test_a_probe_and_its_outcomes_reach_another_replica(nodes, tmp_path):
    with (
        Server(tmp_path / "db", clickhouse=nodes[0]) as one,
        Server(tmp_path / "db", clickhouse=nodes[1]) as other,
    ):
        probe = probes.add(one, service="s", function="f")
        probes.Agent(one, "s").upload({probe["id"]: "exact"})
        probes.await_states(other, {"exact": 1})


def test_a_replicated_database_behind_one_address(nodes, tmp_path):
    """18.16 has no such engine. So the proxy refuses what the engine would, and does its work by ON CLUSTER.
    Like the engine's, the cluster of the database's name lacks internal_replication. It gains two
    replicas just after the server has first asked."""
    turns, definitions, first_shape = itertools.cycle(nodes), [], [Answer(200, struct.pack("<q", 1))]
    quorums = []

    def replicated(request):
        statement = request.statement
        if "engine = 'Replicated'" in statement:
            return Answer(200, struct.pack("<q", 1))
        if "system.clusters" in statement and first_shape:
            return first_shape.pop()
        if statement.startswith("INSERT"):
            quorums.append(request.params["insert_quorum"])
        if re.search(r"^(CREATE|ALTER) ", statement, re.MULTILINE):
            if "ON CLUSTER" in statement or "{replica}" in statement:
                return exception(36, "not allowed in a Replicated database")
            definitions.append(statement)
            on_cluster = rf"\g<0> ON CLUSTER {clickhouse.CLUSTER}"
            statement = re.sub(r"(EXISTS|ALTER TABLE) [\w.]+", on_cluster, statement)
            path = "'/own/{shard}/{table}', '{replica}'"
            statement = re.sub(r"Replicated\w*MergeTree\(", rf"\g<0>{path},", statement).replace(",)", ")")
            request.body = statement.encode()
        return request.forward(next(turns))

    with Front(replicated) as front:
        server = Server(tmp_path / "db", clickhouse=nodes[0])
        server.database = clickhouse.BARE_CLUSTER
        server.place = f"clickhouse://127.0.0.1:{front.port}/{server.database}"
        with server:
            wait_until(lambda: server.sql("SELECT 1 FROM catalog WHERE kind = 'sweep'"), "it has asked again")
            for number in range(4):
                server.post(call(number))
                assert server.folded("s", "calls") == calls(number + 1)
    assert [node.sql("SELECT count() FROM uploads_local", server.database) for node in nodes] == [["4"]] * 3
    assert set(quorums) == {"3"}
    with clickhouse.embedded(tmp_path / "chdb") as engine:
        for statement in definitions:
            assert engine.sql(f"EXPLAIN AST {statement}")


def test_a_replica_that_is_behind_holds_up_no_upload_and_answers_no_query(nodes, tmp_path):
    """The proxy gives up an insert that waits for all three, after which 18.16 would take no other."""

    def impatient(request):
        is_for_all = request.statement.startswith("INSERT") and request.params["insert_quorum"] == "3"
        return exception(319, "Timeout while waiting for quorum") if is_for_all else request.forward(nodes[0])

    with Server(tmp_path / "db", clickhouse=nodes[2]) as reader, Front(impatient) as front:
        reader.post(call(0))
        lagging = f"FETCHES {reader.database}.uploads_local"
        nodes[2].sql(f"SYSTEM STOP {lagging}")
        with front.before(Server(tmp_path / "db", clickhouse=nodes[0])) as writer:
            writer.post(call(1))
            assert reader.folded("s", "calls") == calls(2)
        assert reader.sql("SELECT count() FROM uploads_local") == ["1"]
        nodes[2].sql(f"SYSTEM START {lagging}")


def test_uploads_go_on_while_a_replica_is_down_and_it_is_not_read_until_it_has_them(nodes, tmp_path):
    server = Server(tmp_path / "db", clickhouse=nodes[0])
    with server:
        server.post(call(0))
    with nodes[2].killed():
        await_two_replicas(nodes[0])
        with server:
            server.post(call(1))
            assert server.folded("s", "calls") == calls(2)
        for node in nodes[:2]:
            node.sql("SYSTEM STOP REPLICATED SENDS")
    with Server(tmp_path / "db", clickhouse=nodes[2]) as reader:
        assert reader.folded("s", "calls") == calls(2)
        assert reader.sql("SELECT count() FROM uploads_local") == ["1"]
    for node in nodes[:2]:
        node.sql("SYSTEM START REPLICATED SENDS")


def test_a_replica_that_has_lost_keeper_is_not_read(nodes, cable, tmp_path):
    """The last, since the third does not return."""
    writer, reader = (Server(tmp_path / "db", clickhouse=nodes[number]) for number in (0, 2))
    reader.place = reader.place.replace(f":{nodes[2].port}", f":{nodes[2].port},127.0.0.1:{nodes[1].port}")
    with writer:
        writer.post(call(0))
    cable.unplug()
    await_two_replicas(nodes[0])
    with writer:
        writer.post(call(1))
    with reader:
        assert reader.folded("s", "calls") == calls(2)
    assert reader.sql("SELECT count() FROM uploads_local") == ["1"]
