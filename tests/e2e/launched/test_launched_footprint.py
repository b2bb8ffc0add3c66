"""A launched host has the recorder in it, and nothing else."""

import os

from harness import processes
from harness.profiled import wait_until
from harness.stepped import stepped_host


def footprint(host):
    for step, number in [("work_ms", 30), ("add_idle_threads", 2), ("fork_and_exit", 2)]:
        host.step(step, number)
    return len(os.listdir(f"/proc/{host.pid}/task")), sorted(os.listdir(f"/proc/{host.pid}/fd"))


def libraries(host):
    return {line.rsplit("/", 1)[1].split(".")[0] for line in processes.mappings(host.pid) if ".so" in line}


def test_no_thread_no_descriptor_and_no_libcurl_even_after_uploads(launched, mode):
    seen = launched.seen
    with stepped_host(None) as alone, stepped_host(seen, mode, EMBERLINE_INTERVAL="20ms") as host:
        wait_until(lambda: seen.listing() and seen.listing()["uploads"] > 2, "there have been uploads")
        assert footprint(host) == footprint(alone) == (3, ["0", "1", "2"])
        added = libraries(host) - libraries(alone)
    assert "libemberline" in added
    assert added <= {"libemberline", "libprotobuf-c", "libzstd"}
    assert host.said == []
    assert seen.under("work_ms") > 0
