"""The list of services."""

from playwright.sync_api import expect


def test_each_service_has_its_trend_its_last_upload_and_its_losses(ui, deployed):
    ui.open(deployed)
    cart, shop = (ui.page.get_by_role("listitem", name=name) for name in ("cart", "shop"))
    expect(cart.get_by_role("img", name="Up to 2.6")).to_be_visible()
    expect(cart).to_contain_text("d ago12 uploads")
    expect(shop).to_contain_text("4 values dropped")

    ui.press("/", "a", "r", "Enter")
    expect(ui.page.get_by_role("listitem")).to_have_count(1)
    cart.get_by_role("link", name="Compare 1.5 with 1.4").click()
    expect(ui.page.get_by_role("list", name="Significant changes")).to_contain_text("parse")
    ui.press("h")
    expect(ui.page.get_by_role("heading", name="2 services")).to_be_visible()
