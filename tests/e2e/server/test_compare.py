"""/compare, on made-up fleets whose samples are as noisy as real ones."""

import random
import subprocess
from collections import Counter

import pytest
from stored import NO_ROLLUPS, altered_copy

from harness.paths import BUILD
from harness.pprof import Pprof
from harness.server import Server
from harness.upload import Upload

T0, MS = 1_700_006_400, 10**6
LIBC = "/lib/libc.so.6"

# For each request: a path's calls, and its own CPU time in ms.
SHOP = {
    "main;handle": (1, 1),
    "main;handle;parse": (1, 3),
    "main;handle;parse;malloc": (0, 1),
    "main;handle;price": (1, 1),
    "main;handle;price;tax": (4, 2),
    "main;handle;render": (1, 3),
    "main;handle;render;malloc": (0, 1),
    "main;handle;render;escape": (10, 2),
    "main;handle;price;escape": (10, 2),
}


def upload(dice, service, version, start_s, paths, requests=300, is_counted=True):
    message = Upload(service, start_s, labels={"version": version})
    for name in {name for path in paths for name in path.split(";")}:
        is_library = name in ("malloc", "free")
        message.frame(
            name, "counted" if is_counted and not is_library else "code", LIBC if is_library else "/bin/shop"
        )
    requests = round(requests * dice.uniform(0.9, 1.1))
    samples = round(requests * sum(ms for _, ms in paths.values()) / 10)
    drawn = Counter(dice.choices(list(paths), [ms for _, ms in paths.values()], k=samples))
    message.message.health.cpu_samples = samples
    series = message.series().metric("cpu", {path: count * 10 * MS for path, count in drawn.items()})
    if is_counted:
        series.metric("calls", {path: calls * requests for path, (calls, _) in paths.items() if calls})
    return message, series


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("compare") / "emberline.db") as server:
        yield server


@pytest.fixture
def deploy(fleets, request):
    """deploy(changes) posts 20 intervals of SHOP and 20 with the changes. What it returns compares them."""
    service = request.node.name[:200]

    def post(changes, hosts=1, requests=300, intervals=20, is_counted=True, add=None, extra=None):
        dice = random.Random(service)
        for step in range(2 * intervals):
            is_new = step >= intervals
            paths = {
                path: cost
                for path, cost in (SHOP | (extra or {}) | (changes if is_new else {})).items()
                if cost
            }
            for _ in range(hosts if is_new else 1):
                rate = requests if is_new else 300
                message, series = upload(
                    dice, service, "2" if is_new else "1", T0 + 10 * step, paths, rate, is_counted
                )
                if add:
                    add(series, is_new, dice)
                fleets.post(message.encode())
        return lambda endpoint="compare", **params: fleets.get(
            endpoint, **{"service": service, "base_match": "version=1", "match": "version=2"} | params
        )

    post.service = service
    return post


def significant(reply):
    return [(row["name"], row["cause"], row["origin"]) for row in reply["changes"] if row["significant"]]


def test_slower_and_more_calls_are_told_apart_and_no_caller_is_blamed(deploy):
    reply = deploy({"main;handle;parse": (1, 8), "main;handle;price;tax": (8, 4)})(per="handle")
    assert significant(reply) == [("parse", "slower", "parse"), ("tax", "more_calls", "tax")]
    parse, tax = reply["changes"][:2]
    assert parse["cost"] == pytest.approx({"base": 4 * MS, "current": 9 * MS}, rel=0.06)
    assert parse["callers"] == ["handle", "main"]
    assert tax["split"]["calls"] == {"base": 4, "current": 8}
    assert tax["split"]["from_calls"] + tax["split"]["from_per_call"] == pytest.approx(tax["explained"])
    assert (reply["basis"], reply["per"], reply["enough_data"]) == ("call", "handle", True)


