"""Times flame graphs, and holds each to what was uploaded."""

from collections import Counter
from collections.abc import Sequence

from bench.fleet.client import ServerError
from bench.fleet.history import History, Question
from bench.fleet.protocols import Api, FlameGraph


def check_bars(graph: FlameGraph, paths: Sequence[tuple[str, ...]], values: Sequence[int]) -> None:
    expected: Counter[tuple[str, ...]] = Counter()
    for path, value in zip(paths, values, strict=True):
        for depth in range(1, len(path) + 1):
            if path[:depth] not in graph.bars:
                break
            expected[path[:depth]] += value
    for path, total in graph.bars.items():
        if total != expected[path]:
            raise ServerError(f"{';'.join(path)} is {total}, and should be {expected[path]}")


def timed_flame_graph(api: Api, history: History, question: Question) -> float:
    """Seconds from connecting until the reply's last byte."""
    graph = api.flame_graph(question)
    values = history.expected(question)
    assert any(values), f"no upload is in {question}"
    if graph.total != sum(values):
        raise ServerError(f"the total of {question} is {graph.total}, and should be {sum(values)}")
    check_bars(graph, history.program.paths, values)
    return graph.seconds


def check_functions(api: Api, history: History, question: Question) -> None:
    got, expected = api.functions(question), history.program.by_function(history.expected(question))
    for name in got | expected:
        if got[name] != expected[name]:
            raise ServerError(f"in {question}, {name} has {got[name]}, and should have {expected[name]}")
