"""Installed copies of `emberline run`, and what it says."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness.paths import BUILD
from harness.server import EMBERLINE

AGENT = BUILD / "lib" / "libemberline.so.0"
HEAP_LIBRARY = BUILD / "lib" / "libemberline-heap.so.0"
PREFIX = "emberline run: "
NOBODY = 65534

# For subprocess: a user who is not root, whoever runs the tests.
UNPRIVILEGED: dict[str, Any] = (
    {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
)


@contextmanager
def open_folder() -> Iterator[Path]:
    """A temporary folder that belongs to that user. They may be unable to reach the checkout."""
    with tempfile.TemporaryDirectory(prefix="emberline-test-") as name:
        os.chmod(name, 0o755)
        if UNPRIVILEGED:
            os.chown(name, NOBODY, NOBODY)
        yield Path(name)


def install(prefix: Path, agent: Path = AGENT) -> Path:
    """Copies the program and an agent to their places under a prefix. Returns the program."""
    for folder, source, name in [("bin", EMBERLINE, "emberline"), ("lib", agent, AGENT.name)]:
        (prefix / folder).mkdir(parents=True)
        shutil.copy(source, prefix / folder / name)
    shutil.copy(HEAP_LIBRARY, prefix / "lib")
    shutil.copy(BUILD / "lib" / "libemberline-planner.so", prefix / "lib")
    shutil.copytree(BUILD / "lib" / "emberline", prefix / "lib" / "emberline")
    return prefix / "bin" / "emberline"


def options_for(url: str, service: str) -> list[str]:
    """Sending debug files would take longer than most runs here."""
    return ["--no-symbols", "--url", url, "--service", service]


def command_for(url: str, service: str) -> list[str | Path]:
    """What goes before a command to profile it with the build under test."""
    return [EMBERLINE, "run", *options_for(url, service), "--"]


def messages(stderr: str) -> list[str]:
    return [line.removeprefix(PREFIX) for line in stderr.splitlines() if line.startswith(PREFIX)]


def link_selection(message: str) -> dict[str, str]:
    """The parameters of the dashboard link in a message, which are also the API's."""
    found = re.fullmatch(r"the profile (?:is|will appear) at (\S+)", message)
    assert found, message
    return dict(parse_qsl(urlsplit(found[1]).query))
