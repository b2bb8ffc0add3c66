"""Real agents say where a run begins and ends, so that /compare can divide by runs."""

import pytest

from harness import programs
from harness.server import EMBERLINE, ApiError


def run_script(server, build, script):
    program = programs.build("incidents.c", flags=["-O2"], libraries=[])
    options = ["--url", server.url, "--service", "s", "--label", f"build={build}", "--interval", "100ms"]
    return programs.run([EMBERLINE, "run", *options, "--", "bash", "-c", script, program], {}).status


def test_a_command_is_one_run_however_many_processes_and_uploads_it_has(server):
    for _ in range(2):
        assert run_script(server, "one", 'exec "$0" busy 100') == 0
        assert run_script(server, "many", '"$0" busy 600 & "$0" busy 100; wait') == 0
    reply = server.get("compare", base_match="build=one", match="build=many")
    assert (reply["basis"], reply["base"]["runs"], reply["current"]["runs"]) == ("run", 2, 2)
    assert reply["current"]["uploads"] >= 6

    assert run_script(server, "killed", '"$0" busy 100; kill -9 $$') != 0
    with pytest.raises(ApiError, match="no whole run"):
        server.get("compare", base_match="build=one", match="build=killed", basis="run")
