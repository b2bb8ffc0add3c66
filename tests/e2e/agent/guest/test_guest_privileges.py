"""Hosts that give up privileges, or enter namespaces, which a thread too many can spoil."""

import os
import shutil

import pytest
from guest_driver import BUSY_NS, needs_root, needs_user_namespaces, unsanitized

from harness import programs
from harness.launcher import NOBODY
from harness.profiled import complaints

pytestmark = [pytest.mark.also_launched, unsanitized]


def survive_hidden(hosts, habit):
    """Returns the run, and whether the agent has said that it cannot see sleeping stacks."""
    run = hosts.run("privileges.c", habit)
    said = complaints(run.stderr)
    assert run.status == 0
    assert all("shown as [blocked]" in line and "CAP_SYS_PTRACE" in line for line in said), run
    return run, bool(said)


@needs_root
@pytest.mark.not_launched
def test_after_setuid_sleep_is_blocked_and_cpu_is_as_before(hosts):
    assert survive_hidden(hosts, "drops_root")[1]
    hosts.assert_busy("main;drops_root")
    blocked = "main;drops_root;rest;[blocked]" if hosts.mode.name == "calls" else "[blocked]"
    assert hosts.seen.paths("wall")[blocked] > 2 * BUSY_NS


@needs_root
@pytest.mark.not_launched
def test_a_host_keeps_a_capability_and_the_agent_keeps_none(hosts):
    words = survive_hidden(hosts, "keeps_a_capability")[0].stdout.split()
    permitted = {name: int(mask, 16) for name, mask in zip(words[::2], words[1::2], strict=True)}
    assert permitted == {"privileges": 1 << 10, "ember-keeper": 0, "ember-reporter": 0}
    hosts.assert_busy("main;keeps_a_capability")


@needs_root
def test_two_threads_that_change_users(hosts):
    survive_hidden(hosts, "changes_users_in_two_threads")
    hosts.assert_busy("main;changes_users_in_two_threads")


@needs_user_namespaces
@pytest.mark.parametrize("habit", ["makes_a_user_namespace", "makes_one_at_once", "joins_namespaces"])
def test_calls_that_need_a_single_thread(hosts, habit):
    hosts.survive("privileges.c", habit)
    hosts.assert_busy(f"main;{habit}")


@needs_user_namespaces
@pytest.mark.not_launched
def test_a_new_pid_namespace_profiles_the_children_and_says_so(hosts):
    run = hosts.run("privileges.c", "makes_a_container")
    (notice,) = complaints(run.stderr)
    assert run.status == 0
    assert notice.startswith("emberline: only this process's children will be profiled")
    hosts.assert_busy("main;makes_a_container")
    assert hosts.whole("main;makes_a_container;start_up") > 0


@needs_root
def test_an_empty_jail(hosts):
    (hosts.folder / "jail").mkdir()
    hosts.survive("privileges.c", "enters_a_jail", EMBERLINE_INTERVAL="10s")
    hosts.assert_busy("main;enters_a_jail")


@needs_root
@pytest.mark.not_launched
def test_no_library_is_loaded_from_a_jail(hosts):
    (hosts.folder / "jail" / "lib").mkdir(parents=True)
    (hosts.folder / "jail" / "lib" / "libcurl.so.4").touch()
    run = hosts.run("privileges.c", "enters_a_jail_unannounced", EMBERLINE_INTERVAL="10s")
    (notice,) = complaints(run.stderr)
    assert run.status == 0
    assert "cannot load libcurl: the process has changed its root folder" in notice


@needs_root
@pytest.mark.not_launched
def test_a_setgid_program_takes_no_orders_from_its_caller(hosts):
    host = hosts.folder / "host"
    shutil.copy(
        programs.build(
            "hosts/privileges.c",
            flags=hosts.mode.flags,
            libraries=["-Wl,--undefined=ember_start", *programs.STATIC],
        ),
        host,
    )
    hosts.survive(host, "says_if_it_is_secure", EMBERLINE_OUTPUT="ordinary")
    os.chown(host, 0, NOBODY)
    host.chmod(0o2755)
    if hosts.survive(host, "says_if_it_is_secure", EMBERLINE_OUTPUT="secure").stdout != "1\n":
        pytest.skip("setgid has no effect here")
    assert ((hosts.folder / "ordinary").exists(), (hosts.folder / "secure").exists()) == (True, False)
