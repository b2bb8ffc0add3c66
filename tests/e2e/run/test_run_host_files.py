"""The collector gets at no file that its host could not, and no file holds it up."""

import os
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from plug_ins import Obedient, deploy, workers

from harness import programs
from harness.launcher import NOBODY
from harness.profiled import Profile, wait_until

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
OWN_MOUNTS = ["unshare", "--mount"]
GROUP = 4242


@pytest.fixture
def launcher(real_launcher):
    deploy(real_launcher.folder)
    return real_launcher


def use_by_path(path):
    """A recorder sends no file that seems to be the system's, so the collector has only its word for this."""
    return [f"load /usr/lib/../..{path}", "use", "unload"]


def names_in_library(server):
    """Once the time that was spent there has arrived."""
    seen = Profile(server, "upgrades")
    wait_until(lambda: seen.listing() and seen.under("use") > 50e6, "the library's samples arrive", 20)
    return {name for name in ["plugin_run", "old_work", "new_work"] if seen.under(name)}


NAMED = {"plugin_run", "old_work"}


@needs_root
@pytest.mark.parametrize(
    ("drops", "target", "group", "mode", "names"),
    [
        (True, "libpart.so", 0, 0o604, NAMED),
        (True, "libpart.so", GROUP, 0o640, NAMED),
        (True, "libpart.so", 0, 0o640, set()),
        (True, ".", 0, 0o770, set()),
        (False, "libpart.so", 0, 0o644, NAMED),
        (False, "libpart.so", 0, 0o600, set()),
    ],
    ids=["public", "its group's", "our group's", "in our folder", "public for root", "on root's word alone"],
)
def test_a_path_is_opened_with_the_hosts_rights(launcher, server, drops, target, group, mode, names):
    host = Obedient(launcher, extra_groups=[0])
    with host.unobserved():
        host.do(f"drop {GROUP}" if drops else "stay", *use_by_path(launcher.folder / "libpart.so"))
        os.chown(launcher.folder / target, 0, group)
        os.chmod(launcher.folder / target, mode)
    assert names_in_library(server) == names


