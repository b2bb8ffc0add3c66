"""Times flame graphs, and holds each to what was uploaded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from bench.fleet.client import ServerError
from bench.fleet.history import History, Question
from bench.fleet.protocols import Api, FlameGraph

Key = TypeVar("Key")


def expected_bars(
    graph: FlameGraph, paths: Sequence[tuple[str, ...]], values: Sequence[int]
) -> Counter[tuple[str, ...]]:
    totals: Counter[tuple[str, ...]] = Counter()
    for path, value in zip(paths, values, strict=True):
        for depth in range(1, len(path) + 1):
            if path[:depth] not in graph.bars:
                break
            totals[path[:depth]] += value
    return totals


@dataclass
class Examiner:
    api: Api
    history: History
    # The share of the total by which a number may be wrong, and only be noted.
    tolerance: float = 0
    worst: dict[str, float] = field(default_factory=dict)

    def _compare(self, what: str, got: Mapping[Key, int], expected: Mapping[Key, int], total: int) -> None:
        for key in {*got, *expected}:
            have, want = got.get(key, 0), expected.get(key, 0)
            if abs(have - want) > self.tolerance * total:
                raise ServerError(f"{what} is {have} and should be {want}: {key}")
            if have != want:
                self.worst[what] = max(self.worst.get(what, 0), abs(have - want) / total)

    def flame_graph_ms(self, question: Question) -> float:
        """From connecting until the reply's last byte."""
        graph = self.api.flame_graph(question)
        values = self.history.expected(question)
        total = sum(values)
        assert total, f"no upload is in {question}"
        self._compare("a total", {question: graph.total}, {question: total}, total)
        self._compare("a bar", graph.bars, expected_bars(graph, self.history.program.paths, values), total)
        return 1000 * graph.seconds

    def check_functions(self, question: Question) -> None:
        expected = self.history.program.by_function(self.history.expected(question))
        self._compare("a function's own time", self.api.functions(question), expected, expected.total())
