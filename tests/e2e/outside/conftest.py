import os

import pytest
from outside_driver import PARANOIA, Outside

from harness.launcher import install, open_folder
from harness.programs import sanitizers


@pytest.fixture(scope="session")
def emberline():
    with open_folder() as prefix:
        yield install(prefix)


@pytest.fixture
def outside(server, emberline):
    if sanitizers():
        pytest.skip("a sanitized agent cannot be preloaded")
    if PARANOIA is None or (PARANOIA > 2 and os.geteuid() != 0):
        pytest.skip("the kernel does not allow perf_event_open")
    with open_folder() as folder:
        yield Outside(server, emberline, folder)
