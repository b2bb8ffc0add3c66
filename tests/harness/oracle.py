"""What tests/programs/counting_hooks.c has counted."""

import subprocess
from collections import Counter
from pathlib import Path


def counted_by_hook(program: Path, stderr: str) -> Counter[str]:
    listing = subprocess.check_output(["nm", "--defined-only", program], text=True)
    names = {int(address, 16): name for address, _, name in map(str.split, listing.splitlines())}
    counts: Counter[str] = Counter()
    for address, count in (line.split() for line in stderr.splitlines() if line.startswith("0x")):
        counts[names[int(address, 16)].split(".")[0]] += int(count)
    return counts
