"""All that a query holds is within --query-memory; one that nobody waits for ends; cheap ones go first."""

import contextlib
import gzip
import hashlib
import json
import os
import random
import re
import select
import socket
from pathlib import Path

import pytest
from stored import wait_for

from harness import programs, pyroscope
from harness.server import ApiError, Server, api_target
from harness.upload import Upload

MIB = 1 << 20
measures_memory = pytest.mark.skipif(
    bool(programs.sanitizers()), reason="a sanitizer holds on to freed memory"
)
ON_TWO_CORES = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]


def serving(db, *options):
    server = Server(db)
    server.launcher, server.options = ON_TWO_CORES, list(options)
    return server


def peak_mib(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024


def ask(stack, server, endpoint, **params):
    """A client that has sent its request, and reads nothing."""
    client = stack.enter_context(socket.socket())
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", server.port))
    client.sendall(f"GET {api_target(endpoint, params)} HTTP/1.0\r\n\r\n".encode())
    return client


def status_of(client):
    return int(client.recv(12, socket.MSG_WAITALL).split()[1])


def chain(names):
    """One stack, with a sample at every depth. Its export is far larger than it is."""
    upload = Upload("s")
    upload.series().metric("cpu", {tuple(names[: depth + 1]): 1 for depth in range(len(names))})
    return upload.encode()


@measures_memory
def test_slow_readers_of_a_large_export_hold_little(tmp_path):
    names = [f"{depth:0200}" for depth in range(900)]
    folded = "".join(f"{';'.join(names[: depth + 1])} 1\n" for depth in range(len(names))).encode()
    assert len(folded) > 75 * MIB
    with (
        serving(tmp_path / "emberline.db", "--query-memory", "32M") as server,
        contextlib.ExitStack() as stack,
    ):
        server.post(chain(names))
        before = peak_mib(server)
        assert [status_of(client) for client in [ask(stack, server, "export") for _ in range(8)]] == [200] * 8
        whole = server.request("GET", "/api/v1/export").body
        assert hashlib.sha256(whole).digest() == hashlib.sha256(folded).digest()
        assert peak_mib(server) - before < 48


def test_other_long_replies_arrive_whole(server):
    numbers = random.Random(1)
    names = [numbers.randbytes(1500).hex() for _ in range(1000)]
    server.post(chain(names))
    assert server.get("flamegraph")["functions"]["name"] == names
    assert json.loads(server.text("export", format="speedscope"))["profiles"][0]["samples"] == [
        list(range(depth + 1)) for depth in range(len(names))
    ]
    packed = server.request("GET", "/api/v1/export?format=pprof").body
    assert len(packed) > MIB
    server.post(gzip.decompress(packed), service="again")
    again = server.get("flamegraph", service="again")
    assert (again["functions"]["name"], again["nodes"]["self"]) == (names, [0] + [1] * len(names))


def test_replies_that_wait_to_be_read_have_one_limit_between_them(tmp_path):
    numbers = random.Random(1)
    body = "".join(f"{numbers.randbytes(2000).hex()} 1\n" for _ in range(3000)).encode()
    with serving(tmp_path / "emberline.db", "--query-memory", "64M") as server:
        server.post(body, service="s")
        with contextlib.ExitStack() as stack:
            statuses = [status_of(ask(stack, server, "export")) for _ in range(14)]
            assert statuses == sorted(statuses)
            assert set(statuses) == {200, 503}
            assert server.get("services")["services"]
        wait_for(lambda: server.request("GET", "/api/v1/export").status == 200)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Small uploads that are large once they are laid out, or written."""
    deep = "".join(f"root{i};{'f;' * 1999}f 1\n" for i in range(1000))
    long_name = "".join(f"caller{i};{'x' * 100_000} 1\n" for i in range(600))
    wide = "".join(f"main;f{i} 1\n" for i in range(400_000))
    with Server(tmp_path_factory.mktemp("awkward") / "emberline.db") as server:
        for service, text in [("deep", deep), ("long", long_name), ("wide", wide)]:
            server.post(gzip.compress(text.encode(), 1), service=service, labels="side=a")
            for side in "bc":
                server.post(b"main 1\n", service=service, labels=f"side={side}")
    return server.db


@measures_memory
@pytest.mark.parametrize("service", ["deep", "long", "wide"])
def test_no_query_holds_more_than_its_limit(awkward, service):
    everything = {"max_nodes": 10**8}
    for limit_mib in (24, 96):
        with serving(awkward, "--query-memory", f"{limit_mib}M") as server:
            before = peak_mib(server)
            for endpoint, params in [
                ("flamegraph", {}),
                ("flamegraph", {"invert": "true"}),
                ("flamegraph", {"fold": "true"}),
                ("flamegraph", everything),
                ("flamegraph", everything | {"format": "text"}),
                ("top", {"limit": 10**8}),
                ("function", {"name": "f1" if service == "wide" else "f"}),
                ("timeline", {"function": "main" if service == "wide" else "f"}),
                ("outliers", {"by": "side"}),
                ("compare", {"base_match": "side=a"}),
                ("compare/flamegraph", {"base_match": "side=a"}),
                *[("export", {"format": each}) for each in ("folded", "pprof", "speedscope", "svg")],
            ]:
                reply = server.request("GET", api_target(endpoint, params | {"service": service}))
                assert reply.status in (200, 404) or "more memory than the limit" in reply.text
                assert peak_mib(server) - before < 1.25 * limit_mib + 8, (endpoint, params)


def many_timed_functions(upload):
    series = upload.series(key="a").metric("cpu", {"main": 1})
    for number in range(10_000):
        series.latency(f"f{number}", [1])


def many_series(upload):
    for number in range(10_000):
        upload.series(key=str(number)).metric("cpu", {"main": 1})


def long_gauge(upload):
    upload.series().metric("inuse_space", {"main": 1}, "bytes").message.metrics[0].is_gauge = True


def series_of_gauge(server):
    live = "memory:inuse_space:bytes:space:bytes"
    pyroscope.call(server, "SelectSeries", type_id=live, selector="{}", step_s=0.002)


@measures_memory
@pytest.mark.parametrize(
    ("fill", "query"),
    [
        (many_timed_functions, lambda server: server.get("compare", base_match="key=a")),
        (
            many_series,
            lambda server: server.get("timeline", by="key" + "".join(f",k{i}" for i in range(999))),
        ),
        (long_gauge, series_of_gauge),
    ],
    ids=["compare", "timeline", "SelectSeries"],
)
def test_a_query_is_stopped_within_one_upload(tmp_path, fill, query):
    upload = Upload("s", start_s=1_700_000_000, duration_s=1800)
    fill(upload)
    with serving(tmp_path / "emberline.db") as server:
        server.post(upload.encode())
        server.await_rollups()
    with serving(server.db, "--query-memory", "40M") as server:
        before = peak_mib(server)
        with pytest.raises((ApiError, pyroscope.RefusalError), match="more memory than the limit"):
            query(server)
        assert peak_mib(server) - before < 1.25 * 40 + 8


@pytest.fixture(scope="module")
def slow_db(tmp_path_factory):
    """Each label value takes a pattern almost all of the steps that it may have."""
    with Server(tmp_path_factory.mktemp("slow") / "emberline.db") as server:
        upload = Upload("s")
        for number in range(30_000):
            upload.series(key=f"{'a' * 15}b{number}").metric("cpu", {"main": 1})
        server.post(upload.encode())
        server.post(b"main 1\n", service="small")
    return server.db


SLOW = {"service": "s", "match": ",".join(['key!~"(a+)+[^b]b[a-z]"'] * 20)}


def cancellations(server):
    return int(
        re.search(r'other_errors_total\{cause="cancelled"\} (\d+)', server.request("GET", "/metrics").text)[1]
    )


def test_cheap_queries_pass_heavy_ones_which_end_when_their_clients_leave(slow_db):
    with serving(slow_db) as server:
        with contextlib.ExitStack() as stack:
            heavy = [ask(stack, server, "top", **SLOW) for _ in range(8)]
            assert server.get("top", service="small")["total"] == 1
            assert server.get("labels", service="small")["labels"] == []
            assert select.select(heavy, [], [], 0)[0] == []
        wait_for(lambda: cancellations(server) == 8)


def test_queries_that_must_wait_their_turn_still_get_their_answers(awkward):
    with serving(awkward, "--query-memory", "400M") as server, contextlib.ExitStack() as stack:
        for client in [ask(stack, server, "top", service="wide", limit=1) for _ in range(6)]:
            with client.makefile("rb") as reply:
                assert json.loads(reply.read().split(b"\r\n\r\n")[1])["total"] == 400_002
