"""An upload that is wrong in any way gets a 4xx that names the cause, and stores nothing."""

import gzip
import http.client
import random

import pytest
import zstandard

from harness.server import ApiError
from harness.upload import Upload, compress

MIB = 1 << 20


def whole_upload():
    upload = Upload("s", 1_700_000_000, labels={"host": "a"})
    series = upload.series(thread="t").metric("cpu", {"a;b": 5, "a": 1}).latency("a;b", [10, 2000])
    series.values("n", "a", {1: 5, 9: 3}).values("f", "a", {"b": 2}, kind="target").values("t", "", {"x": 1})
    return upload


def put(column, index, value):
    column[index] = value


def summary(message, index):
    return message.series[0].values[index]


BREAKAGES = [
    (lambda m: setattr(m, "magic", 7), "magic number"),
    (lambda m: setattr(m, "id", b"short"), "the id has 5 bytes"),
    (lambda m: setattr(m, "service", b""), "names no service"),
    (lambda m: setattr(m, "service", b"s" * 256), "limit of 255 bytes"),
    (lambda m: setattr(m, "start_unix_ns", -1), "start_unix_ns is negative"),
    (lambda m: setattr(m, "duration_ns", 2**63), "duration_ns"),
    (lambda m: m.labels.add(key=b"9lives", value=b"x"), 'key "9lives" does not match'),
    (lambda m: m.labels.add(key=b"k"), "label k: the value is empty"),
    (lambda m: m.labels.add(key=b"host", value=b"b"), "host is given twice"),
    (lambda m: [m.labels.add(key=b"k%d" % i, value=b"v") for i in range(64)], "65 labels"),
    (lambda m: setattr(m.modules[0], "path", b"p" * 4097), "path of module 0 is longer"),
    (lambda m: setattr(m.modules[0], "build_id", bytes(256)), "build id of module 0"),
    (lambda m: m.frames.name.pop(), "frames.name has 1 elements instead of 2"),
    (lambda m: m.frames.module.append(0), "frames.module"),
    (lambda m: m.frames.offset.pop(), "frames.offset"),
    (lambda m: put(m.frames.kind, 0, 4), "unknown kind 4"),
    (lambda m: put(m.frames.kind, 0, -1), "unknown kind -1"),
    (lambda m: put(m.frames.module, 1, 2), "frame 1 is in module 2 of 1"),
    (lambda m: put(m.frames.name, 0, b"x" * (MIB + 1)), "name of frame 0 is longer"),
    (lambda m: put(m.frames.kind, 0, 6), "path 1 ends in the frame of a value site"),
    (lambda m: m.paths.frame.pop(), "paths.frame"),
    (lambda m: put(m.paths.parent, 1, 2), "path 2 has the parent 2"),
    (lambda m: put(m.paths.frame, 0, 2), "path 1 ends in frame 2 of 2"),
    (lambda m: m.ClearField("paths"), "path[0] is 2, outside [1, 1)"),
    (lambda m: m.series.add().metrics.add(name=b"cpu", unit=b"ms"), "cpu is in both ns and ms"),
    (lambda m: m.series.add().metrics.add(name=b"cpu", unit=b"ns", is_gauge=True), "gauge in only some"),
    (lambda m: m.series[0].metrics.add(name=b"cpu", unit=b"ns"), "two metrics are named cpu"),
    (lambda m: m.series[0].metrics.add(unit=b"ns"), "metric 1: the name is empty"),
    (lambda m: m.series[0].metrics.add(name=b"x"), "metric 1: the unit is empty"),
    (lambda m: [m.series[0].metrics.add(name=b"%d" % i, unit=b"u") for i in range(64)], "more metrics"),
    (lambda m: m.series[0].metrics[0].value.pop(), "metric 0: the column value"),
    (lambda m: put(m.series[0].metrics[0].path, 1, 0), "cpu: path[1] is 0"),
    (lambda m: put(m.series[0].metrics[0].path, 1, 3), "cpu: path[1] is 3"),
    (
        lambda m: m.series[0].metrics.add(name=b"x", unit=b"u", path=[1] * 2**17, value=[2**63] * 2**17),
        "2^80",
    ),
    (lambda m: m.series[0].latencies.timed.pop(), "latencies.timed"),
    (lambda m: m.series[0].latencies.max_ns.append(1), "latencies.max_ns"),
    (lambda m: m.series[0].latencies.bucket_count.pop(), "latencies.bucket_count"),
    (lambda m: m.series[0].latencies.weight.pop(), "latencies.weight"),
    (lambda m: put(m.series[0].latencies.bucket_count, 0, 3), "bucket_count adds up to 3"),
    (lambda m: put(m.series[0].latencies.bucket, 1, 496), "bucket[1] is 496"),
    (lambda m: put(m.series[0].latencies.path, 0, 0), "latencies: path[0] is 0"),
    (lambda m: setattr(summary(m, 0), "kind", 3), "kind 3 is unknown"),
    (lambda m: setattr(summary(m, 0), "path", 3), "summary 0: path[0] is 3"),
    (lambda m: setattr(summary(m, 0), "location", 1), "location 1 is not that of a site's frame"),
    (lambda m: setattr(summary(m, 0), "location", 3), "location 3 is not"),
    (lambda m: summary(m, 0).number.pop(), "column number"),
    (lambda m: summary(m, 0).error.pop(), "column error"),
    (lambda m: summary(m, 0).weight.pop(), "column weight"),
    (lambda m: summary(m, 0).text.append(b"x"), "column text"),
    (lambda m: put(summary(m, 0).error, 0, 6), "error of value 0 is larger"),
    (lambda m: put(summary(m, 0).count, 0, 2**64 - 1), "add up to more than the total"),
    (lambda m: put(summary(m, 0).weight, 0, 2**64 - 1), "weights add up to more"),
    (lambda m: put(summary(m, 0).bucket, 0, 65), "bucket[0] is 65"),
    (lambda m: put(summary(m, 1).number, 0, -1), "target 0 is frame -1"),
    (lambda m: put(summary(m, 1).number, 0, 2), "target 0 is frame 2 of 2"),
    (lambda m: summary(m, 2).text.pop(), "column text"),
    (lambda m: (summary(m, 2).bucket.append(1), summary(m, 2).weight.append(1)), "only integers"),
]