@pytest.mark.parametrize("is_counted", [True, False])
def test_the_allocator_is_under_the_function_that_calls_it_more(deploy, is_counted):
    compare = deploy(
        {"main;handle;render;malloc": (0, 4), "main;handle;render;free": (0, 2)}, is_counted=is_counted
    )
    assert significant(compare()) == [
        ("render", "slower" if is_counted else "unknown", "render"),
        ("malloc", "unknown", "render"),
        ("free", "new", "render"),
    ]


def test_a_new_call_is_its_callers_doing_and_so_is_one_that_has_gone(deploy):
    compare = deploy({"main;handle;parse;copy": (1, 4), "main;handle;price;tax": None})
    assert significant(compare(per="handle")) == [
        ("parse", "slower", "parse"),
        ("copy", "new", "parse"),
        ("price", "faster", "price"),
        ("tax", "gone", "price"),
    ]


def test_the_summary_names_a_new_call(deploy):
    summary = deploy({"main;handle;parse;copy": (1, 4)})(per="handle")["summary"]
    assert summary.endswith("parse costs more: it now calls copy.")


def test_a_function_that_is_called_once_is_not_called_more_on_a_shorter_side(deploy):
    starts = iter([True] + [False] * 19 + [True] + [False] * 19)

    def add(series, _is_new, _dice):
        if next(starts):
            calls = series.message.metrics[1]
            calls.path.append(series.upload.path("main"))
            calls.value.append(1)

    compare = deploy({"main;handle;parse": (1, 14)}, add=add)
    assert significant(compare(until=T0 + 260)) == [("parse", "slower", "parse")]


def test_a_faster_caller_hides_no_regression(deploy):
    changes = {
        "main;handle;render": (1, 1),
        "main;handle;render;escape": (10, 6),
        "main;handle;render;audit": (1, 2),
    }
    reply = deploy(changes, extra={"main;handle;render": (1, 16)})(per="handle", fail_above="10%")
    assert significant(reply) == [
        ("escape", "slower", "escape"),
        ("audit", "new", "audit"),
        ("render", "faster", "render"),
    ]
    assert reply["verdict"] == "fail"


def test_the_allocator_is_no_origin_under_a_caller_that_has_barely_changed(deploy):
    compare = deploy({"main;handle;render;malloc": (0, 4)}, extra={"main;handle;render;layout": (1, 50)})
    reply = compare(per="handle", fail_above="10%")
    assert (significant(reply), reply["verdict"]) == ([("malloc", "unknown", "render")], "fail")


def scaled(factor, under="main"):
    return {path: (calls, ms * factor) for path, (calls, ms) in SHOP.items() if under in path.split(";")}


@pytest.mark.parametrize("is_counted", [True, False])
def test_when_all_under_a_function_gets_slower_it_leads(deploy, is_counted):
    extra = {f"main;handle;price;rule{number}": (1, 0.5) for number in range(29)}
    changes = scaled(2, under="price") | {path: (1, 1) for path in extra}
    reply = deploy(changes, extra=extra, is_counted=is_counted)()
    assert {origin for _, _, origin in significant(reply)} == {"price"}


def test_half_the_calls_at_twice_the_cost(deploy):
    reply = deploy({"main;handle;price;tax": (2, 2)})(fail_above="10%")
    assert (significant(reply), reply["verdict"]) == ([("tax", "slower", "tax")], "fail")
    assert (reply["changes"][0]["measure"], reply["changes"][0]["change"]) == (
        "per_call",
        pytest.approx(1, abs=0.2),
    )


def test_slower_code_of_its_own_in_a_function_whose_callees_cost_far_more(deploy):
    extra = {"main;handle;render;layout": (1, 30)}
    reply = deploy({"main;handle": (1, 3)}, extra=extra, is_counted=False)(fail_above="10%")
    assert [(row["name"], row["measure"]) for row in reply["changes"] if row["significant"]] == [
        ("handle", "self")
    ]
    assert reply["verdict"] == "fail"


