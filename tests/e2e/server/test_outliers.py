"""GET /outliers names the planted host and function, with few false alarms and no false all-clear."""

import time

import jsonschema
import pytest
from stored import NO_UPLOADS, altered_copy
from test_openapi import operation

from harness.fleets import SAMPLE_NS, Fleet, spinning, times
from harness.server import Server
from harness.upload import Upload

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR
SCHEMA = operation("/api/v1/outliers", "get")["responses"]["200"]["content"]["application/json"]["schema"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("outliers") / "emberline.db") as server:
        yield server


@pytest.fixture
def ask(shared):
    """ask(bodies, ...) stores them under a service of their own, and gives the reply."""

    def call(bodies, **params):
        service = f"s{time.monotonic_ns()}"
        for body in bodies:
            shared.post(body, service=service)
        reply = shared.get("outliers", service=service, **params)
        jsonschema.validate(reply, SCHEMA)
        return reply

    return call


def named(outliers):
    return [(*outlier["labels"].values(), outlier["kind"], outlier["function"]) for outlier in outliers]


def upload(host, start_s, cores, duration_s=60):
    """With no cores it is idle, and has no metric at all."""
    made = Upload("s", T0 + start_s, duration_s, labels={"host": host})
    series = made.series()
    if cores:
        series.metric("cpu", {"main;work": round(cores * max(duration_s, 10) * 1e9)})
    return made.encode()


@pytest.mark.parametrize("hosts", [3, 30])
@pytest.mark.parametrize(
    ("fault", "kind", "function"),
    [
        (times("scan", 8), "hot", "scan"),
        (times("render", 8), "hot", "render"),
        (times("serve", 0.02), "stalled", "serve"),
        (spinning(0.3), "different", "spin"),
    ],
    ids=["a leaf", "many small callees", "stalled", "the same total"],
)
def test_the_planted_host_and_function(ask, hosts, fault, kind, function):
    reply = ask(Fleet(hosts, fault=fault, intervals=8).uploads("s", T0))
    assert (reply["verdict"], reply["compared"]) == ("outliers", hosts)
    assert named(reply["outliers"]) == [("h0", kind, function)]
    assert not reply["outliers"][0]["is_part"]


@pytest.mark.parametrize(
    ("fault", "found", "minutes"),
    [
        (times("serve", 0.02, since=0.85), ("h0", "stalled", "serve"), (17, 20)),
        (times("serve", 0.1, since=0.4), ("h0", "stalled", "serve"), (8, 20)),
        (times("compress", 20, since=0.4, until=0.5), ("h0", "hot", "compress"), (8, 10)),
        (times("scan", 12, since=0.5, until=0.8), ("h0", "hot", "scan"), (10, 16)),
    ],
)
def test_a_fault_in_a_part_of_the_range_is_dated(ask, fault, found, minutes):
    outliers = ask(Fleet(6, spread=0.2, fault=fault).uploads("s", T0))["outliers"]
    assert named(outliers) == [found]
    assert [outliers[0][end] for end in ("from_ms", "until_ms")] == [(T0 + 60 * at) * 1000 for at in minutes]


def test_natural_differences_are_no_outliers(ask):
    fleets = [Fleet(hosts, spread, intervals=6) for hosts in (3, 5, 12, 40) for spread in (0.05, 0.15, 0.3)]
    verdicts = [ask(fleet.uploads("s", T0, seed))["verdict"] for seed, fleet in enumerate(fleets)]
    assert "outliers" not in verdicts
    assert verdicts[::3] == ["alike"] * 4


def test_figures_are_per_second_of_each_process(ask):
    """The host b has two processes, and c ran only at the busy time. An idle upload is time too."""
    cores = {0: 0.2, 60: 0.2, 120: 0.8, 180: 0.8}
    bodies = [upload(host, at, cores[at]) for host in "abbde" for at in cores]
    bodies += [upload("c", at, cores[at]) for at in (120, 180)]
    bodies += [upload("hot", at, 3 * cores[at]) for at in cores] + [upload("idle", at, 0) for at in cores]
    idle, hot = ask(bodies)["outliers"]
    assert (idle["labels"], idle["change"], idle["function"]) == ({"host": "idle"}, -1, "work")
    figures = ("change", "value", "usual", "function_value", "function_usual")
    assert [hot[key] for key in figures] == pytest.approx([2, 1.5e9, 0.5e9, 1.5e9, 0.5e9])


