"""Uploads from an imaginary fleet, shaped like the agent's own on Duktape.

There, every node has a call count and a latency histogram of six or seven buckets, and fewer than one in
ten has a time sample. No two uploads here are alike: each host meets the program's paths in its own order,
a fifth of each upload's paths are drawn afresh, and so is every number.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

from harness.upload import Upload, compress, decode

SERVICE = "fleet"
NODES = 2_000
HOT_NODES = 1_600
PROGRAM_PATHS = 20_000
FUNCTIONS = 400
HOSTS = 50
INTERVAL_S = 10
START_S = 1_700_000_000
SAMPLE_NS = 10_000_000


@dataclass
class Program:
    """Every path that it can take. Path 0 is the empty one, and the first HOT_NODES always run."""

    parent: list[int] = field(default_factory=lambda: [0])
    function: list[int] = field(default_factory=lambda: [0])
    children: list[list[int]] = field(default_factory=lambda: [[]])
    typical_calls: list[float] = field(default_factory=lambda: [0.0])
    typical_bucket: list[int] = field(default_factory=lambda: [0])


@dataclass
class Fleet:
    bodies: list[bytes]
    # What a store must hold afterwards: by metric, each function's own value.
    expected: dict[str, Counter[str]]


def symbol(function: int) -> str:
    return f"app_{('parser', 'heap', 'codec', 'request_router')[function % 4]}_step_{function}"


def make_program(rng: random.Random) -> Program:
    program = Program()
    while len(program.parent) <= PROGRAM_PATHS:
        path = len(program.parent)
        parent, function = rng.randrange(path // 3, path), rng.randrange(FUNCTIONS)
        if any(program.function[sibling] == function for sibling in program.children[parent]):
            continue
        program.parent.append(parent)
        program.function.append(function)
        program.children.append([])
        program.children[parent].append(path)
        program.typical_calls.append(rng.lognormvariate(4, 3))
        program.typical_bucket.append(rng.randrange(24, 140))
    return program


def walk_order(program: Program, rng: random.Random) -> dict[int, int]:
    """Each path's place in a depth-first walk that takes siblings at random."""
    order: dict[int, int] = {}
    stack = [0]
    while stack:
        path = stack.pop()
        order[path] = len(order)
        stack += rng.sample(program.children[path], len(program.children[path]))
    return order


def draw_paths(program: Program, rng: random.Random) -> list[int]:
    paths = list(range(1, HOT_NODES + 1))
    taken = set(paths)
    while len(paths) < NODES:
        children = program.children[rng.choice(paths)]
        if children and (child := rng.choice(children)) not in taken:
            taken.add(child)
            paths.append(child)
    return paths


def add_stacks(upload: Upload, program: Program, paths: list[int]) -> None:
    functions = dict.fromkeys(program.function[path] for path in paths)
    frames = {
        function: upload.frame(symbol(function), offset=0x1000 + 208 * function) for function in functions
    }
    numbers = {path: number for number, path in enumerate([0, *paths])}
    upload.message.paths.parent.extend(numbers[program.parent[path]] for path in paths)
    upload.message.paths.frame.extend(frames[program.function[path]] for path in paths)


def latency_columns(
    program: Program, paths: list[int], calls: list[int], rng: random.Random
) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {
        "timed": [],
        "max_ns": [],
        "bucket_count": [],
        "bucket": [],
        "weight": [],
    }
    for path, count in zip(paths, calls, strict=True):
        bucket, used = program.typical_bucket[path], min(count, count.bit_length() + rng.getrandbits(1))
        for _ in range(used):
            bucket += 1 + rng.getrandbits(2) // 2
            columns["bucket"].append(bucket)
            columns["weight"].append(1 + int(2 * count / used * rng.random() ** 2))
        columns["bucket_count"].append(used)
        columns["timed"].append(min(count, 64 + count // 64))
        columns["max_ns"].append(int((8 + bucket % 8 + rng.random()) * 2 ** (bucket // 8 - 1)))
    return {"path": list(range(1, len(paths) + 1)), **columns}


def make_upload(program: Program, paths: list[int], upload: Upload, fleet: Fleet, rng: random.Random) -> None:
    add_stacks(upload, program, paths)
    calls = [1 + int(program.typical_calls[path] * (0.5 + rng.random())) for path in paths]
    metrics: dict[str, dict[int, int]] = {"calls": dict(enumerate(calls)), "unwinds": {}}
    for name in ("cpu", "wall"):
        samples = Counter(rng.choices(range(NODES), calls, k=600))
        metrics[name] = {row: samples[row] * SAMPLE_NS + rng.getrandbits(20) for row in sorted(samples)}

    series = upload.series(thread="worker").message
    for name, values in metrics.items():
        unit = b"ns" if name in ("cpu", "wall") else b"count"
        series.metrics.add(
            name=name.encode(), unit=unit, path=[row + 1 for row in values], value=values.values()
        )
        for row, value in values.items():
            fleet.expected[name][symbol(program.function[paths[row]])] += value
    for name, column in latency_columns(program, paths, calls, rng).items():
        getattr(series.latencies, name).extend(column)
    fleet.bodies.append(upload.encode())


def generate(uploads: int) -> Fleet:
    rng = random.Random(1)
    program = make_program(rng)
    orders = [walk_order(program, rng) for _ in range(min(HOSTS, uploads))]
    fleet = Fleet([], {name: Counter() for name in ("calls", "cpu", "wall")})
    for index in range(uploads):
        host = index % HOSTS
        labels = {"host": f"web-{host}", "build": "3f9a1c07be42", "env": "prod"}
        upload = Upload(SERVICE, START_S + index * INTERVAL_S / HOSTS, INTERVAL_S, labels)
        make_upload(
            program, sorted(draw_paths(program, rng), key=orders[host].__getitem__), upload, fleet, rng
        )
    return fleet


def without_latencies(fleet: Fleet) -> Fleet:
    """The same uploads with only their counts and times."""
    messages = [decode(body) for body in fleet.bodies]
    for message in messages:
        message.series[0].ClearField("latencies")
    return Fleet([compress(message.SerializeToString()) for message in messages], fleet.expected)
