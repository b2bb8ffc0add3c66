"""What the kernel knows of a running process."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path


def children(pid: int) -> list[int]:
    """Those of its main thread."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def child_running(pid: int, program: Path) -> int:
    return next(child for child in children(pid) if program.samefile(f"/proc/{child}/exe"))


def own_cpu_s(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid() gives.


def family_cpu_s(pid: int, without: int = 0) -> float:
    """With its descendants, but for one child and its own. Those that have ended are known only to 10 ms."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
        ended_s = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        return (
            own_cpu_s(pid) + ended_s + sum(family_cpu_s(child) for child in children(pid) if child != without)
        )
    return 0


def rss_mib(pid: int) -> float:
    found = re.search(r"^Rss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    assert found
    return int(found[1]) / 1024


def mappings(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/maps").read_text().splitlines()
