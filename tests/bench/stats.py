"""One binary's time varies a good deal from run to run, so every figure is a median of paired rounds."""

import math
import statistics
from collections.abc import Sequence


def median_interval(samples: list[float]) -> tuple[float, float, float]:
    """The median, and the order statistics that hold the true one with 95% confidence.

    With under six samples nothing does, and the interval is their whole range.
    """
    ordered, count = sorted(samples), len(samples)
    skipped = 0
    while 2 * sum(math.comb(count, below) for below in range(skipped + 2)) <= 0.05 * 2**count:
        skipped += 1
    return statistics.median(ordered), ordered[skipped], ordered[-1 - skipped]


def with_interval(samples: list[float], digits: int, unit: str = "") -> str:
    median, low, high = median_interval(samples)
    return f"{median:.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]


def added_percents(after: Sequence[float], before: Sequence[float]) -> list[float]:
    return [100 * (ratio - 1) for ratio in ratios(after, before)]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
