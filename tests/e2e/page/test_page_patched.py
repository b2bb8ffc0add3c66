"""Counts from patching: by function, often estimated, and never passed off as those of a path."""

from page_driver import words
from playwright.sync_api import expect

from harness.patched import ANY, SAMPLE_NS, PatchedUpload


def post(server):
    made = PatchedUpload("app", 1_700_000_000)
    cpu = {"main;serve*;helper;parse*": 123 * SAMPLE_NS}
    made.add(
        cpu, {"serve": 10, "serve;parse": 400, f"{ANY};parse": 600}, {f"{ANY};parse": (1_229_000, 3.5e8)}
    )
    made.uncounted("parse")
    server.post(made.encode())


def test_an_estimate_is_marked_wherever_it_is_shown(ui, server):
    post(server)
    ui.open(server, function="parse")
    expect(ui.table.get_by_role("row", name="parse")).to_contain_text("≈1.23 M ±3%≈1 µs")
    summary = ui.page.locator(".summary")
    expect(summary).to_contain_text("≈1.23 M ±3%95% CI 1.19 to 1.27 M1,000 were counted")
    expect(summary).not_to_contain_text("--count")
    ui.wait_for(lambda: words(ui.details.get_by_role("list", name="Callers")), ["helper 1.23 s 100%"])
    ui.hover(4, 50)
    expect(ui.page.get_by_role("tooltip")).to_contain_text("Calls, all callers≈1.23 M ±3%")


def test_an_unknown_count_says_how_to_get_it(ui, server):
    post(server)
    ui.open(server, function="helper")
    expect(ui.page.locator(".summary")).to_contain_text("--count helper")


def test_callers_in_calls_are_the_nearest_counted_ones(ui, server):
    post(server)
    ui.open(server, metric="calls", function="parse")
    expect(ui.details.get_by_role("list", name="Nearest counted callers")).to_contain_text("≥ 400 calls")
    expect(ui.page.get_by_text("a frame's caller may not be its direct one")).to_be_visible()
