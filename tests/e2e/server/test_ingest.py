"""Uploads that are unusual but right."""

import subprocess
from urllib.parse import parse_qsl, urlsplit

import pytest
import zstandard

from harness.upload import Upload, compress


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
