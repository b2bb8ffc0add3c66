import pytest
from page_driver import ROW_HEIGHT, words
from page_profiles import LOOKUP, START_S
from playwright.sync_api import expect

from harness.upload import Upload


@pytest.mark.firefox
def test_frames_are_drawn_to_scale_and_described_on_hover(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.expect_row(1, [(0, 100)])
    ui.expect_row(2, [(0, 60), (60, 90)])
    ui.expect_row(3, [(0, 10), (10, 40), (60, 80)])
    ui.expect_row(4, [])

    ui.hover(2, 30)
    want = "parse app Total 2.4 s 60.0% Self 800 ms 20.0% Calls 400 Per call 6 ms"
    want += " p50, all callers 992 ns p99, all callers 3 ms"
    ui.wait_for(lambda: words(ui.tooltip), [want])
    ui.hover(3, 20)
    expect(ui.tooltip.locator("p")).to_have_text(["shop::Cache::lookup", LOOKUP, "app"])
    ui.hover(3, 70)
    want = "memcpy libc.so.6 Total 800 ms 20.0% Self 800 ms 20.0% Calls unknown Per call unknown"
    want += " Select it to see how to count its calls."
    ui.wait_for(lambda: words(ui.tooltip), [want])
    ui.hover(3, 50)
    expect(ui.tooltip).to_have_count(0)


@pytest.mark.firefox
def test_a_click_zooms_and_the_url_remembers(ui, shop_server):
    whole, zoomed = [(0, 10), (10, 40), (60, 80)], [(0, 17), (17, 67)]
    ui.show(shop_server, service="shop")
    ui.click(2, 30)
    ui.expect_row(3, zoomed)
    assert ui.params()["function"] == "parse"
    assert ui.row(1)[0].colour == ui.token("flame-muted")
    assert ui.line(ui.canvas, 2 * ROW_HEIGHT)[0].colour == ui.token("flame-selected")

    ui.page.go_back()
    ui.expect_row(3, whole)
    ui.page.go_forward()
    ui.page.reload()
    ui.expect_row(3, zoomed)
    ui.page.get_by_role("button", name="Zoomed to parse").click()
    ui.expect_row(3, whole)

    ui.page.keyboard.down("Shift")
    ui.click(3, 20)
    ui.page.keyboard.up("Shift")
    assert ui.params() == {"service": "shop", "function": LOOKUP}


def test_a_zoom_follows_its_path_to_another_metric(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.click(3, 5)
    ui.page.get_by_role("button", name="calls", exact=True).click()
    ui.expect_total("21,444")
    ui.expect_row(3, [(0, 100)])
    ui.page.get_by_role("button", name="wall").click()
    expect(ui.page.get_by_text("The zoomed frame is not in this drawing")).to_be_visible()
    ui.expect_row(2, [(0, 10)])


@pytest.mark.firefox
def test_the_keyboard_walks_zooms_and_selects(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.press("f", "ArrowDown", "ArrowDown", "ArrowRight")
    expect(ui.tooltip).to_contain_text("render")
    ui.press("Space")
    assert ui.params() == {"service": "shop", "function": "render"}
    ui.press("ArrowDown", "ArrowLeft", "Enter")
    ui.expect_row(3, [(0, 100)])
    assert ui.params()["function"] == LOOKUP
    ui.press("u")
    ui.expect_row(3, [(0, 17), (17, 67)])
    ui.press("0", "Escape")
    assert ui.params() == {"service": "shop"}


@pytest.mark.firefox
def test_search_highlights_and_counts_each_path_once(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.press("/")
    ui.page.keyboard.type("E")
    # parse, render and all their callees match, and only main's own 10% does not.
    expect(ui.page.locator("output")).to_have_text("90.0% matched · 3.6 s")
    ui.page.keyboard.type("X")
    expect(ui.page.locator("output")).to_have_text("10.0% matched · 400 ms")
    match, muted = ui.token("flame-match"), ui.token("flame-muted")
    assert [run.colour for run in ui.row(3)] == [match, muted, muted]
    assert ui.functions() == ["lex"]

    ui.page.keyboard.type("?")
    expect(ui.page.locator("output")).to_have_text("No match")
    ui.page.go_back()
    expect(ui.page.get_by_label("Search functions")).to_have_value("")
    ui.wait_for(lambda: len(ui.functions()), 6)


def test_a_profile_10000_deep_scrolls_to_its_leaf_and_links_to_it(ui, server):
    upload = Upload("deep", START_S)
    upload.series().metric("cpu", {("recurse",) * 9_999 + ("leaf",): 1000})
    server.post(upload.encode())
    ui.show(server)
    # The first reply is cut short, and a zoom near its end fetches the rest.
    ui.flame.evaluate("(flame, top) => flame.scrollTo(0, top)", 8000 * ROW_HEIGHT)
    ui.next_frame()
    ui.click(1, 50)
    expect(ui.page.get_by_text("not drawn")).to_have_count(0)
    ui.flame.evaluate("(flame, top) => flame.scrollTo(0, top)", 10_001 * ROW_HEIGHT)
    ui.hover((10_000 * ROW_HEIGHT - ui.scroll_top()) / ROW_HEIGHT, 50)
    expect(ui.tooltip).to_contain_text("leaf")
    ui.page.mouse.down()
    ui.page.mouse.up()
    assert len(ui.page.evaluate("() => location.search")) < 100

    ui.page.reload()
    expect(ui.page.get_by_role("button", name="Zoomed to leaf")).to_be_visible()
    assert ui.scroll_top() > 9_900 * ROW_HEIGHT

    ui.press("x")
    ui.wait_for(lambda: ui.canvas.bounding_box()["height"] > 600, True)
    assert ui.params()["expanded"] == "1"
    ui.page.get_by_role("button", name="Expand or restore").click()
    expect(ui.timeline.locator("canvas")).to_be_visible()


def test_search_and_table_count_what_the_drawing_leaves_out_and_a_zoom_fetches_it(ui, server):
    # 20,000 leaves under 20 callers. The smaller half has a quarter of the total.
    lines = [
        f"part{part};{name}{leaf} {value}\n"
        for part in range(20)
        for name, value in [("large", 3), ("small", 1)]
        for leaf in range(500)
    ]
    server.post("".join(lines).encode(), service="wide", from_=START_S, until=START_S + 10)
    ui.show(server, service="wide", until=START_S + 10, search="small")
    expect(ui.page.locator("output")).to_have_text("25.0% matched · 10,000")
    expect(ui.table).to_contain_text("100 of 500")
    ui.press("w")
    ui.wait_for(lambda: len(ui.functions()), 400)

    ui.press("Escape")
    expect(ui.page.get_by_text("11,829 small frames not drawn")).to_be_visible()
    ui.hover(2, 99.5)
    expect(ui.tooltip).to_contain_text("left out of the drawing")
    ui.click(1, 99.5)
    ui.hover(2, 30)
    expect(ui.tooltip).to_contain_text("large")
    expect(ui.page.get_by_text("not drawn")).to_have_count(0)
    ui.page.mouse.down()
    ui.page.mouse.up()
    link = ui.params()
    ui.page.reload()
    expect(ui.page.get_by_role("button", name=f"Zoomed to {link['function']}")).to_be_visible()


def test_the_inverse_starts_from_each_functions_own_time(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.page.get_by_role("button", name="Inverted").click()
    # lex, main, memcpy, parse, render and lookup, by name.
    ui.expect_row(1, [(0, 10), (10, 20), (20, 40), (40, 60), (60, 70), (70, 100)])
    ui.hover(2, 30)
    ui.wait_for(
        lambda: words(ui.tooltip.locator("p"))[:3],
        ["render", "app", "800 ms 20.0% of the top frame's own came through here"],
    )
    ui.press("v")
    ui.expect_row(1, [(0, 100)])


def test_recursion_folds(ui, server):
    server.post(b"main;walk;walk;walk;leaf 3\nmain;walk;leaf 1\n", service="s")
    ui.show(server)
    ui.expect_row(3, [(0, 25), (25, 100)])
    ui.press("z")
    ui.expect_row(3, [(0, 100)])
    ui.expect_row(4, [])


def test_keys_step_through_the_matches_widest_first(ui, shop_server):
    ui.show(shop_server, service="shop", search="l")
    steps = ui.page.get_by_role("group", name="Matching frames")
    for key, name, place in [
        ("n", "shop::Cache::lookup", "1 of 2"),
        ("n", "lex", "2 of 2"),
        ("N", "shop::Cache::lookup", "1 of 2"),
    ]:
        ui.press(key)
        expect(ui.page.get_by_role("button", name=f"Zoomed to {name}")).to_be_visible()
        expect(steps).to_have_text(place)


def test_a_library_has_a_hue_of_its_own_and_a_frame_with_values_says_so(ui, shop_server):
    ui.show(shop_server, service="shop")
    own = ui.token("flame-frames").split()
    assert [run.colour in own for run in ui.row(3)] == [True, True, False]
    ui.hover(3, 5)
    expect(ui.tooltip).to_contain_text("It records values")
    ui.hover(3, 20)
    expect(ui.tooltip).to_contain_text("lookup")
    expect(ui.tooltip).not_to_contain_text("It records values")
