"""Someone is paged after a deploy."""

import pytest
from page_driver import words
from page_profiles import HOSTILE, START_S
from playwright.sync_api import expect

from harness.upload import Upload

VERSIONS = {"service": "cart", "match": 'version="1.5"', "base_match": 'version="1.4"'}
END = "2023-11-14T22:15:20Z"


def cards(ui):
    return ui.page.get_by_role("list", name="Significant changes").locator("> li")


@pytest.mark.firefox
def test_three_clicks_say_what_costs_more_why_and_with_which_values(ui, deployed):
    ui.open(deployed)
    ui.page.get_by_role("link", name="cart").click()
    expect(ui.page.get_by_role("button", name="Deploy of 1.5")).to_be_visible()
    ui.page.get_by_role("button", name="Compare 1.5 with 1.4").click()

    expect(cards(ui).locator("> a")).to_have_text(["parse", "find", HOSTILE, "render"])
    expect(cards(ui).locator("> .badge")).to_have_text(
        ["slower per call", "called more", "slower per call", "faster per call"]
    )
    assert words(cards(ui).last.get_by_role("listitem")) == ["legacy gone"]
    assert words(ui.page.get_by_role("list", name="Values that moved")) == [f"cache {HOSTILE} 10.0% → 80.0%"]
    evidence = ui.page.get_by_role("region", name="Evidence")
    expect(evidence.get_by_role("region", name="Latency")).to_contain_text("p50205 µs → 819 µs")
    expect(evidence.get_by_role("region", name="cache")).to_contain_text("hit90.0% → 20.0%")

    cards(ui).nth(1).click()
    expect(evidence.get_by_role("region", name="Cost")).to_contain_text("Calls400 → 800")
    assert ui.params() == VERSIONS | {
        "function": "find",
        "base_from": "2023-11-14T22:13:20Z",
        "base_until": "2023-11-14T22:14:20Z",
        "from": "2023-11-14T22:14:20Z",
        "until": END,
    }
    expect(ui.page.locator("img[src=x]")).to_have_count(0)
    ui.page.go_back()
    ui.page.go_back()
    ui.wait_for(lambda: ui.functions()[:1], ["find"])


@pytest.mark.firefox
def test_the_differential_graph_colours_by_direction_and_keeps_what_has_gone(ui, deployed):
    ui.open(deployed, **VERSIONS)
    more, less = ui.token("flame-more").split(), ui.token("flame-less").split()
    # By name: the hostile one, parse, price and render.
    ui.wait_for(
        lambda: [(run.colour in more, run.colour in less) for run in ui.row(2)],
        [(True, False)] * 3 + [(False, True)],
    )
    gone = ui.row(3)[-1]
    ui.hover(3, 50 * (gone.start + gone.end))
    expect(ui.tooltip).to_contain_text("legacy")
    expect(ui.tooltip).to_contain_text("→ 0gone")
    ui.hover(2, 5)
    expect(ui.tooltip.locator(".tooltip-title")).to_have_text(HOSTILE)
    ui.click(1, 50)
    expect(ui.page.get_by_role("region", name="Cost")).to_contain_text("No significant change was traced")


def test_a_side_that_is_empty_or_cannot_be_read_is_not_shown_as_zero(ui, deployed):
    ui.open(deployed, **VERSIONS | {"match": 'version="9"'})
    expect(ui.page.get_by_role("region", name="What changed")).to_contain_text(
        "The current selection has no data"
    )
    expect(ui.page.get_by_text("gone")).to_have_count(0)

    ui.page.route("**/function?*1.4*", lambda route: route.fulfill(json={"function": "garbled"}))
    ui.open(deployed, **VERSIONS, function="handle")
    expect(ui.page.get_by_role("region", name="Evidence").get_by_role("alert")).to_contain_text(
        "not understood"
    )
    expect(ui.page.get_by_role("region", name="Cost")).to_have_count(0)


def test_keys_divide_by_calls_swap_the_sides_and_stop(ui, deployed):
    ui.open(deployed, **VERSIONS)
    expect(ui.page.get_by_label("Divide by")).to_contain_text("Per call of handle")
    ui.press("P")
    expect(ui.page.get_by_role("region", name="In all")).to_contain_text("1.6 ms → 2.6 ms")
    ui.press("j")
    assert ui.params() == VERSIONS | {"per": "handle", "function": "find", "until": END}
    ui.press("S")
    expect(cards(ui).locator("> a").first).to_have_text("render")
    ui.press("c")
    ui.wait_for(ui.params, {"service": "cart", "function": "find", "until": END})


def test_a_drag_with_shift_chooses_the_base_and_too_little_data_is_said(ui, deployed):
    ui.show(deployed, service="cart", from_=START_S + 60, until=START_S + 120)
    area = ui.timeline.locator(".u-over").bounding_box()
    ui.page.keyboard.down("Shift")
    ui.page.mouse.move(area["x"] + 5, area["y"] + 30)
    ui.page.mouse.down()
    ui.page.mouse.move(area["x"] + area["width"] / 4, area["y"] + 30, steps=2)
    ui.page.mouse.up()
    ui.page.keyboard.up("Shift")
    expect(ui.page.get_by_role("alert")).to_contain_text("too little data")
    assert (ui.params()["base_from"], ui.params()["base_until"]) == (
        "2023-11-14T22:14:20Z",
        "2023-11-14T22:14:40Z",
    )

    ui.press("c")
    ui.page.get_by_text("With the time before", exact=True).click()
    expect(cards(ui).locator("> a").first).to_have_text("parse")
    assert ui.params()["base_from"] == "2023-11-14T22:13:20Z"


def test_the_evidence_ranks_a_functions_sites_and_draws_sizes_that_are_spread_out(ui, server):
    for version, size in [("1.4", 8), ("1.5", 600)]:
        upload = Upload("cart", START_S, labels={"version": version})
        series = upload.series().metric("cpu", {"main;parse": 5, "main;render": 5})
        series.values("kind", "main;parse", {"a": 3}).values("colour", "main;render", {"red": 1})
        series.values("size", "main;parse", dict.fromkeys(range(size, size + 50), 1))
        server.post(upload.encode())
    ui.open(server, **VERSIONS, function="parse")
    evidence = ui.page.get_by_role("region", name="Evidence")
    expect(evidence.locator("h3.name")).to_have_text(["size", "kind"])
    expect(evidence.get_by_role("img", name="Values by size").locator(".bin")).to_have_count(7)
    expect(evidence.get_by_role("region", name="kind")).to_contain_text("a100% → 100%")


def test_an_uncounted_divisor_is_explained(ui, deployed):
    ui.requests_may_fail = True
    ui.open(deployed, **VERSIONS, per="legacy")
    expect(ui.page.get_by_role("alert")).to_contain_text("EMBER_SCOPE")
    ui.page.get_by_role("button", name="Compare per second").click()
    expect(cards(ui)).to_have_count(4)
