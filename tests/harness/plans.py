"""What the planner makes of a file, by way of tests/programs/plan_dump.c."""

import json
import subprocess
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from harness import programs
from harness.paths import BUILD, ROOT

LIBRARY = BUILD / "lib" / "libemberline-planner.so"
TOOL_PREFIX = "aarch64-linux-gnu-" if programs.IS_EMULATED else ""

# As in agent/record/plan.h and agent/plan/planner.h.
Refusal = IntEnum(
    "Refusal",
    "NONE INLINED NO_BOUNDS PART UNDECODABLE LOOP_AT_ENTRY UNCLEAR_EXIT HAS_HOOKS INDIRECT MANAGED NO_ROOM",
    start=0,
)
NEAR_NAME, ALSO_INLINED = 0, 2
NO_HOOK = 255


@dataclass
class Plans:
    functions: list[Any]
    notes: list[Any]

    def names(self, query: int) -> list[str]:
        return sorted(function["name"] for function in self.functions if function["queries"] >> query & 1)

    def texts(self, query: int, kind: int) -> list[str]:
        return [note["text"] for note in self.notes if (note["query"], note["kind"]) == (query, kind)]


def plan(file: Path, *patterns: object, is_thorough: bool = False) -> Plans:
    sources = [programs.PROGRAMS / "plan_dump.c", ROOT / "agent" / "observe" / "plan_check.c"]
    dump = programs.link("plan_dump", sources, "gcc", ["-D_GNU_SOURCE", f"-I{ROOT / 'agent'}"])
    run = programs.run([dump, LIBRARY, file, *["--thorough"] * is_thorough, *patterns], {})
    assert run.status == 0, run.stderr
    records = [json.loads(line) for line in run.stdout.splitlines()]
    for record in records:
        key = "name" if "name" in record else "text"
        record[key] = bytes.fromhex(record[key]).decode()
    return Plans([each for each in records if "name" in each], [each for each in records if "text" in each])


def tool(name: str, *arguments: object) -> str:
    """One of binutils, or gcc, for the machine under test."""
    return subprocess.check_output([TOOL_PREFIX + name, *map(str, arguments)], text=True)