@pytest.mark.parametrize(("breakage", "cause"), BREAKAGES, ids=[cause for _, cause in BREAKAGES])
def test_broken_invariant(refused, breakage, cause):
    upload = whole_upload()
    breakage(upload.message)
    assert cause in refused(upload.encode()).message


def test_every_truncation(refused):
    body = whole_upload().encode()
    assert "empty" in refused(b"").message
    for size in range(1, len(body)):
        assert f"cut short after {size} bytes" in refused(body[:size]).message


MESSAGE = whole_upload().message.SerializeToString()
WRAPPINGS = [
    (compress(MESSAGE) * 2, "follow the end"),
    (compress(MESSAGE)[:-4] + b"\0\0\0\0", "checksum"),
    (zstandard.compress(MESSAGE), "no content checksum"),
    (MESSAGE, "without its zstd frame"),
    (compress(MESSAGE[:-1]), "not a well-formed"),
    (compress(b""), "magic number"),
    (compress(b"a;b 1\n"), "send other formats plain or gzipped"),
    (gzip.compress(b"a;b 1\n")[:-3], "gzip data is cut short"),
    ("a;b 1\n".encode("utf-16"), "UTF-16"),
    (b"\n# only a comment\n", "no stacks"),
    (b"a 1\r\nb\r\n", 'line 2: "b" does not end in a weight'),
    (b"a 1\n2\n", "line 2"),
    (b"main;a 3main;b 4", "--data-binary"),
    (b"a -1\n", "negative"),
    (b"a 1,5\n", "comma"),
    (b"a nan\n", "does not end in a weight"),
    (b"a 18446744073709551616\n", "2^64"),
    (b"a 1e999999999999\n", "2^64"),
    (b"a 5\nb 0.0000000001\n", "would round to 0"),
    (b"a;b 31 56\na 6 2\n", "two-column diff"),
    (b"a;" * 16_385 + b" 1\n", "limit of 16384 frames"),
    (b"a" * (MIB + 1) + b" 1\n", "limit of 1 MiB"),
]


