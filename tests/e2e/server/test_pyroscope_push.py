"""What Pyroscope's clients send. Each test has services of its own on one server."""

import gzip
import json
import random
import resource
from pathlib import Path

import pytest

from harness.pprof import Pprof
from harness.pyroscope import (
    FORM,
    PROTO,
    PUSH,
    RefusalError,
    call,
    form,
    ingest,
    post,
    push,
    push_request,
    series,
)
from harness.server import Server

T = 1_700_000_000
HEAP = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"
LOCKS = "contentions/count delay/nanoseconds"


@pytest.fixture(scope="module")
def sink(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("sink") / "emberline.db") as server:
        yield server


@pytest.fixture
def app(request):
    return f"app{random.Random(request.node.name).getrandbits(64)}"


def cpu(ns=10, start_s=T, **labels):
    return Pprof("cpu/nanoseconds", start_s, 10).sample("main;work", ns, labels=labels).encode()


def totals(server, service, **params):
    """{metric: (total, unit, aggregation)}"""
    [found] = server.get("services", service=service)["services"]
    tops = [
        server.get("top", service=service, metric=metric["name"], **params) for metric in found["metrics"]
    ]
    return {top["metric"]: (top["total"], top["unit"], top["aggregation"]) for top in tops}


def labels_of(server, service):
    keys = server.get("labels", service=service)["labels"]
    return {key: server.get(f"labels/{key}", service=service)["values"] for key in keys}


def span_of(server, service):
    [found] = server.get("services", service=service)["services"]
    return found["from_ms"], found["until_ms"]


def go_form(file, config):
    return form(profile=gzip.compress(file), sample_type_config=json.dumps(config).encode())


def refused(method, *args, **params):
    with pytest.raises(RefusalError) as caught:
        method(*args, **params)
    return caught.value


