"""The cost of starting and ending a process or a thread. A host alone and a launched one take turns."""

import statistics

from bench.launched import error_of, new_profiles
from bench.stats import print_table, ratios, with_interval
from harness import processes
from harness.modes import CALLS, SAMPLE, Mode
from harness.profiled import Profile
from harness.stepped import stepped_host

ROUNDS = 41
HEADER = ["CPU alone", "In the host", "Outside", "**CPU ÷ alone**", "Elapsed ÷ alone", "Profile's total"]


def measure(seen: Profile, step: str, count: int, mode: Mode = SAMPLE) -> list[str]:
    with stepped_host(None) as alone, stepped_host(seen, mode) as launched:
        start_s = processes.own_cpu_s(launched.pid) + launched.outside_cpu_s()
        pairs = [(alone.step(step, count), launched.step(step, count)) for _ in range(ROUNDS)]
        total_s = launched.finish()
    before, after = ([pair[side].cpu_s for pair in pairs] for side in (0, 1))
    # The collector works in bursts, which a median would leave out. So each round gets an equal part.
    outside_s = (total_s - start_s - sum(after)) / ROUNDS
    if mode is CALLS:
        assert seen.functions()["do_nothing"] == ROUNDS * count
    return [
        *(f"{s / count * 1e6:.1f} µs" for s in (*map(statistics.median, (before, after)), outside_s)),
        with_interval(ratios([s + outside_s for s in after], before), 2),
        with_interval([ours.elapsed_s / bare.elapsed_s for bare, ours in pairs], 2),
        error_of(seen.hosts_cpu_s(), sum(after)),
    ]


def run_forks() -> None:
    with new_profiles() as profile:
        rows = [
            ["`fork`, `_exit`", *measure(profile(), "fork_and_quit", 200), "2 or less"],
            ["`fork`, `exit`", *measure(profile(), "fork_and_exit", 200), "2 or less"],
            ["`fork`, `exec` of `true`", *measure(profile(), "fork_and_exec", 40), ""],
        ]
    print_table(["A child", *HEADER, "Target"], rows)


def run_threads() -> None:
    with new_profiles() as profile:
        rows = [
            ["Create and join", *measure(profile(), "create_and_join", 1500), "1.3 or less"],
            ["The same, instrumented", *measure(profile(), "create_and_join", 1500, CALLS), ""],
        ]
    print_table(["A thread", *HEADER, "Target"], rows)
