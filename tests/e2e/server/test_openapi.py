"""Holds schema/openapi.yaml to the real routes, parameters and replies."""

import jsonschema
import openapi_spec_validator
import pytest
import yaml
from debug_files import build_id

from harness import probes
from harness.paths import ROOT
from harness.server import api_target

TEXT = (ROOT / "schema/openapi.yaml").read_text()
SPEC = yaml.safe_load(TEXT)
OPERATIONS = [(path, method) for path, item in SPEC["paths"].items() for method in item]
# Enough for each reply to have something in every list.
ARGUMENTS = {
    "function": {"name": "json::parse"},
    "latency": {"function": "json::parse"},
    "compare": {"base_match": "host=web-1", "match": "host=web-2", "per": "json::parse"},
    "compare/flamegraph": {"base_match": "host=web-1"},
    "compare/values": {"base_match": "host=web-1"},
    "timeline": {"by": "host", "process_time": 1},
}
PATH_ARGUMENTS = {"name": "host", "service": "doomed"}
BODIES = {"profiles": b"a 0.1234567891\n", "probes": b'{"function": "f"}'}


@pytest.fixture(scope="module", autouse=True)
def debug_file(shop, inlining):
    shop.post_symbols(inlining.read_bytes())
    BODIES["symbols"] = inlining.read_bytes()
    PATH_ARGUMENTS["build_id"] = build_id(inlining)


@pytest.fixture(scope="module", autouse=True)
def answered_probe(shop):
    probe = probes.add(shop, service="probed", function="f")
    probes.Agent(shop, "probed").upload({probe["id"]: "exact"})
    probes.await_states(shop, {"exact": 1})
    ARGUMENTS["probes"] = {"service": "probed"}
    PATH_ARGUMENTS["id"] = probe["id"]


def resolve(node):
    """Inlines every $ref and allOf. An object is then closed, so that an undocumented field fails too."""
    if isinstance(node, list):
        return [resolve(item) for item in node]
    if not isinstance(node, dict):
        return node
    own = {key: resolve(value) for key, value in node.items() if key != "$ref"}
    if "$ref" in node:
        section, name = node["$ref"].split("/")[2:]
        return resolve(SPEC["components"][section][name])
    if "allOf" in own:
        base, more = own["allOf"]
        own = base | {"required": base["required"] + more["required"]}
        own["properties"] = base["properties"] | more["properties"]
    return own | {"additionalProperties": False} if "properties" in own else own


def operation(path, method):
    return resolve(SPEC["paths"][path][method])


def send(server, path, method, **params):
    if method == "delete":
        server.post(BODIES["profiles"], service=PATH_ARGUMENTS["service"])
        PATH_ARGUMENTS["id"] = probes.add(server, service="doomed", function="f")["id"]
    endpoint = path.removeprefix("/api/v1/").format(**PATH_ARGUMENTS)
    if (endpoint, method) == ("probes", "delete"):
        params = {"id": PATH_ARGUMENTS["id"], **params}
    elif method != "delete" and any(
        p["name"] == "service" for p in operation(path, method).get("parameters", [])
    ):
        params = {"service": "new" if method == "post" else "shop", **ARGUMENTS.get(endpoint, {}), **params}
    target = (
        api_target(endpoint, params)
        if path.startswith("/api")
        else api_target("", params).replace("/api/v1/", path)
    )
    return server.request(method.upper(), target, BODIES[endpoint] if method == "post" else None)


def check_reply(reply, response):
    content = response["content"][reply.headers.get_content_type()]
    if "schema" in content:
        jsonschema.validate(reply.json(), content["schema"], jsonschema.Draft202012Validator)


def test_document_is_valid_and_served(shop):
    openapi_spec_validator.validate(SPEC)
    assert shop.request("GET", "/api/v1/openapi.yaml").text == TEXT


def test_routes(shop):
    message = shop.request("GET", "/nowhere").json()["error"]["message"]
    assert set(message.split("the endpoints are: ")[1].split(", ")) == set(SPEC["paths"])


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_parameters_and_errors(shop, path, method):
    documented = [p for p in operation(path, method).get("parameters", []) if p["in"] == "query"]
    reply = send(shop, path, method, undocumented=1)
    check_reply(reply, resolve(SPEC["components"]["responses"]["Error"]))
    taken = reply.json()["error"]["message"].split("it takes: ")[1].split(", ")
    assert set(taken) == ({parameter["name"] for parameter in documented} or {"none"})
    for parameter in documented:
        without = send(shop, path, method, **{parameter["name"]: None})
        assert ("needs the parameter" in without.text) == parameter.get("required", False)
    allowed = shop.request("PATCH", path.format(**PATH_ARGUMENTS)).headers["Allow"]
    assert set(allowed.lower().split(", ")) - {"head"} == set(SPEC["paths"][path])


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_replies(shop, path, method):
    documented = operation(path, method)
    variants = [{}]
    for parameter in documented.get("parameters", []):
        variants += [{parameter["name"]: choice} for choice in parameter["schema"].get("enum", [])]
        variants += [{"from": "now"}] if parameter["name"] == "from" else []
    media_types = set()
    for params in variants:
        if params.get("format") == "llvm-sample":  # It takes a real program: see test_pgo.py.
            continue
        if "aggregation" in params:  # A service's metric has only one.
            params["service"] = params["aggregation"]
        reply = send(shop, path, method, **params)
        assert reply.status == 200, reply.text
        check_reply(reply, documented["responses"]["200"])
        media_types.add(reply.headers.get_content_type())
    assert media_types == set(documented["responses"]["200"]["content"])
