"""The output of perf script."""

import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness.perf_script import random_script

CLEAN = """\
größe 1 100 [001] 50.000000:    1000 cpu-clock:pppH: \n\
\t            114f inner+0x16 (inlined)
\t            114f λ::hot+0x16 (/bin/app)
\t           2724a [unknown] (/lib/libc.so.6)

größe 1 100 [001] 52.500000:    3000 cpu-clock:pppH: \n\
\tffffffff816fc4db [unknown] ([kernel.kallsyms])
\t               0 [unknown] ([unknown])

"""
SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "no blank lines": CLEAN.replace("\n\n", "\n").rstrip(),
    "trailing spaces": CLEAN.replace("\n", " \t\n"),
    "no trailing spaces": CLEAN.replace(" \n", "\n"),
    "tabs": CLEAN.replace("größe 1", "@").replace(" ", "\t").replace("@", "größe 1"),
    "no tabs": CLEAN.expandtabs(),
    "indented": "    " + CLEAN.replace("\n", "\n    "),
    "no indent": re.sub(r"(?m)^\s+", "", CLEAN),
    "no tab before the address": CLEAN.replace("\n\t", "\n"),
    "comments": "# ========\n# cmdline : perf record -F 99\n#\n" + CLEAN.replace("\n\t", "\n#note\n\t"),
    "other records": "app 1 0.000000: PERF_RECORD_COMM: app:1/1\nPERF_RECORD_FINISHED_ROUND\n" + CLEAN,
}


def test_as_people_save_it(server):
    for service, text in SAVED_AS.items():
        assert server.post(text.encode(), service=service)["warnings"] == []
        assert server.folded(service, "cpu-clock") == {
            "größe 1;[libc.so.6];λ::hot;inner": 1000,
            "größe 1;[unknown];[kernel.kallsyms]": 3000,
        }, service
    assert {service["process_ns"] for service in server.get("services")["services"]} == {2_500_000_000}


def metrics(server, service):
    found = server.get("services", service=service)["services"][0]["metrics"]
    return {metric["name"]: metric["unit"] for metric in found}


@pytest.mark.parametrize("thread", ["# x", "|1 pipe"])
def test_a_thread_whose_name_looks_like_something_else(server, thread):
    server.post((CLEAN + CLEAN.replace("größe 1", thread)).encode(), service="s")
    stacks = server.folded("s", "cpu-clock")
    assert sorted(stacks.values()) == [1000, 1000, 3000, 3000]


def test_each_event_is_a_metric(server):
    text = """\
 t 1 1.0: 7 task-clock/period=7/u:            114f f (/a)
 t 1 1.0: 8 cpu_core/cycles/P:             114f f (/a)
 pool 2 gc: x 1 1.0: 9 instructions:u:             114f f (/a)
 t 1 1.0: 10 instructions:             114f f (/a)
 t 1 1.0: cache-misses:             114f f (/a)
 t 1 1.0: 2 page-faults:     7f0000001000 [unknown] (//anon)             114f f (/a)
 t 1 [001] 1.0: sched:sched_switch: prev_comm=t prev_pid=1 ==> next_comm=swapper/1 next_prio=120
 t 1 [001] 1.0: sched:sched_switch: prev_comm=t prev_pid=1 next_prio=120 ffffffff823e9b3e schedule ([kernel])
"""
    server.post(text.encode(), service="s")
    found = {name: (unit, server.folded("s", name)) for name, unit in metrics(server, "s").items()}
    assert found == {
        "task-clock": ("ns", {"t;f": 7}),
        "cpu_core/cycles/": ("count", {"t;f": 8}),
        "instructions:u": ("count", {"pool 2 gc: x;f": 9}),
        "instructions": ("count", {"t;f": 10}),
        "cache-misses": ("samples", {"t;f": 1}),
        "page-faults": ("count", {"t;f": 2}),
        "sched:sched_switch": ("count", {"t": 1, "t;schedule": 1}),
    }


def test_hints_and_warnings(server):
    server.post(CLEAN.encode(), service="s", metric="cpu")
    receipt = server.post(b"t 1 cycles:\n\t1 f\n\nt 1 2.0: PERF_RECORD_LOST lost 4\n", service="s", rate=100)
    assert "lost samples" in receipt["warnings"][0]
    assert (metrics(server, "s"), server.get("top")["total"]) == ({"cpu": "ns"}, 10_004_000)


def test_source_lines(server):
    text = "t 1 1.0: 5 cycles:\n\t1 f\n  a.c:3 (inlined)\n\t1 main (/a)\n  ??:0\n insn: 48 01\n|3   x++;\n"
    server.post((text + text.replace(":3", ":4")).encode(), service="s")
    assert server.folded("s", "cycles") == {"t;main;f": 10}
    lines = server.get("function", name="f")["lines"]
    assert [(row["file"], row["line"], row["self"]) for row in lines] == [("a.c", 3, 5), ("a.c", 4, 5)]


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("t 1 cycles:\n4011a0 f\n401020 main\n", "t;main;f"),
        ("t 1 cycles:\n4011a0 f (/a)\nf.c:3\n401020 main (/a)\n??:0\n", "t;main;f"),
        ("t 1 1.0: cycles:\n4011a0 rule 7 body: (/tmp/perf-1.map)\n", "t;rule 7 body:"),
    ],
)
def test_other_frames_with_no_indent(server, text, path):
    server.post(text.encode(), service="s")
    assert server.folded("s", "cycles") == {path: 1}


