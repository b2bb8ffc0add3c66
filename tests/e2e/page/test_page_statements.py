"""What the page says of a function, where the simple thing to say would be false."""

import pytest
from page_driver import words
from page_profiles import MS, START_S
from playwright.sync_api import expect

from harness.server import Server
from harness.upload import Upload

OVERLOADS = {"sum(int)": "_Z3sumi", "sum(double)": "_Z3sumd", "sum(long)": "_Z3sumIlET_S0_"}


def counted(host):
    """`walk` is called 10 times, and each time goes 100 deep to do 1 ms of work. Only host "a" runs it."""
    upload = Upload("counted", START_S, labels={"host": host})
    for name, symbol in OVERLOADS.items():
        upload.frame(name, symbol=symbol)
    cpu = {f"main;{name}": (30 - i) * MS for i, name in enumerate(OVERLOADS)}
    calls = {"main": 1} | dict.fromkeys(cpu, 1)
    series = upload.series()
    if host == "a":
        cpu["main;walk;walk"] = 10 * MS
        calls |= {"main;walk": 10, "main;walk;walk": 990}
        series.latency("main;walk;walk", [MS] * 20)
    series.metric("cpu", cpu).metric("calls", calls)
    # The callers agree on their most frequent value, and on little else.
    series.values("size", "main;sum(int);copy", {8: 60, 16: 40})
    series.values("size", "main;sum(double);copy", {8: 30} | dict.fromkeys(range(4096, 4116), 1), keep=1)
    return upload.encode()


def sampled():
    upload = Upload("sampled", START_S)
    for name in ("main", "load", "grow", "idle"):
        upload.frame(name, "code")
    upload.frame("call", "site", offset=0x100, pc=0x110, symbol="grow")
    series = upload.series().metric("cpu", {"main;load;grow": 5 * MS, "main;idle": MS})
    series.values("malloc", "", {64: 7}, location="call")
    return upload.encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("statements") / "emberline.db") as running:
        for body in (counted("a"), counted("b"), sampled()):
            running.post(body)
        yield running


def test_overloads_and_templates_are_told_apart(ui, server):
    ui.show(server, service="counted", function="main")
    assert ui.functions()[:3] == list(OVERLOADS)
    expect(ui.details.get_by_label("Callees").get_by_role("link")).to_have_text([*OVERLOADS, "walk"])
    ui.click(2, 10)
    expect(ui.page.get_by_role("button", name="Zoomed to sum(long)")).to_be_visible()
    expect(ui.details.locator(".summary h3")).to_have_text("sum(long)")


@pytest.mark.firefox
def test_each_caller_shows_all_its_values_under_headings(ui, server):
    ui.show(server, service="counted", match="host=a")
    ui.details.get_by_text("By caller").click()
    callers = ui.details.locator(".caller")
    ui.wait_for(
        lambda: [text.split(" Beyond")[0] for text in words(callers)],
        [
            "sum(int) 100 values, 66.7% of all Value Times Share 8 60 60.0% 16 40 40.0%",
            "sum(double) 50 values, 33.3% of all Value Times Share 8 30 60.0%",
        ],
    )
    callers.last.locator(".bin").last.hover()
    ui.wait_for(lambda: words(ui.tooltip), ["4,096 \N{EN DASH} 8,191 20 40.0%"])


def test_a_function_that_is_only_sampled_shows_the_values_of_its_callees(ui, server):
    ui.show(server, service="sampled", function="load")
    expect(ui.details.get_by_role("article", name="malloc in grow")).to_contain_text("From all its callers")
    ui.table.get_by_role("link", name="idle").click()
    expect(ui.details).to_contain_text("None can be traced to this function")
    expect(ui.details).not_to_contain_text("No values were recorded")


@pytest.mark.parametrize("selection", [{"match": "host=b"}, {"from_": START_S + 86400}])
def test_nothing_is_claimed_of_a_function_with_no_samples(ui, server, selection):
    ui.open(server, service="counted", function="walk", **selection)
    expect(ui.details).to_contain_text("This selection has no cpu data for this function")
    expect(ui.details).to_contain_text("No timed call ended")
    for claim in ("outermost frame", "Only counted", "unknown"):
        expect(ui.details).not_to_contain_text(claim)
    ui.details.get_by_role("button", name="Show all data" if "from_" in selection else "Clear the").click()
    expect(ui.details.get_by_label("Callers")).to_contain_text("main")


def test_a_recursive_functions_time_per_call_is_that_of_its_outermost_calls(ui, server):
    ui.show(server, service="counted", function="walk", match="host=a")
    ui.wait_for(
        lambda: words(ui.details.locator(".summary dl > div"))[-1:],
        ["Per outermost call 1 ms 10 calls from outside it"],
    )
    assert words(ui.table.locator("[aria-current] .per-call")) == ["↻ 1 ms"]
    ui.hover(3, 97)
    ui.wait_for(lambda: "Calls 990 Per call \N{EN DASH}" in "".join(words(ui.tooltip)), True)
    ui.press("z")
    ui.expect_row(3, [])
    ui.hover(2, 97)
    ui.wait_for(lambda: "Calls 1,000 Per call \N{EN DASH}" in "".join(words(ui.tooltip)), True)


@pytest.mark.parametrize(
    ("loss", "cause", "remedy"),
    [
        ("lost_uploads", "too large, malformed, or dated", "standard error"),
        ("truncated_calls", "no memory for their paths", "Raise EMBERLINE_MEMORY"),
        ("lost_values", "for lack of memory", "Raise EMBERLINE_MEMORY"),
    ],
)
def test_a_loss_comes_with_its_cause_and_remedy(ui, server, loss, cause, remedy):
    upload = Upload(loss, START_S)
    upload.series().metric("cpu", {"main": MS})
    setattr(upload.message.health, loss, 2)
    server.post(upload.encode())
    ui.open(server, service=loss)
    expect(ui.page.get_by_role("alert")).to_contain_text(cause)
    expect(ui.page.get_by_role("alert")).to_contain_text(remedy)


def test_a_sort_by_calls_is_dropped_for_a_service_with_none(ui, server):
    ui.show(server, service="counted", sort="calls")
    ui.page.get_by_label("Service", exact=True).first.select_option("sampled")
    ui.wait_for(ui.functions, ["grow", "idle", "main", "load"])
    expect(ui.table.locator("[aria-sort]")).to_have_text("Self")
    assert "sort" not in ui.params()


def test_a_search_that_matches_only_in_the_base_says_so(ui, deployed):
    ui.open(deployed, service="cart", match="version=1.5", base_match="version=1.4", search="legacy")
    expect(ui.page.locator("output.matched")).to_have_text("Only the base has a match")
    ui.press("n")
    expect(ui.page.get_by_role("button", name="Zoomed to legacy")).to_be_visible()
