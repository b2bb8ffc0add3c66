"""Runs commands under `emberline run`, at its default settings."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from harness import programs
from harness.launcher import command_for
from harness.profiled import Profile, complaints

BUSY_NS = 60e6  # one call of busy()

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_user_namespaces = pytest.mark.skipif(
    subprocess.run(
        ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true"], capture_output=True
    ).returncode
    != 0,
    reason="needs user namespaces",
)


class Launched:
    def __init__(self, server):
        self.folder = server.db.parent
        self.seen = Profile(server, "host")
        self.launcher = command_for(server.url, "host")

    def run(self, *command, before=()):
        """It must succeed with no complaint. `before` is a command that runs the launcher."""
        run = programs.run([*before, *self.launcher, *command], {}, self.folder)
        assert (run.status, complaints(run.stderr)) == (0, []), run
        return run

    @contextmanager
    def running(self, *command):
        """In a process group of its own, as a shell's job is."""
        with subprocess.Popen(
            [*self.launcher, *command],
            env=programs.environment({}),
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background inherits SIGINT as ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    if process.poll() is None:
                        os.killpg(process.pid, signal.SIGKILL)

    def share(self, frames, metric="cpu", **params):
        """Of all but the collector's own time."""
        paths = self.seen.paths(metric, **params)
        return self.seen.under(frames, metric, **params) / (sum(paths.values()) - paths.get("[emberline]", 0))

    def assert_busy(self, caller, times=1):
        found = self.seen.under(f"{caller};busy")
        assert found == pytest.approx(times * BUSY_NS, rel=0.5), self.seen.paths("cpu")
