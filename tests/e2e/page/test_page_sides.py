"""Compare picks the sides that a person would, draws them on one scale, and gives a link that lasts."""

import hashlib
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from page_profiles import MS, START_S
from playwright.sync_api import expect

from harness.server import Server
from harness.upload import Upload

STEP_S = 240
LAST_HOUR = {"from_": "now-1h", "until": "now"}
HASHES = [hashlib.sha256(bytes([n])).hexdigest()[:40] for n in range(5)]


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    """Three hours up to now. In 7.1, which came two hours ago, `parse` costs twice as much."""
    versions = {
        "canary": [["7.0"] * 45] * 9 + [["7.0"] * 15 + ["7.1"] * 30],
        "deployed": [["7.0"] * 15 + ["7.1"] * 30],
        "hashes": [[HASHES[0]] * 41 + HASHES[1:]],
    }
    first_s, bodies = int(time.time()) - 45 * STEP_S, []
    for service, hosts in versions.items():
        for host, step in itertools.product(range(len(hosts)), range(45)):
            labels = {"host": f"h{host}", "env": "prod", "version": hosts[host][step]}
            upload = Upload(service, first_s + step * STEP_S, STEP_S, labels)
            parse_ms = 200 if labels["version"] == "7.1" else 100
            costs = {"main;parse": parse_ms * MS * STEP_S, "main;render": 100 * MS * STEP_S}
            upload.series().metric("cpu", costs)
            bodies.append(upload.encode())
    with Server(tmp_path_factory.mktemp("page") / "emberline.db") as server:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(server.post, bodies))
        yield server


def button(ui, name):
    return ui.page.get_by_role("button", name=name, exact=True)


def expect_first_change(ui, name):
    expect(ui.page.get_by_role("list", name="Significant changes").get_by_role("link").first).to_have_text(
        name
    )


def seconds(ui, *names):
    """Fails unless each of those parameters is an instant."""
    return [datetime.fromisoformat(ui.params()[name].replace("Z", "+00:00")).timestamp() for name in names]


def chart(ui, side):
    return ui.page.get_by_role("figure", name=f"{side} side").locator(".u-over")


def drag(ui, area, start, end):
    box = area.bounding_box()
    ui.page.mouse.move(box["x"] + box["width"] * start, box["y"] + 20)
    ui.page.mouse.down()
    ui.page.mouse.move(box["x"] + box["width"] * end, box["y"] + 20, steps=2)
    ui.page.mouse.up()


@pytest.mark.firefox
def test_an_old_deploy_is_compared_narrowed_and_left(ui, fleets):
    ui.show(fleets, service="deployed", match='env="prod"', **LAST_HOUR)
    started = ui.params()
    expect(button(ui, "Deploy of 7.1")).to_have_text("\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK} 7.1")
    button(ui, "Compare 7.1 with 7.0").click()
    expect_first_change(ui, "parse")
    base = seconds(ui, "base_from", "base_until")
    assert base[1] - base[0] == 3600

    until = seconds(ui, "until")
    drag(ui, chart(ui, "Current"), 0.1, 0.7)
    ui.wait_for(lambda: seconds(ui, "until") < until, True)
    expect(ui.page.locator("[aria-busy=true]")).to_have_count(0)
    expect_first_change(ui, "parse")
    assert seconds(ui, "base_from", "base_until") == base
    drag(ui, chart(ui, "Base"), 0.3, 0.9)
    ui.wait_for(lambda: seconds(ui, "base_from") > base[:1], True)

    ui.page.reload()
    button(ui, "Stop comparing (c)").click()
    ui.wait_for(ui.params, started)


def test_a_canary_and_its_fleet_are_drawn_per_process_on_one_scale(ui, fleets):
    ui.show(fleets, service="canary", **LAST_HOUR)
    button(ui, "Deploy of 7.1").click()
    for side, cost in [("Base", "200 ms"), ("Current", "300 ms")]:
        chart(ui, side).hover()
        expect(ui.tooltip.locator(".tooltip-title")).to_have_text(f"{cost} per second of each process")

    def is_filled(side, share):
        """Whether its bars reach that share of the plot's height."""
        canvas = chart(ui, side).locator("xpath=../canvas")
        plot, whole = chart(ui, side).bounding_box(), canvas.bounding_box()
        runs = ui.line(canvas, round(plot["y"] - whole["y"] + plot["height"] * (1 - share)))
        return sum(run.end - run.start for run in runs) > 0.4

    assert [is_filled(side, share) for side in ("Base", "Current") for share in (0.6, 0.85)] == [
        True,
        False,
        True,
        True,
    ]


