"""Wrong clocks, dates in the future or far in the past, and files with none."""

import http.client
import os
import signal
import time

import pytest
from stored import NO_ROLLUPS, altered_copy, store_in_the_future

from harness.upload import Upload

YEAR = 365 * 86400
NOW = int(time.time())


def made(start, service="s"):
    upload = Upload(service, start)
    upload.series().metric("calls", {"main": 1})
    return upload.encode()


def send(server, body, clock_ahead, query=""):
    sent = {"Emberline-Sent": str(int((time.time() + clock_ahead) * 1000))}
    reply = server.request("POST", f"/api/v1/profiles{query}", body, sent)
    assert reply.status == 200, reply.text
    return reply.json()


def start_of(server, **params):
    return server.get("services", **params)["services"][0]["from_ms"] / 1000


@pytest.mark.parametrize("ahead", [YEAR, 600, -600, -50 * YEAR])
def test_a_wrong_clock_is_corrected_and_a_backlog_keeps_its_age(server, ahead):
    receipt = send(server, made(NOW + ahead - 7200), ahead)
    assert start_of(server) == pytest.approx(NOW - 7200, abs=20)
    assert ("ahead of" if ahead > 0 else "behind") in receipt["warnings"][0]


def test_a_right_clock_and_a_given_date_are_left_alone(server):
    assert send(server, made(NOW - 7200), 0)["warnings"] == []
    send(server, made(NOW + YEAR, "given"), YEAR, f"?from={NOW - 60}")
    assert (start_of(server, service="s"), start_of(server, service="given")) == (NOW - 7200, NOW - 60)


@pytest.mark.parametrize("attempts", [(-600, -900, 0), (0, -600, -900)])
def test_a_retry_counts_once_however_its_correction_differs(server, attempts):
    body = made(NOW - 3600)
    assert [send(server, body, ahead)["duplicate"] for ahead in attempts] == [False, True, True]
    assert server.get("top")["total"] == 1


def test_a_frozen_server_does_not_take_its_delay_for_the_senders_clock(server):
    """The sender's clock is behind by just under what would be corrected."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.connect()
    os.kill(server.pid, signal.SIGSTOP)
    try:
        sent = {"Emberline-Sent": str(int(time.time() * 1000) - 28_500)}
        connection.request("POST", "/api/v1/profiles", made(NOW - 100), sent)
        time.sleep(2)
    finally:
        os.kill(server.pid, signal.SIGCONT)
    assert connection.getresponse().status == 200
    assert start_of(server) == NOW - 100


def test_the_future_is_refused_by_every_route(server, refusal):
    for body, params in [
        (made(NOW + YEAR), {}),
        (b"f 1\n", {"from_": "now+2h"}),
        (b"f 1\n", {"from_": "now", "until": "now+2h"}),
    ]:
        error = refusal(server.post, body, service="s", **params)
        assert (error.status, error.code, "from the future" in error.message) == (400, "too_new", True)
    pushed = server.request("POST", f"/ingest?name=s&from={NOW + YEAR}", b"f 1\n")
    assert (pushed.status, "from the future" in pushed.text) == (400, True)
    assert server.get("services")["services"] == []
    server.post(made(NOW + YEAR), until="now")
    server.post(made(NOW + 600))


def test_a_shift_keeps_files_apart_and_each_counts_once(server, refusal):
    bodies = [made(NOW + YEAR - age) for age in (100, 90)]
    assert "shift=" in refusal(server.post, bodies[0]).message
    assert [server.post(body, shift="-365d")["duplicate"] for body in bodies * 2] == [
        False,
        False,
        True,
        True,
    ]
    server.post(made(NOW - YEAR - 80), shift="+365d")
    points = server.get("timeline", step="1s")["series"][0]["points"]
    assert [ms for ms, _ in points] == [(NOW - age) * 1000 for age in range(100, 70, -1)]
    assert [sum(value for _, value in points[first : first + 10]) for first in (0, 10, 20)] == [1, 1, 1]


def test_a_bad_send_time_is_refused(server):
    reply = server.request("POST", "/api/v1/profiles", made(NOW), {"Emberline-Sent": "noon"})
    assert (reply.status, "Emberline-Sent" in reply.text) == (400, True)


def test_an_undated_files_span_ends_now(server):
    two_hours = b"app 1 100.000: 1 cycles:\n\t1 f (app)\n\napp 1 7300.000: 1 cycles:\n\t1 f (app)\n"
    before = time.time()
    server.post(two_hours, service="s")
    (service,) = server.get("services")["services"]
    assert service["until_ms"] - service["from_ms"] == 7_200_000
    assert before - 0.01 <= service["until_ms"] / 1000 <= time.time() + 0.01


def test_a_key_makes_a_retry_of_an_undated_file_count_once(server):
    def is_duplicate(key, query="", body=b"f 1\n"):
        reply = server.request("POST", f"/api/v1/profiles?service=s{query}", body, {"Idempotency-Key": key})
        return reply.json()["duplicate"]

    assert [is_duplicate(key) for key in "aab"] == [False, True, False]
    assert [is_duplicate("c", "&from=now") for _ in range(2)] == [False, True]
    assert not is_duplicate("a", body=b"g 1\n")
    assert server.folded("s", "samples") == {"f": 3, "g": 1}


@pytest.mark.parametrize(
    ("others", "is_stray"),
    [
        ([1000], True),
        ([1000, NOW - 2 * YEAR], True),
        ([NOW - 20 * 86400], False),
        ([NOW - YEAR + 86400 * day for day in range(3)], False),
    ],
)
def test_a_stray_date_counts_but_does_not_set_the_range(server, others, is_stray):
    usual = [NOW - 3 * 86400 + 10 * i for i in range(6)]
    for start in usual + others:
        server.post(made(start))
    first = usual[0] if is_stray else min(others)
    for reply in (server.get("services")["services"][0], server.get("timeline")):
        assert (reply["from_ms"], reply["until_ms"]) == (first * 1000, (usual[-1] + 10) * 1000)
        assert reply["all_from_ms"] == min(others) * 1000
    timeline = server.get("timeline")
    assert (timeline["step_ms"] == 10_000) == is_stray
    assert sum(value for _, value in timeline["series"][0]["points"]) == len(usual + others)
    assert server.get("timeline", from_=0)["from_ms"] == 0


def test_rollups_give_the_same_range(server):
    for start in [1000, *range(NOW - 100 * 86400, NOW - 99 * 86400, 1800)]:
        server.post(made(start))
    server.await_rollups()
    with altered_copy(server, NO_ROLLUPS) as copy:
        assert copy.get("services") == server.get("services")
    assert start_of(server) == NOW - 100 * 86400


def test_a_future_date_that_is_already_stored_does_not_set_the_range(server):
    server.post(made(NOW - 60))
    store_in_the_future(server, [made(NOW + YEAR)])
    server.start()
    timeline = server.get("timeline")
    assert (timeline["until_ms"], timeline["total"]) == ((NOW - 50) * 1000, 2)
