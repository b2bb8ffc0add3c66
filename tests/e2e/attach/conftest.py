from contextlib import ExitStack

import pytest
from attach_driver import Attacher


@pytest.fixture
def attacher(server):
    with ExitStack() as cleanup:
        yield Attacher(server, cleanup)
