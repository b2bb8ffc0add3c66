"""ember_label_set, and scopes and values in either mode."""

import pytest

from harness import programs
from harness.profiled import Profile, complaints, profile
from harness.programs import build

pytestmark = pytest.mark.also_launched

CART, HOME = 'endpoint="/cart"', 'endpoint="/home"'


def serve(server, mode):
    program = build("labels.c") if mode == "calls" else build("labels.c", flags=["-O2"])
    return profile(server, program, "serves", EMBERLINE_INTERVAL="500ms", EMBERLINE_RATE="500")[0]


@pytest.mark.parametrize("mode", ["calls", "sample"])
@pytest.mark.emulated
def test_labels_split_time_scopes_and_values(server, mode):
    seen = serve(server, mode)

    for match, parts in [(CART, 3), (HOME, 1)]:
        both = f'{match},tenant="acme"'
        computing_ns = seen.under("serves;handle;respond;responding;compute", match=both)
        assert computing_ns == pytest.approx(parts * 200e6, rel=0.35)
        asleep_ns = seen.under("responding", "wall", match=both) - seen.under("compute", "wall", match=both)
        assert asleep_ns == pytest.approx((4 - parts) * 200e6, rel=0.5)
        assert seen.functions(match=both)["responding"] == 20
        assert seen.get("latency", function="responding", match=both)["timed"] == 20
        assert [(top["value"], top["count"]) for top in seen.site("parts", match=both)["top"]] == [
            (str(parts), 20)
        ]


@pytest.mark.emulated
@pytest.mark.also_launched(quick=True)
def test_a_call_and_its_latency_belong_to_the_labels_that_it_started_under(server):
    seen = serve(server, "calls")

    respond = {f"main;serves;handle;respond{rest}": 20 for rest in ["", ";responding", ";responding;compute"]}
    assert seen.paths(match=HOME) == respond
    assert seen.paths(match=CART) == respond | {"main;serves;handle": 20}
    assert seen.paths(match='endpoint="",tenant="acme"') == {"main;serves;handle": 20}
    assert seen.paths(match='tenant=""') == {"main": 1, "main;serves": 1, "main;serves;compute": 1}
    assert seen.get("latency", function="handle", match=CART)["timed"] == 20
    assert seen.get("latency", function="handle", match='endpoint=""')["timed"] == 20


@pytest.mark.threads
def test_values_past_the_cap_are_counted_as_overflow(server):
    run = programs.run([build("labels.c"), "has_many_tenants"], {"EMBERLINE_URL": server.url})
    assert complaints(run.stderr) == [
        "emberline: the label tenant has had 1000 values, so new ones are shown as [overflow]"
    ]

    seen = Profile(server, "labels")
    assert seen.functions()["leaf"] == 6000
    assert seen.functions(match='tenant="t999"')["leaf"] == 4
    assert seen.functions(match='tenant="[overflow]"')["leaf"] == 2000


def test_combinations_past_the_cap_are_counted_as_overflow(server):
    seen, _ = profile(server, build("labels.c"), "has_many_combinations", EMBERLINE_INTERVAL="1m")

    assert seen.functions()["leaf"] == 3000
    assert seen.functions(match='row="[overflow]",column="[overflow]"')["leaf"] == 3000 - 2048


@pytest.mark.emulated
def test_a_signal_handler_may_set_a_label_at_any_instant(server):
    seen, run = profile(server, build("labels.c"), "relabels_in_a_handler")

    rounds, signals = map(int, run.stdout.split())
    assert (seen.functions()["leaf"], seen.functions()["in_handler"]) == (rounds, signals)
    assert seen.functions(match='round="odd"')["leaf"] == rounds // 2
    assert seen.paths("unwinds") == {}


def test_any_bytes_may_be_a_value(server):
    seen, _ = profile(server, build("labels.c"), "has_odd_values")

    assert seen.get("labels/odd")["values"] == ['<b>"a,b"\\x0a', "\\xff"]
    assert seen.functions(match='odd=~".xff"')["leaf"] == 2
