"""Profiles that are hard to export, and what the server itself says of them."""

import json
import random
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from harness.server import Server, api_target
from harness.upload import Upload

START_S = 1_700_000_000

# As they are sent, and as the server shows them.
AWKWARD_NAMES = {
    name: name
    for name in [
        "</text></svg><script>alert(1)</script>",
        "]]></metadata><!-- &amp; &#0; <?x",
        "\"quoted\" 'twice' \\ \\u0041",
        "std::map<int, char>::operator[](int&&) const",
        "std::map<int, char>::operator[](int const&)",
        "%s%n $(x) `y`",
        "größe 名前 \N{FIRE}",
        "all",
        "12",
    ]
} | {
    "bell\x07\x1b[2J\n": "bell\\x07\\x1b[2J\\x0a",
    "latin\udce9": "latin\\xe9",
    "not\uffffxml": "not\\xef\\xbf\\xbfxml",
    "back\u202ewards": "back\\xe2\\x80\\xaewards",
}


def post_paths(server: Server, service: str, values: Mapping[Any, int], metric: str = "cpu") -> None:
    """As a native upload of ten seconds."""
    upload = Upload(service, START_S)
    upload.series().metric(metric, values)
    server.post(upload.encode())


def random_paths(seed: int) -> Counter[tuple[str, ...]]:
    """With recursion, shared prefixes, awkward names and values of every size."""
    dice = random.Random(seed)
    names = [*AWKWARD_NAMES, *(f"f{i}" for i in range(dice.choice([1, 10, 300])))]
    paths: list[tuple[str, ...]] = [()]
    for _ in range(dice.choice([1, 20, 400])):
        paths.append((*dice.choice(paths), *dice.choices(names, k=dice.randint(1, 4))))
    return Counter({path: dice.randint(1, 2 ** dice.randint(1, 40)) for path in paths[1:]})


def export(server: Server, format: str, **params: object) -> bytes:
    reply = server.request("GET", api_target("export", {"format": format, **params}))
    assert reply.status == 200, reply.text
    return reply.body


def get_exactly(server: Server, endpoint: str, **params: object) -> Any:
    return json.loads(server.text(endpoint, **params), parse_float=Decimal)


def functions_of(server: Server, **params: object) -> dict[str, tuple[Any, Any]]:
    """Each function's self and total value."""
    rows = get_exactly(server, "top", limit=10**9, **params)["functions"]
    return {row["name"]: (row["self"], row["total"]) for row in rows if row["self"] or row["total"]}