@pytest.mark.parametrize(("ms", "verdict"), [(2, "pass"), (5, "fail")])
def test_a_renamed_function_is_compared_with_its_old_self(deploy, ms, verdict):
    reply = deploy({"main;handle;price;tax": None, "main;handle;price;vat": (4, ms)})(
        per="handle", fail_above="10%"
    )
    found = [(row["name"], row["replaces"], row["cause"]) for row in reply["changes"] if row["significant"]]
    assert (reply["verdict"], found) == (verdict, [("vat", "tax", "slower")] if ms > 2 else []), reply["note"]


REFACTORS = {
    "merged": {
        "main;handle;price;tax": None,
        "main;handle;price;fee": None,
        "main;handle;price;charge": (4, 5),
    },
    "wrapped": dict.fromkeys([*SHOP, "main;handle;price;fee"])
    | {f"start;{path}": cost for path, cost in SHOP.items()}
    | {"start;main;handle;price;fee": (4, 3)},
}


@pytest.mark.parametrize("refactor", REFACTORS)
def test_a_refactor_that_costs_nothing_fails_no_gate(deploy, refactor):
    compare = deploy(
        REFACTORS[refactor], extra={"main;handle;price;fee": (4, 3)}, intervals=40, is_counted=False
    )
    assert compare(fail_above="10%")["verdict"] == "pass"


def test_functions_that_move_to_another_namespace_are_known_by_their_names(deploy):
    old = {"main;handle;v1::load": (1, 2), "main;handle;v1::save": (1, 6)}
    new = {"main;handle;v2::load": (1, 6), "main;handle;v2::save": (1, 2)}
    first = deploy(dict.fromkeys(old) | new, extra=old)()["changes"][0]
    assert (first["name"], first["replaces"], first["cause"]) == ("v2::load", "v1::load", "slower")


def test_slower_code_of_its_own_fails_a_gate_that_its_whole_cost_would_pass(deploy):
    compare = deploy({"main;handle": (1, 5)}, is_counted=False)
    assert compare(fail_above="50%")["verdict"] == "fail"


def test_slower_calls_fail_a_gate_though_they_are_so_much_fewer_that_they_cost_less(deploy):
    assert deploy(scaled(2), requests=75)(fail_above="10%")["verdict"] == "fail"


def test_a_call_that_is_no_longer_inlined_fails_no_gate(deploy):
    compare = deploy({"main;handle;parse": (1, 1), "main;handle;parse;scan": (1, 2)}, intervals=40)
    reply = compare(per="handle", fail_above="10%")
    assert (reply["verdict"], ("scan", "new", "parse") in significant(reply)) == ("pass", True)


def test_no_change_is_said_only_where_it_is_shown(deploy):
    compare = deploy({})
    shown = compare(per="handle", fail_above="10%")
    assert (shown["outcome"], shown["verdict"], shown["note"]) == ("unchanged", "pass", None)
    assert -0.1 < shown["total"]["change_low"] < shown["total"]["change_high"] < 0.1

    brief = compare(fail_above="2%", from_=T0 + 150, until=T0 + 250)
    assert (brief["outcome"], brief["verdict"], brief["enough_data"]) == ("undecided", "undecided", False)
    assert "times as much data" in brief["note"]
    assert brief["changes"]


def test_a_limit_of_two_percent_where_the_data_can_decide(deploy, refusal):
    compare = deploy(scaled(1.04))
    assert [compare(per="handle", fail_above=limit)["verdict"] for limit in ("2%", "20%")] == ["fail", "pass"]
    assert "2%" in refusal(compare, fail_above="1%").message


