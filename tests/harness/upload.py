"""Builds native uploads from schema/upload.proto, with none of the agent's or the server's code.

    upload = Upload("shop", start_s=1_700_000_000, labels={"host": "a"})
    series = upload.series(thread="worker")
    series.metric("cpu", {"main;parse": 30_000_000})
    series.metric("calls", {"main": 1, "main;parse": 12})
    series.latency("main;parse", [900, 1200, 40_000])
    series.values("batch_size", "main;parse", {8: 10, 64: 2})
    server.post(upload.encode())

A frame is an instrumented function unless it is declared otherwise with `upload.frame`, or is named
in [brackets], which makes it a marker. `upload.message` is there to be edited, or broken.
"""

import functools
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import zstandard
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness.paths import ROOT

MAGIC = 0x01005245424D4589
FRAME_KINDS = {"code": 0, "counted": 1, "scope": 2, "marker": 3, "site": 6, "watched": 7}
VALUE_KINDS = {"integer": 0, "target": 1, "text": 2}

# "main;parse", or ("main", "parse") for names that hold a semicolon.
CallPath = str | tuple[str, ...]


@functools.cache
def message_class(name: str = "Upload") -> Any:
    """A message of upload.proto, with bytes for its strings: Python's protobuf would insist on UTF-8."""
    with tempfile.NamedTemporaryFile() as out:
        command = ["protoc-c", f"--descriptor_set_out={out.name}", "upload.proto"]
        subprocess.run(command, cwd=ROOT / "schema", check=True)
        file = descriptor_pb2.FileDescriptorSet.FromString(Path(out.name).read_bytes()).file[0]
    for message in file.message_type:
        for field in message.field:
            if field.type == field.TYPE_STRING:
                field.type = field.TYPE_BYTES
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"ember.{name}"))


def compress(data: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)


def decode(body: bytes) -> Any:
    """The message in an encoded upload."""
    return message_class().FromString(zstandard.ZstdDecompressor().decompressobj().decompress(body))


def raw(text: str) -> bytes:
    """Lone surrogates stand for bytes that are not UTF-8, as in os.fsencode."""
    return text.encode(errors="surrogateescape")


def latency_bucket(ns: int) -> int:
    shift = ns.bit_length() - 4
    return ns if shift < 0 else 8 * shift + (ns >> shift)


def size_bucket(number: int) -> int:
    return 0 if number < 0 else number.bit_length() + 1


def add_labels(field: Any, labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        field.add(key=raw(key), value=raw(value))


class Upload:
    def __init__(
        self,
        service: str,
        start_s: float | None = None,
        duration_s: float = 10,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """With no start, the span ends now."""
        start_s = time.time() - duration_s if start_s is None else start_s
        self.message = message_class()(
            magic=MAGIC,
            id=os.urandom(16),
            service=raw(service),
            start_unix_ns=round(start_s * 1000) * 1_000_000,
            duration_ns=round(duration_s * 1e9),
        )
        add_labels(self.message.labels, labels or {})
        self._modules: dict[str, int] = {"": 0}
        self._frames: dict[str, int] = {}
        self._paths: dict[tuple[int, int], int] = {}

    def frame(
        self,
        name: str,
        kind: str | None = None,
        module: str = "/usr/bin/app",
        offset: int = 0,
        symbol: str | None = None,
        pc: int = 0,
    ) -> int:
        """Declares, on first use, what `name` means in paths. Its symbol is its name unless given."""
        if name not in self._frames:
            kind = kind or ("marker" if name.startswith("[") else "counted")
            frames = self.message.frames
            self._frames[name] = len(frames.kind)
            frames.kind.append(FRAME_KINDS[kind])
            frames.name.append(raw(name if symbol is None else symbol))
            frames.module.append(self.module("" if kind in ("scope", "marker") else module))
            frames.offset.append(offset)
            if pc or frames.pc:
                frames.pc.extend([0] * (len(frames.kind) - len(frames.pc) - 1) + [pc])
        return self._frames[name]

    def module(self, path: str, build_id: bytes = bytes(range(20))) -> int:
        """Declares, on first use, which build is at `path`."""
        if path not in self._modules:
            self._modules[path] = len(self._modules)
            self.message.modules.add(path=raw(path), build_id=build_id)
        return self._modules[path]

    def path(self, path: CallPath) -> int:
        number = 0
        for name in filter(None, path.split(";")) if isinstance(path, str) else path:
            edge = (number, self.frame(name))
            if edge not in self._paths:
                self._paths[edge] = len(self._paths) + 1
                self.message.paths.parent.append(edge[0])
                self.message.paths.frame.append(edge[1])
            number = self._paths[edge]
        return number

    def series(self, **labels: str) -> "Series":
        message = self.message.series.add()
        add_labels(message.labels, labels)
        return Series(self, message)

    def encode(self) -> bytes:
        return compress(self.message.SerializeToString())


class Series:
    def __init__(self, upload: Upload, message: Any) -> None:
        self.upload = upload
        self.message = message

    def metric(
        self, name: str, values: Mapping[Any, int], unit: str | None = None, variances: Iterable[float] = ()
    ) -> "Series":
        """`values` maps each CallPath to its value."""
        unit = unit or ("ns" if name in ("cpu", "wall") else "count")
        paths = [self.upload.path(path) for path in values]
        self.message.metrics.add(
            name=raw(name), unit=raw(unit), path=paths, value=values.values(), variance=variances
        )
        return self

    def latency(self, path: CallPath, durations_ns: Sequence[int], weight: int = 1) -> "Series":
        """Adds timed calls, each of which stands for `weight` calls."""
        buckets = Counter(map(latency_bucket, durations_ns))
        table = self.message.latencies
        table.path.append(self.upload.path(path))
        table.timed.append(len(durations_ns))
        table.max_ns.append(max(durations_ns))
        table.bucket_count.append(len(buckets))
        table.bucket.extend(buckets)
        table.weight.extend(count * weight for count in buckets.values())
        return self

    def values(
        self,
        site: str,
        path: CallPath,
        counts: Mapping[Any, int],
        kind: str | None = None,
        keep: int | None = None,
        location: str | None = None,
    ) -> "Series":
        """Summarises how often each integer, text or (kind="target") frame name was seen.

        Only the `keep` most frequent are listed; the rest raise the floor.
        `location` names a frame of the kind "site".
        """
        kind = kind or ("text" if isinstance(next(iter(counts)), str) else "integer")
        ranked = Counter(counts).most_common()
        listed = dict(ranked[:keep])
        summary = self.message.values.add(
            site=raw(site),
            kind=VALUE_KINDS[kind],
            location=self.upload.frame(location, "site") + 1 if location else 0,
            path=self.upload.path(path),
            total=sum(counts.values()),
            floor=max((count for _, count in ranked[len(listed) :]), default=0),
            count=listed.values(),
            error=[0] * len(listed),
        )
        if kind == "text":
            summary.text.extend(map(raw, listed))
        elif kind == "target":
            summary.number.extend(self.upload.frame(name, "code") for name in listed)
        else:
            summary.number.extend(listed)
            add_size_histogram(summary, ranked)
        return self


def add_size_histogram(summary: Any, counts: Iterable[tuple[int, int]]) -> None:
    buckets: Counter[int] = Counter()
    for number, count in counts:
        buckets[size_bucket(number)] += count
    summary.bucket.extend(buckets)
    summary.weight.extend(buckets.values())
