"""The documented ways to build with the agent, from outside the checkout."""

import os
import subprocess

import pytest

from harness import programs
from harness.paths import BUILD
from harness.profiled import profile
from harness.programs import INCLUDE, PROGRAMS
from harness.projects import CALLS, write_project

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="the recipes have no sanitizer flags")

EVERY_MACRO = r"""
#include <emberline.h>
static int twice(int x) { return 2 * x; }
int main(int argc, char **argv) {
    struct ember_options *no_options = NULL;
    int (*handler)(int) = twice;
    EMBER_SCOPE("one"); EMBER_SCOPE("two");
    EMBER_VALUE("count", argc);
    EMBER_VALUE_N("size", sizeof argc, argc);
    EMBER_TARGET("handler", handler);
    EMBER_TARGET("function", twice);
    EMBER_TEXT("name", argv[0]);
    return ember_start(no_options) + ember_pause() + ember_resume() + ember_flush() + ember_stop();
}
"""


def shell(command, cwd, **variables):
    subprocess.run(command, shell=True, check=True, cwd=cwd, env=os.environ | variables)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    return folder


def test_everything_is_installed(prefix):
    names = {path.name for path in prefix.rglob("*")}
    assert names >= {
        "emberline",
        "emberline-query",
        "libemberline.so",
        "libemberline.a",
        "emberline.h",
        "emberline.pc",
    }


@pytest.mark.parametrize(
    "command",
    [
        "cc -O2 -finstrument-functions $APP $(pkg-config --cflags --libs emberline)",
        "cc -O2 -finstrument-functions $APP $(pkg-config --cflags --libs emberline-static)",
        "cc -O2 -flto -finstrument-functions -Wl,--as-needed $(pkg-config --cflags --libs emberline) $APP",
        "clang -O2 -finstrument-functions-after-inlining $APP $(pkg-config --cflags --libs emberline)",
    ],
)
def test_pkg_config(server, tmp_path, prefix, command):
    search_path = str(next(prefix.rglob("pkgconfig")))
    shell(command, tmp_path, APP=str(PROGRAMS / "jumps.c"), PKG_CONFIG_PATH=search_path)
    seen, _ = profile(server, tmp_path / "a.out", "then_the_same_call")
    assert seen.functions()["jump"] == 1000


@pytest.mark.parametrize(
    ("command", "operations"),
    [
        (
            "cc $APP $(pkg-config --cflags --libs emberline-copies emberline-heap emberline)",
            {"memmove", "calloc"},
        ),
        ("cc -flto $APP $(pkg-config --cflags --libs emberline-copies emberline-static)", {"memmove"}),
        ("clang $APP $(pkg-config --cflags --libs emberline-targets emberline)", {"indirect call"}),
        (
            "CC=clang cmake -B out && cmake --build out && cp out/app a.out",
            {"memmove", "calloc", "indirect call"},
        ),
    ],
)
def test_each_kind_of_value_has_a_module(server, tmp_path, prefix, command, operations):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(app C)
        find_package(emberline REQUIRED)
        add_executable(app {PROGRAMS / "sites.c"})
        target_link_libraries(app PRIVATE emberline::targets emberline::copies emberline::heap pthread)
        emberline_instrument(app SLEDS)
    """)
    search_paths = {"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig"))), "CMAKE_PREFIX_PATH": str(prefix)}
    shell(command, tmp_path, APP=str(PROGRAMS / "sites.c"), **search_paths)
    seen, _ = profile(server, tmp_path / "a.out")
    found = {site["operation"] for site in seen.get("values")["sites"]}
    assert found & {"memmove", "calloc", "indirect call"} == operations
    assert seen.get("overhead")["governed"] == ("cmake" in command)


@pytest.mark.parametrize(("compiler", "options"), [("g++", ""), ("g++", "STATIC"), ("clang++", "")])
def test_cmake_package(server, tmp_path, prefix, compiler, options):
    write_project(tmp_path, "find_package(emberline REQUIRED)", options)
    shell("cmake -B out && cmake --build out", tmp_path, CXX=compiler, CMAKE_PREFIX_PATH=str(prefix))
    seen, _ = profile(server, tmp_path / "out" / "app")
    assert seen.paths() == CALLS


@pytest.mark.parametrize(
    "compiler",
    ["gcc -std=c99", "clang -std=c11", "g++ -xc++ -std=c++11 -Wold-style-cast", "clang++ -xc++ -std=c++20"],
)
def test_the_header_is_clean_and_can_be_compiled_away(tmp_path, compiler):
    (tmp_path / "app.c").write_text(EVERY_MACRO)
    command = f"{compiler} -O2 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -I{INCLUDE} app.c"
    shell(f"{command} -c", tmp_path)
    shell(f"{command} -DEMBER_DISABLE && ./a.out && ! nm a.out | grep ember", tmp_path)