@needs_root
def test_a_path_and_its_links_are_followed_inside_the_hosts_root(launcher, server):
    """Our own file at that path is another build."""
    (inside := launcher.folder / "inside").mkdir()
    shutil.copy(launcher.folder / "new.so", inside / "real.so")
    host = Obedient(launcher, *OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs none inside && exec "$@"', "-")
    with host.unobserved():
        host.do(f"!cp libpart.so inside/real.so && ln -s {inside}/real.so inside/link.so")
        host.do(*use_by_path(inside / "link.so"))
    assert names_in_library(server) == NAMED


@needs_root
@pytest.mark.skipif(not Path("/usr/lib/debug").is_dir(), reason="has nowhere to mount debug files")
def test_a_debug_file_is_found_inside_the_hosts_root(launcher, server):
    notes = subprocess.check_output(["readelf", "-n", launcher.folder / "libpart.so"], text=True)
    build_id = notes.partition("Build ID: ")[2].split()[0]
    place = f"/usr/lib/debug/.build-id/{build_id[:2]}"
    host = Obedient(launcher, *OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && exec "$@"', "-")
    host.do(f"!mkdir -p {place} && cp libpart.so {place}/{build_id[2:]}.debug && strip libpart.so")
    host.do("load ./libpart.so", "use")
    assert names_in_library(server) == NAMED


def test_a_fifo_is_not_opened(launcher, server):
    path = launcher.folder / "libpart.so"
    host = Obedient(launcher)
    with host.unobserved():
        host.do(*use_by_path(path))
        path.unlink()
        os.mkfifo(path)
        writer = launcher.cleanup.enter_context(
            subprocess.Popen(["sh", "-c", 'echo; : >"$0"', path], stdout=subprocess.PIPE)
        )
        launcher.cleanup.callback(writer.kill)
        writer.stdout.readline()
    assert (names_in_library(server), writer.poll()) == (set(), None)


@pytest.mark.slow
@needs_root
@pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE")
def test_a_file_system_that_never_answers_holds_nothing_up(launcher, server):
    """The host holds the other end of it, and never reads that."""
    (slow := launcher.folder / "slow").mkdir()
    shutil.copy(launcher.folder / "libpart.so", slow)
    host = Obedient(launcher, *OWN_MOUNTS, "sh", "-c", 'exec "$@" 9<>/dev/fuse', "-")
    with host.unobserved():
        host.do(*use_by_path(slow / "libpart.so"))
        host.do("!mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other none slow")
    assert names_in_library(server) == set()
    assert "libpart.so have no names yet, because it could not be opened in time" in host.finish()


def test_a_library_is_let_go_when_it_is_unloaded_and_found_again_when_it_is_back(launcher, server):
    host = Obedient(launcher)
    for path in ["./libpart.so", f"/usr/lib/../..{launcher.folder}/libpart.so"]:
        host.do(f"load {path}", "use")
        wait_until(lambda: "libpart.so" in host.held_files(), "the collector has the file", 20)
        host.do("unload")
        wait_until(lambda: "libpart.so" not in host.held_files(), "the collector has let go", 20)
    assert "upgrades" in host.held_files()
    host.finish()
    assert (workers(server), Profile(server, "upgrades").under("old_work") > 150e6) == ({"old_work"}, True)


@pytest.mark.slow
def test_many_more_programs_than_descriptors_are_all_named(launcher, server):
    program = programs.build("steady.c", libraries=[*programs.STATIC, "-Wl,--build-id=0x0123456789abcdef"])
    (folder := launcher.folder / "many").mkdir()
    for number in range(600):
        copy = program.read_bytes().replace(bytes.fromhex("0123456789abcdef"), struct.pack("Q", number))
        (folder / str(number)).write_bytes(copy)
        (folder / str(number)).chmod(0o755)
    script = "for each in many/*; do echo | $each; sleep 0.005; done"
    result = launcher.run(
        *["--no-symbols", "--service", "many", "sh", "-c", script],
        variables={"EMBERLINE_INTERVAL": "100ms"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512)),
    )
    assert Profile(server, "many").paths() == {"main": 600, "main;leaf": 600_000}, result.stderr


def status_of(pid):
    return dict(
        line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line
    )


@needs_root
def test_symbols_are_read_by_a_child_with_no_privileges_and_no_secrets(launcher, server):
    host = Obedient(launcher)
    host.do("load ./libpart.so", "use")
    assert names_in_library(server) == NAMED
    (child,) = host.symbol_readers()
    status = status_of(child)
    assert set(status["Uid"].split() + status["Gid"].split()) == {str(NOBODY)}
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert b"EMBERLINE" not in Path(f"/proc/{child}/environ").read_bytes()


def test_a_child_that_dies_is_replaced(launcher, server):
    host = Obedient(launcher)
    wait_until(host.symbol_readers, "the collector has a child")
    with host.unobserved():
        os.kill(*host.symbol_readers(), signal.SIGKILL)
        host.do("load ./libpart.so", "use")
    assert names_in_library(server) == NAMED


@pytest.mark.slow
def test_an_endless_symbol_table_costs_only_its_own_names(launcher, server):
    section_bytes, symtab = 64, 2
    with (launcher.folder / "libpart.so").open("r+b") as library:
        content = bytearray(library.read())
        for at in range(struct.unpack_from("Q", content, 40)[0], len(content), section_bytes):
            if struct.unpack_from("I", content, at + 4) == (symtab,):
                struct.pack_into("QQ", content, at + 24, 2**20, 2**40)
        library.seek(0)
        library.write(content)
        library.truncate(2**40)
    host = Obedient(launcher)
    host.do("load ./libpart.so", "use")
    assert names_in_library(server) == set()
    assert "libpart.so have no names, because its symbols could not be read" in host.finish()