@pytest.mark.parametrize(
    ("is_counted", "slowdown", "verdict"), [(False, 2, "undecided"), (True, 2, "fail"), (True, 1, "pass")]
)
def test_a_service_that_is_always_busy_cannot_cost_more_per_second(server, is_counted, slowdown, verdict):
    dice = random.Random(4)
    for step in range(80):
        is_new = step >= 40
        paths = scaled(slowdown if is_new else 1)
        message, series = upload(
            dice, "s", str(int(is_new)), T0, paths, 1000 // (slowdown if is_new else 1), is_counted
        )
        cpu_ns = sum(series.message.metrics[0].value)
        message.message.start_unix_ns, message.message.duration_ns = (T0 + 20 * step) * 10**9, cpu_ns
        server.post(message.encode())
    reply = server.get("compare", base_match="version=0", match="version=1", fail_above="10%")
    assert (reply["verdict"], "always busy" in (reply["note"] or "")) == (verdict, not is_counted)


@pytest.mark.parametrize("intervals", [1, 2, 4, 5])
def test_a_large_shift_in_values_is_listed_however_few_the_intervals(deploy, intervals):
    def add(series, is_new, dice):
        misses = dice.gauss(0.74, 0.1) if is_new else dice.gauss(0.05, 0.005)
        count = 16_000 // intervals
        series.values(
            "cache", "main;handle", {"miss": round(count * misses), "hit": round(count * (1 - misses))}
        )

    assert [row["name"] for row in deploy({}, intervals=intervals, add=add)()["values"]] == ["cache"]


def test_a_side_without_the_metric_passes_no_gate(deploy):
    def add(series, is_new, _):
        if is_new:
            del series.message.metrics[0]

    reply = deploy({}, add=add)(metric="cpu", fail_above="10%")
    assert (reply["verdict"], reply["changes"]) == ("undecided", [])
    assert reply["note"] == "The current selection has no cpu."


def test_uploads_with_no_span_among_others_are_no_regression(deploy):
    def add(series, is_new, dice):
        if is_new and dice.random() < 0.5:
            series.upload.message.duration_ns = 0

    reply = deploy({}, add=add)(fail_above="10%")
    assert (reply["verdict"], "no span" in reply["note"]) == ("undecided", True)


def test_more_hosts_are_no_change(deploy):
    reply = deploy({}, hosts=3)()
    assert (significant(reply), reply["current"]["uploads"], reply["basis"]) == ([], 60, "process_second")


def test_more_traffic_is_one_change_and_per_call_none(deploy):
    compare = deploy({}, requests=600)
    assert {origin for _, _, origin in significant(compare())} == {"handle"}
    assert significant(compare())[0] == ("handle", "more_calls", "handle")
    assert significant(compare(per="handle")) == []


def test_more_traffic_hides_no_slower_function(deploy):
    compare = deploy({"main;handle;price;tax": (4, 6)}, requests=600)
    assert {origin for _, _, origin in significant(compare())} == {"handle", "tax"}


def test_partial_counts_give_no_cause_and_nothing_to_divide_by(deploy, refusal):
    def add(series, is_new, _):
        series.metric("uncounted", {"tax": 10**9} if is_new else {}, "ns")

    compare = deploy({"main;handle;price;tax": (8, 5)}, add=add)
    (row,) = (row for row in compare()["changes"] if row["significant"])
    assert (row["name"], row["cause"], row["partial"], row["split"]) == ("tax", "unknown", True, None)
    assert "partial" in refusal(compare, per="tax").message
    assert "EMBER_SCOPE" in refusal(compare, per="malloc").message


def test_the_latencies_and_values_that_moved(deploy):
    def add(series, is_new, dice):
        def durations(median_ns):
            return [round(median_ns * dice.lognormvariate(0, 0.3)) for _ in range(50)]

        series.latency("main;handle;parse", durations(1000)).latency(
            "main;handle;price", durations(5000 + 5000 * is_new)
        )
        series.latency("main;handle;render", durations(1000) + [400_000] * is_new)
        series.values("steady", "main;handle", Counter(dice.choices(["a", "b"], k=200)))
        series.values(
            "verb", "main;handle", Counter(dice.choices(["GET", "PUT"], [5, 1 + 9 * is_new], k=200))
        )
        sizes = [dice.randrange(1024, 4096) if is_new and i % 2 else dice.randrange(1000) for i in range(200)]
        series.values("size", "main;handle;parse", Counter(sizes), keep=10)

    reply = deploy({}, add=add)()
    render, price = reply["latencies"]
    assert (render["name"], price["name"]) == ("render", "price")
    assert price["p50_ns"] == pytest.approx({"base": 5000, "current": 10_000}, rel=0.1)
    assert render["p99_ns"]["current"] > 100 * render["p99_ns"]["base"]
    moved = {row["name"]: (row["function"], row["value"], row["and_above"]) for row in reply["values"]}
    assert moved == {"verb": ("handle", "PUT", False), "size": ("parse", "1024", True)}


