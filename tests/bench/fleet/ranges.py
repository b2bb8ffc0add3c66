"""Whether a flame graph's time grows with its range, with the fleet, or with churn. Emberline alone."""

import argparse
import contextlib
import random
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace

from bench.fleet.answers import Examiner
from bench.fleet.history import DAY_MS, HOUR_MS, MINUTE_MS, START_MS, History, Question, Shape
from bench.fleet.program import Program
from bench.fleet.servers import MIB, Emberline, emberline, empty_server, file_bytes, say
from bench.stats import print_table, with_interval

INTERVAL_MS = 10 * MINUTE_MS
FAST_ENOUGH_MS = 100


@dataclass(frozen=True)
class Case:
    fleet: str
    length_ms: int
    filtered: bool


def questions_about(name: str, shape: Shape, rounds: int) -> dict[Case, list[Question]]:
    """Each round ends at its own instant of the last hour. The version is in both the hour and the month."""
    dice = random.Random(shape.seed)
    ends = [START_MS + shape.span_ms - dice.randrange(HOUR_MS) for _ in range(rounds)]
    return {
        Case(name, length_ms, filtered): [
            Question.ending(end, length_ms, shape.version(0, end - HOUR_MS // 2) if filtered else "")
            for end in ends
        ]
        for filtered in (False, True)
        for length_ms in (shape.span_ms - HOUR_MS, HOUR_MS)
    }


def comparison(name: str, slow: list[float], fast: list[float], target: int | None) -> list[str]:
    ratios = [a / b for a, b in zip(slow, fast, strict=True)]
    met = target and (statistics.median(ratios) <= target or statistics.median(slow) < FAST_ENOUGH_MS)
    verdict = f"{target}x or {FAST_ENOUGH_MS} ms: {'met' if met else 'MISSED'}" if target else ""
    times = [f"{slow[0]:.0f}", with_interval(slow, 0), with_interval(fast, 0)]
    return [name, *times, with_interval(ratios, 1, "x"), verdict]


def print_times(times_ms: dict[Case, list[float]], many: str, few: str, churn: str, days: int) -> None:
    month_ms, month = days * DAY_MS, f"{days} days"
    pairs = [
        (f"{month} against 1 hour", (many, month_ms), (many, HOUR_MS), 5),
        (f"{many} against {few}, {month}", (many, month_ms), (few, month_ms), 2),
        (f"{many} against {few}, 1 hour", (many, HOUR_MS), (few, HOUR_MS), 2),
        (f"With churn, {month} against 1 hour", (churn, month_ms), (churn, HOUR_MS), 5),
        (f"With churn against without, {month}", (churn, month_ms), (many, month_ms), None),
    ]
    print_table(
        ["Flame graph", "First, ms", "Median, ms", "Against, ms", "Ratio", "Target"],
        [
            comparison(name + note, times_ms[Case(*slow, filtered)], times_ms[Case(*fast, filtered)], target)
            for name, slow, fast, target in pairs
            for filtered, note in ((False, ""), (True, ", one version"))
        ],
    )


def run(program: Program, options: argparse.Namespace) -> bool:
    span_ms = options.days * DAY_MS + HOUR_MS
    steady = Shape(options.instances, span_ms, INTERVAL_MS, seed=options.seed, samples=options.samples)
    small = replace(steady, instances=max(1, options.instances // 10))
    shapes = {
        f"{steady.instances} instances": steady,
        f"{small.instances}": small,
        f"{steady.instances} with churn": replace(steady, release_ms=HOUR_MS, host_life_ms=2 * HOUR_MS),
    }
    rounds = 1 + options.queries
    fleets: dict[str, tuple[Emberline, History]] = {}
    questions: dict[Case, list[Question]] = {}
    rates: dict[str, float] = {}
    times_ms: dict[Case, list[float]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        for name, shape in shapes.items():
            asked = questions_about(name, shape, rounds)
            questions |= asked
            subject = emberline(stack.enter_context(empty_server()), options.connections)
            history = History(program, shape, [question for some in asked.values() for question in some])
            rates[name] = shape.uploads / subject.load(history, 60 * options.load_minutes)[1]
            fleets[name] = subject, history
        say("Emberline: querying")
        for round_ in range(rounds):
            for case, some in questions.items():
                subject, history = fleets[case.fleet]
                times_ms[case].append(Examiner(subject.api, history).flame_graph_ms(some[round_]))
        costs = [
            [
                name,
                f"{history.shape.uploads:,}",
                f"{rates[name]:,.0f}",
                f"{subject.peak_bytes() / MIB:,.0f}",
                f"{sum(map(file_bytes, subject.files())) / MIB:,.0f}",
            ]
            for name, (subject, history) in fleets.items()
        ]
        for case, some in questions.items():
            subject, history = fleets[case.fleet]
            Examiner(subject.api, history).check_functions(some[0])

    print(f"An upload of about {options.samples} samples every 10 minutes; {rounds} interleaved rounds.")
    print("Builds and hosts last a week. With churn, a build lasts an hour and a host two.\n")
    print_table(["Fleet", "Uploads", "Per CPU second", "Peak RSS, MiB", "On disk, MiB"], costs)
    many, few, churn = shapes
    print_times(times_ms, many, few, churn, options.days)
    return True
