"""The host's descriptors stay its own."""

import pytest
from guest_driver import unsanitized

pytestmark = pytest.mark.also_launched


@pytest.mark.parametrize(
    "habit",
    [
        "reuses_descriptors",
        "finds_no_strange_descriptor",
        pytest.param("unshares_and_closes", marks=unsanitized),
        pytest.param("closes_a_range_unshared", marks=unsanitized),
        pytest.param("keeps_its_file_offset", marks=unsanitized),
    ],
)
def test_the_host_notices_nothing(hosts, habit):
    hosts.survive("descriptors.c", habit, EMBERLINE_INTERVAL="20ms")
    hosts.assert_busy(f"main;{habit}")


@pytest.mark.not_launched
def test_a_notice_never_lands_in_the_hosts_data(hosts):
    hosts.server.stop()
    hosts.survive("descriptors.c", "reuses_stderr")
    assert (hosts.folder / "own").read_text() == ""
