"""A running process, built with no hooks, takes its server's probes."""

import time

import pytest

from harness import probes, programs
from harness.gateway import gateway
from harness.modes import PLAIN
from harness.profiled import Profile, puppet, wait_until
from harness.secured import SecuredServer
from harness.upload import decode, message_class

pytestmark = [
    pytest.mark.also_launched(quick=True),
    pytest.mark.skipif(programs.IS_EMULATED, reason="an emulated program has no libcurl"),
]

STEP = 100


def probed(url, **variables):
    """It has no budget, since it does nothing but make the calls that are counted."""
    linked = ["-Wl,--no-as-needed", *programs.SHARED]
    usual = {"EMBERLINE_URL": url, "EMBERLINE_INTERVAL": "100ms", "EMBERLINE_BUDGET": "none"}
    # With no reporter in it, a process changes its code only while it runs.
    usual |= {"BUSY": "1"} if programs.is_launching else {}
    return puppet(programs.build("probed.c", flags=PLAIN, libraries=linked), **usual | variables)


def await_uploads(profile, more):
    """By the second, the process has acted on a reply that was made after this call."""
    wait_until(profile.listing, "it has uploaded")
    wanted = profile.listing()["uploads"] + more
    wait_until(lambda: profile.listing()["uploads"] >= wanted, "it has uploaded again")


def test_calls_are_counted_for_as_long_as_the_probe_lasts(server):
    profile = Profile(server, "probed")
    with probed(server.url, EMBERLINE_PROBES="count") as program:
        program.step()
        probe = probes.add(server, service="probed", function="weigh")
        probes.add(server, service="probed", function="wiegh")
        probes.add(server, service="probed", function="main", match="host=another")
        probes.await_states(server, {"exact": 1}, "weigh")
        assert "weigh" in probes.await_states(server, {"not_found": 1}, "wiegh")["processes"][0]["detail"]
        program.step()
        program.step()
        probes.end(server, probe)
        await_uploads(profile, 4)
        program.step()
        assert program.finish() == []
    assert profile.functions() == {"weigh": 2 * STEP}
    assert profile.get("latency", function="weigh")["timed"] > 0
    assert probes.await_states(server, {"not_found": 0}, "wiegh")["processes"][0]["ended"]


def test_a_probe_that_pins_leave_no_room_for_says_so(server):
    pins = ";".join("weigh" + "*" * stars for stars in range(63))
    with probed(server.url, EMBERLINE_PROBES="count", EMBERLINE_COUNT=pins) as program:
        probes.add(server, service="probed", function="weigh")
        probes.await_states(server, {"exact": 1}, "weigh")
        probes.add(server, service="probed", function="main")
        refusal = probes.await_states(server, {"unpatchable": 1}, "main")["processes"][0]["detail"]
        assert "at most 64 patterns and values" in refusal
        assert program.finish() == []


@pytest.mark.parametrize(
    ("level", "states", "sites"),
    [
        (None, {"": "PROBES=count", "arg1": "PROBES=values", "arg2:str": "PROBES=memory"}, None),
        ("count", {"": "exact", "arg1": "PROBES=values", "arg2:str": "memory"}, {}),
        ("values", {"": "exact", "arg1": "exact", "arg2:str": "PROBES=memory"}, {"weigh:arg1": "7"}),
        ("memory", {"arg1": "exact", "arg2:str": "exact"}, {"weigh:arg1": "7", "weigh:arg2:str": "plum"}),
    ],
)
def test_a_process_goes_only_as_far_as_its_setting(tmp_path, level, states, sites):
    def answers():
        listed = server.get("probes")["probes"]
        return {
            "".join(probe["values"]): each
            for probe in listed
            for each in probe["processes"]
            if each["state"] != "waiting"
        }

    with SecuredServer(tmp_path) as server:
        for value in states:
            probes.add(server, service="probed", function="weigh", values=[value])
        setting = {"EMBERLINE_PROBES": level} if level else {}
        with probed(server.url, EMBERLINE_TOKEN=server.token("write"), **setting) as program:
            wait_until(lambda: answers().keys() == states.keys(), "it has answered")
            program.step()
            assert program.finish() == []
        for value, answer in answers().items():
            assert answer["state"] == ("exact" if states[value] == "exact" else "not_allowed")
            assert states[value] == "exact" or states[value] in answer["detail"]
        profile = Profile(server, "probed")
        if sites is None:
            assert "calls" not in [metric["name"] for metric in profile.listing()["metrics"]]
        else:
            assert profile.functions() == {"weigh": STEP}
        assert {site["name"]: site["top"][0]["value"] for site in profile.get("values")["sites"]} == (
            sites or {}
        )


