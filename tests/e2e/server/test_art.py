"""Android method traces."""

import csv
import random
import re
from collections import Counter, defaultdict

import pytest

from harness.art import ENTER, EXIT, UNWIND, Event, art_trace, dmtracedump, random_events

MAIN, INIT = "a/App main ([Ljava/lang/String;)V", "a/App$B <init> (I[[JLa/C;)V"
EVENTS = [
    Event(1, MAIN, ENTER, 0, 100),
    Event(2, INIT, ENTER, 0, 100),
    Event(1, INIT, ENTER, 5, 110),
    Event(1, INIT, UNWIND, 7, 130),
    Event(2, INIT, EXIT, 1, 500),
    Event(1, INIT, ENTER, 8, 600),
]
THREADS = {1: "main", 2: "OkHttp größe " + "x" * 300}


def test_names_threads_and_times(server):
    trace = art_trace(EVENTS, THREADS, start_us=1_700_000_000_000_000)
    receipt = server.post(trace, service="s")
    assert (receipt["warnings"], receipt["url"].split("&", 1)[1]) == ([], "from=1700000000&until=1700000001")
    assert server.post(trace, service="s")["duplicate"]
    assert server.get("labels/thread")["values"] == [THREADS[2][:253], "main"]
    main, init = "a.App.main(java.lang.String[])", "a.App$B.<init>(int, long[][], a.C)"
    assert {
        name: server.folded("s", name, match="thread=main") for name in ["cpu", "wall", "calls", "unwinds"]
    } == {
        "cpu": {main: 6000, f"{main};{init}": 2000},
        "wall": {main: 480_000, f"{main};{init}": 20_000},
        "calls": {main: 1, f"{main};{init}": 2},
        "unwinds": {f"{main};{init}": 1},
    }
    latency = server.get("latency", function="a.App$B.<init>")
    assert (latency["calls"], latency["timed"], latency["max_ns"]) == (3, 2, 400_000)


def test_a_clock_that_wraps_or_restarts(server):
    events = [Event(1, MAIN, ENTER, 2**32 - 5, 0), Event(1, MAIN, EXIT, 5, 0)]
    assert server.post(art_trace(events, {}, elapsed_us=2**33), service="long")["warnings"] == []
    assert server.get("top", service="long")["total"] == 10_000
    warnings = server.post(art_trace(events, {}, overflowed=True), service="short")["warnings"]
    assert ["buffer filled up" in warnings[0], "ran backwards" in warnings[1]] == [True, True]
    assert server.get("top", service="short")["total"] == 0


def own_times(server, service):
    """By method and number of parameters, which is as far as the two tools' names can be compared."""
    times = Counter()
    for row in server.get("top", service=service, limit=10_000)["functions"]:
        name, _, parameters = row["name"].rstrip(")").partition("(")
        times[re.sub("method 0x.*", "unknown", name.strip("[]")), len(parameters.split())] += row["self"]
    return +times


def assert_agrees_with_dmtracedump(server, service, path):
    total_us, times_us = dmtracedump(path)
    expected = Counter()
    for (name, signature), us in times_us.items():
        expected[name.strip("()"), len(re.findall(r"L.*?;|\w", signature.split(")")[0]))] += 1000 * us
    assert server.get("top", service=service)["total"] == 1000 * total_us
    assert own_times(server, service) == +expected


def durations_us(events):
    stacks, durations = defaultdict(list), defaultdict(list)
    for event in events:
        if event.action == ENTER:
            stacks[event.thread].append(event.wall_us)
        elif stacks[event.thread]:
            durations[event.method].append(event.wall_us - stacks[event.thread].pop())
    return durations


@pytest.mark.parametrize("seed", range(3))
def test_random_traces_in_every_layout(server, tmp_path, seed):
    events = random_events(random.Random(seed), 400)
    (tmp_path / "a.trace").write_bytes(art_trace(events, THREADS))
    server.post((tmp_path / "a.trace").read_bytes(), service="dual")
    assert_agrees_with_dmtracedump(server, "dual", tmp_path / "a.trace")
    actions = Counter(event.action for event in events)
    totals = [server.get("top", metric=name)["total"] for name in ["calls", "unwinds"]]
    assert totals == [actions[ENTER], actions[UNWIND]]
    for method, durations in durations_us(events).items():
        latency = server.get("latency", function=f"a.B.{method.split()[1]}()")
        assert (latency["timed"], latency["max_ns"]) == (len(durations), 1000 * max(durations))
        assert latency["p50_ns"] == pytest.approx(
            1000 * sorted(durations)[(len(durations) - 1) // 2], rel=0.07
        )

    layouts = [
        (1, "thread-cpu", False),
        (2, "wall", False),
        (3, "wall", False),
        (2, "thread-cpu", True),
        (3, "dual", True),
    ]
    for layout in layouts:
        server.post(art_trace(events, THREADS, *layout), service=layout)
        for name in ["calls", "unwinds", "wall" if layout[1] == "wall" else "cpu"]:
            for match in ["thread=main", "thread=3"]:
                assert server.folded(layout, name, match=match) == server.folded("dual", name, match=match)


def test_corpus(server, corpus):
    rows = list(csv.DictReader((corpus / "art/SOURCES.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        path = corpus / "art" / row["file"]
        server.post(path.read_bytes(), service=path.stem)
        totals = [server.get("top", service=path.stem, metric=name)["total"] for name in ["calls", "unwinds"]]
        assert totals == [int(row["entries"]), int(row["unwinds"])]
        if "streaming" not in row["format"]:
            assert_agrees_with_dmtracedump(server, path.stem, path)


@pytest.mark.parametrize("streamed", [False, True])
def test_every_truncation(refused, streamed):
    trace = art_trace(EVENTS, {1: "main"}, streamed=streamed)
    for size in range(9, len(trace)):
        assert f"cut short at offset {size}" in refused(trace[:size], service="s").message


WHOLE = art_trace(EVENTS, THREADS)
BAD = [
    (art_trace(EVENTS, THREADS, version=4), "this is version 4"),
    (art_trace(EVENTS, THREADS, version=5, streamed=True), "this is version 5"),
    (WHOLE[WHOLE.index(b"SLOW") :], "only its .data half"),
    (WHOLE.replace(b"\n", b"\r\n"), "adb pull"),
    (art_trace(EVENTS, THREADS, version=2), "cut short"),
    (WHOLE.replace(b"=dual", b"=solar"), "not a known clock"),
    (art_trace(EVENTS, THREADS, streamed=True) + b"x", "stream is damaged at offset"),
    (art_trace([], THREADS), "holds no calls"),
    (art_trace([EVENTS[0], EVENTS[3]], THREADS), "leaves method 0x4 while it is in method 0x0"),
    (art_trace([Event(1, MAIN, 3, 0, 0)], THREADS), "neither an entry nor an exit"),
    (art_trace([Event(1, f"a b ({'Z' * 2**20})V", ENTER, 0, 0)], THREADS), "limit of 1 MiB"),
    (art_trace([EVENTS[0]] * 16_385, THREADS), "limit of 16384 frames"),
]


@pytest.mark.parametrize(("trace", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_bad_trace(refused, trace, cause):
    assert cause in refused(trace, service="s").message
