import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

from bench import (
    arguments,
    attach,
    calls,
    compare,
    fibers,
    fleet,
    heap,
    ingest,
    outside,
    page,
    pgo,
    pprof,
    programs,
    sampling,
    sleds,
    stock,
    stress,
    values,
)
from bench.launched import counting, demo, idle, lifetimes, limits, memory, services
from bench.patches import auto, pinned, safety

BENCHMARKS: dict[str, Callable[[], None]] = {
    "calls": calls.run,
    "fibers": fibers.run,
    "programs": programs.run,
    "sampling": sampling.run,
    "outside": outside.run,
    "services": services.run,
    "demo": demo.run,
    "counting": counting.run,
    "forks": lifetimes.run_forks,
    "threads": lifetimes.run_threads,
    "idle": idle.run,
    "limits": limits.run,
    "memory": memory.run,
    "values": values.run,
    "arguments": arguments.run,
    "heap": heap.run,
    "auto": auto.run,
    "percentiles": auto.run_latency,
    "pinned": pinned.run,
    "patching": safety.run,
    "sleds": sleds.run,
    "pgo": pgo.run,
    "compare": compare.run,
    "page": page.run,
    "ingest": ingest.run,
    "pprof": pprof.run,
    "stock": stock.run,
    "stress": stress.run,
    "attach": attach.run,
    "fleet": lambda: fleet.run(fleet.parse([])),
}


def main(names: list[str]) -> int:
    if "fleet" in names:
        # What follows it is its own parts and options.
        end = names.index("fleet") + 1
        names, options = names[:end], fleet.parse(names[end:])
        BENCHMARKS["fleet"] = lambda: fleet.run(options)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        print(f"no benchmark is called {unknown[0]}; there are {', '.join(BENCHMARKS)}", file=sys.stderr)
        return 2
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores")
    for name in names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        BENCHMARKS[name]()
    return 0


sys.exit(main(sys.argv[1:]))
