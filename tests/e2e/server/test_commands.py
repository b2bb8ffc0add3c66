"""`emberline`, `emberline upload` and `emberline-query`, as a user runs them."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from harness.paths import BUILD
from harness.server import EMBERLINE


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


@pytest.fixture
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def query(shop, tmp_path):
    """Runs the script with nothing on its PATH but curl, and cat for --help."""
    for tool in ("curl", "cat"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    environment = {"PATH": str(tmp_path), "EMBERLINE_URL": shop.url}
    return lambda *arguments: run(BUILD / "bin/emberline-query", *arguments, env=environment)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--version"], 0, "emberline 0."),
        (["--help"], 0, "upload"),
        (["serve", "--help"], 0, "--listen=HOST:PORT"),
        (["upload", "--help"], 0, "--label=KEY=VALUE"),
        ([], 2, "Usage"),
        (["sevre"], 2, 'no command "sevre"'),
        (["serve", "--port", "1"], 2, "--port"),
        (["serve", "--listen", "127.0.0.1:0", "extra"], 2, 'unexpected argument "extra"'),
        (["serve", "--listen", "4747"], 1, "write HOST:PORT"),
        (["serve", "--listen", "127.0.0.1:65536"], 1, "write HOST:PORT"),
        (["serve", "--listen", "127.0.0.1:0", "--db", "no/such/folder.db"], 1, "No such file"),
        (["upload"], 2, "at least one file"),
        (["upload", "--label", "env", "x"], 2, "not KEY=VALUE"),
    ],
)
def test_command_line(tmp_path, arguments, status, text):
    result = run(EMBERLINE, *arguments, cwd=tmp_path)
    assert result.returncode == status
    assert text in (result.stderr if status else result.stdout)
    assert not os.listdir(tmp_path)


def test_a_taken_port_is_reported(idle_server, tmp_path):
    result = run(EMBERLINE, "serve", "--listen", f"127.0.0.1:{idle_server.port}", cwd=tmp_path)
    assert (result.returncode, "already in use" in result.stderr, os.listdir(tmp_path)) == (1, True, [])


def test_upload_to_no_server(dead_url):
    result = run(EMBERLINE, "upload", "--url", dead_url, "-", "-", input="a 1\n")
    assert (result.returncode, result.stderr.count(f"cannot reach {dead_url}")) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "endpoint", "params"),
    [
        (["services"], "services", {}),
        (["labels"], "labels", {}),
        (["labels", "host"], "labels/host", {}),
        (
            ["--limit=2", "top", "--sort", "calls", "--search", "cache::"],
            "top",
            {"limit": 2, "sort": "calls", "search": "cache::"},
        ),
        (["top", "--match", 'host=~"web-[2+&]"', "--match", "env=prod"], "top", {"match": 'host="web-2"'}),
        (
            ["flamegraph", "--max-nodes", "3", "--metric", "calls"],
            "flamegraph",
            {"max_nodes": 3, "metric": "calls"},
        ),
        (["function", "Cache::find(char const*)"], "function", {"name": "Cache::find(char const*)"}),
        (
            ["timeline", "--by", "host", "--from", "2023-11-14T23:13:30+01:00"],
            "timeline",
            {"by": "host", "from": 1_700_000_010},
        ),
        (["outliers", "--by", "env"], "outliers", {"by": "env"}),
        (["latency", "json::parse"], "latency", {"function": "json::parse"}),
        (["values", "size", "--function", "main"], "values", {"site": "size", "function": "main"}),
    ],
)
def test_query_verbs(shop, query, arguments, endpoint, params):
    table, as_json = (query(*arguments, "--service", "shop", *extra) for extra in ([], ["--json"]))
    assert (table.returncode, table.stderr) == (0, "")
    assert table.stdout == shop.text(endpoint, service="shop", format="text", **params)
    assert json.loads(as_json.stdout) == shop.get(endpoint, service="shop", **params)


def test_query_says_why_an_export_is_empty(query):
    result = query("export", "--service", "batch", "--search", "nothing")
    assert (result.returncode, result.stdout) == (0, "")
    assert "this selection has no data" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--help"], 0, "--match"),
        (["health"], 0, "ok\n"),
        (["export", "--service", "batch"], 0, "main;work 3\n"),
        (
            ["top", "--json", "--service", "$(x) `y` *"],
            1,
            'emberline-query: there is no service "$(x) `y` *"; there are',
        ),
        (["top", "--service", "@/etc/hostname"], 1, 'no service "@/etc/hostname"'),
        (["top", "--limt", "3"], 1, 'no parameter "limt"'),
        ([], 2, "Usage"),
        (["tpo"], 2, 'no verb "tpo"'),
        (["top", "extra"], 2, "takes no argument"),
        (["top", "--limit"], 2, "needs a value"),
        (["labels", "../top"], 2, "not a label key"),
    ],
)
def test_query_outcomes(query, arguments, status, text):
    result = query(*arguments)
    said, silent = (result.stderr, result.stdout) if status else (result.stdout, result.stderr)
    assert text in said
    assert (result.returncode, silent) == (status, "")


def test_query_to_no_server(query, dead_url):
    result = query("services", "--url", dead_url)
    assert (result.returncode, f"cannot reach {dead_url}" in result.stderr) == (1, True)
