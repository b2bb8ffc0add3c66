"""Runs programs whose time is divided in known ways, and which are sampled from outside."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import programs
from harness.launcher import UNPRIVILEGED, messages
from harness.profiled import Profile, complaints

SOURCES = programs.PROGRAMS / "outside"
PARANOIA_FILE = Path("/proc/sys/kernel/perf_event_paranoid")
PARANOIA = int(PARANOIA_FILE.read_text()) if PARANOIA_FILE.exists() else None
COMPILERS = {
    "static": ["gcc", "-static"],
    "static-pie": ["gcc", "-static-pie"],
    "musl": ["musl-gcc"],
    "musl-static": ["musl-gcc", "-static"],
    "glibc": ["gcc"],
}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_paranoia_2 = pytest.mark.skipif(PARANOIA != 2, reason="needs kernel.perf_event_paranoid at 2")


def build(kind, source="split.c"):
    command = [*COMPILERS[kind], "-O2", "-D_GNU_SOURCE", "-pthread", SOURCES / source]
    return programs.make(kind, command, [SOURCES / source])


class Outside:
    """Everything is in a folder that an unprivileged user can reach."""

    def __init__(self, server, emberline, folder):
        self.folder = folder
        self.seen = Profile(server, "host")
        self.launcher = [emberline, "run", "--no-symbols", "--url", server.url, "--service", "host"]
        self.cpu_s = self.kernel_s = 0.0

    def program(self, kind):
        return shutil.copy(build(kind), self.folder)

    def start(self, *command, before=(), is_unprivileged=False):
        return subprocess.Popen(
            [str(word) for word in (*before, *self.launcher, *command)],
            env=programs.environment({}),
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **(UNPRIVILEGED if is_unprivileged else {}),
        )

    def finish(self, process):
        """Returns the warnings."""
        stdout, stderr = process.communicate(timeout=60)
        assert process.returncode == 0, stderr
        self.notices = messages(stderr)
        if stdout:
            self.cpu_s, self.kernel_s = map(float, stdout.splitlines()[-1].split())
        self.paths = self.seen.paths("cpu")
        self.paths.pop("[emberline]", None)
        return [line for line in complaints(stderr) if "so it is sampled from outside" not in line]

    def run(self, *command, **options):
        return self.finish(self.start(*command, **options))

    def ms(self, frames):
        return self.seen.under(frames) / 1e6

    def share(self, frames):
        return self.seen.under(frames) / sum(self.paths.values())

    def assert_total_is_the_kernels(self):
        """The program reads its clock a little before it ends."""
        assert self.seen.hosts_cpu_s() == pytest.approx(self.cpu_s, rel=0.03, abs=0.01), self.paths

    def assert_whole(self, but=0.05):
        assert self.share("[truncated]") + self.share("[unknown]") < but, self.paths

    def assert_split(self, caller, milliseconds, names=("heavy;spin", "light;spin")):
        """Of that much time, three quarters are heavy."""
        heavy, light = (self.ms(f"{caller};{name}") for name in names)
        assert heavy + light == pytest.approx(milliseconds, rel=0.3), self.paths
        assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.2), self.paths
