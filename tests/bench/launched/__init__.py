"""What `emberline run` costs a host, at its default settings and with the collector's CPU time included."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.profiled import Profile
from harness.server import Server


@contextmanager
def new_profiles() -> Iterator[Callable[[], Profile]]:
    """Runs a server, and gives a function that names another service on it."""
    numbers = itertools.count()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        yield lambda: Profile(server, f"run-{next(numbers)}")


def error_of(measured: float, true: float, most: float = 0.05) -> str:
    """A cost means nothing unless the profile was right."""
    assert abs(measured / true - 1) <= most, f"the profile has {measured:.4g} in the place of {true:.4g}"
    return f"{measured / true - 1:+.1%}"
