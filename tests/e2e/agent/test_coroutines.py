"""C++20 coroutines, each of whose resumptions is a plain call."""

import re

import pytest

from harness import programs
from harness.profiled import profile
from harness.programs import AFTER_INLINING, GCC_CXX_RECIPE, INSTRUMENT, SLEDS, build

WAYS = {
    # With its hooks, gcc 12 cannot compile a coroutine's tail call.
    "gcc": ("gcc", ("-fno-optimize-sibling-calls", *GCC_CXX_RECIPE)),
    # These two give inlined hooks a return address that is not on the stack.
    "clang": ("clang", INSTRUMENT),
    "clang with frame pointers": ("clang", ("-fno-omit-frame-pointer", *INSTRUMENT)),
    "clang after inlining": ("clang", AFTER_INLINING),
    "sleds": ("clang", SLEDS),
    "gcc, patched": ("gcc", ("-falign-functions=64",)),
    "clang, patched": ("clang", ("-falign-functions=64",)),
}
PINNED = "main;generate;transfer;move;resume;resume_half;leaf;after;produce*;inner*;outer*"


def callers_of(function, paths):
    """Each path's plain functions, which have no arguments in their names."""
    found = {}
    for path, count in paths.items():
        plain = ";".join(name for name in path.split(";") if re.fullmatch(r"\w+", name))
        if path.endswith(f";{function}"):
            found[plain] = found.get(plain, 0) + count
    return found


@pytest.mark.parametrize("way", ["gcc"] if programs.sanitizers() else WAYS)
def test_coroutines_run_under_whoever_resumes_them(server, way):
    compiler, flags = WAYS[way]
    program = build("coroutines.cpp", compiler, ("-O2", "-std=c++20", *flags))
    counted = {"EMBERLINE_COUNT": PINNED} if "patched" in way else {}
    seen, _ = profile(server, program, EMBERLINE_BUDGET="none", **counted)

    paths = seen.paths()
    resumers = {"main;generate;resume": 1001, "main;transfer;resume": 1, "resume_half;resume": 1000}
    assert callers_of("leaf", paths) == {f"{path};leaf": 1000 for path in resumers}
    assert {path: count for path, count in paths.items() if path.endswith(";after")} == {
        f"{path};after": count for path, count in resumers.items()
    }
    assert seen.paths("unwinds") == {}
    if way not in ("clang", "clang with frame pointers"):
        resumed = [
            count for path, count in paths.items() if re.fullmatch(r"main;generate;resume;produce[^;]*", path)
        ]
        assert resumed == [1001]
    # gcc's hooks turn a transfer into a real call, which folds as any recursion does.
    assert max(path.count(";") for path in paths) < (25 if way == "gcc" else 10)
