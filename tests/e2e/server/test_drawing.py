"""The flame graph's inverse, folded recursion, zoom and search, against the paths that were sent."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from harness.server import Server


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    """Seeded paths, full of recursion."""
    dice = random.Random(1)
    paths = Counter(
        {tuple(dice.choices("abcde", k=dice.randint(1, 9))): dice.randint(1, 999) for _ in range(2000)}
    )
    with Server(tmp_path_factory.mktemp("drawing") / "emberline.db") as server:
        server.post(
            "".join(f"{';'.join(path)} {value}\n" for path, value in paths.items()).encode(), service="s"
        )
        yield server, paths


def paths_of(graph):
    nodes, paths = graph["nodes"], [()]
    for parent, function in list(zip(nodes["parent"], nodes["function"], strict=True))[1:]:
        paths.append((*paths[parent], graph["functions"]["name"][function]))
    return paths


def drawn(server, **params):
    """Each node's self, total and id, by path."""
    graph = server.get("flamegraph", **{"max_nodes": 10**6} | params)
    nodes = graph["nodes"]
    return dict(
        zip(paths_of(graph), zip(nodes["self"], nodes["total"], nodes["id"], strict=True), strict=True)
    )


def selves(tree):
    return {path: own for path, (own, _, _) in tree.items() if own}


def test_the_inverse_has_every_path_backwards(forest):
    server, paths = forest
    assert selves(drawn(server, invert="true")) == {path[::-1]: value for path, value in paths.items()}


def test_folding_keeps_each_functions_self_and_total(forest):
    server, paths = forest
    folded = selves(drawn(server, fold="true"))
    assert len(folded) < len(paths) * 0.8
    assert not any(a == b for path in folded for a, b in pairwise(path))
    for name in "abcde":
        for holds in (lambda path, name=name: path[-1] == name, lambda path, name=name: name in path):
            assert sum(v for p, v in folded.items() if holds(p)) == sum(
                v for p, v in paths.items() if holds(p)
            )


@pytest.mark.parametrize("shape", [{}, {"invert": "true"}, {"fold": "true"}])
def test_a_zoom_spends_its_nodes_below_one_path(forest, shape):
    server, _ = forest
    whole, zoom = drawn(server, **shape), ("c", "a")
    detail = drawn(server, zoom=whole[zoom][2], max_nodes=30, **shape)
    below = sorted((total for path, (_, total, _) in whole.items() if path[:2] == zoom), reverse=True)

    assert detail.items() <= whole.items()
    assert {path for path in detail if path[:2] != zoom} == {(), ("c",)}
    assert (
        sorted((total for path, (_, total, _) in detail.items() if path[:2] == zoom), reverse=True)
        == below[:30]
    )


def test_a_zoom_that_is_not_there_has_only_the_root(forest, refusal):
    server, _ = forest
    assert list(drawn(server, zoom="0123456789ab")) == [()]
    assert "not the id of a node" in refusal(server.get, "flamegraph", zoom="main").message


@pytest.mark.parametrize("shape", [{}, {"invert": "true"}])
def test_a_search_accounts_for_what_is_pruned(forest, shape):
    server, _ = forest
    whole, graph = drawn(server, **shape), server.get("flamegraph", max_nodes=40, search="B", **shape)
    kept = paths_of(graph)

    def last_kept(path):
        return max((above for above in kept if path[: len(above)] == above), key=len)

    callees, size, matched = Counter(), Counter(), Counter()
    for path, (own, _, _) in whole.items():
        above = last_kept(path)
        callees[above] += len(path) == len(above) + 1
        size[above] += own * (path != above)
        matched[above] += own * ("b" in path[len(above) :])
    rows = zip(*(graph["pruned_callees"][key] for key in ("node", "count", "size", "matched")), strict=True)
    assert {kept[node]: rest for node, *rest in rows} == {
        path: [count, size[path], matched[path]] for path, count in callees.items() if count
    }

    matches = [path for path in whole if path[-1:] == ("b",) and path[-2:] != ("b", "b")]
    matches.sort(key=lambda path: ("b" in path[:-1], -whole[path][1], -int(whole[path][2], 16)))
    assert graph["matches"] == {
        "count": len(matches),
        "id": [whole[path][2] for path in matches[:40]],
        "node": [kept.index(last_kept(path)) for path in matches[:40]],
    }


def test_ranges_of_callees_reach_each_one_once_largest_first(forest):
    server, _ = forest
    whole = drawn(server)
    callees = sorted((path for path in whole if path[:-1] == ("c",)), key=lambda path: -whole[path][1])
    for skip in range(0, 8, 2):
        params = {"zoom": whole["c",][2], "skip_callees": skip, "max_callees": 2}
        want = {path for path in whole if path[:2] in [(), ("c",), *callees[skip : skip + 2]]}
        assert drawn(server, **params) == {path: whole[path] for path in want}
        graph = server.get("flamegraph", **params)
        assert (graph["callee_count"], graph["pruned_callees"]["node"]) == (5, [])


def test_an_export_takes_the_search_and_the_shape(forest, refusal):
    server, paths = forest
    matching = {path: value for path, value in paths.items() if "b" in path}
    assert server.folded("s", "samples", search="B", invert=1) == {
        ";".join(reversed(path)): value for path, value in matching.items()
    }
    folded = selves(drawn(server, fold=1))
    assert server.folded("s", "samples", fold=1) == {";".join(path): value for path, value in folded.items()}
    assert "take invert and fold" in refusal(server.get, "export", format="pprof", invert=1).message
