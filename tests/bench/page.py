"""How soon the dashboard draws a large profile, beside speedscope, and how long a zoom takes."""

import functools
import http.server
import random
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, ViewportSize, sync_playwright

from bench.stats import print_table, ratios, with_interval
from harness.paths import ROOT
from harness.server import Server

PATHS = 100_000
ROUNDS = 9
WINDOW: ViewportSize = {"width": 1440, "height": 860}
ROOT_FRAME = "entry_point"

# Both label their frames on a 2D canvas. This settles once the first label is on the screen.
AWAIT_DRAWING = f"""window.drawn = new Promise((resolve) => {{
    const {{ fillText }} = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {{
        window.labels = (window.labels ?? 0) + 1;
        if (text === "{ROOT_FRAME}")
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
        fillText.call(this, text, ...rest);
    }};
}})"""

# Clicks at the start of a frame. Gives the time until the browser has drawn it, and the labels drawn.
ZOOM = """([x, y]) => new Promise((resolve) => requestAnimationFrame(() => {
    const canvas = document.querySelector(".flame canvas"), box = canvas.getBoundingClientRect();
    const start = performance.now(), labels = window.labels, { port1, port2 } = new MessageChannel();
    canvas.dispatchEvent(new MouseEvent("click", { clientX: box.x + x * box.width, clientY: box.y + y }));
    port1.onmessage = () => resolve([performance.now() - start, window.labels - labels]);
    port2.postMessage(null);
}))"""


def folded_profile() -> bytes:
    """Each path branches from an earlier one, so that depths and widths vary as in a real program."""
    dice = random.Random(1)
    names = [f"app::part{number % 40}::function_{number}" for number in range(5000)]
    paths: list[tuple[str, ...]] = [(ROOT_FRAME,)]
    seen = set(paths)
    while len(paths) < PATHS:
        trunk = dice.choice(paths)
        path = (*trunk[: max(1, len(trunk) - dice.randrange(4))], *dice.choices(names, k=dice.randint(1, 4)))
        if path not in seen:
            seen.add(path)
            paths.append(path)
    return "".join(f"{';'.join(path)} {int(dice.paretovariate(1.5))}\n" for path in paths).encode()


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def speedscope(folder: Path) -> Iterator[str]:
    """Serves it, and whatever else is in the folder."""
    shutil.copytree(ROOT / "web/node_modules/speedscope/dist/release", folder, dirs_exist_ok=True)
    handler = functools.partial(QuietFiles, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{files.server_port}"
        finally:
            files.shutdown()


def drawn_ms(browser: Browser, url: str) -> float:
    with browser.new_context(viewport=WINDOW) as context:
        page = context.new_page()
        page.add_init_script(AWAIT_DRAWING)
        page.goto(url, wait_until="commit")
        return float(page.evaluate("() => window.drawn"))


def zooms_ms(browser: Browser, url: str) -> list[float]:
    dice, times_ms = random.Random(1), list[float]()
    with browser.new_context(viewport=WINDOW) as context:
        page = context.new_page()
        page.add_init_script(AWAIT_DRAWING)
        page.goto(url, wait_until="networkidle")
        while len(times_ms) < 40:
            before = page.url
            elapsed_ms, labels = page.evaluate(ZOOM, [dice.random(), 20 * dice.randint(1, 8) + 10])
            page.wait_for_timeout(400)
            if page.url != before:
                assert labels > 0, "the zoom was not drawn within the frame"
                times_ms.append(elapsed_ms)
    return times_ms


def run() -> None:
    profile = folded_profile()
    with (
        tempfile.TemporaryDirectory() as name,
        Server(Path(name) / "bench.db") as server,
        speedscope(Path(name) / "site") as site,
        sync_playwright() as playwright,
    ):
        server.post(profile, service="large")
        (Path(name) / "site/large.txt").write_bytes(profile)
        (Path(name) / "site/large.json").write_text(server.text("export", format="speedscope"))
        ours = f"{server.url}/?service=large&paused=1"
        urls = [ours, *(f"{site}/#profileURL={site}/large.{kind}" for kind in ("json", "txt"))]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        own_ms, *peers_ms = zip(
            *([drawn_ms(browser, url) for url in urls] for _ in range(ROUNDS)), strict=True
        )
        zoom_ms = zooms_ms(browser, ours)

    rows = [["Emberline", with_interval(list(own_ms), 0), "", ""]]
    for kind, times_ms in zip(("its own format", "folded text"), peers_ms, strict=True):
        lead = with_interval(ratios(times_ms, own_ms), 1)
        rows.append([f"speedscope, from {kind}", with_interval(list(times_ms), 0), lead, "2 or more"])
    print_table([f"{PATHS:,} paths", "Until drawn, ms", "÷ Emberline", "Target"], rows)
    within = f"{sum(ms < 1000 / 60 for ms in zoom_ms)} of {len(zoom_ms)}"
    print_table(
        ["A zoom, ms", "Longest", "Within a 60 Hz frame"],
        [[with_interval(zoom_ms, 1), f"{max(zoom_ms):.1f}", within]],
    )
