"""With every function patched: how many can be, and whether programs and counts stay right."""

import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.launched import new_profiles
from bench.patches import ENOUGH_MEMORY, Side, chosen_jobs, rounds, run_together
from bench.patches.jobs import WORK, Job
from bench.stats import print_table
from bench.workloads import JSON_SERVICE, run_plain
from harness import programs
from harness.launcher import options_for
from harness.paths import BUILD
from harness.profiled import Profile

SWITCHES = 100_000


def launched(seen: Profile, *options: str) -> list[object]:
    return [BUILD / "bin" / "emberline", "run", *options_for(seen.server.url, seen.service), *options, "--"]


def patch_all(job: Job, seen: Profile) -> list[str]:
    alone, patched = run_together(
        job, 0.3, Side(), Side(seen, ("--count", f"{job.module}:*"), [ENOUGH_MEMORY])
    )
    totals = re.search(r"(\d+) functions match: (\d+) not counted, (\d+) not timed", patched.stderr)
    assert totals, patched.stderr
    every, refused, untimed = map(int, totals.groups())
    calls = seen.get("top", metric="calls", limit=1)["total"]
    shares = [f"{1 - (refused + untimed) / every:.1%}", f"{1 - refused / every:.1%}"]
    return [job.name, f"{every:,}", *shares, f"{calls:,}", f"{patched.cpu_s / alone.cpu_s:.1f}"]


def calls_by_callgrind(command: list[object]) -> Counter[str]:
    """It takes a jump to a function's start for a call, as we do."""
    with tempfile.TemporaryDirectory() as folder:
        options = [
            "--compress-strings=no",
            "--separate-recs=1",
            "--demangle=no",
            f"--callgrind-out-file={folder}/out",
        ]
        run_plain(["valgrind", "--tool=callgrind", *options, *command])
        text = Path(folder, "out").read_text()
    calls: Counter[str] = Counter()
    for name, count in re.findall(r"^cfn=(.*)\ncalls=(\d+)", text, re.M):
        calls[name] += int(count)
    return calls


def check_against_callgrind(seen: Profile) -> str:
    """SQLite's calls do not depend on where its memory is, or on the time."""
    command: list[object] = ["/usr/bin/sqlite3", ":memory:", f".read {WORK / 'work.sql'}"]
    run_plain([*launched(seen, "--count", "libsqlite3.so:sqlite3*"), *command])
    ours, true = seen.functions(), calls_by_callgrind(command)
    wrong = {name: (count, true[name]) for name, count in ours.items() if count != true[name]}
    return (
        f"{len(ours) - len(wrong)} of {len(ours)} functions of SQLite have callgrind's count. {wrong or ''}"
    )


def check_exceptions_and_signals(seen: Profile) -> str:
    every = ["env", ENOUGH_MEMORY, *launched(seen, "--count", "*")]
    commands: list[list[object]] = [
        JSON_SERVICE.command(JSON_SERVICE.build("gcc", [], []), 2, 5000),
        ["gdb", "-batch", "-nx", *["-ex", "print nothing", "-ex", "print 6 * 7"] * 200],
        ["/usr/bin/python3", WORK / "signals.py"],
    ]
    for command in commands:
        assert run_plain([*every, *command]).stdout == run_plain(command).stdout
    unwinds = seen.get("top", metric="unwinds", limit=1)["total"]
    return (
        "With all their libraries patched too, a C++ service, gdb and Python under signals give the same "
        f"output, and {unwinds:,} calls are unwound."
    )


def start_delay_ms(seen: Profile, command: list[object], *options: str) -> str:
    def elapsed_ms(prefix: list[object]) -> float:
        """Until the program's first output, which leaves out the launcher's end."""
        return statistics.median(first_output_ms([*prefix, *command]) for _ in range(rounds(9)))

    return f"{elapsed_ms(launched(seen, *options)) - elapsed_ms([]):.0f} ms"


def first_output_ms(command: list[object]) -> float:
    start = time.monotonic()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        assert process.stdout.read(1)
        elapsed_s = time.monotonic() - start
        process.stdout.read()
    return 1000 * elapsed_s


def run() -> None:
    with new_profiles() as profile:
        rows = [patch_all(job, profile()) for job in chosen_jobs()]
        header = [
            "Program",
            "Functions",
            "**Counted and timed** (target 95%)",
            "Counted",
            "Calls",
            "CPU ÷ alone",
        ]
        print_table(header, rows)
        print(check_against_callgrind(profile()), check_exceptions_and_signals(profile()), sep="\n\n")

        program = programs.build("patch/counted.c", flags=["-O2"], libraries=[])
        pins = ["--count", "counted:*"]
        run = programs.run([*launched(profile(), *pins), program, "switches", SWITCHES], {}, timeout_s=3600)
        assert run.status == 0, run.stderr
        print(f"\n{SWITCHES:,} rounds of patching and restoring under three threads: no crash.\n")

        cases = [[], ["--count", "auto"], ["--count", "malloc"], ["--count", "llvm::Value::*"]]
        rows = [
            [
                " ".join(options) or "none",
                *(start_delay_ms(profile(), [name, "--version"], *options) for name in ("clang", "chromium")),
            ]
            for options in cases
        ]
        print_table(["Options", "Delay to clang's start (target 100 ms)", "Chromium's"], rows)
