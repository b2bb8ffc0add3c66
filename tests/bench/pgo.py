"""Duktape rebuilt from Emberline's profile of it, beside a plain build and clang's own instrumented PGO."""

import subprocess
import tempfile
from pathlib import Path

from bench.stats import added_percents, print_table, with_interval
from bench.workloads import DUKTAPE, run_plain, run_service
from harness.programs import FOR_PGO, SHARED, SLEDS, TARGETS
from harness.server import Server

ROUNDS = 21
TRAINING_SIZE = 6000


def from_emberline(server: Server, folder: Path, name: str, flags: list[str]) -> Path:
    program = DUKTAPE.build("clang", [*FOR_PGO, *flags], ["-Wl,--no-as-needed", *SHARED])
    server.post_symbols(program.read_bytes())
    _, seen = run_service(DUKTAPE.command(program, 1, TRAINING_SIZE), server)
    samples = folder / f"{name}.prof"
    samples.write_text(server.text("export", service=seen.service, format="llvm-sample"))
    return DUKTAPE.build("clang", [*FOR_PGO, f"-fprofile-sample-use={samples}"], [])


def from_clang(folder: Path) -> Path:
    run_plain(
        DUKTAPE.command(DUKTAPE.build("clang", ["-fprofile-generate"], ["-fprofile-generate"]), 1), folder
    )
    merged = folder / "clang.profdata"
    subprocess.run(["llvm-profdata", "merge", "-o", merged, *folder.glob("*.profraw")], check=True)
    return DUKTAPE.build("clang", [f"-fprofile-use={merged}"], [])


def run() -> None:
    with tempfile.TemporaryDirectory() as name, Server(Path(name) / "bench.db") as server:
        folder = Path(name)
        builds = {
            "Emberline: samples, sleds and targets": from_emberline(
                server, folder, "all", [*SLEDS, *TARGETS]
            ),
            "Emberline: samples alone": from_emberline(server, folder, "samples", []),
            "clang's -fprofile-generate": from_clang(folder),
        }
    plain = DUKTAPE.build("clang", [], [])
    rounds = [
        [run_plain(DUKTAPE.command(each, 1)) for each in (plain, *builds.values())] for _ in range(ROUNDS)
    ]
    assert len({each.stdout for runs in rounds for each in runs}) == 1
    plain_s, *others = zip(*([each.cpu_s for each in runs] for runs in rounds), strict=True)
    rows = [
        [name, with_interval(added_percents(times_s, plain_s), 1, "%")]
        for name, times_s in zip(builds, others, strict=True)
    ]
    print_table(["Duktape at -O2, rebuilt with a profile from", "CPU time against a plain build"], rows)
