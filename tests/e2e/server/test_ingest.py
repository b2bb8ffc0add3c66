"""Uploads that are unusual but right."""

import os
import re
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import zstandard

from harness.upload import Upload, compress

CLEAN = "main;parse 3\nmain;größe<int, char> (x.cc:1) 4\nmain 1\nmain;parse 2\n"
SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "concatenated with boms": "\ufeff" + CLEAN.replace("\nmain 1", "\n\ufeffmain 1"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\t\n"),
    "tabs": CLEAN.replace(" 3", "\t3").replace(" 4", " \t 4"),
    "padding": "  " + CLEAN.replace("\n", " \t\n  ").replace(";", " ; "),
    "stray semicolons": CLEAN.replace("main;parse", ";main;;parse;"),
    "comments": "# interval: 100\n#\n#title\n" + CLEAN + "# duration: 25",
    "floats": CLEAN.replace(" 3", " 3.000").replace(" 4", " 0.4e1").replace(" 2", " 2."),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_folded_as_people_save_it(server, text):
    assert server.post(text.encode(), service="s")["warnings"] == []
    assert server.folded("s", "samples") == {"main;parse": 5, "main;größe<int, char> (x.cc:1)": 4, "main": 1}


def test_folded_names_that_look_like_something_else(server):
    server.post(b"#<Class:A>;other 1\nworker 7 2\n 4\n42 8\n", service="s")
    assert server.folded("s", "samples") == {"#<Class:A>;other": 1, "worker 7": 2, "[unknown]": 4, "42": 8}


def test_decimal_weights_add_exactly_across_uploads(server):
    for text in (b"a 2\n", b"a 0.1\nb 1e-5\n", b"a 0.2\n"):
        server.post(text, service="s", from_=100)
    assert server.text("export", service="s") == "a 2.3\nb 0.00001\n"
    assert '"points":[[100000,2.30001]]' in server.text("timeline", service="s")


def test_rounding_is_reported(server):
    receipt = server.post(b"a 1\nb 0.30000000000000004\n", service="s")
    assert receipt["warnings"] == ["weights were rounded to 9 decimal places, first on line 2"]
    assert server.text("export", service="s") == "a 1\nb 0.3\n"


def test_at_the_limits(server):
    deep, long = ("f",) * 16_384, "n" * (1 << 20)
    server.post(f"{';'.join(deep)} 1\n{long} 2\n".encode(), service="s")
    upload = Upload("s", labels={f"k{i}": "v" * 255 for i in range(64)})
    upload.series().metric("samples", {deep: 4, (long,): 8})
    server.post(upload.encode())
    assert server.folded("s", "samples") == {";".join(deep): 5, long: 10}
    assert server.get("function", name="f")["function"]["total"] == 5
    assert len(server.get("flamegraph", max_nodes=20_000)["nodes"]["self"]) == 16_386


def test_an_export_too_large_to_build_is_refused(server, refusal):
    upload = Upload("s")
    upload.path(("n" * 100,) * 16_000)
    upload.series().message.metrics.add(name=b"cpu", unit=b"ns", path=range(1, 16_001), value=[1] * 16_000)
    server.post(upload.encode())
    assert "narrow the selection" in refusal(server.get, "export").message


def test_corpus(server, refusal):
    if "EMBERLINE_CORPUS" not in os.environ:
        pytest.skip("EMBERLINE_CORPUS does not name a folder of real profiles")
    files = sorted(Path(os.environ["EMBERLINE_CORPUS"], "folded").glob("*.folded"))
    assert files

    def parse(text):
        paths = Counter()
        for line in text.splitlines():
            if line.strip() and not line.startswith("# "):
                stack, weight = re.sub(r"\.(isra|part|constprop)\.\d+", "", line).rsplit(maxsplit=1)
                paths[tuple(name.strip() for name in stack.split(";") if name.strip())] += Decimal(weight)
        return +paths

    for file in files:
        if file.stem == "differential":
            assert "two-column diff" in refusal(server.post, file.read_bytes(), service="diff").message
        else:
            server.post(file.read_bytes(), service=file.stem)
            assert parse(server.text("export", service=file.stem)) == parse(file.read_text()), file


def test_plain_curl(server):
    """curl calls the body a form, and waits for "100 Continue" before a large one."""
    command = ["curl", "-fsS", "--data-binary", "@-", f"{server.url}/api/v1/profiles?service=my+app/v2.1"]
    subprocess.run(command, input=b"a=b&c;d%20+ 1\n" * 200_000, check=True, capture_output=True)
    assert server.folded("my app/v2.1", "samples") == {"a=b&c;d%20+": 200_000}


def test_other_encoders(server):
    """A streamed zstd frame declares no size, and protobuf lets a column come in pieces or be unknown."""
    upload = Upload("s")
    upload.series().metric("cpu", {"a" * 100_000: 1}).latency("f", [100])
    latencies = upload.message.series[0].latencies
    first = latencies.SerializeToString()
    upload.message.series[0].ClearField("latencies")
    series = upload.message.series.pop().SerializeToString() + bytes([0x1A, 2 * len(first)]) + first * 2
    message = upload.message.SerializeToString() + bytes([0x52, len(series)]) + series + b"\xf8\x07\x01"
    stream = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    server.post(stream.compress(message) + stream.flush())
    assert server.get("latency", function="f")["timed"] == 2
    assert server.post(compress(message))["duplicate"]


def test_idle_interval_counts_as_process_time(server):
    server.post(Upload("s", 100, labels={"host": "a"}).encode())
    [service] = server.get("services", match='host="a"')["services"]
    assert (service["process_ns"], service["metrics"]) == (10**10, [])
    assert server.get("timeline", metric=service["default_metric"])["series"][0]["points"] == [[100_000, 0]]


@pytest.mark.parametrize(
    ("params", "span"),
    [
        ({}, (100, 110)),
        ({"from": 500}, (500, 510)),
        ({"until": 500}, (490, 500)),
        ({"from": 5, "until": 7}, (5, 7)),
    ],
)
def test_parameters_override_the_file(server, params, span):
    upload = Upload("old", 100, labels={"host": "a", "thread": "process"})
    upload.series(thread="one", zone="x").metric("cpu", {"f": 1})
    upload.series(thread="two", zone="y").metric("cpu", {"f": 2})
    server.post(upload.encode(), service="new", labels='zone="a,b", extra=1', **params)
    [service] = server.get("services")["services"]
    assert (service["name"], service["from_ms"] / 1000, service["until_ms"] / 1000) == ("new", *span)
    assert server.folded("new", "cpu", match='host=a,zone="a,b",extra=1,thread=two') == {"f": 2}


def test_the_link_shows_the_upload_and_no_other(server):
    native = Upload("a&b c", 100)
    native.series().metric("cpu", {"f": 1})
    server.post(native.encode())
    server.post(b"before 1\n", service="a&b c", from_=99.999)
    url = server.post(b"this 1\n", service="a&b c", from_=100)["url"]
    server.post(b"after 1\n", service="a&b c", from_=100.001)
    assert url.startswith(f"{server.url}/?")
    assert server.text("export", **dict(parse_qsl(urlsplit(url).query))) == "this 1\n"
