"""Makes and lists probes, and plays an agent that takes them."""

import json
import time
from collections.abc import Mapping
from typing import Any

from harness.server import ApiError, Server
from harness.upload import Upload, message_class, raw

STATES = ["waiting", "exact", "bursts", "not_found", "unpatchable", "unreadable", "not_allowed"]
RECEIPT_MAGIC = 0x01005245424D458A
TIMEOUT_S = 60


def call(server: Server, method: str, target: str, body: bytes | None = None) -> Any:
    reply = server.request(method, target, body)
    if reply.status != 200:
        raise ApiError(reply)
    return reply.json()


def add(server: Server, **fields: object) -> Any:
    """`for_` stands for `for`."""
    body = json.dumps({key.rstrip("_"): value for key, value in fields.items()})
    return call(server, "POST", "/api/v1/probes", body.encode())


def end(server: Server, probe: Mapping[str, str]) -> Any:
    return call(server, "DELETE", f"/api/v1/probes/{probe['id']}")


def await_states(server: Server, want: Mapping[str, int], function: str | None = None) -> Any:
    """Returns that function's probe, or the only one, once each state has so many running processes."""
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        (probe,) = [each for each in server.get("probes")["probes"] if function in (None, each["function"])]
        if {each["state"]: each["running"] for each in probe["states"]} == want:
            return probe
        assert time.monotonic() < deadline, f"wanted {want}, but the server lists {probe}"
        time.sleep(0.05)


class Agent:
    """Of one process, which has been sampled in main;work."""

    def __init__(self, server: Server, service: str, pid: int = 1, **labels: str) -> None:
        self.server, self.service, self.pid, self.labels = server, service, pid, labels
        self.revision = 0

    def encode(self, outcomes: Mapping[str, str] | None = None, ended: bool = False) -> bytes:
        """An outcome is a state, perhaps with a space and its detail."""
        upload = Upload(self.service, labels=self.labels)
        for name in "main", "work":
            upload.frame(name, "code")
        upload.series(thread="main").metric("cpu", {"main;work": 10**9})
        self.revision += 1
        process = upload.message.process
        process.pid, process.program, process.has_ended = self.pid, b"app", ended
        process.revision = self.revision
        for probe_id, outcome in (outcomes or {}).items():
            state, _, detail = outcome.partition(" ")
            process.outcomes.add(id=int(probe_id, 16), state=STATES.index(state), detail=raw(detail))
        return upload.encode()

    def upload(self, outcomes: Mapping[str, str] | None = None, ended: bool = False) -> Any:
        """Returns the receipt."""
        body = self.encode(outcomes, ended)
        reply = self.server.request("POST", "/api/v1/profiles", body, {"Emberline-Probes": "1"})
        receipt = message_class("Receipt").FromString(reply.body)
        assert receipt.magic == RECEIPT_MAGIC
        return receipt

    def functions(self) -> list[str]:
        """Uploads, and returns those that it is asked to count."""
        return sorted(probe.function.decode() for probe in self.upload().probes)
