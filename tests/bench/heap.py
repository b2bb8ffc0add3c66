"""What `emberline run --heap` adds to the CPU time of the distribution's Redis, for a fixed load."""

import os
import signal
import tempfile
from pathlib import Path

from bench.stats import added_percents, print_table, with_interval
from harness.profiled import Profile
from harness.server import Server
from harness.stock.loads import redis_server
from harness.stock.stage import stage

ROUNDS = 21
COMMANDS = ("set", "get", "incr", "lpush", "lpop", "sadd", "hset", "zadd")
# Name, redis-benchmark's options, and the requests of each kind.
LOADS = [("50 clients, as redis-benchmark has them", "", 60_000), ("Pipelines of 16", "-P 16", 400_000)]


def cpu_s(load: str, requests: int, options: list[str] | None) -> float:
    with stage(60, options) as here:
        with redis_server(here) as access:
            benchmark = f"redis-benchmark {access} -q -r 100000 -n {requests} -t {','.join(COMMANDS)} {load}"
            here.tool(*benchmark.split())
            os.kill(here.pid, signal.SIGTERM)
        assert here.status == 0, here.stderr
        return here.cpu_s


def measure(server: Server, name: str, load: str, requests: int) -> list[str]:
    seen = Profile(server, f"redis-{requests}")
    sampled = ["--url", server.url, "--service", seen.service, "--no-symbols"]
    ways = [None, [*sampled, "--heap"], sampled]
    alone, with_heap, without = zip(
        *([cpu_s(load, requests, options) for options in ways] for _ in range(ROUNDS)), strict=True
    )
    assert not seen.listing()["health"]["lost_values"]
    allocations = sum(site["count"] for site in seen.get("values", max_sites=1000)["sites"])
    return [
        name,
        f"{allocations / sum(with_heap) / 1e6:.2f} M",
        with_interval(added_percents(with_heap, without), 1, "%"),
        with_interval(added_percents(with_heap, alone), 1, "%"),
    ]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        rows = [measure(server, *load) for load in LOADS]
    header = ["Load", "Allocations a CPU second", "Added by --heap (target under 3%)", "With sampling too"]
    print_table(header, rows)
