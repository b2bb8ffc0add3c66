"""How much more memory is resident in a launched host, shared pages included."""

import os
import signal
from collections.abc import Callable

from bench.launched import error_of, new_profiles
from bench.stats import print_table, with_interval
from harness import processes
from harness.launcher import options_for
from harness.profiled import Profile
from harness.stepped import stepped_host
from harness.stock.loads import redis_server
from harness.stock.stage import stage

ROUNDS = 6


def small_host_mib(seen: Profile | None) -> float:
    with stepped_host(seen) as host:
        host.step("add_idle_threads", 8)
        host.step("work_ms", 200)
        size_mib = processes.rss_mib(host.pid)
    if seen:
        error_of(seen.under("work_ms") / 1e9, 0.2, 0.1)
    return size_mib


def redis_mib(seen: Profile | None) -> float:
    """Under a load that keeps its data the same size, after some dozens of uploads."""
    options = [*options_for(seen.server.url, seen.service), "--interval", "30ms"] if seen else None
    with stage(1, options) as on, redis_server(on) as access:
        on.tool(
            *f"redis-benchmark {access} -q -c 8 -P 16 -n 150000 -r 1000 -t set,get,incr,hset,zadd".split()
        )
        info = on.tool("redis-cli", *access.split(), "info", "server")
        pid = int(info.split("process_id:")[1].split()[0])
        size_mib, cpu_s = processes.rss_mib(pid), processes.own_cpu_s(pid)
        os.kill(pid, signal.SIGTERM)
    if seen:
        error_of(seen.hosts_cpu_s(), cpu_s)
    return size_mib


def measure(size_mib: Callable[[Profile | None], float], profile: Callable[[], Profile]) -> list[str]:
    pairs = [(size_mib(None), size_mib(profile())) for _ in range(ROUNDS)]
    added = with_interval([launched - alone for alone, launched in pairs], 2, " MiB")
    return [f"{pairs[0][0]:.1f} MiB", added, "2 MiB or less"]


def run() -> None:
    with new_profiles() as profile:
        rows = [
            ["A small program with 9 threads", *measure(small_host_mib, profile)],
            ["Redis under load", *measure(redis_mib, profile)],
        ]
    print_table(["Host", "RSS alone", "**Added**", "Target"], rows)
