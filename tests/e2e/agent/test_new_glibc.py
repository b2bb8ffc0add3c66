"""glibc 2.41, whose blocking calls all end in the same helpers."""

import subprocess

import pytest

from harness import programs
from harness.paths import ROOT
from harness.profiled import profile
from harness.server import EMBERLINE

GLIBC = ROOT / "build-glibc"
LOADER = next(GLIBC.glob("usr/lib/*-linux-gnu/ld-linux*"), None)

pytestmark = [
    pytest.mark.extra_tools,
    pytest.mark.skipif(not LOADER, reason='needs the glibc that "./dev test extra" unpacks on Debian'),
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first"),
]


def share_ending(seen, metric, function, frames):
    """Of the time under a function, that in stacks which end in these frames."""
    paths = {f";{path};": ns for path, ns in seen.paths(metric).items() if f";{function};" in f";{path};"}
    return sum(ns for path, ns in paths.items() if path.endswith(f";{frames};")) / sum(paths.values())


@pytest.mark.parametrize(
    ("flags", "has_debug_file"),
    [((), False), (("-fno-plt",), True), (programs.INSTRUMENT, False)],
    ids=["plain", "no-plt-with-debug-file", "counted"],
)
def test_the_call_that_the_program_made_is_the_leaf(server, flags, has_debug_file):
    link = [f"-Wl,--dynamic-linker={LOADER},-rpath,{LOADER.parent}"]
    program = programs.build("blocking.c", flags=["-O2", "-U_FORTIFY_SOURCE", *flags], libraries=link)
    if has_debug_file:
        options = ["--url", server.url, "--debug-dir", GLIBC / "usr/lib/debug"]
        subprocess.run([EMBERLINE, "symbols", *options, LOADER.with_name("libc.so.6")], check=True)

    variables = programs.PRELOAD | {"EMBERLINE_RATE": "1000", "EMBERLINE_INTERVAL": "10s"}
    busy, _ = profile(server, program, "spins", EMBERLINE_SERVICE="spins", **variables)
    idle, _ = profile(server, program, "waits", EMBERLINE_SERVICE="waits", **variables)

    for name in ["read", "write"]:
        assert share_ending(busy, "cpu", f"in_{name}", f"in_{name};{name}") > 0.7
    for name in ["read", "poll", "sleep", "usleep", "pthread_cond_wait", "sem_wait", "pthread_join"]:
        assert share_ending(idle, "wall", f"in_{name}", f"in_{name};{name}") > 0.9
    # libc has reached these through a pointer.
    assert share_ending(idle, "wall", "in_fgets", "read") > 0.9
    assert share_ending(idle, "wall", "pause", "pause") > 0.9
