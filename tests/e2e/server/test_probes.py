"""The server's side of probes, with uploads that are made up."""

import json
import time

import pytest
from stored import select, wait_for

from harness import clocks, probes, programs
from harness.paths import BUILD
from harness.probes import Agent
from harness.secured import SecuredServer


def listed(server, **params):
    return server.get("probes", **params)["probes"]


@pytest.fixture
def secured(tmp_path):
    with SecuredServer(tmp_path) as server:
        yield server


def test_a_probe_goes_to_the_processes_that_match(server):
    probes.add(server, service="shop", function="everywhere")
    probes.add(server, service="shop", function="in_prod", match='env="prod",host=~"web-.*"')
    probes.add(server, service="cart", function="elsewhere")
    assert Agent(server, "shop", env="prod", host="web-1").functions() == ["everywhere", "in_prod"]
    assert Agent(server, "shop", env="test", host="web-1").functions() == ["everywhere"]
    assert Agent(server, "shop", host="web-1").functions() == ["everywhere"]
    assert Agent(server, "other").functions() == []
    assert [probe["function"] for probe in listed(server, service="shop")] == ["everywhere", "in_prod"]


def test_an_upload_that_does_not_ask_gets_the_usual_reply_and_its_outcomes_count(server):
    probe = probes.add(server, service="s", function="f")
    assert server.post(Agent(server, "s", pid=1).encode())["service"] == "s"
    assert server.post(Agent(server, "s", pid=2).encode({probe["id"]: "exact"}))["service"] == "s"
    probes.await_states(server, {"exact": 1})


def test_the_list_follows_each_process(server):
    probe = probes.add(server, service="s", function="f")
    one, two = Agent(server, "s", pid=7, host="a"), Agent(server, "s", pid=7, host="b")
    one.upload()
    two.upload()
    assert listed(server)[0]["states"] == [{"state": "waiting", "running": 2, "ended": 0}]

    late = one.encode({probe["id"]: "bursts"})
    one.upload({probe["id"]: "exact"})
    two.upload({probe["id"]: "not_found did you mean \x1b[31mg\udcff?" + "x" * 1000}, ended=True)
    server.post(late)
    first, second = probes.await_states(server, {"exact": 1, "not_found": 0})["processes"]
    assert [first[key] for key in ("host", "pid", "program", "ended")] == ["a", 7, "app", False]
    assert (second["host"], second["ended"]) == ("b", True)
    assert second["detail"] == r"did you mean \x1b[31mg\xff?" + "x" * 491

    # A restart forgets which revisions it has seen, but the store does not.
    server.stop()
    server.start()
    server.post(late)
    Agent(server, "s", pid=8).upload()
    probes.await_states(server, {"waiting": 1, "exact": 1, "not_found": 0})
    assert one.functions() == ["f"]


def test_a_big_fleet_is_counted_and_every_state_has_examples(server):
    probe = probes.add(server, service="s", function="f")
    for pid in range(1, 14):
        Agent(server, "s", pid).upload({probe["id"]: "not_allowed off" if pid == 13 else "exact"})
    shown = probes.await_states(server, {"exact": 12, "not_allowed": 1})["processes"]
    assert [process["pid"] for process in shown] == [*range(1, 11), 13]
    assert [process["pid"] for process in listed(server, limit=1)[0]["processes"]] == [1, 13]
    assert server.text("probes", format="text").endswith("and 2 more: exact\n")


def test_an_ended_probe_is_gone_for_good(server, refusal):
    probe = probes.add(server, service="s", function="f")
    agent = Agent(server, "s")
    agent.upload({probe["id"]: "exact"})
    probes.await_states(server, {"exact": 1})
    assert probes.end(server, probe) == {"deleted": probe["id"]}
    assert (agent.functions(), listed(server)) == ([], [])
    server.stop()
    if not server.clickhouse:
        assert select(server, "SELECT count(*) FROM probe_outcomes") == [0]
    server.start()
    assert (agent.functions(), listed(server)) == ([], [])
    assert refusal(probes.end, server, probe).status == 404


def test_a_probe_lasts_a_quarter_of_an_hour_unless_it_is_renewed(server):
    began = time.time()
    brief = probes.add(server, service="s", function="brief")
    assert began + 900 - 0.001 <= brief["until"] <= time.time() + 900
    renewed = probes.add(server, service="s", function="renewed")
    assert probes.add(server, service="s", function="renewed", for_="1h")["id"] == renewed["id"]
    remaining = sorted(probe.remaining_ms for probe in Agent(server, "s").upload().probes)
    assert [round(ms / 900_000) for ms in remaining] == [1, 4]
    server.stop()
    server.launcher = clocks.launcher("+16m")
    server.start()
    assert Agent(server, "s").functions() == [probe["function"] for probe in listed(server)] == ["renewed"]


def test_the_rows_of_an_expired_probe_are_deleted(server):
    def rows(table):
        statement = f"SELECT count(*) FROM {table}"
        return int((server.sql(statement) if server.clickhouse else select(server, statement))[0])

    probes.add(server, service="s", function="old")
    Agent(server, "s").upload()
    server.stop()
    assert rows("probe_outcomes") == 1
    server.launcher = clocks.launcher("+26h")
    server.start()
    probes.add(server, service="s", function="new")
    wait_for(lambda: (rows("probes"), rows("probe_outcomes")) == (1, 0))


