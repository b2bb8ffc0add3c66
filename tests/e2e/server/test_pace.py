"""Each service's interval, and until when it is live."""

import time

import pytest

from harness.pprof import Pprof
from harness.upload import Upload

T0 = 1_700_006_400  # A rollup of three hours starts here.


def agent(*spans):
    return [("agent", start, length) for start, length in spans]


def files(*starts, length=0):
    return [("file", start, length) for start in starts]


def every(seconds, count, start=0):
    return range(start, start + count * seconds, seconds)


STEADY = agent(*[(start, 10) for start in every(10, 6)])
# The uploads; and in seconds the interval, and the end of the last upload that counts.
CASES = {
    "steady": (STEADY, (10, 60)),
    "the first of two minutes": (agent((0, 120)), (120, 120)),
    "a short last one": (STEADY + agent((60, 2)), (10, 62)),
    "merged in an outage": (STEADY + agent((60, 80)), (10, 140)),
    "a fleet": (agent(*[(start, 120) for start in every(6, 30)]), (120, 294)),
    "a new interval": (STEADY + agent(*[(start, 60) for start in every(60, 12, 60)]), (60, 780)),
    "a part of each minute": (agent(*[(start, 14) for start in every(60, 5)]), (60, 254)),
    "a run every half hour": (agent(*[(start, 10) for start in every(1800, 5)]), (10, 7210)),
    "one file": (files(0), None),
    "a file with a span": (files(0, length=30), None),
    "files of one command": (files(*every(1, 8)), None),
    "files now and then": (files(0, 20, 95, 400, 430, length=30), None),
    "a file every five minutes": (files(*every(300, 5), length=30), (300, 1230)),
    "from two hosts": (files(*every(300, 5), *every(300, 5, 12), length=30), (288, 1242)),
    "files after the agent has gone": (STEADY + files(3000, 3001), (10, 60)),
    "rolled up, of an agent": (agent(*[(start, 120) for start in every(120, 90)]), (120, 10_800)),
    "rolled up, of regular files": (files(*every(900, 12), length=30), (900, 9930)),
    "rolled up, of other files": (files(0, 100, 700, 3000, 3500, length=30), None),
}


def send(server, service, kind, start, length):
    if kind == "file":
        body = Pprof("cpu/nanoseconds").sample("main", 1).encode()
        server.post(body, service=service, from_=T0 + start, until=T0 + start + length if length else None)
    else:
        upload = Upload(service, T0 + start, length)
        upload.series().metric("cpu", {"main": 1})
        server.post(upload.encode())


def test_a_service_is_live_for_two_of_its_intervals_and_a_file_is_not(server):
    def paces(**params):
        services = server.get("services", **params)["services"]
        return {s["name"]: (s["interval_ms"] / 1000, s["live_until_ms"] / 1000) for s in services}

    for name, (uploads, _) in CASES.items():
        for upload in uploads:
            send(server, name, *upload)
    want = {
        name: (pace[0], T0 + pace[1] + 2 * pace[0] + 30) if pace else (0, 0)
        for name, (_, pace) in CASES.items()
    }
    # No rollup of three hours lies within this range.
    assert paces(until=T0 + 10_799) == want
    server.await_rollups()
    assert paces() == want


@pytest.mark.parametrize(
    ("starts", "interval", "until"),
    [
        (every(2, 120), 2, 299),
        ([start for start in every(2, 120) if not 20 <= start % 60 < 36], 2, 299),
        (every(10, 120), 10, 3599),
    ],
    ids=["of a minute", "not filled evenly", "of five minutes"],
)
def test_the_time_between_rollups_is_not_an_interval(server, starts, interval, until):
    for start in starts:
        upload = Upload("s", T0 + start, interval)
        # The narrowest rollups are made only of many series.
        for thread in range(10):
            upload.series(thread=f"t{thread}").metric("cpu", {"main": 1})
        server.post(upload.encode())
    server.await_rollups()
    # No wider rollup lies within this range.
    (service,) = server.get("services", until=T0 + until)["services"]
    assert service["interval_ms"] == 1000 * interval
    assert service["live_until_ms"] == 1000 * (T0 + starts[-1] + 3 * interval + 30)


def test_a_reply_says_what_time_the_server_has(server):
    before = time.time()
    sent_ms = int(server.request("GET", "/api/v1/services").headers["Emberline-Sent"])
    assert before - 0.001 <= sent_ms / 1000 <= time.time()
