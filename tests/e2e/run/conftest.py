import socket
import subprocess
from contextlib import ExitStack

import pytest
from run_driver import Launcher

from harness.launcher import install, open_folder
from harness.server import Server


@pytest.fixture(scope="session")
def inert_agent(tmp_path_factory):
    """A library that does nothing, for tests of the launcher alone."""
    library = tmp_path_factory.mktemp("inert") / "inert.so"
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    return library


@pytest.fixture(scope="session")
def emberline(inert_agent):
    with open_folder() as prefix:
        yield install(prefix, inert_agent)


@pytest.fixture(scope="session")
def quiet_server(tmp_path_factory):
    """For tests that store nothing."""
    with Server(tmp_path_factory.mktemp("quiet") / "emberline.db") as running:
        yield running


@pytest.fixture
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def launcher(emberline, quiet_server):
    with ExitStack() as cleanup:
        yield Launcher(emberline, quiet_server.url, cleanup.enter_context(open_folder()), cleanup)


@pytest.fixture
def real_launcher(server):
    """With the real agent, in a folder that any user can reach."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(open_folder())
        yield Launcher(install(folder), server.url, folder, cleanup)
