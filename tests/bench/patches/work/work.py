"""JSON, sorting, regular expressions and exceptions, for as many rounds as the argument says."""

import json
import re
import sys


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work(seed: int) -> int:
    orders = [{"id": i * seed, "name": f"item-{i * 7919 % 1000}", "price": i / 7} for i in range(5_000)]
    text = json.dumps(sorted(orders, key=lambda order: str(order["name"])))
    try:
        return int(text)
    except ValueError:
        return len(json.loads(text)) + len(re.findall(r"item-(\d*7)\b", text)) + fibonacci(21)


print(sum(work(seed) for seed in range(int(sys.argv[1]))))
