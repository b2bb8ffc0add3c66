"""CPU time, wall time and latency, against the kernel's clocks and the programs' own proportions."""

import pytest

from harness import programs
from harness.profiled import profile
from harness.programs import build

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer has costs of its own"),
]


def test_time_goes_where_it_was_spent_and_adds_up_to_the_clocks(server):
    seen, run = profile(
        server, build("timing.c"), "proportions", EMBERLINE_INTERVAL="1s", EMBERLINE_RATE="250"
    )

    cpu = seen.functions("cpu", "total")
    assert sum(seen.paths("cpu").values()) / 1e9 == pytest.approx(run.cpu_s, rel=0.05)
    expected_ms = {"three_parts": 600, "one_part": 200, "never_returns": 200, "run_uncounted": 200}
    assert {name: cpu[name] / 1e6 for name in expected_ms} == pytest.approx(expected_ms, rel=0.25)
    assert cpu.get("sleeps", 0) < 20e6

    wall = seen.functions("wall", "total")
    assert sum(seen.paths("wall").values()) - wall["run_uncounted"] == pytest.approx(
        seen.listing()["process_ns"], rel=0.02
    )
    sleeps = seen.get("latency", function="sleeps")
    slept_ns = sum(bucket["count"] * bucket["from_ns"] for bucket in sleeps["buckets"])
    assert wall["sleeps"] == pytest.approx(slept_ns, rel=0.25)


def test_sampled_latencies_stand_for_all_calls(server):
    seen, _ = profile(server, build("timing.c"), "latencies", EMBERLINE_INTERVAL="10ms")

    uneven = seen.get("latency", function="uneven")
    assert uneven["calls"] == 960_000
    assert uneven["timed"] < uneven["calls"] / 2
    estimated = sum(bucket["count"] for bucket in uneven["buckets"])
    slow = sum(bucket["count"] for bucket in uneven["buckets"] if bucket["until_ns"] > 20_000)
    assert estimated == pytest.approx(960_000, rel=0.15)
    assert slow == pytest.approx(960_000 / 16, rel=0.3)
    assert uneven["p50_ns"] < 18_000 < uneven["p99_ns"] <= uneven["max_ns"]

    sleeps = seen.get("latency", function="sleeps")
    assert (sleeps["calls"], sleeps["timed"]) == (5, 5)
    assert sleeps["max_ns"] >= 40e6


def test_high_overhead_is_said_once_with_where_to_find_advice(server):
    variables = {"EMBERLINE_URL": server.url, "EMBERLINE_INTERVAL": "200ms"}
    run = programs.run([build("tiny_calls.c"), 1, 8_000_000], variables)
    (line,) = run.stderr.splitlines()
    assert server.get("services")["services"][0]["health"]["overhead_ns"] > run.cpu_s * 1e9 / 10
    assert "emberline-query overhead" in line
    assert "-finstrument" not in line


def test_the_server_estimates_the_overhead_and_its_flag_does_cut_it(server):
    def overhead(service, *flags):
        program = build("tiny_calls.c", flags=["-O2", *programs.INSTRUMENT, *flags])
        profile(server, program, 1, 4_000_000, EMBERLINE_SERVICE=service)
        return server.get("overhead", service=service)

    before = overhead("before")
    (advice,) = before["advice"]
    assert before["cpu_ns"] > before["overhead_ns"] >= advice["saving_ns"] > before["cpu_ns"] / 10
    assert advice["flag"] in server.text("overhead", service="before", format="text")

    after = overhead("after", advice["flag"])
    assert after["calls"] == before["calls"] - advice["calls"]
    assert after["advice"] == []


def test_the_advice_spares_functions_whose_names_hold_a_busy_ones(server):
    def counted(service, *flags):
        program = build("grid.cpp", flags=["-O2", *programs.GCC_CXX_RECIPE, *flags])
        return profile(server, program, EMBERLINE_SERVICE=service)[0]

    overhead = counted("before").get("overhead")
    assert (overhead["costly_hooks"], overhead["advice"]) == (True, [])
    assert "--count auto" in server.text("overhead", service="before", format="text")

    mark = "-DMARK=__attribute__((no_instrument_function))"
    counted("marked", mark)
    (advice,) = server.get("overhead", service="marked")["advice"]
    assert advice["flag"] == "-finstrument-functions-exclude-function-list=Grid::width"

    after = counted("after", advice["flag"], mark)
    assert after.functions() == {"main": 1, "Grid::attach()": 1, "validate_request()": 1}
