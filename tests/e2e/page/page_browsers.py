"""Starts Chromium or Firefox."""

import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Playwright

# Beyond the updates, telemetry and safe browsing that Playwright turns off.
NO_BACKGROUND_REQUESTS = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


def find(*names: str) -> str:
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, f"the page's tests need one of: {', '.join(names)}"
    return path


@contextmanager
def chromium(playwright: Playwright) -> Iterator[Browser]:
    # The headless shell is the same engine with no user interface, and takes far less processor time.
    # ./dev downloads Playwright's Chromium where the distribution has only a snap.
    path = find(
        "chromium-headless-shell", playwright.chromium.executable_path, "chromium", "chromium-browser"
    )
    with playwright.chromium.launch(
        executable_path=path, args=["--disable-gpu", "--disable-quic"]
    ) as browser:
        yield browser


@contextmanager
def firefox(playwright: Playwright) -> Iterator[Browser]:
    """Over WebDriver BiDi. Whatever is not for loopback goes to a proxy: a port of ours that refuses it."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        host, port = refusing.getsockname()
        proxy = {"type": 1, "allow_bypass": False, "failover_direct": False}
        proxy |= {"http": host, "http_port": port, "ssl": host, "ssl_port": port}
        preferences = NO_BACKGROUND_REQUESTS | {f"network.proxy.{key}": value for key, value in proxy.items()}
        with playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=find("firefox-esr", "firefox"),
            firefox_user_prefs=preferences,
            env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},  # Without it, their server cannot be set.
        ) as browser:
            yield browser
