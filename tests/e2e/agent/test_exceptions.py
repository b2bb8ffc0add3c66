"""An exception unwinds the calls that it passes through, however the program was built and linked."""

import pytest

from harness import programs
from harness.profiled import profile
from harness.programs import AFTER_INLINING, GCC_CXX_RECIPE, IS_EMULATED, PRELOAD, SHARED, STATIC, build

FLAGS = ("-O2", "-fPIC", *GCC_CXX_RECIPE)
OWN_RUNTIME = ("-static-libstdc++", "-static-libgcc")
THROWN_THROUGH = dict.fromkeys(["thrower", "inner_thrower", "guarded", "rethrower", "late_thrower"], 100)

unsanitized = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer brings its own libstdc++")


def assert_unwound(seen):
    assert seen.functions("unwinds") == THROWN_THROUGH
    assert seen.functions()["clean_up"] == seen.functions()["look_back"] == 100
    assert seen.get("latency", function="guarded")["timed"] == 0
    assert seen.get("latency", function="clean_up")["timed"] > 0


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("libraries", "variables"),
    [
        pytest.param(SHARED, {}, id="shared"),
        pytest.param(STATIC, {}, id="static agent"),
        pytest.param((*SHARED, *OWN_RUNTIME), {}, id="static runtime", marks=unsanitized),
        pytest.param((*STATIC, *OWN_RUNTIME), {}, id="both static", marks=unsanitized),
        pytest.param(OWN_RUNTIME, PRELOAD, id="preloaded, static runtime", marks=unsanitized),
        pytest.param(OWN_RUNTIME[:1], PRELOAD, id="preloaded, shared unwinder", marks=unsanitized),
    ],
)
def test_gccs_exit_hooks_during_an_exception_are_unwinds(server, libraries, variables):
    assert_unwound(profile(server, build("throws.cpp", "gcc", FLAGS, libraries), **variables)[0])


@unsanitized
@pytest.mark.skipif(IS_EMULATED, reason="only gcc cross-compiles here")
def test_clang_gives_the_same_unwinds(server):
    assert_unwound(profile(server, build("throws.cpp", "clang", ("-O2", *AFTER_INLINING)))[0])


@unsanitized
def test_patches_give_the_same_unwinds(server):
    # The flag gives the shortest functions room for a jump.
    program = build("throws.cpp", "gcc", ("-O2", "-fstack-protector-all"), ())
    pinned = ";".join([*THROWN_THROUGH, "clean_up", "look_back", "keeper", "catcher"])
    assert_unwound(profile(server, program, EMBERLINE_COUNT=pinned, **PRELOAD)[0])


@unsanitized
@pytest.mark.parametrize("runtime", [(), OWN_RUNTIME], ids=["shared runtime", "static runtime"])
def test_a_library_that_brings_its_runtime_to_a_c_program(server, runtime):
    library = build("throws.cpp", "gcc", FLAGS, ("-shared", *runtime))
    assert_unwound(profile(server, build("library_loader.c"), library)[0])
