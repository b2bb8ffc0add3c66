"""A timeline's process time turns its points into those of one process, however the fleet's size changes."""

import pytest

from harness.server import Server
from harness.upload import Upload

T0 = 614 * 32 * 24 * 3600


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    """Hosts join out of step with each other. Each has two threads of 3 calls a second, and 1000 bytes."""
    with Server(tmp_path_factory.mktemp("growing") / "emberline.db") as server:
        for host, first_s in enumerate([0, 207, 433]):
            for start_s in range(first_s, 900, 20):
                upload = Upload("s", T0 + start_s, 20, labels={"host": f"h{host}"})
                heap = upload.series().metric("inuse_space", {"main": 1000}, "bytes")
                heap.message.metrics[0].is_gauge = True
                for thread in "ab":
                    upload.series(thread=thread).metric("calls", {"main": 60})
                server.post(upload.encode())
        server.await_rollups()
        yield server


@pytest.mark.parametrize("params", [{"step": "15s", "from_": T0 + 450}, {"step": "5m"}])
def test_each_process_is_alike(growing, params):
    def steps(metric):
        reply = growing.get("timeline", metric=metric, process_time=1, **params)
        times = {step["time_ms"]: step for step in reply["process_time"]}
        return [(value, times[ms]) for ms, value in reply["series"][0]["points"]]

    assert {round(value / time["process_ns"] * 1e9, 1) for value, time in steps("calls")} == {6}
    assert {round(value / time["processes"]) for value, time in steps("inuse_space")} == {1000}
