"""The page as a whole: refreshing, its empty and failed states, and where and how it is shown."""

import gzip

from page_driver import ROW_HEIGHT
from page_profiles import START_S, shop
from playwright.sync_api import expect

from harness.upload import Upload


def test_an_empty_server_says_how_to_connect_and_notices_the_first_upload(ui, server):
    ui.open(server)
    expect(ui.page.get_by_role("main")).to_contain_text(f"--url {server.url} --count auto -- ./app")
    server.post(shop(None).encode())
    ui.poll()
    ui.expect_row(2, [(0, 60), (60, 90)])


def test_a_refresh_keeps_the_zoom_the_selection_and_the_scrolling(ui, server):
    def post(paths):
        upload = Upload("live")
        upload.series().metric("cpu", paths)
        server.post(upload.encode())

    deep = "main;work" + ";step" * 50
    post({deep: 100} | {f"main;x{i}": 1 for i in range(50)})
    ui.show(server, service="live", from_="now-5m")
    ui.click(2, 30)
    expect(ui.details).to_contain_text("100 ns")
    rows = ui.table.locator(".scroller")
    rows.evaluate("(rows) => rows.scrollTo(0, 300)")
    ui.flame.evaluate("(flame, top) => flame.scrollTo(0, top)", 20 * ROW_HEIGHT)
    before = ui.params()

    # "main;a" sorts first, and so renumbers every node.
    post({"main;a": 500, "main;work": 300})
    ui.poll()
    ui.expect_row(0, [(0, 25)])
    expect(ui.details).to_contain_text("400 ns")
    ui.wait_for(lambda: ui.functions()[0], "a")
    assert ui.params() == before
    assert ui.scroll_top() == 20 * ROW_HEIGHT
    assert rows.evaluate("(rows) => rows.scrollTop") >= 300


def test_the_page_asks_again_only_when_live_and_there_is_new_data(own_ui, server):
    ui = own_ui

    def asked_while_time_passes():
        ui.requests.clear()
        ui.page.clock.run_for(20_000)
        # A request of our own marks the end of the page's.
        ui.page.evaluate("() => fetch('healthz').then(() => {})")
        return {url.split("/api/v1/")[1] for url in ui.requests if "/api/" in url}

    server.post(shop(None).encode())
    ui.page.clock.install()
    ui.show(server, service="shop")
    ui.expect_total("1 s")
    assert asked_while_time_passes() == {"services"}

    ui.press("p")
    expect(ui.page.get_by_role("button", name="Paused")).to_be_visible()
    server.post(shop(None).encode())
    assert asked_while_time_passes() == set()
    ui.press("r")
    ui.expect_total("2 s")

    ui.page.get_by_role("button", name="Paused").click()
    server.post(shop(None).encode())
    ui.page.clock.run_for(2000)
    ui.expect_total("3 s")


def test_data_stays_but_is_flagged_while_the_server_is_down(ui, server):
    ui.requests_may_fail = True
    server.post(shop(START_S).encode())
    ui.show(server, service="shop")
    server.stop()
    ui.poll()
    expect(ui.page.get_by_text("may be out of date")).to_be_visible()
    ui.expect_row(2, [(0, 60), (60, 90)])

    # Another metric's data must not stand in for the one asked for.
    ui.press("m")
    expect(ui.canvas).to_have_count(0)
    server.start()
    ui.poll()
    ui.expect_total("10 s")
    expect(ui.page.get_by_role("alert")).to_have_count(0)


def test_a_slow_reply_shows_as_loading_and_cannot_overwrite_a_newer_one(ui, shop_server):
    held = []
    ui.page.route("**/flamegraph?service=shop&max_nodes=*", lambda route: held.append(route))
    ui.open(shop_server, service="shop")
    expect(ui.page.get_by_role("region", name="Flame graph").get_by_role("status")).to_have_text("Loading…")
    ui.wait_for(lambda: len(held), 1)
    with ui.page.expect_event("requestfailed", lambda request: request == held[0].request):
        ui.page.get_by_role("button", name="wall").click()
    ui.expect_row(2, [(0, 10)])


