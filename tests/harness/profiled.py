"""A program under the agent, and what the server has of it."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import processes, programs
from harness.paths import BUILD
from harness.server import Server


@dataclass
class Profile:
    server: Server
    service: str

    def get(self, endpoint: str, **params: object) -> Any:
        return self.server.get(endpoint, service=self.service, **params)

    def paths(self, metric: str = "calls", **params: object) -> dict[str, int]:
        return self.server.folded(self.service, metric, **params)

    def functions(self, metric: str = "calls", column: str = "self", **params: object) -> dict[str, int]:
        rows = self.get("top", metric=metric, limit=100_000, **params)["functions"]
        return {row["name"]: row[column] for row in rows if row[column]}

    def under(self, frames: str, metric: str = "cpu", **params: object) -> int:
        """The total of the paths that have these frames in a row, as in "main;parse"."""
        return sum(
            value for path, value in self.paths(metric, **params).items() if f";{frames};" in f";{path};"
        )

    def hosts_cpu_s(self) -> float:
        """All the CPU time but the collector's."""
        return sum(ns for path, ns in self.paths("cpu").items() if path != "[emberline]") / 1e9

    def site(self, name: str, **params: object) -> Any:
        (site,) = self.get("values", site=name, **params)["sites"]
        return site

    def listing(self) -> Any:
        """The service's entry in /services, or None until its first upload."""
        return next(
            (each for each in self.server.get("services")["services"] if each["name"] == self.service), None
        )


def complaints(stderr: str) -> list[str]:
    """Every line but the launcher's link, and the note on overhead, which most test programs earn."""
    usual = re.compile(r"emberline( run)?: (counting |the profile (is|will appear) at )")
    return [line for line in stderr.splitlines() if not usual.match(line)]


def profile(
    server: Server, program: Path, *arguments: object, **variables: str
) -> tuple[Profile, programs.Run]:
    """Runs a program that must succeed with no complaint. Short intervals make most runs span several."""
    settings = {"EMBERLINE_URL": server.url, "EMBERLINE_INTERVAL": "100ms"} | variables
    # An emulated program has no libcurl.
    folder = server.db.with_name("uploads")
    if programs.IS_EMULATED:
        settings["EMBERLINE_OUTPUT"] = str(folder)
    run = programs.run([program, *arguments], settings, cwd=server.db.parent)
    assert (run.status, complaints(run.stderr)) == (0, []), run
    if programs.IS_EMULATED:
        upload = [BUILD / "bin" / "emberline", "upload", "--url", server.url, *folder.glob("*.ember")]
        subprocess.run([str(word) for word in upload], check=True, capture_output=True)
    return Profile(server, settings.get("EMBERLINE_SERVICE", program.name)), run


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 60) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


class Puppet:
    """A program that does one step of work, and prints a line, for each line that it is sent."""

    def __init__(self, process: subprocess.Popen[str], program: Path) -> None:
        self.process = process
        self.program = program

    def read(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        assert line, "the program has ended"
        return line

    def step(self) -> str:
        print(file=self.process.stdin, flush=True)
        return self.read()

    def peak_rss_mib(self) -> float:
        pid = self.process.pid
        if not self.program.samefile(f"/proc/{pid}/exe"):
            pid = processes.child_running(pid, self.program)
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
        assert found
        return int(found[1]) / 1024

    def finish(self) -> list[str]:
        """Lets it exit, which it must do with status 0. Returns its complaints."""
        _, stderr = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, stderr
        return complaints(programs.as_if_alone(stderr))


@contextmanager
def puppet(program: Path, **variables: str) -> Iterator[Puppet]:
    pipe = subprocess.PIPE
    command, environment = programs.launching([program], variables)
    with subprocess.Popen(
        command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield Puppet(process, program)
        finally:
            process.kill()
