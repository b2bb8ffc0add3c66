import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.server import Server
from interop.clients import GO_PROGRAMS, HERE, Fleet

COMMANDS: dict[str, list[str | Path]] = {
    "go.shop": [GO_PROGRAMS / "service"],
    "python.shop": [sys.executable, HERE / "python/service.py"],
    "node.shop": ["node", HERE / "node/service.mjs"],
}
# Of every metric, to wait for.
INTERVALS = 3


def has_reported(server: Server, service: str) -> bool:
    if service not in [found["name"] for found in server.get("services")["services"]]:
        return False
    metrics = [metric["name"] for metric in server.get("services", service=service)["services"][0]["metrics"]]
    return {"cpu", "inuse_space"} <= set(metrics) and all(
        len(series["points"]) >= INTERVALS
        for metric in metrics
        for series in server.get("timeline", service=service, metric=metric, step="1s")["series"]
    )


@pytest.fixture(scope="session")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fleet]:
    """A server that each SDK has pushed to for a few seconds."""
    with Server(tmp_path_factory.mktemp("fleet") / "emberline.db") as server:
        fleet = Fleet(server, {}, {})
        for service, command in COMMANDS.items():
            with subprocess.Popen(
                [*command, server.url],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            ) as process:
                deadline = time.monotonic() + 30
                while (
                    process.poll() is None
                    and time.monotonic() < deadline
                    and not has_reported(server, service)
                ):
                    time.sleep(0.1)
                measured, complaints = process.communicate(timeout=30)
            assert (process.returncode, complaints) == (0, "")
            fleet.cpu_ns[service], fleet.wall_ns[service] = map(int, measured.split())
        yield fleet