def test_one_failed_refresh_flags_its_own_panel(ui, shop_server):
    ui.requests_may_fail = True
    ui.show(shop_server, service="shop")
    ui.page.route("**/flamegraph?*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    ui.press("r")
    expect(ui.page.get_by_role("alert")).to_have_text("Not up to date. The server answered HTTP 502.")
    ui.expect_row(2, [(0, 60), (60, 90)])


def test_a_link_to_what_does_not_exist_says_so(ui, shop_server):
    ui.requests_may_fail = True
    ui.open(shop_server, service="shpo")
    expect(ui.page.get_by_role("alert")).to_contain_text(["shop"])
    ui.page.get_by_role("button", name="Reset the view").click()
    ui.page.get_by_role("link", name="shop").click()
    ui.expect_total("4 s")
    ui.show(shop_server, service="shop", function="prase")
    expect(ui.details.get_by_role("alert")).to_contain_text("prase")


def test_losses_show_for_the_selections_that_have_them(ui, server):
    lossy = shop(START_S, host="b")
    health = lossy.message.health
    health.truncated_calls, health.lost_timings, health.lost_values, health.lost_uploads = 1200, 3, 4, 1
    server.post(lossy.encode())
    server.post(shop(START_S).encode())
    ui.show(server, service="shop")
    for loss in ["1 upload refused", "1,200 calls counted under [truncated]", "3 timings", "4 values"]:
        expect(ui.page.get_by_role("alert")).to_contain_text(loss)
    ui.show(server, service="shop", function="parse")
    for loss in ["Agents lost 3 timings", "Agents lost 4 values"]:
        expect(ui.details).to_contain_text(loss)
    ui.press("l")
    ui.page.keyboard.type('host="a"\n')
    expect(ui.page.get_by_role("alert")).to_have_count(0)
    expect(ui.details).not_to_contain_text("Agents lost")


def test_help_lists_the_keys_and_holds_them_while_open(ui, shop_server):
    ui.show(shop_server, service="shop", function="parse")
    ui.press("?")
    expect(ui.page.get_by_role("dialog", name="Keys")).to_contain_text("Next metric")
    ui.press("m", "Escape")
    expect(ui.page.get_by_role("dialog")).to_have_count(0)
    assert ui.params() == {"service": "shop", "function": "parse"}


def test_the_theme_follows_the_system_until_one_is_chosen(own_ui, shop_server):
    ui = own_ui

    def root_colour():
        return [run.colour for run in ui.row(0)]

    ui.show(shop_server, service="shop")
    light = root_colour()
    ui.page.emulate_media(color_scheme="dark")
    expect(ui.page.locator("html")).to_have_css("color-scheme", "dark")
    ui.wait_for(root_colour, [ui.token("flame-neutral")])
    assert root_colour() != light
    ui.press("d")
    ui.wait_for(root_colour, light)
    ui.page.reload()
    ui.wait_for(root_colour, light)


def test_a_narrow_window_holds_everything(ui, shop_server):
    ui.show(
        shop_server, service="shop", function="shop::Cache::lookup", from_=START_S, until=START_S + 99_999
    )
    ui.page.set_viewport_size({"width": 360, "height": 740})
    ui.wait_for(lambda: 300 < ui.canvas.bounding_box()["width"] < 360, True)
    ui.expect_row(2, [(0, 60), (60, 90)])
    assert ui.page.evaluate("() => document.documentElement.scrollWidth") == 360
    for part in [ui.table.get_by_role("link").first, ui.details.get_by_label("Callers")]:
        part.scroll_into_view_if_needed()
        expect(part).to_be_in_viewport()


def test_it_works_under_a_sub_path_and_a_strict_policy(own_ui, shop_server):
    ui = own_ui

    def proxy(route):
        reply = route.fetch(url=route.request.url.replace("/tools/ember/", "/"))
        route.fulfill(
            response=reply, headers=reply.headers | {"content-security-policy": "default-src 'self'"}
        )

    ui.page.route("**/tools/ember/**", proxy)
    ui.open(shop_server, "/tools/ember/", service="shop", paused=1)
    ui.expect_row(2, [(0, 60), (60, 90)])
    ui.click(2, 30)
    expect(ui.details.locator(".mark")).to_have_count(3)
    assert [url for url in [*ui.requests, ui.page.url] if "/tools/ember/" not in url] == []
    # Requests that are still on their way would get a 404 once the proxy has gone.
    ui.page.goto("about:blank")
    ui.page.unroute_all(behavior="ignoreErrors")


def test_the_bundle_is_small(shop_server):
    files = [shop_server.request("GET", path) for path in ["/", "/app.js", "/app.css", "/favicon.svg"]]
    assert {file.status for file in files} == {200}
    assert sum(len(gzip.compress(file.body)) for file in files) < 150_000
