"""The stack walker, against libgcc's unwinder."""

import subprocess

import pytest

from harness import programs
from harness.paths import ROOT

AGENT = ROOT / "agent"
NATIVE = [
    "gcc -O2",
    pytest.param("gcc -O0 -no-pie", marks=pytest.mark.slow),
    pytest.param("gcc -O2 -fno-omit-frame-pointer -fstack-clash-protection", marks=pytest.mark.slow),
    pytest.param("clang -O2", marks=pytest.mark.slow),
]
EMULATED = [
    f"aarch64-linux-gnu-gcc -O2 {flag}" for flag in ["-mbranch-protection=standard", "-fomit-frame-pointer"]
]


@pytest.mark.emulated
@pytest.mark.skipif(bool(programs.sanitizers()), reason="it is built from source, and so would be the same")
@pytest.mark.parametrize("compiler", EMULATED if programs.IS_EMULATED else NATIVE)
def test_every_stack_is_the_one_that_libgcc_finds(tmp_path, compiler):
    needs = ["elf/image.c", "elf/images.c"]
    needs += [f"base/{name}.c" for name in ("clock", "event", "gate", "kernel", "memory_reader")]
    walker = [*(AGENT / "unwind").glob("*.c"), *(AGENT / name for name in needs)]
    sources = [programs.PROGRAMS / "walk_oracle.c", *walker]
    program = tmp_path / "walk_oracle"
    subprocess.run(
        [*compiler.split(), "-D_GNU_SOURCE", f"-I{AGENT}", *sources, "-lm", "-o", program],
        check=True,
    )
    stacks, period_us = (1000, 2000) if programs.IS_EMULATED else (4000, 200)
    run = programs.run([program, stacks, period_us], {})
    assert run.status == 0, run.stderr

    _, through_signals, needed_frame_pointer, recovered, misled = map(int, run.stdout.split())
    assert through_signals > 0
    # The program's frames are chosen to be hard: most use alloca, over what earlier calls have left.
    assert recovered > needed_frame_pointer / 4
    assert misled <= needed_frame_pointer / 20
