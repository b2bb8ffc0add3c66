"""Drives tests/programs/host_costs.c, alone or under `emberline run`."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness import processes, programs
from harness.launcher import command_for
from harness.modes import SAMPLE, Mode
from harness.profiled import Profile, complaints


@dataclass
class Step:
    result: int
    cpu_s: float  # of the host and its children
    elapsed_s: float


class SteppedHost:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.said: list[str] = []  # its complaints, once it has ended
        (self.pid,) = self._read()

    def _read(self) -> list[int]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line, "the host has ended"
        return [int(word) for word in line.split()]

    def step(self, name: str, number: int) -> Step:
        print(name, number, file=self.process.stdin, flush=True)
        result, cpu_us, elapsed_us = self._read()
        return Step(result, cpu_us / 1e6, elapsed_us / 1e6)

    def outside_cpu_s(self) -> float:
        """What the launcher and the collector have used so far."""
        return processes.family_cpu_s(self.process.pid, without=self.pid)

    def finish(self) -> float:
        """Lets it exit. Returns all its CPU time, with the launcher's and the collector's."""
        assert self.process.stdin
        self.process.stdin.close()
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return usage.ru_utime + usage.ru_stime


@contextmanager
def stepped_host(
    seen: Profile | None, mode: Mode = SAMPLE, limits: Sequence[str] = (), **variables: str
) -> Iterator[SteppedHost]:
    """With no profile to fill, it runs alone and is not instrumented. `limits` are options of prlimit, and
    hold for the launcher too. After the block, the host has ended well."""
    program = (mode if seen else SAMPLE).build("host_costs.c")
    command = ["prlimit", *limits, *(command_for(seen.server.url, seen.service) if seen else []), program]
    with (
        tempfile.TemporaryFile("w+") as stderr,
        subprocess.Popen(
            command,
            env=programs.environment(variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield (host := SteppedHost(process))
            if process.returncode is None:
                host.finish()
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        stderr.seek(0)
        host.said = complaints(stderr.read())
        assert process.returncode == 0, host.said
