"""/deploys picks the sides that a person would.

A fleet is drawn as a line for each host, with a letter for each upload. The legend gives each letter's
"version/build".
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.paths import BUILD
from harness.server import Server
from harness.upload import Upload

HOUR = 3600
T0 = 614 * 32 * 24 * HOUR  # Where a rollup of every level starts.
VERSIONS = "a=7.0/a b=7.1/b c=7.2/c"
HASHES = "a=f00dfee/a b=9c1d2e3/b c=1234567/c"
BUILDS = "a=/a b=/b c=/c"
MIXED = "a=7.0/x0 A=7.0/arm0 b=7.1/x1 B=7.1/arm1 r=7.1/x2"

# The legend, the fleet, and each deploy as "STEP KIND CURRENT BASE".
CASES = {
    "one version": (VERSIONS, ["aaaa", "  aa"], []),
    "all at once": (VERSIONS, ["aaabbb", "aaabbb"], ["3 deploy 7.1 7.0"]),
    "rolling": (VERSIONS, ["aabbbbbbbb", "aaaabbbbbb", "aaaaaabbbb"], ["2 deploy 7.1 7.0"]),
    "skipped uploads": (VERSIONS, ["aaa aaa aaa", "aaaa aaaaaa", "aabbbbb  bb"], ["2 deploy 7.1 7.0"]),
    "one upload each": (HASHES, ["abc"], ["1 deploy 9c1d2e3 f00dfee", "2 deploy 1234567 9c1d2e3"]),
    "runs far apart": (VERSIONS, ["a        b        c"], ["9 deploy 7.1 7.0", "18 deploy 7.2 7.1"]),
    "a second canary": (
        VERSIONS,
        ["aaaaaaaaa", "aaaaaaaaa", "aabbbbccc"],
        ["2 deploy 7.1 7.0", "6 deploy 7.2 7.0"],
    ),
    "a canary that is stopped last": (
        VERSIONS,
        ["aaaaa   cc", "aaaaa   cc", "aabbbb  cc"],
        ["2 deploy 7.1 7.0", "8 deploy 7.2 7.0"],
    ),
    "one host goes back": (VERSIONS, ["aabbbbbbbbb", "aabbbbbbbbb", "aabbbbbaaaa"], ["2 deploy 7.1 7.0"]),
    "one of two goes back": (HASHES, ["aabbbbbbbb", "aabbbbaaaaa"], ["2 deploy 9c1d2e3 f00dfee"]),
    "one host goes back to before the data": (VERSIONS, ["bbbbbbbb", "bbbbbaaa"], ["5 rollback 7.1 7.0"]),
    "a rollback, and a second try": (
        HASHES,
        ["aaabbbbaaaabbbb"],
        ["3 deploy 9c1d2e3 f00dfee", "7 rollback 9c1d2e3 f00dfee", "11 rollout 9c1d2e3 f00dfee"],
    ),
    "a fix after a rollback": (
        VERSIONS,
        ["aabbbaaacc"],
        ["2 deploy 7.1 7.0", "5 rollback 7.1 7.0", "8 deploy 7.2 7.0"],
    ),
    "a canary from the start": (HASHES, ["aaaaa", "bbbbb", "bbbbb"], ["0 deploy f00dfee 9c1d2e3"]),
    "a straggler from the start": (VERSIONS, ["aaaaa", "bbbbb", "bbbbb"], ["0 deploy 7.1 7.0"]),
    "two processors": (MIXED, ["aabbbbbbbb", "aabbbbbbbb", "AAAAAAABBB"], ["2 deploy 7.1 7.0"]),
    "another processor joins": (MIXED, ["bbbbbbbbb", "     BBBB"], []),
    "another processor takes over": (MIXED, ["aabbbbb", "      BBBBBB"], ["2 deploy 7.1 7.0"]),
    "a rebuild": (MIXED, ["aabbbbrr", "AABBBBBB", "AABBBBBB"], ["2 deploy 7.1 7.0", "6 deploy x2 x1"]),
    "a rebuild in new pods": (MIXED, ["bbbbb", "    rrrrr"], ["4 deploy x2 x1"]),
    "builds alone": (BUILDS, ["aaaaaaaa", "aaaaaaaa", "aabbbccc"], ["2 deploy b a", "5 deploy c a"]),
    "a canary in a new pod": (BUILDS, ["aaaaaaa", "    bbb"], ["4 deploy b a"]),
    "builds for two processors": (
        "a=/x0 A=/arm0 b=/x1 B=/arm1",
        ["aaaabbb", "aaaabbb", "AAAAABB"],
        ["4 deploy x1 x0", "5 deploy arm1 arm0"],
    ),
    "the first with a version": ("a=/a b=1.0/b", ["aabb"], ["2 deploy b a"]),
    "no labels at first": ("a=/ b=1.0/b", ["aabb"], []),
}


def post_fleet(server, service, legend, fleet, step_s=10):
    releases = dict(entry.split("=") for entry in legend.split())

    def post(host, step, letter):
        labels = dict(zip(["version", "build"], releases[letter].split("/"), strict=True)) | {"host": host}
        upload = Upload(service, T0 + step * step_s, step_s, {k: v for k, v in labels.items() if v})
        upload.series().metric("calls", {"main": 1})
        server.post(upload.encode())

    cells = [(f"h{n}", *cell) for n, line in enumerate(fleet) for cell in enumerate(line) if cell[1] != " "]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda cell: post(*cell), cells))


def step_of(time_ms, step_s=10):
    return (time_ms // 1000 - T0) // step_s


def listed(server, service, step_s=10, **params):
    return [
        f"{step_of(d['time_ms'], step_s)} {d['kind']} {d['current']['value']} {d['base']['value']}"
        for d in server.get("deploys", service=service, **params)["deploys"]
    ]


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("fleets") / "emberline.db") as server:
        for name, (legend, fleet, _) in CASES.items():
            post_fleet(server, name, legend, fleet)
        yield server


@pytest.mark.parametrize("name", CASES)
def test_sides(fleets, name):
    assert listed(fleets, name) == CASES[name][2]


def test_a_program_and_its_helper_are_no_deploy(server):
    post_fleet(server, "s", BUILDS, ["aaaa"], step_s=25)
    post_fleet(server, "s", BUILDS, ["    b"])
    assert listed(server, "s") == []


@pytest.mark.parametrize(
    ("name", "base", "current"),
    [
        ("one host goes back", (0, 2), (2, 11)),
        ("a second canary", (0, 9), (6, 9)),
        ("a straggler from the start", (0, 5), (0, 5)),
        ("a fix after a rollback", (0, 8), (8, 10)),
    ],
)
def test_each_side_has_its_own_time(fleets, name, base, current):
    deploy = fleets.get("deploys", service=name)["deploys"][-1]
    sides = [deploy["base"], deploy["current"]]
    assert [(step_of(side["from_ms"]), step_of(side["until_ms"])) for side in sides] == [base, current]


def test_the_selection_chooses_which_are_listed(fleets):
    name = "a second canary"
    first, second = CASES[name][2]
    assert listed(fleets, name, from_=T0 + 60) == listed(fleets, name, limit=1) == [second]
    assert listed(fleets, name, until=T0 + 60) == [first]
    assert listed(fleets, name, match="host=h2") == [first, "6 deploy 7.2 7.1"]
    assert listed(fleets, "a fix after a rollback", limit=1, until=T0 + 80) == ["5 rollback 7.1 7.0"]


def test_the_command_prints_a_table(fleets):
    command = [BUILD / "bin/emberline-query", "deploys", "--service", "rolling", "--url", fleets.url]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines() == [
        "TIME                  KIND    LABEL    CURRENT  BASE  BASE UNTIL",
        "2023-10-18T00:00:20Z  deploy  version  7.1      7.0   2023-10-18T00:00:40Z",
    ]


def test_rollups_hide_no_deploy(server):
    """One host stays on each version throughout, so no version's first or last upload shows the rollback."""
    stages = [("a", "a", 20), ("a", "b", 20), ("b", "b", 30), ("a", "b", 20), ("a", "c", 10)]
    most = "".join(letter * hours for letter, _, hours in stages)
    canary = "".join(letter * hours for _, letter, hours in stages)
    post_fleet(server, "s", HASHES, [most, most, canary, "a" * len(most)], step_s=HOUR)
    server.await_rollups()
    assert listed(server, "s", HOUR) == [
        "20 deploy 9c1d2e3 f00dfee",
        "40 rollout 9c1d2e3 f00dfee",
        "70 rollback 9c1d2e3 f00dfee",
        "90 deploy 1234567 f00dfee",
    ]
