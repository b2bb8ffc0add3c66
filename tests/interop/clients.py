"""Where the clients are, and what they have sent."""

from dataclasses import dataclass
from pathlib import Path

from harness.paths import ROOT
from harness.server import Server

HERE = Path(__file__).parent
GO_PROGRAMS = ROOT / "build-interop"


@dataclass
class Fleet:
    server: Server
    # What each service measured of itself while it was profiled.
    cpu_ns: dict[str, int]
    wall_ns: dict[str, int]