GZIP = {"Content-Encoding": "gzip"}
WRAPPINGS = {
    "raw": (cpu(), {}),
    "gzipped": (gzip.compress(cpu()), {}),
    "encoded": (gzip.compress(cpu()), GZIP),
    "gzipped and encoded": (gzip.compress(gzip.compress(cpu())), GZIP),
    "form": (form(other=b"x", profile=cpu()), FORM),
    "encoded form": (gzip.compress(form(profile=cpu())), FORM | GZIP),
    "quoted boundary": (form(profile=cpu()), {"Content-Type": 'multipart/form-data; boundary="frontier"'}),
    "chunked form": ([bytes([byte]) for byte in form(profile=cpu())], FORM),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("path", ["/ingest?", "/pyroscope/ingest?format=pprof&units=&"])
def test_wrappings(sink, app, path, wrapping):
    post(sink, f"{path}name={app}{{env=prod}}", *WRAPPINGS[wrapping])
    assert sink.folded(app, "cpu", match="env=prod") == {"main;work": 10}


def test_a_large_part_arrives_whole(sink, app):
    """It spans many of the parser's buffers, and is full of what looks like the start of a boundary."""
    rng = random.Random(1)
    file = Pprof("cpu/nanoseconds")
    for number in range(3000):
        file.sample([file.location(b"\r\n--frontie"[: rng.randrange(12)] * rng.randrange(30) + b"!")], number)
    ingest(sink, form(profile=file.encode()), FORM, name=app)
    assert totals(sink, app)["cpu"][0] == sum(range(3000))


@pytest.mark.parametrize(
    ("name", "service", "labels"),
    [
        ("my.service", "my.service", {}),
        ("my shop/api {}", "my shop/api", {}),
        ("店{ a.b = x=y , c-d=é,}", "店", {"a.b": ["x=y"], "c-d": ["é"]}),
        ("ignored{service_name=real,empty=,__session_id__=1,span_id=2}", "real", {}),
        ("odd{k8s.io/app=x,env=a,env=b}", "odd", {"k8s.io_app": ["x"], "env": ["b"]}),
    ],
)
def test_names(sink, name, service, labels):
    ingest(sink, b"main 1\n", name=name)
    assert labels_of(sink, service) == labels


def test_labels_of_samples(sink, app):
    file = Pprof("cpu/nanoseconds").sample("a", 1)
    for number in range(20):
        file.sample("a", 1, labels={"span_id": f"{number:016x}", "route": "/cart"})
    ingest(sink, file.encode(), name=app + "{route=none}")
    assert labels_of(sink, app) == {"route": ["/cart", "none"]}
    assert sink.folded(app, "cpu", match="route=/cart") == {"a": 20}


@pytest.mark.parametrize(
    ("start", "end", "span_ms"),
    [
        *[((T + 1) * 1000**n, (T + 4) * 1000**n, (1000, 4000)) for n in range(4)],
        ("2023-11-14T22:13:21Z", T + 4, (1000, 4000)),
        ("20231115", "20231116", (6_400_000, 92_800_000)),
        ("", "", (0, 10_000)),
        (0, 0, (0, 10_000)),
        (T + 1, T + 1, (1000, 11_000)),
        (T + 2, T + 1, (2000, 2001)),
    ],
)
def test_times(sink, app, start, end, span_ms):
    ingest(sink, cpu(), name=app, from_=start, until=end)
    assert span_of(sink, app) == tuple(T * 1000 + ms for ms in span_ms)


@pytest.mark.parametrize(
    ("suffix", "params", "metric", "want"),
    [
        ("", {}, "cpu", (50_000_000, "ns", "sum")),
        (".cpu", {"sampleRate": 250, "format": "folded"}, "cpu", (20_000_000, "ns", "sum")),
        (".itimer", {"units": "samples"}, "cpu", (50_000_000, "ns", "sum")),
        (".wall", {"sampleRate": 0}, "wall", (50_000_000, "ns", "sum")),
        (".alloc_space", {"sampleRate": 100}, "alloc_space", (5, "bytes", "sum")),
        (".inuse_objects", {}, "inuse_objects", (5, "count", "average")),
        (".lock_duration", {}, "lock_duration", (5, "ns", "sum")),
        ("", {"units": "bytes", "aggregationType": "average"}, "bytes", (5, "bytes", "average")),
    ],
)
def test_folded(sink, app, suffix, params, metric, want):
    ingest(sink, b"main;a 2\nmain;b 3\n", name=app + suffix + "{}", **params)
    assert totals(sink, app) == {metric: want}


@pytest.mark.parametrize(
    ("file", "rate"),
    [
        (Pprof("cpu/microseconds").sample("a", 30_000), 17),
        (Pprof("cpu-time/nanoseconds").sample("a", 30_000_000), ""),
        (Pprof("samples/count").period("cpu/milliseconds", 10).sample("a", 3), 17),
        (Pprof("cpu/samples").period("cpu/nanoseconds", 10_000_000).sample("a", 3), ""),
        (Pprof("samples/count").sample("a", 6), 200),
    ],
)
def test_cpu_is_in_nanoseconds_whatever_it_is_called(sink, app, file, rate):
    ingest(sink, file.encode(), name=app, sampleRate=rate)
    assert totals(sink, app)["cpu"] == (30_000_000, "ns", "sum")


def test_go_sdk(sink, app):
    """Two processes with the same labels, for two intervals. As from the SDK, no file has a duration."""
    for session, start in [(1, T), (2, T), (1, T + 15), (2, T + 15)]:
        params = {"name": f"{app}{{__session_id__={session}}}", "from_": start, "until": start + 15}
        heap = Pprof(HEAP, start + 15).sample("a", 1, 100, 2, 1000 + 100 * (start > T))
        ingest(sink, go_form(heap.encode(), {"alloc_space": {"units": "bytes"}}), FORM, **params)
        for kind in ("mutex", "block"):
            config = {"contentions": {"display-name": f"{kind}_count"}}
            ingest(sink, go_form(Pprof(LOCKS, start).sample("sync.f", 1, 7).encode(), config), FORM, **params)
        config = {"sockets": {"aggregation": "average"}}
        ingest(sink, go_form(Pprof("sockets/count").sample("a", 3).encode(), config), FORM, **params)
    assert totals(sink, app) == {
        "alloc_objects": (4, "count", "sum"),
        "alloc_space": (400, "bytes", "sum"),
        "inuse_objects": (4, "count", "average"),
        "inuse_space": (2100, "bytes", "average"),
        "mutex_contentions": (4, "count", "sum"),
        "mutex_delay": (28, "ns", "sum"),
        "block_contentions": (4, "count", "sum"),
        "block_delay": (28, "ns", "sum"),
        "sockets": (6, "count", "average"),
    }
    assert labels_of(sink, app) == {}


def test_only_a_heap_that_is_stored_as_a_running_total_is_warned_of(tmp_path, capfd):
    heap = Pprof(HEAP, T).sample("a", 1, 100, 2, 1000).encode()
    with Server(tmp_path / "emberline.db") as server:
        ingest(server, go_form(heap, {"alloc_space": {"units": "bytes"}}), FORM, name="differences")
        ingest(server, go_form(heap, {"alloc_space": {"cumulative": True}}), FORM, name="totals")
    (warning,) = capfd.readouterr().err.splitlines()
    assert "warning for totals: alloc_objects, alloc_space: counted since" in warning


@pytest.mark.parametrize("config", [None, {"alloc_space": {"cumulative": True}}])
def test_running_totals_are_not_summed(sink, app, config):
    for start, allocated in [(T, 100), (T + 10, 150)]:
        file = Pprof(HEAP, start).sample("a", 1, allocated, 1, 1).encode()
        body = go_form(file, config) if config else form(profile=file)
        ingest(sink, body, FORM, name=app, from_=start, until=start + 10, aggregationType="sum")
    assert totals(sink, app)["alloc_space"] == (150, "bytes", "latest")


@pytest.mark.parametrize(
    ("labels", "headers", "duration_s", "want"),
    [
        ({}, {}, 0, (150, "ns", "latest")),
        ({}, {}, 10, (250, "ns", "sum")),
        ({"__delta__": "false"}, {}, 0, (250, "ns", "sum")),
        ({"__delta__": "true"}, {"X-Alloy-Id": "1"}, 10, (150, "ns", "latest")),
        ({}, {"X-Alloy-Id": "1"}, 0, (250, "ns", "sum")),
    ],
)
def test_pushed_differences_and_running_totals(sink, app, labels, headers, duration_s, want):
    for start, delay in [(T, 100), (T + 10, 150)]:
        file = Pprof(LOCKS, start, duration_s).sample("a", 1, delay).encode()
        names = [{"service_name": app, "__name__": name} for name in ("mutex", "block")]
        push(sink, *[series(name | labels, file) for name in names], headers=headers)
    found = totals(sink, app)
    assert (found["mutex_delay"], found["block_delay"], len(found)) == (want, want, 4)


def test_cpu_time_is_never_a_running_total(sink, app):
    push(sink, series({"service_name": app, "__delta__": "true"}, cpu(1), cpu(2, T + 10)))
    assert totals(sink, app) == {"cpu": (3, "ns", "sum")}


def test_a_profile_name_keeps_its_metrics_apart(sink, app):
    files = {
        "process_cpu": Pprof("samples/count time/nanoseconds").sample("a", 1, 2),
        "fgprof": Pprof("samples/count time/nanoseconds").sample("a", 3, 4),
        "offcpu": Pprof("offcpu/nanoseconds").sample("a", 5),
    }
    request = push_request(
        *[series({"service_name": app, "__name__": k}, v.encode()) for k, v in files.items()]
    )
    post(sink, PUSH, gzip.compress(request), PROTO | GZIP)
    found = {metric: total for metric, (total, _, _) in totals(sink, app).items()}
    assert found == {"samples": 1, "cpu": 2, "fgprof_samples": 3, "fgprof_time": 4, "offcpu": 5}


def test_the_time_of_a_garbage_collector_is_not_added_to_cpu(sink, app):
    """The .NET SDK sends both with the same sample types."""
    for name, ns in [("process_cpu", 900), ("gc", 200)]:
        file = Pprof("cpu/nanoseconds cpu_samples/count", T, 10).sample(name, ns, ns // 100)
        push(sink, series({"service_name": app, "__name__": name}, file.encode()))
    found = {metric: total for metric, (total, _, _) in totals(sink, app).items()}
    assert found == {"cpu": 900, "cpu_samples": 9, "gc_cpu": 200, "gc_cpu_samples": 2}
    gc = "gc:cpu:nanoseconds:cpu:nanoseconds"
    assert gc in [row.id for row in call(sink, "ProfileTypes").types]
    selector = f'{{service_name="{app}"}}'
    assert call(sink, "SelectMergeStacktraces", type_id=gc, selector=selector).graph.total == 200


def test_a_restart_takes_nothing_from_what_was_counted(sink, app):
    """Alloy goes on subtracting the old process's counts, but not its live heap."""
    labels = {"service_name": app, "__delta__": "false"}
    before = Pprof(HEAP, T, 10).sample("main;load", 5, 500, 4, 400)
    after = Pprof(HEAP, T + 10, 10).sample("main;load", -90, -9000, 2, 200).sample("main;load", 1, 64, 0, 0)
    after.sample("main;start", 3, 30, 0, 0)
    waits = Pprof(LOCKS, T + 10, 10).sample("main;lock", -7, -700).sample("main;flush", 1, 50)
    push(
        sink,
        series(labels | {"__name__": "memory"}, before.encode(), after.encode()),
        series(labels | {"__name__": "mutex"}, waits.encode()),
    )
    assert sink.folded(app, "alloc_space") == {"main;load": 564, "main;start": 30}
    assert sink.folded(app, "mutex_delay") == {"main;flush": 50}
    assert sink.folded(app, "inuse_space") == {"main;load": 300}
    [line] = sink.get("timeline", service=app, metric="alloc_space", step="10s")["series"]
    assert [value for _, value in line["points"]] == [500, 94]


def test_label_values_as_long_as_pyroscope_takes(sink, app):
    first, second = "x" * 2047 + "1", "x" * 2047 + "2"
    push(sink, series({"service_name": app, "command": first}, cpu(1)))
    ingest(sink, cpu(2), name=f"{app}{{command={second}}}")
    assert labels_of(sink, app) == {"command": [first, second]}
    assert sink.folded(app, "cpu", match=f"command={second}") == {"main;work": 2}


def test_retries_count_once_and_look_alikes_twice(sink, app):
    timeless = Pprof("cpu/nanoseconds").sample("by_id", 1).encode()
    for _ in range(2):
        for other in (1, 2):
            ingest(sink, b"by_from 1\n", name=app, from_=T + other, sampleRate=10**9)
            ingest(
                sink, b"by_session 1\n", name=f"{app}{{__session_id__={other}}}", from_=T, sampleRate=10**9
            )
            push(sink, series({"service_name": app}, timeless, id=str(other)))
            push(sink, series({"service_name": app, "pod": str(other)}, gzip.compress(cpu(1))))
        ingest(sink, b"no_time 1\n", name=app, sampleRate=10**9)
    assert sink.folded(app, "cpu") == dict.fromkeys(
        ["by_from", "by_session", "by_id", "main;work", "no_time"], 2
    )


def test_a_push_says_what_it_did_not_store(sink, app):
    clash = Pprof("samples/count cpu/bytes").sample("a", 1, 1).encode()
    good = series({"service_name": app}, cpu(1), cpu()[:-3], clash, cpu(2))
    for _ in range(2):
        error = refused(push, sink, good, series({}, cpu()))
        assert error.code == "invalid_argument"
        assert error.message.startswith(f"2 of the 5 profiles are stored. Profile 2: service {app}: pprof: ")
        assert f"Profile 3: {app} has the metric cpu in ns, not bytes" in error.message
        assert error.message.endswith("Profile 5: its series has no label service_name")
    assert sink.folded(app, "cpu") == {"main;work": 3}


@pytest.mark.sqlite
def test_only_what_is_durable_is_acknowledged(server):
    push(server, series({"service_name": "s"}, cpu(1)))
    unlimited = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    log_size = Path(f"{server.db}-wal").stat().st_size
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (log_size, unlimited[1]))
    assert refused(ingest, server, cpu(2), name="s").status >= 500
    error = refused(push, server, series({"service_name": "s"}, b"junk", cpu(4)))
    assert error.code in ("internal", "unavailable")

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, unlimited)
    ingest(server, cpu(2), name="s")
    push(server, series({"service_name": "s"}, cpu(4)))
    server.kill()
    server.start()
    assert server.folded("s", "cpu") == {"main;work": 7}


