"""Speaks Pyroscope's protocol, from schema/pyroscope.proto. tests/interop has the real clients."""

import functools
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from google.protobuf import descriptor_pb2, message_factory

from harness.paths import ROOT
from harness.server import Reply, Server

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PROTO = {"Content-Type": "application/proto"}
FORM = {"Content-Type": "multipart/form-data; boundary=frontier"}
PUSH = "/push.v1.PusherService/Push"
QUERIER = "/querier.v1.QuerierService/"
CALLS = {
    "ProfileTypes": ("TypesRequest", "TypesReply"),
    "LabelNames": ("LabelNamesRequest", "NamesReply"),
    "LabelValues": ("LabelValuesRequest", "NamesReply"),
    "SelectMergeStacktraces": ("StacksRequest", "StacksReply"),
    "SelectSeries": ("SeriesRequest", "SeriesReply"),
}


class RefusalError(Exception):
    def __init__(self, reply: Reply) -> None:
        assert reply.headers["Content-Type"] == "application/json"
        self.status = reply.status
        self.code: str = reply.json()["code"]
        self.message: str = reply.json()["message"]
        super().__init__(f"{self.status} {self.code}: {self.message}")


@functools.cache
def messages() -> Any:
    with tempfile.NamedTemporaryFile() as out:
        command = ["protoc-c", f"--descriptor_set_out={out.name}", "pyroscope.proto"]
        subprocess.run(command, cwd=ROOT / "schema", check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(out.name).read_bytes()).file
    return message_factory.GetMessages(files)


def post(server: Server, target: str, body: bytes, headers: dict[str, str]) -> Reply:
    reply = server.request("POST", target, body, headers)
    if reply.status != 200:
        raise RefusalError(reply)
    return reply


def form(**parts: bytes) -> bytes:
    """Send it with the headers FORM."""
    head = b'--frontier\r\nContent-Disposition: form-data; name="%s"; filename="file"\r\n\r\n'
    return (
        b"".join(head % name.encode() + part + b"\r\n" for name, part in parts.items()) + b"--frontier--\r\n"
    )


def ingest(server: Server, body: bytes, headers: dict[str, str] | None = None, **params: object) -> None:
    query = urlencode({key.rstrip("_"): value for key, value in params.items()})
    assert post(server, f"/ingest?{query}", body, headers or {}).body == b""


def series(labels: Mapping[str, str], *files: bytes, id: str = "") -> dict[str, Any]:
    return {
        "labels": [{"name": name, "value": value} for name, value in labels.items()],
        "profiles": [{"pprof": file, "id": id} for file in files],
    }


def push_request(*all_series: dict[str, Any]) -> bytes:
    return bytes(messages()["pyro.PushRequest"](series=all_series).SerializeToString())


def push(server: Server, *all_series: dict[str, Any], headers: dict[str, str] | None = None) -> None:
    reply = post(server, PUSH, push_request(*all_series), PROTO | (headers or {}))
    assert (reply.headers["Content-Type"], reply.body) == ("application/proto", b"")


def call(server: Server, method: str, **fields: object) -> Any:
    request, reply = (messages()[f"pyro.{name}"] for name in CALLS[method])
    return reply.FromString(post(server, QUERIER + method, request(**fields).SerializeToString(), PROTO).body)


def self_values(names: Sequence[str], levels: Sequence[Sequence[int]]) -> dict[str, int]:
    """By path, as in "main;parse". Like Grafana, it finds each bar's parent by position alone. It also checks
    that every bar is exactly its own value and its children. As in folded text, a semicolon in a name becomes
    a colon: Go's generics have some."""
    paths: Counter[str] = Counter()
    above = [(0, levels[0][1], "")] if levels else []
    room = {0: levels[0][1]} if levels else {}
    for level in levels:
        bars, left, end = [], {}, 0
        for at in range(0, len(level), 4):
            gap, total, own, name = level[at : at + 4]
            assert gap >= 0
            assert total > 0
            start, end = end + gap, end + gap + total
            [(parent, path)] = [
                (first, path) for first, last, path in above if first <= start and end <= last
            ]
            room[parent] -= total
            left[start] = total - own
            path = f"{path};{names[name].replace(';', ':')}"
            bars.append((start, end, path))
            paths[path.removeprefix(";total").removeprefix(";")] += own
        assert not any(room.values())
        above, room = bars, left
    assert not any(room.values())
    return dict(+paths)
