"""What pprof files mean, on files that are written here."""

import gzip
import random
from collections import Counter

import pytest

from harness.pprof import Pprof, field, go_top, message
from harness.server import Server

T0 = 1_700_000_000


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("pprof") / "emberline.db") as server:
        yield server


class Service:
    """One test's own, on a server that the tests share."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    def post(self, profile, **params):
        return self.server.post(profile.encode(), service=self.name, **params)

    def get(self, endpoint, **params):
        return self.server.get(endpoint, service=self.name, **params)

    def folded(self, metric, **params):
        return self.server.folded(self.name, metric, **params)

    def metrics(self):
        (service,) = self.get("services")["services"]
        return [(metric["name"], metric["unit"], metric["aggregation"]) for metric in service["metrics"]]


@pytest.fixture
def service(shared_server, request):
    return Service(shared_server, request.node.name[-200:])


def random_profile(seed):
    """The profile, and the CPU time of each of its paths."""
    dice = random.Random(seed)
    profile = Pprof("cpu/nanoseconds other/count", T0, 10, dice.choice([1, 7, 2**56]), packed=seed % 2 == 0)
    expected = Counter()
    for _ in range(300):
        places = [dice.choices("abcdefg", k=dice.choice([1, 1, 3])) for _ in range(dice.randint(1, 6))]
        value, host = dice.randint(-(10**6), 10**9), dice.choice("xy")
        profile.sample(";".join(map("|".join, places)), value, dice.randint(0, 1), labels={"host": host})
        expected[";".join(name for place in places for name in place)] += value
    dice.shuffle(rest := profile.fields[2:])
    profile.fields[2:] = rest
    return profile, expected


@pytest.mark.parametrize("seed", range(8))
def test_random_profiles_keep_their_paths(service, seed):
    profile, expected = random_profile(seed)
    service.post(profile)
    assert service.folded("cpu") == expected


@pytest.mark.extra_tools
@pytest.mark.parametrize("seed", range(8))
def test_random_profiles_agree_with_pprof(service, tmp_path, seed):
    profile, _ = random_profile(seed)
    service.post(profile)
    (file := tmp_path / "cpu.pb").write_bytes(profile.encode())
    top = service.get("top", metric="cpu", match="host=x")["functions"]
    assert {row["name"]: (row["self"], row["total"]) for row in top} == go_top(
        file, 0, "ns", "-tagfocus=host=x"
    )


def test_a_locations_first_line_is_the_innermost_frame(service):
    service.post(Pprof("cpu/nanoseconds").sample("main;parse@p.c:7|peek@p.h:2", 5))
    flame = service.get("flamegraph")
    names = [flame["functions"]["name"][index] for index in flame["nodes"]["function"][1:]]
    assert list(zip(names, flame["nodes"]["inlined"][1:], strict=True)) == [
        ("main", 0),
        ("parse", 0),
        ("peek", 1),
    ]
    (line,) = service.get("function", name="parse")["lines"]
    assert (line["file"], line["line"], line["self"], line["total"]) == ("p.c", 7, 0, 5)


@pytest.mark.parametrize(
    ("types", "period", "params", "metric", "unit", "total"),
    [
        ("cpu/microseconds", None, {}, "cpu", "ns", 3000),
        ("wall/seconds", None, {}, "wall", "ns", 3 * 10**9),
        ("alloc_size/kilobytes", None, {}, "alloc_size", "bytes", 3072),
        ("energy/joules", None, {}, "energy", "joules", 3),
        ("/", None, {}, "samples", "count", 3),
        ("samples/count", ("cpu/nanoseconds", 10**7), {}, "cpu", "ns", 3 * 10**7),
        ("samples/count", ("wall/milliseconds", 2), {}, "wall", "ns", 6 * 10**6),
        ("samples/count", ("cpu/nanoseconds", 0), {}, "samples", "count", 3),
        ("samples/count", ("cycles/count", 1000), {}, "samples", "count", 3),
        ("samples/count", None, {"rate": 250}, "cpu", "ns", 12 * 10**6),
        ("time/nanoseconds", None, {"metric": "wall"}, "wall", "ns", 3),
    ],
)
def test_units(service, types, period, params, metric, unit, total):
    profile = Pprof(types).sample("main", 3)
    service.post(profile.period(*period) if period else profile, **params)
    top = service.get("top")
    assert (top["metric"], top["unit"], top["total"]) == (metric, unit, total)


def test_the_default_sample_type_is_the_main_metric(service):
    profile = Pprof("first/count second/count third/count").sample("main", 1, 2, 3)
    profile.fields.append(field(14, profile.string("second")))
    assert "metric=second" in service.post(profile)["url"]
    assert service.get("top")["metric"] == "second"


@pytest.mark.parametrize(
    ("duration_s", "params", "aggregation"),
    [(0, {}, "latest"), (30, {}, "sum"), (0, {"aggregation": "sum"}, "sum")],
)
def test_a_heap_profile_with_no_duration_counts_from_the_start(service, duration_s, params, aggregation):
    for index, allocated in enumerate([100, 250]):
        heap = Pprof("alloc_space/bytes inuse_space/bytes", T0 + 60 * index, duration_s)
        warnings = service.post(heap.sample("main", allocated, 40), **params)["warnings"]
        assert len(warnings) == (aggregation == "latest")
    assert service.metrics() == [("inuse_space", "bytes", "average"), ("alloc_space", "bytes", aggregation)]
    assert service.get("top", metric="alloc_space")["total"] == (250 if aggregation == "latest" else 350)
    assert service.get("top", metric="inuse_space")["total"] == 40


@pytest.mark.parametrize(
    ("live", "metric"), [(2, "inuse_space_change"), (-9, "inuse_space_change"), (9, "inuse_space")]
)
def test_a_heap_profile_over_some_seconds_is_not_taken_for_the_live_heap(service, live, metric):
    heap = Pprof("alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes", T0, 30)
    heap.period("space/bytes", 524_288).mapping("/app", 0x400000, 0x800000)
    warnings = service.post(heap.sample("main", 5, 500, live, 100 * live))["warnings"]
    assert len(warnings) == metric.endswith("change")
    top = service.get("top")
    assert (top["metric"], top["total"]) == (metric, 100 * live)


def test_sending_a_file_again_with_other_options_says_that_it_changes_nothing(service):
    profile = Pprof("samples/count", T0).sample("main", 100)
    assert service.post(profile, rate=10)["warnings"] == []
    assert "stays as it was read then" in service.post(profile, rate=100)["warnings"][0]


def test_differences_do_not_mix_with_counts_from_the_start(service, refusal):
    service.post(Pprof("alloc_space/bytes", T0).sample("main", 100))
    error = refusal(service.post, Pprof("alloc_space/bytes", T0 + 60, 30).sample("main", 5))
    assert (error.status, "metric=" in error.message) == (409, True), error.message
    assert service.get("top")["total"] == 100


def test_a_file_with_a_time_counts_once(service):
    profile = Pprof("cpu/nanoseconds", T0, 10).sample("main", 5)
    receipts = [service.post(profile, labels=f"host={host}") for host in "aab"]
    assert [receipt["duplicate"] for receipt in receipts] == [False, True, False]
    assert receipts[0]["url"].endswith(f"from={T0}&until={T0 + 10}")
    assert service.server.post(gzip.compress(profile.encode()), service=service.name, labels="host=a")[
        "duplicate"
    ]
    assert service.get("top")["total"] == 10


def test_a_file_with_no_time_counts_each_time(service):
    for _ in range(2):
        assert not service.post(Pprof("cpu/nanoseconds").sample("main", 5))["duplicate"]
    assert service.get("top", from_="now-1m")["total"] == 10


def test_gzip_in_several_members(service, shared_server):
    body = Pprof("cpu/nanoseconds").sample("main", 5).encode()
    shared_server.post(gzip.compress(body[:9]) + gzip.compress(body[9:]), service=service.name)
    assert service.folded("cpu") == {"main": 5}


@pytest.mark.parametrize(
    ("key", "value", "match"),
    [
        ("process-description", "a b", 'process-description="a b"'),
        ("thread id", "7", "thread_id=7"),
        ("2nd", "é", '_2nd="é"'),
        ("freq_id", "7", "freq_id=7"),
        ("shard", 12, "shard=12"),
        ("shard", -3, "shard=-3"),
    ],
)
def test_labels_can_be_queried(service, key, value, match):
    profile = Pprof("cpu/nanoseconds").sample("with", 5, labels={key: value}).sample("without", 2)
    assert service.post(profile)["warnings"] == []
    assert service.folded("cpu", match=match) == {"with": 5}
    assert service.folded("cpu") == {"with": 5, "without": 2}


@pytest.mark.parametrize(
    ("key", "count", "value_of", "reason"),
    [
        ("span_id", 2, str, "an id"),
        ("otelTraceId", 2, str, "an id"),
        ("X-Request-ID", 2, str, "an id"),
        ("job", 3, lambda i: f"{i + 1:032x}", "an id"),
        ("order", 100, lambda i: f"order {i}", "an id"),
        ("user", 5000, lambda i: f"user {i // 4}", "too many values"),
        ("latency", 2, lambda i: (i, "ms"), "a measurement"),
        ("query", 2, lambda _: "x" * 256, "a value is too long"),
    ],
)
def test_a_label_that_tells_requests_apart_makes_no_series(service, key, count, value_of, reason):
    profile = Pprof("cpu/nanoseconds")
    for i in range(count):
        profile.sample("main", 1, labels={key: value_of(i), "route": f"/{i % 2}"})
    (warning,) = service.post(profile)["warnings"]
    assert f"{key} ({reason}" in warning
    assert service.get("labels")["labels"] == ["route"]
    assert service.folded("cpu") == {"main": count}


def test_labels_that_multiply_lose_the_widest(service):
    profile = Pprof("cpu/nanoseconds")
    for i in range(60 * 40):
        profile.sample("main", 1, labels={"tenant": f"t{i % 60}", "route": f"/{i // 60}"})
    assert "tenant (too many values)" in service.post(profile)["warnings"][0]
    assert service.folded("cpu", match='route="/7"') == {"main": 60}


def test_frames_with_little_to_go_by(service):
    profile = Pprof("cpu/nanoseconds")
    library = profile.mapping("/lib/libz.so.1", 0x7F0000002000, 0x7F0000009000, offset=0x2000)
    stacks = [
        [profile.location("named", mapping=99)],
        [profile.location(mapping=library, address=0x7F0000002A10)],
        [profile.location(address=0xABC)],
        [profile.location("", mapping=library, address=0x7F0000002A20)],
        [],
    ]
    for value, stack in enumerate(stacks, 1):
        profile.sample(stack, value)
    service.post(profile)
    assert service.folded("cpu") == {
        "named": 1,
        "libz.so.1+0x2a10": 2,
        "0xabc": 3,
        "libz.so.1+0x2a20": 4,
        "[unknown]": 5,
    }


def test_a_function_with_only_a_symbol_is_demangled(service):
    profile = Pprof("cpu/nanoseconds")
    profile.fields += [
        field(5, message(1, 0, profile.string("_ZN5Cache4findEi"))),
        field(4, message(1, 0, 0, message(1))),
    ]
    service.post(profile.sample([1], 5))
    assert service.folded("cpu") == {"Cache::find(int)": 5}


def test_names_stay_text(service):
    profile = Pprof("cpu/nanoseconds")
    service.post(profile.sample([profile.location(b'a;b\n\x1b[2J\xff\0"</svg>')], 5))
    assert service.get("top")["functions"][0]["name"] == r'a;b\x0a\x1b[2J\xff\x00"</svg>'
    assert service.folded("cpu") == {r'a:b\x0a\x1b[2J\xff\x00"</svg>': 5}


def test_deep_stacks_long_names_and_large_sums(service):
    profile = Pprof("cpu/nanoseconds")
    stack = [profile.location("f")] * 16_383 + [profile.location("n" * 100_000)]
    service.post(profile.sample(stack, 2**63 - 1).sample(stack[:5], 2**63 - 1).sample(stack[:6], 2**63 - 1))
    top = {row["name"]: row["total"] for row in service.get("top")["functions"]}
    assert top == {"f": 3 * (2**63 - 1), "n" * 100_000: 2**63 - 1}
