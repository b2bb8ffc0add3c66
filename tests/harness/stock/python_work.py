"""python_work.py [SECONDS]: a mixed load for the system's Python. Prints what one round of it comes to.

With no argument it works for as many seconds as each line of its input says, and prints the rounds done.
"""

import hashlib
import json
import re
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work(seed: int) -> str:
    orders = [{"id": i * seed, "name": f"item-{i * 7919 % 1000}", "price": i / 7} for i in range(10_000)]
    text = json.dumps(sorted(orders, key=lambda order: str(order["name"])))
    found = re.findall(r"item-(\d*7)\b", text)
    summary = repr((len(json.loads(text)), found, fibonacci(24)))
    return hashlib.sha256(zlib.compress(text.encode()) + summary.encode()).hexdigest()


def work_for(seconds: float) -> list[str]:
    deadline = time.monotonic() + seconds
    results: list[str] = []
    with ThreadPoolExecutor(2) as pool:
        while not results or time.monotonic() < deadline:
            results.extend(pool.map(work, range(1, 5)))
    return results


def main() -> None:
    if len(sys.argv) > 1:
        subprocess.run(["sort"], input="\n".join(set(work_for(float(sys.argv[1])))), text=True, check=True)
    else:
        for line in sys.stdin:
            print(len(work_for(float(line))), flush=True)


if __name__ == "__main__":
    main()
