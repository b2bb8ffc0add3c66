"""From a running program back into the compiler."""

import re
import subprocess

import pytest

from harness import programs
from harness.profiled import profile
from harness.programs import FOR_PGO, PROGRAMS, SLEDS, TARGETS, build
from harness.server import ApiError
from harness.values import line_of

ROUNDS = 20_000_000
FLAGS = ["-O2", *FOR_PGO, *TARGETS, *SLEDS]

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitized agent needs gcc's runtime")


def export(server, **params):
    return server.text("export", format="llvm-sample", **params)


def refusal(server, **params):
    with pytest.raises(ApiError) as caught:
        export(server, **params)
    return caught.value.status, caught.value.message


def test_clang_promotes_the_hot_indirect_call(server, tmp_path):
    program = build("promotion.c", "clang", FLAGS)
    _, before = profile(server, program, ROUNDS)
    server.post_symbols(program.read_bytes())
    samples = tmp_path / "promotion.prof"
    samples.write_text(export(server))

    # By LLVM's own reading of the file.
    shown = subprocess.check_output(["llvm-profdata", "show", "--sample", samples], text=True)
    assert f"calls: scale:{ROUNDS * 49 // 50} fold:{ROUNDS // 50}" in shown
    assert re.search(r"Function: run: \d+, 1, ", shown)

    def rebuild(*flags):
        command = ["clang", "-O2", *FOR_PGO, "-Rpass=.*", *flags, PROGRAMS / "promotion.c"]
        compiled = subprocess.run(
            [*command, "-o", tmp_path / "next"], capture_output=True, text=True, check=True
        )
        assert "warning" not in compiled.stderr
        assert programs.run([tmp_path / "next", ROUNDS], {}).stdout == before.stdout
        return compiled.stderr

    promoted = rf"{line_of('promotion.c', 'step')}:\d+: remark: Promote indirect call to scale "
    assert not re.search(promoted, rebuild())
    assert re.search(promoted, rebuild(f"-fprofile-sample-use={samples}"))


def test_it_refuses_without_dwarf_and_with_several_builds(server):
    first = build("promotion.c", "clang", ["-O2", *TARGETS])
    profile(server, first, ROUNDS // 10)
    for _ in ("no debug file", "one with only symbols"):
        status, message = refusal(server)
        assert (status, "has no DWARF" in message) == (404, True)
        server.post_symbols(first.read_bytes())

    second = build("promotion.c", "clang", FLAGS)
    builds = set(server.get("labels/build")["values"])
    profile(server, second, ROUNDS // 10)
    server.post_symbols(second.read_bytes())
    (latest,) = set(server.get("labels/build")["values"]) - builds

    status, message = refusal(server)
    assert (status, "mixes builds" in message, latest in message) == (409, True, True)
    assert f"scale:{ROUNDS // 10 * 49 // 50}" in export(server, match=f'build="{latest}"')
    assert "module= can be one of" in refusal(server, module="libother.so")[1]
    assert refusal(server, metric="calls")[0] == 400
