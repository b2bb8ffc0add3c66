"""The three answers of a comparison."""

import random

import pytest
from playwright.sync_api import expect

from harness.incidents import T0, Stage, leak, random_program, spike


def stage(server, service, is_planted=True):
    return Stage(server, service, random_program(random.Random(1)), is_planted)


def open_halves(ui, server, query):
    ui.open(server, **{key.rstrip("_"): str(value) for key, value in query.items()})
    return ui.page.get_by_role("region", name="What changed")


def test_a_spike_is_named_with_its_time_and_a_leak_as_steady(ui, server):
    for incident, words in [
        (spike(stage(server, "spike"), 0.33), "during"),
        (leak(stage(server, "leak")), "Grows steadily"),
    ]:
        panel = open_halves(ui, server, incident.query)
        first = panel.get_by_role("list", name="Significant changes").locator("> li").first
        expect(first.get_by_role("link").first).to_have_text(incident.cause)
        expect(first).to_contain_text(words)
        expect(panel).not_to_contain_text("No change")


@pytest.mark.firefox
def test_no_change_takes_enough_data(ui, server):
    query = spike(stage(server, "quiet", is_planted=False), 1).query
    expect(open_halves(ui, server, query)).to_contain_text("No change: the total is within 10%")

    panel = open_halves(ui, server, query | {"base_until": T0 + 60, "from_": T0 + 60, "until": T0 + 120})
    expect(panel.get_by_role("alert")).to_contain_text("would decide it")
    expect(panel.get_by_role("list", name="Changes that may be noise")).to_be_visible()
    expect(panel).not_to_contain_text("No change")
