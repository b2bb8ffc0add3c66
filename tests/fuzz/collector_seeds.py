"""What real programs leave for a collector to read, as the targets of collector.h take it."""

import os
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import greetings, programs

LINE_BYTES = 64
OTHER_NAMESPACE, SLEEPS, IS_BRIEF, ASKS = 1, 2, 4, 8
# With no gaps between its segments.
COMPACT = ["-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"]


def lines_of(memory: int) -> Iterator[tuple[int, bytes]]:
    """Those that are not all zeros. The file is nearly all holes."""
    offset = 0
    while True:
        try:
            offset = os.lseek(memory, offset, os.SEEK_DATA)
        except OSError:
            return
        if any(line := os.pread(memory, LINE_BYTES, offset)):
            yield min(offset, 2**32 - 1), line
        offset += LINE_BYTES


def record(command: Sequence[str | Path], **variables: str) -> list[tuple[int, bytes]]:
    """Plays a collector that reads nothing until the program has ended."""
    name = greetings.new_name()
    with greetings.listening(name) as listener, tempfile.TemporaryDirectory() as folder:
        variables |= greetings.variables_for(name, os.geteuid(), Path(folder))
        subprocess.run(command, env=programs.environment(variables), check=True, stdout=subprocess.DEVNULL)
        _, files = next(greetings.received(listener))
    lines = list(lines_of(files[-2]))
    for file in files:
        os.close(file)
    return lines


def memories() -> list[bytes]:
    counted = greetings.build_recorded()
    sleds = greetings.build_recorded(
        "clang", [*programs.SLEDS, *programs.TARGETS, "-fno-sanitize-link-runtime"]
    )
    recordings = [
        record([counted, "records"], EMBERLINE_LABELS="version=1,zone=a"),
        record([counted, "records"], EMBERLINE_MODE="sample", EMBERLINE_RATE="1000"),
        record([greetings.build_recorded(heap=True), "records"]),
        record([sleds, "records"]),
        record(["prlimit", "--fsize=300000", counted, "renews"]),
    ]
    return [
        b"".join(struct.pack("=IBBH", offset, 0, habits, 0) + line for offset, line in lines)
        for lines in recordings
        for habits in [OTHER_NAMESPACE, SLEEPS, IS_BRIEF, OTHER_NAMESPACE | ASKS]
    ]


def stacks() -> list[bytes]:
    variants = [["-O2"], ["-O1", "-fno-omit-frame-pointer"], ["-O0", "-fno-asynchronous-unwind-tables"]]
    built = [programs.build("stack_dump.c", flags=flags, libraries=COMPACT) for flags in variants]
    return [subprocess.check_output([program, *more]) for program in built for more in ([], ["caller"])]


def symbol_tables() -> list[bytes]:
    links = [COMPACT, [*COMPACT, "-rdynamic", "-s"]]
    files = [programs.build("stack_dump.c", flags=["-O2"], libraries=link).read_bytes() for link in links]
    answers = struct.pack("=QQ4sQQQQ", 0, 4, b"main", 0, 2**64 - 1, 64, 0) * 22
    return [*files, answers]
