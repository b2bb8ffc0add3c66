"""The calls of Grafana's Pyroscope data source."""

import random
from collections import Counter

import pytest

from harness.pprof import Pprof
from harness.pyroscope import CPU, PROTO, QUERIER, RefusalError, call, post, self_values
from harness.server import Server
from harness.upload import Upload

T = 1_700_000_000
HOUR = {"start": T * 1000, "end": (T + 3600) * 1000}
LIVE = "memory:inuse_space:bytes:space:bytes"
SWITCHES = "sched%3Aswitch:sched%3Aswitch:count:sched%3Aswitch:count"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """An agent's service and two imported ones in the first hour, and oddities a day later."""
    with Server(tmp_path_factory.mktemp("fleet") / "emberline.db") as server:
        for index, host in enumerate(["a", "b"]):
            upload = Upload("native", T + 10 * index, labels={"host": host})
            upload.series().metric("cpu", {"main;work": 10, "main": 1}).metric("calls", {"main": 1})
            server.post(upload.encode())
        cpu = Pprof("cpu/nanoseconds", T + 20, 10).sample("main;work", 100, labels={"http.route": "/cart"})
        server.post(cpu.encode(), service="go", labels="host=a")
        for service, start, size in [
            ("go", T, 1000),
            ("go", T + 10, 2000),
            ("node", T, 300),
            ("node", T + 10, 500),
        ]:
            heap = Pprof("inuse_space/bytes", start, 10).sample("main;keep", size)
            server.post(heap.encode(), service=service, labels="gc=on")

        later = {"from_": T + 86400}
        server.post(b"a 3\n", service="perf", metric="sched:switch", **later)
        server.post(Pprof("change/count").sample("a", -1).sample("b", 2).encode(), service="diff", **later)
        server.post(b"a 9223372036854775807\nb 1\n", service="huge", metric="wall", unit="ns", **later)
        for aggregation in ("sum", "latest"):
            server.post(b"a 1\n", service=aggregation, metric="mixed", aggregation=aggregation, **later)
        yield server


def type_of(metric, unit="count"):
    return f"{metric}:{metric}:{unit}:{metric}:{unit}"


def graph(server, type_id, selector="{}", **fields):
    found = call(server, "SelectMergeStacktraces", type_id=type_id, selector=selector, **fields).graph
    levels = [level.values for level in found.levels]
    paths = self_values(found.names, levels)
    assert found.total == sum(paths.values())
    assert found.max_self == max((own for level in levels for own in level[2::4]), default=0)
    return paths


def lines(server, type_id, selector="{}", **fields):
    """{"key=value,...": {seconds after T: value}}"""
    return {
        ",".join(f"{label.name}={label.value}" for label in series.labels): {
            point.time / 1000 - T: point.value for point in series.points
        }
        for series in call(server, "SelectSeries", type_id=type_id, selector=selector, **fields).series
    }


def test_health_check(idle_server, fleet):
    for server in (idle_server, fleet):
        assert not call(server, "ProfileTypes", start=1000, end=4000).types


def test_types(fleet):
    types = call(fleet, "ProfileTypes", **HOUR).types
    assert [found.id for found in types] == [type_of("calls"), LIVE, CPU]
    for found in types:
        parts = [found.name, found.sample_type, found.sample_unit, found.period_type, found.period_unit]
        assert found.id == ":".join(parts)
    assert SWITCHES in [found.id for found in call(fleet, "ProfileTypes").types]
    assert graph(fleet, SWITCHES) == {"a": 3}


@pytest.mark.parametrize(
    ("selectors", "names", "services"),
    [
        ([], "gc host http.route", "go native node"),
        (["{}"], "gc host http.route", "go native node"),
        ([f'{{__profile_type__="{CPU}"}}'], "host http.route", "go native"),
        (['{__name__="memory",service_name!="go"}'], "gc", "node"),
        (['{host="b"}', '{service_name=~"no.*"}'], "gc host", "native node"),
    ],
)
def test_labels(fleet, selectors, names, services):
    found = call(fleet, "LabelNames", selectors=selectors, **HOUR).names
    assert found == ["__name__", "__profile_type__", *names.split(), "service_name"]
    assert (
        call(fleet, "LabelValues", name="service_name", selectors=selectors, **HOUR).names == services.split()
    )