def test_sites_are_ranked_within_a_function_whether_or_not_they_moved(server):
    for version, verbs, size in [
        ("1", {"GET": 80, "PUT": 20}, 8),
        ("2", {"GET": 50, "PUT": 45, "X": 5}, 600),
    ]:
        upload = Upload("s", T0, labels={"version": version})
        upload.frame("call", "site", offset=0x100, pc=0x110 + size, symbol="parse")
        series = upload.series().metric("cpu", {"main;parse": MS, "main;render": MS})
        series.values("steady", "main;parse", {"a": 3})
        series.values("verb", "main;parse", verbs).values("verb", "main;render", {"GET": 100})
        series.values(
            "malloc", "main;parse", dict.fromkeys(range(size, size + 200), 1), keep=1, location="call"
        )
        series.values("argument", "main;parse;lex", {1: 9, size: 1}, location="call")
        series.values("argument", "main;parse;emit", {1: 8, size: 2}, location="call")
        series.values(f"only in {version}", "main;parse", {1: 1})
        server.post(upload.encode())

    def sites(**params):
        reply = server.get("compare/values", base_match="version=1", match="version=2", **params)
        return {site["name"]: site for site in reply["sites"]}

    def shares(site):
        return [(row["value"], row["share"]["base"], row["share"]["current"]) for row in site["values"]]

    found = sites(function="parse")
    arguments = ["argument of emit in parse", "argument of lex in parse"]
    assert list(found) == ["malloc in parse", "verb", *arguments, "steady"]
    assert shares(found["verb"]) == [("GET", 0.8, 0.5), ("PUT", 0.2, 0.45), ("X", 0, 0.05)]
    malloc = found["malloc in parse"]
    assert (malloc["values"], malloc["buckets"]) == ([], [{"from": "512", "until": "1024", "count": 200}])
    assert malloc["base_buckets"][0] == {"from": "8", "until": "16", "count": 8}
    assert list(sites(function="render")) == ["verb"]
    assert shares(sites(limit=1)["verb"]) == [("GET", 0.9, 0.75)]
    assert list(sites(max_sites=1)) == ["malloc in parse"]


def test_a_function_that_is_only_sampled_has_the_sites_of_its_callees(server):
    for version in "12":
        upload = Upload("s", T0, labels={"version": version})
        for name in ("main", "load", "grow", "idle"):
            upload.frame(name, "code")
        upload.frame("call", "site", offset=0x100, pc=0x110, symbol="grow")
        series = upload.series().metric("cpu", {"main;load;grow": MS, "main;idle": MS})
        series.values("malloc", "", {64: 7}, location="call")
        server.post(upload.encode())
    for function, names in [("load", ["malloc in grow"]), ("grow", ["malloc in grow"]), ("idle", [])]:
        reply = server.get("compare/values", base_match="version=1", match="version=2", function=function)
        assert [site["name"] for site in reply["sites"]] == names


def test_a_function_that_only_one_side_ran_has_no_sites_to_compare(server):
    for service, function in [("old", "gone"), ("new", "added")]:
        upload = Upload(service, T0)
        upload.series().metric("cpu", {f"main;{function}": MS}).values(function, f"main;{function}", {1: 9})
        server.post(upload.encode())
    for function in ("gone", "added"):
        reply = server.get("compare/values", base_service="old", service="new", function=function)
        assert reply["sites"] == []


