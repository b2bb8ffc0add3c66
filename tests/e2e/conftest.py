import contextlib
import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import clickhouse
from harness.server import Server


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--store", choices=["sqlite", "clickhouse", "chdb"], default="sqlite", help="where servers keep data"
    )
    parser.addoption("--firefox", action="store_true", help="open the page in Firefox, not in Chromium")


def pytest_configure() -> None:
    # Some distributions name a public server there.
    for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
        del os.environ[name]
    # A shell's background job ignores these, and hosts would inherit that. A handler is not inherited.
    for number in signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, signal.default_int_handler)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("store") != "sqlite":
        items[:] = [item for item in items if not item.get_closest_marker("sqlite")]


@pytest.fixture(scope="session", autouse=True)
def _store(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    start = {"clickhouse": clickhouse.single_node, "chdb": clickhouse.embedded}.get(
        request.config.getoption("store")
    )
    with start(tmp_path_factory.mktemp("store") / "node") if start else contextlib.nullcontext() as endpoint:
        Server.default_clickhouse = endpoint
        yield


@pytest.fixture(autouse=True)
def _spool(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Open to all, as /tmp is, for the hosts that change their user."""
    with tempfile.TemporaryDirectory(prefix="spools-", ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o1777)
        monkeypatch.setenv("EMBERLINE_SPOOL", folder)
        yield


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    """A running server with an empty database."""
    with Server(tmp_path / "emberline.db") as running:
        yield running
    # A node with hundreds of tables is slow to merge any.
    if running.clickhouse and not running.clickhouse.cluster:
        running.sql(f"DROP DATABASE {running.database}")


@pytest.fixture(scope="session")
def corpus() -> Path:
    """Real profiles from other projects, which are under their own licences and so not in this one."""
    if "EMBERLINE_CORPUS" not in os.environ:
        pytest.skip(
            "set EMBERLINE_CORPUS to a folder of real profiles, with art, folded, perf and pprof in it"
        )
    return Path(os.environ["EMBERLINE_CORPUS"])
