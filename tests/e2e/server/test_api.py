"""The API's edges: names, defaults, errors, text and who may ask."""

import http.client
import json
import os
import signal
import unicodedata

import pytest

from harness.upload import Upload


@pytest.mark.parametrize(
    ("endpoint", "params", "status", "message"),
    [
        ("top", {"service": None}, 400, "name a service; there are: batch, shop"),
        ("top", {"service": "shoq"}, 404, 'no service "shoq"; there are: batch, shop'),
        ("top", {"metric": "heap"}, 404, 'shop has no metric "heap"; it has: cpu, calls'),
        ("labels", {"service": None, "metric": "heap"}, 404, 'no metric "heap"'),
        ("top", {"limt": 3}, 400, 'no parameter "limt"; it takes: service, metric'),
        ("top", {"limit": 0}, 400, "limit"),
        ("top", {"limit": "-1"}, 400, "limit"),
        ("top", {"sort": "name"}, 400, "not one of: self, total, calls"),
        ("top", {"format": "xml"}, 400, "not one of: json, text"),
        ("top", {"from": "yesterday"}, 400, 'from: "yesterday" is not a time'),
        ("top", {"from": "now", "until": "now-1h"}, 400, "is after until"),
        ("top", {"match": 'host="a'}, 400, "match: expected a closing quote"),
        ("top", {"match": 'host=~"("'}, 400, "missing closing parenthesis"),
        ("export", {"format": "png"}, 400, "not one of: folded, pprof, speedscope, svg"),
        ("timeline", {"step": "0"}, 400, "step"),
        ("timeline", {"step": "5 minutes"}, 400, "not a duration"),
        ("timeline", {"by": "host,,env"}, 400, "not a label key"),
        ("function", {}, 400, "needs the parameter name"),
        ("function", {"name": "PARSE"}, 404, "similar ones: json::parse"),
        ("latency", {"function": "Cache::find"}, 400, "\n  Cache::find(char const*)\n  Cache::find(int)"),
        ("values", {"site": "sise"}, 404, "there are: handler, size, verb"),
        ("flame", {}, 404, "/api/v1/flamegraph"),
        ("profiles", {}, 405, "only POST"),
    ],
)
def test_errors_name_the_cause_and_the_fix(shop, refusal, endpoint, params, status, message):
    error = refusal(shop.get, endpoint, **{"service": "shop", **params})
    assert message in error.message
    assert error.status == status


def test_repeated_parameter(shop):
    assert "given twice" in shop.request("GET", "/api/v1/top?service=shop&match=a=1&match=b=2").text


def test_costly_pattern_is_refused(server, refusal):
    server.post(b"a 1\n", service="s", labels="k=" + "a" * 60 + "!")
    assert "match limit" in refusal(server.get, "top", match='k=~"(a|aa)+"').message


def test_a_function_by_either_name(shop):
    by_short, by_full = (
        shop.get("function", service="shop", name=n) for n in ("json::parse", "void json::parse<int>(int)")
    )
    assert by_short == by_full
    assert by_short["callees"] == [
        {
            "name": "memcpy",
            "short_name": "memcpy",
            "total": 20_000_000,
            "calls": None,
            "partial": False,
            "inlined": False,
        }
    ]
    assert shop.get("function", service="shop", name="memcpy")["function"]["module"] == "libc.so.6"


def test_nothing_in_the_range_is_an_empty_answer(shop):
    empty = {"service": "shop", "from": "now-1m"}
    for endpoint, params in [
        ("flamegraph", {}),
        ("top", {}),
        ("timeline", {}),
        ("function", {"name": "main"}),
    ]:
        assert shop.get(endpoint, **empty, **params)["total"] == 0
    assert shop.get("latency", function="main", **empty)["p50_ns"] is None
    assert shop.get("values", site="size", **empty)["sites"] == []
    assert shop.text("export", **empty) == ""


def test_defaults(shop):
    assert [shop.get("top", service=name)["metric"] for name in ("shop", "batch")] == ["cpu", "samples"]
    assert shop.get("labels")["labels"] == ["env", "host", "team", "thread"]
    assert shop.get("labels", metric="samples")["labels"] == ["team"]
    assert shop.get("top", service="shop", match="", metric="") == shop.get("top", service="shop")


@pytest.mark.parametrize(
    ("span_s", "range_s", "step_s"), [(10.02, 60, 10), (0.5, 60, 0.5), (10, 86_400, 300), (0, 60, 1)]
)
def test_default_step(server, span_s, range_s, step_s):
    for start_s, duration_s in [(1000, span_s), (1020, span_s), (1040, 600)]:
        server.post(Upload("s", start_s, duration_s).encode())
    assert server.get("timeline", from_=1000, until=1000 + range_s)["step_ms"] == step_s * 1000


