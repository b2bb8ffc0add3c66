"""Runs `emberline attach`."""

import signal
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass

from harness import attach, programs
from harness.profiled import Profile, wait_until
from harness.server import EMBERLINE, Server


class Attached:
    def __init__(self, process):
        self.process = process

    def said(self):
        """The command's next line. The collector may have warnings of its own."""
        return next(line for line in self.process.stderr if line.startswith(attach.PREFIX))[
            len(attach.PREFIX) : -1
        ]

    @property
    def collector(self):
        (pid,) = (
            child
            for child in attach.children(self.process.pid)
            if attach.status(child, "Name") == "emberline-colle"
        )
        return pid

    def wait(self, status=0):
        """Returns what else it has said."""
        said = attach.messages(self.process.stderr.read())
        assert self.process.wait() == status, said
        return said

    def leave(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()


@dataclass
class Attacher:
    server: Server
    cleanup: ExitStack

    def host(self, *arguments, **options):
        return self.cleanup.enter_context(attach.running(attach.program("worker"), *arguments, **options))

    def start(self, pid, *options, emberline=EMBERLINE, has_perf=True, **keywords):
        wrapper = [] if has_perf else [attach.program("worker"), "without_perf"]
        command = [
            *wrapper,
            emberline,
            "attach",
            "--url",
            self.server.url,
            "--interval",
            "100ms",
            *options,
            str(pid),
        ]
        process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=programs.environment({}), **keywords
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return Attached(process)

    def attach(self, pid, *options, has_perf=False):
        """Returns once the process has the recorder, which is then the only source of samples."""
        attached = self.start(pid, *options, has_perf=has_perf)
        assert (said := attached.said()).startswith("attached to "), said
        return attached

    def profile(self, service="worker"):
        return Profile(self.server, service)

    def await_cpu(self, function, service="worker", ms=50):
        profile = self.profile(service)
        wait_until(
            lambda: profile.listing() and profile.under(function) > ms * 1e6, f"{function} has been seen", 30
        )