@pytest.mark.parametrize(
    ("cores", "params", "reason"),
    [
        ([1, 9], {}, "there are 2; compare them instead"),
        ([1, 1, 1], {"by": "pod"}, "Nothing in the selection has the label pod"),
        ([1, 1, 1], {"from_": "now"}, "no data"),
        ([0.002] * 5, {}, ": 5 are too little sampled. Choose a longer range."),
        ([1] * 6 + [3] * 4, {}, ": 4 are far from the median. Choose a longer range, or select"),
    ],
    ids=["two hosts", "no label", "no data", "few samples", "two kinds"],
)
def test_what_cannot_be_told_is_no_all_clear(ask, cores, params, reason):
    reply = ask([upload(f"h{host}", 0, own) for host, own in enumerate(cores)], **params)
    assert (reply["verdict"], reply["outliers"]) == ("undecided", [])
    assert reason in reply["summary"]


def test_a_doubtful_host_is_given_its_doubt_and_is_not_called_hot_or_cold(ask, shared):
    reply = ask([upload(host, 0, 0.002) for host in "abc"])
    assert [each["doubt"] for each in reply["doubtful"]] == ["too little sampled"] * 3
    text = shared.request("GET", f"/api/v1/outliers?service={reply['service']}&format=text").text
    assert not {"hot", "cold"} & set(text.split())
    assert text.count("too little sampled") == 4


def test_a_host_that_falls_silent_is_no_all_clear(ask):
    bodies = [upload(host, 60 * minute, 1) for host in "abc" for minute in range(2 if host == "c" else 6)]
    reply = ask(bodies)
    assert reply["verdict"] == "undecided"
    assert reply["stopped"] == [{"labels": {"host": "c"}, "until_ms": (T0 + 120) * 1000}]


def test_uploads_with_no_span(ask):
    files = [upload(host, 0, 5 if host == "d" else 1, duration_s=0) for host in "abcd"]
    reply = ask(files)
    assert (reply["basis"], named(reply["outliers"])) == ("upload", [("d", "hot", "work")])
    assert "Some uploads have no span" in ask([*files, upload("a", 60, 1)])["summary"]


def test_a_gauge_by_two_labels(ask):
    bodies = []
    for minute in range(4):
        made = Upload("s", T0 + 60 * minute, 60, labels={"zone": "eu"})
        for pod in "abcde":
            live = {"main;index": 200 << 20, "main;cache;grow;grow": (900 if pod == "e" else 100) << 20}
            made.series(pod=pod).metric("inuse_space", live, "bytes").message.metrics[0].is_gauge = True
        bodies.append(made.encode())
    reply = ask(bodies, by="zone,pod", metric="inuse_space")
    assert (reply["basis"], named(reply["outliers"])) == ("process", [("e", "eu", "hot", "grow")])
    assert reply["outliers"][0]["function_value"] == pytest.approx(900 << 20)


def test_a_long_range_is_read_from_rollups(server):
    fleet = Fleet(6, fault=times("scan", 8, since=0.5), intervals=72, interval_s=300)
    for body in fleet.uploads("s", T0):
        server.post(body)
    server.await_rollups()
    with altered_copy(server, NO_UPLOADS) as rolled:
        (outlier,) = rolled.get("outliers")["outliers"]
        assert named([outlier]) == [("h0", "hot", "scan")]
        assert outlier["from_ms"] == (T0 + 3 * HOUR) * 1000
        assert "host=h0  hot" in rolled.text("outliers", format="text")


def test_counts_since_process_start_are_refused(shared, refusal):
    shared.post(f"main {SAMPLE_NS}\n".encode(), service="totals", aggregation="latest")
    assert "has no rate" in refusal(shared.get, "outliers", service="totals").message
