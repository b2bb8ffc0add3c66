"""The same uploads and flame graphs for Emberline on SQLite and on one ClickHouse node."""

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.fleet import native
from bench.fleet.agents import Crowd, listed, percentiles
from bench.fleet.answers import Examiner
from bench.fleet.history import DAY_MS, HOUR_MS, START_MS, History, Shape
from bench.fleet.program import Program
from bench.fleet.ranges import INTERVAL_MS, questions_about
from bench.fleet.servers import MIB, Subject, emberline, empty_server, file_bytes
from bench.stats import print_table, ratios, with_interval
from harness import clickhouse
from harness.paths import BUILD
from harness.server import Server, api_target

HEADINGS = ["", "SQLite", "ClickHouse", "Ratio", "Target"]
# Under a minute, so that no rollup serves.
FRESH_MS = 50_000


class Pair:
    """A server on each."""

    def __init__(self, servers: list[Server], node: clickhouse.Node, connections: int) -> None:
        assert node.daemon.process
        self.servers, self.node = servers, node
        self.subjects = [emberline(server, connections) for server in servers]
        pid, folder = node.daemon.process.pid, node.daemon.folder
        self.database = Subject("ClickHouse", self.subjects[1].api, pid, folder, 0, quiet_s=2)

    def cost_rows(self, uploads: int, cpu_s: Sequence[float], node_began_s: float) -> list[list[str]]:
        node_s = self.database.settle() - node_began_s
        parts = f"system.parts WHERE active AND database = '{self.servers[1].database}'"
        on_file = sum(map(file_bytes, self.subjects[0].files()))
        on_node = int(self.node.sql(f"SELECT sum(bytes_on_disk) FROM {parts}")[0])
        rates = [f"{uploads / seconds:,.0f}" for seconds in cpu_s]
        sizes = [f"{size / uploads / 1000:.1f}" for size in (on_file, on_node)]
        return [
            ["Uploads per server CPU second", *rates, f"{cpu_s[0] / cpu_s[1]:.2f}", "0.5 or more"],
            ["Uploads per CPU second of ClickHouse itself", "", f"{uploads / node_s:,.0f}", "", ""],
            ["On disk, kB an upload", *sizes, f"{on_node / on_file:.2f}", ""],
            ["Server's peak RSS, MiB", *(f"{one.peak_bytes() / MIB:,.0f}" for one in self.subjects), "", ""],
        ]


@contextlib.contextmanager
def empty_pair(connections: int) -> Iterator[Pair]:
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        clickhouse.single_node(Path(folder, "node")) as node,
        empty_server() as on_file,
        Server(Path(folder, "db"), clickhouse=node) as on_node,
    ):
        yield Pair([on_file, on_node], node, connections)


def time_row(name: str, rounds_ms: list[list[float]]) -> list[str]:
    near, far = zip(*rounds_ms, strict=True)
    medians = [f"{statistics.median(times):.0f}" for times in (near, far)]
    return [f"Flame graph of {name}, ms", *medians, with_interval(ratios(far, near), 1), "3 or less"]


def compare_on_history(program: Program, options: argparse.Namespace) -> None:
    span_ms = options.days * DAY_MS + HOUR_MS
    shape = Shape(options.instances, span_ms, INTERVAL_MS, seed=options.seed, samples=options.samples)
    cases = questions_about("", shape, 1 + options.queries)
    asked = [question for some in cases.values() for question in some]
    with empty_pair(options.connections) as pair:
        examiners, cpu_s = [], []
        for subject in pair.subjects:
            history, node_began_s = History(program, shape, asked), pair.database.cpu_s()
            cpu_s.append(subject.load(history, 60 * options.load_minutes)[1])
            examiners.append(Examiner(subject.api, history))
        rows = pair.cost_rows(shape.uploads, cpu_s, node_began_s)
        for case, questions in cases.items():
            name = f"{case.length_ms // HOUR_MS} h{', one version' if case.filtered else ''}"
            rows.append(
                time_row(name, [[one.flame_graph_ms(each) for one in examiners] for each in questions])
            )
            examiners[1].check_functions(questions[0])
    print(
        f"{shape.uploads:,} uploads: {shape.instances} instances, every 10 minutes for {options.days} days.\n"
    )
    print_table(HEADINGS, rows)


def flame_graph_ms(server: Server, until_ms: int) -> float:
    span = {"from": (until_ms - FRESH_MS) / 1000, "until": until_ms / 1000}
    began = time.monotonic()
    reply = server.request("GET", api_target("flamegraph", {"service": "service-0", "metric": "cpu", **span}))
    taken_ms = 1000 * (time.monotonic() - began)
    assert reply.json()["total"] > 0, reply.text
    return taken_ms


def compare_on_agents(program: Program, options: argparse.Namespace) -> bool:
    pool = native.recordings(program, options.paths, options.seed)
    with empty_pair(options.connections) as pair:
        crowds = [Crowd(server, pool, options.store_agents, options) for server in pair.servers]
        cpu_s = []
        for crowd, subject in zip(crowds, pair.subjects, strict=True):
            began_s, node_began_s = subject.cpu_s(), pair.database.cpu_s()
            crowd.run(readers=0)
            cpu_s.append(subject.settle() - began_s)
        rows = pair.cost_rows(len(crowds[1].waits_s), cpu_s, node_began_s)
        waits = [percentiles(crowd.waits_s) for crowd in crowds]
        rows.append(["Wait for the acknowledgement, ms: median, 99%, longest", *waits, "", ""])
        rows.append(["Refused or unanswered", *(listed(crowd.refusals) for crowd in crowds), "", ""])
        ends_ms = [START_MS + HOUR_MS - 1000 * number for number in range(1 + options.queries)]
        rounds_ms = [[flame_graph_ms(server, end_ms) for server in pair.servers] for end_ms in ends_ms]
        rows.append(time_row(f"{FRESH_MS // 1000} s, with no rollup", rounds_ms))
        for crowd, server in zip(crowds, pair.servers, strict=True):
            for service, stored in crowd.stored.items():
                native.check(server, pool, stored, service=service)
    print(
        f"{options.store_agents:,} agents for {options.seconds} s, with {options.paths} paths in an upload.\n"
    )
    print_table(HEADINGS, rows)
    return not any(crowd.refusals for crowd in crowds)


def run(program: Program, options: argparse.Namespace) -> bool:
    compare_on_history(program, options)
    return compare_on_agents(program, options)
