"""`emberline attach --count`: what it counts, and what it leaves behind."""

import os
import signal
from pathlib import Path

import pytest

from harness import attach, programs
from harness.profiled import wait_until

PINS = ["--count", "step_often", "--count", "tiny", "--count", "by_*", "--count", "fibonacci"]


@pytest.fixture
def host(attacher):
    program = programs.build("patch/counted.c", flags=["-O2"], libraries=[])
    return attacher.cleanup.enter_context(attach.running(program, "serves"))


def tell(host, line):
    host.process.stdin.write(line.encode())
    return host.ask()


def changed_bytes(pid):
    """How many bytes of its code are not as in the files."""
    changed = 0
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for span, rights, offset, _, _, *path in map(str.split, attach.mappings(pid)):
            assert not ("w" in rights and "x" in rights)
            if "x" not in rights or not path or not Path(path[0]).is_file() or "libc.so" in path[0]:
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            original = Path(path[0]).read_bytes()[int(offset, 16) :][: end - start]
            code = os.pread(memory.fileno(), len(original), start)
            changed += sum(a != b for a, b in zip(code.rstrip(b"\0"), original, strict=False) if b or a != 0)
    return changed


def test_counts_are_exact_and_leaving_restores_every_byte(attacher, host):
    attacher.attach(host.pid, "--service", "none").leave()
    # The injector's stub stays in the unused end of a page.
    baseline = changed_bytes(host.pid)
    for service in ["first", "second"]:
        attached = attacher.attach(host.pid, "--service", service, *PINS)
        assert changed_bytes(host.pid) > baseline + 10
        assert [host.ask(), host.ask()] == ["done"] * 2
        attached.leave()
        seen = attacher.profile(service)
        assert seen.paths() == {"step_often": 2, "step_often;by_tail_call": 2000, "step_often;tiny": 2000}
        assert not seen.get("top", metric="calls")["partial"]
        assert (changed_bytes(host.pid), attach.has_recorder(host.pid), host.ask()) == (
            baseline,
            False,
            "done",
        )


def test_it_comes_and_goes_under_running_threads(attacher, host):
    assert [tell(host, "thread") for _ in range(3)] == ["done"] * 3
    for number in range(6):
        attached = attacher.attach(host.pid, "--service", f"round-{number}", "--for", "100ms", *PINS)
        attached.wait()
        assert attacher.profile(f"round-{number}").functions()["tiny"] > 0
    assert host.ask() == "done"


def test_a_child_of_fork_puts_its_own_code_back(attacher, host):
    attached = attacher.attach(host.pid, "--no-children", *PINS)
    child = int(next(line for line in (tell(host, "fork"), host.read()) if line != "done"))
    assert changed_bytes(child) < changed_bytes(host.pid)
    attached.leave()
    assert attacher.profile("counted").listing()


@pytest.mark.slow
def test_after_a_killed_collector_the_patches_go_and_the_next_attach_restores_the_rest(attacher, host):
    attacher.attach(host.pid, "--service", "none").leave()
    baseline = changed_bytes(host.pid)
    assert tell(host, "thread") == "done"
    attached = attacher.attach(host.pid, *PINS)
    patched = changed_bytes(host.pid)
    os.kill(attached.collector, signal.SIGKILL)
    wait_until(lambda: changed_bytes(host.pid) < patched, "the lease has run out")
    attacher.attach(host.pid, "--service", "next").leave()
    assert (changed_bytes(host.pid), host.ask()) == (baseline, "done")


def test_a_pattern_that_matches_nothing_is_an_error(attacher, host):
    said = attacher.start(host.pid, "--for", "50ms", "--count", "step_oftn").wait(status=2)
    assert any('no function matches "step_oftn". Did you mean step_often' in line for line in said)
