import pytest
from launched_driver import Launched

from harness.modes import CALLS, SAMPLE
from harness.programs import sanitizers


@pytest.fixture(params=[CALLS, SAMPLE], ids=lambda mode: mode.name)
def mode(request):
    return request.param


@pytest.fixture
def launched(server):
    if sanitizers():
        pytest.skip("a sanitized agent cannot be preloaded")
    return Launched(server)
