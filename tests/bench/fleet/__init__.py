"""A fleet on one server: `./dev bench fleet --help`. docs/benchmarks.md gives the method."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.fleet import agents, crashes, peers, program, ranges, stores
from bench.fleet.client import Address, ServerError

PARTS = {
    "peers": peers.run,
    "ranges": ranges.run,
    "agents": agents.run,
    "crashes": crashes.run,
    "stores": stores.run,
}

SIZES = [
    ("instances", 100, "peers, ranges, stores: instances of the service"),
    ("hours", 0.5, "peers: hours of history; 25 gives flame graphs of a day"),
    ("interval", 10, "peers: seconds between an instance's uploads"),
    ("days", 30, "ranges, stores: days of history"),
    ("samples", 600, "peers, ranges, stores: samples in the average upload"),
    ("queries", 6, "peers, ranges, stores: how often each flame graph is repeated"),
    ("connections", 100, "peers, ranges, stores: uploads in flight, except to Parca"),
    ("load-minutes", 60.0, "peers, ranges, stores: how long a server may take to load"),
    ("agents", 10_000, "agents: how many"),
    ("store-agents", 3000, "stores: how many agents"),
    ("seconds", 300, "agents, stores: how long they upload"),
    ("paths", 500, "agents, stores: call paths in an upload"),
    ("kills", 200, "crashes: how many"),
]


def positive(kind: type[int] | type[float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise ValueError(text)
        return kind(text)

    return positive_number


def loopback(url: str) -> Address:
    try:
        return Address.parse(url)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench fleet", allow_abbrev=False)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    for peer in ("pyroscope", "parca"):
        parser.add_argument(f"--{peer}", type=loopback, metavar="URL", help="a new, empty server on loopback")
        parser.add_argument(f"--{peer}-pid", type=int, metavar="PID", help="its process")
        parser.add_argument(f"--{peer}-data", type=Path, metavar="DIR", help="the folder with all its data")
    for name, default, text in SIZES:
        kind = positive(float if isinstance(default, float) else int)
        parser.add_argument(
            f"--{name}", type=kind, default=default, metavar="N", help=f"{text} ({default:g})"
        )
    text = "made-up stacks to add to the real ones, for a fifth of the samples (0)"
    parser.add_argument("--rare-stacks", type=int, default=0, metavar="N", help=text)
    parser.add_argument("--seed", type=int, default=1, metavar="N")

    options = parser.parse_intermixed_args(arguments)
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}; there are {', '.join(PARTS)}")
    if options.hours * 3600 < 2 * options.interval:
        parser.error("--hours must hold at least two intervals")
    for peer in ("pyroscope", "parca"):
        url, pid, data = (getattr(options, peer + end) for end in ("", "_pid", "_data"))
        if (url or pid or data) and not (url and Path(f"/proc/{pid}").exists() and data and data.is_dir()):
            parser.error(
                f"--{peer} goes with a running process in --{peer}-pid and a folder in --{peer}-data"
            )
    return options


def run(options: argparse.Namespace) -> None:
    """Exits with 1 if anything was refused, lost or wrong. A missed target is only reported."""
    real = program.load(options.rare_stacks)
    failed = []
    for part in options.parts or PARTS:
        print(f"### {part}\n", flush=True)
        try:
            if not PARTS[part](real, options):
                failed.append(part)
        except ServerError as error:
            print(f"FAILED: {error}\n", flush=True)
            failed.append(part)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")
