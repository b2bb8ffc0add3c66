"""A project that takes the agent from a git URL, on a machine with none of what only the server needs."""

import os
import re
import subprocess
from pathlib import Path

from harness.paths import ROOT
from harness.profiled import profile
from harness.projects import CALLS, write_project


def commit_checkout(repository):
    """As it is now, whether or not it has been committed."""
    git = ["git", f"--git-dir={repository}", "-c", "user.name=Test", "-c", "user.email=test@localhost"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for command in (
        ["init", "-q", "--bare", "-b", "main"],
        ["--work-tree=.", "add", "-A"],
        ["--work-tree=.", "commit", "-q", "-m", "Snapshot"],
    ):
        subprocess.run(git + command, cwd=ROOT, env=environment, check=True)


def link_all(folder, sources, but):
    folder.mkdir()
    for file in (file for source in sources for file in Path(source).glob("*")):
        if not re.match(but, file.name) and not (folder / file.name).is_symlink():
            (folder / file.name).symlink_to(file)
    return str(folder)


def hide_the_servers_needs(folder):
    """Variables under which no Node is found, and no SQLite, libmicrohttpd or GLib can be used."""
    (folder / "include").mkdir(parents=True)
    for header in ("sqlite3.h", "microhttpd.h"):
        (folder / "include" / header).write_text("#error not installed\n")
    modules = subprocess.check_output(["pkg-config", "--variable=pc_path", "pkg-config"], text=True)
    return {
        "CPATH": str(folder / "include"),
        "PATH": link_all(folder / "bin", ["/usr/bin"], but="node|np[mx]|help2man"),
        "PKG_CONFIG_LIBDIR": link_all(folder / "pc", modules.strip().split(":"), "sqlite|libmicrohttpd|glib"),
    }


def test_only_the_agent_is_built_and_it_is_never_instrumented(server, tmp_path):
    commit_checkout(tmp_path / "emberline.git")
    fetch = (
        "add_compile_options($<$<COMPILE_LANGUAGE:C>:-finstrument-functions>)\ninclude(FetchContent)\n"
        f"FetchContent_Declare(emberline GIT_REPOSITORY file://{tmp_path}/emberline.git GIT_TAG main)\n"
        "FetchContent_MakeAvailable(emberline)"
    )
    write_project(tmp_path, fetch, "STATIC")
    variables = hide_the_servers_needs(tmp_path / "machine") | {"CFLAGS": "-finstrument-functions -flto"}
    build = "cmake -B out -G Ninja -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF && cmake --build out"
    subprocess.run(build, shell=True, check=True, cwd=tmp_path, env=os.environ | variables)

    seen, _ = profile(server, tmp_path / "out" / "app")
    assert seen.paths() == CALLS
    assert not (tmp_path / "out" / "CPackConfig.cmake").exists()
