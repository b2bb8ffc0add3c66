"""Uploads in the agent's own format, and the account of those that a server has acknowledged."""

import random
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from bench.fleet.client import Address, ServerError
from bench.fleet.draw import PERIOD_NS
from bench.fleet.program import Program
from harness.server import Server
from harness.upload import Upload, compress

# Making one takes Python longer than the server takes for a hundred, so agents choose among this many. The
# store shares paths between uploads, and nothing else.
RECORDINGS = 200
SITES = ("batch_size", "queue_depth", "command")


@dataclass
class Recording:
    """An upload without its header, and what it adds to each answer."""

    message: bytes
    metrics: dict[str, Counter[str]]
    timed: Counter[str]
    values: Counter[str]


def call_tree(program: Program, size: int, dice: random.Random) -> list[tuple[str, ...]]:
    """Real paths with all their callers. Four fifths are the same in every tree."""
    paths: dict[tuple[str, ...], None] = {}
    for source, share in ((random.Random(1), 0.8), (dice, 1)):
        for path in source.choices(program.paths, program.weights, k=4 * size):
            for depth in range(1, len(path) + 1):
                if len(paths) < share * size:
                    paths[path[:depth]] = None
            if len(paths) >= share * size:
                break
    return list(paths)


def record(program: Program, size: int, dice: random.Random) -> Recording:
    """Every path has a count and a histogram of about six buckets, and some have time."""
    paths = call_tree(program, size, dice)
    upload = Upload("")
    for name in dict.fromkeys(path[-1] for path in paths):
        upload.frame(name, offset=zlib.crc32(name.encode()) >> 4)
    series = upload.series(thread="worker")
    metrics = {"calls": {path: 8 + int(dice.lognormvariate(5, 3)) for path in paths}}
    for name in ("cpu", "wall"):
        samples = Counter(dice.choices(paths, list(metrics["calls"].values()), k=600))
        metrics[name] = {path: count * PERIOD_NS + dice.getrandbits(20) for path, count in samples.items()}
    recording = Recording(b"", {name: Counter() for name in metrics}, Counter(), Counter())
    for name, values in metrics.items():
        series.metric(name, values)
        for path, value in values.items():
            recording.metrics[name][path[-1]] += value
    for path, calls in metrics["calls"].items():
        typical_ns = 50_000_000 / len(path) ** 3
        series.latency(
            path, [1 + int(typical_ns * dice.lognormvariate(0, 0.4)) for _ in range(8)], calls // 8
        )
        recording.timed[path[-1]] += 8
    for site in SITES:
        for path in dice.sample(paths[:50], 2):
            numbers = [int(dice.paretovariate(0.8)) for _ in range(200)]
            seen = Counter[int | str](f"GET /item/{n}" if site == "command" else n for n in numbers)
            series.values(site, path, seen, keep=16)
            recording.values[site] += len(numbers)
    for name in ("magic", "id", "start_unix_ns", "duration_ns"):
        upload.message.ClearField(name)
    recording.message = upload.message.SerializeToString()
    return recording


def recordings(program: Program, size: int, seed: int) -> list[Recording]:
    dice = random.Random(seed)
    return [record(program, size, dice) for _ in range(RECORDINGS)]


def request(address: Address, service: str, host: str, start_ms: int, recording: Recording) -> bytes:
    """Each has a new id. Messages that are put end to end are merged."""
    labels = {"host": host, "version": "1.0.0", "build": "3f9a1c07be42"}
    header = Upload(service, start_ms / 1000, labels=labels).message.SerializeToString()
    return address.request(
        "/api/v1/profiles", "application/octet-stream", compress(header + recording.message)
    )


def weighted_sum(parts: Iterable[tuple[Counter[str], int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part, times in parts:
        for key, value in part.items():
            total[key] += value * times
    return total


def check(server: Server, pool: list[Recording], stored: Counter[int], **selection: object) -> None:
    """`stored` says how often each recording should be in the selection."""
    parts = [(pool[index], times) for index, times in stored.items()]
    for metric in ("calls", "cpu", "wall"):
        rows = server.get("top", metric=metric, limit=100_000, **selection)["functions"]
        expected = weighted_sum((one.metrics[metric], times) for one, times in parts)
        if {row["name"]: row["self"] for row in rows if row["self"]} != expected:
            got = sum(row["self"] or 0 for row in rows)
            raise ServerError(f"{metric} of {selection} differs; it is {got}, of {expected.total()}")
    function, timed = weighted_sum((one.timed, times) for one, times in parts).most_common(1)[0]
    if (got := server.get("latency", function=function, **selection)["timed"]) != timed:
        raise ServerError(f"{selection} has {got} timed calls of {function}, and should have {timed}")
    sites = {site["name"]: site["count"] for site in server.get("values", **selection)["sites"]}
    if sites != (expected := weighted_sum((one.values, times) for one, times in parts)):
        raise ServerError(f"{selection} has the values {sites}, and should have {expected}")
