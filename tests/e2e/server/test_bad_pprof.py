"""A pprof or gperftools file that is wrong gets a 4xx that says where, and stores nothing."""

import gzip
import re

import pytest

from harness.gperftools import cpu_profile
from harness.pprof import Pprof, field, message


def whole():
    return (
        Pprof("samples/count cpu/nanoseconds")
        .sample("main;a|b", 1, 10, labels={"k": "v"})
        .sample("main", 2, 20)
    )


def with_field(number, value):
    profile = whole()
    profile.fields.append(field(number, value))
    return profile


def deep(places, lines):
    profile = Pprof("cpu/nanoseconds")
    return profile.sample([profile.location(*["f"] * lines)] * places, 1)


def one_long_name_on_many_lines():
    profile = Pprof("cpu/nanoseconds")
    profile.fields.append(field(5, message(1, profile.string("n" * 2**20))))
    profile.fields += [field(4, message(line, 0, 0, message(1, line))) for line in range(1, 1100)]
    return profile.sample(range(1, 1100), 1)


BREAKAGES = [
    (one_long_name_on_many_lines, "more memory than the limit"),
    (lambda: whole().sample([77], 1, 1), r"sample at offset \d+: it refers to the location 77"),
    (lambda: whole().sample("main", 1), r"sample at offset \d+: it has 1 values for 2 sample types"),
    (lambda: whole().sample("main", 1, 2, 3), "it has 3 values for 2"),
    (lambda: with_field(2, b"\x0a\x05\x01"), r"sample at offset \d+: it is not well-formed"),
    (lambda: with_field(2, field(3, message(500, 1))), "string 500 of"),
    (lambda: with_field(4, message(9, 0, 0, message(55))), r"location at offset \d+: .* function 55"),
    (lambda: with_field(4, message(1)), "its id, 1, is also another's"),
    (lambda: with_field(5, message(9, 500)), r"function at offset \d+: it refers to string 500"),
    (lambda: with_field(3, message(1, 0, 0, 0, 500)), r"mapping at offset \d+: it refers to string 500"),
    (lambda: with_field(6, b"first"), "the first string, at offset \\d+, is not the empty one"),
    (lambda: with_field(9, b"noon"), r"field at offset \d+ has the wrong type"),
    (lambda: Pprof("cpu/ns cpu/ms").sample("main", 1, 1), 'two sample types are called "cpu"'),
    (lambda: Pprof(" ".join(f"m{i}/count" for i in range(65))), "sample types than the limit of 64"),
    (lambda: Pprof("x" * 256 + "/count").sample("main", 1), "limit of 255 bytes"),
    (lambda: Pprof("cpu/seconds").sample("main", 2**62), r"2\^64 ns or more"),
    (lambda: whole().sample("main", 1, 1, labels={f"k{i}": "v" for i in range(65)}), "labels than the limit"),
    (lambda: whole().sample("n" * (2**20 + 1), 1, 1), "name is longer than the limit"),
    (lambda: deep(16_385, 1), "deeper than the limit of 16384"),
    (lambda: deep(200, 100), "deeper than the limit of 16384"),
]


@pytest.mark.parametrize(("make", "cause"), BREAKAGES, ids=[cause for _, cause in BREAKAGES])
def test_breakage(refused, make, cause):
    error = refused(make().encode(), service="s")
    assert re.search(f"^pprof: .*{cause}", error.message), error.message


@pytest.mark.parametrize(
    ("body", "least"),
    [
        (whole().encode(), 4),
        (gzip.compress(whole().encode()), 3),
        (cpu_profile(10_000, [(3, [0x1000, 0x2000])]), 24),
    ],
    ids=["pprof", "gzip", "gperftools"],
)
def test_every_cut_is_refused(refused, body, least):
    """Fewer than `least` bytes do not show which format it is."""
    for size in range(1, len(body)):
        message = refused(body[:size], service="s").message
        assert size < least or "cut short" in message, (size, message)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (cpu_profile(10_000, [(1, [1] * 16_385)]), "stack at offset 40 is deeper than the limit"),
        (cpu_profile(2**40, [(2**40, [1])]), "samples at offset 40 come to 2^64 ns"),
    ],
    ids=["depth", "time"],
)
def test_gperftools_limits(refused, body, cause):
    assert cause in refused(body, service="s").message


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"metric": "one"}, "a name for each of the file's 2 sample types"),
        ({"unit": "ms"}, "no use for unit="),
        ({"rate": 100}, "rate= is for a file that only counts samples"),
        ({"binary": "app"}, "binary:"),
    ],
)
def test_parameters_that_do_not_fit(refused, params, cause):
    assert cause in refused(whole().encode(), service="s", **params).message


def test_several_profiles_in_one_file(refused):
    first, second = whole().encode(), Pprof("inuse_space/bytes", id_step=7).sample("other", 1).encode()
    legacy = cpu_profile(1000, [(1, [0x1100])], "1000-2000 r-xp 0 8:1 5 /app\n")
    for body in [
        first + first,
        first + second,
        gzip.compress(second) + gzip.compress(first) + gzip.compress(first),
        legacy + legacy,
    ]:
        assert "holds several profiles" in refused(body, service="s").message
