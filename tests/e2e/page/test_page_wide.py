"""Frames that are too small to draw: what a search paints of them, and the ways to reach them."""

import pytest
from page_driver import ROW_HEIGHT
from page_profiles import START_S
from playwright.sync_api import expect

from harness.server import Server, api_target

PAINTED_SHARE = """(canvas, [y, colour]) => {
    const pixels = canvas.getContext("2d").getImageData(0, y, canvas.width, 1).data;
    const wanted = colour.match(/\\w\\w/g).map((digits) => parseInt(digits, 16));
    let count = 0;
    for (let x = 0; x < canvas.width; x++) count += wanted.every((part, i) => pixels[4 * x + i] === part);
    return count / canvas.width;
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Under main, `hot` has 60% and `wide` 40%, in 20,000 equal leaves, of which every hundredth is a needle.
    The first reply has 8,188 of them. `speck` has almost nothing."""
    leaves = "".join(f"main;wide;f{i:05}_{'hay' if i % 100 else 'needle'} 100\n" for i in range(20_000))
    with Server(tmp_path_factory.mktemp("wide") / "emberline.db") as running:
        body = f"{leaves}main;hot 3000000\nmain;hot;speck;mote 1\n".encode()
        running.post(body, service="wide", from_=START_S)
        yield running


def painted_percent(ui, row):
    return 100 * ui.canvas.evaluate(PAINTED_SHARE, [row * ROW_HEIGHT + 2, ui.token("flame-match")])


def zoomed_to(ui, name):
    return ui.page.get_by_role("button", name=f"Zoomed to {name}")


@pytest.mark.parametrize(("search", "percent"), [("needle", 0.4), ("hay", 39.6), ("f19", 2), ("hot", 0)])
def test_a_grey_block_is_painted_as_far_as_it_matches(ui, server, search, percent):
    ui.show(server, search=search)
    ui.wait_for(lambda: painted_percent(ui, 3), pytest.approx(percent, abs=0.15))


@pytest.mark.firefox
def test_a_match_that_is_not_drawn_is_a_key_or_a_click_away(ui, server):
    ui.show(server, search="f19900")
    ui.press("n")
    expect(zoomed_to(ui, "f19900_needle")).to_be_visible()
    expect(ui.page.get_by_role("group", name="Matching frames")).to_have_text("1 of 1")
    ui.press("0")
    ui.expect_row(2, [(0, 60), (60, 100)])
    ui.hover(3, 80)
    expect(ui.tooltip).to_contain_text("Matched in them or below: 100 · <0.1%")
    ui.click(3, 80)
    expect(zoomed_to(ui, "f19900_needle")).to_be_visible()


@pytest.mark.firefox
def test_a_grey_block_opens_into_ranges_that_reach_its_last_frame(ui, server):
    ui.show(server)
    ui.hover(3, 80)
    expect(ui.tooltip).to_contain_text("20,000 small frames")
    ui.click(3, 80)
    ranges = ui.page.get_by_role("group", name="Callees by size")
    expect(ranges).to_contain_text("to 50 of 20,000")
    ui.expect_row(3, [(2 * i, 2 * i + 2) for i in range(50)])

    ui.hover(3, 1)
    for key, first in [(".", "f00050_hay"), (".", "f00100_needle"), (",", "f00050_hay")]:
        ui.press(key)
        expect(ui.tooltip).to_contain_text(first)
    ranges.get_by_role("textbox").select_text()
    ui.page.keyboard.type("19,999")
    ranges.get_by_role("textbox").press("Enter")
    expect(ranges).to_contain_text("to 20,000 of")
    ui.page.reload()
    ui.expect_row(3, [(0, 50), (50, 100)])
    ui.click(3, 75)
    expect(zoomed_to(ui, "f19999_hay")).to_be_visible()
    ui.page.go_back()
    expect(ranges).to_be_visible()
    ui.press("u")
    ui.expect_row(3, [(0, 100)])
    expect(zoomed_to(ui, "wide")).to_be_visible()


def test_a_block_far_under_a_pixel_can_be_clicked_once_its_caller_is_zoomed(ui, server):
    ui.show(server)
    ui.click(2, 30)
    ui.expect_row(3, [(0, 1)])
    ui.click(3, 0.3)
    ui.expect_row(4, [(0, 100)])
    ui.hover(4, 50)
    expect(ui.tooltip).to_contain_text("mote")


def test_an_exported_svg_paints_and_opens_its_grey_blocks_too(ui, server):
    ui.origin = server.url
    ui.page.goto(server.url + api_target("export", {"format": "svg"}))
    ui.page.locator("input").fill("needle")
    block = ui.page.locator("svg.rest").filter(has=ui.page.locator("rect + rect"))
    whole, matched = (float(rect.get_attribute("width")) for rect in block.locator("rect").all())
    assert matched / whole == pytest.approx(0.01, rel=0.05)
    ui.page.locator("input").fill("")
    ui.page.mouse.click(1000, 126)
    ui.page.get_by_role("button", name="Smaller frames").click()
    ui.page.mouse.move(20, 126)
    expect(ui.page.locator("[role=tooltip]")).to_contain_text("f00050_hay")