def test_markers_have_calls_only_where_some_were_recorded(server):
    upload = Upload("s")
    series = upload.series().metric("cpu", {"[unsampled]": 1, "[truncated]": 1, "[truncated];f": 1})
    series.metric("calls", {"[truncated]": 9, "[unsampled]": 0})
    server.post(upload.encode())
    assert {row["name"]: row["calls"] for row in server.get("top")["functions"]} == {
        "[truncated]": 9,
        "[unsampled]": None,
        "f": 0,
    }


def test_names_of_frames(server):
    upload = Upload("s")
    upload.frame("stripped", module="/usr/lib/libz.so.1", offset=0x1A2B, symbol="")
    upload.frame("jit", "code", module="", offset=0x7F00, symbol="")
    upload.frame("_Z4load.cold", "scope")
    upload.series().metric("cpu", {"stripped;jit;_Z4load.cold;_Z4loadv.part.0.cold": 1})
    server.post(upload.encode())
    assert server.folded("s", "cpu") == {"libz.so.1+0x1a2b;0x7f00;_Z4load.cold;load()": 1}


def test_two_targets_with_one_name_keep_the_bound(server):
    upload = Upload("s")
    upload.series().values("t", "main", {"f": 10, "f.isra.0": 8, "g": 5}, kind="target", keep=2)
    server.post(upload.encode())
    assert server.get("values")["sites"][0]["top"] == [
        {"value": "f", "short_name": "f", "count": 18, "error": 0}
    ]


def test_hostile_names_stay_harmless_and_usable(server):
    raw, shown = 'a\x1b[2J\n"\\\udcff\u202e\x9b', 'a\\x1b[2J\\x0a"\\\\xff\\xe2\\x80\\xae\\xc2\\x9b'
    upload = Upload(raw, labels={"k": raw})
    upload.frame(raw, module=raw)
    series = upload.series().metric(raw, {(raw, "x;y"): 1}, unit=raw).latency((raw,), [5])
    series.values(raw, (raw,), {raw: 1})
    assert server.post(upload.encode())["service"] == shown

    selection = {"service": shown, "metric": shown, "match": f"k={json.dumps(shown)}"}
    assert server.folded(**selection) == {f"{shown};x:y": 1}
    for endpoint, params in [
        ("services", {"metric": None}),
        ("labels/k", {}),
        ("flamegraph", {}),
        ("top", {}),
        ("function", {"name": shown}),
        ("timeline", {"by": "k"}),
        ("latency", {"function": shown}),
        ("values", {"site": shown}),
    ]:
        assert json.dumps(shown) in server.text(endpoint, **selection | params)
        text = server.text(endpoint, format="text", **selection | params)
        assert shown in text
        assert {c for c in text if unicodedata.category(c).startswith("C")} == {"\n"}
    reply = server.request("GET", "/api/v1/top?service=%1b%00%ff", headers={"Accept": "text/plain"})
    assert reply.text.startswith('there is no service "\\x1b\\x00\\xff"')


def test_text_is_an_aligned_table(shop):
    assert shop.text("top", service="shop", format="text", limit=3).splitlines() == [
        "shop: 120ms cpu in all",
        "",
        "  SELF  SELF%   TOTAL  TOTAL%  CALLS  FUNCTION",
        "60.0ms  50.0%  80.0ms   66.7%    200  json::parse",
        "30.0ms  25.0%  30.0ms   25.0%     14  Cache::find(int)",
        "20.0ms  16.7%  20.0ms   16.7%      -  memcpy",
        "",
        "- These are not counted. Give emberline run or attach --count NAME, or --count auto.",
        "",
        "3 of 5 functions; raise limit to see more.",
    ]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example:4747", "Origin": "http://127.0.0.1.example:4747"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "notlocalhost"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_pages_can_neither_read_nor_write(server, headers, status):
    assert server.request("POST", "/api/v1/profiles?service=s", b"a 1\n", headers).status == status
    assert server.request("GET", "/api/v1/services", headers=headers).status == status
    assert len(server.get("services")["services"]) == (status == 200)


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("/?service=x&zoom=1", "text/html"),
        ("/app.js", "text/javascript"),
        ("/app.css", "text/css"),
        ("/favicon.svg", "image/svg+xml"),
    ],
)
def test_the_page_is_served_under_a_strict_policy(shop, path, media_type):
    reply = shop.request("GET", path)
    assert (reply.status, reply.headers.get_content_type()) == (200, media_type)
    assert shop.request("HEAD", path).headers["Content-Length"] == str(len(reply.body)) != "0"
    policy = dict(rule.split(" ", 1) for rule in reply.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}


@pytest.mark.parametrize("count", [127, 128, 256])
def test_a_burst_of_requests_is_answered(server, count):
    """libmicrohttpd's own loop stalls when a multiple of 128 connections become ready at once."""
    connections = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=30) for _ in range(count)]
    for connection in connections:
        connection.request("GET", "/healthz")
        connection.getresponse().read()
    os.kill(server.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, server.pid, os.WSTOPPED)
    for connection in connections:
        connection.request("GET", "/api/v1/services")
    os.kill(server.pid, signal.SIGCONT)
    for connection in connections:
        assert connection.getresponse().status == 200
        connection.close()
