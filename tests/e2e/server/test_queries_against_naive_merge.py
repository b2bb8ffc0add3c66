"""Random uploads go in; every query must equal what plain Python makes of the same raw events.

That holds whether the server reads uploads or rollups.
"""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import pytest
from stored import rolled_levels

from harness.server import Server
from harness.upload import Upload

HOUR_MS = 3_600_000
START_MS = 614 * 32 * 24 * HOUR_MS  # Where a rollup of every level starts.
# Few names, so that paths collide and recurse. Frames ending in ".cold" are the same function again.
FRAMES = ["a", "b", "c", "d", "a.cold", "libc", "[truncated]"]
UNCOUNTED = {"libc", "[truncated]"}
PATHS = [tuple(random.Random(number).choices(FRAMES, k=1 + number % 6)) for number in range(150)]
MATCHERS = [
    (None, lambda labels: True),
    ('host="h1"', lambda labels: labels["host"] == "h1"),
    ('host!="h1",thread=~"io|main"', lambda labels: labels["host"] != "h1" and labels["thread"] != "pool"),
    ('{zone=""}', lambda labels: "zone" not in labels),
    ('host!~"h[02]", zone=~".+"', lambda labels: labels["host"] == "h1" and "zone" in labels),
    ('host=~"h"', lambda labels: False),
    ('pod=~"p1.*"', lambda labels: labels.get("pod", "").startswith("p1")),
]


@dataclass
class Recorded:
    """One series of one upload, with paths as tuples of function names."""

    start_ms: int
    labels: dict
    metrics: dict
    durations: list  # (path, ns, weight)
    values: list  # (path, Counter)


def functions_of(path):
    return tuple(name.removesuffix(".cold") for name in path)


def record_series(rng, series, start_ms, labels):
    paths = rng.choices(PATHS, k=rng.randint(1, 25))
    counted = [path for path in paths if path[-1] not in UNCOUNTED]
    recorded = Recorded(start_ms, labels, defaultdict(Counter), [], [])
    for metric, pool in (("cpu", paths), ("calls", counted)):
        vector = {path: rng.randrange(1, 2 ** rng.choice([4, 30, 64])) for path in pool if rng.random() < 0.7}
        series.metric(metric, vector)
        for path, value in vector.items():
            recorded.metrics[metric][functions_of(path)] += value
    for path in counted[:5]:
        durations, weight = [int(rng.lognormvariate(7, 3)) for _ in range(8)], rng.choice([1, 64])
        series.latency(path, durations, weight)
        recorded.durations += [(functions_of(path), ns, weight) for ns in durations]
    for path in [(), *paths[:3]]:
        seen = Counter(int(rng.paretovariate(0.8)) - 2 for _ in range(40))
        series.values("n", path, seen, keep=rng.randint(1, 6))
        recorded.values.append((functions_of(path), seen))
    return recorded


def upload_at(rng, server, start_ms, hosts=3):
    labels = {"host": f"h{rng.randrange(hosts)}"} | ({"zone": "eu"} if rng.random() < 0.5 else {})
    # For one stretch, a label with too many values to keep.
    labels |= {"pod": f"p{rng.randrange(30)}"} if (start_ms - START_MS) // HOUR_MS == 250 else {}
    upload = Upload("s", start_ms / 1000, labels=labels)
    for name in rng.sample(FRAMES, len(FRAMES)):
        upload.frame(name, "code" if name == "libc" else None, offset=rng.randrange(2))
    threads = rng.sample(["main", "io", "pool"], rng.randint(1, 3))
    recorded = [
        record_series(rng, upload.series(thread=t), start_ms, labels | {"thread": t}) for t in threads
    ]
    for _ in range(rng.choice([1, 1, 2])):
        server.post(upload.encode())
    return recorded


def three_hours(rng, server):
    """In no order, so that several dictionaries are open at once."""
    starts = [START_MS + rng.randrange(3 * HOUR_MS) for _ in range(40)]
    everything = [series for start_ms in starts[:20] for series in upload_at(rng, server, start_ms)]
    server.stop()
    server.start()
    return everything + [series for start_ms in starts[20:] for series in upload_at(rng, server, start_ms)]


def a_month(rng, server):
    """Bursts that are dense enough for a rollup of every level; and once those are made, late uploads."""
    hours = [*range(12), 13, 26, 40, 50, 100, 170, 250, 400, 700]
    starts = [
        START_MS + hour * HOUR_MS + offset_ms
        for hour in hours
        for offset_ms in rng.sample(range(900_000), 60 if hour in (1, 250) else 12 if hour < 200 else 3)
    ]
    starts += [START_MS + 2 * HOUR_MS + 1_800_000 + offset_ms for offset_ms in rng.sample(range(60_000), 110)]
    rng.shuffle(starts)
    everything = []
    for batch in (starts[:-10], starts[-10:]):
        server.stop()
        server.start()
        everything += [series for start_ms in batch for series in upload_at(rng, server, start_ms, hosts=2)]
        server.await_rollups()
    assert rolled_levels(server) == set(range(11))
    return everything


