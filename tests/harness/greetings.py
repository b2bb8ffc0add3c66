"""The two ends of agent/record/greeting.h, for a test to play."""

import secrets
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import programs
from harness.paths import ROOT

SO_NETNS_COOKIE = 71


def build_recorded(
    compiler: str = "gcc", flags: Sequence[str] = programs.INSTRUMENT, heap: bool = False
) -> Path:
    """The program reads the agent's own headers, so it is built again whenever the agent is."""
    stamp = Path(programs.STATIC[0]).stat().st_mtime_ns
    includes = [f"-I{ROOT / 'agent'}", f"-I{ROOT / 'schema'}", f"-DAGENT_STAMP={stamp}"]
    libraries = [*(programs.HEAP if heap else ()), *programs.SHARED]
    return programs.build("recorded.c", compiler, ["-O1", *includes, *flags], libraries)


@contextmanager
def listening(name: str) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("\0" + name)
        listener.listen(64)
        listener.setblocking(False)
        yield listener


def new_name() -> str:
    return f"emberline-test-{secrets.token_hex(6)}"


def variables_for(name: str, user: int, folder: Path) -> Mapping[str, str]:
    """Those of a process whose launcher, run by that user, has listened on that name."""
    with socket.socket(socket.AF_UNIX) as any_socket:
        (network,) = struct.unpack("Q", any_socket.getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8))
    address = f"{name}:{'5' * 32}:{user}:0:{network}:0:{folder}"
    return {"EMBERLINE_OUTPUT": str(folder), "EMBERLINE_COLLECTOR": address}


def received(listener: socket.socket) -> Iterator[tuple[bytes, list[int]]]:
    """The messages that are waiting, each with its descriptors."""
    while True:
        try:
            peer, _ = listener.accept()
        except BlockingIOError:
            return
        with peer:
            message, files, _, _ = socket.recv_fds(peer, 4096, 64)
        if message:
            yield message, files
