"""Value sites that are known by their place in the code, and counts that an agent says have gaps."""

import pytest
from stored import NO_ROLLUPS, NO_UPLOADS, altered_copy

from harness.server import Server
from harness.upload import Upload
from harness.values import exactly

T0, HOUR = 1_700_006_400, 3600


def copying(start_s, version):
    upload = Upload("s", start_s, labels={"version": version})
    upload.frame("first", "site", offset=0x100, pc=0x110, symbol="parse")
    upload.frame("second", "site", offset=0x100, pc=0x120, symbol="parse")
    series = upload.series(thread="worker").metric("cpu", {"main;read;parse": 5})
    series.metric("calls", {"main": 1, "main;read": 4, "main;read;parse": 10})
    series.values("memcpy", "main;read;parse", {8: 9, 64: 1}, location="first")
    series.values("memcpy", "main;retry;parse", {4096: 2}, location="first")
    series.values("malloc", "main;read;parse", {32: 3}, location="second")
    series.values("depth", "main", {1: 1})
    for name in ("sampled", "helper", "idle"):
        upload.frame(name, "code")
    upload.frame("third", "site", offset=0x200, pc=0x210, symbol="helper")
    series.metric("wall", {"main;sampled;helper": 1, "main;idle": 1})
    series.values("calloc", "main", {16: 1}, location="third")
    if version == "busy":
        upload.series(thread="ember-reporter").metric("uncounted", {"read": 10**9}, "ns")
    return upload.encode()


@pytest.fixture(scope="module", params=[NO_ROLLUPS, NO_UPLOADS], ids=["uploads", "rollups"])
def fleet(request, tmp_path_factory):
    """Three hours of two versions, read from their uploads alone and from their rollups alone."""
    with Server(tmp_path_factory.mktemp("sites") / "emberline.db") as server:
        for hour in range(3):
            for version in ("busy", "calm"):
                server.post(copying(T0 + hour * HOUR, version))
        server.await_rollups()
        with altered_copy(server, request.param) as copy:
            yield copy


def test_a_site_adds_up_over_processes_and_hours_and_keeps_its_callers(fleet):
    (site,) = fleet.get("values", site="memcpy")["sites"]
    assert site["name"] == "memcpy in parse+0x10"
    assert exactly(site) == {"8": 54, "4096": 12, "64": 6}
    assert {caller["name"]: exactly(caller) for caller in site["callers"]} == {
        "read": {"8": 54, "64": 6},
        "retry": {"4096": 12},
    }
    assert [[(b["from"], b["count"]) for b in caller["buckets"]] for caller in site["callers"]] == [
        [("8", 54), ("64", 6)],
        [("4096", 12)],
    ]
    assert fleet.get("values", site=site["name"], match="version=calm")["sites"][0]["count"] == 36


def test_named_sites_come_first_and_only_the_others_are_cut(fleet):
    reply = fleet.get("values", max_sites=1)
    assert [site["name"] for site in reply["sites"]] == ["depth", "memcpy in parse+0x10"]
    assert reply["site_count"] == 4
    assert "2 of 4 sites" in fleet.text("values", max_sites=1, format="text")


def test_a_wrong_site_is_told_what_there_is(fleet, refusal):
    assert "depth, malloc, memcpy" in refusal(fleet.get, "values", site="memset").message


@pytest.mark.parametrize(
    ("match", "is_partial"),
    [(None, True), ("version=busy", True), ("version=calm", False)],
)
def test_counts_are_partial_wherever_a_selected_process_had_a_gap(fleet, match, is_partial):
    top = fleet.get("top", metric="calls", match=match)
    rows = {row["name"]: row for row in top["functions"]}
    assert top["partial"] == rows["read"]["partial"] == is_partial
    assert (rows["read"]["counted_total"] is None) == is_partial
    assert not rows["parse"]["partial"]
    (caller,) = fleet.get("function", name="parse", match=match)["callers"]
    assert caller["partial"] == fleet.get("values", function="read", match=match)["partial"] == is_partial


def test_a_gap_holds_for_every_thread_of_its_process(server):
    server.post(copying(T0, "busy"))
    assert server.get("top", metric="calls", match="thread=worker")["partial"]


@pytest.mark.parametrize(
    ("function", "sites"),
    [
        ("sampled", {"calloc": True}),
        ("helper", {"calloc": False}),
        ("idle", {}),
        ("retry", {"memcpy": False}),
    ],
)
def test_a_function_that_is_not_counted_has_the_sites_of_its_callees(fleet, function, sites):
    reply = fleet.get("values", function=function)
    assert {site["operation"]: site["has_other_callers"] for site in reply["sites"]} == sites
    assert reply["sites_elsewhere"] == 4 - len(sites)
