"""The share of a core that goes to watching threads that do nothing. Alone, such a host uses none."""

import time

from bench.launched import error_of, new_profiles
from bench.stats import print_table, with_interval
from harness import processes
from harness.profiled import Profile
from harness.stepped import stepped_host

INTERVAL_S = 10
LATER_INTERVALS = 3


def measure(seen: Profile, threads: int) -> list[str]:
    with stepped_host(seen) as host:
        started = time.monotonic()
        used_s = [host.outside_cpu_s()]
        host.step("set_stack_kib", 64)
        creation = host.step("add_idle_threads", threads)
        assert creation.result == threads
        created, created_cpu_s = time.monotonic(), processes.own_cpu_s(host.pid)
        for interval in range(1, 2 + LATER_INTERVALS):
            # Each span holds one upload.
            time.sleep(started + interval * INTERVAL_S + 1 - time.monotonic())
            used_s.append(host.outside_cpu_s() + processes.own_cpu_s(host.pid) - created_cpu_s)
        slept_s = time.monotonic() - created + creation.elapsed_s / 2
    first, *later = (100 * (used_s[i + 1] - used_s[i]) / INTERVAL_S for i in range(len(used_s) - 1))
    wall_error = error_of(seen.under("stay_idle", "wall") / 1e9, threads * slept_s)
    return [f"{threads:,}", f"{first:.2f}%", with_interval(later, 2, "%"), wall_error]


def run() -> None:
    with new_profiles() as profile:
        rows = [[*measure(profile(), 10_000), "0.5% or less"]]
    header = ["Idle threads", "First interval, in which they start", "**Later intervals**"]
    print_table([*header, "`wall` in their function", "Target"], rows)
