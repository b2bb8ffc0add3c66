"""pprof exports, as `go tool pprof` and our own importer read them; and what all the formats share."""

import gzip
import json
import os
import pty
import random
import re
import subprocess
from collections import Counter
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from debug_files import SOURCE, addresses_in, llvm_chains, sample_each

from harness.exports import (
    AWKWARD_NAMES,
    START_S,
    export,
    functions_of,
    get_exactly,
    post_paths,
    random_paths,
)
from harness.paths import BUILD
from harness.pprof import Pprof, go_pprof, go_top
from harness.server import Server, api_target
from harness.upload import Upload

FORMATS = ["folded", "pprof", "speedscope", "svg"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test has services of its own."""
    with Server(tmp_path_factory.mktemp("export") / "emberline.db") as running:
        yield running


@pytest.fixture
def saved(server, tmp_path):
    """saved(service=...) is a file that holds the pprof export."""

    def save(**params):
        (tmp_path / "export.pb.gz").write_bytes(export(server, "pprof", **params))
        return tmp_path / "export.pb.gz"

    return save


def pprof_url(server, tmp_path, *options, **params):
    """As typed, so with pprof's own attempts to find symbols."""
    command = [
        "go",
        "tool",
        "pprof",
        *options,
        server.url + api_target("export", {"format": "pprof", **params}),
    ]
    environment = os.environ | {"PPROF_TMPDIR": str(tmp_path), "TZ": "UTC"}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


@pytest.mark.extra_tools
def test_go_tool_pprof_reads_a_url(shop, tmp_path):
    result = pprof_url(shop, tmp_path, "-top", service="shop", match='env="prod"')
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["Fetching", "Saved"]
    assert result.stdout.splitlines()[:4] == [
        'shop cpu {env="prod"}',
        "Type: cpu",
        "Time: 2023-11-14 22:13:20 UTC",
        "Duration: 20s, Total samples = 120ms (  0.6%)",
    ]
    assert re.search(r"30ms .* Cache::find\(int\)\n", result.stdout)
    assert re.search(r"10ms .* Cache::find\(char const\*\)\n", result.stdout)


@pytest.mark.extra_tools
def test_go_tool_pprof_shows_the_cause_of_a_refusal(shop, tmp_path, refusal):
    assert "name a service; there are: batch, shop" in pprof_url(shop, tmp_path, "-top").stderr
    assert refusal(shop.get, "export", format="pprof").code == "invalid_parameter"


@pytest.mark.extra_tools
def test_pprof_has_the_lines_and_inlined_calls_that_llvm_finds(server, saved, inlining):
    pairs = addresses_in(inlining, 300)
    sample_each(server, inlining, pairs, "lines")
    server.post_symbols(inlining.read_bytes())
    file = saved(service="lines")
    chains = llvm_chains(inlining, [address for _, address in pairs])

    want = Counter(f"{os.path.basename(chain[-1][1])}:{chain[-1][2]}" for chain in chains if chain[-1][2])
    got = Counter()
    for name, (flat, _) in go_top(file, 0, "ns", "-lines").items():
        if place := re.search(r"[^/ ]+:\d+$", name):
            got[place[0]] += flat
    assert +got == want

    assert go_top(file, 0, "ns") == functions_of(server, service="lines")
    inlined = re.findall(r"%  ([^%]*) \(inline\)$", go_pprof("-top", "-nodefraction=0", file), re.M)
    rows = server.get("top", service="lines", limit=10**9)["functions"]
    assert set(inlined) == {row["name"] for row in rows if row["inlined"]} != set()
    hot = max((place for place in want if place.startswith(SOURCE.name)), key=want.get)
    number = int(hot.split(":")[1])
    text = re.escape(SOURCE.read_text().splitlines()[number - 1])
    assert re.search(rf"\d+ns +{number}:{text}\n", go_pprof("-list=.", file))


@pytest.mark.extra_tools
@pytest.mark.parametrize(
    ("name", "metric", "unit"),
    [
        ("go-cpu-span-labels.pb.gz", "cpu", "ns"),
        ("go-heap-sparse-ids.pb.gz", "inuse_space", "B"),
        ("go-block.pb.gz", "delay", "ns"),
    ],
)
def test_pprof_gives_the_same_for_a_real_file_and_its_export(server, saved, corpus, name, metric, unit):
    original = corpus / "pprof" / name
    server.post(original.read_bytes(), service=name)
    want = go_top(original, metric, unit, "-lines")
    assert len(want) > 5
    assert go_top(saved(service=name, metric=metric), metric, unit, "-lines") == want


def test_real_files_survive_a_round_trip(server, corpus):
    files = [*corpus.glob("pprof/*.pb*"), *corpus.glob("folded/[!d]*.folded")]
    small = [file for file in files if file.stat().st_size < 100_000]
    assert len(small) > 15
    for file in small:
        server.post(file.read_bytes(), service=f"first-{file.name}")
        assert_survives(server, f"first-{file.name}")


def assert_survives(server, service):
    """Returns the name of the copy."""
    copy = f"copy of {service}"
    server.post(export(server, "pprof", service=service), service=copy)
    before, after = (
        get_exactly(server, "flamegraph", service=name, max_nodes=10**9) for name in (service, copy)
    )
    for reply in (before, after):
        del reply["service"], reply["nodes"]["calls"], reply["nodes"]["counted_total"]
        # A location has one module, which its inlined functions then share.
        del reply["functions"]["module"]
    assert after == before, service
    return copy


@pytest.mark.parametrize("seed", range(12))
def test_random_paths_survive_every_format(server, seed):
    service, paths = f"paths-{seed}", random_paths(seed)
    post_paths(server, service, paths)
    want = {tuple(AWKWARD_NAMES.get(name, name) for name in path): value for path, value in paths.items()}

    (copy,) = server.get("services", service=assert_survives(server, service))["services"]
    assert (copy["from_ms"], copy["until_ms"]) == (START_S * 1000, START_S * 1000 + 10_000)

    folded = export(server, "folded", service=service)
    server.post(folded, service=f"folded-{seed}")
    assert sorted(export(server, "folded", service=f"folded-{seed}").splitlines()) == sorted(
        folded.splitlines()
    )
    assert server.folded(service, "cpu") == {
        ";".join(name.replace(";", ":") for name in path): value for path, value in want.items()
    }

    file = json.loads(export(server, "speedscope", service=service))
    names, (profile,) = [frame["name"] for frame in file["shared"]["frames"]], file["profiles"]
    stacks = [tuple(names[i] for i in stack) for stack in profile["samples"]]
    assert dict(zip(stacks, profile["weights"], strict=True)) == want

    title = ElementTree.fromstring(export(server, "svg", service=service)).find("{*}g/{*}svg/{*}title")
    assert title.text == f"all: {paths.total()} ns"


@pytest.mark.parametrize("seed", range(8))
def test_random_lines_and_inlining_survive_pprof(server, seed):
    dice = random.Random(seed)
    file = Pprof(
        dice.choice(["cpu/nanoseconds", "inuse_space/bytes", "delay/nanoseconds", "loss/euros"]), START_S
    )
    lines = [f"f{i}@{name}.c:{line}" for i in range(4) for name in "ab" for line in (1, 300)] + ["f0", "g"]
    locations = ["|".join(dice.choices(lines, k=dice.randint(1, 3))) for _ in range(dice.choice([3, 200]))]
    for _ in range(200):
        file.sample(";".join(dice.choices(locations, k=dice.randint(1, 6))), dice.randint(-(2**20), 2**40))
    server.post(file.encode(), service=f"lines-{seed}")
    copy = assert_survives(server, f"lines-{seed}")
    for name in functions_of(server, service=copy):
        before, after = (
            server.get("function", service=s, name=name)["lines"] for s in (f"lines-{seed}", copy)
        )
        assert after == before


def test_a_search_chooses_the_paths_of_a_pprof_file(server):
    post_paths(server, "searched", {"main;parse;lex": 3, "main;parse": 2, "main;render": 7})
    server.post(export(server, "pprof", service="searched", search="PARS"), service="found")
    assert server.folded("found", "cpu") == {"main;parse;lex": 3, "main;parse": 2}


@pytest.mark.extra_tools
def test_decimal_weights_stay_exact_in_pprof(server, saved):
    server.post(b"a;b 31.23\na 0.00001\n", service="decimals")
    assert_survives(server, "decimals")
    text = go_pprof("-top", "-nodefraction=0", saved(service="decimals"))
    assert "The total is 31.23001 count." in text
    assert [Decimal(flat) for flat in re.findall(r"^ *(\S+) +\S+% .* [ab]$", text, re.M)] == [
        Decimal("31.23"),
        Decimal("0.00001"),
    ]


@pytest.mark.extra_tools
def test_an_average_is_rounded_to_whole_bytes_and_says_so(server, saved):
    for i, value in enumerate([1, 1, 2]):
        file = Pprof("inuse_objects/count inuse_space/bytes", START_S + 10 * i)
        for name in "abcdef":
            file.sample(name, value, 1000 + value)
        server.post(file.encode(), service="gauge")
    space = saved(service="gauge")
    assert sorted(flat for flat, _ in go_top(space, 0, "B").values()) == [1001] * 4 + [1002] * 2
    assert "Rounded to whole bytes. The exact total is 6008 bytes." in go_pprof("-comments", space)
    assert "of 8000e-3 total" in go_pprof("-top", saved(service="gauge", metric="inuse_objects"))


@pytest.mark.extra_tools
def test_sums_past_64_bits(server, saved, refusal):
    for metric in ("wall", "calls") * 3:
        post_paths(server, "fleet", {"a": 2**63, "a;b": 2**62 + 1}, metric)
    total = 3 * (2**63 + 2**62 + 1)
    text = go_pprof("-raw", saved(service="fleet", metric="wall"))
    assert f"Rounded to whole microseconds. The exact total is {total} ns." in text
    assert "wall/microseconds" in text
    assert sum(map(int, re.findall(r"^ *(\d{10,}): ", text, re.M))) == (total + 500) // 1000

    error = refusal(server.get, "export", format="pprof", service="fleet", metric="calls")
    assert f"({total} count in all) are too large for pprof's 64 bits" in error.message
    assert (
        server.get("export", format="speedscope", service="fleet", metric="calls")["profiles"][0]["endValue"]
        == total
    )


@pytest.mark.extra_tools
def test_negative_values(server, saved, refusal):
    server.post(Pprof("cpu/nanoseconds").sample("a;up", 7).sample("a;down", -9).encode(), service="diff")
    assert go_top(saved(service="diff"), 0, "ns") == {"a": (0, -2), "up": (7, 7), "down": (-9, -9)}
    message = refusal(server.get, "export", format="speedscope", service="diff").message
    assert 'cannot show negative values, and "down" has one' in message


def test_a_deep_stack(server):
    post_paths(server, "deep", {tuple(f"f{i % 5000}" for i in range(10_000)): 5})
    assert_survives(server, "deep")


def test_the_fixed_drawing_accounts_for_what_it_leaves_out(server):
    narrow = {f"b;leaf{i}": 1 for i in range(2500)}
    post_paths(server, "fixed", {"a": 5000, "b": 1500, tuple(f"c{i}" for i in range(600)): 1000} | narrow)
    boxes = ElementTree.fromstring(export(server, "svg", service="fixed")).findall("{*}g/{*}svg")
    drawn = [(box.findtext("{*}title"), box.get("x"), box.get("width")) for box in boxes]
    assert drawn[:3] + drawn[-3:] == [
        ("all: 10000 ns", "0.000%", "100.000%"),
        ("a: 5000 ns", "0.000%", "50.000%"),
        ("b: 4000 ns", "50.000%", "40.000%"),
        ("c499: 1000 ns", "90.000%", "10.000%"),
        ("Frames too narrow or too deep to draw", "50.000%", "25.000%"),
        ("Frames too narrow or too deep to draw", "90.000%", "10.000%"),
    ]


def test_a_file_that_would_dwarf_its_tree_is_refused(server, refusal):
    upload = Upload("broom")
    trunk = upload.path(tuple(f"f{i}" for i in range(16_000)))
    for i in range(40_000):
        upload.message.paths.parent.append(trunk - i // 10_000)
        upload.message.paths.frame.append(i % 10_000)
    leaves = range(trunk + 1, trunk + 40_001)
    upload.series().message.metrics.add(name=b"cpu", unit=b"ns", path=leaves, value=[1] * len(leaves))
    server.post(upload.encode())
    for format in ("pprof", "speedscope"):
        assert "narrow the selection" in refusal(server.get, "export", format=format, service="broom").message
    assert len(export(server, "svg", service="broom")) < 10_000_000


@pytest.mark.parametrize("format", FORMATS)
def test_no_data_is_an_empty_file_with_a_safe_name(server, format):
    post_paths(server, f'../"{format}" é', {"a": 1})
    reply = server.request(
        "GET", api_target("export", {"format": format, "service": f'../"{format}" é', "until": 1})
    )
    assert re.fullmatch(
        rf'\w+; filename="____{format}____-cpu\.[a-z.]+"', reply.headers["Content-Disposition"]
    )
    is_empty = {
        "folded": lambda body: body == b"",
        "pprof": lambda body: b"nanoseconds" in gzip.decompress(body),
        "speedscope": lambda body: json.loads(body)["profiles"][0]["samples"] == [],
        "svg": lambda body: ElementTree.fromstring(body).findtext("{*}desc") == "no data in this selection",
    }
    assert is_empty[format](reply.body)


def query(shop, *arguments, stdout=subprocess.PIPE):
    command = [BUILD / "bin/emberline-query", "export", "--url", shop.url, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE)


@pytest.mark.parametrize("format", FORMATS)
def test_emberline_query_writes_the_file_or_the_cause(shop, format):
    result = query(shop, "--format", format, "--service", "shop")
    content = gzip.decompress if format == "pprof" else bytes
    assert (result.returncode, result.stderr) == (0, b"")
    assert content(result.stdout) == content(export(shop, format, service="shop"))
    result = query(shop, "--format", format)
    assert (result.returncode, result.stdout) == (1, b"")
    assert result.stderr == b"emberline-query: name a service; there are: batch, shop\n"


def test_emberline_query_keeps_binary_off_a_terminal(shop):
    ends = pty.openpty()
    result = query(shop, "--format", "pprof", "--service", "shop", stdout=ends[1])
    for end in ends:
        os.close(end)
    assert (result.returncode, b"pprof is binary" in result.stderr) == (2, True)
