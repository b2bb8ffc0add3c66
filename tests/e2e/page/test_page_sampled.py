"""A service that only samples, before and after its debug file arrives."""

import subprocess

import pytest
from page_driver import ROW_HEIGHT, words
from playwright.sync_api import expect

from harness.upload import Upload

MS = 1_000_000
SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void store(void)
{
    sink = 1;
}
void work(void) { store(); }
"""


@pytest.fixture
def library(server, tmp_path):
    """Has 30 ms in `work` that are really in `store`, 20 calls down."""
    (tmp_path / "work.c").write_text(SOURCE)
    flags = ["-O2", "-g", "-shared", "-fPIC", "-fcf-protection=none", "-Wl,--build-id=0x0123456789abcdef"]
    subprocess.run(["gcc", *flags, "work.c", "-o", "my lib.so"], cwd=tmp_path, check=True)
    symbols = subprocess.check_output(["nm", tmp_path / "my lib.so"], text=True).split()
    start = int(symbols[symbols.index("work") - 2], 16)

    upload = Upload("app")
    upload.module("/opt/my lib.so", bytes.fromhex("0123456789abcdef"))
    upload.frame("work", "code", "/opt/my lib.so", offset=start, pc=start)
    for name in ("start", "idle"):
        upload.frame(name, "code")
    trunk = "start;" * 20
    upload.series().metric("calls", {}).metric("cpu", {f"{trunk}work": 30 * MS, f"{trunk}idle": 10 * MS})
    server.post(upload.encode())
    return tmp_path / "my lib.so"


def test_it_opens_where_the_stacks_fork_and_says_nothing_of_calls(ui, server, library):
    ui.show(server, function="work")
    ui.hover((21 * ROW_HEIGHT - ui.scroll_top()) / ROW_HEIGHT, 50)
    ui.wait_for(lambda: words(ui.tooltip), ["work my lib.so Total 30 ms 75.0% Self 30 ms 75.0%"])
    assert words(ui.table.locator("thead th")) == ["Function", "Self", "Total"]
    expect(ui.details.get_by_label("Callers")).to_contain_text("start")
    assert "unknown" not in ui.details.inner_text()
    assert "Latency" not in ui.details.inner_text()


def test_a_debug_file_brings_lines_and_inlined_calls(ui, server, library):
    ui.show(server, function="work")
    expect(ui.details.locator(".command")).to_have_text(
        f"emberline symbols --url '{server.url}' '/opt/my lib.so'"
    )

    server.post_symbols(library.read_bytes())
    ui.press("r")
    lines, callees = (ui.details.get_by_label(name).locator("li") for name in ("Lines", "Callees"))
    ui.wait_for(lambda: words(lines), ["work.c :6 30 ms 100%"])
    assert words(callees) == ["store inlined 30 ms 100%"]
    expect(ui.details.locator(".command")).to_have_count(0)
    callees.get_by_role("link").click()
    ui.wait_for(lambda: words(lines), ["work.c :4 all self 30 ms 100%"])
    expect(ui.table.locator("[aria-current]")).to_contain_text("inlined")
