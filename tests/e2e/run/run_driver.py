"""Starts `emberline run`, and follows what it starts."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import programs
from harness.launcher import messages

STEP = 1000  # the calls that steady.c makes for each line of input


def process_state(pid):
    """As in ps: T is stopped, Z has ended. One that is gone counts as Z."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]
    return "Z"


class Launcher:
    def __init__(self, program, url, folder, cleanup):
        self.program, self.url, self.folder, self.cleanup = program, url, folder, cleanup

    def environment(self, variables=None):
        usual = {"EMBERLINE_URL": self.url, "TMPDIR": str(self.folder), "XDG_CACHE_HOME": str(self.folder)}
        return programs.environment(usual | (variables or {}))

    def start(self, *arguments, variables=None, **options):
        """In a session of its own, which ends with the test."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            [self.program, "run", *arguments],
            env=self.environment(variables),
            cwd=self.folder,
            text=True,
            start_new_session=True,
            **pipes | options,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process

    def run(self, *arguments, input=None, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(input, timeout=60)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def steady(self, *options, **more):
        return Steady(self.start("--no-symbols", *options, programs.build("steady.c"), **more))

    def waiting(self):
        """The uploads in the spool."""
        return [path.read_bytes() for path in Path(os.environ["EMBERLINE_SPOOL"]).glob("*/*.ember")]

    def collectors(self):
        """The ids of those that are running from its installation."""
        found = []
        for link in Path("/proc").glob("[0-9]*/exe"):
            with suppress(OSError):
                if link.readlink() == self.program.parent.parent / "lib/emberline/emberline-collector":
                    found.append(int(link.parent.name))
        return found


class Steady:
    """A launcher whose command is steady.c, which has taken one step."""

    def __init__(self, process):
        self.process, self.said = process, []
        self.step()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        (self.pid,) = (
            int(pid)
            for pid in [process.pid, *children]
            if Path(f"/proc/{pid}/comm").read_text() == "steady\n"
        )
        address = (
            Path(f"/proc/{self.pid}/environ").read_text().partition("EMBERLINE_COLLECTOR=")[2].split(":")
        )
        self.socket, self.collector = Path("/tmp") / address[0], int(address[3])

    def step(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()

    def threads(self):
        return len(os.listdir(f"/proc/{self.pid}/task"))

    def hear(self):
        while not (lines := messages(line := self.process.stderr.readline())):
            assert line, "it has ended"
        self.said += lines
        return lines[0]

    def finish(self, status=0):
        """Ends the command. Returns all that the launcher has said."""
        self.process.stdin.close()
        self.said += messages(self.process.stderr.read())
        assert self.process.wait(timeout=60) == status
        return self.said
