"""Real pprof and gperftools files, against their published totals and `go tool pprof`."""

import csv
import re
from collections import Counter

import pytest

from harness.pprof import go_pprof, go_top
from harness.server import Server

GO_UNITS = {"nanoseconds": "ns", "bytes": "B"}


@pytest.fixture(scope="module")
def files(corpus):
    """{path: (whether pprof opens it, [(sample type, unit, total)])}"""
    with (corpus / "pprof/TOTALS.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert {row["file"] for row in rows} == {path.name for path in corpus.glob("pprof/*.p*")}
    return {
        corpus / "pprof" / row["file"]: (
            row["go_tool_pprof"] == "opens",
            re.findall(r"(\S*)/(\w*)=(\d+)", row["totals"]),
        )
        for row in rows
    }


@pytest.fixture(scope="module")
def stored(files, tmp_path_factory):
    """A server with each file as a service of its own."""
    with Server(tmp_path_factory.mktemp("corpus") / "emberline.db") as server:
        for path in files:
            server.post(path.read_bytes(), service=path.name)
        yield server


def functions(server, service, metric, **params):
    top = server.get("top", service=service, metric=metric, limit=10**6, **params)
    return {row["name"]: (row["self"], row["total"]) for row in top["functions"]}


def is_unnamed(name):
    """pprof puts such code under its file's name, as in [libc.so.6]. Here each address stands alone."""
    return re.fullmatch(r"<unknown>|\[.*\]|(.*\+)?0x[0-9a-f]+", name)


def as_shown_here(name):
    return re.sub(r"(\.(part|isra|constprop|cold)(\.\d+)?)+$", "", name).replace("\t", r"\x09")


def test_totals(files, stored):
    for path, (_, columns) in files.items():
        assert columns
        for name, _, total in columns:
            top = stored.get("top", service=path.name, metric=name or "samples", limit=1)
            assert top["total"] == int(total), (path.name, name)


@pytest.mark.extra_tools
def test_named_functions(files, stored):
    compared = 0
    for path, (opens, columns) in files.items():
        for column, (name, unit, total) in enumerate(columns if opens else []):
            if total == "0":
                continue
            theirs = go_top(path, column, GO_UNITS.get(unit, "count"))
            ours = functions(stored, path.name, name or "samples")
            named = {as_shown_here(name): row for name, row in theirs.items() if not is_unnamed(name)}
            assert {name: row for name, row in ours.items() if not is_unnamed(name)} == named, path.name
            compared += len(named)
    assert compared > 10_000


@pytest.mark.extra_tools
@pytest.mark.parametrize(
    "name", ["cpp-gperftools-legacy.prof", "cpp-unsymbolized.pb.gz", "go-cpu-unsymbolized.pb.gz"]
)
def test_bare_addresses(corpus, stored, name):
    """The programs are not position-independent, so pprof's addresses are theirs as linked."""
    path = corpus / "pprof" / name
    theirs = go_top(path, "cpu", "ns", "-addresses")
    ours = functions(stored, name, "cpu")
    program = max(ours, key=lambda name: ours[name]).split("+")[0]
    assert {int(name.split("+")[1], 16): row for name, row in ours.items() if name.startswith(program)} == {
        int(name.split()[0], 16): row for name, row in theirs.items() if name.endswith(f"[{program}]")
    }

    by_file = Counter()
    for function, (flat, _) in ours.items():
        by_file[f"[{function.split('+')[0]}]"] += flat
    assert by_file == Counter({file: flat for file, (flat, _) in go_top(path, "cpu", "ns").items()})


@pytest.mark.extra_tools
def test_source_lines(corpus, stored):
    name, function = "go-cpu-compiler.pb.gz", "runtime.mallocgc"
    theirs = go_top(corpus / "pprof" / name, "samples", "count", "-lines")
    lines = stored.get("function", service=name, metric="samples", name=function)["lines"]
    assert len(lines) > 5
    assert {f"{function} {row['file']}:{row['line']}": (row["self"], row["total"]) for row in lines} == {
        place: row for place, row in theirs.items() if place.startswith(f"{function} ")
    }


@pytest.mark.extra_tools
@pytest.mark.parametrize(
    ("name", "metric", "key"),
    [
        ("go-cpu-span-labels.pb.gz", "samples", "function"),
        ("ebpf-go-threads.pb.gz", "samples", "thread_name"),
        ("go-goroutine.pb.gz", "goroutine", "foo"),
    ],
)
def test_labels(corpus, stored, name, metric, key):
    tags = go_pprof("-tags", f"-sample_index={metric}", f"-tagshow=^{key}$", corpus / "pprof" / name)
    theirs = {value: float(count) for count, value in re.findall(r"([\d.]+) \( *[\d.]+%\): (.*)", tags)}
    assert theirs
    assert {
        value: stored.get("top", service=name, metric=metric, match=f'{key}="{value}"')["total"]
        for value in stored.get(f"labels/{key}", service=name)["values"]
    } == theirs


def test_mutex_and_block_profiles_of_one_process_stay_apart(corpus, server):
    for name in ["go-mutex.pb.gz", "go-block.pb.gz"] * 2:
        server.post((corpus / "pprof" / name).read_bytes(), service="s")
    assert server.get("top", metric="contentions", match="profile=mutex")["total"] == 21
    assert server.get("top", metric="contentions", match="profile=block")["total"] == 43


def test_a_raw_heap_profile_is_not_summed_over_time(corpus, server):
    for minute in range(3):
        body = (corpus / "pprof/go-heap-plain.pb").read_bytes()
        receipt = server.post(body, service="s", from_=1_700_000_000 + 60 * minute)
        assert "counted since the process started" in receipt["warnings"][0]
    assert server.get("top", metric="alloc_space")["total"] == 13_434_386_318
    assert server.get("top", metric="inuse_space")["total"] == 1_602_645_059
