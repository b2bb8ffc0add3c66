import pytest
from page_driver import words
from page_profiles import LOOKUP, START_S
from playwright.sync_api import expect

from harness.upload import Upload


def test_the_table_shows_costs_and_sorts(ui, shop_server):
    ui.show(shop_server, service="shop")
    rows = words(ui.table.locator("tbody tr"))
    assert rows[0] == "shop::Cache::lookupapp 1.2 s 30.0% 1.2 s 30.0% 1,000 1.2 ms"
    assert "memcpylibc.so.6 800 ms 20.0% 800 ms 20.0% unknown –" in rows  # noqa: RUF001
    expect(ui.table.get_by_role("link").first).to_have_attribute("title", LOOKUP)

    ui.table.get_by_role("button", name="Total").click()
    ui.wait_for(lambda: ui.functions()[:2], ["main", "parse"])
    ui.press("o")
    ui.wait_for(ui.functions, ["lex", "shop::Cache::lookup", "parse", "render", "main", "memcpy"])
    expect(ui.table.locator("[aria-sort]")).to_have_text("Calls")

    ui.press("j", "j", "j", "k")
    assert ui.params() == {"service": "shop", "sort": "calls", "function": LOOKUP}
    expect(ui.table.locator("[aria-current]")).to_contain_text("lookup")
    expect(ui.details).to_contain_text(LOOKUP)


def test_a_function_shows_its_callers_callees_and_values(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.table.get_by_role("link", name="parse").click()
    callers, callees = (ui.details.get_by_label(side).locator("li") for side in ("Callers", "Callees"))
    ui.wait_for(lambda: words(callers), ["main 400 calls 2.4 s 100%"])
    assert words(callees) == ["shop::Cache::lookup 1,000 calls 1.2 s 50.0%", "lex 20,000 calls 400 ms 16.7%"]
    expect(ui.details.get_by_role("article").locator("h4")).to_have_text(["token_size"])

    callers.get_by_role("link").click()
    expect(ui.details).to_contain_text("it is the outermost frame")
    callees.get_by_role("link", name="render").click()
    ui.wait_for(lambda: words(callees), ["memcpy calls unknown 800 ms 66.7%"])
    expect(ui.details).to_contain_text("No timed call ended")
    callees.get_by_role("link").click()
    expect(ui.details).to_contain_text("Only counted functions and scopes are timed")
    ui.press("i")
    expect(ui.details.locator(".scroller")).to_be_focused()
    ui.details.get_by_role("button", name="Deselect").click()
    assert ui.params() == {"service": "shop"}


def test_latency_has_percentiles_and_a_histogram(ui, shop_server):
    ui.show(shop_server, service="shop", function="parse")
    latency = ui.details.get_by_role("region", name="Latency")
    expect(latency).to_contain_text("400 timed")
    scale = {"ns": 1, "µs": 1e3, "ms": 1e6}
    shown = [float(number) * scale[unit] for number, unit in map(str.split, words(latency.locator("dd")))]
    assert shown == pytest.approx([1000, 40_000, 3e6, 3e6], rel=1 / 8)

    full = latency.locator(".bin:has(.bar)")
    assert words(full.locator(".mark")) == ["p50", "p90", "p99"]
    heights = [bar.bounding_box()["height"] for bar in full.locator(".bar").all()]
    assert [height / heights[0] for height in heights] == pytest.approx([1, 15 / 80, 5 / 80], abs=0.01)
    full.nth(1).hover()
    expect(ui.tooltip).to_contain_text("60 15.0%")


def test_with_nothing_selected_the_value_sites_show_with_their_bounds(ui, shop_server):
    ui.show(shop_server, service="shop")
    command, size = (ui.details.get_by_role("article", name=name) for name in ("command", "token_size"))
    expect(command).to_contain_text("400 values")
    # PUT was really seen 70 times and HEAD 50.
    want = ["GET 280 70.0%", "PUT 60 – 70 ≤17.5%", "HEAD 20 – 50 ≤12.5%"]  # noqa: RUF001
    assert words(command.locator("li")) == want
    expect(command).to_contain_text("at most 40 each")

    assert words(size.locator("li")) == ["1 2,400 60.0%", "4 1,200 30.0%", "100 400 10.0%"]
    expect(size.locator(".bin")).to_have_count(7)
    size.locator(".bin").last.hover()
    ui.wait_for(lambda: words(ui.tooltip), ["64 – 127 400 10.0%"])  # noqa: RUF001
    size.get_by_role("link", name="lex").click()
    assert ui.params()["function"] == "lex"


def test_long_lists_open_on_request_and_targets_have_short_names(ui, server):
    upload = Upload("router", START_S)
    upload.frame("lookup", "code", symbol="_ZN4shop5CacheIiE6lookupEPKc")
    series = upload.series().metric("cpu", {"route": 1})
    series.values("handler", "route", {"lookup": 100} | {f"h{i}": i for i in range(1, 10)}, kind="target")
    server.post(upload.encode())
    ui.show(server)
    values = ui.details.locator("li .name")
    expect(values).to_have_count(6)
    expect(values.first).to_have_text("shop::Cache::lookup")
    expect(values.first).to_have_attribute("title", LOOKUP)
    ui.details.get_by_role("button", name="4 more").click()
    expect(values).to_have_count(10)


@pytest.mark.firefox
def test_markup_in_any_name_stays_text(ui, server):
    markup = "<img src=x onerror=alert(1)>"
    upload = Upload(markup, START_S)
    series = upload.series().metric("cpu", {(markup, "callee"): 5, (markup,): 10})
    series.values(markup, (markup,), {markup: 1})
    server.post(upload.encode())
    ui.show(server)
    ui.hover(1, 50)
    expect(ui.tooltip).to_contain_text(markup)
    ui.click(1, 50)
    expect(ui.details.locator(".summary")).to_contain_text(markup)
    expect(ui.details.get_by_role("article").locator("h4, li .name")).to_have_text([markup, markup])
    expect(ui.page.get_by_label("Service")).to_have_value(markup)
    assert ui.table.get_by_role("link").first.get_attribute("title") == markup
    assert ui.params()["function"] == markup
    expect(ui.page.locator("img:not([src='favicon.svg'])")).to_have_count(0)