def test_label_values(fleet):
    assert call(fleet, "LabelValues", name="host", **HOUR).names == ["a", "b"]
    assert call(fleet, "LabelValues", name="host", selectors=['{service_name="go"}']).names == ["a"]
    assert call(fleet, "LabelValues", name="host", start=(T + 15) * 1000).names == ["a"]
    assert call(fleet, "LabelValues", name="gc", start=(T + 15) * 1000).names == ["on"]


@pytest.mark.parametrize(
    ("selector", "paths"),
    [
        ("", {"main": 2, "main;work": 120}),
        ('{service_name="native"}', {"main": 2, "main;work": 20}),
        ('{service_name=~"go|native",\n host="a"}', {"main": 1, "main;work": 110}),
        ('{"http.route"="/cart"}', {"main;work": 100}),
        ('{http.route=""}', {"main": 2, "main;work": 20}),
        ('{service_name="node"}', {}),
        ('{host="c"}', {}),
    ],
)
def test_selectors(fleet, selector, paths):
    assert graph(fleet, CPU, selector, **HOUR) == paths
    for step_s in (0, 0.5, 7, 3600):
        found = lines(fleet, CPU, selector, step_s=step_s, **HOUR)
        assert sum(sum(points.values()) for points in found.values()) == sum(paths.values())


def test_other_ids_for_the_same_data(fleet):
    assert graph(fleet, "wall:cpu:nanoseconds:wall:nanoseconds:delta") == graph(fleet, CPU) != {}
    assert graph(fleet, "process_cpu:cpu:seconds:cpu:seconds") == {}
    assert lines(fleet, "memory:alloc_space:bytes:space:bytes") == {}


def test_series(fleet):
    assert lines(fleet, CPU, step_s=15, start=(T - 1) * 1000) == {"": {-1: 15, 14: 97, 29: 10}}
    by = {"group_by": ["host", "service_name", "absent"], "step_s": 10, **HOUR}
    assert lines(fleet, CPU, **by) == {
        "service_name=go,host=a": {20: 100},
        "service_name=native,host=a": {0: 11},
        "service_name=native,host=b": {10: 11},
    }
    assert list(lines(fleet, CPU, limit=1, **by)) == ["service_name=go,host=a"]


def test_gauges_add_across_services_and_average_over_time(fleet):
    assert graph(fleet, LIVE, **HOUR) == {"main;keep": 1900}
    assert lines(fleet, LIVE, step_s=10, **HOUR) == {"": {0: 1300, 10: 2500}}
    assert lines(fleet, LIVE, step_s=3600, aggregation=1, **HOUR) == {"": {0: 1900}}


def test_a_function_called_other_is_not_what_was_pruned(server):
    server.post(b"main;other 50\nmain;a 2\nmain;b;c 3\nmain 1\n", service="s")
    assert graph(server, type_of("samples"), max_nodes=3) == {"main": 1, "main;other": 50, "main;[pruned]": 5}


def test_random_trees_keep_their_shape_and_total(server):
    rng = random.Random(1)
    for number in range(20):
        scale = rng.choice([1, 10])
        paths = Counter()
        for _ in range(60):
            paths[";".join(rng.choices("abc", k=rng.randint(1, 6)))] += rng.randint(1, 20)
        text = "".join(f"{path} {value / scale}\n" for path, value in paths.items())
        server.post(text.encode(), service=str(number))
        query = (server, type_of("samples"), f'{{service_name="{number}"}}')

        whole = graph(*query, max_nodes=-1)
        assert all(abs(whole.get(path, 0) - paths[path] / scale) < 1 for path in {*paths, *whole})
        assert abs(sum(whole.values()) - paths.total() / scale) <= 0.5
        pruned = graph(*query, max_nodes=rng.randint(1, 40))
        assert sum(pruned.values()) == sum(whole.values())
        assert any(path.endswith("[pruned]") for path in pruned)


