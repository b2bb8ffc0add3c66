"""The flame graph's inverse, folded recursion and zoom, against the paths that were sent."""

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


def drawn(server, **params):
    """Each node's self, total and id, by path."""
    graph = server.get("flamegraph", **{"max_nodes": 10**6} | params)
    nodes, paths = graph["nodes"], [()]
    for parent, function in list(zip(nodes["parent"], nodes["function"], strict=True))[1:]:
        paths.append((*paths[parent], graph["functions"]["name"][function]))
    return dict(zip(paths, zip(nodes["self"], nodes["total"], nodes["id"], strict=True), strict=True))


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
