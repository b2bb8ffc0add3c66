"""Files that are dropped on the page, or chosen with its button."""

import time

import pytest
from page_driver import words
from page_profiles import START_S, shop
from playwright.sync_api import expect

from harness.pprof import Pprof
from harness.secured import SecuredServer

FOLDED = b"run;load 3\nrun;save 1\n"


def dialog(ui):
    return ui.page.get_by_role("dialog")


def test_a_dropped_file_is_stored_and_shown_and_a_bad_one_explained(ui, server):
    ui.requests_may_fail = True
    ui.open(server)
    ui.drop({"notes.txt": b"no profile"})
    ui.page.get_by_role("button", name="Store and show").click()
    expect(dialog(ui).get_by_role("alert")).to_contain_text("does not end in a weight")

    ui.drop({"batch.folded": FOLDED})
    expect(ui.page.get_by_label("Service")).to_have_value("batch")
    ui.page.get_by_label("Labels").fill("version=1.4")
    ui.press("Enter")
    ui.expect_row(2, [(0, 75), (75, 100)])
    expect(dialog(ui)).to_have_count(0)
    assert server.folded("batch", "samples", match="version=1.4") == {"run;load": 3, "run;save": 1}


@pytest.mark.firefox
def test_every_file_is_stored_and_shown(ui, server):
    ui.open(server)
    ui.drop({"job-1.folded": FOLDED, "job-2.folded": FOLDED})
    ui.drop({"job-3.folded": FOLDED})
    ui.page.get_by_role("button", name="Store 3 files").click()
    expect(dialog(ui).get_by_role("status")).to_have_text("3 files stored")
    ui.press("Enter")
    expect(dialog(ui)).to_have_count(0)
    ui.expect_total("12")
    assert ui.params()["service"] == "job"


def test_two_files_with_no_metric_in_common_say_so(ui, server):
    ui.open(server)
    ui.drop({"job-a.folded": FOLDED, "job-b.pb": Pprof("cpu/nanoseconds").sample("main", 1).encode()})
    expect(ui.page.get_by_label("Service")).to_have_value("job")
    ui.page.get_by_label("Service").clear()
    ui.page.get_by_role("button", name="Store and compare").click()
    expect(dialog(ui).locator("footer").get_by_role("alert")).to_contain_text(
        "no metric in common, so they cannot be compared: job-a.folded has samples; job-b.pb has cpu."
    )
    expect(ui.page.get_by_role("button", name="Compare them")).to_have_count(0)
    expect(dialog(ui).get_by_role("link")).to_have_text(["job-a", "job-b"])


def test_refusals_stop_no_other_file_and_advise_what_the_dialog_can_do(ui, server):
    ui.requests_may_fail = True
    ui.open(server)
    early = shop(time.time() + 86_000).encode()
    files = {"empty": b"", "app": b"\x7fELF\0", "joined": b"a;b 1a;c 2a;d 3a;e 4", "good.folded": FOLDED}
    ui.drop(files | {"early.ember": early})
    ui.page.get_by_role("button", name="Store 5 files").click()
    again = ui.page.get_by_role("button", name="Store 4 files")
    expect(again).to_be_visible()
    assert [text.split("; ")[-1] for text in words(dialog(ui).get_by_role("alert"))] == [
        "Not stored: the file is empty",
        "Not stored: the file is a program or a library, not a profile",
        "if it is one line, end it with a line break",
        "check both clocks, and move it back by their difference, as with “Shift” set to -1d",
    ]

    dialog(ui).get_by_text("Units and dates").click()
    ui.page.get_by_label("Shift").fill("-1d")
    again.click()
    expect(ui.page.get_by_role("button", name="Store 3 files")).to_be_visible()
    assert {s["name"]: s["uploads"] for s in server.get("services")["services"]} == {"good": 1, "shop": 1}
    dialog(ui).get_by_role("link", name="good").click()
    expect(dialog(ui)).to_have_count(0)
    ui.expect_total("4")


def test_a_closed_dialog_leaves_a_notice_and_a_file_sent_again_counts_once(ui, server):
    held = []
    ui.requests_may_fail = True
    ui.page.route("**/profiles?*", lambda route: held.append(route), times=1)
    ui.open(server)
    ui.drop({"batch.folded": FOLDED})
    ui.page.get_by_role("button", name="Store and show").click()
    expect(dialog(ui).get_by_role("progressbar")).to_be_visible()
    ui.press("Escape")
    notice = ui.page.get_by_role("complementary", name="Upload")
    expect(notice).to_contain_text("Sending batch.folded")

    # The server stores it, but its reply is lost.
    ui.wait_for(lambda: len(held), 1)
    key = {"Idempotency-Key": held[0].request.headers["idempotency-key"]}
    server.request("POST", held[0].request.url.removeprefix(server.url), FOLDED, key)
    held[0].abort()
    expect(notice).to_contain_text("1 file not stored")
    notice.get_by_role("button", name="Details").click()
    expect(dialog(ui).get_by_role("alert")).to_contain_text("cannot be reached")
    ui.page.get_by_role("button", name="Store and show").click()
    expect(dialog(ui)).to_have_count(0)
    assert server.folded("batch", "samples") == {"run;load": 3, "run;save": 1}


def test_an_upload_can_be_stopped_and_one_that_ends_unwatched_leaves_the_view_alone(ui, server):
    held = []
    server.post(shop(START_S).encode())
    ui.page.route("**/profiles?*", lambda route: held.append(route))
    ui.show(server)
    ui.drop({"batch.folded": FOLDED})
    ui.page.get_by_role("button", name="Store and show").click()
    ui.wait_for(lambda: len(held), 1)
    dialog(ui).get_by_role("button", name="Stop").click()
    expect(dialog(ui).get_by_role("alert")).to_contain_text("Stopped")

    ui.page.get_by_role("button", name="Store and show").click()
    ui.wait_for(lambda: len(held), 2)
    ui.press("Escape")
    held[1].continue_()
    expect(ui.page.get_by_role("complementary", name="Upload")).to_contain_text("1 file stored")
    assert ui.params() == {"service": "shop"}


def test_the_dialog_asks_for_the_write_token(own_ui, tmp_path):
    ui = own_ui
    ui.requests_may_fail = True
    with SecuredServer(tmp_path) as server:
        ui.open(server)
        ui.page.get_by_label("Token").fill(server.token("read"))
        ui.press("Enter")
        ui.drop({"batch.folded": FOLDED})
        expect(dialog(ui)).to_contain_text("It is in the file write")
        ui.press("Enter")
        expect(dialog(ui).get_by_role("alert")).to_contain_text("needs the write token")
        ui.page.get_by_label("Write token").fill(f"Bearer {server.token('write')}\u200b ")
        ui.press("Enter")
        ui.expect_total("4")


def test_one_service_has_the_button_and_a_files_instant_stays_with_it(ui, server, tmp_path):
    server.post(shop(START_S).encode())
    (tmp_path / "batch.folded").write_bytes(FOLDED)
    ui.show(server)
    with ui.page.expect_file_chooser() as chooser:
        ui.page.get_by_role("button", name="Upload").click()
    chooser.value.set_files(tmp_path / "batch.folded")
    ui.page.get_by_role("button", name="Store and show").click()
    ui.expect_total("4")
    ui.page.get_by_role("combobox", name="Service").select_option("shop")
    ui.expect_total("1 s")
