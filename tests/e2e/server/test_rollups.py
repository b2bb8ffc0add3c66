"""Rollups give the answers that their uploads would, through everything that can happen to either.

test_queries_against_naive_merge.py holds them to plain Python, and plan_test.c checks which of them a query
reads. Here the oracle is mostly a second server, on a copy of the file that has no rollups.
"""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from debug_files import addresses_in, build_id, send
from stored import NO_ROLLUPS, NO_UPLOADS, altered_copy, count_vectors, rolled_levels, select, wait_for

from harness.pprof import Pprof
from harness.server import Server
from harness.upload import Upload

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR  # Where a rollup of every level starts.


def post_all(server, bodies, **params):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda body: server.post(body, **params), bodies))


def call(start_s, name="f", service="s", **labels):
    upload = Upload(service, start_s, labels=labels)
    upload.series().metric("calls", {f"main;{name}": 1})
    return upload.encode()


def a_day(service="s", first_s=T0):
    """Two hosts, for a minute of each of a day's hours."""
    return [
        call(first_s + hour * HOUR + second, f"f{hour}", service, host=f"h{second % 2}")
        for hour in range(24)
        for second in range(32 if hour < 2 else 2)
    ]


def drop_the_oldest(server, retention_h, first_s):
    """And then no more, though the clock strikes an hour."""
    for options in (["--retention", f"{retention_h}h"], []):
        server.stop()
        server.options = options
        server.start()
        wait_for(lambda: server.get("services", service="s")["services"][0]["from_ms"] > first_s * 1000)


# Waiting for rollups takes longer than anything else here. So the tests that only read share one database, in
# which each of these functions fills the service of its own name.
SERVICES = []


