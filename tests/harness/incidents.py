"""Simulated incidents with a planted cause, for /compare to find. Each has a quiet twin with no cause.

A host's traffic wanders, its mix of requests varies from one upload to the next, and it takes 100 samples for
each second of CPU time.
"""

import itertools
import math
import os
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from harness.server import Server
from harness.upload import Upload

T0 = 1_700_006_400
INTERVAL_S, SAMPLE_NS = 10, 10**7
TRAFFIC_NOISE, TRAFFIC_MEMORY, MIX_NOISE, HOST_NOISE, RUN_NOISE = 0.08, 0.8, 0.15, 0.03, 0.03
REQUEST_KINDS = 4
LIBRARY = re.compile(r"\[|std::|__|operator |_int_|runtime\.|core::|alloc::|mem|.*alloc$|free$")

Stack = tuple[str, ...]
Program = Mapping[Stack, float]  # The weight of each stack.


def random_program(dice: random.Random) -> Program:
    """A tree of 30 to 600 functions, which share some helpers, with weights by Zipf's law."""
    stacks: list[Stack] = [("main", "serve")]
    for number in range(dice.choice([30, 150, 600])):
        stacks.append((*dice.choice(stacks), f"f{number}"))
    helpers = ["malloc", "memcpy", "hash", "log_line", "copy_string"]
    stacks += [(*stack, dice.choice(helpers)) for stack in dice.sample(stacks, len(stacks) // 3)]
    dice.shuffle(stacks)
    return {stack: 1 / (rank + 3) for rank, stack in enumerate(stacks)}


@dataclass
class Incident:
    query: dict[str, object]
    cause: str
    span_s: tuple[float, float] | None = None  # Of a spike.


@dataclass
class Stage:
    """One service to stage an incident in."""

    server: Server
    service: str
    program: Program
    is_planted: bool
    dice: random.Random = field(init=False)

    def __post_init__(self) -> None:
        self.dice = random.Random(self.service)
        self.cores = self.dice.choice([0.3, 0.6, 1.5])
        self.upload = Upload(self.service)
        for name in {name for stack in self.program for name in stack}:
            self.upload.frame(name, None if name.startswith("[") else "code")
        self.stacks = {self.upload.path(stack): stack for stack in self.program}
        self.whole = sum(self.program.values())

    def pick_leaf(self, least: float = 0.02, most: float = 0.15) -> str:
        """A function whose own code has about that share."""
        shares: dict[str, float] = {}
        for stack, weight in self.program.items():
            shares[stack[-1]] = shares.get(stack[-1], 0) + weight / self.whole
        own = sorted((name for name in shares if not LIBRARY.match(name)), key=lambda name: -shares[name])
        return self.dice.choice([name for name in own if least <= shares[name] <= most] or own[:1])

    def pick_branch(self) -> str:
        """A function with 5 to 60%, most of it below, and under no single callee or recursive call."""
        totals: dict[str, float] = {}
        below: dict[str, dict[str, float]] = {}
        for stack, weight in self.program.items():
            for name in dict.fromkeys(stack):
                totals[name] = totals.get(name, 0) + weight / self.whole
                parts = below.setdefault(name, {})
                for callee in dict.fromkeys(stack[stack.index(name) + 1 :] or [""]):
                    parts[callee] = parts.get(callee, 0) + weight / self.whole
        own = [name for name in totals if not LIBRARY.match(name) and name not in below[name]]
        spread = [name for name in own if max(below[name].values()) < 0.7 * totals[name]]
        return self.dice.choice([name for name in spread if 0.05 <= totals[name] <= 0.6] or spread)

    def send(self, start_s: float, duration_s: float, labels: Mapping[str, str]) -> None:
        message = self.upload.message
        message.id, message.start_unix_ns = os.urandom(16), round(start_s * 1000) * 10**6
        message.duration_ns = round(duration_s * 1e9)
        for key, value in labels.items():
            message.labels.add(key=key.encode(), value=value.encode())
        self.server.post(self.upload.encode())
        for name in ("labels", "series", "health"):
            message.ClearField(name)

    def sampler(self, is_affected: Callable[[Stack], bool]) -> Callable[[float, float], float]:
        """What it returns samples so many usual seconds of CPU time, with the affected stacks at so many
        times their cost, into the next upload. It returns the seconds that this took."""
        groups: dict[tuple[int, bool], list[int]] = {}
        for path, stack in self.stacks.items():
            groups.setdefault((self.dice.randrange(REQUEST_KINDS), is_affected(stack)), []).append(path)
        sums = {
            key: list(itertools.accumulate(self.program[self.stacks[path]] for path in paths))
            for key, paths in groups.items()
        }

        def sample(cpu_s: float, factor: float) -> float:
            mix = [self.dice.lognormvariate(0, MIX_NOISE) for _ in range(REQUEST_KINDS)]
            drawn: Counter[int] = Counter()
            for (kind, affected), paths in groups.items():
                weights = sums[kind, affected]
                mean = 100 * cpu_s * weights[-1] / self.whole * mix[kind]
                count = self.poisson(mean * (factor if affected and self.is_planted else 1))
                drawn.update(self.dice.choices(paths, cum_weights=weights, k=count))
            values = [count * SAMPLE_NS for count in drawn.values()]
            self.upload.series().message.metrics.add(name=b"cpu", unit=b"ns", path=drawn, value=values)
            self.upload.message.health.cpu_samples = drawn.total()
            return drawn.total() / 100

        return sample

    def poisson(self, mean: float) -> int:
        if mean > 50:
            return max(round(self.dice.gauss(mean, math.sqrt(mean))), 0)
        arrivals = itertools.accumulate(self.dice.expovariate(1) for _ in itertools.count())
        return next(count for count, time in enumerate(arrivals) if time > mean)

    def wander(self) -> Iterator[float]:
        noise = self.dice.gauss(0, 1)
        while True:
            noise = TRAFFIC_MEMORY * noise + math.sqrt(1 - TRAFFIC_MEMORY**2) * self.dice.gauss(0, 1)
            yield math.exp(TRAFFIC_NOISE * noise)

    def run_hosts(
        self,
        hosts: list[dict[str, str]],
        length_s: int,
        is_affected: Callable[[Stack], bool],
        factor: Callable[[int, float], float],
    ) -> None:
        """`factor` takes a host's number and the seconds since T0."""
        sample = self.sampler(is_affected)
        for number, labels in enumerate(hosts):
            speed, phase_s = self.dice.lognormvariate(0, HOST_NOISE), self.dice.uniform(0, INTERVAL_S)
            for step_s, traffic in zip(range(0, length_s, INTERVAL_S), self.wander(), strict=False):
                sample(INTERVAL_S * self.cores * speed * traffic, factor(number, step_s + phase_s))
                self.send(T0 + step_s + phase_s, INTERVAL_S, labels)

    def halves(self, length_s: float) -> dict[str, object]:
        middle_s = T0 + length_s
        ranges = {"base_from": T0, "base_until": middle_s, "from_": middle_s, "until": middle_s + length_s}
        return {"service": self.service, **ranges}


def spike(stage: Stage, share: float) -> Incident:
    """One function costs 30 times as much for a short while, or 3 times for the whole range."""
    cause, length_s = stage.pick_leaf(), stage.dice.choice([1200, 3600])
    start_s = length_s * (1 + stage.dice.uniform(0, 1 - share))
    end_s, height = start_s + share * length_s, min(3 / share, 30)
    stage.run_hosts(
        [{}],
        2 * length_s,
        lambda stack: stack[-1] == cause,
        lambda _, s: height if start_s <= s < end_s else 1,
    )
    return Incident(stage.halves(length_s), cause, (T0 + start_s, T0 + end_s) if share < 0.9 else None)


def ramp(stage: Stage) -> Incident:
    """It rises to 5 times as much, through the current side or through both."""
    cause, length_s = stage.pick_leaf(), 1800
    start_s = stage.dice.choice([0, length_s])
    stage.run_hosts(
        [{}],
        2 * length_s,
        lambda stack: stack[-1] == cause,
        lambda _, s: 1 + 4 * max(s - start_s, 0) / (2 * length_s - start_s),
    )
    return Incident(stage.halves(length_s), cause)


def branch(stage: Stage) -> Incident:
    """All under one function costs twice as much."""
    cause, length_s = stage.pick_branch(), 1200
    stage.run_hosts([{}], 2 * length_s, lambda stack: cause in stack, lambda _, s: 1 + (s >= length_s))
    return Incident(stage.halves(length_s), cause)


def canary(stage: Stage) -> Incident:
    """On one host of six, for ten minutes, a function costs twice as much."""
    cause = stage.pick_leaf(least=0.03)
    hosts = [{"version": "2" if number == 0 else "1", "host": f"h{number}"} for number in range(6)]
    stage.run_hosts(hosts, 600, lambda stack: stack[-1] == cause, lambda host, _: 1 + (host == 0))
    return Incident({"service": stage.service, "base_match": "version=1", "match": "version=2"}, cause)


def odd_host(stage: Stage) -> Incident:
    """On one host of twelve, a function costs ten times as much."""
    cause, hosts = stage.pick_leaf(least=0.03), [{"host": f"h{number}"} for number in range(12)]
    stage.run_hosts(hosts, 300, lambda stack: stack[-1] == cause, lambda host, _: 1 + 9 * (host == 0))
    return Incident({"service": stage.service, "base_match": "host!=h0", "match": "host=h0"}, cause)


def whole_runs(stage: Stage) -> Incident:
    """Five runs a side of a benchmark that is always busy. A function costs four times as much."""
    cause = stage.pick_leaf(least=0.03)
    sample, start_s = stage.sampler(lambda stack: stack[-1] == cause), float(T0)
    for run in range(10):
        speed = stage.dice.lognormvariate(0, RUN_NOISE)
        for part in range(3):
            took_s = sample(8 * speed, 1 + 3 * (run % 2))
            health = stage.upload.message.health
            health.run, health.begins_run, health.ends_run = run + 1, part == 0, part == 2
            stage.send(start_s, took_s, {"build": str(run % 2)})
            start_s += took_s
    return Incident({"service": stage.service, "base_match": "build=0", "match": "build=1"}, cause)


def leak(stage: Stage, sizes: tuple[float, ...] = (0.2, 0.5, 1)) -> Incident:
    """In a heap of 200 MB whose parts come and go, one function loses a part of that over both sides.

    The sides then differ by half as much.
    """
    cause, length_s = stage.pick_leaf(), stage.dice.choice([300, 1800])
    paths = sorted(stage.stacks, key=lambda path: -stage.program[stage.stacks[path]])
    leaking = {path: stage.program[stack] for path, stack in stage.stacks.items() if stack[-1] == cause}
    wanders = {path: stage.wander() for path in [*paths[:40], *leaking]}
    bytes_per_s = 2e8 * stage.dice.choice(sizes) / (2 * length_s) * stage.is_planted
    for step_s in range(0, 2 * length_s, INTERVAL_S):
        held = {
            path: 2e8 * stage.program[stage.stacks[path]] / stage.whole * next(noise)
            for path, noise in wanders.items()
        }
        for path, weight in leaking.items():
            held[path] += bytes_per_s * step_s * weight / sum(leaking.values())
        stage.upload.series().message.metrics.add(
            name=b"inuse_space", unit=b"bytes", is_gauge=True, path=held, value=map(round, held.values())
        )
        stage.send(T0 + step_s, INTERVAL_S, {})
    return Incident(stage.halves(length_s), cause)


KINDS: dict[str, Callable[[Stage], Incident]] = {
    **{
        f"A spike for {share:.0%} of the range": partial(spike, share=share)
        for share in (0.05, 0.15, 0.33, 0.6, 1)
    },
    "A ramp": ramp,
    "All under one function": branch,
    "A canary": canary,
    "An odd host": odd_host,
    "Whole runs": whole_runs,
    "A leak": leak,
    "A leak that moves the total by 1%": partial(leak, sizes=(0.02,)),
}


def leader(reply: Any) -> str | None:
    """The name of the first significant change."""
    return next((row["name"] for row in reply["changes"] if row["significant"]), None)
