"""Follows docs/tutorial.md in one shell, and checks that each command prints what the page shows."""

import contextlib
import os
import re
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness import programs
from harness.paths import BUILD, ROOT

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="the page has no sanitizer flags")

# The two departures from the page: the build is the one under test, and the server takes a free port.
BUILD_COMMAND = "./dev build\n"
SERVE_COMMAND = "emberline serve &"
SERVE_ON_A_FREE_PORT = """
mkfifo address
emberline serve --listen 127.0.0.1:0 >address &
read -r line <address
echo "$line"
export EMBERLINE_URL=${line##* }
"""

# What differs from run to run: addresses, times and shares. Call counts do not.
MEASURED = re.compile(r"http://\S+|[-+]?[\d.]+(?:[mun]?s\b|%)")


@dataclass
class Step:
    command: str
    shown: list[str] = field(default_factory=list)


def read_steps(page: str) -> list[Step]:
    steps = []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "c":
            steps.append(Step(f"cat >orders.c <<'END'\n{block}END"))
        elif language == "sh":
            steps.append(Step(block))
        else:
            for transcript in re.split(r"^\$ ", block, flags=re.M)[1:]:
                command, *shown = transcript.splitlines()
                steps.append(Step(command, [line for line in shown if line not in ("", "...")]))
    return steps


def follow(steps: list[Step], home: Path) -> list[str]:
    """What each step printed."""
    script = "set -e\n"
    for number, step in enumerate(steps):
        command = step.command.replace(BUILD_COMMAND, "").replace(SERVE_COMMAND, SERVE_ON_A_FREE_PORT)
        script += f"{{\n{command}\n}} >~/{number}.out 2>&1\n"
    assert SERVE_ON_A_FREE_PORT in script
    (home / "build").symlink_to(BUILD)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("EMBERLINE_")}
    shell = subprocess.Popen(
        ["bash", "-c", script + "wait"], cwd=home, env=variables | {"HOME": str(home)}, start_new_session=True
    )
    try:
        status = shell.wait(timeout=120)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = [file.read_text() for file in sorted(home.glob("*.out"), key=lambda file: int(file.stem))]
    assert status == 0, f"{steps[len(printed) - 1].command}\n{printed[-1]}"
    return printed


def without_measurements(line: str) -> list[str]:
    return MEASURED.sub("?", line).split()


def test_the_commands_print_what_the_page_shows(tmp_path):
    steps = read_steps((ROOT / "docs/tutorial.md").read_text())
    printed = follow(steps, tmp_path)
    for step, output in zip(steps, printed, strict=True):
        lines = [without_measurements(line) for line in output.splitlines()]
        for shown in step.shown:
            assert without_measurements(shown) in lines, f"{step.command} lacks {shown!r}:\n{output}"

    # The page's conclusion: 1,050 calls in place of 290.
    comparison = next(out for step, out in zip(steps, printed, strict=True) if " compare " in step.command)
    assert re.search(r"\+262% +\S+ +more_calls +load_price", comparison), comparison
