"""What the instances of one service upload over time, and what the answers to questions about it must be."""

import bisect
import ctypes
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from bench.fleet.draw import GROUPS, PERIOD_NS, Drawer
from bench.fleet.program import Program

SERVICE = "compiler"
MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
START_MS = 1_741_165_200_000  # 2025-03-05T09:00:00Z, so that no range is made of whole days by luck.
ROLLOUT_MS = 10 * MINUTE_MS


@dataclass(frozen=True)
class Shape:
    instances: int
    span_ms: int
    interval_ms: int
    release_ms: int = 7 * DAY_MS  # From one version, which is a new build, to the next.
    host_life_ms: int = 7 * DAY_MS  # Until an instance moves to a host with a new name.
    seed: int = 1
    start_ms: int = START_MS
    samples: int = 600  # In the average upload.

    @property
    def uploads(self) -> int:
        return self.instances * (self.span_ms // self.interval_ms)

    def version(self, instance: int, time_ms: int) -> str:
        """A release reaches the instances one by one. The first comes after half the usual time."""
        age_ms = time_ms - self.start_ms + self.release_ms // 2 - ROLLOUT_MS * instance // self.instances
        return f"1.{max(0, age_ms) // self.release_ms}.0"

    def host(self, instance: int, time_ms: int) -> str:
        age_ms = (
            time_ms - self.start_ms + self.host_life_ms * (instance * 37 % self.instances) // self.instances
        )
        return f"web-{instance}-{age_ms // self.host_life_ms}"


@dataclass(frozen=True)
class Question:
    """Uploads start at even milliseconds and ranges end at odd ones, since servers differ over the ends."""

    from_ms: int
    until_ms: int
    version: str = ""

    @staticmethod
    def ending(until_ms: int, length_ms: int, version: str = "") -> "Question":
        return Question(until_ms - length_ms | 1, until_ms | 1, version)

    @property
    def matchers(self) -> str:
        return f'service_name="{SERVICE}"' + (f',version="{self.version}"' if self.version else "")


@dataclass
class Profile:
    id: str
    start_ms: int
    labels: dict[str, str]
    file: bytes


class Habits:
    """How one host's work differs from the real profile: by a constant, and by a drift that all share."""

    def __init__(self, seed: int, host: str) -> None:
        dice = random.Random(f"{seed} {host}")
        self.host = host
        self.load = dice.uniform(2 / 3, 4 / 3)
        self._bias = [dice.lognormvariate(0, 0.4) for _ in range(GROUPS)]
        self._minute = -1
        self._sums = (ctypes.c_double * GROUPS)()

    def weight_sums(self, minute: int, drift: list[float]) -> "ctypes.Array[ctypes.c_double]":
        if minute != self._minute:
            self._minute = minute
            self._sums[:] = list(accumulate(map(float.__mul__, self._bias, drift)))
        return self._sums


class History:
    """The same shape always gives the same bytes. Only the questions that are named here can be answered."""

    def __init__(self, program: Program, shape: Shape, questions: Sequence[Question]) -> None:
        self.program = program
        self.shape = shape
        self.file_bytes = 0
        self._drawer = Drawer(program)
        self._cuts = sorted({end for question in questions for end in (question.from_ms, question.until_ms)})
        self._versions = {question.version for question in questions}
        # Samples of each stack, by how many cuts came before them and by version, if that is asked about.
        self._tallies: dict[tuple[int, str], ctypes.Array[ctypes.c_uint32]]
        self._tallies = defaultdict(ctypes.c_uint32 * len(program.stacks))

    def profiles(self) -> Iterator[Profile]:
        """In time order. Call it once."""
        shape, dice = self.shape, random.Random(self.shape.seed)
        waves = [(dice.uniform(2, 72) * HOUR_MS, dice.uniform(0, math.tau)) for _ in range(GROUPS)]
        phases_ms = sorted(2 * dice.randrange(shape.interval_ms // 2) for _ in range(shape.instances))
        habits = [Habits(shape.seed, "")] * shape.instances
        for turn in range(shape.span_ms // shape.interval_ms):
            turn_ms = turn * shape.interval_ms
            drift = [math.exp(0.5 * math.sin(math.tau * turn_ms / length + lag)) for length, lag in waves]
            for instance, phase_ms in enumerate(phases_ms):
                start_ms = shape.start_ms + turn_ms + phase_ms
                host, version = shape.host(instance, start_ms), shape.version(instance, start_ms)
                if habits[instance].host != host:
                    habits[instance] = Habits(shape.seed, host)
                samples = math.ceil(shape.samples * habits[instance].load * dice.uniform(0.75, 1.25))
                weight_sums = habits[instance].weight_sums(turn_ms // MINUTE_MS, drift)
                cell = bisect.bisect(self._cuts, start_ms), version if version in self._versions else ""
                seed = dice.getrandbits(64)
                file = self._drawer.draw(seed, version, start_ms, samples, weight_sums, self._tallies[cell])
                self.file_bytes += len(file)
                labels = {"host": host, "service_name": SERVICE, "version": version}
                yield Profile(f"{seed:032x}", start_ms, labels, file)

    def expected(self, question: Question) -> list[int]:
        """Each stack's nanoseconds, in the profiles made so far."""
        first, last = self._cuts.index(question.from_ms), self._cuts.index(question.until_ms)
        tallies = [
            tally[:]
            for (cuts, version), tally in self._tallies.items()
            if first < cuts <= last and question.version in ("", version)
        ]
        return [
            sum(counts) * PERIOD_NS for counts in zip([0] * len(self.program.stacks), *tallies, strict=True)
        ]
