"""Self time by function according to `perf record`, named by readelf and none of our code."""

import bisect
import functools
import platform
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

# Not a multiple of the agent's rate, so that the two do not sample the same instants.
RATE_HZ = 997
CLONE_SUFFIX = re.compile(r"(\.(cold|localalias|(isra|part|constprop|lto_priv)\.\d+)(\.\d+)?)+$|@.*")


def record_command(data: Path) -> list[str | Path]:
    """The user's program counter is taken in the kernel too, which charges a system call to its caller."""
    register = "pc" if platform.machine() == "aarch64" else "ip"
    options = f"--quiet --no-buildid --event=cpu-clock:uk --freq={RATE_HZ} --user-regs={register}"
    return ["perf", "record", *options.split(), "--output", data, "--"]


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout


def own_vdso() -> bytes:
    found = re.search(r"^(\w+)-(\w+) .*\[vdso]$", Path("/proc/self/maps").read_text(), re.M)
    assert found
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(int(found[1], 16))
        return memory.read(int(found[2], 16) - int(found[1], 16))


class Module:
    """A function is the range of one unwinding record, which stripping leaves."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        headers = output("readelf", "--wide", "--segments", "--notes", path)
        self.segments = [
            [int(number, 16) for number in row]
            for row in re.findall(r"^ +LOAD +(\w+) (\w+) \w+ (\w+)", headers, re.M)
        ]
        frames = output("readelf", "--debug-dump=no-follow-links", "--debug-dump=frames", path)
        self.ranges = sorted(
            (int(a, 16), int(b, 16)) for a, b in re.findall(r"FDE.*pc=(\w+)\.\.(\w+)", frames)
        )
        self.symbols: defaultdict[int, set[str]] = defaultdict(set)
        self._read_symbols(path)
        if build_id := re.search(r"Build ID: (\w\w)(\w+)", headers):
            debug_file = Path(f"/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug")
            if debug_file.exists():
                self._read_symbols(debug_file)

    def _read_symbols(self, path: Path) -> None:
        table = output("readelf", "--wide", "--symbols", path)
        for address, name in re.findall(r": (\w+) +\w+ I?FUNC +\w+ +\w+ +\d+ (\S+)", table):
            self.symbols[int(address, 16)].add(CLONE_SUFFIX.sub("", name))

    def names(self, file_offset: int) -> list[str]:
        """Every name of the function there. Only a function with no symbol goes by its offset."""
        address = next(
            file_offset - offset + base
            for offset, base, size in self.segments
            if 0 <= file_offset - offset < size
        )
        index = bisect.bisect_right(self.ranges, address, key=lambda span: span[0]) - 1
        if index < 0 or address >= self.ranges[index][1]:
            return [f"{self.name} (no unwinding record)"]
        start = self.ranges[index][0]
        return sorted(self.symbols[start]) or [f"{self.name}+{start:#x}"]


@functools.cache
def module(path: str) -> Module | None:
    if path == "[vdso]":
        with tempfile.NamedTemporaryFile() as copy:
            Path(copy.name).write_bytes(own_vdso())
            return Module(path, Path(copy.name))
    return Module(Path(path).name, Path(path)) if Path(path).is_file() else None


@dataclass
class Mapping:
    start: int
    size: int
    file_offset: int
    path: str


MAPPED = re.compile(r"PERF_RECORD_MMAP2 (\d+)/\d+: \[(\w+)\((\w+)\) @ (\w+) .*\]: ..x. (.*)")
FORKED = re.compile(r"PERF_RECORD_FORK\((\d+):\d+\):\((\d+):\d+\)")
SAMPLED = re.compile(r" *(.*?) +(\d+) +ABI:\d +\w+:(\w+)")


def function_at(mappings: list[Mapping], address: int, known: Collection[str]) -> str:
    mapping = next((each for each in reversed(mappings) if 0 <= address - each.start < each.size), None)
    found = mapping and module(mapping.path)
    if not mapping or not found:
        return "[unknown]"
    if found.name.startswith("libemberline"):
        return "(the agent, on the program's threads)"
    names = found.names(address - mapping.start + mapping.file_offset)
    return next((name for name in names if name in known), names[0])


def self_samples(data: Path, launcher_pid: int, known: Collection[str]) -> Counter[str]:
    """Samples of the launcher's descendants. A function with several names goes by one that is `known`."""
    script = output(
        "perf",
        "script",
        "--input",
        data,
        "--show-mmap-events",
        "--show-task-events",
        "--fields=comm,pid,uregs",
    )
    mappings: defaultdict[int, list[Mapping]] = defaultdict(list)
    descendants: set[int] = set()
    samples: Counter[str] = Counter()
    for line in script.splitlines():
        if sample := SAMPLED.match(line):
            thread, pid, address = sample[1], int(sample[2]), int(sample[3], 16)
            if pid in descendants:
                is_agents = thread.startswith("ember-")
                samples["[emberline]" if is_agents else function_at(mappings[pid], address, known)] += 1
        elif mapped := MAPPED.search(line):
            start, size, file_offset = (int(number, 0) for number in mapped.group(2, 3, 4))
            mappings[int(mapped[1])].append(Mapping(start, size, file_offset, mapped[5]))
        elif (forked := FORKED.search(line)) and forked[1] != forked[2]:
            child, parent = int(forked[1]), int(forked[2])
            mappings[child] = list(mappings[parent])
            if parent == launcher_pid or parent in descendants:
                descendants.add(child)
    return samples
