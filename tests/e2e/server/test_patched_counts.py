"""Counts from run-time patching, which meet the sampled time by function and not by path."""

import math
import random

import jsonschema
import pytest
from stored import NO_ROLLUPS, NO_UPLOADS, altered_copy
from test_openapi import operation

from harness.patched import ANY, SAMPLE_NS, PatchedUpload
from harness.server import Server

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR  # Where a rollup of every level starts.
S = SAMPLE_NS
ESTIMATE = ("calls_estimate", "calls_low", "calls_high")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("patched") / "emberline.db") as server:
        yield server


class Service:
    """One test's own, whose replies are checked against the schema."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    def post(self, cpu, *more, uncounted=(), start_s=T0, host="a", samples=0, **named):
        made = PatchedUpload(self.name, start_s, labels={"host": host})
        made.add(cpu, *more, **named)
        made.message.health.cpu_samples = samples
        if uncounted:
            made.uncounted(*uncounted)
        self.server.post(made.encode())

    def get(self, endpoint, **params):
        reply = self.server.get(endpoint, service=self.name, **params)
        content = operation(f"/api/v1/{endpoint}", "get")["responses"]["200"]["content"]
        jsonschema.validate(reply, content["application/json"]["schema"], jsonschema.Draft202012Validator)
        return reply

    def rows(self, **params):
        return {row["name"]: row for row in self.get("top", **params)["functions"]}

    def text(self, endpoint, **params):
        lines = self.server.text(endpoint, service=self.name, format="text", **params).splitlines()
        return [" ".join(line.split()) for line in lines]


@pytest.fixture
def app(shared, request):
    return Service(shared, request.node.name)


def pick(row, *keys):
    return tuple(row.get(key) for key in keys)


def nodes_of(graph):
    """By path."""
    nodes, paths = graph["nodes"], [""]
    for parent, function in zip(nodes["parent"][1:], nodes["function"][1:], strict=True):
        paths.append(f"{paths[parent]};{graph['functions']['name'][function]}".lstrip(";"))
    return {path: (nodes["calls"][i], nodes["partial"][i]) for i, path in enumerate(paths) if path}


def assert_estimate(row, counted, calls, variance):
    margin = 1.96 * math.sqrt(variance)
    assert pick(row, "calls", "partial", "calls_estimate") == (counted, True, round(calls))
    assert row["calls_high"] - calls == pytest.approx(margin, rel=0.011, abs=1)
    assert calls - row["calls_low"] == pytest.approx(min(margin, calls - counted), rel=0.011, abs=1)


def test_a_function_has_its_calls_and_latency_beside_its_sampled_time(app):
    made = PatchedUpload(app.name, T0)
    cpu = {"main;a;parse*": 30 * S, "main;b;parse*;copy": 10 * S, "main;loop*": S}
    series = made.add(cpu, {"parse": 400, "parse;tiny": 7}, wall={"main;a;parse*": 80 * S})
    series.latency("parse", [1000] * 10, weight=40)
    app.server.post(made.encode())

    keys = ("calls", "partial", "counted_total", "outermost_calls", "per_call", "calls_estimate")
    assert {name: pick(row, *keys) for name, row in app.rows().items() if row["calls"] is not None} == {
        "parse": (400, False, 40 * S, 400, S / 10, None),
        "loop": (0, False, S, 0, None, None),
        "tiny": (7, False, 0, 7, None, None),
    }
    assert app.get("function", name="parse")["function"] == app.rows()["parse"]
    assert app.rows(metric="wall")["parse"]["per_call"] == S / 5
    assert pick(app.get("latency", function="parse"), "calls", "partial", "timed") == (400, False, 10)
    assert pick(app.get("latency", function="loop"), "calls", "partial") == (0, False)
    assert list(app.rows(search="pars")) == ["parse"]


def test_a_function_that_was_watched_and_never_called_needs_no_other_metric(app):
    app.post({"main;loop*": S})
    assert pick(app.rows()["loop"], "calls", "partial") == (0, False)


def test_a_path_of_time_has_no_count_even_if_it_is_spelled_like_a_counted_one(app):
    app.post({"main*;parse*": S, "main*;a;parse*": S}, {"main": 1, "main;parse": 50})
    for shape in ({}, {"fold": "true"}):
        graph = app.get("flamegraph", **shape)
        assert set(nodes_of(graph).values()) == {(None, False)}
        names = graph["functions"]["name"]
        assert {names[row["function"]]: row["calls"] for row in graph["function_counts"]} == {
            "main": 1,
            "parse": 50,
        }
    text = app.text("flamegraph")
    assert text.count("10.0ms 50.0% 10.0ms (50) parse") == 2
    assert any(line.startswith("( ) These are a function's calls from all its callers") for line in text)


def test_the_nearest_counted_caller_is_not_given_as_a_direct_one(app):
    app.post({"main;serve*;helper;parse*": S}, {"serve": 5, "serve;parse": 50})
    by_time = app.get("function", name="parse")
    assert [pick(row, "name", "calls") for row in by_time["callers"]] == [("helper", None)]
    assert [row["name"] for row in app.get("function", name="serve")["callees"]] == ["helper"]

    by_calls = app.get("function", name="parse", metric="calls")
    assert (by_calls["patched"], [pick(row, "name", "calls") for row in by_calls["callers"]]) == (
        True,
        [("serve", 50)],
    )
    assert "TOTAL SHARE CALLS NEAREST COUNTED CALLER" in app.text("function", name="parse", metric="calls")
    assert "only the counted functions" in app.text("flamegraph", metric="calls")[0]
    assert app.get("values")["has_uncounted"]


def test_calls_with_no_path_leave_the_function_exact_but_not_its_paths(app):
    app.post({"main;serve*;parse*": S}, {"serve": 5, "serve;parse": 50, f"{ANY};parse": 900})
    assert pick(app.rows()["parse"], "calls", "partial") == (950, False)
    assert ANY not in app.rows()
    assert nodes_of(app.get("flamegraph", metric="calls")) == {
        ANY: (None, False),
        f"{ANY};parse": (900, False),
        "serve": (5, False),
        "serve;parse": (50, True),
    }
    callers = app.get("function", name="parse", metric="calls")["callers"]
    assert [pick(row, "name", "calls", "partial") for row in callers] == [
        (ANY, 900, False),
        ("serve", 50, True),
    ]


def test_recursion_counts_time_once(app):
    cpu = {"main;walk*;walk*;walk": 10 * S, "main;eval*;apply;eval*": 10 * S}
    app.post(cpu, {"walk": 10, "walk;walk": 90, f"{ANY};eval": 100})
    keys = ("calls", "partial", "outermost_calls", "per_call")
    assert pick(app.rows()["walk"], *keys) == (100, False, 10, S)
    assert pick(app.rows()["eval"], *keys) == (100, False, None, S / 10)


def test_hooks_and_scopes_keep_their_paths_in_a_service_that_also_patches(app):
    app.post({"main;parse*": S}, {"parse": 5})
    hooked = PatchedUpload(app.name, T0, labels={"host": "hooks"})
    hooked.frame("scope", "scope")
    hooked.frame("sampled scope", "code", module="", symbol="scope")
    series = hooked.series().metric("cpu", {"run;step": S, "sampled scope": S})
    series.metric("calls", {"run": 1, "run;step": 3, "run;tiny": 4, "scope": 9})
    app.server.post(hooked.encode())
    callees = app.get("function", name="run")["callees"]
    assert [pick(row, "name", "calls", "partial") for row in callees] == [
        ("step", 3, False),
        ("tiny", 4, False),
    ]
    assert pick(app.rows()["scope"], "calls", "partial") == (9, False)
    assert not app.get("top", match="host=hooks")["patched"]


FLAT = f"{ANY};f"
# What is uploaded, and then the count, the estimate and its variance.
ESTIMATES = {
    "bursts": (
        {"cpu": {"f*": S}, "calls": {FLAT: 1000}, "missed": {FLAT: (99_000, 4e6)}, "uncounted": ["f"]},
        (1000, 100_000, 4e6),
    ),
    "never under the count": (
        {"cpu": {"f*": S}, "calls": {FLAT: 1000}, "missed": {FLAT: (10, 1e6)}, "uncounted": ["f"]},
        (1000, 1010, 1e6),
    ),
    "other time": (
        {"cpu": {"f*": 100 * S, "f": 25 * S}, "calls": {"f": 8000}},
        (8000, 10_000, 2000**2 * (1 / 25 + 1 / 100 + 0.6**2)),
    ),
    "slower sampling": (
        {"cpu": {"f*": 100 * S, "f": 20 * S}, "calls": {"f": 8000}, "samples": 12},
        (8000, 9600, 1600**2 * (1 / 2 + 1 / 10 + 0.6**2)),
    ),
    "chosen late": (
        {"cpu": {"f*": 20 * S, "f": S}, "calls": {"f": 8000}, "uncounted": ["f"]},
        (8000, 8400, 400**2 * (1 + 1 / 20 + 0.6**2) + 400**2),
    ),
    "a gap with no sample": (
        {"cpu": {"f*": 20 * S}, "calls": {"f": 8000}, "uncounted": ["f"]},
        (8000, 8000, 400**2),
    ),
    "other time asleep": (
        {"cpu": {"f*": 20 * S}, "wall": {"f*": 20 * S, "f": S}, "calls": {"f": 8000}},
        (8000, 8000, 400**2),
    ),
    "bursts and other time": (
        {
            "cpu": {"f*": 50 * S, "f": 50 * S},
            "calls": {FLAT: 100},
            "missed": {FLAT: (900, 1e5)},
            "uncounted": ["f"],
        },
        (100, 2000, 1e5 * 2**2 + 1000**2 * (1 / 50 + 1 / 50 + 0.6**2)),
    ),
}


@pytest.mark.parametrize("case", ESTIMATES)
def test_every_reply_has_the_same_estimate(app, case):
    upload, want = ESTIMATES[case]
    app.post(**upload)
    row = app.rows()["f"]
    assert_estimate(row, *want)
    assert (row["counted_total"], row["per_call"]) == (None, pytest.approx(row["total"] / want[1], rel=1e-5))
    for other in (
        app.get("function", name="f")["function"],
        app.get("latency", function="f"),
        app.get("flamegraph")["function_counts"][0],
        app.rows(metric="calls")["f"],
        app.rows(metric="wall")["f"],
    ):
        assert pick(other, "calls", "partial", *ESTIMATE) == pick(row, "calls", "partial", *ESTIMATE)
    assert app.get("timeline", metric="calls")["partial"]


GUESSES = {
    "nothing counted": {"cpu": {"f*": 50 * S, "f": S}, "calls": {}},
    "no burst caught it": {"cpu": {"f*": 50 * S}, "calls": {}, "uncounted": ["f"]},
    "few samples": {"cpu": {"f*": 4 * S, "f": S}, "calls": {"f": 10}},
    "a small share": {"cpu": {"f*": 90 * S, "f": 900 * S}, "calls": {"f": 10}},
    "never sampled while watched": {"cpu": {"g*": S, "f": 50 * S}, "calls": {"f": 10}},
}


@pytest.mark.parametrize("case", GUESSES)
def test_a_guess_is_not_given(app, case):
    app.post(**GUESSES[case])
    want = (sum(GUESSES[case]["calls"].values()), True, None, None, None, None)
    assert pick(app.rows()["f"], "calls", "partial", "per_call", *ESTIMATE) == want


def test_missed_calls_with_no_variance_give_no_estimate(app):
    made = PatchedUpload(app.name, T0)
    made.add({"f*": S}, {FLAT: 10}).metric("missed_calls", {FLAT: 90})
    app.server.post(made.encode())
    assert pick(app.rows()["f"], "calls", "partial", *ESTIMATE) == (10, True, None, None, None)


def test_filters_and_ranges_choose_what_is_estimated(app):
    made = PatchedUpload(app.name, T0, labels={"host": "a"})
    made.add({"f*": 10 * S}, {FLAT: 10}, {FLAT: (990, 900)}, thread="x")
    made.add({"f*": 10 * S}, {FLAT: 30}, {FLAT: (2970, 1600)}, thread="y")
    made.uncounted("f")
    app.server.post(made.encode())
    app.post({"f*": 20 * S}, {"f": 5000}, start_s=T0 + 10)
    app.post({"f": 40 * S}, host="b")

    assert_estimate(app.rows(match="thread=x")["f"], 10, 1000, 900)
    assert_estimate(app.rows(match="host=a")["f"], 5040, 9000, 2500)
    assert_estimate(app.rows()["f"], 5040, 18_000, 2500 * 4 + 9000**2 * (2 / 40 + 0.6**2))
    assert pick(app.rows(from_=T0 + 10)["f"], "calls", "partial", "calls_estimate") == (5000, False, None)
    assert pick(app.rows(match="host=b")["f"], "calls", "partial") == (None, False)


def test_tables_mark_estimates_and_say_how_to_get_a_count(app):
    cpu = {"main;f*": 123 * S, "main;g*": 10 * S}
    app.post(cpu, {FLAT: 1000, "g": 2000}, {FLAT: (1_229_000, 3.5e8)}, uncounted=["f"])
    top = app.text("top", sort="calls")
    assert top[2:6] == [
        "SELF SELF% TOTAL TOTAL% CALLS PER CALL FUNCTION",
        "1.23s 92.5% 1.23s 92.5% ≈1.23M ±3% ≈1.00us f",
        "100ms 7.5% 100ms 7.5% 2000 ≈50.0us g",
        "0 0.0% 1.33s 100.0% - - main",
    ]
    assert [line[0] for line in top[7:]] == ["≈", "-"]
    assert "--count NAME" in top[-1]
    assert "--count NAME" in app.text("latency", function="main")[-1]
    detail = "An estimated 1.23M calls (95% interval 1.19M to 1.27M), of which 1000 were counted."
    assert detail in app.text("function", name="f")
    assert detail in app.text("latency", function="f")


def test_the_overhead_of_patching_is_the_agents_figure_with_no_flags(app):
    made = PatchedUpload(app.name, T0)
    made.add({"main;f*": 100 * S}, {FLAT: 3_000_000})
    made.message.health.overhead_ns = 10 * S
    app.server.post(made.encode())
    keys = ("overhead_ns", "calls", "patched", "costly_hooks", "advice")
    assert pick(app.get("overhead"), *keys) == (10 * S, 3_000_000, True, False, [])


def test_a_host_that_counts_more_is_no_outlier(app):
    for number, host in enumerate("abcdef"):
        for second in range(0, 100, 10):
            app.post({"f*": 100 * S}, {FLAT: 10**4 if number else 10**7}, start_s=T0 + second, host=host)
    assert (app.get("outliers")["verdict"], app.get("outliers", metric="calls")["verdict"]) == (
        "alike",
        "undecided",
    )


def test_intervals_hold_the_true_count_of_a_fleet_that_is_watched_in_part(app):
    """One host counts each function in bursts. The other does not, and its calls cost more or less."""
    chance, truth = random.Random(1), {}
    cpu, other_cpu, calls, missed = {}, {}, {}, {}

    def sampled(ns):
        return S * round(chance.gauss(ns / S, math.sqrt(ns / S)))

    for name in (f"f{i}" for i in range(300)):
        here, there, each_ns = chance.randint(10**6, 10**7), chance.randint(10**5, 10**7), 1000
        truth[name] = here + there
        cpu[f"{name}*"] = sampled(here * each_ns)
        other_cpu[name] = sampled(there * each_ns * chance.lognormvariate(0, 0.3))
        calls[f"{ANY};{name}"] = here // 50
        missed[f"{ANY};{name}"] = (round(chance.gauss(here - here // 50, here / 20)), (here / 20) ** 2)
    app.post(cpu, calls, missed, uncounted=truth)
    app.post(other_cpu, host="b")
    rows = [row for row in app.rows(limit=300).values() if "calls_low" in row]
    assert len(rows) > 280
    assert sum(row["calls_low"] <= truth[row["name"]] <= row["calls_high"] for row in rows) > 0.93 * len(rows)


def test_rollups_give_the_same_counts(server):
    for second in range(0, 2 * HOUR, 100):
        made = PatchedUpload("s", T0 + second)
        made.frame("unwound bare*", "watched", "/usr/bin/lua5.4", 0x40, symbol="")
        made.frame("unwound bare", "code", "/usr/bin/lua5.4", 0x40, symbol="")
        made.frame("bare", "counted", "/usr/bin/lua5.4", 0x40, symbol="")
        cpu = {"main;f*;bare*": 3 * S, "main;f*;bare": S}
        made.add(cpu, {FLAT: 10, "bare": 300}, {FLAT: (90, 400)})
        made.uncounted("f")
        server.post(made.encode())
    server.await_rollups()
    span = {"from_": T0, "until": T0 + 2 * HOUR}
    with altered_copy(server, NO_UPLOADS) as rolled, altered_copy(server, NO_ROLLUPS) as plain:
        rows = Service(rolled, "s").rows(**span)
        assert_estimate(rows["f"], 720, 7200, 72 * 400)
        assert_estimate(rows["lua5.4+0x40"], 21_600, 28_800, 7200**2 * (1 / 72 + 1 / 216 + 0.6**2))
        for endpoint, params in [
            ("top", {}),
            ("flamegraph", {"metric": "calls"}),
            ("latency", {"function": "f"}),
        ]:
            assert rolled.get(endpoint, **span, **params) == plain.get(endpoint, **span, **params)
