"""Stray dates and damage, which the page must neither hide nor be ruled by."""

from page_profiles import START_S, shop
from playwright.sync_api import expect


def test_a_stray_date_is_counted_and_told_but_not_drawn(ui, server):
    for start in [1000, *range(START_S, START_S + 120, 10)]:
        server.post(shop(start).encode())
    ui.open(server)
    expect(ui.timeline).to_contain_text("10 s a bar")
    ui.timeline.get_by_role("link", name="show 1970-01-01").click()
    expect(ui.timeline).not_to_contain_text("10 s a bar")
    ui.page.go_back()
    ui.timeline.get_by_role("link", name="Leave them out").click()
    expect(ui.timeline).not_to_contain_text("far off this chart")


def test_a_damaged_service_says_so_and_the_others_open(ui, server):
    server.post(b"main 1\n", service="hit", labels=",".join(f"k{i}={'long' * 50}" for i in range(60)))
    server.post(shop(START_S).encode())
    server.stop()
    data = bytearray(server.db.read_bytes())
    for offset in range(0, len(data), 4096):
        if data[offset : offset + 4096].count(b"long") > 950:
            data[offset : offset + 4096] = bytes(4096)
    server.db.write_bytes(data)
    server.start()
    ui.requests_may_fail = True
    ui.open(server)
    expect(ui.page.get_by_role("listitem", name="hit")).to_contain_text("data is damaged")
    expect(ui.page.get_by_role("listitem", name="hit")).not_to_contain_text("ago")
    ui.page.get_by_role("link", name="shop").click()
    expect(ui.table).to_contain_text("main")
