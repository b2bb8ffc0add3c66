"""Writes samples as perf script prints them, with any choice of fields."""

import random
from collections import Counter

COMMANDS = ["t", "dd", "DOM Worker", "[ET_NET 0]", "worker 2", "kworker/0:1", "sshd: me", "größe", ":123"]
SYMBOLS = [
    "main",
    "add",
    "std::function<int (int, int)>::operator()",
    "f(int)",
    "operator+",
    "JS:a b.js:3",
    "λ",
]
MODULES = ["/bin/app", "[kernel.kallsyms]", "/opt/my app (old)/lib.so (deleted)"]


def random_script(rng: random.Random) -> tuple[str, dict[str, Counter[str]]]:
    """The text, and for each metric the value of each path."""
    has = {
        field: rng.random() < 0.5 for field in ["pid", "cpu", "time", "period", "offset", "stack", "source"]
    }
    text, expected = "", {"cycles": Counter[str](), "page-faults": Counter[str]()}
    for index in range(rng.randint(2, 30)):
        command, event = rng.choice(COMMANDS), ["cycles:ppp", "page-faults"][index % 2]
        period = rng.randint(1, 10 ** rng.randint(1, 12)) if has["period"] else 1
        symbols = rng.choices(SYMBOLS, k=rng.randint(0, 5) if has["stack"] else 1)
        expected[event.split(":")[0]][";".join([command, *symbols])] += period

        text += f"{command} " if has["stack"] else f"{command:>16} "
        text += f"{77:5}/{78:<5} " if has["pid"] else f"{rng.choice([7, 1234567]):5} "
        text += (
            "[003] " * has["cpu"]
            + f"{100 + index / 8:12.6f}: " * has["time"]
            + f"{period:10} " * has["period"]
        )
        text += f"{event:>11}: " + "\n" * has["stack"]
        for symbol in reversed(symbols):
            text += "\t" if has["stack"] else " "
            text += f"{rng.getrandbits(rng.choice([12, 64])):16x} {symbol}{'+0x1f' * has['offset']}"
            text += f" ({rng.choice(MODULES)})\n" + rng.choice(["  a.c:7\n", "  app[1f]\n"]) * has["source"]
        text += "\n" * has["stack"]
    return text, expected
