"""What `--count auto` costs, and how right its estimates are."""

import random
import statistics
from collections.abc import Callable
from typing import Any

from bench.launched import new_profiles
from bench.patches import ENOUGH_MEMORY, Side, chosen_jobs, rounds, run_together
from bench.patches.jobs import Job
from bench.stats import added_percents, print_table, with_interval
from harness.profiled import Profile

AUTO = ("--count", "auto")
HOT_SHARE = 0.01
MOST_PINS = 32
LONGER = 4


def hot_functions(seen: Profile) -> list[Any]:
    top = seen.get("top", metric="cpu", sort="total", limit=2000)
    return [
        row for row in top["functions"] if row["total"] >= HOT_SHARE * top["total"] and row["name"][0] != "["
    ]


def best_count(row: Any) -> int | None:
    count: int | None = row.get("calls_estimate") if row["partial"] else row["calls"]
    return count


def measure_cost(job: Job, profile: Callable[[], Profile]) -> tuple[list[str], list[Profile]]:
    added, reported, profiles = [], [], [profile() for _ in range(rounds(7))]
    for seen in profiles:
        alone, counted = run_together(job, 1, Side(), Side(seen, AUTO))
        added += added_percents([counted.cpu_s], [alone.cpu_s])
        overhead = seen.get("overhead")
        agents_ns = overhead["overhead_ns"] + overhead["collector_ns"]
        reported.append(100 * agents_ns / (overhead["cpu_ns"] - agents_ns))
    return [f"{alone.cpu_s:.0f} s", with_interval(added, 1, "%"), with_interval(reported, 1, "%")], profiles


def judge_counts(profiles: list[Profile], truth: Profile) -> list[str]:
    rows, true = [row for seen in profiles for row in hot_functions(seen)], truth.functions()
    # One that is called once, and so before it can be chosen, has nothing to estimate.
    rows = [row for row in rows if true.get(row["name"], 0) > 10]
    known = [row for row in rows if best_count(row) is not None]
    estimated = [row for row in known if row["partial"]]
    errors = [abs(row["calls_estimate"] / true[row["name"]] - 1) for row in estimated]
    held = [row["calls_low"] <= true[row["name"]] <= row["calls_high"] for row in estimated]
    return [
        f"{len(known) / len(rows):.0%}",
        f"{statistics.mean(held):.0%}",
        f"{statistics.median(errors):.1%}",
    ]


def measure_counts(job: Job, profiles: list[Profile], profile: Callable[[], Profile]) -> list[str]:
    """The truth is from a run that pins a random draw of the hot functions."""
    names = sorted({row["short_name"] for seen in profiles for row in hot_functions(seen)})
    pins = [f"--count={name}" for name in random.Random(1).sample(names, min(len(names), MOST_PINS))]
    run_together(job, 1, Side(truth := profile(), pins, [ENOUGH_MEMORY]))
    figures = judge_counts(profiles, truth)
    if not job.can_be_longer:
        return [*figures, "", "", ""]
    seen, truth = profile(), profile()
    run_together(job, LONGER, Side(seen, AUTO), Side(truth, pins, [ENOUGH_MEMORY], core=1))
    return [*figures, *judge_counts([seen], truth)]


def run() -> None:
    rows = []
    with new_profiles() as profile:
        for job in chosen_jobs():
            cost, profiles = measure_cost(job, profile)
            name = job.name + ("" if job.is_tuned_on else " (new)")
            hot_count = statistics.mean(len(hot_functions(seen)) for seen in profiles)
            rows.append([name, *cost, f"{hot_count:.0f}", *measure_counts(job, profiles, profile)])
            print(*rows[-1], sep=" | ", flush=True)
    costs = [
        "Program",
        "CPU alone",
        "**Added** (target 2%)",
        "Reported (within a point)",
        "Functions with 1%",
    ]
    counts = ["With a count", "Intervals that hold it (90%)", "Median error (5%)"]
    print_table([*costs, *counts, *(f"{each}, {LONGER} times as long" for each in counts)], rows)


def compare_percentiles(job: Job, profile: Callable[[], Profile]) -> list[float]:
    """Of the three functions in bursts that have the most time of their own, each pinned by itself."""
    run_together(job, 1, Side(seen := profile(), AUTO))
    in_bursts = [row for row in hot_functions(seen) if row["partial"] and (row["calls"] or 0) > 10_000]
    names = [row["name"] for row in sorted(in_bursts, key=lambda row: -row["self"])[:3]]
    seen, pinned = profile(), [profile() for _ in names]
    sides = [Side(truth, ("--count", name)) for name, truth in zip(names, pinned, strict=True)]
    run_together(job, 1, Side(seen, AUTO), *sides)
    errors = []
    for name, truth in zip(names, pinned, strict=True):
        estimate, true = (each.get("latency", function=name) for each in (seen, truth))
        if not true["timed"]:  # Its exits cannot be patched.
            continue
        errors += [abs((estimate[key] or 0) / true[key] - 1) for key in ("p50_ns", "p99_ns")]
    return errors


def added_tails(job: Job, profile: Callable[[], Profile]) -> list[str]:
    """With `auto`, and with sampling alone. In turns, since two servers on one core wait for each other."""
    tails: list[list[float]] = [[], [], []]
    for _ in range(rounds(7)):
        for side, tail in zip((Side(), Side(profile(), AUTO), Side(profile())), tails, strict=True):
            if not (p99_ms := run_together(job, 0.5, side)[0].result.p99_ms):
                return ["", ""]
            tail.append(statistics.median(p99_ms))
    return [with_interval(added_percents(tail, tails[0]), 1, "%") for tail in tails[1:]]


def run_latency() -> None:
    rows = []
    with new_profiles() as profile:
        for job in chosen_jobs():
            errors = compare_percentiles(job, profile)
            p50, p99 = (", ".join(f"{error:.0%}" for error in errors[at::2]) for at in (0, 1))
            rows.append([job.name, p50, p99, *added_tails(job, profile)])
    print_table(
        [
            "Program",
            "Errors of p50 (target 15%)",
            "Errors of p99",
            "Added to requests' p99 (5%)",
            "By sampling alone",
        ],
        rows,
    )
