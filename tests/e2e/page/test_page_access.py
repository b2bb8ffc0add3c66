"""Every view, by axe's rules for accessibility."""

import pytest
from playwright.sync_api import expect

from harness.paths import ROOT

AXE = ROOT / "web" / "node_modules" / "axe-core" / "axe.min.js"
SERIOUS = """async (options) => (await axe.run({ ...options, resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html + node.failureSummary).join()}`)"""
COLOUR_RULES = ["color-contrast", "link-in-text-block"]

VIEWS = [
    ({}, "4 values dropped", []),
    ({"service": "cart", "by": "version"}, "Overhead", ["l", "?", "t", "e"]),
    ({"service": "shop", "function": "parse", "search": "l"}, "token_size", []),
    ({"service": "cart", "match": "version=1.5", "base_match": "version=1.4"}, "p99", []),
]


def check_both_themes(ui):
    """The themes differ only in their colours."""
    for scheme, options in [("dark", {"runOnly": COLOUR_RULES}), ("light", {})]:
        ui.page.emulate_media(color_scheme=scheme)
        expect(ui.page.locator("html")).to_have_attribute("data-theme", scheme)
        assert ui.page.evaluate(SERIOUS, options) == []


@pytest.mark.parametrize(
    ("params", "text", "keys"), VIEWS, ids=["overview", "service", "function", "compare"]
)
def test_axe_finds_nothing_serious(ui, deployed, params, text, keys):
    ui.open(deployed, paused=1, **params)
    expect(ui.page.get_by_text(text).first).to_be_visible()
    expect(ui.page.get_by_text("Loading…")).to_have_count(0)
    ui.page.evaluate(AXE.read_text())
    check_both_themes(ui)
    for key in keys:
        ui.press(key)
        expect(ui.page.locator("dialog, [role=listbox]:visible")).to_be_visible()
        check_both_themes(ui)
        ui.press("Escape")


def test_axe_finds_nothing_serious_in_the_welcome_or_an_upload(ui, server):
    ui.open(server)
    expect(ui.page.get_by_text("No profiles yet")).to_be_visible()
    ui.page.evaluate(AXE.read_text())
    assert ui.page.evaluate(SERIOUS, {}) == []
    ui.drop({"a.folded": b"a 1\n", "b.folded": b"b 1\n"})
    ui.page.get_by_role("button", name="Store 2 files").focus()
    assert ui.page.evaluate(SERIOUS, {}) == []
    ui.press("Enter")
    expect(ui.page.get_by_text("Stored under")).to_have_count(2)
    assert ui.page.evaluate(SERIOUS, {}) == []
