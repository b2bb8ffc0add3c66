"""The programs that the agent's benchmarks run, and the run of one under the agent."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import programs
from harness.profiled import Profile
from harness.server import Server


@dataclass(frozen=True)
class Workload:
    name: str
    sources: tuple[str | Path, ...]
    size: int  # its second argument; the first is the number of threads
    rest: tuple[Path, ...] = ()

    def build(self, compiler: str, flags: Sequence[str], libraries: Sequence[str]) -> Path:
        objects = [programs.compile_object(source, compiler, ["-O2", *flags]) for source in self.sources]
        return programs.link("workload", objects, compiler, libraries)

    def command(self, program: Path, threads: int, size: int | None = None) -> list[object]:
        return [program, threads, size or self.size, *self.rest]


TINY = Workload("Tiny calls", ("tiny_calls.c",), 5_000_000)
DUKTAPE = Workload(
    "Duktape", ("duktape_main.c", programs.DUKTAPE / "duktape.c"), 200, (programs.PROGRAMS / "workload.js",)
)
JSON_SERVICE = Workload("C++ JSON service", ("json_service.cpp",), 40_000)

_runs = itertools.count()


def run_plain(command: Sequence[object], cwd: Path | None = None) -> programs.Run:
    run = programs.run(command, {}, cwd)
    assert run.status == 0, run.stderr
    return run


def run_service(command: Sequence[object], server: Server, **variables: str) -> tuple[programs.Run, Profile]:
    """With default settings, so its time includes naming, encoding and posting. Nothing may be lost."""
    seen = Profile(server, f"run-{next(_runs)}")
    run = programs.run(command, {"EMBERLINE_URL": server.url, "EMBERLINE_SERVICE": seen.service} | variables)
    assert run.status == 0, run.stderr
    health = seen.listing()["health"]
    assert not any(count for loss, count in health.items() if loss.startswith(("lost", "truncated"))), health
    return run, seen


def run_profiled(command: Sequence[object], server: Server) -> tuple[programs.Run, int]:
    """Also gives its calls."""
    run, seen = run_service(command, server)
    return run, seen.get("top", metric="calls", limit=1)["total"]