def test_a_press_waits_for_the_deploys(ui, fleets):
    held = []
    ui.page.route("**/deploys?*", lambda route: held.append(route))
    ui.show(fleets, service="canary", **LAST_HOUR)
    button(ui, "Compare").click()
    expect(button(ui, "Compare")).to_have_attribute("aria-busy", "true")
    ui.wait_for(lambda: len(held), 1)
    assert "base_from" not in ui.params()
    held[0].continue_()
    ui.wait_for(lambda: ui.params().get("base_match"), 'version="7.0"')


def test_the_time_before_and_yesterday_count_from_the_range(ui, fleets):
    until = int(time.time()) - 1800
    ui.show(fleets, service="canary", from_=until - 3600, until=until)
    ui.press("C")
    expect(button(ui, "The hour before")).to_be_visible()
    assert "base_match" not in ui.params()
    button(ui, "The hour before").click()
    button(ui, "This hour yesterday").click()
    assert seconds(ui, "base_from", "base_until") == [until - 25 * 3600, until - 24 * 3600]


def test_a_comparisons_url_and_a_copied_link_have_the_servers_times(own_ui, fleets):
    ui, began = own_ui, time.time()
    ui.page.clock.set_system_time(START_S)
    ui.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    ui.show(fleets, service="canary", **LAST_HOUR)
    ui.press("y")
    expect(button(ui, "Link copied")).to_be_visible()
    assert ui.params()["from"] == "now-1h"
    ui.press("e")
    expect(ui.page.get_by_role("dialog").locator("pre").first).to_contain_text("&until=2")

    ui.page.goto(ui.page.evaluate("() => navigator.clipboard.readText()"))
    start, end = seconds(ui, "from", "until")
    assert end - start == 3600
    assert began - 1 <= end <= time.time() + 1

    ui.open(fleets, service="canary", from_="now-1h", base_from="now-3h", base_until="now-2h")
    ui.wait_for(lambda: "until" in ui.params(), True)
    base_start, start, end = seconds(ui, "base_from", "from", "until")
    assert start - base_start == 7200
    assert start < end <= time.time() + 1


@pytest.mark.parametrize("width", [1280, 380])
def test_markers_of_hashes_stay_apart(ui, fleets, width):
    ui.page.set_viewport_size({"width": width, "height": 800})
    ui.open(fleets, service="hashes", from_="now-3h")
    markers = ui.page.get_by_role("button", name="Deploy of")
    expect(markers).to_have_text([name[:7] for name in HASHES[1:]])
    edges = [
        edge
        for marker in markers.all()
        if (box := marker.bounding_box())
        for edge in (box["x"], box["x"] + box["width"])
    ]
    assert edges == sorted(edges)
    assert edges[-1] <= width
    markers.nth(1).click()
    assert ui.params()["base_match"] == f'version="{HASHES[1]}"'


BEFORE, AFTER = b"run;load 3000\nrun;save 1000\n", b"run;load 3000\nrun;save 4000\n"


@pytest.mark.firefox
@pytest.mark.parametrize(
    ("names", "base_service"), [(["job-1", "job-2"], None), (["before", "after"], "before")]
)
def test_two_dropped_files_are_compared(ui, server, names, base_service):
    ui.open(server)
    ui.drop({f"{name}.folded": body for name, body in zip(names, [BEFORE, AFTER], strict=True)})
    button(ui, "Store and compare").click()
    expect_first_change(ui, "save")
    expect(ui.page.get_by_role("region", name="In all")).to_contain_text("4,000 → 7,000")
    assert ui.params().get("base_service") == base_service
    ui.press("S")
    expect(ui.page.get_by_role("region", name="In all")).to_contain_text("7,000 → 4,000")
    with (
        ui.page.expect_request("**/compare?*basis=run*"),
        ui.page.expect_request("**/flamegraph?*basis=run*"),
    ):
        ui.page.get_by_label("Divide by").select_option(label="Per run")
    assert ui.params()["basis"] == "run"


@pytest.mark.parametrize("services", [["job", "job"], ["before", "after"]])
def test_a_file_is_compared_with_the_one_that_was_uploaded_before_it(ui, server, services):
    server.post(BEFORE, service=services[0], from_=START_S)
    ui.origin = server.url
    ui.page.goto(server.post(AFTER, service=services[1], from_=START_S + 600)["url"])
    button(ui, "Compare").click()
    expect_first_change(ui, "save")
