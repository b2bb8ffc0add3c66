"""Pyroscope's published connect-go client, which shares nothing with schema/pyroscope.proto."""

import base64
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from harness.pprof import Pprof
from harness.pyroscope import CPU, self_values
from harness.server import Server
from interop.clients import GO_PROGRAMS, Fleet

LIVE = "memory:inuse_space:bytes:space:bytes"


def call(server: Server, method: str, **request: object) -> Any:
    command = [str(GO_PROGRAMS / "client"), server.url, method]
    return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))


def last_hour() -> dict[str, int]:
    now_ms = time.time_ns() // 10**6
    return {"start": now_ms - 3_600_000, "end": now_ms + 60_000}


def flame_graph(server: Server, type_id: str, selector: str, **request: object) -> dict[str, int]:
    request |= {"profile_typeID": type_id, "label_selector": selector, **last_hour()}
    graph = call(server, "SelectMergeStacktraces", **request)["flamegraph"]
    paths = self_values(graph["names"], [[*map(int, level["values"])] for level in graph["levels"]])
    assert int(graph["total"]) == sum(paths.values())
    assert int(graph["maxSelf"]) == max(paths.values())
    return paths


def series(server: Server, type_id: str, selector: str, **request: object) -> Any:
    request |= {"profile_typeID": type_id, "label_selector": selector, **last_hour()}
    return call(server, "SelectSeries", **request)["series"]


def test_what_the_query_editor_offers(fleet: Fleet) -> None:
    assert call(fleet.server, "ProfileTypes", start=1000, end=4000) == {"profileTypes": []}
    types = {
        found.pop("ID"): found for found in call(fleet.server, "ProfileTypes", **last_hour())["profileTypes"]
    }
    assert {CPU, LIVE, "mutex:delay:nanoseconds:contentions:count"} <= set(types)
    assert types[LIVE] == {
        "name": "memory",
        "sampleType": "inuse_space",
        "sampleUnit": "bytes",
        "periodType": "space",
        "periodUnit": "bytes",
    }
    wall = {"matchers": ['{__profile_type__="wall:wall:nanoseconds:wall:nanoseconds"}'], **last_hour()}
    assert {"service_name", "endpoint"} <= set(call(fleet.server, "LabelNames", **wall)["names"])
    assert call(fleet.server, "LabelValues", name="service_name", **wall) == {"names": ["node.shop"]}


def test_flame_graph(fleet: Fleet) -> None:
    whole = fleet.server.folded("go.shop", "cpu")
    assert flame_graph(fleet.server, CPU, '{service_name="go.shop"}') == whole
    pruned = flame_graph(fleet.server, CPU, '{service_name="go.shop"}', max_nodes=2)
    assert sum(pruned.values()) == sum(whole.values())
    assert max(path.count(";") for path in pruned) == 1


def test_series_add_up_to_the_flame_graph(fleet: Fleet) -> None:
    found = series(fleet.server, CPU, '{env="test"}', group_by=["service_name"], step=1.5)
    sums = {line["labels"][0]["value"]: sum(point["value"] for point in line["points"]) for line in found}
    assert sums == {name: fleet.server.get("top", service=name)["total"] for name in fleet.cpu_ns}
    assert sum(sums.values()) == sum(flame_graph(fleet.server, CPU, "{}").values())
    times = [int(point["timestamp"]) for point in found[0]["points"]]
    assert len(times) > 1
    assert all((time_ms - times[0]) % 1500 == 0 and time_ms > last_hour()["start"] for time_ms in times)
    assert len(series(fleet.server, CPU, "{}", group_by=["service_name"], step=15, limit=2)) == 2


def test_a_gauge_averages_to_the_flame_graph(fleet: Fleet) -> None:
    [line] = series(fleet.server, LIVE, "{}", step=7200)
    [point] = line["points"]
    assert point["value"] == pytest.approx(sum(flame_graph(fleet.server, LIVE, "{}").values()), abs=0.5)


@pytest.mark.parametrize(
    ("method", "fields", "code", "words"),
    [
        ("SelectSeries", {"label_selector": "{a"}, "invalid_argument", "the selector: expected"),
        ("SelectSeries", {"aggregation": 1}, "unimplemented", "not a gauge"),
        (
            "SelectSeries",
            {"stack_trace_selector": {"call_site": [{"name": "a"}]}},
            "unimplemented",
            "call site",
        ),
        ("SelectMergeStacktraces", {"span_selector": ["1"]}, "unimplemented", "span id"),
        ("SelectMergeStacktraces", {"format": "PROFILE_FORMAT_TREE"}, "unimplemented", "format"),
        ("SelectMergeSpanProfile", {}, "unimplemented", "does not have the call"),
    ],
)
def test_refusals(fleet: Fleet, method: str, fields: dict[str, object], code: str, words: str) -> None:
    reply = call(fleet.server, method, profile_typeID=CPU, **fields)
    assert reply["code"] == code
    assert words in reply["message"]


def test_push(tmp_path: Path) -> None:
    def push(file: bytes) -> Any:
        labels = [{"name": "service_name", "value": "s"}, {"name": "__name__", "value": "process_cpu"}]
        sample = {"raw_profile": base64.b64encode(file).decode(), "ID": "1"}
        return call(server, "Push", series=[{"labels": labels, "samples": [sample]}])

    with Server(tmp_path / "emberline.db") as server:
        for _ in range(2):
            assert push(Pprof("cpu/nanoseconds").sample("main", 5).encode()) == {}
        assert server.folded("s", "cpu") == {"main": 5}
        assert push(b"junk") == {"code": "invalid_argument", "message": "service s: it is not a pprof file"}
