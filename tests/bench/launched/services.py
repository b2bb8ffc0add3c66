"""What sampling adds to the CPU time of the distribution's programs.

It is less than their own time varies from one second to the next. So its two parts are measured directly, and
the comparison with the program alone shows only that nothing large has been left out.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from bench.launched import error_of, new_profiles
from bench.launched.loads import SERVICES, Load, Service
from bench.stats import added_percents, print_table, with_interval
from harness import processes, programs
from harness.launcher import command_for, options_for
from harness.profiled import Profile
from harness.stock.stacks import completeness, stacks
from harness.stock.stage import Stage, stage

INTERVAL_S = 10
LATER_INTERVALS = 3
PAIRS = 3
SAMPLES = 500


def sample_costs_s(seen: Profile) -> list[float]:
    """What a sample of 32 frames adds to a tick, the kernel's part included, with cold caches."""
    program = programs.build("sampling_cost.c", flags=["-O2"], libraries=[])
    run = programs.run([*command_for(seen.server.url, seen.service), program, "cold", SAMPLES], {})
    assert run.status == 0, run.stderr
    assert seen.under("descend;vary") > 0.95 * seen.hosts_cpu_s() * 1e9
    gaps_s: dict[str, list[float]] = {"sample": [], "tick": []}
    for kind, ns in map(str.split, run.stdout.splitlines()):
        gaps_s[kind].append(int(ns) / 1e9)
    # At 100 ticks a second, every one has a sample.
    tick_s = statistics.median(gaps_s["tick"] or [0])
    return [gap_s - tick_s for gap_s in gaps_s["sample"]]


@dataclass
class Running:
    stage: Stage
    load: Load

    def clocks_s(self) -> tuple[float, float]:
        """The program's with its children's, and the launcher's with the collector's."""
        pid = self.stage.pid
        if not self.stage.launcher:
            return processes.family_cpu_s(pid), 0
        host = processes.child_running(pid, self.stage.executable)
        return processes.family_cpu_s(host), processes.family_cpu_s(pid, without=host)

    def work(self, seconds: int) -> tuple[float, float]:
        """The same two, for each request."""
        before, requests, after = self.clocks_s(), self.load(seconds), self.clocks_s()
        return (after[0] - before[0]) / requests, (after[1] - before[1]) / requests


def take_turns(service: Service, seen: Profile) -> list[float]:
    """Both are fresh, since a server's costs change as it ages."""
    with (
        stage(1, options_for(seen.server.url, seen.service)) as profiled,
        stage(1) as bare,
        service(profiled) as load,
        service(bare) as bare_load,
    ):
        sides = [Running(profiled, load), Running(bare, bare_load)]
        costs_s: list[list[float]] = [[], []]
        load(1)
        bare_load(1)
        for side in (0, 1, 1, 0, 0, 1):
            costs_s[side].append(sum(sides[side].work(1)))
    return added_percents(*costs_s)


def measure(service: Service, profile: Callable[[], Profile], sample_s: float) -> list[str]:
    seen = profile()
    with stage(INTERVAL_S, options_for(seen.server.url, seen.service)) as profiled:
        with service(profiled) as load:
            launched = Running(profiled, load)
            load(1)
            spans = [launched.work(INTERVAL_S) for _ in range(1 + LATER_INTERVALS)]
            kernels_s = launched.clocks_s()[0]
        whole = completeness(stacks(seen, "cpu"), profiled.executable).share
    assert profiled.status == 0, profiled.stderr
    assert whole > 0.98, whole
    first, *later = (100 * outside_s / hosts_s for hosts_s, outside_s in spans)
    in_host = 100 * sample_s * seen.listing()["health"]["cpu_samples"] / kernels_s
    end_to_end = [percent for _ in range(PAIRS) for percent in take_turns(service, profile())]
    return [
        f"{first:.2f}%",
        with_interval(later, 2, "%"),
        f"{in_host:.2f}%",
        with_interval([each + in_host for each in later], 2, "%"),
        with_interval(end_to_end, 1, "%"),
        f"{error_of(seen.hosts_cpu_s(), kernels_s)}, {whole:.2%}",
    ]


def run() -> None:
    with new_profiles() as profile:
        costs_s = sample_costs_s(profile())
        print(f"A sample takes the host {with_interval([s * 1e6 for s in costs_s], 1, ' µs')}.\n", flush=True)
        rows = [
            [name, *measure(service, profile, statistics.median(costs_s)), "0.5% or less"]
            for name, service in SERVICES.items()
        ]
    header = ["Program", "Collector, first interval", "Collector, later", "Samples", "**Those two**"]
    print_table([*header, "Against the program alone", "Profile's total, and whole stacks", "Target"], rows)
