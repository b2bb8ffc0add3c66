"""Folded stacks, as people have them."""

import random
import re
from collections import Counter
from decimal import Decimal

import pytest

CLEAN = "main;parse 3\nmain;größe<int, char> (x.cc:1) 4\nmain 1\nmain;parse 2\n"
SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "concatenated with boms": "\ufeff" + CLEAN.replace("\nmain 1", "\n\ufeffmain 1"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\t\n"),
    "tabs": CLEAN.replace(" 3", "\t3").replace(" 4", " \t 4"),
    "padding": "  " + CLEAN.replace("\n", " \t\n  ").replace(";", " ; "),
    "stray semicolons": CLEAN.replace("main;parse", ";main;;parse;"),
    "comments": "# interval: 100\n#\n#title\n" + CLEAN + "# duration: 25",
    "floats": CLEAN.replace(" 3", " 3.000").replace(" 4", " 0.4e1").replace(" 2", " 2."),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_folded_as_people_save_it(server, text):
    assert server.post(text.encode(), service="s")["warnings"] == []
    assert server.folded("s", "samples") == {"main;parse": 5, "main;größe<int, char> (x.cc:1)": 4, "main": 1}


def test_folded_names_that_look_like_something_else(server):
    server.post(b"#<Class:A>;other 1\nworker 7 2\n 4\n42 8\n", service="s")
    assert server.folded("s", "samples") == {"#<Class:A>;other": 1, "worker 7": 2, "[unknown]": 4, "42": 8}


@pytest.mark.parametrize(
    "names",
    [
        ["node", "digest::<[u8; 32]>", "leaf"],
        ["<[[u8; 4]; N] as Hash>::hash", "f<[u8;32]>"],
        ["main.f[go.shape.struct { a int; b []int }]", "type:.eq.struct { a int; b int }"],
        ["cut off [u8", "0x1f", "g<[u8]>"],
        ["[B", "main", "g<[u8; 2]>", "odd]"],
    ],
)
def test_a_semicolon_in_brackets_is_part_of_the_name(server, names):
    server.post(f"{';'.join(names)} 70".encode(), service="s")
    assert server.get("flamegraph")["functions"]["name"] == names
    # Other tools would split it, so an export has a colon.
    server.post(server.text("export").encode(), service="again")
    again = server.get("flamegraph", service="again")
    assert (again["functions"]["name"], again["total"]) == ([name.replace(";", ":") for name in names], 70)


def test_decimal_weights_add_exactly_across_uploads(server):
    for text in (b"a 2\n", b"a 0.1\nb 1e-5\n", b"a 0.2\n"):
        server.post(text, service="s", from_=100)
    assert server.text("export", service="s") == "a 2.3\nb 0.00001\n"
    assert '"points":[[100000,2.30001]]' in server.text("timeline", service="s")


def test_a_root_that_looks_like_a_comment_survives_an_export(server):
    server.post(b";# c;d 7\n;# 1\n", service="first")
    server.post(server.text("export", service="first").encode(), service="second")
    assert server.get("top", service="second")["total"] == 8


def test_other_lists_of_numbers(server, refusal):
    assert "Prometheus" in refusal(server.post, b"# HELP up Is it?\nup 1\n", service="s").message
    counters = "".join(f"nr_pages_{i} {i}\n" for i in range(30))
    assert "is the file a profile?" in server.post(counters.encode(), service="s")["warnings"][0]


def test_the_name_of_a_gauge_is_enough(server):
    server.post(b"main 7\n", service="s", metric="inuse_space", unit="bytes")
    assert server.get("top")["aggregation"] == "average"


def test_rounding_is_reported(server):
    receipt = server.post(b"a 1\nb 0.30000000000000004\n", service="s")
    assert receipt["warnings"] == ["weights were rounded to 9 decimal places, first on line 2"]
    assert server.text("export", service="s") == "a 1\nb 0.3\n"


def test_hints_say_what_the_numbers_are(server):
    cases = [
        ({}, "samples", "count", "a 3\nb 0.5\n"),
        ({"unit": "samples", "metric": "hits"}, "hits", "count", "a 3\nb 0.5\n"),
        ({"rate": 100}, "cpu", "ns", "a 30000000\nb 5000000\n"),
        ({"rate": 99, "metric": "wall"}, "wall", "ns", "a 30303030.3\nb 5050505.1\n"),
        ({"rate": 0.5}, "cpu", "ns", "a 6000000000\nb 1000000000\n"),
        ({"unit": "\u00b5s"}, "time", "ns", "a 3000\nb 500\n"),
        ({"unit": "Milliseconds", "metric": "cpu"}, "cpu", "ns", "a 3000000\nb 500000\n"),
        ({"unit": "KiB"}, "bytes", "bytes", "a 3072\nb 512\n"),
        ({"unit": "joules"}, "joules", "joules", "a 3\nb 0.5\n"),
    ]
    for service, (hints, name, unit, export) in enumerate(cases):
        assert server.post(b"a 3\nb 0.5\n", service=service, **hints)["warnings"] == []
        top = server.get("top", service=service)
        assert (top["metric"], top["unit"], server.text("export", service=service)) == (name, unit, export)


def test_a_gauge_averages(server):
    for start, text in ((100, b"a 10\n"), (110, b"a 30\n")):
        server.post(text, service="s", unit="bytes", aggregation="average", from_=start, until=start + 10)
    assert server.folded("s", "bytes") == {"a": 20}


def test_hints_that_do_not_fit(server, refusal):
    assert "give only one" in refusal(server.post, b"a 1\n", service="s", rate=99, unit="ms").message
    assert "2^80" in refusal(server.post, b"a 1e19\n", service="s", rate="0.000000001").message
    assert "give rate= or unit=" in server.post(b"a 1\n", service="s", metric="cpu")["warnings"][0]


def test_random_stacks_come_back(server):
    rng = random.Random(1)
    names = ["a", "ab", "b c", "größe", "f(int, char)", "[x]", "#y", "9", "n" * 70_000]
    for service in range(20):
        paths, text = Counter(), "first;line 0\n"
        for _ in range(rng.randint(1, 40)):
            path = ";".join(rng.choices(names, [20] * 8 + [1], k=rng.randint(1, 5)))
            weight = rng.randint(1, 2 ** rng.randint(1, 63))
            paths[path] += weight
            text += path + rng.choice([" ", "\t", "  "]) + str(weight) + rng.choice(["\n", "\r\n", " \n\n"])
        server.post(text.encode(), service=service)
        assert server.folded(service, "samples") == paths


def test_corpus(server, refusal, corpus):
    files = sorted((corpus / "folded").glob("*.folded"))
    assert files

    def parse(text):
        paths = Counter()
        for line in text.splitlines():
            if line.strip() and not line.startswith("# "):
                stack, weight = re.sub(r"\.(isra|part|constprop)\.\d+", "", line).rsplit(maxsplit=1)
                paths[tuple(name.strip() for name in stack.split(";") if name.strip())] += Decimal(weight)
        return +paths

    for file in files:
        if file.stem == "differential":
            assert "two-column diff" in refusal(server.post, file.read_bytes(), service="diff").message
        else:
            server.post(file.read_bytes(), service=file.stem)
            assert parse(server.text("export", service=file.stem)) == parse(file.read_text()), file
