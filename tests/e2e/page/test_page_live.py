"""What the page calls live, and how it comes back after the server has been down."""

import signal
import time
from contextlib import contextmanager
from os import kill

import pytest
from page_profiles import START_S, shop
from playwright.sync_api import expect

from harness.server import Server
from harness.upload import Upload

HOUR = 3600


def post(server, service, ended_s_ago, interval_s=10, **labels):
    upload = Upload(service, time.time() - ended_s_ago - interval_s, interval_s, labels=labels)
    upload.series().metric("cpu", {"main": 1})
    server.post(upload.encode())


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Its live services stay so for many minutes, however slowly the tests run."""
    with Server(tmp_path_factory.mktemp("live") / "emberline.db") as server:
        server.post(b"main 1\n", service="a-file")
        post(server, "dead", 3 * HOUR)
        post(server, "seldom", 100, interval_s=600)
        post(server, "working", 3 * HOUR, interval_s=600, host="gone")
        post(server, "working", 100, interval_s=600, host="up")
        for number in range(40):
            post(server, f"old-{number:02}", 48 * HOUR)
        yield server


def status(ui):
    return ui.page.locator("button.refresh")


@contextmanager
def stalled(server):
    kill(server.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        kill(server.pid, signal.SIGCONT)


@pytest.mark.firefox
def test_a_service_is_live_by_its_own_interval_and_the_servers_clock(own_ui, mixed):
    ui = own_ui
    ui.page.clock.set_system_time(time.time() + 5 * HOUR)
    for service, label in [("a-file", "File"), ("dead", "Silent 3 h"), ("seldom", "Live")]:
        ui.open(mixed, service=service)
        expect(status(ui)).to_have_text(label)

    ui.press("h")
    expect(ui.page.get_by_role("region", name="Services").locator("header")).to_contain_text("2 live")
    rows = ui.page.get_by_role("listitem")
    assert rows.locator(".service").all_inner_texts()[:5] == ["seldom", "working", "a-file", "dead", "old-00"]
    expect(rows.get_by_role("img", name="live")).to_have_count(2)
    ui.page.get_by_role("link", name="working").click()
    assert ui.params()["from"] == "now-1h"


def test_a_dead_host_of_a_live_service_is_not_live(ui, mixed):
    for host, label in [("gone", "Silent 3 h"), ("up", "Live")]:
        ui.open(mixed, service="working", match=f'host="{host}"')
        expect(status(ui)).to_have_text(label)
    ui.open(mixed, service="working", match='host="unknown"')
    ui.wait_for(lambda: "Nothing with these labels" in status(ui).get_attribute("title"), True)


def test_back_returns_to_the_same_place_in_the_list(ui, mixed):
    ui.open(mixed)
    ui.page.get_by_role("button", name="14 more").click()
    link = ui.page.get_by_role("link", name="old-33")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    ui.expect_total("1 ns")
    ui.page.go_back()
    expect(link).to_be_focused()
    ui.wait_for(link.bounding_box, pytest.approx(place, abs=1))


def test_a_stall_is_not_called_live_and_ends_when_the_server_answers(own_ui, server):
    ui = own_ui
    post(server, "s", 0, interval_s=600)
    ui.page.clock.install()
    ui.show(server, service="s")
    expect(status(ui)).to_have_text("Live")
    with stalled(server):
        for seconds in (2, 48):
            ui.page.clock.fast_forward(seconds * 1000)
        expect(status(ui)).to_have_text("Delayed")
    post(server, "s", 0, interval_s=600)
    ui.page.clock.run_for(2000)
    ui.expect_total("2 ns")
    expect(status(ui)).to_have_text("Live")


def test_a_fixed_range_tries_again_and_takes_its_warning_down(ui, server):
    ui.requests_may_fail = True
    server.post(shop(START_S).encode())
    ui.show(server, service="shop", from_=START_S, until=START_S + 60)
    server.stop()
    ui.press("r", "m")
    expect(ui.page.get_by_text("may be out of date")).to_be_visible()
    server.start()
    ui.poll()
    ui.expect_total("10 s")
    expect(ui.page.get_by_role("alert")).to_have_count(0)


def test_the_menu_has_a_service_that_arrived_after_a_fixed_range_was_opened(ui, tmp_path):
    with Server(tmp_path / "emberline.db") as server:
        post(server, "first", HOUR)
        ui.show(server, service="first", **{"from": time.time() - 2 * HOUR, "until": time.time() - HOUR / 2})
        post(server, "second", 0)
        menu = ui.page.get_by_role("combobox", name="Service")
        menu.focus()
        expect(menu.locator("option")).to_have_text(["first", "second"])
