"""A real interpreter, which throws by longjmp, against a counting hook in the same run."""

import pytest

from harness import programs
from harness.oracle import counted_by_hook
from harness.profiled import Profile
from harness.programs import AFTER_INLINING, DUKTAPE, INSTRUMENT, PROGRAMS, STATIC, compile_object

pytestmark = [
    pytest.mark.also_launched,
    pytest.mark.skipif(bool(programs.sanitizers()), reason="too slow under a sanitizer"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("compiler", "flags"), [("gcc", INSTRUMENT), ("clang", AFTER_INLINING)])
def test_every_functions_count_and_the_cpu_total(server, compiler, flags):
    objects = [
        compile_object(source, compiler, ["-O2", *flags])
        for source in ("duktape_main.c", DUKTAPE / "duktape.c")
    ]
    oracle = compile_object("counting_hooks.c", compiler, ["-O2"])
    options = ["-no-pie", "-Wl,--wrap=__cyg_profile_func_enter", *STATIC]
    program = programs.link("duktape", [*objects, oracle], compiler, options)

    variables = {"EMBERLINE_URL": server.url, "EMBERLINE_INTERVAL": "1s"}
    run = programs.run([program, 1, -150, PROGRAMS / "workload.js"], variables)
    assert run.status == 0
    seen = Profile(server, "duktape")

    expected = counted_by_hook(program, run.stderr)
    assert len(expected) > 200
    assert seen.functions() == expected
    assert seen.get("top", metric="cpu")["total"] / 1e9 == pytest.approx(run.cpu_s, rel=0.05)

    # Each of the script's 40 errors a round is one longjmp, which never returns.
    assert seen.functions("unwinds")["duk_err_longjmp"] == expected["duk_err_longjmp"] >= 150 * 40
    callers = seen.get("function", name="duk_err_longjmp", metric="calls")
    assert callers["callees"] == []