@pytest.mark.parametrize(("body", "cause"), WRAPPINGS, ids=[cause for _, cause in WRAPPINGS])
def test_bad_file(refused, body, cause):
    assert cause in refused(body, service="s").message


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({}, "service=NAME"),
        ({"service": "s", "labels": "env"}, "labels: expected one of"),
        ({"service": "s", "labels": "env!=x"}, "write env=VALUE"),
        ({"service": "s", "labels": "env="}, "the value is empty"),
        ({"service": "s", "from": "20", "until": "10"}, "is after until"),
        ({"service": "s", "from": "1700000000000"}, "not milliseconds"),
        ({"service": "s", "from": "1969-01-01T00:00:00Z"}, "1970"),
        ({"service": "s", "from": "0", "until": "9999-01-01T00:00:00Z"}, "2262"),
        ({"service": "s", "name": "x"}, 'no parameter "name"'),
    ],
)
def test_bad_parameters(refused, params, cause):
    assert cause in refused(b"a 1\n", **params).message


@pytest.mark.parametrize(
    ("count", "cause"), [(5_000, "labels of all the series"), (100_001, "100001 series")]
)
def test_too_many_series(refused, count, cause):
    upload = Upload("s", labels={f"k{i}": "v" * 255 for i in range(64)})
    for number in range(count):
        upload.series(n=str(number))
    assert cause in refused(upload.encode()).message


def test_too_deep(refused):
    upload = Upload("s")
    upload.series().metric("cpu", {("f",) * 16_385: 1})
    assert "deeper than the limit" in refused(upload.encode()).message


@pytest.mark.parametrize("declares_size", [True, False])
def test_expands_too_far(refused, declares_size):
    size = 513 * MIB
    stream = zstandard.ZstdCompressor(1, write_checksum=True).compressobj(size if declares_size else -1)
    body = b"".join(stream.compress(bytes(MIB)) for _ in range(size // MIB)) + stream.flush()
    error = refused(body)
    assert (error.status, error.message) == (413, "the upload expands to more than the limit of 512 MiB")


def test_decodes_too_large(refused):
    # Field 3 of field 9, a column of one-byte numbers that each take eight in memory.
    size = 200 * MIB

    def varint(number):
        return bytes([number >> shift & 127 | 128 for shift in range(0, 28, 7)] + [number >> 28])

    frames = b"\x42" + varint(size + 6) + b"\x22" + varint(size)
    assert "limit of 1024 MiB to decode" in refused(compress(MESSAGE[:9] + frames + bytes(size))).message


def test_declared_body_is_refused_before_it_is_sent(idle_server):
    reply = idle_server.request("POST", "/api/v1/profiles", headers={"Content-Length": str(64 * MIB + 1)})
    assert (reply.status, reply.json()["error"]["code"]) == (413, "too_large")


def test_chunked_body_too_large(refused):
    assert "limit of 64 MiB" in refused(iter([b"a 1\n" * (MIB // 4)] * 65), service="s").message


def test_body_that_never_finishes_stores_nothing(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", "/api/v1/profiles?service=s", b"a 1\n", {"Content-Length": "8"})
    server.post(b"b 2\n", service="s")
    connection.close()
    server.stop()
    server.start()
    assert server.folded("s", "samples") == {"b": 2}


def test_unit_conflict_stores_nothing(server, refusal):
    server.post(whole_upload().encode())
    other = Upload("s")
    other.series(new="label").metric("wall", {"z": 1}).metric("cpu", {"z": 1}, unit="ms")
    error = refusal(server.post, other.encode())
    assert (error.status, "cpu in ns, not ms" in error.message) == (409, True)
    assert [(s["uploads"], len(s["metrics"])) for s in server.get("services")["services"]] == [(1, 1)]


def test_mutations_are_refused_or_readable(server):
    """Damage under a good checksum: whatever is accepted must then answer every query."""
    rng = random.Random(5)
    accepted = 0
    for index in range(400):
        message = bytearray(MESSAGE)
        for _ in range(rng.randint(1, 3)):
            message[rng.randrange(9, len(message))] = rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])
        try:
            server.post(compress(bytes(message)), service=index)
        except ApiError as error:
            if error.status >= 500:
                raise
            continue
        accepted += 1
        top = server.get("top", service=index)
        assert server.get("flamegraph", service=index)["total"] == top["total"]
        server.get("values", service=index)
        for function in top["functions"]:
            server.get("latency", service=index, function=function["name"])
    assert 20 < accepted < 380
