"""What only a shared database has: other servers, credentials, and rows that are deleted later."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import probes
from harness.clickhouse import PASSWORD, USER, free_port
from harness.profiled import wait_until
from harness.server import EMBERLINE, ApiError, Server
from harness.upload import Upload

T0, HOUR = 1_700_006_400, 3600


@pytest.fixture
def pair(node, tmp_path):
    with Server(tmp_path / "db", clickhouse=node) as one, Server(tmp_path / "db", clickhouse=node) as other:
        yield one, other


def call(start_s, name="f", service="s", unit=None):
    upload = Upload(service, start_s)
    upload.series().metric("calls", {name: 1}, unit)
    return upload.encode()


def serve(place, *options, **variables):
    """Of a server that must not start."""
    command = [EMBERLINE, "serve", "--listen", "127.0.0.1:0", "--db", place, *options]
    run = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=30)
    assert run.returncode == 1
    return run.stderr


def test_an_upload_that_both_servers_store_counts_once_in_uploads_and_rollups(pair):
    bodies = [call(T0 + number * 30, f"f{number % 4}") for number in range(480)]
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(Server.post, pair * len(bodies), [body for body in bodies for _ in pair]))
    assert int(pair[0].sql("SELECT count() FROM uploads")[0]) > len(bodies)
    want = {f"f{number}": 120 for number in range(4)}
    assert [server.folded("s", "calls") for server in pair] == [want, want]

    pair[0].await_rollups()
    pair[0].sql("TRUNCATE TABLE uploads")
    assert [server.folded("s", "calls") for server in pair] == [want, want]
    assert pair[1].get("services")["services"][0]["uploads"] == len(bodies)


def test_each_server_knows_what_the_other_has_taken_and_dropped(pair):
    one, other = pair
    body = call(T0)
    assert [server.post(body)["duplicate"] for server in pair] == [False, True]
    assert other.post(body, from_=T0 + HOUR)["duplicate"]
    moved = call(T0)
    assert [one.post(moved, from_=T0 + HOUR)["duplicate"], other.post(moved)["duplicate"]] == [False, True]
    with pytest.raises(ApiError, match="409"):
        other.post(call(T0, unit="bytes"))
    other.request("DELETE", "/api/v1/services/s")
    assert one.get("services")["services"] == []
    one.post(call(T0, "g", unit="bytes"))
    assert other.folded("s", "calls") == {"g": 1}


def test_the_uploads_that_a_query_holds_are_limited_by_query_memory(node, tmp_path):
    server = Server(tmp_path / "db", clickhouse=node)
    server.options = ["--query-memory", "4M"]
    with server:
        for service in "ab":
            server.post(call(int(time.time()), service=service))
        multiply = (
            "INSERT INTO uploads SELECT service, time_ms, toInt64(cityHash64(id_low, copy, {0})), id_high,"
            " origin, dictionary, duration_ns, health, labels, manifest"
            " FROM uploads ARRAY JOIN range({0}) AS copy"
        )
        server.sql(multiply.format(7000))
        assert [service["uploads"] for service in server.get("services")["services"]] == [7001, 7001]
        server.sql(multiply.format(1))
        with pytest.raises(ApiError, match=r"422.*--query-memory"):
            server.get("services")


def test_a_scrape_of_a_frozen_database_holds_up_no_other_request(node, tmp_path):
    with Server(tmp_path / "db", clickhouse=node) as server, ThreadPoolExecutor(2) as pool:
        node.daemon.process.send_signal(signal.SIGSTOP)
        try:
            scrape = pool.submit(server.request, "GET", "/metrics")
            time.sleep(0.2)
            assert pool.submit(server.request, "GET", "/").result(timeout=20).status == 200
            assert not scrape.done()
        finally:
            node.daemon.process.send_signal(signal.SIGCONT)
        assert "emberline_database_up 1" in scrape.result().text


def test_a_query_stops_while_it_waits_for_the_database(node, tmp_path):
    server = Server(tmp_path / "db", clickhouse=node)
    server.options = ["--query-time", "200ms"]
    with server, ThreadPoolExecutor(1) as pool:
        node.daemon.process.send_signal(signal.SIGSTOP)
        try:
            assert pool.submit(server.request, "GET", "/api/v1/services").result(timeout=30).status == 422
        finally:
            node.daemon.process.send_signal(signal.SIGCONT)


def test_hosts_that_would_each_have_a_database_are_refused(node):
    """The first is away, and the second has never heard of it."""
    place = node.url("twice").replace("://", f"://127.0.0.1:{free_port()},")
    assert "add ?cluster=NAME" in serve(place)
    assert "twice" not in node.sql("SHOW DATABASES")


def test_text_stays_text(pair):
    text = "a'); DROP TABLE uploads; --\\ %s {x:String} ${db}"
    upload = Upload(text, T0, labels={"note": text})
    upload.series().metric("calls", {"f": 1})
    pair[0].post(upload.encode())
    assert pair[1].get("labels/note", service=text)["values"] == [text]


@pytest.mark.parametrize("table", ["vectors", "blobs"])
def test_rows_that_are_missing_are_an_error(pair, table):
    pair[0].post(call(T0))
    pair[0].sql(f"TRUNCATE TABLE {table}")
    with pytest.raises(ApiError, match="500"):
        pair[1].get("top")


def test_https_and_credentials(node, tls, tmp_path):
    port, certificate, _ = tls
    server = Server(tmp_path / "db", clickhouse=node)
    server.place = f"clickhouses://127.0.0.1:{port}/{server.database}"
    (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    trusting = {"EMBERLINE_DB_USER": USER, "EMBERLINE_DB_CA_FILE": str(certificate)}

    assert "certificate" in serve(server.place)
    assert "password" in serve(server.place, **trusting, EMBERLINE_DB_PASSWORD="wrong")
    assert "hunter2" not in serve("clickhouse://me:hunter2@127.0.0.1/db")
    variables = trusting | {"EMBERLINE_DB_PASSWORD_FILE": tmp_path / "password"}
    server.launcher = ["env", *(f"{name}={value}" for name, value in variables.items())]
    with server:
        server.post(call(T0))
        assert server.folded("s", "calls") == {"f": 1}


def test_what_cannot_be_used_is_refused_untouched(node, tmp_path):
    node.sql("CREATE DATABASE theirs")
    node.sql("CREATE TABLE theirs.uploads (x Int64) ENGINE = Memory")
    assert "not Emberline's" in serve(node.url("theirs"))
    node.sql("CREATE TABLE theirs.emberline_format_99 (x Int64) ENGINE = Null")
    assert "format 99" in serve(node.url("theirs"))
    assert len(node.sql("SHOW TABLES FROM theirs")) == 2
    assert 'no cluster "nowhere"' in serve(node.url("db") + "?cluster=nowhere")
    assert "must be clickhouse://" in serve(node.url("a;b"))
    assert "--retention" in serve(node.url("db"), "--max-size", "1G")


def test_probes_are_the_same_on_every_server(pair):
    one, other = pair
    probe = probes.add(one, service="s", function="f")
    agent = probes.Agent(other, "s")
    wait_until(lambda: agent.functions() == ["f"], "the other server hands the probe out")

    # As behind a balancer. Each server has heard only part of it, and the last word counts.
    for server, state in (other, "exact"), (one, "bursts"), (other, "exact"):
        agent.server = server
        agent.upload({probe["id"]: state})
        probes.await_states(one, {state: 1})

    assert probes.add(other, service="s", function="f", for_="1h")["id"] == probe["id"]
    probes.end(one, probe)
    assert other.get("probes")["probes"] == []
    wait_until(lambda: agent.functions() == [], "the other server stops handing it out")
