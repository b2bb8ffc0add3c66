"""Automatic value sites, partial counts and the advice on overhead."""

from page_driver import words
from playwright.sync_api import expect

from harness.upload import Upload

START_S, MS = 1_700_000_000, 10**6


def instrumented(is_governed):
    upload = Upload("s", START_S)
    upload.message.health.overhead_ns = 200 * MS
    upload.frame("copy", "site", offset=0x100, pc=0x110, symbol="parse")
    series = upload.series(thread="worker").metric(
        "cpu", {"main;read;parse": 900 * MS, "main;peek": 300 * MS}
    )
    series.metric("calls", {"main": 1, "main;read": 4, "main;read;parse": 10, "main;peek": 99_985})
    series.values("memcpy", "main;read;parse", {8: 9, 64: 1}, location="copy")
    series.values("memcpy", "main;retry;parse", {4096: 2}, location="copy")
    if is_governed:
        upload.series(thread="ember-reporter").metric("uncounted", {"peek": 9000 * MS}, "ns")
    return upload.encode()


def test_a_site_shows_its_function_and_what_each_caller_brings(ui, server):
    server.post(instrumented(False))
    ui.show(server)
    site = ui.details.get_by_role("article", name="memcpy in parse+0x10")
    expect(site.get_by_role("heading")).to_have_text("memcpy")
    site.get_by_text("By caller").click()
    ui.wait_for(lambda: words(site.locator(".caller li")), ["8 9 90.0%", "64 1 10.0%", "4096 2 100%"])
    site.get_by_role("link", name="parse").click()
    assert ui.params()["function"] == "parse"


def test_the_overhead_comes_with_the_flag_that_cuts_it(ui, server):
    server.post(instrumented(False))
    ui.show(server)
    overhead = ui.details.get_by_role("region", name="Overhead")
    expect(overhead).to_contain_text("adds an estimated 20.0% to the CPU time")
    expect(overhead.locator(".command")).to_have_text("-finstrument-functions-exclude-function-list=peek")


def test_the_overhead_is_no_less_than_the_agents_time_in_the_profile(ui, server):
    upload = Upload("s", START_S)
    upload.message.health.overhead_ns = 10 * MS
    cpu = {"main;peek": 1000 * MS, "main;peek;[emberline]": 30 * MS, "[emberline]": 20 * MS}
    upload.series(thread="worker").metric("cpu", cpu).metric("calls", {"main": 1, "main;peek": 999})
    server.post(upload.encode())
    ui.show(server)
    expect(ui.details.get_by_role("region", name="Overhead")).to_contain_text(
        "adds an estimated 5.0% to the CPU time: 3.0% to count 1,000 calls, and 2.0% to collect and send."
    )
    assert "Collecting and sending the profile adds 2.0%" in server.text(
        "overhead", service="s", format="text"
    )


def test_where_no_flag_is_enough_the_advice_is_to_patch(ui, server):
    upload = Upload("s", START_S)
    upload.message.health.overhead_ns = 200 * MS
    series = upload.series().metric("cpu", {"main;validate": 900 * MS, "main;date": 300 * MS})
    series.metric("calls", {"main": 1, "main;validate": 10, "main;date": 99_989})
    server.post(upload.encode())
    ui.show(server)
    overhead = ui.details.get_by_role("region", name="Overhead")
    expect(overhead).to_contain_text("--count auto")
    expect(overhead.locator(".command")).to_have_count(0)


def test_a_partial_count_is_marked_and_gives_no_time_per_call(ui, server):
    server.post(instrumented(True))
    ui.show(server)
    rows = dict(zip(ui.functions(), words(ui.table.locator("tbody tr")), strict=True))
    assert rows["peek"].endswith("≥ 99,985 \N{EN DASH}")
    assert rows["parse"].endswith("% 10 90 ms")

    ui.details.get_by_role("button", name="Show which").click()
    ui.expect_total("9 s")
    ui.wait_for(lambda: ui.functions()[0], "peek")
    ui.show(server, metric="calls")
    expect(ui.page.get_by_role("alert")).to_contain_text("These counts are partial")
