"""CPU profiles from gperftools, and naming the bare addresses in them and in pprof files."""

import ctypes.util
import os
import re
import subprocess
from collections import Counter

import pytest
from debug_files import build_id, compile_program, llvm_chains, send

from harness.gperftools import cpu_profile
from harness.pprof import go_pprof, go_top

MAPS = """\
55d000001000-55d000003000 r-xp 00001000 08:01 12    /opt/my app/server
55d000003000-55d000004000 r--p 00003000 08:01 12    /opt/my app/server
00001000-00002000 r-xp 00000000 00:00 0
"""


@pytest.mark.parametrize("word", ["<Q", ">Q", "<I", ">I"])
def test_words_of_any_machine(server, word):
    records = [(3, [0x1100, 0x1201]), (2, [0x1100, 0x1100, 0x1201]), (1, [0x1100])]
    server.post(cpu_profile(4000, records, word=word), service="s")
    assert server.folded("s", "samples") == {"0x1200;0x1100": 5, "0x1100": 1}
    assert server.get("top")["total"] == 6 * 4_000_000


def test_addresses_become_offsets_in_their_files(server):
    server.post(cpu_profile(1000, [(1, [0x55D000001A00, 0x1801, 0x55D000003001])], MAPS), service="s")
    assert server.folded("s", "samples") == {"0x55d000003000;0x1800;server+0x1a00": 1}


LAYOUTS = {
    "pie": [],
    "fixed": ["-no-pie"],
    "fixed elsewhere": ["-no-pie", "-Wl,-Ttext-segment=0x200000"],
    "pie with code moved, as by lld": ["-Wl,--section-start=.init=0x41230"],
}


def own_lines(file, program, moved):
    """The samples at each line of the program's source, by pprof and llvm-symbolizer."""
    base = (
        int(re.search(rb"([0-9a-f]+)-\S+ r--p 00000000 .*/app\n", file.read_bytes())[1], 16) if moved else 0
    )
    rows = go_top(file, "samples", "count", "-addresses")
    flats = {
        int(name.split()[0], 16) - base: flat for name, (flat, _) in rows.items() if name.endswith("[app]")
    }
    lines = Counter()
    for flat, chain in zip(flats.values(), llvm_chains(program, flats), strict=True):
        if chain[-1][1].endswith("inlining.cpp"):
            lines[chain[-1][2]] += flat
    return lines


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_real_profile_is_named_by_a_debug_file_that_comes_later(server, tmp_path, layout):
    program = compile_program("g++", "-g", *LAYOUTS[layout])
    file, converted = tmp_path / "cpu.prof", tmp_path / "cpu.pb.gz"
    settings = {"CPUPROFILE": str(file), "CPUPROFILE_FREQUENCY": "1000"}
    settings["LD_PRELOAD"] = ctypes.util.find_library("profiler")
    subprocess.run([program, "30"], env=os.environ | settings, check=True, capture_output=True)
    go_pprof("-proto", f"-output={converted}", file)

    for path in [file, converted]:
        receipt = server.post(path.read_bytes(), service=path.name, binary=f"app:{build_id(program)}")
        assert receipt["warnings"] == []
    assert any(row["name"].startswith("app+0x") for row in server.get("top", service=file.name)["functions"])
    assert send(server, program).returncode == 0

    expected = own_lines(file, program, moved="pie" in layout)
    assert expected.total() > 5
    for path in [file, converted]:
        selection = {"service": path.name, "metric": "samples"}
        ours = Counter()
        for function in server.get("top", limit=1000, **selection)["functions"]:
            for row in server.get("function", name=function["name"], **selection)["lines"]:
                if (row["file"] or "").endswith("inlining.cpp"):
                    ours[row["line"]] += row["self"]
        assert ours == expected


def test_a_binary_that_the_profile_does_not_use(server):
    receipt = server.post(cpu_profile(1000, [(1, [0x55D000001A00])], MAPS), service="s", binary="other:ab12")
    assert receipt["warnings"] == ["the profile has no code from this build of other"]
