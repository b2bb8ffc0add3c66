"""./dev demo, as a new user runs it."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import programs
from harness.paths import BUILD, ROOT
from harness.profiled import Profile, profile, wait_until
from harness.server import Server

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="runs the same code as the other tests")


def group_is_gone(group):
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return True
    return False


def test_the_demo_has_something_in_each_view_and_ctrl_c_stops_it():
    with subprocess.Popen(
        [ROOT / "dev", "demo", "--listen", "127.0.0.1:0"],
        env=programs.environment({"EMBERLINE_BUILD": str(BUILD)}),
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits SIGINT as ignored, which a terminal's would not be.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        try:
            address = next(
                found for line in demo.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)/", line))
            )
            shop = Profile(Server(Path("unused.db"), port=int(address[1])), "shop")
            wait_until(lambda: shop.listing() and shop.listing()["uploads"] >= 3, "it has run for a while")

            assert "edit_distance" in shop.functions("cpu")
            assert "charge_card" in shop.functions("wall", "total")
            latency = shop.get("latency", function="handle_view")
            assert latency["p90_ns"] > 10 * latency["buckets"][0]["until_ns"]
            assert "250" in [top["value"] for top in shop.site("cart_items")["top"]]

            os.killpg(demo.pid, signal.SIGINT)
            assert demo.wait(timeout=30) == 0
            assert group_is_gone(demo.pid)
        finally:
            if not group_is_gone(demo.pid):
                os.killpg(demo.pid, signal.SIGKILL)


def test_the_next_version_has_regressions_to_find(server):
    def run(name):
        labels = f"version={name}"
        profile(
            server,
            BUILD / "bin" / name,
            5,
            EMBERLINE_SERVICE="shop",
            EMBERLINE_LABELS=labels,
            EMBERLINE_RATE="250",
            EMBERLINE_COUNT="auto;serve_request",
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, ["emberline-demo", "emberline-demo-next"]))
    reply = server.get(
        "compare",
        base_match="version=emberline-demo",
        match="version=emberline-demo-next",
        per="serve_request",
    )
    assert ("stretch_key", "slower") in [(row["name"], row["cause"]) for row in reply["changes"]]

    # In so short a run the cache is still filling, and such a drift leaves little that is significant.
    def share_of_misses(name):
        site = Profile(server, "shop").site("page_cache", match=f"version={name}")
        return next(row["count"] for row in site["top"] if row["value"] == "miss") / site["count"]

    assert share_of_misses("emberline-demo-next") > 1.5 * share_of_misses("emberline-demo")
