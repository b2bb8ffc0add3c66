"""A child that cannot load the agent starts without it, and with no complaint from its loader."""

import errno
import platform
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from guest_driver import needs_root, unsanitized

from harness import programs
from harness.launcher import AGENT, HEAP_LIBRARY, NOBODY, open_folder

pytestmark = unsanitized

only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

KEPT, LEFT_OUT = str(AGENT), "unset"


def child(compiler="gcc", *flags):
    source = programs.compile_object("hosts/shows_preload.c", compiler, ["-fPIE"])
    return programs.link("child", [source], compiler, flags)


def starter(*flags):
    return programs.build("hosts/starter.c", flags=["-O2", *flags], libraries=["-Wl,-z,now"])


def preload_seen(*arguments, cwd=None, **variables):
    run = programs.run([starter(), *arguments], {"LD_PRELOAD": str(AGENT)} | variables, cwd)
    assert (run.status, run.stderr) == (3, ""), run
    return run.stdout.splitlines()[-1]


def script(path, text):
    path.write_text(text + "\n")
    path.chmod(0o755)
    return path


def loader_of(program):
    return re.search(r"interpreter: (.*)]", subprocess.check_output(["readelf", "-l", program], text=True))[1]


def copy_with_libraries(root, *files):
    """Each goes to its own path under the new root."""
    listing = subprocess.check_output(["ldd", *files], text=True)
    for path in {*map(str, files), *re.findall(r"(/\S+) \(0x", listing)}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


BY_PATH = [
    "execve",
    "execle",
    "fexecve",
    "fexecve-path",
    "execveat",
    "vfork",
    "posix_spawn",
    "system",
    "popen",
]
BY_NAME = ["execvp", "execlp", "posix_spawnp", "small-stack"]


@pytest.mark.parametrize("how", BY_PATH + BY_NAME)
@pytest.mark.parametrize(("compiler", "expected"), [("gcc", KEPT), ("musl-gcc", LEFT_OUT)])
def test_every_way_to_start_a_program(tmp_path, how, compiler, expected):
    # The search passes over a namesake of the other kind, which may not be run.
    shutil.copyfile(child("gcc" if compiler == "musl-gcc" else "musl-gcc"), tmp_path / "child")
    path = f"/nowhere:{tmp_path}:{child(compiler).parent}"
    assert preload_seen(how, "child" if how in BY_NAME else child(compiler), PATH=path) == expected


def test_relative_paths(tmp_path):
    (tmp_path / "below").mkdir()
    shutil.copy(child("musl-gcc"), tmp_path / "child")
    shutil.copy(child(), tmp_path / "below" / "child")
    assert preload_seen("execveat", "child", cwd=tmp_path / "below") == LEFT_OUT
    assert preload_seen("execvp", "child", cwd=tmp_path, PATH="/nowhere:") == LEFT_OUT
    assert preload_seen("posix_spawn", "./child", "move=..", cwd=tmp_path / "below") == LEFT_OUT
    assert preload_seen("posix_spawn", "./child", "move=below", cwd=tmp_path) == KEPT


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program_keeps_it_for_its_children(flag):
    assert preload_seen("execve", child("gcc", flag)) == KEPT


@pytest.mark.parametrize(("compiler", "expected"), [("gcc", KEPT), ("musl-gcc", LEFT_OUT)])
def test_scripts_and_loaders(tmp_path, compiler, expected):
    program = child(compiler)
    inner = script(tmp_path / "inner", f"#! \t{program} -x")
    for line in [
        f"#!{program}",
        f"#!{inner}",
        f"#!/usr/bin/env {program}",
        f"#!{loader_of(program)} {program}",
    ]:
        assert preload_seen("execve", script(tmp_path / "script", line)) == expected, line


@only_x86_64
@pytest.mark.skipif(not Path("/lib/ld-linux.so.2").exists(), reason="needs a 32-bit loader")
def test_a_32_bit_program(tmp_path):
    source = tmp_path / "old.s"
    source.write_text(".globl _start\n_start: mov $1, %eax\nmov $3, %ebx\nint $0x80\n")
    subprocess.run(["gcc", "-m32", "-nostdlib", "-pie", source, "-o", tmp_path / "old"], check=True)
    run = programs.run([starter(), "execve", tmp_path / "old"], {"LD_PRELOAD": str(AGENT)})
    assert (run.status, run.stderr) == (3, "")


def test_other_libraries_stay(tmp_path):
    first, second = tmp_path / "first.so", tmp_path / "second.so"
    for library in first, second:
        subprocess.run(["gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", library], check=True)
    libraries = f"{HEAP_LIBRARY}:{first} {AGENT}::{second}"
    assert preload_seen("execve", child("musl-gcc"), LD_PRELOAD=libraries) == f"{first}:{second}"


@pytest.mark.parametrize("how", ["many-vforks", "small-stack"])
def test_a_large_environment_costs_neither_stack_nor_memory(how):
    assert preload_seen(how, child("musl-gcc"), **{f"V{i}": "" for i in range(3000)}) == LEFT_OUT


@only_x86_64
def test_only_an_old_caller_of_posix_spawn_has_the_shell_run_plain_text(tmp_path):
    text = script(tmp_path / "text", "exit 3")
    for flags, status in [([], errno.ENOEXEC), (["-DOLD_SPAWN"], 3)]:
        for variables in [{}, programs.PRELOAD]:
            assert programs.run([starter(*flags), "posix_spawn", text], variables).status == status


@needs_root
@pytest.mark.parametrize("how", ["execve", "posix_spawn", "system", "popen"])
@pytest.mark.parametrize("mode", [0o755, 0o700])
def test_a_user_who_may_not_read_the_agent(how, mode):
    with open_folder() as folder:
        (folder / "lib").mkdir(mode)
        agent, program = shutil.copy(AGENT, folder / "lib"), shutil.copy(child(), folder)
        seen = preload_seen(how, program, f"user={NOBODY}", cwd=folder, LD_PRELOAD=agent)
    assert (seen == agent) == (mode == 0o755)


def without_version(glibc, name):
    """Makes a copy of glibc look older. The loader goes by a hash, and its definition comes first."""
    another_build(glibc)
    digest = 0
    for byte in name:
        digest = (digest << 4) + byte
        digest = (digest ^ (digest & 0xF0000000) >> 24) & 0x0FFFFFFF
    glibc.write_bytes(glibc.read_bytes().replace(struct.pack("<I", digest), struct.pack("<I", digest + 1), 1))


def another_build(glibc):
    content = bytearray(glibc.read_bytes())
    content[content.index(struct.pack("<III", 4, 20, 3) + b"GNU\0") + 16] ^= 1
    glibc.write_bytes(content)


@needs_root
@pytest.mark.parametrize(
    ("pattern", "change", "expected"),
    [
        pytest.param("libc.so.6", Path.touch, KEPT, id="complete"),
        pytest.param("libc.so.6", another_build, KEPT, id="another-glibc"),
        pytest.param(
            "libc.so.6", lambda path: without_version(path, b"GLIBC_2.35"), LEFT_OUT, id="old-glibc"
        ),
        pytest.param(AGENT.name, Path.unlink, LEFT_OUT, id="no-agent"),
        pytest.param("libzstd.so.1", Path.unlink, LEFT_OUT, id="no-zstd"),
    ],
)
def test_a_new_root(tmp_path, pattern, change, expected):
    copy_with_libraries(tmp_path, child(), AGENT)
    change(next(tmp_path.rglob(pattern)))
    assert preload_seen("execve", child(), f"root={tmp_path}") == expected