def test_an_idle_sdk_sends_nothing(idle_server):
    ingest(idle_server, form(profile=b""), FORM, name="s")
    ingest(idle_server, b"", name="s", spyName="pyspy")
    push(idle_server)
    assert idle_server.get("services")["services"] == []


def pushed(*files, **labels):
    return push_request(series({"service_name": "s"} | labels, *files))


INGEST = "/ingest?name=s"
BAD = {
    "no name": ("/ingest", b"a 1\n", {}, 400, "is not like shop"),
    "open brace": (INGEST + "{a=b", b"a 1\n", {}, 400, "is not like shop"),
    "comma in a value": (INGEST + "{a=b,c}", b"a 1\n", {}, 400, "cannot hold a comma"),
    "long value": (INGEST + "{a=" + "x" * 2049 + "}", b"a 1\n", {}, 400, "limit of 2048 bytes"),
    "time": (INGEST + "&from=noon", b"a 1\n", {}, 400, "from: "),
    "far future": (INGEST + "&from=99999999999", b"a 1\n", {}, 400, "2262"),
    "rate": (INGEST + "&sampleRate=-1", b"a 1\n", {}, 400, "sampleRate"),
    "empty": (INGEST, b"", {}, 400, "the body is empty"),
    "bad line": (INGEST, b"a 1\nb\n", {}, 400, "line 2"),
    "jfr form": (INGEST + "&format=jfr", form(jfr=b"x", labels=b"y"), FORM, 400, "does not read JFR"),
    "jfr file": (INGEST, gzip.compress(b"FLR\0\0\2"), {}, 400, "a JFR recording"),
    "trie": (INGEST + "&format=trie", b"a 1\n", {}, 400, 'the format "trie"'),
    "not pprof": (INGEST + "&format=pprof", b"a 1\n", {}, 400, "not a pprof file"),
    "previous": (INGEST, form(profile=cpu(), prev_profile=cpu()), FORM, 400, "prev_profile"),
    "no profile": (INGEST, form(file=cpu()), FORM, 400, 'no part called "profile"'),
    "two profiles": (INGEST, form(profile=cpu(), a=cpu()).replace(b'"a"', b'"profile"'), FORM, 400, "twice"),
    "no boundary": (INGEST, form(profile=cpu()), {"Content-Type": "multipart/form-data"}, 400, "boundary"),
    "config": (INGEST, form(profile=cpu(), sample_type_config=b"[1"), FORM, 400, "not a JSON object"),
    "long config": (INGEST, form(profile=cpu(), sample_type_config=b" " * 65537), FORM, 413, "65536 bytes"),
    "encoding": (INGEST, cpu(), {"Content-Encoding": "br"}, 415, "use gzip"),
    "not gzip": (INGEST, cpu(), GZIP, 400, "gzip"),
    "foreign host": (INGEST, cpu(), {"Host": "example.com"}, 403, "listens on loopback"),
    "json": (PUSH, b"{}", {"Content-Type": "application/json"}, 415, "application/proto"),
    "cut push": (PUSH, pushed(cpu())[:-1], PROTO, 400, "not a well-formed PushRequest"),
    "pushed text": (PUSH, pushed(b"a 1\n"), PROTO, 400, "not a pprof file"),
    "many profiles": (PUSH, pushed(*[b""] * 10_001), PROTO, 413, "limit of 10000"),
    "many labels": (PUSH, pushed(cpu(), **{f"k{n}": "v" for n in range(65)}), PROTO, 400, "limit of 64"),
}


@pytest.mark.parametrize("case", BAD)
def test_refusals(idle_server, case):
    *request, status, words = BAD[case]
    error = refused(post, idle_server, *request)
    code = {403: "permission_denied", 415: "unimplemented"}.get(status, "invalid_argument")
    assert (error.status, error.code) == (status, code)
    assert words in error.message
    assert idle_server.get("services")["services"] == []


def test_the_files_of_a_push_share_the_limit_on_expanding(idle_server):
    zeros = gzip.compress(bytes(1 << 20)) * 130
    error = refused(post, idle_server, PUSH, pushed(*[zeros[:-1]] * 4, cpu()), PROTO)
    assert "Profile 4: service s: the gzip data is cut short" in error.message
    assert error.message.endswith(
        "Profile 5: service s: the request's profiles expand to more than the limit of 512 MiB"
    )


def test_a_form_cut_anywhere_is_refused(idle_server):
    """Without its last part, a difference would pass for a running total."""
    body = form(profile=b"a 1\n", sample_type_config=b"{}").removesuffix(b"\r\n")
    for size in range(1, len(body)):
        assert refused(ingest, idle_server, body[:size], FORM, name="s").status == 400, body[:size]
