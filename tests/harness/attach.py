"""Hosts to attach to, from tests/programs/attach, and what /proc shows of them."""

import os
import re
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import programs
from harness.profiled import wait_until

PREFIX = "emberline attach: "


def program(name: str) -> Path:
    """It has no agent. Its libraries can call it, and it calls none through the loader."""
    return programs.build(f"attach/{name}.c", flags=["-O2"], libraries=["-rdynamic", "-Wl,-z,now"])


def library(name: str, *flags: str) -> Path:
    return programs.build(f"attach/{name}.c", flags=["-O2", "-fPIC", *flags], libraries=["-shared"])


def status(pid: int, field: str) -> str:
    found = re.search(rf"^{field}:\s*(.*)$", Path(f"/proc/{pid}/status").read_text(), re.M)
    assert found
    return found[1]


def descriptors(pid: int) -> dict[str, str]:
    return {entry.name: os.readlink(entry) for entry in Path(f"/proc/{pid}/fd").iterdir()}


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Host:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self.process, self.pid = process, process.pid
        self._input, self._output = process.stdin, process.stdout

    def read(self) -> str:
        assert select.select([self._output], [], [], 60)[0], "the host hangs"
        line = self._output.readline()
        assert line, f"the host has ended with {self.process.wait()}"
        return line.decode().strip()

    def unread(self) -> list[str]:
        lines = []
        while select.select([self._output], [], [], 0)[0]:
            lines.append(self.read())
        return lines

    def ask(self) -> str:
        """Sends one byte, a newline, and reads a line."""
        self._input.write(b"\n")
        return self.read()

    def await_sleep(self) -> None:
        wait_until(lambda: status(self.pid, "State")[0] in "SZ", "the host sleeps")


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator[Host]:
    """Starts a program, and waits until it says "ready". Afterwards kills it and its children."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True, **options
    ) as process:
        try:
            host = Host(process)
            assert host.read() == "ready"
            yield host
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def timers(pid: int) -> int:
    return Path(f"/proc/{pid}/timers").read_text().count("ClockID:")


def mappings(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/maps").read_text().splitlines()


def has_recorder(pid: int) -> bool:
    """Whether it has memory that it shares with the collector of `emberline attach`."""
    return any("/memfd:emberline-attached" in line for line in mappings(pid))


def messages(stderr: str) -> list[str]:
    return [line.removeprefix(PREFIX) for line in stderr.splitlines()]


def pauses_ms(stderr: str) -> list[float]:
    return [float(ms) for ms in re.findall(r"paused for (?:more than )?([\d.]+) ms", stderr)]
