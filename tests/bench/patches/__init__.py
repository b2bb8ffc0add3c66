"""Counting by patches, on the distribution's own binaries."""

import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.patches.jobs import JOBS, Job, Result
from harness.launcher import options_for
from harness.profiled import Profile
from harness.stock.stage import stage

ENOUGH_MEMORY = "EMBERLINE_MEMORY=4G"


@dataclass
class Side:
    """How a job is run: alone, or under the launcher with these options and variables."""

    seen: Profile | None = None
    options: Sequence[str] = ()
    variables: Sequence[str] = ()
    core: int = 0


@dataclass
class Outcome:
    result: Result
    cpu_s: float  # with the collector's
    stderr: str


def run_together(job: Job, size: float, *sides: Side) -> list[Outcome]:
    """All at once, so that the machine's changes of speed reach those on one core alike."""
    ready = threading.Barrier(len(sides))

    def run(side: Side) -> Outcome:
        options = (
            [*options_for(side.seen.server.url, side.seen.service), *side.options] if side.seen else None
        )
        with stage(
            600, options, ["taskset", "-c", str(side.core), "env", "PYTHONHASHSEED=1", *side.variables]
        ) as staged:
            try:
                result = job.run(staged, ready, size)
            finally:
                ready.abort()
            return Outcome(result, staged.cpu_s, staged.stderr)

    with ThreadPoolExecutor(len(sides)) as pool:
        outcomes = list(pool.map(run, sides))
    assert all(outcome.result.output == outcomes[0].result.output for outcome in outcomes)
    return outcomes


def chosen_jobs() -> list[Job]:
    """EMBERLINE_JOBS is a regular expression for their names."""
    return [job for job in JOBS if re.search(os.environ.get("EMBERLINE_JOBS", ""), job.name)]


def rounds(usual: int) -> int:
    return int(os.environ.get("EMBERLINE_ROUNDS", usual))
