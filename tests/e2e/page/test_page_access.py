"""Every view, by axe's rules for accessibility."""

import pytest
from playwright.sync_api import expect

from harness.paths import ROOT

AXE = ROOT / "web" / "node_modules" / "axe-core" / "axe.min.js"
GRAVE = """async () => (await axe.run()).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html + node.failureSummary).join()}`)"""

VIEWS = [
    ({}, "4 values dropped", []),
    ({"service": "cart", "by": "version"}, "Overhead", ["l", "?", "t", "e"]),
    ({"service": "shop", "function": "parse", "search": "l"}, "token_size", []),
    ({"service": "cart", "match": "version=1.5", "base_match": "version=1.4"}, "p99", []),
]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(own_ui, deployed, scheme):
    ui = own_ui
    ui.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    for params, text, keys in VIEWS:
        ui.open(deployed, paused=1, **params)
        expect(ui.page.get_by_text(text).first).to_be_visible()
        expect(ui.page.get_by_text("Loading…")).to_have_count(0)
        ui.page.evaluate(AXE.read_text())
        assert ui.page.evaluate(GRAVE) == []
        for key in keys:
            ui.press(key)
            expect(ui.page.locator("dialog, [role=listbox]:visible")).to_be_visible()
            assert ui.page.evaluate(GRAVE) == []
            ui.press("Escape")


def test_axe_finds_nothing_serious_in_the_welcome_or_an_upload(ui, server):
    ui.open(server)
    expect(ui.page.get_by_text("No profiles yet")).to_be_visible()
    ui.page.evaluate(AXE.read_text())
    assert ui.page.evaluate(GRAVE) == []
    ui.drop({"a.folded": b"a 1\n", "b.folded": b"b 1\n"})
    ui.page.get_by_role("button", name="Store 2 files").focus()
    assert ui.page.evaluate(GRAVE) == []
    ui.press("Enter")
    expect(ui.page.get_by_text("Stored under")).to_have_count(2)
    assert ui.page.evaluate(GRAVE) == []
