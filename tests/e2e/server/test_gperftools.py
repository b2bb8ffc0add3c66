"""CPU profiles from gperftools, and naming the bare addresses in them and in pprof files."""

import ctypes.util
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from debug_files import build_id, compile_program, llvm_chains, send

from harness.gperftools import cpu_profile
from harness.paths import ROOT
from harness.pprof import go_pprof, go_top
from harness.server import EMBERLINE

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


def record(file, *command):
    settings = {"CPUPROFILE": str(file), "CPUPROFILE_FREQUENCY": "1000"}
    settings["LD_PRELOAD"] = ctypes.util.find_library("profiler")
    subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)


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


@pytest.mark.extra_tools
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_real_profile_is_named_by_a_debug_file_that_comes_later(server, tmp_path, layout):
    program = compile_program("g++", "-g", *LAYOUTS[layout])
    file, converted = tmp_path / "cpu.prof", tmp_path / "cpu.pb.gz"
    record(file, program, "30")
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


FAR = "-Wl,--section-start=.far=0x900000"
MOVED = {
    "second segment": ("", [FAR]),
    "second segment, fixed": ("", ["-no-pie", "-Wl,-Ttext-segment=0x200000", FAR]),
    "deleted": ("delete", []),
    "moved": ("move", LAYOUTS["pie with code moved, as by lld"]),
    "moved, fixed": ("move", ["-no-pie"]),
    "moved with the header": ("move", ["-Wl,-z,noseparate-code"]),
    "moved to a file": ("memfd", []),
    "moved in part": ("part", []),
}


@pytest.mark.parametrize(("action", "flags"), MOVED.values(), ids=MOVED)
def test_code_that_is_not_plainly_mapped_is_named(server, tmp_path, action, flags):
    program = compile_program("gcc", *flags, source=ROOT / "tests/programs/moved_code.c")
    record(tmp_path / "cpu.prof", shutil.copy(program, tmp_path), action)
    command = [EMBERLINE, "upload", "--url", server.url, "--service", "s", "--binary", program]
    upload = subprocess.run([*command, tmp_path / "cpu.prof"], capture_output=True, text=True, check=True)
    assert "warning" not in upload.stderr
    top = server.get("top")
    selves = Counter({row["name"]: row["self"] for row in top["functions"]})
    assert min(selves["near"], selves["far"]) > 0
    assert selves["near"] + selves["far"] > top["total"] / 2


def test_generated_code_and_a_second_load_stay_apart_from_a_file(server):
    load = "{0}0000-{0}1000 r--p 0 8:1 5 /a.so\n{0}1000-{0}2000 r-xp 1000 8:1 5 /a.so\n"
    load += "{0}2000-{0}3000 rw-p 2000 8:1 5 /a.so\n"
    maps = load.format("7f0a") + "7f0a3000-7f0a4000 r-xp 0 0:0 0\n" + load.format("7f0b")
    records = [(1, [0x7F0A1010]), (2, [0x7F0A3010]), (4, [0x7F0B1010])]
    server.post(cpu_profile(1000, records, maps), service="s")
    assert server.folded("s", "samples") == {"a.so+0x1010": 5, "0x7f0a3010": 2}


def test_a_binary_that_the_profile_does_not_use(server):
    receipt = server.post(cpu_profile(1000, [(1, [0x55D000001A00])], MAPS), service="s", binary="other:ab12")
    assert receipt["warnings"] == ["the profile has no code from this build of other"]
