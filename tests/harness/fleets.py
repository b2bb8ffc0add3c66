"""Made-up fleets whose hosts differ naturally, and the faults that can be planted in one of them."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.upload import Upload

SAMPLE_NS = 10_000_000
# What an ordinary host spends on each path, in cores.
CORES = {
    "main;serve": 0.02,
    "main;serve;parse": 0.10,
    "main;serve;parse;memcpy": 0.03,
    "main;serve;query": 0.04,
    "main;serve;query;scan": 0.08,
    "main;serve;render": 0.01,
    **{f"main;serve;render;widget{i}": 0.01 for i in range(10)},
    "main;serve;compress": 0.06,
    "main;serve;compress;memcpy": 0.01,
    "main;tick": 0.005,
}

# Takes a host's cores by path, and how far along the range it is, from 0 to 1.
Fault = Callable[[dict[str, float], float], dict[str, float]]


def times(function: str, factor: float, since: float = 0, until: float = 1) -> Fault:
    """Multiplies the cost of a function and of all below it."""

    def apply(cores: dict[str, float], at: float) -> dict[str, float]:
        own = factor if since <= at < until else 1
        return {path: value * (own if function in path.split(";") else 1) for path, value in cores.items()}

    return apply


def spinning(share: float) -> Fault:
    """A new function takes that share of the time, and the total stays as it was."""
    return lambda cores, _: (
        {path: value * (1 - share) for path, value in cores.items()}
        | {"main;serve;query;spin": share * sum(cores.values())}
    )


@dataclass
class Fleet:
    """The fault is that of the host h0."""

    hosts: int = 12
    spread: float = 0.1  # Between hosts' loads. Their functions' shares differ half as much.
    fault: Fault = lambda cores, _: cores
    intervals: int = 20
    interval_s: int = 60
    load: float = 1

    def samples(self, dice: random.Random) -> Iterator[tuple[int, str, dict[str, int]]]:
        """Each interval's number, a host, and its nanoseconds by path. Traffic swells for all at once."""
        usual = [
            {path: cores * level * dice.lognormvariate(0, self.spread / 2) for path, cores in CORES.items()}
            for level in (self.load * dice.lognormvariate(0, self.spread) for _ in range(self.hosts))
        ]
        for interval in range(self.intervals):
            at = interval / self.intervals
            for host, cores in enumerate(usual):
                traffic = (1 + 0.4 * math.sin(5 * at)) * dice.lognormvariate(0, 0.08)
                values = {}
                for path, value in (self.fault(cores, at) if host == 0 else cores).items():
                    mean = value * traffic * self.interval_s * 1e9 / SAMPLE_NS
                    values[path] = max(round(dice.gauss(mean, math.sqrt(mean))), 0) * SAMPLE_NS
                yield interval, f"h{host}", values

    def uploads(self, service: str, start_s: float, seed: int = 0, metric: str = "cpu") -> list[bytes]:
        """One for each interval, with a series for each host: that is far quicker to store."""
        made = [
            Upload(service, start_s + i * self.interval_s, self.interval_s) for i in range(self.intervals)
        ]
        for interval, host, values in self.samples(random.Random(seed)):
            made[interval].series(host=host).metric(metric, values)
        return [upload.encode() for upload in made]
