"""Places to install packages in, each of which leaves the real machine as it was."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness import programs

# An empty /run keeps the packages' scripts away from the machine's systemd. The other two hide any
# installation of the developer's own.
OVERLAY = """
mount -t tmpfs tmpfs layers
for name in etc usr var; do
    mkdir layers/$name layers/$name-work
    mount -t overlay overlay -o lowerdir=/$name,upperdir=layers/$name,workdir=layers/$name-work /$name
done
for folder in /run /usr/local /etc/systemd/system; do
    mkdir -p $folder
    mount -t tmpfs tmpfs $folder
done
echo ready
read -r line
"""


@dataclass
class Machine:
    prefix: Path
    variables: dict = field(default_factory=dict)
    enter: list = field(default_factory=list)
    dpkg: str = ""

    def start(self, command, cwd):
        words = [*self.enter, "env", f"--chdir={cwd}", "sh", "-ec", command]
        environment = programs.environment(self.variables)
        pipe = subprocess.PIPE
        return subprocess.Popen(words, env=environment, stdout=pipe, stderr=pipe, text=True)

    def run(self, command, cwd="/"):
        with self.start(command, cwd) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == 0, f"{command}\n{stdout}\n{stderr}"
        return stdout


@contextmanager
def overlaid(folder):
    """This machine, with its system folders copied on write in a mount namespace of their own."""
    (folder / "layers").mkdir()
    command = ["unshare", "--mount", "--propagation=private", "sh", "-ec", OVERLAY]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as holder:
        if holder.stdout.readline() != "ready\n":
            pytest.skip(f"only root can overlay /usr: {holder.stderr.read().strip()}")
        # With /bin first, CMake finds the package by way of the link /lib.
        variables = {"PATH": "/bin:/sbin:/usr/bin:/usr/sbin"}
        yield Machine(Path("/usr"), variables, ["nsenter", "--mount", f"--target={holder.pid}"], "dpkg")


def under(prefix):
    """What docs/guides/install.md has the user of a tarball set."""
    path = f"{prefix}/bin:{os.environ['PATH']}:/usr/sbin:/sbin"
    return Machine(prefix, {"PATH": path, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})


def rooted(folder):
    """A root of dpkg's own, which believes that it has this machine's packages. It needs no privilege."""
    database = folder / "var/lib/dpkg"
    for name in ("info", "updates"):
        (database / name).mkdir(parents=True)
    for name in ("status", "info/format"):
        shutil.copy(f"/var/lib/dpkg/{name}", database / name)
    machine = under(folder / "usr")
    machine.dpkg = (
        f"dpkg --root={folder} --log={folder}/log --force-not-root --force-script-chrootless --no-triggers"
    )
    return machine
