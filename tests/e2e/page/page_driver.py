"""Drives the dashboard as a user does, and reads back what it shows, down to the canvas's pixels."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import Dialog, Locator, Page, expect

from harness.server import Server

ROW_HEIGHT = 20
TIMEOUT_S = 20

# The painted stretches of one line of pixels, with the colour in the middle of each.
READ_LINE = """(canvas, y) => {
    if (!canvas.width || !canvas.height) return [];
    const pixels = canvas.getContext("2d").getImageData(0, y, canvas.width, 1).data;
    const runs = [];
    for (let x = 0, start = null; x <= canvas.width; x++) {
        const painted = x < canvas.width && pixels[4 * x + 3] > 127;
        if (painted) start ??= x;
        if (painted || start === null) continue;
        const middle = 4 * ((start + x) >> 1);
        const colour = [...pixels.slice(middle, middle + 3)].map((c) => c.toString(16).padStart(2, "0"));
        runs.push([start / canvas.width, x / canvas.width, "#" + colour.join("")]);
        start = null;
    }
    return runs;
}"""

DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


class Run(NamedTuple):
    """Its ends are shares of the canvas's width."""

    start: float
    end: float
    colour: str


class Dashboard:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.origin = ""
        self.requests: list[str] = []
        self.flame = page.get_by_role("application", name="Flame graph")
        self.canvas = self.flame.locator("canvas")
        self.timeline = page.get_by_role("region", name="Timeline")
        self.table = page.get_by_role("region", name="Functions", exact=True)
        self.details = page.locator(".panel-details")
        self.tooltip = page.get_by_role("tooltip")
        # Chromium logs every 4xx and refused connection, which some tests provoke.
        self.requests_may_fail = False

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Fails on any console error, script dialog or request to another origin within the block."""
        problems: list[str] = []

        def refuse(dialog: Dialog) -> None:
            problems.append(f"a script opened a dialog: {dialog.message}")
            dialog.dismiss()

        listeners: dict[Any, Callable[[Any], None]] = {
            "console": lambda message: problems.append(message.text) if message.type == "error" else None,
            "pageerror": lambda error: problems.append(str(error)),
            "dialog": refuse,
            "request": lambda request: self.requests.append(request.url),
        }
        for event, listener in listeners.items():
            self.page.on(event, listener)
        yield
        self.page.goto("about:blank")
        for event, listener in listeners.items():
            self.page.remove_listener(event, listener)
        if self.requests_may_fail:
            problems = [text for text in problems if not text.startswith("Failed to load resource")]
        assert not problems, problems
        foreign = [url for url in self.requests if not url.startswith(f"{self.origin}/")]
        assert not foreign, foreign

    def open(self, server: Server, path: str = "/", **params: object) -> None:
        """`from_` stands for `from`."""
        self.origin = server.url
        query = urlencode({key.rstrip("_"): value for key, value in params.items()})
        self.page.goto(f"{server.url}{path}?{query}".rstrip("?"))

    def show(self, server: Server, **params: object) -> None:
        """Opens a view that has data, and waits until it is drawn."""
        self.open(server, "/", **params)
        self.wait_for(lambda: self.row(0) != [] and self.functions() != [], True)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)
            self.next_frame()

    def next_frame(self) -> None:
        self.page.evaluate("() => new Promise(requestAnimationFrame)")

    def poll(self) -> None:
        """Has the page poll now and not within two seconds, as it does when its tab is shown again."""
        self.page.evaluate("() => document.dispatchEvent(new Event('visibilitychange'))")

    def wait_for(self, read: Callable[[], object], want: object) -> None:
        """Playwright's `expect`, for what is not an element: reads after each frame until it is so."""
        deadline = time.monotonic() + TIMEOUT_S
        while (got := read()) != want:
            assert time.monotonic() < deadline, f"wanted {want!r}, but the page shows {got!r}"
            self.next_frame()

    def params(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.page.evaluate("() => location.href")).query))

    def token(self, name: str) -> str:
        read = "(name) => getComputedStyle(document.documentElement).getPropertyValue(name)"
        return str(self.page.evaluate(read, f"--{name}")).strip()

    def line(self, canvas: Locator, y: int) -> list[Run]:
        return [Run(*run) for run in canvas.evaluate(READ_LINE, y)]

    def row(self, row: int) -> list[Run]:
        """The frames in the nth row in view, read between their outlines and their labels."""
        return self.line(self.canvas, row * ROW_HEIGHT + 3)

    def expect_row(self, row: int, percents: list[tuple[int, int]]) -> None:
        self.wait_for(lambda: [(round(100 * r.start), round(100 * r.end)) for r in self.row(row)], percents)

    def point_at(self, row: int, percent: float) -> tuple[float, float]:
        box = self.canvas.bounding_box()
        assert box
        return box["x"] + box["width"] * percent / 100, box["y"] + (row + 0.5) * ROW_HEIGHT

    def hover(self, row: int, percent: float) -> None:
        self.page.mouse.move(*self.point_at(row, percent))

    def click(self, row: int, percent: float) -> None:
        self.page.mouse.click(*self.point_at(row, percent))

    def drop(self, files: dict[str, bytes]) -> None:
        """Drops files with these names and contents on the page."""
        expect(self.page.get_by_role("button", name="Upload", exact=True)).to_be_attached()
        self.page.evaluate(DROP, [[name, list(content)] for name, content in files.items()])

    def scroll_top(self) -> int:
        return int(self.flame.evaluate("(flame) => flame.scrollTop"))

    def functions(self) -> list[str]:
        return self.table.get_by_role("link").all_inner_texts()

    def expect_total(self, text: str) -> None:
        expect(self.timeline.locator("strong")).to_have_text(text)


def words(locator: Locator) -> list[str]:
    """The text of each element, with all white space as single spaces."""
    return [" ".join(text.split()) for text in locator.all_inner_texts()]
