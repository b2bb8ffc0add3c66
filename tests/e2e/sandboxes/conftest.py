import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import programs
from harness.launcher import install, open_folder
from harness.profiled import Profile
from harness.server import Server

TIMEOUT_S = 30


@dataclass
class Stage:
    """An installed launcher, and a folder, that any user can reach."""

    emberline: Path
    folder: Path
    server: Server

    @property
    def seen(self):
        return Profile(self.server, "confined")

    @property
    def launcher(self):
        return [
            self.emberline,
            "run",
            "--url",
            self.server.url,
            "--service",
            "confined",
            "--no-symbols",
            "--",
        ]

    def environment(self):
        return programs.environment({"HOME": str(self.folder), "TMPDIR": str(self.folder)})

    @contextmanager
    def start(self, *command, **options):
        """In a process group of its own, of which nothing is left afterwards."""
        words = [str(word) for word in command]
        usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            words,
            env=self.environment(),
            cwd=self.folder,
            text=True,
            start_new_session=True,
            **usual | options,
        ) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, *command, **options):
        with self.start(*command, **options) as process:
            stdout, stderr = process.communicate(timeout=TIMEOUT_S)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


@pytest.fixture
def stage(server):
    if programs.sanitizers():
        pytest.skip("a sanitized agent cannot be preloaded")
    with open_folder() as folder:
        yield Stage(install(folder / "prefix"), folder, server)