def fills_a_service(fill):
    SERVICES.append(fill)
    return fill


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A server that has the uploads and their rollups."""
    with Server(tmp_path_factory.mktemp("rollups") / "emberline.db") as server:
        for fill in SERVICES:
            fill(server, fill.__name__)
        server.await_rollups()
        yield server


@pytest.fixture(scope="module")
def plain(both):
    with altered_copy(both, NO_ROLLUPS) as server:
        yield server


@pytest.fixture(scope="module")
def rolled(both):
    with altered_copy(both, NO_UPLOADS) as server:
        yield server


@fills_a_service
def day(server, service):
    post_all(server, a_day(service))


def test_queries_read_no_upload_that_a_rollup_has(plain, rolled):
    whole = {"service": "day", "from_": T0, "until": T0 + 24 * HOUR}
    questions = [
        ("flamegraph", whole),
        ("flamegraph", whole | {"match": "host=h1"}),
        ("timeline", whole | {"step": "3h", "function": "f7"}),
        ("function", whole | {"name": "f1", "until": T0 + 2 * HOUR}),
        ("services", whole),
        ("labels", whole),
        ("labels/host", whole),
    ]
    assert plain.get("flamegraph", **whole)["total"] == 108
    for endpoint, params in questions:
        assert rolled.get(endpoint, **params) == plain.get(endpoint, **params)


@fills_a_service
def builds(server, service):
    for hour in range(48):
        labels = {"build": f"b{hour}", "pod": f"p{hour}", "env": "prod"}
        upload = Upload(service, T0 + hour * HOUR, labels=labels)
        upload.module("/usr/bin/app", bytes([hour] * 20))
        upload.frame("f", offset=hour, pc=2 * hour + 1)
        upload.series().metric("calls", {"f": 1})
        server.post(upload.encode())


def test_a_build_an_hour_is_no_more_to_read_than_one(both, rolled):
    assert count_vectors(both, level=7) == 1  # No other service has a second day.
    assert rolled.folded("builds", "calls", match="env=prod") == {"f": 48}
    assert rolled.folded("builds", "calls", match="build=b7") == {"f": 1}


@fills_a_service
def modules(server, service):
    for hour in range(3):
        for env, library in [("prod", "libjemalloc.so.2"), ("test", "libc.so.6")]:
            upload = Upload(service, T0 + hour * HOUR, labels={"env": env})
            upload.frame("malloc", "code", f"/lib/{library}")
            upload.series().metric("cpu", {"main;malloc": 1})
            server.post(upload.encode())


def test_a_functions_module_is_one_that_the_selection_has(plain, rolled):
    wanted = {"env=prod": "libjemalloc.so.2", "env=test": "libc.so.6", None: "libc.so.6"}
    for match, library in wanted.items():
        where = {"service": "modules", "match": match}
        for copy in (rolled, plain):
            assert copy.get("flamegraph", **where)["functions"]["module"] == ["app", library]
            assert copy.get("function", name="malloc", **where)["function"]["module"] == library


@fills_a_service
def losses(server, service):
    for second in range(40):
        upload = Upload(service, T0 + second, labels={"env": "prod" if second % 2 else "test"})
        if second % 2:
            upload.message.health.lost_values, upload.message.health.lost_timings = 7, 2
        for pool in "ab":
            upload.series(pool=pool).metric("calls", {"f": 1}).latency("f", [9]).values("n", "f", {1: 1})
        server.post(upload.encode())


def test_lost_values_and_timings_are_told_once_for_each_upload(both, plain, rolled):
    for copy in (rolled, plain):
        assert copy.get("values", service="losses")["lost_values"] == 140
        assert copy.get("latency", service="losses", function="f")["lost_timings"] == 40
    for endpoint, note in [("values", "lost 140 values"), ("latency", "lost 40 timings")]:
        params = {"service": "losses", "function": "f", "format": "text"}
        assert note in both.text(endpoint, **params)
        assert "lost" not in both.text(endpoint, **params, match="env=test")


@fills_a_service
def busy(server, service):
    gauge = Pprof("inuse_space/bytes", T0 - 30, 60)
    for number in range(200):
        gauge.sample("f", 2, labels={"job": f"j{number % 100}", "zone": f"z{number // 100}"})
    server.post(gauge.encode(), service=service)
    server.post(Pprof("inuse_space/bytes", T0 + 45, 60).sample("f", 100).encode(), service=service)


def test_a_busy_minute_has_one_of_its_own(rolled):
    assert rolled.get("top", service="busy", from_=T0, until=T0 + 60)["total"] == (400 * 30 + 100 * 15) / 45


@fills_a_service
def no_repeats(server, service):
    for hour in range(12):
        upload = Upload(service, T0 + hour * HOUR)
        upload.series().metric("calls", {f"f{hour}_{number}": 1 for number in range(200)})
        server.post(upload.encode())


def test_those_that_would_be_copies_are_not_made(both, rolled):
    totals = [copy.get("top", service="no_repeats")["total"] for copy in (both, rolled)]
    assert totals == [12 * 200, 0]


@fills_a_service
def one_long(server, service):
    for second in range(33):
        upload = Upload(service, T0 + second, 24 * HOUR if second == 9 else 10)
        upload.series().metric("calls", {"f": 1})
        server.post(upload.encode())


def test_one_long_upload_does_not_set_the_default_step(both):
    assert both.get("timeline", service="one_long", from_=T0, until=T0 + 300)["step_ms"] == 10_000


@fills_a_service
def early_gauge(server, service):
    gauge = Pprof("inuse_space/bytes", T0 - 5, 60).sample("f", 1).encode()
    server.post(gauge, service=service, labels="host=a")
    post_all(server, [call(T0 + second, service=service, thread="t") for second in range(32)])


def test_a_label_of_a_gauge_from_before_the_range_is_not_listed(both):
    assert both.get("labels", service="early_gauge", from_=T0, until=T0 + 300)["labels"] == ["thread"]


def ids_seen():
    """In each of 40 uploads."""
    dice = random.Random(1)
    return [
        Counter({dice.getrandbits(60): dice.randint(1, 5) for _ in range(3000)} | {7: 50, -1: 9})
        for _ in range(40)
    ]


@fills_a_service
def ids(server, service):
    for second, seen in enumerate(ids_seen()):
        upload = Upload(service, T0 + second)
        upload.series().values("id", "f", seen, keep=2900)
        server.post(upload.encode())


def test_values_without_end_keep_their_bounds(both):
    true = Counter()
    for seen in ids_seen():
        true.update(seen)
    [site] = both.get("values", service="ids", limit=10**6)["sites"]
    listed = {int(row["value"]): row for row in site["top"]}
    assert (site["count"], len(listed), list(listed)[:2]) == (true.total(), 256, [7, -1])
    assert all(row["count"] - row["error"] <= true[value] <= row["count"] for value, row in listed.items())
    assert max(count for value, count in true.items() if value not in listed) <= site["floor"] < true[-1]


def test_a_late_upload_counts_at_once_and_once(server):
    post_all(server, a_day())
    server.await_rollups()
    want, late = server.folded("s", "calls") | {"main;late": 1}, call(T0 + 5, "late", host="h9")
    server.post(late)
    assert server.folded("s", "calls") == want
    assert server.folded("s", "calls", match="host=h9") == {"main;late": 1}
    server.await_rollups()
    assert server.post(late)["duplicate"]
    server.await_rollups()
    with altered_copy(server, NO_UPLOADS) as rolled:
        assert rolled.folded("s", "calls") == want
    wait_for(lambda: server.clickhouse or not select(server, "SELECT id FROM rollups WHERE state IN (0, 2)"))


def test_a_crash_while_they_are_made_changes_no_total(server):
    dice = random.Random(1)
    post_all(server, [body for day in range(4) for body in a_day(first_s=T0 + day * 24 * HOUR)])
    want = server.folded("s", "calls")
    wait_for(lambda: rolled_levels(server))
    for _ in range(3 if server.clickhouse else 30):
        server.kill()
        server.start()
        assert server.folded("s", "calls") == want
        # On ClickHouse a new server watches for a second before it makes any.
        time.sleep(dice.uniform(1, 1.6) if server.clickhouse else dice.uniform(0, 0.05))
    server.await_rollups()
    with altered_copy(server, NO_UPLOADS) as rolled:
        assert rolled.folded("s", "calls") == want


def gauge_history(dice, durations, first_s):
    """Hosts with their own pace and gaps. The label `job` is in only some of their snapshots."""
    for host in "ab":
        start = first_s + dice.randrange(100)
        while start < first_s + 4 * HOUR:
            duration = dice.choice(durations)
            profile = Pprof("inuse_space/bytes", start, duration)
            profile.sample("main;cache", dice.randint(1, 10**6))
            if dice.random() < 0.7:
                profile.sample("main;work", dice.randint(1, 10**6), labels={"job": "x"})
            yield host, profile.encode()
            is_dense = (start - first_s) % HOUR < 120
            start += dice.choice([5, 7] if is_dense else [100, 200, 800, 1000])


def assert_same_gauges(server, dice, first_s):
    with altered_copy(server, NO_ROLLUPS) as plain:
        ranges = [(None, None), (first_s + HOUR, first_s + 2 * HOUR), (first_s + 300, first_s + 3 * HOUR)]
        ranges += [sorted(dice.sample(range(first_s, first_s + 5 * HOUR), 2)) for _ in range(4)]
        for from_, until in ranges:
            for match in (None, "host=a", "job=x"):
                where = {"service": "s", "from_": from_, "until": until, "match": match}
                for step in ("5m", "100m", "6h"):
                    params = where | {"step": step, "by": "job"}
                    assert server.get("timeline", **params) == plain.get("timeline", **params)
                # A remainder goes to whichever path comes next.
                ours, theirs = server.get("flamegraph", **where), plain.get("flamegraph", **where)
                assert ours["total"] == theirs["total"]
                assert ours["nodes"]["self"] == pytest.approx(theirs["nodes"]["self"], abs=0.0011)


@pytest.mark.parametrize("durations", [[10, 60, 700], [0], [0, 0, 10, 3000]])
def test_gauges(server, durations):
    dice = random.Random(len(durations))
    first_s = int(time.time()) // (12 * HOUR) * 12 * HOUR - 24 * HOUR
    history = list(gauge_history(dice, durations, first_s))
    dice.shuffle(history)
    for batch in (history[:-15], history[-15:]):
        for host, body in batch:
            server.post(body, service="s", labels=f"host={host}")
        server.await_rollups()
    assert rolled_levels(server) >= {1, 2, 3, 4}
    assert_same_gauges(server, dice, first_s)

    # The first hour's gauges reach into the second.
    drop_the_oldest(server, int(time.time() - first_s - 1.5 * HOUR) // HOUR, first_s)
    server.await_rollups()
    assert_same_gauges(server, dice, first_s)


def test_a_debug_file_that_comes_later_names_what_has_been_rolled_up(server, inlining):
    pairs = addresses_in(inlining, 200)
    for hour in range(3):
        upload = Upload("s", T0 + hour * HOUR)
        upload.module("/usr/bin/app", bytes.fromhex(build_id(inlining)))
        for function, address in pairs:
            kind = "counted" if (address + hour) % 3 else "code"
            upload.frame(f"{address}", kind, symbol="", offset=function.start, pc=address)
        paths = {f"{address}": address for _, address in pairs}
        upload.series().metric("cpu", paths).values("to", "", paths, kind="target")
        server.post(upload.encode())
    server.await_rollups()
    assert all(path.startswith("app+0x") for path in server.folded("s", "cpu"))
    send(server, inlining)
    at_once = server.get("flamegraph")
    assert any(at_once["nodes"]["inlined"])
    server.await_rollups()
    with altered_copy(server, NO_ROLLUPS) as plain, altered_copy(server, NO_UPLOADS) as rolled:
        assert rolled.get("flamegraph") == plain.get("flamegraph") == at_once
        for endpoint in ("top", "values"):
            assert rolled.get(endpoint) == plain.get(endpoint)


def test_a_count_too_large_for_a_rollup_is_read_from_its_uploads(tmp_path, capfd):
    with Server(tmp_path / "emberline.db") as server:
        for second in range(32):
            upload = Upload("s", T0 + second)
            upload.series().latency("f", [100], weight=2**63)
            server.post(upload.encode())
        server.await_rollups()
        assert server.get("latency", function="f")["buckets"][0]["count"] == 2**68
    assert "s has no rollup from 2023-10-18T00:00:00Z to 2023-10-18T00:05:00Z" in capfd.readouterr().err


def test_rollups_go_with_their_uploads(server):
    first_s = int(time.time()) // HOUR * HOUR - 48 * HOUR
    post_all(server, a_day(first_s=first_s) + a_day("other", first_s))
    server.await_rollups()
    assert server.request("DELETE", "/api/v1/services/other").status == 200
    server.post(call(first_s + 23 * HOUR, "again", "other"))
    assert server.folded("other", "calls") == {"main;again": 1}

    drop_the_oldest(server, 43, first_s)
    first_hour = (server.get("services", service="s")["services"][0]["from_ms"] // 1000 - first_s) // HOUR
    assert first_hour in (5, 6)
    assert server.folded("s", "calls") == {f"main;f{hour}": 2 for hour in range(first_hour, 24)}

    for service in ("s", "other"):
        server.request("DELETE", f"/api/v1/services/{service}")
    tables = ["rollups", "rollup_blobs", "rollup_builds", "stale_rollups"]
    wait_for(
        lambda: server.clickhouse or not any(select(server, f"SELECT 1 FROM {table}") for table in tables)
    )
