"""Many hosts on one timeline: flat bars, the legend, outliers, and one host against the rest."""

import pytest
from page_driver import Dashboard, words
from page_profiles import START_S
from playwright.sync_api import expect

from harness.fleets import Fleet, times
from harness.server import Server
from harness.upload import Upload

T0 = START_S - START_S % 3600
HOUR = {"from_": T0 + 104, "until": T0 + 104 + 3600}

# For each bar, the highest pixel that is not blank, read down its middle.
BAR_TOPS = """(canvas, xs) => xs.map((x) => {
    const column = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height).data;
    for (let y = 0; y < canvas.height; y++) if (column[4 * y] - column[4 * y + 2] > 40) return y;
    return null;
})"""


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("fleets") / "emberline.db") as server:
        for start_s in range(T0 + 7, T0 + 3800, 10):
            upload = Upload("steady", start_s)
            upload.series().metric("cpu", {"main": 5 * 10**9})
            server.post(upload.encode())
        for service, fleet in {
            "hot": Fleet(30, fault=times("scan", 8), intervals=6),
            "stalled": Fleet(5, fault=times("serve", 0.02, since=0.7), intervals=10),
            "alike": Fleet(5, intervals=4),
            "idle": Fleet(5, intervals=4, load=0.001),
        }.items():
            for body in fleet.uploads(service, T0):
                server.post(body)
        yield server


def outliers(ui):
    return ui.page.get_by_role("list", name="Outliers")


@pytest.mark.firefox
def test_steady_load_is_flat_from_end_to_end(ui, fleets):
    ui.show(fleets, service="steady", **HOUR)
    ui.expect_total("30 min")
    canvas = ui.timeline.locator("canvas")
    area, whole = ui.timeline.locator(".u-over").bounding_box(), canvas.bounding_box()
    middles = [int(area["x"] - whole["x"] + area["width"] * (bar + 0.45) / 241) for bar in range(241)]
    ui.wait_for(lambda: len(tops := set(canvas.evaluate(BAR_TOPS, middles))) == 1 and None not in tops, True)
    ui.page.mouse.move(area["x"] + area["width"] * 1.5 / 241, area["y"] + 20)
    expect(ui.tooltip).to_contain_text("The pale 1 s is of uploads outside the range")
    assert words(ui.tooltip.locator("p"))[0] == "6.5 s"


@pytest.mark.firefox
def test_an_outlier_is_named_and_one_click_compares_it_with_the_rest(ui, fleets):
    ui.show(fleets, service="hot", match='host!="h9"')
    expect(outliers(ui).get_by_role("link")).to_contain_text(["h0 hot", "scan"])
    outliers(ui).get_by_role("link", name="h0").click()
    assert (ui.params()["match"], ui.params()["base_match"]) == ('host="h0"', 'host!="h9",host!="h0"')
    expect(ui.page.locator(".comparing .panel-details")).to_contain_text("scan")


def test_a_host_that_stalled_late_is_compared_over_that_time(ui, fleets):
    ui.show(fleets, service="stalled")
    outliers(ui).get_by_role("link", name="h0 stalled").click()
    assert (ui.params()["from"], ui.params()["until"]) == ("2023-11-14T22:07:00Z", "2023-11-14T22:10:00Z")


@pytest.mark.parametrize(("service", "text"), [("alike", "are alike"), ("idle", "is too little sampled")])
def test_no_outlier_is_an_all_clear_only_if_that_is_shown(ui, fleets, service, text):
    ui.show(fleets, service=service)
    expect(outliers(ui)).to_contain_text(text)


def test_the_legend_has_figures_and_opens_the_rest(ui, fleets):
    ui.show(fleets, service="hot", by="host")
    legend = ui.page.get_by_role("group", name="Groups")
    minutes = fleets.get("top", service="hot", match="host=h0")["total"] / 60e9
    expect(legend.get_by_role("listitem").first).to_have_text(f"h0{minutes:.3g} min")
    legend.get_by_role("button", name="24 more").click()
    expect(legend.get_by_role("link", name="with the rest")).to_have_count(30)
    last = legend.get_by_role("listitem").last
    host = last.locator(".name").inner_text()
    last.get_by_role("link", name="with the rest").click()
    assert (ui.params()["match"], ui.params()["base_match"]) == (f'host="{host}"', f'host!="{host}"')


def test_a_selected_function_is_split_by_host(ui, fleets):
    ui.show(fleets, service="hot", function="scan")
    ui.details.get_by_role("link", name="Split by host").click()
    legend = ui.page.get_by_role("group", name="Groups")
    scan = fleets.get("timeline", service="hot", match="host=h0", function="scan")["total"] / 60e9
    expect(legend.get_by_role("listitem").first).to_have_text(f"h0{scan:.3g} min")
    expect(ui.timeline).to_contain_text("in the selected function")
    legend.get_by_label("Only the selected function").uncheck()
    expect(ui.timeline).not_to_contain_text("cpu in the selected function")
    assert "split" not in ui.params()


def test_a_touch_drag_selects_a_range(browser, fleets):
    with browser.new_context(has_touch=True, viewport={"width": 390, "height": 800}) as context:
        ui = Dashboard(context.new_page())
        with ui.watched():
            ui.show(fleets, service="steady", from_=T0 + 100, until=T0 + 200)
            area = ui.timeline.locator(".u-over").bounding_box()
            touch = context.new_cdp_session(ui.page)
            for kind, share in [("touchStart", 0.65), ("touchMove", 0.45), ("touchMove", 0.25)]:
                point = {"x": area["x"] + area["width"] * share, "y": area["y"] + 20}
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            ui.expect_total("25 s")
            assert (ui.params()["from"], ui.params()["until"]) == (
                "2023-11-14T22:02:00Z",
                "2023-11-14T22:02:50Z",
            )
