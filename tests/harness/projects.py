"""A small CMake project that uses the agent, as a user's would."""

from pathlib import Path

CALLS = {"main": 1, "main;own(int)": 1}


def write_project(folder: Path, how_to_get_it: str, options: str = "") -> None:
    """Its program `app` makes CALLS."""
    (folder / "vendor").mkdir()
    (folder / "vendor" / "tiny.h").write_text("inline int vendored(int x) { return x + 1; }\n")
    (folder / "app.cpp").write_text(
        '#include <emberline.h>\n#include <vector>\n#include "vendor/tiny.h"\n'
        "[[gnu::noinline]] int own(int x) {\n"
        '  std::vector<int> v(x); EMBER_VALUE("x", x); return vendored(v[0]);\n}\n'
        "int main(int argc, char **) { return own(argc) - 1; }\n"
    )
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\nset(CMAKE_BUILD_TYPE Release)\n"
        f"{how_to_get_it}\nadd_executable(app app.cpp)\nemberline_instrument(app {options} EXCLUDE vendor)\n"
    )