def test_too_little_data_is_said_and_still_ranked(deploy):
    compare = deploy({"main;handle;parse": (1, 4)}, intervals=3)
    reply = compare(fail_above="10%")
    assert (reply["enough_data"], significant(reply), reply["verdict"]) == (False, [], "undecided")
    assert "too little data" in reply["note"]
    assert reply["changes"][0]["name"] == "parse"
    assert compare(base_match="version=0")["note"] == "The base has no data."


def test_ranges_and_what_the_base_inherits(deploy, refusal):
    compare = deploy({"main;handle;parse": (1, 8)})
    by_range = compare(match=None, base_match=None, from_=T0 + 200, base_until=T0 + 200)
    assert by_range == compare()
    assert compare(base_match=None, base_until=T0 + 200)["base"]["uploads"] == 0
    assert "say what to compare with" in refusal(compare, base_match=None).message
    assert "not a percentage" in refusal(compare, fail_above="10").message


def test_the_command_is_a_gate(deploy, fleets):
    deploy({"main;handle;parse": (1, 5)})

    def gate(*options):
        command = [
            BUILD / "bin" / "emberline-query",
            "compare",
            "--url",
            fleets.url,
            "--service",
            deploy.service,
        ]
        run = subprocess.run([*command, "--match", "version=2", *options], capture_output=True, text=True)
        return run.returncode, run.stdout

    status, table = gate("--base-match", "version=1", "--fail-above", "10%")
    assert (status, "slower  parse" in table) == (3, True)
    assert gate("--base-match", "version=1", "--fail-above", "10%", "--json")[0] == 3
    assert gate("--base-match", "version=1", "--fail-above", "80%")[0] == 0
    assert gate("--base-match", "version=1")[0] == 0
    assert gate("--base-match", "version=0", "--fail-above", "10%")[0] == 4


def test_the_differential_tree_has_both_sides_and_what_has_gone(deploy):
    compare = deploy({"main;handle;parse;copy": (1, 4), "main;handle;price;tax": None})
    for shape in ({}, {"invert": "true"}):
        graph = compare("compare/flamegraph", per="handle", **shape)
        nodes, names = graph["nodes"], graph["functions"]["name"]

        def costs(name, nodes=nodes, names=names):
            node = nodes["function"].index(names.index(name))
            return [nodes["base_total"][node] / MS, nodes["total"][node] / MS]

        assert costs("copy") == pytest.approx([0, 4], rel=0.1)
        assert costs("tax") == pytest.approx([2, 0], rel=0.1)
        assert nodes["base_total"][0] == pytest.approx(graph["base"]["total"]) == sum(nodes["base_self"])


def test_a_gauge_is_compared_for_each_process(server, refusal):
    dice = random.Random(1)
    for step in range(40):
        for _ in range(1 + 2 * (step >= 20)):
            message = Upload("s", T0 + 10 * step)
            held = {"main;cache": 10**8 * (1 + (step >= 20)), "main;buffers": 10**8}
            series = message.series()
            series.metric(
                "inuse_space",
                {path: round(size * dice.uniform(0.9, 1.1)) for path, size in held.items()},
                "bytes",
            )
            series.message.metrics[0].is_gauge = True
            server.post(message.encode())
    reply = server.get("compare", from_=T0 + 200, base_until=T0 + 200)
    assert (significant(reply), reply["basis"]) == ([("cache", "unknown", "cache")], "process")
    assert reply["changes"][0]["cost"] == pytest.approx({"base": 1e8, "current": 2e8}, rel=0.05)


def test_files_with_no_spans_are_compared_for_each_upload(server):
    for step in range(12):
        version, work = ("1", 100) if step < 8 else ("2", 300)
        server.post(
            f"main;work {work + step}\nmain;idle 50\n".encode(),
            service="s",
            labels=f"v={version}",
            from_=T0 + step,
        )
    reply = server.get("compare", match="v=2", base_match="v=1")
    assert (significant(reply), reply["basis"]) == ([("work", "unknown", "work")], "upload")


