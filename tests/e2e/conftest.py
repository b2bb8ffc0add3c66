import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.server import Server


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    """A running server with an empty database."""
    with Server(tmp_path / "emberline.db") as running:
        yield running


@pytest.fixture(scope="session")
def corpus() -> Path:
    """Real profiles from other projects, which are under their own licences and so not in this one."""
    if "EMBERLINE_CORPUS" not in os.environ:
        pytest.skip(
            "set EMBERLINE_CORPUS to a folder of real profiles, with art, folded, perf and pprof in it"
        )
    return Path(os.environ["EMBERLINE_CORPUS"])
