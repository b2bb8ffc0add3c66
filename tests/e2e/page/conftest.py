from collections.abc import Iterator

import pytest
from page_browsers import chromium, firefox
from page_driver import TIMEOUT_S, Dashboard
from page_profiles import START_S, deploy, shop, shop_history
from playwright.sync_api import Browser, Page, expect, sync_playwright

from harness.server import Server

expect.set_options(timeout=TIMEOUT_S * 1000)


@pytest.fixture(scope="session")
def browser(request: pytest.FixtureRequest) -> Iterator[Browser]:
    launch = firefox if request.config.getoption("firefox") else chromium
    with sync_playwright() as playwright, launch(playwright) as launched:
        yield launched


@pytest.fixture(scope="session")
def shop_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """For tests that only read: the shop's history, and before it some folded text under "batch"."""
    with Server(tmp_path_factory.mktemp("page") / "emberline.db") as server:
        server.post(b"run;load 3\nrun;save 1\n", service="batch", from_=START_S - 3600)
        for upload in shop_history():
            server.post(upload.encode())
        yield server


@pytest.fixture(scope="session")
def deployed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """Likewise: the deploy of "cart", and a lossy upload of "shop"."""
    with Server(tmp_path_factory.mktemp("page") / "emberline.db") as server:
        lossy = shop(START_S)
        lossy.message.health.lost_values = 4
        for upload in [*deploy(), lossy]:
            server.post(upload.encode())
        yield server


@pytest.fixture(scope="session")
def shared_tab(browser: Browser) -> Page:
    """Opening a tab takes longer than most tests do."""
    return browser.new_page(timezone_id="UTC", reduced_motion="reduce")


def start_server_first(request: pytest.FixtureRequest) -> None:
    """A fixture that is set up first is torn down last, once the page has stopped asking it."""
    if "server" in request.fixturenames:
        request.getfixturevalue("server")


@pytest.fixture
def ui(request: pytest.FixtureRequest, shared_tab: Page) -> Iterator[Dashboard]:
    start_server_first(request)
    shared_tab.set_viewport_size({"width": 1280, "height": 800})
    shared_tab.mouse.move(0, 0)
    dashboard = Dashboard(shared_tab)
    with dashboard.watched():
        yield dashboard
    shared_tab.unroute_all(behavior="ignoreErrors")


@pytest.fixture
def own_ui(request: pytest.FixtureRequest, browser: Browser) -> Iterator[Dashboard]:
    """For a test that changes the browser for good: its clock, storage or preferences."""
    start_server_first(request)
    with browser.new_context() as context:
        dashboard = Dashboard(context.new_page())
        with dashboard.watched():
            yield dashboard
