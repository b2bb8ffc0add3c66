"""Drives the injector alone, with a library that does next to nothing."""

import itertools
import os
import subprocess
from dataclasses import dataclass

import pytest

from harness import attach
from harness.paths import BUILD

INJECTOR = BUILD / "tests" / "injector"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="takes root")

_names = (f"guest-{number}.so" for number in itertools.count())


@dataclass
class Outcome:
    status: str  # or "killed"
    reason: str
    result: int = 0
    pause_ns: int = 0


def inject(pid, *, is_new=True, injector=INJECTOR, guest=None, options=None, **settings) -> Outcome:
    """Unless `is_new` is false, the library has a name that the host has not seen."""
    settings = {"name": next(_names) if is_new else "guest.so"} | settings
    command = [
        injector,
        str(pid),
        guest or attach.library("guest"),
        *(f"{k}={v}" for k, v in settings.items()),
    ]
    # The tracer holds the pipe, so this waits for it too.
    said = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=60, **options or {}).stdout
    first = said.splitlines()[0]
    if first.startswith("killed after "):
        return Outcome("killed", first.removeprefix("killed after "))
    status, result, pause_ns, reason = first.split(" ", 3)
    return Outcome(status, reason, int(result), int(pause_ns))


def kill_at_each_step(pid, victim, stride=1):
    """Gives the name of each step, once the victim has been killed after it."""
    for step in itertools.count(1, stride):
        outcome = inject(pid, step=step, victim=victim)
        if outcome.status != "killed":
            assert outcome.status == "done", outcome
            assert step > 40
            return
        yield outcome.reason
        if step > 400:  # The rest is more stops of a thread that is somewhere unsafe.
            return