def test_values_end_with_their_probe_while_another_counts_on(tmp_path):
    with SecuredServer(tmp_path) as server:
        profile = Profile(server, "probed")
        probes.add(server, service="probed", function="probed:weigh")
        with_values = probes.add(server, service="probed", function="weigh", values=["arg1"])
        with probed(server.url, EMBERLINE_TOKEN=server.token("write"), EMBERLINE_PROBES="values") as program:
            probes.await_states(server, {"exact": 1}, "weigh")
            program.step()
            probes.end(server, with_values)
            await_uploads(profile, 4)
            probes.await_states(server, {"exact": 1})
            program.step()
            assert program.finish() == []
        assert (profile.functions(), profile.site("weigh:arg1")["count"]) == ({"weigh": 2 * STEP}, STEP)


def test_a_function_that_would_pass_the_budget_is_counted_in_bursts(server):
    probes.add(server, service="probed", function="weigh")
    with probed(server.url, EMBERLINE_PROBES="count", EMBERLINE_BUDGET="2%", HOT="1"):
        probes.await_states(server, {"bursts": 1})


def test_a_value_that_cannot_be_read_is_explained(tmp_path):
    with SecuredServer(tmp_path) as server:
        probes.add(server, service="probed", function="weigh", values=["ounces"])
        with probed(server.url, EMBERLINE_TOKEN=server.token("write"), EMBERLINE_PROBES="memory"):
            assert "ounces" in probes.await_states(server, {"unreadable": 1})["processes"][0]["detail"]


def test_a_child_has_the_probe_before_its_first_upload(server):
    probes.add(server, service="probed", function="weigh")
    with probed(server.url, EMBERLINE_PROBES="count", EMBERLINE_INTERVAL="600ms", IN_A_CHILD="1") as program:
        probes.await_states(server, {"exact": 1})
        program.step()
        assert program.finish() == []
    assert Profile(server, "probed").functions() == {"weigh": STEP}
    wait_until(lambda: len(server.get("probes")["probes"][0]["processes"]) == 2, "both are listed")


def receipt(remaining_ms=3_600_000, values=()):
    message = message_class("Receipt")(magic=probes.RECEIPT_MAGIC, has_tokens=True)
    message.probes.add(id=1, remaining_ms=remaining_ms, function=b"weigh", values=values)
    return message.SerializeToString()


class MadeUpServer:
    """Gives the first upload this reply, and all others one that is no receipt."""

    def __init__(self, reply):
        self.reply, self.uploads = reply, []

    def __call__(self, post):
        if not post.body:  # The launcher asks whether it may upload.
            return 400
        post.reply_body = b"stored\n" if self.uploads else self.reply
        self.uploads.append(decode(post.body))
        return 200

    def outcomes(self):
        return [each for upload in list(self.uploads) for each in upload.process.outcomes]

    def await_state(self, state):
        wait_until(lambda: probes.STATES.index(state) in [each.state for each in self.outcomes()], state)

    def await_uploads(self, more):
        wanted = len(self.uploads) + more
        wait_until(lambda: len(self.uploads) >= wanted, "it has uploaded again")

    def series(self):
        return [series for upload in self.uploads for series in upload.series]

    def calls(self):
        return sum(sum(m.value) for series in self.series() for m in series.metrics if m.name == b"calls")


def test_an_agent_that_sends_no_token_takes_only_counts_whatever_the_server_says():
    made_up = MadeUpServer(receipt(values=[b"arg1"]))
    with gateway(made_up) as front, probed(front.url, EMBERLINE_PROBES="memory") as program:
        made_up.await_state("not_allowed")
        program.step()
        assert program.finish() == []
    assert b"EMBERLINE_TOKEN" in made_up.outcomes()[-1].detail
    assert (made_up.calls(), [series for series in made_up.series() if series.values]) == (STEP, [])


def test_a_probe_expires_by_the_agents_own_clock():
    made_up = MadeUpServer(receipt(remaining_ms=300))
    with gateway(made_up) as front, probed(front.url, EMBERLINE_PROBES="count") as program:
        wait_until(made_up.outcomes, "it has the probe")
        time.sleep(0.3)
        made_up.await_uploads(3)
        program.step()
        assert program.finish() == []
    assert made_up.calls() == 0


def test_a_reply_over_the_limit_is_ignored_although_its_start_is_whole():
    """An unknown field fills it up to the limit, and a whole one comes after."""
    size = 48 * 1024 - len(receipt()) - 4
    filler = bytes([15 << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + bytes(size)
    made_up = MadeUpServer(receipt() + filler + b"\x18\x01")
    with gateway(made_up) as front, probed(front.url, EMBERLINE_PROBES="count"):
        made_up.await_uploads(4)
    assert made_up.outcomes() == []
