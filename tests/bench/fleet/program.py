"""The program that the fleet runs: the call paths of a real CPU profile, and how often each was sampled."""

import functools
import gzip
import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.fleet.wire import Message

RARE_SHARE = 0.2


@dataclass(frozen=True)
class Function:
    name: str
    file: str
    line: int


@dataclass(frozen=True)
class Location:
    address: int
    lines: tuple[tuple[int, int], ...]  # A function and a line for each inlined call, innermost first.


@dataclass
class Program:
    functions: list[Function]
    locations: list[Location]
    stacks: list[tuple[int, ...]]  # Locations, from the root.
    weights: list[int]

    @functools.cached_property
    def paths(self) -> list[tuple[str, ...]]:
        """Each stack's function names, from the root."""
        names = [[self.functions[row].name for row, _ in reversed(place.lines)] for place in self.locations]
        return [tuple(name for place in stack for name in names[place]) for stack in self.stacks]

    def by_function(self, values: Sequence[int]) -> Counter[str]:
        """Each function's own value, given each stack's."""
        own: Counter[str] = Counter()
        for path, value in zip(self.paths, values, strict=True):
            own[path[-1]] += value
        return +own


def parse(file: bytes) -> Program:
    """The weights are the first column of a gzipped pprof file."""
    profile = Message(gzip.decompress(file))
    strings = [text.decode() for text in profile.blobs(6)]
    functions = {
        # Servers shorten Go's type arguments, each in its own way, so they are left out here.
        entry.number(1): Function(
            re.sub(r"\[.*\]", "[...]", strings[entry.number(2)]), strings[entry.number(4)], entry.number(5)
        )
        for entry in profile.messages(5)
    }
    function_rows = {key: row for row, key in enumerate(functions)}
    locations = {
        entry.number(1): Location(
            entry.number(3), tuple((function_rows[at.number(1)], at.number(2)) for at in entry.messages(4))
        )
        for entry in profile.messages(4)
    }
    location_rows = {key: row for row, key in enumerate(locations)}
    weights: Counter[tuple[int, ...]] = Counter()
    for sample in profile.messages(2):
        if stack := tuple(location_rows[key] for key in reversed(sample.numbers(1))):
            weights[stack] += sample.numbers(2)[0]
    return Program([*functions.values()], [*locations.values()], [*weights], [*weights.values()])


def with_rare_stacks(program: Program, count: int) -> Program:
    """Adds stacks that begin like one real stack and, from a call that they share, end like another.

    A profile of two minutes has missed most of the paths that a fleet takes in a day.
    """
    dice = random.Random(1)
    endings = defaultdict(list)
    for stack in program.stacks:
        for depth, place in enumerate(stack):
            endings[place].append((stack, depth))
    real = set(program.stacks)
    rare: dict[tuple[int, ...], None] = {}
    for _ in range(100 * count):
        start = dice.choice(program.stacks)
        cut = dice.randrange(len(start))
        end, depth = dice.choice(endings[start[cut]])
        if len(rare) < count and (stack := start[:cut] + end[depth:]) not in real:
            rare[stack] = None
        if len(rare) == count:
            break
    scale = max(1, round(len(rare) * (1 / RARE_SHARE - 1) / sum(program.weights)))
    weights = [weight * scale for weight in program.weights] + [1] * len(rare)
    return Program(program.functions, program.locations, [*program.stacks, *rare], weights)


def load(rare_stacks: int) -> Program:
    """The Go compiler's profile of itself, from the corpus or else from the Go installation."""
    if corpus := os.environ.get("EMBERLINE_CORPUS"):
        file = Path(corpus, "pprof/go-cpu-compiler.pb.gz")
    else:
        root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
        file = Path(root, "src/cmd/compile/default.pgo")
    return with_rare_stacks(parse(file.read_bytes()), rare_stacks)
