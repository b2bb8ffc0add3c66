"""Writes Android method traces, and reads them with dmtracedump."""

import random
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ENTER, EXIT, UNWIND = range(3)


class Event(NamedTuple):
    thread: int
    method: str  # "class name signature"
    action: int
    cpu_us: int
    wall_us: int


def art_trace(
    events: Sequence[Event],
    threads: Mapping[int, str],
    version: int = 3,
    clock: str = "dual",
    streamed: bool = False,
    start_us: int = 0,
    elapsed_us: int = 1_000_000,
    overflowed: bool = False,
) -> bytes:
    ids = {method: 4 * i for i, method in enumerate(dict.fromkeys(event.method for event in events))}
    lines = {method: "\t".join([f"{ids[method]:#x}", *method.split(), "A.java\n"]).encode() for method in ids}
    layout = ("<BI" if version == 1 else "<HI") + ("II" if clock == "dual" else "I")
    header = struct.pack(
        "<4sHHQH14x", b"SLOW", version | 0xF0 * streamed, 32, start_us, struct.calcsize(layout)
    )
    summary = (
        f"*version\n{version}\ndata-file-overflow={str(overflowed).lower()}\nclock={clock}\n"
        f"elapsed-time-usec={elapsed_us}\nnum-method-calls={len(events)}\nvm=art\n*threads\n"
    ).encode()
    names = dict(threads)
    records = bytearray()
    for event in events:
        if streamed and (line := lines.pop(event.method, b"")):
            records += struct.pack("<HBH", 0, 1, len(line)) + line
        if streamed and (name := names.pop(event.thread, "").encode()):
            records += struct.pack("<HBHH", 0, 2, event.thread, len(name)) + name
        times = {"dual": event[3:], "thread-cpu": [event.cpu_us], "wall": [event.wall_us]}[clock]
        records += struct.pack(layout, event.thread, ids[event.method] | event.action, *times)
    summary += "".join(f"{thread}\t{name}\n" for thread, name in names.items()).encode()
    summary += b"*methods\n" + b"".join(lines.values()) + b"*end\n"
    if streamed:
        return header + records + struct.pack("<HBI", 0, 3, len(summary)) + summary
    return summary + header + records


def random_events(rng: random.Random, count: int) -> list[Event]:
    """Three threads, each already in some calls when the trace starts, and still in some when it ends."""
    methods = [f"a/B m{i} ()V" for i in range(5)]
    stacks = {thread: rng.choices(methods, k=rng.randint(0, 2)) for thread in (1, 2, 3)}
    cpu_us, wall_us, events = dict.fromkeys(stacks, 0), 0, []
    for _ in range(count):
        thread = rng.choice(list(stacks))
        stack, step_us = stacks[thread], rng.randint(1, 2 ** rng.randint(1, 12))
        cpu_us[thread] += step_us
        wall_us += step_us + rng.randint(0, 9)
        if stack and rng.random() < 0.5:
            method, action = stack.pop(), rng.choice([EXIT, EXIT, UNWIND])
        else:
            method, action = rng.choice(methods), ENTER
            stack.append(method)
        events.append(Event(thread, method, action, cpu_us[thread], wall_us))
    return events


def dmtracedump(path: Path) -> tuple[int, Counter[tuple[str, str]]]:
    """The total, and the exclusive time of each (method, signature), in microseconds of the first clock."""
    text = subprocess.run(["dmtracedump", path], check=True, capture_output=True, text=True).stdout
    total = re.search(r"Total cycles: (\d+)", text)
    assert total
    times: Counter[tuple[str, str]] = Counter()
    for us, name, signature in re.findall(
        r"(?m)^ *(\d+) +[\d.]+ +[\d.]+ +\[\d+\] (\S+) ?(\S*)", text.split("Inclusive")[0]
    ):
        times[name.replace("/", "."), signature] += int(us)
    return int(total[1]), times