@pytest.fixture(scope="module", params=[(1, three_hours), (2, a_month)], ids=lambda param: param[1].__name__)
def cases(request, tmp_path_factory):
    """The server, and pairs of a selection's parameters and the series that it must take in."""
    seed, fill = request.param
    rng = random.Random(seed)
    with Server(tmp_path_factory.mktemp("naive") / "emberline.db") as server:
        everything = fill(rng, server)
        # Edges fall exactly on uploads and rollups, where half-open matters.
        edges = {one.start_ms for one in everything}
        edges = sorted(
            edges | {edge_ms - edge_ms % width_ms for edge_ms in edges for width_ms in (60_000, HOUR_MS)}
        )
        selections = []
        for number, (match, accepts) in enumerate(MATCHERS * 3):
            from_ms, until_ms = sorted(rng.sample(edges, 2)) if number >= len(MATCHERS) else (0, 2 * START_MS)
            params = {
                "service": "s",
                "match": match,
                "from": f"{from_ms}e-3",
                "until": f"{until_ms / 1000:.3f}",
            }
            chosen = [one for one in everything if from_ms <= one.start_ms < until_ms and accepts(one.labels)]
            selections.append((params, chosen))
        yield server, [({"service": "s"}, everything), *selections]


def merged(chosen, metric):
    total = Counter()
    for one in chosen:
        total.update(one.metrics[metric])
    return total


def total_where(paths, accepts):
    return sum(value for path, value in paths.items() if accepts(path))


def calls_of(function, calls, accepts):
    return None if function in UNCOUNTED else total_where(calls, accepts)


@pytest.mark.parametrize("metric", ["cpu", "calls"])
def test_export(cases, metric):
    server, selections = cases
    for params, chosen in selections:
        want = {";".join(path): value for path, value in merged(chosen, metric).items()}
        assert server.folded(metric=metric, **params) == want


@pytest.mark.parametrize("max_nodes", [1, 12, 100_000])
def test_flamegraph(cases, max_nodes):
    server, selections = cases
    for params, chosen in selections:
        cpu, calls, totals = merged(chosen, "cpu"), merged(chosen, "calls"), Counter({(): 0})
        for path, value in cpu.items():
            for depth in range(len(path) + 1):
                totals[path[:depth]] += value
        want = sorted(sorted(totals, key=lambda path: (-totals[path], path))[:max_nodes])

        reply = server.get("flamegraph", max_nodes=max_nodes, **params)
        nodes, paths = reply["nodes"], [()]
        for parent, function in list(zip(nodes["parent"], nodes["function"], strict=True))[1:]:
            paths.append((*paths[parent], reply["functions"]["name"][function]))
        assert paths == want
        assert nodes["self"] == [cpu[path] for path in want]
        assert nodes["total"] == [totals[path] for path in want]
        assert nodes["calls"] == [
            calls[path] if path and path[-1] not in UNCOUNTED else None for path in want
        ]
        assert (reply["total"], reply["pruned"]) == (totals[()], len(totals) - len(want))


def function_row(name, cpu, calls):
    return {
        "name": name,
        "self": total_where(cpu, lambda path: path[-1] == name),
        "total": total_where(cpu, lambda path: name in path),
        "calls": calls_of(name, calls, lambda path: path[-1] == name),
    }


def project(rows, *keys):
    return [{key: row[key] for key in keys} for row in rows]


@pytest.mark.parametrize(("sort", "search"), [("self", None), ("total", "B"), ("calls", None)])
def test_top(cases, sort, search):
    server, selections = cases
    names = {name for name in functions_of(FRAMES) if not search or search.lower() in name}
    for params, chosen in selections:
        cpu, calls = merged(chosen, "cpu"), merged(chosen, "calls")
        want = [
            row for row in (function_row(name, cpu, calls) for name in names) if row["total"] or row["calls"]
        ]
        want.sort(key=lambda row: (1 if row[sort] is None else -row[sort], -row["total"], row["name"]))

        reply = server.get("top", sort=sort, search=search, limit=5, **params)
        assert project(reply["functions"], "name", "self", "total", "calls") == want[:5]
        assert reply["function_count"] == len(want)
        assert reply["matched_total"] == total_where(cpu, names.intersection)


def edge_rows(edges, cpu, calls):
    """`edges` maps a neighbour's name to (caller, callee)."""
    rows = [
        {
            "name": name,
            "total": total_where(cpu, lambda path, edge=edge: edge in pairwise(path)),
            "calls": calls_of(edge[1], calls, lambda path, edge=edge: path[-2:] == edge),
        }
        for name, edge in edges.items()
    ]
    return sorted(
        (row for row in rows if row["total"] or row["calls"]), key=lambda r: (-r["total"], r["name"])
    )


