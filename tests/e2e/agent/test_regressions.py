"""/compare on real agents. Both builds run at once on one processor, which is then as fast for each."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import programs
from harness.profiled import profile
from harness.regressions import json_services, requests_program

pytestmark = pytest.mark.skipif(
    bool(programs.sanitizers()), reason="a sanitizer's own cost would hide theirs"
)


def compare(server, builds, arguments, per=None, **variables):
    def run(version):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # Of this thread, and what it starts.
        labels = f"version={version}"
        return profile(
            server, builds[version], *arguments, EMBERLINE_LABELS=labels, EMBERLINE_RATE="250", **variables
        )

    with ThreadPoolExecutor() as pool:
        (seen, _), _ = pool.map(run, (0, 1))
    return seen.get("compare", base_match="version=0", match="version=1", per=per, basis="second")


def test_slower_more_calls_and_shifted_values_come_above_all_else(server):
    reply = compare(
        server, [requests_program(False), requests_program(True)], (4000, 1200), per="handle_request"
    )
    first_two = {(row["name"], row["cause"], row["significant"]) for row in reply["changes"][:2]}
    assert first_two == {("checksum", "slower", True), ("look_up", "more_calls", True)}
    assert "checksum" in [row["name"] for row in reply["latencies"]]
    (moved,) = reply["values"]
    assert (moved["name"], moved["function"], moved["value"]) == ("batch_size", "render", "512")
    assert moved["share"] == pytest.approx({"base": 0.2, "current": 0.7}, abs=0.05)


@pytest.mark.slow
def test_a_needless_copy_is_blamed_on_the_function_that_makes_it(server, tmp_path):
    builds = json_services(tmp_path)
    for mode in ("calls", "sample"):
        per = "shop::OrderService::handle" if mode == "calls" else None
        reply = compare(server, builds, (1, 200_000), per, EMBERLINE_MODE=mode, EMBERLINE_SERVICE=mode)
        # The machine's noise can hide the change, or add to it. If read_lines' own is lost, the copy leads.
        (first, *_) = (
            row for row in reply["changes"] if row["origin"].startswith("shop::OrderService::read_lines(")
        )
        assert first["explained"] > 0
        if first["name"] == first["origin"]:
            assert first["cause"] == {"calls": "slower", "sample": "unknown"}[mode]
        blamed = [
            row["origin"]
            for row in reply["changes"]
            if row["significant"] and row["explained"] > first["explained"]
        ]
        assert not any(name.startswith(("nlohmann", "std::", "operator")) for name in blamed)
