import pytest
from page_driver import words
from page_profiles import START_S, shop
from playwright.sync_api import expect


def test_the_bare_address_shows_the_only_service_however_old(ui, server):
    server.post(shop(START_S).encode())
    ui.show(server)
    ui.expect_total("1 s")
    assert ui.params() == {"service": "shop"}
    expect(ui.page).to_have_title("shop · Emberline")
    expect(ui.page.get_by_role("alert")).to_have_count(0)
    ui.page.go_back()
    assert ui.page.url == "about:blank"


@pytest.mark.firefox
def test_labels_are_completed(ui, shop_server):
    ui.show(shop_server, service="shop")
    choices = ui.page.get_by_role("listbox").get_by_role("option")
    ui.press("l", "h")
    expect(choices).to_have_text(["host"])
    ui.press("Tab")
    expect(choices).to_have_text(["a", "b"])
    ui.press("ArrowDown", "ArrowDown", "Enter")
    ui.expect_total("1 s")
    assert ui.params()["match"] == 'host="b"'


def test_the_timeline_groups_by_a_label_and_its_legend_filters(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.page.get_by_label("Group by").select_option("host")
    canvas, colours = ui.timeline.locator("canvas"), [ui.token(f"series-{n}") for n in (0, 0, 0, 1)]
    ui.wait_for(lambda: [run.colour for run in ui.line(canvas, 30) if run.colour in colours], colours)
    ui.page.get_by_role("group", name="Groups").get_by_role("button", name="b").click()
    ui.expect_total("1 s")


def test_services_and_metrics_by_pointer_and_by_key(ui, shop_server):
    ui.show(shop_server, service="shop", function="parse")
    ui.page.get_by_role("button", name="wall").click()
    ui.expect_total("40 s")
    ui.expect_row(2, [(0, 10)])
    ui.press("m")
    ui.expect_total("21,444")
    ui.press("m")
    ui.expect_total("4 s")
    expect(ui.page.get_by_role("button", pressed=True)).to_have_text("cpu")

    ui.page.get_by_label("Service").select_option("batch")
    ui.expect_row(2, [(0, 75), (75, 100)])
    assert ui.params() == {"service": "batch"}
    expect(ui.details).to_contain_text("No values were recorded")
    ui.press("s")
    ui.expect_total("4 s")


def test_label_matchers_filter_and_a_bad_one_is_explained(ui, shop_server):
    ui.requests_may_fail = True
    ui.show(shop_server, service="shop")
    field = ui.page.get_by_label("Label matchers")
    ui.press("l")
    ui.page.keyboard.type('host=~"b|c"\n')
    ui.expect_total("1 s")
    ui.press("l", "x", "Escape")
    expect(field).to_have_value('host=~"b|c"')

    field.fill('host="nowhere"')
    ui.press("Enter")
    ui.page.get_by_role("button", name="Clear the label filter").click()
    ui.expect_total("4 s")

    field.fill('host="a')
    ui.press("Enter")
    refusal = shop_server.request("GET", "/api/v1/flamegraph?service=shop&match=host%3D%22a").json()
    expect(ui.page.get_by_role("alert").locator("p")).to_have_text([refusal["error"]["message"]])
    ui.page.get_by_role("button", name="Reset the view").click()
    ui.expect_total("4 s")


@pytest.mark.firefox
def test_the_timeline_draws_its_steps_and_a_drag_selects_them(ui, shop_server):
    ui.show(shop_server, service="shop", from_=START_S, until=START_S + 50)
    canvas, plot = ui.timeline.locator("canvas"), ui.timeline.locator(".u-over")
    area, whole = plot.bounding_box(), canvas.bounding_box()

    def bar_starts_s():
        bars = [run for run in ui.line(canvas, round(whole["height"] / 3)) if run.colour == ui.token("bar")]
        return [
            round(50 * (whole["x"] + bar.start * whole["width"] - area["x"]) / area["width"]) for bar in bars
        ]

    def move_to(seconds):
        ui.page.mouse.move(area["x"] + area["width"] * seconds / 50, area["y"] + 20, steps=2)

    ui.wait_for(bar_starts_s, [0, 10, 30, 40])
    move_to(25)
    expect(ui.tooltip).to_contain_text("No upload")
    move_to(14)
    ui.wait_for(lambda: words(ui.tooltip.locator("p"))[0], "1 s")
    ui.page.mouse.down()
    move_to(33)
    ui.page.mouse.up()
    ui.expect_total("2 s")
    assert ui.params() == {"service": "shop", "from": "2023-11-14T22:13:30Z", "until": "2023-11-14T22:14:00Z"}
    ui.page.go_back()
    ui.expect_total("4 s")


def test_keys_move_the_range(ui, shop_server):
    ui.show(shop_server, service="shop", from_=START_S, until=START_S + 40)
    for key, start, end, total in [
        ("[", "13:00", "13:40", "2 s"),
        ("-", "12:40", "14:00", "3 s"),
        ("]", "13:20", "14:40", "4 s"),
        ("+", "13:40", "14:20", "2 s"),
    ]:
        expect(ui.timeline.locator("strong")).to_be_visible()
        ui.press(key)
        ui.expect_total(total)
        assert (ui.params()["from"], ui.params()["until"]) == (
            f"2023-11-14T22:{start}Z",
            f"2023-11-14T22:{end}Z",
        )
    ui.press("a")
    assert ui.params() == {"service": "shop"}


def test_the_range_picker_takes_presets_and_typed_times(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.page.get_by_role("button", name="All data").click()
    ui.page.get_by_role("button", name="Last 5 minutes").click()
    expect(ui.page.get_by_text("No cpu data in this selection")).to_be_visible()
    expect(ui.page.get_by_text("This service has data for 2023-11-14 22:13:20")).to_be_visible()
    assert ui.params()["from"] == "now-5m"
    ui.page.get_by_role("button", name="Show all data").click()
    ui.expect_total("4 s")

    ui.press("t")
    ui.page.get_by_label("From", exact=True).fill("2023-11-14 22:13:30")
    ui.page.get_by_label("Until", exact=True).fill(str(START_S + 40))
    ui.press("Enter")
    ui.expect_total("2 s")
    expect(ui.page.get_by_role("dialog")).to_have_count(0)
    expect(ui.page.get_by_role("button", name="Refresh now")).to_be_visible()


def test_the_link_in_a_receipt_shows_the_upload(ui, server):
    server.post(b"other 1\n", service="my app/1", from_=START_S - 60)
    receipt = server.post(b"a;b 1\na;c 3\n", service="my app/1", from_=START_S)
    ui.origin = server.url
    ui.page.goto(receipt["url"])
    ui.expect_row(2, [(0, 25), (25, 100)])
