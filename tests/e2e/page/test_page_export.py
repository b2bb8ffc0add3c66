"""Exports in a browser: the real speedscope, our SVG, and the dashboard's way to both."""

import json
from collections import Counter

import pytest
from playwright.sync_api import expect

from harness.exports import AWKWARD_NAMES, export, functions_of, post_paths, random_paths
from harness.paths import ROOT
from harness.pprof import Pprof
from harness.server import Server, api_target

SPEEDSCOPE = ROOT / "web/node_modules/speedscope/dist/release/index.html"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test has services of its own."""
    with Server(tmp_path_factory.mktemp("export") / "emberline.db") as running:
        yield running


@pytest.fixture(scope="module")
def speedscope(browser):
    assert SPEEDSCOPE.exists(), "run `npm ci` in web/"
    with browser.new_context(viewport={"width": 700, "height": 300}) as context:
        yield context.new_page()


def open_in_speedscope(page, server, service):
    """Returns each function's self and total value, from the events that speedscope saves of what it read."""
    page.goto("about:blank")
    page.goto(f"{SPEEDSCOPE.as_uri()}#view=sandwich")
    file = {
        "name": "profile",
        "mimeType": "text/plain",
        "buffer": export(server, "speedscope", service=service),
    }
    page.locator("input[type=file]").set_input_files(file)
    expect(page).to_have_title(f"{service} {server.get('top', service=service)['metric']} - speedscope")
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    saved = json.loads(download.value.path().read_text())

    selves, totals, stack, last = Counter(), Counter(), [], 0
    for event in saved["profiles"][0]["events"]:
        if event["at"] > last:
            selves[stack[-1]] += event["at"] - last
            totals.update(dict.fromkeys(stack, event["at"] - last))
        last = event["at"]
        stack.append(saved["shared"]["frames"][event["frame"]]["name"]) if event[
            "type"
        ] == "O" else stack.pop()
    assert saved["profiles"][0]["endValue"] == pytest.approx(
        server.get("top", service=service)["total"], rel=1e-15
    )
    return {name: (selves[name], total) for name, total in totals.items()}


def test_speedscope_shows_native_data(speedscope, server):
    post_paths(server, "native", random_paths(7) + Counter({("hottest",): 15 * 10**13}))
    assert open_in_speedscope(speedscope, server, "native") == functions_of(server, service="native")
    expect(speedscope.get_by_role("row").filter(has_text="hottest")).to_contain_text("2500:00")


@pytest.mark.parametrize("name", ["pprof/go-heap-sparse-ids.pb.gz", "folded/fractional.folded"])
def test_speedscope_shows_real_files(speedscope, server, corpus, name):
    server.post((corpus / name).read_bytes(), service=name)
    want = functions_of(server, service=name)
    assert open_in_speedscope(speedscope, server, name) == {
        function: pytest.approx(tuple(map(float, values)), rel=1e-10) for function, values in want.items()
    }


class Svg:
    def __init__(self, ui, server, service):
        self.page = ui.page
        ui.origin = server.url
        self.page.goto(server.url + api_target("export", {"format": "svg", "service": service}))
        self.tooltip = self.page.locator("[role=tooltip]")
        self.matched = self.page.locator("output")

    def labels(self):
        return self.page.locator("#drawing text").all_text_contents()

    def frame(self, label):
        return self.page.locator("#drawing svg").nth(
            self.page.locator("#drawing svg").all_text_contents().index(label)
        )

    def search(self, text):
        self.page.keyboard.press("/")
        self.page.keyboard.insert_text(text)


def test_svg_names_stay_text_in_a_saved_file(browser, server, tmp_path):
    """On disk no header protects it."""
    service = "<script>alert(2)</script>"
    post_paths(server, service, {tuple(AWKWARD_NAMES): 1})
    (tmp_path / "flame.svg").write_bytes(export(server, "svg", service=service))
    rows = server.get("top", service=service)["functions"]
    shown = {row["name"]: row.get("display_name", row["short_name"]) for row in rows}
    labels = ["all", *(shown[name] for name in AWKWARD_NAMES.values())]

    for scripts in (True, False):
        with browser.new_context(java_script_enabled=scripts) as context:
            page, events = context.new_page(), []
            for event in ("dialog", "pageerror", "request"):
                page.on(event, lambda what, events=events: events.append(what))
            page.goto((tmp_path / "flame.svg").as_uri())
            assert page.locator("#drawing svg text").all_text_contents() == labels
            assert (page.title(), page.locator("input").count()) == (f"{service} cpu", scripts)
            assert [event.url for event in events] == [page.url]


