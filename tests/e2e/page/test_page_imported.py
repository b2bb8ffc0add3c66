"""Metrics that come from other profilers, and are not sums."""

from playwright.sync_api import expect

from harness.pprof import Pprof

T0 = 1_700_000_000
MIB = 1 << 20


def test_the_timeline_says_how_snapshots_combine(ui, server):
    for minute, (allocated, live) in enumerate([(100, 10), (300, 30)]):
        heap = Pprof("alloc_space/bytes inuse_space/bytes", T0 + 60 * minute)
        server.post(heap.sample("main;grow", allocated * MIB, live * MIB).encode(), service="go")
    ui.open(server)
    expect(ui.timeline).to_contain_text("20 MiB inuse_space on average")
    ui.open(server, metric="alloc_space")
    expect(ui.timeline).to_contain_text("300 MiB alloc_space since process start")


def test_negative_values_take_room_by_their_size(ui, server):
    change = Pprof("cpu/nanoseconds").sample("slower", 3000).sample("faster", -1000)
    server.post(change.encode(), service="diff")
    ui.open(server)
    ui.expect_row(1, [(0, 25), (25, 100)])
    expect(ui.table.get_by_role("row", name="faster")).to_contain_text("-1 µs")
