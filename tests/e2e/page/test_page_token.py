"""A server that asks for a token."""

from playwright.sync_api import expect

from harness.secured import SecuredServer


def test_the_page_asks_once(own_ui, tmp_path):
    ui, page = own_ui, own_ui.page
    ui.requests_may_fail = True
    with SecuredServer(tmp_path) as server:
        server.post(b"main;work 3\n", service="s")
        ui.open(server, service="s", function="work")
        for token, error in [("wrong", "does not know"), (server.token("write"), "may not read")]:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(error)
        page.get_by_label("Token").fill(f" {server.token('read')} ")
        page.keyboard.press("Enter")
        expect(ui.details).to_contain_text("work")

        page.reload()
        ui.wait_for(ui.functions, ["work", "main"])
        assert not [url for url in ui.requests if server.token("read") in url]

        page.get_by_role("button", name="Sign out").click()
        page.reload()
        expect(page.get_by_label("Token")).to_be_focused()


def test_tabs_sign_in_and_out_together(own_ui, tmp_path):
    ui, other = own_ui, own_ui.page.context.new_page()
    ui.requests_may_fail = True
    with SecuredServer(tmp_path) as server:
        server.post(b"main;work 3\n", service="s")
        ui.open(server, service="s")
        expect(ui.page.get_by_label("Token")).to_be_visible()
        other.goto(server.url)
        other.get_by_label("Token").fill(server.token("read"))
        other.keyboard.press("Enter")
        ui.expect_total("3")

        other.get_by_role("button", name="Sign out").click()
        expect(ui.page.get_by_label("Token")).to_be_visible()
        expect(ui.table).to_have_count(0)
