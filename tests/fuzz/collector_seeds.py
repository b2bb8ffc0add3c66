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


def go_lookalike() -> bytes:
    """An ELF file with just what agent/elf/go_table.c reads. A real one is over a megabyte."""
    module_at, table_at, size = 512, 1024, 6000
    names = b"\0.shstrtab\0.go.module\0"
    head = b"".join(
        [
            struct.pack("=16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 62, 1, 0, 64, 120, 0, 64, 56, 1, 64, 2, 0),
            struct.pack("=IIQQQQQQ", 1, 5, 0, 0, 0, size, size, 4096),
            struct.pack("=IIQQQQ24x", 1, 3, 0, 0, 248, len(names)),
            struct.pack("=IIQQQQ24x", 11, 1, 3, module_at, module_at, 192),
            names,
        ]
    )
    module = struct.pack("=24Q", table_at, table_at + 72, 16, 16, *[0] * 20)
    table = b"".join(
        [
            struct.pack("=I2xBB8Q", 0xFFFFFFF1, 1, 8, 2, 0, 0, 72, 0, 0, 88, 96),
            struct.pack("=16s8s", b"main.f\0main.g", bytes([0, 2, 4, 48, 200, 1])),
            struct.pack("=6I", 0, 24, 128, 68, 1024, 0),
            struct.pack("=5I24x5I21xB2x", 0, 0, 0, 0, 1, 128, 7, 0, 0, 1, 2),
        ]
    )
    return ((head.ljust(module_at, b"\0") + module).ljust(table_at, b"\0") + table).ljust(size, b"\0")


def symbol_tables() -> list[bytes]:
    links = [COMPACT, [*COMPACT, "-rdynamic", "-s"]]
    files = [programs.build("stack_dump.c", flags=["-O2"], libraries=link).read_bytes() for link in links]
    answers = struct.pack("=QQ4sQQQQ", 0, 4, b"main", 0, 2**64 - 1, 64, 0) * 22
    return [*files, go_lookalike(), answers]


def programs_to_plan() -> list[bytes]:
    variants = [(["-O2"], []), (["-Os", "-fno-pie", "-fexceptions"], ["-no-pie"])]
    return [
        programs.build("patch/counted.c", flags=flags, libraries=[*COMPACT, *link]).read_bytes()
        for flags, link in variants
    ]
