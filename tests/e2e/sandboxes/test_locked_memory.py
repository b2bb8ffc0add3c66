"""A launched host that calls mlockall under a limit, which is for its own memory alone."""

import errno
import resource
import shutil

import pytest

from harness import programs
from harness.launcher import UNPRIVILEGED

LARGEST_KIB = 8192

pytestmark = pytest.mark.skipif(
    0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < LARGEST_KIB * 1024, reason="needs to lock 8 MiB"
)


@pytest.mark.parametrize(("limit_kib", "status"), [(1024, errno.ENOMEM), (4096, 0), (LARGEST_KIB, 0)])
def test_it_locks_what_it_would_alone(stage, limit_kib, status):
    host = shutil.copy(programs.build("hosts/locks_memory.c", flags=["-O2"], libraries=[]), stage.folder)
    alone = stage.run(host, limit_kib, **UNPRIVILEGED)
    launched = stage.run(*stage.launcher, host, limit_kib, **UNPRIVILEGED)
    assert (alone.returncode, launched.returncode) == (status, status), launched
    if status == 0:
        assert int(launched.stdout) == pytest.approx(int(alone.stdout), abs=128)
        assert stage.seen.under("main;busy") > 0