def test_rollups_give_the_same_comparison(server):
    dice = random.Random(2)
    for step in range(192):
        paths = SHOP | {"main;handle;parse": (1, 3 + 3 * (step >= 96))}
        message, series = upload(dice, "s", str(step // 96), T0 + 1800 * step, paths)
        series.latency("main;handle;parse", [dice.randrange(1000, 2000) * (1 + step // 96) for _ in range(9)])
        series.values("n", "main;handle", {1: 50, 2: 10 + 90 * (step // 96)})
        server.post(message.encode())
    server.await_rollups()
    rolled = server.get("compare", match="version=1", base_match="version=0", per="handle")
    with altered_copy(server, NO_ROLLUPS) as raw:
        assert raw.get("compare", match="version=1", base_match="version=0", per="handle") == rolled
    assert (len(significant(rolled)), len(rolled["latencies"]), len(rolled["values"])) == (1, 1, 1)


def test_a_fleet_is_seldom_found_to_differ_from_itself(server):
    dice = random.Random(3)
    paths = SHOP | {f"main;handle;f{i};g{i % 7}": (1, 2 / (1 + i)) for i in range(40)}
    for step in range(400):
        server.post(upload(dice, "s", "1", T0 + 10 * step, paths, requests=100)[0].encode())
    alarms = 0
    for _ in range(100):
        base_s, current_s = (T0 + 200 * window for window in dice.sample(range(20), 2))
        ranges = {
            "base_from": base_s,
            "base_until": base_s + 200,
            "from_": current_s,
            "until": current_s + 200,
        }
        alarms += server.get("compare", **ranges)["outcome"] == "changed"
    assert alarms <= 5


def test_process_time_is_that_of_the_uploads_with_the_metric(server):
    """As from an SDK, which sends each kind of profile by itself. The second version turns on more kinds."""
    kinds = ["cpu/nanoseconds", "alloc_space/bytes", "delay/nanoseconds"]
    for version in (1, 2):
        for number in range(40):
            for kind in kinds[: 2 * version - 1]:
                profile = Pprof(kind, T0 + 3600 * number, 10)
                if number % 2:  # An idle interval is process time too.
                    profile.sample("main;work", 2 * 10**9, labels={"job": "x"})
                for host in "ab":
                    server.post(profile.encode(), service="go", labels=f"version={version},host={host}")
    server.await_rollups()
    with altered_copy(server, NO_ROLLUPS) as plain:
        for copy in (server, plain):
            [service] = copy.get("services")["services"]
            assert (service["uploads"], service["process_ns"]) == (320, 1600 * 10**9)
            for endpoint in ("compare", "compare/flamegraph"):
                reply = copy.get(endpoint, base_match="version=1", match="version=2")
                for side in (reply["base"], reply["current"]):
                    assert (side["uploads"], side["process_ns"], side["total"]) == (80, 800 * 10**9, 10**8)


def test_a_metric_that_only_some_hosts_record_is_divided_by_their_time_and_calls(server):
    for version, hosts_with_heap in [(1, "a"), (2, "abc")]:
        for number in range(20):
            for host in "abc":
                message = Upload("s", T0 + 3 * 3600 * number, labels={"version": str(version), "host": host})
                series = message.series().metric("cpu", {"handle": MS}).metric("calls", {"handle": 100})
                if host in hosts_with_heap:
                    series.metric("alloc_space", {"handle": 5000}, "bytes")
                server.post(message.encode())
    server.await_rollups()
    for per, want in [(None, 500), ("handle", 50)]:
        reply = server.get(
            "compare", metric="alloc_space", base_match="version=1", match="version=2", per=per
        )
        assert (reply["base"]["total"], reply["current"]["total"]) == (want, want)
