"""Uploads and flame graphs in Pyroscope's protocol, which Emberline also speaks, and in Parca's."""

import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from bench.fleet import program
from bench.fleet.client import Address, Reply, ServerError
from bench.fleet.history import Profile, Question
from bench.fleet.wire import Message
from harness.pprof import field, message
from harness.pyroscope import CPU, PUSH, QUERIER

MAX_NODES = 8192


@dataclass
class FlameGraph:
    seconds: float
    total: int
    bars: dict[tuple[str, ...], int]  # The total of each path that is drawn, if the reply can be read.


class Api(Protocol):
    address: Address

    def upload(self, profile: Profile) -> bytes:
        """The HTTP request that stores it."""

    def flame_graph(self, question: Question) -> FlameGraph:
        """As the server's users get it."""

    def functions(self, question: Question) -> Counter[str]:
        """Each function's own time, with nothing pruned."""


def label_fields(labels: Mapping[str, str]) -> bytes:
    named = {"__name__": "process_cpu", **labels}
    return b"".join(field(1, message(key.encode(), value.encode())) for key, value in named.items())


def bars(graph: Message) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Each one's path, total and own value. A bar's parent is the one above it."""
    names = [name.decode() for name in graph.blobs(1)]
    above: list[tuple[int, tuple[str, ...]]] = [(graph.number(3), ())]
    for level in graph.messages(2)[1:]:
        values, row, parent, end = level.numbers(1), [], 0, 0
        for at in range(0, len(values), 4):
            gap, total, own, name = values[at : at + 4]
            end += gap + total
            while above[parent][0] < end:
                parent += 1
            row.append((end, (*above[parent][1], names[name])))
            yield row[-1][1], total, own
        above = row


@dataclass
class Pyroscope:
    address: Address

    def upload(self, profile: Profile) -> bytes:
        series = label_fields(profile.labels) + field(2, message(profile.file, profile.id.encode()))
        return self.address.request(PUSH, "application/proto", field(1, series))

    def _select(self, question: Question, max_nodes: int) -> tuple[float, Message]:
        selector = f"{{{question.matchers}}}".encode()
        request = message(CPU.encode(), selector, question.from_ms, question.until_ms, max_nodes)
        reply = self.address.fetch(
            QUERIER + "SelectMergeStacktraces", "application/proto", request
        ).accepted()
        return reply.seconds, Message(b"".join(Message(reply.body).blobs(1)))

    def flame_graph(self, question: Question) -> FlameGraph:
        seconds, graph = self._select(question, MAX_NODES)
        drawn = {path: total for path, total, _ in bars(graph) if path[-1] not in ("other", "[pruned]")}
        return FlameGraph(seconds, graph.number(3), drawn)

    def functions(self, question: Question) -> Counter[str]:
        functions: Counter[str] = Counter()
        for path, _, own in bars(self._select(question, -1)[1]):
            functions[path[-1]] += own
        return +functions


@dataclass
class Parca:
    """Over gRPC-web, which Parca hands to the same code as gRPC, and which its page uses."""

    address: Address

    CONTENT_TYPE = "application/grpc-web+proto"
    MERGE, PPROF, FLAME_GRAPH = 2, 1, 5
    # Parca has no limit on nodes. Its page drops those under a pixel wide, so this is a screen of 1,920.
    TRIM_PERCENT = 100 / 1880

    @staticmethod
    def _frame(body: bytes) -> bytes:
        return struct.pack(">BI", 0, len(body)) + body

    def upload(self, profile: Profile) -> bytes:
        series = message(label_fields(profile.labels), message(profile.file))
        target = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw"
        return self.address.request(target, self.CONTENT_TYPE, self._frame(field(2, series) + field(3, 1)))

    def _query(self, question: Question, report: int, options: bytes = b"") -> tuple[Reply, Message]:
        ends = (message(ms // 1000, ms % 1000 * 10**6) for ms in (question.from_ms, question.until_ms))
        merge = message(f"{CPU}:delta{{{question.matchers}}}".encode(), *ends)
        request = self._frame(message(self.MERGE, 0, merge, 0, report) + options)
        target = "/parca.query.v1alpha1.QueryService/Query"
        reply = self.address.fetch(target, self.CONTENT_TYPE, request).accepted()
        if reply.body[:1] != b"\0":
            raise ServerError(f"no message in the reply: {reply.body[:500]!r}")
        return reply, Message(reply.body[5 : 5 + int.from_bytes(reply.body[1:5], "big")])

    def flame_graph(self, question: Question) -> FlameGraph:
        """Its bars are in Arrow's format, so only its total is read."""
        trim = bytes([7 << 3 | 5]) + struct.pack("<f", self.TRIM_PERCENT)
        reply, answer = self._query(question, self.FLAME_GRAPH, trim + field(8, message(b"function_name")))
        return FlameGraph(reply.seconds, answer.number(9), {})

    def functions(self, question: Question) -> Counter[str]:
        merged = program.parse(self._query(question, self.PPROF)[1].blobs(6)[0])
        return merged.by_function(merged.weights)
