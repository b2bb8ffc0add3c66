"""format_1.sql is a dump of tables that version 0.1.0 wrote, and must never be regenerated."""

from pathlib import Path

import pytest

from harness import probes
from harness.server import Server
from harness.upload import Upload

T0 = 1_700_006_400


@pytest.fixture
def server(node, tmp_path):
    """Of the service "old", upload N of 32 at T0 has N + 1 calls of f(N % 4). One more is 90 days later."""
    server = Server(tmp_path / "db", clickhouse=node)
    node.sql(f"CREATE DATABASE {server.database}")
    for statement in Path(__file__).with_name("format_1.sql").read_text().split(";\n")[:-1]:
        server.sql(statement)
    with server:
        yield server


def test_uploads_and_rollups_give_the_same_answers(server):
    early = {"main;f0": 120, "main;f1": 128, "main;f2": 136, "main;f3": 144}
    uploads = {service["name"]: service["uploads"] for service in server.get("services")["services"]}
    assert uploads == {"decimals": 1, "old": 33}
    assert server.text("export", service="decimals") == "main;g 1.25\n"
    whole = {"from_": T0, "until": T0 + 91 * 86400}
    assert server.folded("old", "calls", match="host=b", **whole) == {"main;f1": 130, "main;f3": 144}
    assert server.get("latency", service="old", function="f0", **whole)["max_ns"] == 5000
    assert [site["count"] for site in server.get("values", service="old", **whole)["sites"]] == [3]

    server.sql("RENAME TABLE uploads TO aside")
    server.sql("CREATE TABLE uploads AS aside")
    assert server.folded("old", "calls", **whole) == early


def test_new_uploads_join_them(server):
    upload = Upload("old", T0)
    upload.series().metric("calls", {"main;f0": 1})
    server.post(upload.encode())
    server.await_rollups()
    assert server.folded("old", "calls", from_=T0, until=T0 + 60)["main;f0"] == 121


def test_the_tables_for_probes_are_added(server):
    probes.add(server, service="old", function="f0")
    probes.Agent(server, "old").upload()
    probes.await_states(server, {"waiting": 1})
