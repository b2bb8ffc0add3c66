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


def judge_counts(job: Job, profiles: list[Profile], truth: Profile) -> list[str]:
    """The truth is from a run that pins a random draw of the hot functions, as many as it may."""
    rows = [row for seen in profiles for row in hot_functions(seen)]
    hot_count, names = len(rows) / len(profiles), sorted({row["short_name"] for row in rows})
    pins = random.Random(1).sample(names, min(len(names), MOST_PINS))
    run_together(job, 1, Side(truth, [f"--count={name}" for name in pins], [ENOUGH_MEMORY]))
    true = truth.functions()
    # One that is called once, and so before it can be chosen, has nothing to estimate.
    rows = [row for row in rows if true.get(row["name"], 0) > 10]
    known = [row for row in rows if best_count(row) is not None]
    estimated = [row for row in known if row["partial"]]
    errors = [abs(row["calls_estimate"] / true[row["name"]] - 1) for row in estimated]
    held = [row["calls_low"] <= true[row["name"]] <= row["calls_high"] for row in estimated]
    widths = [(row["calls_high"] - row["calls_low"]) / 2 / row["calls_estimate"] for row in estimated]
    return [
        f"{hot_count:.0f}",
        f"{len(known) / len(rows):.0%}",
        f"{statistics.mean(held):.0%}",
        f"{statistics.median(errors):.1%}",
        f"±{statistics.median(widths):.0%}",
    ]


def run() -> None:
    rows = []
    with new_profiles() as profile:
        for job in chosen_jobs():
            cost, profiles = measure_cost(job, profile)
            print(job.name, *cost, sep=" | ", flush=True)
            rows.append(
                [
                    job.name + ("" if job.is_tuned_on else " (new)"),
                    *cost,
                    *judge_counts(job, profiles, profile()),
                ]
            )
    header = [
        "Program",
        "CPU alone",
        "**Added** (target 2%)",
        "Reported (within a point)",
        "Functions with 1%",
    ]
    print_table(
        [*header, "With a count", "Intervals that hold it (90%)", "Median error (5%)", "Median interval"],
        rows,
    )


def compare_percentiles(job: Job, profile: Callable[[], Profile]) -> list[float]:
    """Of the three functions in bursts that have the most time of their own, each pinned by itself."""
    run_together(job, 1, Side(seen := profile(), AUTO))
    in_bursts = [row for row in hot_functions(seen) if row["partial"] and (row["calls"] or 0) > 10_000]
    names = [row["name"] for row in sorted(in_bursts, key=lambda row: -row["self"])[:3]]
    pinned = [profile() for _ in names]
    errors = []
    for name, truth in zip(names, pinned, strict=True):
        run_together(job, 1, Side(truth, ("--count", name)))
        estimate, true = (each.get("latency", function=name) for each in (seen, truth))
        errors += [abs(estimate[key] / true[key] - 1) for key in ("p50_ns", "p99_ns")]
    return errors


def added_tail(job: Job, profile: Callable[[], Profile]) -> str:
    """In turns, since two servers on one core wait for each other."""
    tails: list[list[float]] = [[], []]
    for _ in range(rounds(7)):
        for side, tail in zip((Side(profile(), AUTO), Side()), tails, strict=True):
            if not (p99_ms := run_together(job, 0.5, side)[0].result.p99_ms):
                return ""
            tail.append(statistics.median(p99_ms))
    return with_interval(added_percents(*tails), 1, "%")


def run_latency() -> None:
    rows = []
    with new_profiles() as profile:
        for job in chosen_jobs():
            errors = compare_percentiles(job, profile)
            p50, p99 = (", ".join(f"{error:.0%}" for error in errors[at::2]) for at in (0, 1))
            rows.append([job.name, p50, p99, added_tail(job, profile)])
    print_table(
        ["Program", "Errors of p50 (target 15%)", "Errors of p99", "Added to requests' p99 (5%)"], rows
    )