@pytest.mark.parametrize("name", ["a", "libc"])
def test_function(cases, name):
    server, selections = cases
    others = set(functions_of(FRAMES))
    for params, chosen in selections:
        cpu, calls = merged(chosen, "cpu"), merged(chosen, "calls")
        reply = server.get("function", name=name, **params)
        want = function_row(name, cpu, calls)
        if not any(name in path for path in cpu + calls):
            want["calls"] = None
        assert project([reply["function"]], *want) == [want]
        callers, callees = (project(reply[key], "name", "total", "calls") for key in ("callers", "callees"))
        assert callers == edge_rows({other: (other, name) for other in others}, cpu, calls)
        assert callees == edge_rows({other: (name, other) for other in others}, cpu, calls)


@pytest.mark.parametrize(
    ("step", "by", "function"),
    [
        (None, [], None),
        ("7m", ["host", "zone"], "b"),
        (1, [], "a"),
        ("1d", ["zone"], "c"),
        ("13h", ["pod"], None),
    ],
)
def test_timeline(cases, step, by, function):
    server, selections = cases
    for params, chosen in selections:
        reply = server.get("timeline", step=step, by=",".join(by), function=function, **params)
        step_ms, want, crossed = reply["step_ms"], defaultdict(Counter), set()
        for one in chosen:
            value = total_where(one.metrics["cpu"], lambda path: not function or function in path)
            end_ms = one.start_ms + 10_000
            steps = range(one.start_ms - one.start_ms % step_ms, end_ms, step_ms)
            crossed |= set(steps[1:]) | set(steps[:-1])
            for ms in steps:
                share = Fraction(min(ms + step_ms, end_ms) - max(ms, one.start_ms), 10_000)
                want[tuple(one.labels.get(key, "") for key in by)][ms] += value * share
        assert [series["labels"] for series in reply["series"]] == [
            dict(zip(by, key, strict=True)) for key in sorted(want)
        ]
        for series, key in zip(reply["series"], sorted(want), strict=True):
            assert [ms for ms, _ in series["points"]] == sorted(want[key])
            assert sum(value for _, value in series["points"]) == want[key].total()
            for ms, value in series["points"]:
                if ms not in crossed:
                    assert value == want[key][ms]
                elif step_ms < 60_000:  # A rollup only estimates what its last uploads give the next step.
                    assert abs(value - want[key][ms]) <= len(chosen)
        assert reply["total"] == sum(points.total() for points in want.values())


def test_latency(cases):
    server, selections = cases
    for params, chosen in selections:
        reply = server.get("latency", function="a", **params)
        timed = [(ns, weight) for one in chosen for path, ns, weight in one.durations if path[-1] == "a"]
        assert reply["timed"] == len(timed)
        assert (reply["calls"] or 0) == total_where(merged(chosen, "calls"), lambda path: path[-1] == "a")
        assert reply["max_ns"] == max((ns for ns, _ in timed), default=None)

        every_call = sorted(ns for ns, weight in timed for _ in range(weight))
        assert sum(bucket["count"] for bucket in reply["buckets"]) == len(every_call)
        for bucket in reply["buckets"]:
            assert bucket["count"] == sum(
                w for ns, w in timed if bucket["from_ns"] <= ns < bucket["until_ns"]
            )
        for percent in (50, 90, 99):
            true = every_call[math.ceil(len(every_call) * percent / 100) - 1] if every_call else None
            assert reply[f"p{percent}_ns"] == (true and pytest.approx(true, rel=0.0625))


@pytest.mark.parametrize(("function", "limit"), [(None, 1000), ("c", 3)])
def test_values_keep_their_bounds(cases, function, limit):
    server, selections = cases
    for params, chosen in selections:
        summaries = [pair for one in chosen for pair in one.values if not function or function in pair[0]]
        true = sum((seen for _, seen in summaries), Counter())
        sites = server.get("values", function=function, limit=limit, **params)["sites"]
        assert len(sites) == bool(true)
        for site in sites:
            assert site["count"] == true.total()
            listed = {int(row["value"]): row for row in site["top"]}
            assert 0 < len(listed) == len(site["top"]) <= limit
            for value, row in listed.items():
                assert 0 < row["count"] - row["error"] <= true[value] <= row["count"]
            assert all(count <= site["floor"] for value, count in true.items() if value not in listed)

            assert sum(bucket["count"] for bucket in site["buckets"]) == true.total()
            for bucket in site["buckets"]:
                low, high = float(bucket["from"] or "-inf"), float(bucket["until"] or "inf")
                assert bucket["count"] == sum(count for value, count in true.items() if low <= value < high)
            innermost = Counter()
            for path, seen in summaries:
                innermost.update({name: seen.total() for name in path[-1:]})
            assert {row["name"]: row["count"] for row in site["functions"]} == innermost


def test_services_and_labels(cases):
    server, selections = cases
    for params, chosen in selections:
        starts = {one.start_ms for one in chosen}
        want = [(len(starts), len(starts) * 10**10, min(starts), max(starts) + 10_000)] if chosen else []
        services = server.get("services", **params)["services"]
        assert [(s["uploads"], s["process_ns"], s["from_ms"], s["until_ms"]) for s in services] == want
        assert server.get("labels", **params)["labels"] == sorted(
            {key for one in chosen for key in one.labels}
        )
        assert server.get("labels/host", **params)["values"] == sorted({one.labels["host"] for one in chosen})