@pytest.mark.firefox
def test_svg_tooltips_zoom_and_search_use_all_the_data(ui, server):
    small = {f"main;wide;leaf{i};needle;needle": 1 for i in range(3000)}
    post_paths(server, "pruned", {"main;hot": 2**63, "main;wide": 2**62, "main;tiny;deep": 1} | small)
    svg = Svg(ui, server, "pruned")
    assert sorted(svg.labels()) == ["all", "hot", "main", "wide"]

    svg.frame("wide").hover()
    expect(svg.tooltip).to_contain_text(f"33.3% · {2**62 + 3000:,} nsSelf")
    svg.search("NEEDLE")
    expect(svg.matched).to_have_text("Matched 3 µs · <0.1% · 3,000 ns")

    svg.frame("wide").click()
    assert sorted(svg.labels()) == ["all", "main", "wide"]
    assert svg.frame("wide").bounding_box()["width"] > 1250
    ui.page.locator("button").click()
    assert "hot" in svg.labels()
    ui.page.keyboard.press("Escape")
    expect(svg.matched).to_be_empty()


def test_svg_zooms_to_frames_that_were_too_narrow_to_draw(ui, server):
    server.post(b"big 100000\nsmall 2000.25\nsmall;speck 50.5\n", service="specks")
    svg = Svg(ui, server, "specks")
    assert "speck" not in svg.labels()
    ui.page.mouse.click(1260, 86)
    ui.page.mouse.move(20, 106)
    expect(svg.tooltip).to_have_text("speckTotal 50.5 · <0.1%Self 50.5 · <0.1%")


def test_svg_draws_negative_values_by_their_size(ui, server):
    server.post(Pprof("loss/euros").sample("down", -3).sample("up", 1).encode(), service="diff")
    svg = Svg(ui, server, "diff")
    assert svg.frame("down").bounding_box()["width"] / svg.frame("up").bounding_box()[
        "width"
    ] == pytest.approx(3, 0.01)
    svg.frame("all").hover()
    expect(svg.tooltip).to_have_text("allTotal -2 euros · 100%")


def test_svg_scrolls_through_a_deep_stack(ui, server):
    post_paths(server, "deep", {tuple(f"f{i}" for i in range(10_000)): 5})
    svg = Svg(ui, server, "deep")
    ui.page.evaluate("scrollTo(0, 1e6)")
    ui.wait_for(lambda: "f9999" in svg.labels(), True)
    assert len(svg.labels()) < 500
    expect(ui.page.locator("input")).to_be_in_viewport()


def test_the_dashboard_downloads_its_selection_or_says_why_not(ui, server):
    for host, value in [("a", 5), ("b", -2)]:
        server.post(
            Pprof("cpu/nanoseconds").sample("f", value).encode(), service="two", labels=f"host={host}"
        )
    ui.requests_may_fail = True
    ui.show(server, service="two", match='host="b"')
    ui.press("e")
    ui.page.get_by_role("button", name="speedscope").click()
    expect(ui.page.get_by_role("alert")).to_contain_text("speedscope cannot show negative values")
    with ui.page.expect_download() as download:
        ui.page.get_by_role("button", name="Folded stacks").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == (
        "two-cpu.folded",
        "f -2\n",
    )
    expect(ui.page.get_by_role("dialog")).to_be_hidden()


def test_an_export_has_the_views_search_and_inversion_or_says_that_it_lacks_them(ui, server):
    server.post(b"main;parse;lex 3\nmain;render 7\n", service="shaped")
    ui.show(server, service="shaped", search="pars", invert=1)

    def saved(label):
        with ui.page.expect_download() as download:
            ui.page.get_by_role("button", name=label).click()
        return download.value.suggested_filename, download.value.path().read_text()

    ui.press("e")
    expect(ui.page.get_by_role("button", name="For go tool pprof")).to_contain_text("not inverted")
    assert saved("Folded stacks") == ("shaped-samples-matches-inverted.folded", "lex;parse;main 3\n")
    ui.press("e")
    ui.page.get_by_role("checkbox", name="Only the paths that match").uncheck()
    assert saved("Folded stacks")[1] == "lex;parse;main 3\nrender;main 7\n"

    ui.page.goto(server.url + api_target("export", {"format": "svg", "service": "shaped", "search": "pars"}))
    expect(ui.page.locator("output")).to_contain_text("Matched 3")


@pytest.mark.parametrize(
    ("view", "cause"), [({"until": 1}, "has no data"), ({"search": "?"}, "no path matches")]
)
def test_an_empty_export_is_not_offered(ui, server, view, cause):
    server.post(b"main 1\n", service="little")
    ui.open(server, service="little", **view)
    ui.page.get_by_role("button", name="Export").click()
    expect(ui.page.get_by_role("dialog").get_by_role("alert")).to_contain_text(cause)
    expect(ui.page.get_by_role("button", name="Folded stacks")).to_be_disabled()
