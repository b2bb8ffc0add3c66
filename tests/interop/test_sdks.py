"""Each SDK's numbers, against what its service did and measured of itself."""

import re
from typing import Any

import pytest

from interop.clients import Fleet

MIB = 1 << 20
# Of a measured time. On a busy machine the SDKs drop whole intervals, but nothing makes them count one twice.
LEAST, MOST = 0.2, 1.2
SERVICES = ["go.shop", "python.shop", "node.shop"]


def top(fleet: Fleet, service: str, metric: str, **params: object) -> Any:
    return fleet.server.get("top", service=service, metric=metric, limit=10_000, **params)


def under(reply: Any, function: str) -> float:
    """Go calls it main.spin, and Node ./service.mjs:spin:9."""
    totals = [row["total"] for row in reply["functions"] if function in re.split("[.:]", row["name"])]
    return float(max(totals, default=0))


@pytest.mark.parametrize("service", SERVICES)
def test_hot_function(fleet: Fleet, service: str) -> None:
    reply = top(fleet, service, "cpu")
    assert (reply["unit"], reply["aggregation"]) == ("ns", "sum")
    assert "spin" in reply["functions"][0]["name"]
    # Python's SDK counts the time in which a thread is ready to run, and on a busy machine that is more.
    most_ns = fleet.wall_ns[service] if service == "python.shop" else fleet.cpu_ns[service]
    assert LEAST * fleet.cpu_ns[service] < under(reply, "spin") < MOST * most_ns


def test_node_wall_time(fleet: Fleet) -> None:
    reply = top(fleet, "node.shop", "wall")
    assert reply["unit"] == "ns"
    assert LEAST < under(reply, "spin") / fleet.wall_ns["node.shop"] < MOST


@pytest.mark.parametrize("service", SERVICES)
def test_labels(fleet: Fleet, service: str) -> None:
    keys = fleet.server.get("labels", service=service)["labels"]
    assert keys == [
        "endpoint",
        "env",
        "otel.scope.name",
        "otel.scope.version",
        "process.runtime.name",
        "process.runtime.version",
    ]
    tagged = top(fleet, service, "cpu", match='env="test",endpoint="/cart"')
    assert under(tagged, "spin") > 0.9 * under(top(fleet, service, "cpu"), "spin")


@pytest.mark.parametrize("service", SERVICES)
def test_live_memory_is_averaged(fleet: Fleet, service: str) -> None:
    reply = top(fleet, service, "inuse_space")
    assert (reply["unit"], reply["aggregation"]) == ("bytes", "average")
    assert under(reply, "keep") == pytest.approx(32 * MIB, rel=0.1)


@pytest.mark.parametrize("service", ["go.shop", "python.shop"])
def test_an_allocation_counts_once(fleet: Fleet, service: str) -> None:
    reply = top(fleet, service, "alloc_space")
    assert (reply["unit"], reply["aggregation"]) == ("bytes", "sum")
    assert under(reply, "keep") == pytest.approx(32 * MIB, rel=0.1)


def test_goroutines(fleet: Fleet) -> None:
    assert under(top(fleet, "go.shop", "goroutine"), "park") == pytest.approx(25, abs=0.01)


def test_go_mutex_and_block_profiles_stay_apart(fleet: Fleet) -> None:
    """One goroutine is always waiting for the lock, and one for a timer. Only the first is contention."""
    mutex, block = (top(fleet, "go.shop", f"{kind}_delay") for kind in ("mutex", "block"))
    assert under(mutex, "awaitTimer") == 0
    for reply, function in [(mutex, "holdLock"), (block, "holdLock"), (block, "awaitTimer")]:
        assert (reply["unit"], reply["aggregation"]) == ("ns", "sum")
        assert LEAST < under(reply, function) / fleet.wall_ns["go.shop"] < MOST


def test_a_process_counts_once_however_many_profiles_it_sends(fleet: Fleet) -> None:
    [service] = fleet.server.get("services", service="go.shop")["services"]
    assert LEAST < service["process_ns"] / 1e6 / (service["until_ms"] - service["from_ms"]) < MOST
