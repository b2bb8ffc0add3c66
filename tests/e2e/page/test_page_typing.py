"""Fields, menus and dialogs, and which of them a key belongs to."""

import pytest
from page_profiles import START_S
from playwright.sync_api import expect


def test_a_mistyped_time_is_explained_beside_its_field(ui, shop_server):
    ui.requests_may_fail = True
    ui.show(shop_server, service="shop")
    ui.press("t")
    start, end = (ui.page.get_by_label(label, exact=True) for label in ("From", "Until"))
    for typed, field, fault in [
        (("yesterday", ""), start, '"yesterday" is not a time.'),
        (("now-1h", "2023-02-30 10:00"), end, '"2023-02-30 10:00" is not a time.'),
        (("now-1h", "now-2h"), end, "This is before the start."),
    ]:
        start.fill(typed[0])
        end.fill(typed[1])
        ui.press("Enter")
        expect(field).to_have_accessible_description(fault)
        expect(field).to_be_focused()
    assert ui.params() == {"service": "shop"}

    start.fill(str(START_S + 30))
    end.fill("")
    ui.press("Enter")
    ui.expect_total("2 s")


@pytest.mark.firefox
def test_back_is_not_undone_by_a_field_that_has_the_focus(ui, shop_server):
    ui.open(shop_server)
    ui.page.get_by_role("link", name="shop").click()
    field = ui.page.get_by_label("Label matchers")
    field.fill("host=b")
    ui.press("Enter")
    ui.expect_total("1 s")
    field.focus()
    ui.page.go_back()
    expect(field).to_have_value("")
    field.blur()
    assert ui.params() == {"service": "shop"}

    # This time the field goes with the view.
    field.fill("host=a")
    ui.page.go_back()
    expect(ui.page.get_by_role("heading", name="2 services")).to_be_visible()
    assert ui.params() == {}


@pytest.mark.firefox
def test_keys_stay_in_a_dialog_that_has_lost_the_focus(ui, shop_server):
    ui.show(shop_server, service="shop", function="parse")
    ui.press("?")
    ui.page.get_by_role("button", name="Close").blur()
    ui.press("m", "Escape")
    expect(ui.page.get_by_role("dialog")).to_have_count(0)
    assert ui.params() == {"service": "shop", "function": "parse"}


@pytest.mark.firefox
def test_typing_in_the_service_menu_only_picks_a_service(ui, shop_server):
    ui.show(shop_server, service="shop", function="parse")
    menu = ui.page.get_by_role("combobox", name="Service")
    menu.focus()
    ui.press("Escape")
    expect(menu).not_to_be_focused()
    assert ui.params() == {"service": "shop", "function": "parse"}
    menu.focus()
    ui.page.keyboard.type("batch")
    ui.wait_for(ui.params, {"service": "batch"})


def test_a_search_loses_the_spaces_around_it_but_not_while_it_is_typed(ui, shop_server):
    ui.show(shop_server, service="shop")
    ui.press("/")
    ui.page.keyboard.type(" char ")
    ui.wait_for(lambda: ui.params().get("search"), "char")
    ui.page.keyboard.type("const \n")
    ui.wait_for(ui.functions, ["shop::Cache::lookup"])
    assert ui.params()["search"] == "char const"
