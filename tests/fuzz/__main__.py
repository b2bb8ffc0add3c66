"""Runs libFuzzer on each parser: by default a short seeded run."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import seeds
from harness.paths import BUILD

RUNS = 20_000


def fuzz(target: str, files: list[bytes], seconds: int) -> bool:
    """A timed run builds on what earlier ones found."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = BUILD / "found" / target if seconds else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for number, file in enumerate(files):
            (folder / f"seed-{number}").write_bytes(file)
        length = (
            [f"-max_total_time={seconds}", "-len_control=10"] if seconds else ["-seed=1", f"-runs={RUNS}"]
        )
        limits = ["-max_len=4096", "-timeout=20", "-rss_limit_mb=2048", f"-artifact_prefix={BUILD}/{target}-"]
        command = [str(BUILD / "bin" / "fuzz"), f"--target={target}", *length, *limits, str(folder)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = result.stderr.splitlines()
    shown = lines[-80:] if result.returncode else [line for line in lines if "DONE" in line]
    print(f"{target:12}" + "\n".join(shown), flush=True)
    return result.returncode == 0


def main() -> int:
    files = seeds()
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(files))
    parser.add_argument("--seconds", type=int, default=0, help="fuzz each at random for this long instead")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many to run at once")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(files):
        parser.error(f"there is no target {min(unknown)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(
            pool.map(lambda name: fuzz(name, files[name], options.seconds), options.targets or files)
        )
    return 0 if all(passed) else 1


sys.exit(main())
