"""Holds what /values says of a site to the true counts."""

from collections.abc import Mapping
from typing import Any

from harness.programs import PROGRAMS


def line_of(source: str, mark: str) -> str:
    """FILE:LINE for the comment "site: MARK" in one of tests/programs."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.removesuffix(" */").endswith(f" site: {mark}"))
    return f"{source}:{number}"


def exactly(spread: Any) -> dict[str, int]:
    assert all(top["error"] == 0 for top in spread["top"])
    return {top["value"]: top["count"] for top in spread["top"]}


def assert_bounds(spread: Any, truth: Mapping[Any, int]) -> set[str]:
    """The total is exact, every bound holds, and all values above 5% are listed. Returns those values."""
    counts, total = {str(value): count for value, count in truth.items()}, sum(truth.values())
    listed = {top["value"]: top for top in spread["top"]}
    assert spread["count"] == total
    for value, top in listed.items():
        assert top["count"] - top["error"] <= counts.get(value, 0) <= top["count"], value
    assert (
        max((count for value, count in counts.items() if value not in listed), default=0) <= spread["floor"]
    )
    frequent = {value for value, count in counts.items() if count > total / 20}
    assert frequent <= set(listed)
    assert spread["floor"] <= total / 20
    return frequent


def assert_histogram(site: Any, truth: Mapping[int, int]) -> None:
    for bucket in site["buckets"]:
        low, high = float(bucket["from"] or "-inf"), float(bucket["until"] or "inf")
        assert bucket["count"] == sum(count for value, count in truth.items() if low <= value < high)
    assert sum(bucket["count"] for bucket in site["buckets"]) == sum(truth.values())
