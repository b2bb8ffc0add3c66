"""upgrades.c, and the two builds of the library that it loads."""

import os
import re
import shutil
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import programs
from harness.modes import PLAIN
from harness.profiled import Profile, wait_until


def deploy(folder, build_id="sha1", is_linked=False):
    """The two builds of the library differ in nothing but the name of a function that they do not export."""
    flags, link = [*PLAIN, "-g", "-fPIC", "-fvisibility=hidden"], [f"-Wl,--build-id={build_id}"]
    for name, worker in [("libpart.so", "old_work"), ("new.so", "new_work")]:
        built = programs.build(
            "hosts/plugin.c", flags=[*flags, f"-DWORKER={worker}"], libraries=["-shared", *link]
        )
        shutil.copy(built, folder / name)
    if is_linked:
        link += ["-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{folder}", "-lpart"]
    shutil.copy(programs.build("upgrades.c", flags=flags, libraries=link), folder)
    shutil.copy("/bin/true", folder / "new")


def workers(server):
    """The functions that whole stacks have below the library's entry."""
    stacks = "\n".join(Profile(server, "upgrades").paths("cpu"))
    return set(re.findall(r"^_start;.*main;(?:.*;)?use;plugin_run;([^;\n]+)", stacks, re.M))


class Obedient:
    """A launcher whose command is upgrades.c, which does as it is told."""

    def __init__(self, launcher, *wrapper, **options):
        command = ["--no-symbols", "--service", "upgrades", "--", *wrapper, "./upgrades", "obeys"]
        self.process = launcher.start(*command, variables={"EMBERLINE_INTERVAL": "100ms"}, **options)
        self.do("!echo $EMBERLINE_COLLECTOR >address")
        self.collector = int((launcher.folder / "address").read_text().split(":")[3])
        wait_until(lambda: "upgrades" in self.held_files(), "the collector has met it")

    def do(self, *orders):
        for order in orders:
            print(order, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == f"{order}\n", self.process.stderr.read()

    @contextmanager
    def unobserved(self):
        os.kill(self.collector, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.collector, signal.SIGCONT)

    def held_files(self):
        """The names of those that the collector has open."""
        names = set()
        for link in Path(f"/proc/{self.collector}/fd").iterdir():
            with suppress(FileNotFoundError):
                names.add(link.readlink().name)
        return names

    def symbol_readers(self):
        return [
            int(pid)
            for pid in Path(f"/proc/{self.collector}/task/{self.collector}/children").read_text().split()
        ]

    def finish(self):
        """Returns its stderr."""
        _, stderr = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, stderr
        return stderr
