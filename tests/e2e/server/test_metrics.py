"""/metrics, as Prometheus's own client library parses it; and the log."""

import re
import resource
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.paths import ROOT
from harness.upload import Upload


def families(server):
    reply = server.request("GET", "/metrics")
    assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    return list(text_string_to_metric_families(reply.text))


def scrape(server):
    """{"uploads_total stored": 1, ...}"""
    samples = [sample for family in families(server) for sample in family.samples]
    values = {" ".join([s.name.removeprefix("emberline_"), *s.labels.values()]): s.value for s in samples}
    assert len(values) == len(samples)
    return values


@pytest.mark.sqlite
def test_counts(server):
    at_start = scrape(server)
    for service in "ab":
        upload = Upload(service)
        upload.series().metric("calls", {"f": 1})
        upload.message.health.truncated_calls = 2**64 - 1
        upload.message.health.lost_uploads = 3
        server.post(upload.encode())
    server.post(upload.encode())
    for target, body, status in [
        ("/ingest?name=c", b"f 1\n", 200),
        ("/ingest?name=c", b"no weight\n", 400),
        ("/api/v1/profiles?service=a", b"no weight\n", 400),
        ("/api/v1/profiles?service=a&metric=calls&unit=bytes", b"f 1\n", 409),
        ("/api/v1/profiles?service=a", b"", 400),  # A probe, which loses nothing.
        ("/nowhere", b"", 404),
    ]:
        assert server.request("POST", target, body).status == status

    values = scrape(server)
    assert values.keys() == at_start.keys()
    assert {key: value for key, value in values.items() if value} == {
        "uploads_total stored": 3,
        "uploads_total duplicate": 1,
        "uploads_refused_total invalid_profile": 2,
        "uploads_refused_total conflict": 1,
        "other_errors_total invalid_profile": 1,
        "other_errors_total not_found": 1,
        "agent_losses_total truncated_calls": 2**65 - 2,
        "agent_losses_total lost_uploads": 6,
        "database_up": 1,
        "store_size_bytes database": server.db.stat().st_size,
        "store_size_bytes log": Path(f"{server.db}-wal").stat().st_size,
    }


def test_query_times(shop):
    before, started = scrape(shop), time.monotonic()
    for _ in range(5):
        shop.get("top", service="shop")
    shop.request("GET", "/healthz")
    elapsed = time.monotonic() - started
    added = {key: value - before[key] for key, value in scrape(shop).items()}
    buckets = {float(key.split()[1]): count for key, count in added.items() if "_bucket" in key}
    assert list(buckets) == sorted(buckets)
    assert list(buckets.values()) == sorted(buckets.values())
    assert {count for bound, count in buckets.items() if bound >= elapsed} == {5}
    assert added["query_duration_seconds_count"] == 5
    assert 0 < added["query_duration_seconds_sum"] < elapsed


@pytest.mark.sqlite
def test_every_metric_is_typed_and_documented(shop):
    manual = (ROOT / "docs/reference/monitoring.md").read_text().split("## Metrics")[1]
    names = {
        family.name + {"counter": "_total", "gauge": "", "histogram": ""}[family.type]
        for family in families(shop)
    }
    assert names == {f"emberline_{name}" for name in re.findall(r"^\| `([a-z_]+[a-z])`", manual, re.M)}


@pytest.mark.sqlite
def test_a_repeated_failure_is_counted_each_time_and_logged_once(server, refusal, capfd):
    server.stop()
    server.start()  # So that its log is captured.
    limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
    for _ in range(3):
        refusal(server.post, b"f 1\n", service="s")
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
    values = scrape(server)
    assert (values["uploads_refused_total storage_full"], values["uploads_total stored"]) == (3, 0)
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("emberline: 507 for /api/v1/profiles: the disk is full")
