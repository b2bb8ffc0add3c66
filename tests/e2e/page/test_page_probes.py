"""Counting a function from the page."""

from playwright.sync_api import expect
from test_page_access import AXE, check_both_themes

from harness import probes
from harness.probes import Agent
from harness.secured import SecuredServer


def button(ui, name):
    return ui.page.get_by_role("button", name=name, exact=True)


def test_one_press_counts_a_function_and_one_ends_that(ui, server):
    agent = Agent(server, "s", pid=41, host="web-1")
    agent.upload()
    ui.show(server, service="s", function="work", match='host="web-1",thread="main"')
    button(ui, "Count").click()
    expect(ui.details).to_contain_text("No process has answered yet")
    expect(ui.details).to_contain_text("14 min left")
    expect(button(ui, "Count")).to_have_count(0)
    (probe,) = server.get("probes")["probes"]
    assert (probe["function"], probe["match"]) == ("work", 'host="web-1"')

    agent.upload({probe["id"]: "exact"})
    for pid in 42, 43:
        Agent(server, "s", pid, host="web-1").upload({probe["id"]: "not_found Try <img src=x>."})
    probes.await_states(server, {"exact": 1, "not_found": 2})
    ui.press("Escape", "r")
    listed = ui.details.get_by_role("region", name="Probes")
    expect(listed).to_contain_text("Counting every call 1 process")
    expect(listed.get_by_text("Try <img src=x>.")).to_be_visible()
    expect(listed.get_by_text("app 42 on web-1, app 43 on web-1")).to_be_visible()
    ui.page.evaluate(AXE.read_text())
    check_both_themes(ui)

    button(ui, "End").click()
    expect(listed).to_have_count(0)
    assert agent.functions() == []


def test_a_server_with_no_tokens_says_why_it_takes_no_values(ui, server):
    ui.requests_may_fail = True
    Agent(server, "s").upload()
    ui.show(server, service="s", function="work")
    expect(button(ui, "Count")).to_be_visible()
    ui.press("V")
    dialog = ui.page.get_by_role("dialog")
    expect(dialog.get_by_label("Values")).to_be_disabled()
    expect(dialog).to_contain_text("Start it with --tokens")
    dialog.get_by_label("For", exact=True).fill("2d")
    ui.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("at most 24 hours")


def test_files_have_no_process_to_ask(ui, shop_server):
    ui.show(shop_server, service="batch", function="load")
    expect(ui.details).to_contain_text("Total")
    assert not [url for url in ui.requests if "/probes" in url]


def test_the_admin_token_is_asked_for_once_and_not_stored(own_ui, tmp_path):
    ui, page = own_ui, own_ui.page
    ui.requests_may_fail = True
    with SecuredServer(tmp_path) as server:
        Agent(server, "s").upload()
        ui.open(server, service="s", function="work")
        page.get_by_label("Token").fill(server.token("read"))
        ui.press("Enter")
        expect(button(ui, "Count")).to_be_visible()
        ui.press("#")
        expect(page.get_by_label("Admin token")).to_be_focused()
        ui.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("this needs the admin token")
        page.get_by_label("Admin token").fill(server.token("admin"))
        ui.press("Enter")
        expect(button(ui, "End")).to_have_count(1)

        ui.press("V")
        page.keyboard.type("arg1, c->argc\n")
        expect(button(ui, "End")).to_have_count(2)
        assert sorted(probe["values"] for probe in server.get("probes")["probes"]) == [
            [],
            ["arg1", "c->argc"],
        ]

        page.reload()
        button(ui, "End").first.click()
        page.get_by_label("Admin token").fill(server.token("admin"))
        ui.press("Enter")
        expect(button(ui, "End")).to_have_count(1)
        page.goto("about:blank")
