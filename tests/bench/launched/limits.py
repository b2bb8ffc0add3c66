"""How many threads a host can start before it meets a limit."""

from dataclasses import dataclass
from pathlib import Path

from bench.launched import new_profiles
from bench.stats import print_table
from harness.modes import CALLS, SAMPLE, Mode
from harness.profiled import Profile
from harness.stepped import stepped_host

MOST_THREADS = 20_000  # The machine may have only 32,768 ids.
SPARE_MAPPINGS = 10_000


@dataclass
class Limit:
    name: str
    stack_kib: int
    address_space_gib: int = 0  # With none, the host first uses up all but SPARE_MAPPINGS.


LIMITS = [
    Limit("1 GiB of address space", 64, 1),
    Limit("4 GiB of address space", 1024, 4),
    Limit("4 GiB of address space", 8192, 4),
    Limit(f"{SPARE_MAPPINGS:,} mappings left", 64),
]


def count_threads(limit: Limit, seen: Profile | None, mode: Mode = SAMPLE) -> int:
    options = [f"--as={limit.address_space_gib << 30}"] if limit.address_space_gib else []
    with stepped_host(seen, mode, options) as host:
        if not options:
            host.step("add_mappings", int(Path("/proc/sys/vm/max_map_count").read_text()) - SPARE_MAPPINGS)
        host.step("set_stack_kib", limit.stack_kib)
        count = host.step("add_idle_threads", MOST_THREADS).result
    assert count < MOST_THREADS, "the limit was never met"
    return count


def run() -> None:
    rows = []
    with new_profiles() as profile:
        for limit in LIMITS:
            alone = count_threads(limit, None)
            sampled, counted = count_threads(limit, profile()), count_threads(limit, seen := profile(), CALLS)
            shares = [f"{count:,}, **{count / alone:.1%}**" for count in (sampled, counted)]
            calls = f"{seen.functions().get('stay_idle', 0) / counted:.0%}"
            rows.append([limit.name, f"{limit.stack_kib:,} KiB", f"{alone:,}", *shares, calls, "95% or more"])
    header = [
        "Limit",
        "Each stack",
        "Threads alone",
        "Sampled",
        "Instrumented",
        "Of those, counted",
        "Target",
    ]
    print_table(header, rows)
