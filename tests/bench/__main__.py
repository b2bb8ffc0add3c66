import os
import platform
import re
import sys
from pathlib import Path

from bench import calls, ingest, pprof, programs, sampling, stock, stress

BENCHMARKS = {
    "calls": calls.run,
    "programs": programs.run,
    "sampling": sampling.run,
    "ingest": ingest.run,
    "pprof": pprof.run,
    "stock": stock.run,
    "stress": stress.run,
}


def main(names: list[str]) -> int:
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