def test_a_probe_expires_while_the_server_runs(server):
    probes.add(server, service="s", function="f", for_="100ms")
    wait_for(lambda: listed(server) == [])
    assert Agent(server, "s").functions() == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"function": " "}, "function: give the name"),
        ({"function": "f" * 1025}, "function: it is longer than the limit of 1024"),
        ({"function": 3}, "function: it must be a string"),
        ({"service": None}, "service: give one, since the server holds 0"),
        ({"service": "s" * 256}, "service: it is longer"),
        ({"match": "a=~("}, "match: the pattern"),
        ({"match": "a=" + "b" * 1023}, "match: it is longer"),
        ({"match": "thread=main"}, "match: a probe is for whole processes"),
        ({"values": [1]}, "values: it must be a list of strings"),
        ({"values": ["arg1, ret"]}, 'values: "arg1, ret" is not one value'),
        ({"values": ["ret"] * 9}, "values: there are more than the limit of 8"),
        ({"values": ["v" * 129]}, "values: it is longer"),
        ({"until": 1000}, "until: that time has passed"),
        ({"until": "now+25h"}, "until: a probe lasts at most 24 hours"),
        ({"until": "soon"}, "until: "),
        ({"for": "2d"}, "for: a probe lasts"),
        ({"for": 0}, "for: a probe lasts"),
        ({"for": "1m", "until": "now+1m"}, "for: give it or until"),
        ({"fucntion": "f"}, '/api/v1/probes has no parameter "fucntion"'),
    ],
)
def test_a_refusal_names_the_field(idle_server, refusal, fields, message):
    error = refusal(probes.add, idle_server, **{"service": "s", "function": "f"} | fields)
    assert (error.status, error.message[: len(message)]) == (400, message)
    assert listed(idle_server) == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"function=f", 400),
        (b"[]", 400),
        (b'{"function": "f"', 400),
        (b'{"function": "f"} x', 400),
        (b" " * 40_000, 413),
    ],
    ids=["form", "list", "cut", "more", "large"],
)
def test_a_body_must_be_one_small_object(idle_server, body, status):
    assert idle_server.request("POST", "/api/v1/probes?service=s", body).status == status


def test_there_is_a_limit_for_a_service_and_the_largest_probes_fit_a_receipt(secured, refusal):
    for index in range(16):
        probes.add(secured, service="s", function=f"{index:f>1024}", values=["v" * 128] * 2, for_="24h")
    assert (
        "the limit of 32" in refusal(probes.add, secured, service="s", function="f", values=["ret"]).message
    )
    assert "s has 16 probes" in refusal(probes.add, secured, service="s", function="f").message
    receipt = Agent(secured, "s").upload()
    assert (len(receipt.probes), receipt.ByteSize() < 48 * 1024) == (16, True)


@pytest.mark.sqlite
def test_there_is_a_limit_for_the_server(server, refusal):
    made = [probes.add(server, service=str(index), function="f") for index in range(100)]
    assert refusal(probes.add, server, service="s", function="f").status == 409
    probes.end(server, made[0])
    probes.add(server, service="s", function="f")


def test_values_need_a_server_with_tokens(secured, refusal):
    probe = probes.add(secured, service="s", function="f", values=["f:arg1", " c->argc "])
    assert probe["values"] == ["arg1", "c->argc"]
    receipt = Agent(secured, "s").upload()
    assert (receipt.has_tokens, list(receipt.probes[0].values)) == (True, [b"arg1", b"c->argc"])

    secured.stop()
    secured.options = []
    secured.start()
    assert not secured.get("probes")["takes_values"]
    assert not Agent(secured, "s").upload().has_tokens
    error = refusal(probes.add, secured, service="s", function="g", values=["ret"])
    assert (error.status, "start it with --tokens" in error.message) == (403, True)


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "other.example"}]
)
def test_a_page_of_another_site_cannot_make_one(idle_server, headers):
    reply = idle_server.request("POST", "/api/v1/probes?service=s&function=f", headers=headers)
    assert (reply.status, listed(idle_server)) == (403, [])


def test_the_command(secured):
    def query(*arguments, role="admin"):
        variables = {"EMBERLINE_URL": secured.url, "EMBERLINE_TOKEN": secured.token(role)}
        return programs.run([BUILD / "bin" / "emberline-query", "probe", *arguments], variables)

    agent = Agent(secured, "shop", pid=41, host="web-1")
    agent.upload()
    assert "There are no probes" in query().stdout
    assert "needs the admin token" in query("add", "f", role="read").stderr
    made = query(
        "add", "a::f(int&)", "--value", "arg1", "--value=c->n", "--for", "1h", "--match", "host=web-1"
    )
    probe_id, description = made.stdout.split("  ")
    assert description == "a::f(int&) with arg1;c->n in shop where host=web-1, for 60m more\n"
    assert "No process has answered" in query("list", role="read").stdout

    agent.upload({probe_id: "unreadable c has no n"})
    probes.await_states(secured, {"unreadable": 1})
    assert query().stdout.splitlines()[2].split(None, 4) == ["web-1", "41", "app", "unreadable", "c has no n"]
    assert query("remove", probe_id).stdout == f"deleted {probe_id}\n"
    assert json.loads(query("list", "--json").stdout)["probes"] == []
    assert [query(*words).status for words in (["add"], ["remove"], ["list", "f"], ["f"])] == [2] * 4
    assert "id: " in query("remove", "nonsense").stderr
