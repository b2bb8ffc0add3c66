"""The distribution's programs, as they come: optimised, stripped, and with no frame pointers.

These runs are short, so their bounds are loose. `./dev bench stock` measures against the targets.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import programs
from harness.launcher import link_selection, messages
from harness.profiled import Profile
from harness.stock.loads import behaviour
from harness.stock.stacks import completeness, stacks
from harness.stock.stage import stage

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="they cannot load a sanitized agent")

LOAD_S = 1

# Pairs of a caller and something below it, which every run spends time in.
EXPECTED = {
    "redis-server": {
        "cpu": [("aeMain", "processCommand")],
        "wall": [("bioProcessBackgroundJobs", "cond_wait")],
    },
    "nginx": {
        "cpu": [("ngx_spawn_process", "deflate")],
        "wall": [("ngx_master_process_cycle", "sigsuspend")],
    },
    "postgres": {
        "cpu": [("PostmasterMain", "standard_ExecutorRun")],
        "wall": [("pg_sleep", "epoll_wait"), ("CheckpointerMain", "WaitLatch")],
    },
    "python3": {"cpu": [("_PyEval_EvalFrameDefault", "deflate")], "wall": [("Py_RunMain", "sem_")]},
    "xz": {"cpu": [("start_thread", "liblzma.so")], "wall": [("lzma_code", "cond_")]},
    "openssl": {
        "cpu": [("__libc_start_main", "BN_mod_exp_mont_consttime")],
        "wall": [("__libc_start_main", "BN_mod_exp_mont")],
    },
}


def is_below(stack, caller, callee):
    _, found, rest = ";".join(stack).partition(caller)
    return found and callee in rest


@pytest.mark.extra_tools
@pytest.mark.parametrize("name", EXPECTED)
def test_stock_program(server, name):
    options = ["--url", server.url, "--interval", "500ms"]
    with stage(LOAD_S) as alone, stage(LOAD_S, options) as profiled, ThreadPoolExecutor() as pool:
        usual = pool.submit(behaviour, name, alone)
        assert behaviour(name, profiled) == usual.result()
        assert profiled.status == 0
        profile = Profile(server, link_selection(messages(profiled.stderr)[-1])["service"])
        cpu = completeness(stacks(profile, "cpu"), profiled.executable)

    assert profile.service == name
    assert cpu.others.total() - cpu.others["[unsampled]"] < 0.03 * cpu.total, cpu
    assert cpu.share > 0.85, cpu
    assert cpu.total / 1e9 == pytest.approx(profiled.cpu_s, rel=0.1)
    for metric, pairs in EXPECTED[name].items():
        found = stacks(profile, metric)
        assert [pair for pair in pairs if not any(is_below(stack, *pair) for stack in found)] == []