def test_folded_text_that_resembles_it(server):
    server.post(b"job 12 failed: a;b 3\nt 1 2.5: x: y;z 4\n", service="s")
    assert server.folded("s", "samples") == {"job 12 failed: a;b": 3, "t 1 2.5: x: y;z": 4}


def test_random_scripts_come_back(server):
    for seed in range(60):
        text, expected = random_script(random.Random(seed))
        server.post(text.encode(), service=seed)
        assert {name: server.folded(seed, name) for name in expected} == expected, text


BAD = [
    (CLEAN[:-8], {}, "line 8: the file is cut short"),
    ("t 1 cycles:\n\t1 f (/a)\n\t2 g(int)", {}, "line 3: the file is cut short"),
    (CLEAN + "größe 1 100 [0", {}, "line 10: the file is cut short"),
    (CLEAN + "Processed 10 events and lost 2 chunks!\n", {}, 'line 10: "Processed 10'),
    (CLEAN + "10 events were lost\n", {}, 'line 10: "10 events'),
    ("\t            114f f (/a)\n", {}, "include comm, tid and event"),
    (CLEAN + "t 1 cpu-clock:pppH:\n", {}, "some do not"),
    ("t 1 \\x01:\nt 1 \x01:\n", {}, "not the name of an event"),
    (CLEAN, {"rate": 99}, "leave rate= out"),
    (CLEAN, {"unit": "ms"}, "no use for unit="),
    (CLEAN + "t 1 cycles:\n", {"metric": "cpu"}, "cycles is a second"),
    ("t 1 cycles:\n" + "\t1 f\n" * 16_384, {}, "limit of 16384 frames"),
    ("".join(f"t 1 e{i}:\n" for i in range(65)), {}, "more metrics than the limit"),
]


@pytest.mark.parametrize(("text", "hints", "cause"), BAD, ids=[cause for *_, cause in BAD])
def test_bad_script(refused, text, hints, cause):
    assert cause in refused(text.encode(), service="s", **hints).message


def test_at_the_limits(server):
    server.post(("t 1 cycles:\n" + f"\t1 {'n' * 100_000}\n" + "\t1 f\n" * 16_382).encode(), service="s")
    assert server.folded("s", "cycles") == {"t;" + "f;" * 16_382 + "n" * 100_000: 1}


def tidy(name):
    """The tools that made the expected stacks drop parameters, quotes and Java's "L", and add suffixes."""
    name = re.sub(r"_\[[kj]\]$|\.(isra|part|constprop)\.\d+|[\"'\[\]]|^L(?=\w+/)", "", name)
    return re.sub(r"\(.*", "", name).replace(" ", "_")


def tidy_paths(paths):
    tidied = Counter()
    for path, value in paths:
        tidied[tuple(map(tidy, path.split(";")))] += int(value)
    return tidied


def test_corpus(server, corpus):
    files = sorted((corpus / "perf").glob("*.perf"))
    assert files
    for file in files:
        server.post(file.read_bytes(), service=file.stem)
        names = {"cycles-instructions-01": ["instructions"]}.get(file.stem) or metrics(server, file.stem)
        ours = tidy_paths(item for name in names for item in server.folded(file.stem, name).items())
        theirs = tidy_paths(
            line.rsplit(" ", 1) for line in file.with_suffix(".expected").read_text().splitlines()
        )
        # Their tool drops a last sample that has no blank line after it.
        last_sample = {"dd-stacks-01": 10_101_010, "java-stacks-01": 1}.get(file.stem, 0)
        assert (theirs - ours, (ours - theirs).total()) == ({}, last_sample), file


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@pytest.mark.parametrize("recording", [["-g"], []], ids=["stacks", "no stacks"])
def test_real_perf(server, tmp_path, recording):
    def perf(*arguments):
        return subprocess.run(["perf", *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=60)

    work = ["awk", "BEGIN { for (i = 0; i < 1000000; i++) x[i % 9999] += i }"]
    recorded = perf(
        "record",
        "-o",
        "perf.data",
        "--no-bpf-event",
        "-N",
        "-B",
        "-e",
        "cpu-clock:u,page-faults:u",
        *recording,
        "--",
        *work,
    )
    if recorded.returncode != 0:
        pytest.skip(f"perf cannot record here: {recorded.stderr}")
    report = perf(
        "report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none", "--sort", "comm"
    ).stdout
    expected = {
        name: int(count)
        for name, count in re.findall(r"of event '([\w-]+).*\n# Event count .*: (\d+)", report)
    }
    assert len(expected) == 2
    stacks = []
    for fields in [[], ["--header", "--ns", "-F+pid,+misc"], ["-F-time", "--show-mmap-events"]]:
        service = f"fields {fields}"
        server.post(perf("script", "-i", "perf.data", *fields).stdout.encode(), service=service)
        stacks.append({name: server.folded(service, name) for name in metrics(server, service)})
        assert {name: sum(paths.values()) for name, paths in stacks[-1].items()} == expected
        assert stacks[-1] == stacks[0]
    assert all(path.startswith("awk;") for path in stacks[0]["cpu-clock"])
