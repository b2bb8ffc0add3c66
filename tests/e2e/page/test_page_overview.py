"""The list of services, and files that are dropped on the page."""

from playwright.sync_api import expect

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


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


def test_a_dropped_file_is_stored_and_shown_and_a_bad_one_explained(ui, server):
    ui.requests_may_fail = True
    ui.open(server)
    expect(ui.page.get_by_text("No profiles yet")).to_be_visible()
    ui.page.evaluate(DROP, ["notes.txt", "no profile"])
    ui.page.get_by_role("button", name="Store and show").click()
    expect(ui.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("does not end in a weight")

    ui.page.evaluate(DROP, ["batch.folded", "run;load 3\nrun;save 1\n"])
    expect(ui.page.get_by_label("Service")).to_have_value("batch")
    ui.press("Enter")
    ui.expect_row(2, [(0, 75), (75, 100)])
    assert server.folded("batch", "samples") == {"run;load": 3, "run;save": 1}
