"""The profiler's share of the demo's profile, beside what the dashboard's panel says of it."""

import re
import subprocess
from pathlib import Path

from bench.stats import print_table, with_interval
from harness import programs
from harness.paths import BUILD, ROOT
from harness.profiled import Profile
from harness.server import Server

ROUNDS = 5
FIRST_VERSION = "version=1.4"


def measure() -> list[float]:
    """The whole life of the first version, its start included."""
    with subprocess.Popen(
        [ROOT / "dev", "demo", "--listen", "127.0.0.1:0"],
        env=programs.environment({"EMBERLINE_BUILD": str(BUILD)}),
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as demo:
        try:
            assert demo.stdout
            address = next(
                found for line in demo.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)/", line))
            )
            next(line for line in demo.stdout if "is deployed" in line)
            shop = Profile(Server(Path("unused.db"), port=int(address[1])), "shop")
            paths, panel = shop.paths("cpu", match=FIRST_VERSION), shop.get("overhead", match=FIRST_VERSION)
            agents_ns = shop.under("[emberline]", match=FIRST_VERSION)
            assert shop.under("serve_request", match=FIRST_VERSION) > 0.6 * panel["cpu_ns"]
        finally:
            demo.terminate()
    added_ns = panel["overhead_ns"] + panel["collector_ns"]
    return [
        100 * agents_ns / panel["cpu_ns"],
        100 * paths["[emberline]"] / panel["cpu_ns"],
        100 * added_ns / (panel["cpu_ns"] - added_ns),
    ]


def run() -> None:
    rounds = [measure() for _ in range(ROUNDS)]
    figures = [with_interval(list(column), 2, "%") for column in zip(*rounds, strict=True)]
    header = ["**`[emberline]`**", "Of which the collector", "The panel says", "Target"]
    print_table(header, [[*figures, "under 2%"]])
