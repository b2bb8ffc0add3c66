"""The servers under test: loading them, waiting for their background work, and what they have used."""

import contextlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.fleet.client import Address, ServerError, send_all
from bench.fleet.history import History
from bench.fleet.protocols import Api, Pyroscope
from harness.paths import BUILD
from harness.server import Server

MIB = 1 << 20
SETTLE_LIMIT_S = 1800
IDLE_SHARE = 0.05  # Of a core.


def proc_bytes(file: str, key: str) -> int:
    return int(re.findall(rf"^{key}:\s*(\d+) kB", Path(file).read_text(), re.M)[0]) * 1024


def say(text: str) -> None:
    print(f"[{time.strftime('%H:%M:%S')}] {text}", file=sys.stderr, flush=True)


def file_bytes(file: Path) -> int:
    """What has been written to it: neither holes nor room that is only reserved."""
    size = end = 0
    # The search fails once no data is left, and a server may delete a file at any time.
    with contextlib.suppress(OSError), file.open("rb") as opened:
        while True:
            start = os.lseek(opened.fileno(), end, os.SEEK_DATA)
            end = os.lseek(opened.fileno(), start, os.SEEK_HOLE)
            size += end - start
    return size


def rollups_pending(address: Address) -> int:
    metrics = address.fetch("/metrics").accepted().body
    return sum(map(int, re.findall(rb"^emberline_rollups_pending (\d+)", metrics, re.M)))


@dataclass
class Subject:
    name: str
    api: Api
    pid: int
    folder: Path
    connections: int
    quiet_s: float  # Once it has been idle for this long, it has no more to do.

    def cpu_s(self) -> float:
        """With that of the children that have ended."""
        ticks = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self) -> int:
        return proc_bytes(f"/proc/{self.pid}/status", "VmHWM")

    def has_work(self) -> bool:
        return False

    def files(self) -> list[Path]:
        return [Path(parent, name) for parent, _, names in os.walk(self.folder) for name in names]

    def live_files(self) -> list[Path]:
        """Without those that it has replaced, and will delete later."""
        return self.files()

    def is_log(self, file: Path) -> bool:
        return any(re.search(r"\b(wal|raft)\b", part) for part in file.relative_to(self.folder).parts)

    def settle(self) -> float:
        """Its CPU time when the last of its background work ended. It is not charged for the wait."""
        deadline = time.monotonic() + SETTLE_LIMIT_S
        busy_until_s = last_s = self.cpu_s()
        idle_seconds = 0
        while idle_seconds < self.quiet_s:
            if time.monotonic() > deadline:
                raise ServerError(f"it is still busy after {SETTLE_LIMIT_S} s")
            has_work = self.has_work()
            time.sleep(1)
            before_s, last_s = last_s, self.cpu_s()
            idle_seconds += 1
            if has_work or last_s - before_s > IDLE_SHARE:
                busy_until_s, idle_seconds = last_s, 0
        return busy_until_s

    def load(self, history: History, limit_s: float) -> tuple[float, float]:
        """Returns the seconds until the last acknowledgement, and its CPU seconds until it has settled."""
        say(f"{self.name}: sending {history.shape.uploads:,} uploads")
        began, began_cpu_s = time.monotonic(), self.cpu_s()

        def watch() -> None:
            if time.monotonic() - began > limit_s:
                raise ServerError(f"it has not taken the uploads in {limit_s / 60:g} minutes")
            if proc_bytes("/proc/meminfo", "MemAvailable") < proc_bytes("/proc/meminfo", "MemTotal") / 10:
                raise ServerError("the machine's memory is nearly used up")

        send_all(self.api.address, map(self.api.upload, history.profiles()), self.connections, watch)
        seconds = time.monotonic() - began
        say(f"{self.name}: waiting for background work")
        return seconds, self.settle() - began_cpu_s


class Emberline(Subject):
    def has_work(self) -> bool:
        return rollups_pending(self.api.address) > 0


class PyroscopeServer(Subject):
    def settle(self) -> float:
        """It compacts its last blocks when they are 36 s old, but only notices as another one arrives."""
        time.sleep(40)
        now_s = int(time.time())
        self.api.address.fetch(f"/ingest?name=other&from={now_s}&until={now_s}", body=b"main 1").accepted()
        return super().settle()

    def live_files(self) -> list[Path]:
        """Pyroscope keeps the blocks that it has compacted for 15 minutes or more. Its index omits them."""
        page = self.api.address.fetch("/ops/object-store/tenants/anonymous/blocks?queryFrom=1000000000")
        live = set(re.findall(r"\b[0-9A-Z]{26}\b", page.body.decode(errors="replace")))
        if page.status != 200 or not live:
            say(f"{self.name}: it gives no list of blocks, so all its files count")
            return self.files()
        return [file for file in self.files() if file.name != "block.bin" or file.parent.name in live]


@contextlib.contextmanager
def empty_server() -> Iterator[Server]:
    # Not in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, Server(Path(folder, "emberline.db")) as server:
        yield server


def emberline(server: Server, connections: int = 100) -> Emberline:
    api = Pyroscope(Address.parse(server.url))
    return Emberline("Emberline", api, server.pid, server.db.parent, connections, quiet_s=2)