@pytest.mark.parametrize(
    ("method", "fields", "code", "words"),
    [
        (graph, {"type_id": "cpu"}, "invalid_argument", "not a profile type"),
        (graph, {"selector": '{host="a}'}, "invalid_argument", "a closing quote"),
        (graph, {"selector": " " * 65537}, "invalid_argument", "65536 bytes"),
        (graph, {"start": 2, "end": 1}, "invalid_argument", "after end"),
        (graph, {"end": T * 10**9}, "invalid_argument", "milliseconds"),
        (graph, {"type_id": type_of("change")}, "invalid_argument", "negative values"),
        (graph, {"type_id": type_of("wall", "nanoseconds")}, "invalid_argument", "2^63"),
        (graph, {"type_id": type_of("mixed")}, "invalid_argument", '"latest" in latest and "sum" in sum'),
        (graph, {"format": 2}, "unimplemented", "format"),
        (graph, {"span_ids": ["1"]}, "unimplemented", "span id"),
        (graph, {"call_site": b"\n\0"}, "unimplemented", "call site"),
        (lines, {"call_site": b"\n\0"}, "unimplemented", "call site"),
        (lines, {"aggregation": 1}, "unimplemented", "not a gauge"),
        (lines, {"step_s": float("nan")}, "invalid_argument", "step"),
    ],
)
def test_refusals(fleet, method, fields, code, words):
    with pytest.raises(RefusalError) as caught:
        method(fleet, **{"type_id": CPU} | fields)
    assert caught.value.code == code
    assert words in caught.value.message


def test_bad_calls(idle_server):
    with pytest.raises(RefusalError, match=r"404 unimplemented: .* it has: ProfileTypes, LabelNames"):
        post(idle_server, QUERIER + "Diff", b"", PROTO)
    with pytest.raises(RefusalError, match=r"400 invalid_argument: .* well-formed"):
        post(idle_server, QUERIER + "LabelNames", b"\n\5a", PROTO)
    assert idle_server.request("GET", QUERIER + "LabelNames").headers["Allow"] == "POST"


def test_partial_counts_are_marked(server):
    for host in "ab":
        upload = Upload("s", T, labels={"host": host})
        upload.series().metric("calls", {"main": 1, "main;hot": 5}).metric("cpu", {"main;hot": 9})
        if host == "a":
            upload.series(thread="ember-reporter").metric("uncounted", {"hot": 10**9}, "ns")
        server.post(upload.encode())
    for type_id, selector, names, labels in [
        (type_of("calls"), "{}", ["total (partial)", "main", "hot (partial)"], {"__partial__": "true"}),
        (type_of("calls"), '{host="b"}', ["total", "main", "hot"], {}),
        (CPU, "{}", ["total", "main", "hot"], {}),
    ]:
        question = {"type_id": type_id, "selector": selector, **HOUR}
        graph = call(server, "SelectMergeStacktraces", **question).graph
        assert [graph.names[level.values[3]] for level in graph.levels] == names
        [series] = call(server, "SelectSeries", step_s=60, **question).series
        assert {label.name: label.value for label in series.labels} == labels


def test_a_restart_that_is_already_stored_leaves_a_lower_bound(server):
    server.post(Pprof("alloc_space/bytes", T, 10).sample("a", 5).sample("b", 7).encode(), service="s")
    server.post(Pprof("alloc_space/bytes", T + 10, 10).sample("a", -500).encode(), service="s")
    question = {"type_id": "memory:alloc_space:bytes:space:bytes", **HOUR}
    graph = call(server, "SelectMergeStacktraces", **question).graph
    assert (graph.names[0], graph.total) == ("total (partial)", 7)
    [series] = call(server, "SelectSeries", step_s=10, **question).series
    assert [point.value for point in series.points][:2] == [12, 0]
    assert [label.name for label in series.labels] == ["__partial__"]
