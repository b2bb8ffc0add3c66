"""The distribution's programs under load behave as they do alone, while `emberline attach` comes and goes."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from injector import as_root, inject

from harness import attach, programs
from harness.profiled import Profile, wait_until
from harness.server import EMBERLINE
from harness.stock.loads import behaviour
from harness.stock.stage import stage

LOAD_S = 3

# A function that each spends CPU time in.
EXPECTED = {
    "redis-server": "processCommand",
    "nginx": "ngx_process_events_and_timers",
    "postgres": "PostgresMain",
    "python3": "_PyEval_EvalFrameDefault",
    "xz": "start_thread",
}


def process_of(place, name):
    """nginx is a daemon."""
    if name == "nginx":
        file = place.folder / "nginx.pid"
        wait_until(lambda: file.exists() and file.read_text(), "it has started")
        return int(file.read_text())
    wait_until(lambda: hasattr(place, "pid"), "it has started")
    wait_until(
        lambda: Path(f"/proc/{place.pid}/comm").read_text() == f"{name}\n", "it has become the program"
    )
    return place.pid


@as_root
@pytest.mark.extra_tools
@pytest.mark.parametrize("name", EXPECTED)
def test_stock_program(server, name):
    with stage(LOAD_S) as alone, stage(LOAD_S) as place, ThreadPoolExecutor() as pool:
        usual, visited = (pool.submit(behaviour, name, each) for each in (alone, place))
        pid, said = process_of(place, name), ""
        while Path(f"/proc/{pid}").exists():
            command = [EMBERLINE, "attach", "--url", server.url, "--no-symbols", "--for", "200ms", pid]
            said += programs.run(command, {}).stderr
        assert visited.result() == usual.result()
    assert said.count(f"attached to {name}") > 2, said
    assert Profile(server, name).under(EXPECTED[name]) > 0


@as_root
@pytest.mark.extra_tools
@pytest.mark.parametrize("name", ["redis-server", "postgres"])
def test_stock_program_outlives_the_tracer_at_every_step(name):
    with stage(LOAD_S) as alone, stage(LOAD_S) as place, ThreadPoolExecutor() as pool:
        usual, visited = (pool.submit(behaviour, name, each) for each in (alone, place))
        pid, steps, kills = process_of(place, name), itertools.cycle(range(1, 110)), 0
        with suppress(FileNotFoundError, ProcessLookupError):
            while True:
                for each in [pid, *attach.children(pid)]:
                    kills += inject(each, step=next(steps), patience_ms=50).status == "killed"
        assert visited.result() == usual.result()
    assert kills > 50
