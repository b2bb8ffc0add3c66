from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.server import Server


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    """A running server with an empty database."""
    with Server(tmp_path / "emberline.db") as running:
        yield running
