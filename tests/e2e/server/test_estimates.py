"""The heap's metrics are estimates, and their intervals hold through every way of adding them up."""

import math

import jsonschema
import pytest
from test_openapi import operation

from harness.server import ApiError
from harness.upload import Upload

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR  # Where a rollup of every level starts.
WEIGHT = 10_000


def upload(start_s, samples, host="a", has_variance=True, service="s"):
    """`samples` counts those at each path. Each is of one byte, and stands for WEIGHT."""
    made = Upload(service, start_s, labels={"host": host})
    series = made.series()
    for name in ("alloc_space", "inuse_space"):
        series.metric(name, {path: count * WEIGHT for path, count in samples.items()}, "bytes")
        metric = series.message.metrics[-1]
        metric.is_gauge = name == "inuse_space"
        if has_variance:
            metric.variance.extend(count * WEIGHT * (WEIGHT - 1) for count in samples.values())
    series.metric("cpu", {"main": 5})
    return made


def poisson_mean(count, chance_of_no_more):
    low, high = 0.0, 2.0 * count + 20
    for _ in range(50):
        mean = (low + high) / 2
        chance = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count + 1))
        low, high = (mean, high) if chance > chance_of_no_more else (low, mean)
    return mean


def assert_interval(interval, samples):
    """Garwood's exact one for a Poisson count, with room at the top for up to two samples more."""
    low, high = (end / WEIGHT for end in interval)
    slack = 0.02 * math.sqrt(samples)
    assert low == pytest.approx(poisson_mean(samples - 1, 0.975), abs=slack)
    assert poisson_mean(samples, 0.025) < high < poisson_mean(samples + 3, 0.025) + slack


@pytest.mark.parametrize("metric", ["alloc_space", "inuse_space"])
def test_every_reply_has_the_interval_of_its_own_samples(server, metric):
    server.post(upload(T0, {"main;parse": 1, "main;parse;grow": 20, "main;grow;grow": 4}).encode())
    server.post(upload(T0, {"main;parse;grow": 30}, host="b").encode())

    def get(endpoint, **params):
        reply = server.get(endpoint, metric=metric, **params)
        content = operation(f"/api/v1/{endpoint}", "get")["responses"]["200"]["content"]
        jsonschema.validate(reply, content["application/json"]["schema"], jsonschema.Draft202012Validator)
        assert reply["estimated"]
        assert_interval(reply["total_interval"], round(reply["total"] / WEIGHT))
        return reply

    function = get("function", name="grow")
    rows = [*get("top")["functions"], function["function"], *function["callers"], *function["lines"]]
    for shape in ({}, {"invert": "true"}, {"fold": "true"}):
        nodes = get("flamegraph", **shape)["nodes"]
        rows += [dict(zip(nodes, node, strict=True)) for node in zip(*nodes.values(), strict=True)]
    for row in rows:
        assert_interval(row["total_interval"], round(row["total"] / WEIGHT))
        if row.get("self") and "line" not in row:
            assert_interval(row["self_interval"], round(row["self"] / WEIGHT))
    assert_interval(get("top", search="parse")["matched_interval"], 51)
    for series, samples in zip(get("timeline", by="host", function="parse")["series"], [21, 30], strict=True):
        assert_interval(series["intervals"][0], samples)


def test_a_function_whose_sampled_blocks_stand_for_themselves_may_still_have_others(server):
    made = upload(T0, {"main;churn": 1000, "main;large": 5})
    made.message.series[0].metrics[0].variance[1] = 0
    server.post(made.encode())
    (large,) = server.get("top", metric="alloc_space", search="large")["functions"]
    low, high = large["total_interval"]
    assert (low, 7 * WEIGHT < high < 9 * WEIGHT) == (5 * WEIGHT, True)


def test_text_tables(server):
    server.post(upload(T0, {"main;parse": 100}).encode())
    for endpoint, params in [
        ("top", {}),
        ("flamegraph", {}),
        ("timeline", {}),
        ("function", {"name": "main"}),
    ]:
        heap = server.text(endpoint, metric="alloc_space", format="text", **params).splitlines()
        assert heap[0] == "s: 977KiB alloc_space in all (estimated; 95% interval 794KiB to 1.17MiB)"
        assert ("95% INTERVAL" in heap[2], "977KiB  794KiB to 1.17MiB" in heap[3]) == (True, True)
        assert "95%" not in server.text(endpoint, metric="cpu", format="text", **params)
    assert server.get("compare", metric="alloc_space", base_match="host=a")["estimated"]
    exact = server.get("top", metric="cpu")
    assert (exact["estimated"], "total_interval" in exact) == (False, False)


def test_rollups_add_samples_up_but_learn_nothing_from_seeing_a_live_one_again(server):
    for second in range(0, 2 * HOUR, 100):
        for host in "abcd":
            server.post(upload(T0 + second, {"main;leak": 1, "main;cache": 2}, host).encode())
    server.await_rollups()
    for span in ({"from_": T0, "until": T0 + 12 * HOUR}, {"from_": T0 - 1, "until": T0 + 7150}):
        for endpoint, params in [("top", {}), ("timeline", {"step": "1h"})]:
            for metric, samples in [("alloc_space", 72 * 12), ("inuse_space", 12)]:
                reply = server.get(endpoint, metric=metric, **span, **params)
                assert reply["total"] == samples * WEIGHT
                assert_interval(reply["total_interval"], samples)
        for interval in reply["series"][0]["intervals"]:
            assert_interval(interval, 12)
        assert_interval(server.get("top", metric="inuse_space", search="leak", **span)["matched_interval"], 4)


@pytest.mark.parametrize("metric", ["alloc_space", "inuse_space"])
def test_what_came_with_no_variance_is_an_estimate_with_no_interval(server, metric):
    for second in range(0, 2 * HOUR, 50):
        is_new = second >= HOUR
        samples = {"main;both": 1, "main;new" if is_new else "main;old": 1}
        server.post(upload(T0 + second, samples, has_variance=is_new).encode())
    server.await_rollups()
    whole = {"metric": metric, "from_": T0, "until": T0 + 12 * HOUR}
    top = server.get("top", **whole)
    assert (top["estimated"], top["total_interval"]) == (True, None)
    assert [row["name"] for row in top["functions"] if row["total_interval"]] == ["new"]
    for step, points in [("1h", 1), ("50s", 72)]:
        intervals = server.get("timeline", step=step, **whole)["series"][0]["intervals"]
        assert [bool(interval) for interval in intervals] == [False] * points + [True] * points
    assert server.text("top", format="text", **whole).splitlines()[0].endswith("(estimated)")


@pytest.mark.parametrize(
    ("variances", "message"), [([1, 2], "2 elements"), ([-1], "negative"), ([math.nan], "finite")]
)
def test_bad_variances_are_refused(server, variances, message):
    bad = upload(T0, {"main": 1}, has_variance=False)
    bad.message.series[0].metrics[0].variance.extend(variances)
    with pytest.raises(ApiError, match=f"400.*variance.*{message}"):
        server.post(bad.encode())
