"""The same uploads and flame graphs for Emberline on SQLite and on one ClickHouse node."""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

from bench.fleet.answers import Examiner
from bench.fleet.history import DAY_MS, HOUR_MS, History, Shape
from bench.fleet.program import Program
from bench.fleet.ranges import INTERVAL_MS, questions_about
from bench.fleet.servers import MIB, Subject, emberline, empty_server, file_bytes
from bench.stats import print_table, ratios, with_interval
from harness import clickhouse
from harness.paths import BUILD
from harness.server import Server


def run(program: Program, options: argparse.Namespace) -> bool:
    shape = Shape(
        options.instances,
        options.days * DAY_MS + HOUR_MS,
        INTERVAL_MS,
        seed=options.seed,
        samples=options.samples,
    )
    cases = questions_about("", shape, 1 + options.queries)
    asked = [question for some in cases.values() for question in some]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        node = stack.enter_context(clickhouse.single_node(folder / "node"))
        servers = [
            stack.enter_context(each) for each in (empty_server(), Server(folder / "db", clickhouse=node))
        ]
        on_file, on_node = subjects = [emberline(server, options.connections) for server in servers]
        assert node.daemon.process
        database = Subject("ClickHouse", on_node.api, node.daemon.process.pid, folder, 0, 0)

        histories, limit_s = [History(program, shape, asked) for _ in subjects], 60 * options.load_minutes
        file_s = on_file.load(histories[0], limit_s)[1]
        idle_s = database.cpu_s()
        server_s = on_node.load(histories[1], limit_s)[1]
        node_s = database.cpu_s() - idle_s
        active = (
            f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '{servers[1].database}'"
        )
        sizes = [sum(map(file_bytes, on_file.files())), int(node.sql(active)[0])]

        examiners = [
            Examiner(subject.api, history) for subject, history in zip(subjects, histories, strict=True)
        ]
        rows = [
            [
                "Uploads per server CPU second",
                f"{shape.uploads / file_s:,.0f}",
                f"{shape.uploads / server_s:,.0f}",
                f"{file_s / server_s:.2f}",
                "0.5 or more",
            ],
            ["Uploads per CPU second of ClickHouse itself", "", f"{shape.uploads / node_s:,.0f}", "", ""],
            ["On disk, MiB", *(f"{size / MIB:,.0f}" for size in sizes), f"{sizes[1] / sizes[0]:.2f}", ""],
            ["Server's peak RSS, MiB", *(f"{each.peak_bytes() / MIB:,.0f}" for each in subjects), "", ""],
        ]
        for case, questions in cases.items():
            near, far = zip(
                *([each.flame_graph_ms(question) for each in examiners] for question in questions),
                strict=True,
            )
            name = (
                f"Flame graph of {case.length_ms // HOUR_MS} h{', one version' if case.filtered else ''}, ms"
            )
            times = [f"{statistics.median(each):.0f}" for each in (near, far)]
            rows.append([name, *times, with_interval(ratios(far, near), 1), "3 or less"])
            examiners[1].check_functions(questions[0])

    print(
        f"{shape.uploads:,} uploads: {shape.instances} instances, every 10 minutes for {options.days} days.\n"
    )
    print_table(["", "SQLite", "ClickHouse", "Ratio", "Target"], rows)
    return True
