"""Runs libFuzzer on each parser, and on what the collector reads: by default a short seeded run."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fuzz import collector_seeds
from fuzz.seeds import seeds
from harness.paths import BUILD


@dataclass
class Target:
    program: str
    seeds: Callable[[], list[bytes]]
    runs: int = 20_000
    most_bytes: int = 4096


def targets() -> dict[str, Target]:
    return {
        "memory": Target("fuzz_collector", collector_seeds.memories, 3000, 2**18),
        "walker": Target("fuzz_collector", collector_seeds.stacks, most_bytes=2**16),
        "symbols": Target("fuzz_collector", collector_seeds.symbol_tables, most_bytes=2**15),
        "plans": Target("fuzz_collector", collector_seeds.programs_to_plan, 500, 2**15),
        **{name: Target("fuzz", files.copy) for name, files in seeds().items()},
    }


def fuzz(build: Path, name: str, target: Target, seconds: int) -> bool:
    """A timed run builds on what earlier ones found."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = build / "found" / name if seconds else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for number, file in enumerate(target.seeds()):
            (folder / f"seed-{number}").write_bytes(file)
        length = (
            [f"-max_total_time={seconds}", "-len_control=10"]
            if seconds
            else ["-seed=1", f"-runs={target.runs}"]
        )
        limits = [
            f"-max_len={target.most_bytes}",
            "-timeout=20",
            "-rss_limit_mb=2048",
            f"-artifact_prefix={build}/{name}-",
        ]
        command = [str(build / "bin" / target.program), f"--target={name}", *length, *limits, str(folder)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = result.stderr.splitlines()
    shown = lines[-80:] if result.returncode else [line for line in lines if "DONE" in line]
    print(f"{name:12}" + "\n".join(shown), flush=True)
    return result.returncode == 0


def main() -> int:
    known = targets()
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(known))
    parser.add_argument("--seconds", type=int, default=0, help="fuzz each at random for this long instead")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many to run at once")
    parser.add_argument("--build", type=Path, default=BUILD, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(known):
        parser.error(f"there is no target {min(unknown)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(
            pool.map(
                lambda name: fuzz(options.build, name, known[name], options.seconds), options.targets or known
            )
        )
    return 0 if all(passed) else 1


sys.exit(main())
