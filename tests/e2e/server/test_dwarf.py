"""Inlined calls and source lines, from what real compilers and packaging tools make. LLVM is the oracle."""

import os
import shutil
from pathlib import Path

import pytest
from debug_files import (
    SOURCE,
    addresses_in,
    build_id,
    compile_program,
    differences_in_names,
    expected_lines,
    functions_in,
    line_of,
    llvm_chains,
    objcopy,
    sample_each,
    send,
    server_chains,
    server_lines,
    tool,
    upload_for,
)

from harness.programs import PROGRAMS

MAKE_SQUARES = "make_squares(long)"
NEXT = "(anonymous namespace)::Mixer::next(int)"


def assert_agrees_with_llvm(server, program, pairs, most_functions=None):
    ours = server_chains(server, pairs)
    theirs = llvm_chains(program, [address for _, address in pairs])
    assert sum(len(chain) > 1 for chain in theirs) > len(pairs) // 20
    assert differences_in_names(program, pairs, ours, theirs) == []
    for name, lines in list(expected_lines(ours, theirs).items())[:most_functions]:
        assert server_lines(server, name) == lines, name


def check_program(server, program, *arguments, most=None):
    """Samples first, so that the names have to reach a profile that is already stored."""
    pairs = addresses_in(program, most)
    sample_each(server, program, pairs)
    sent = send(server, *arguments)
    assert (sent.returncode, sent.stderr) == (0, "")
    assert "stored: names, lines and inlined calls" in sent.stdout
    assert_agrees_with_llvm(server, program, pairs, most and 50)


@pytest.mark.parametrize(
    "build",
    ["g++ -g", "g++ -gdwarf-4 -no-pie -flto", "clang++ -gdwarf-5", "clang++ -gdwarf-4 -fuse-ld=gold"],
)
def test_every_address_of_a_program(server, build):
    program = compile_program(*build.split())
    check_program(server, program, program)


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
def test_a_separate_debug_file(server, inlining, tmp_path, compression):
    if compression not in tool("objcopy", "--help"):
        pytest.skip(f"this objcopy has no {compression}")
    options = ["--only-keep-debug", f"--compress-debug-sections={compression}"]
    check_program(server, inlining, objcopy(inlining, tmp_path / "app.debug", *options), most=300)


@pytest.mark.extra_tools
def test_aarch64(server):
    program = compile_program(
        "aarch64-linux-gnu-gcc", "-g", "-D_GNU_SOURCE", source=PROGRAMS / "nested_json.c"
    )
    check_program(server, program, program)


def test_the_c_library_from_its_debug_package(server):
    libc = Path(tool("gcc", "-print-file-name=libc.so.6").strip())
    digits = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    pairs = addresses_in(debug, 2000)
    sample_each(server, libc, pairs)
    assert f"found {debug}" in send(server, libc).stdout
    ours, theirs = server_chains(server, pairs), llvm_chains(debug, [address for _, address in pairs])
    # It exports most functions under aliases that LLVM does not use, so only the shape is compared.
    assert [len(chain) for chain in ours] == [len(chain) for chain in theirs]
    for name, lines in list(expected_lines(ours, theirs).items())[:50]:
        assert server_lines(server, name) == lines, name


@pytest.fixture
def dwz_package(inlining, tmp_path):
    """Laid out like a -dbgsym package: (stripped program, debug folder, debug file, supplement)."""
    debug_dir, digits = tmp_path / "unpacked", build_id(inlining)
    debug = debug_dir / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    supplement = debug_dir / ".dwz/emberline-test.debug"
    for path in (debug, supplement):
        path.parent.mkdir(parents=True)
    twin = shutil.copy(objcopy(inlining, debug, "--only-keep-debug"), tmp_path / "twin")
    tool("dwz", "-m", supplement, "-M", "/usr/lib/debug/.dwz/emberline-test.debug", debug, twin)
    for path in (debug, supplement):
        objcopy(path, path, "--compress-debug-sections")
    return objcopy(inlining, tmp_path / "app", "--strip-all"), debug_dir, debug, supplement


def test_a_package_made_with_dwz(server, inlining, dwz_package):
    stripped, debug_dir, debug, _ = dwz_package
    check_program(server, inlining, "--debug-dir", debug_dir, stripped)
    assert server.post_symbols(debug.read_bytes())["stored"] is False


def test_dwz_without_its_supplement_gives_lines(server, inlining, dwz_package, refusal):
    _, _, debug, supplement = dwz_package
    receipt = server.post_symbols(debug.read_bytes())
    assert receipt["level"] == "lines"
    assert "without its dwz supplement /usr/lib/debug/.dwz/emberline-test.debug" in receipt["warnings"][0]
    assert_has_lines_only(server, inlining)

    size = debug.stat().st_size
    wrong = refusal(server.post_symbols, debug.read_bytes() + inlining.read_bytes(), supplement_at=size)
    assert (wrong.status, wrong.message) == (400, "the supplement is not the one that the file was made with")
    assert "only part of another file's" in refusal(server.post_symbols, supplement.read_bytes()).message


def test_a_path_that_an_upload_names_is_never_opened(server, dwz_package, tmp_path):
    """libdw looks for the supplement by itself, and opening a FIFO would make it wait for ever."""
    _, _, debug, supplement = dwz_package
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "link").write_bytes(bytes(tmp_path / "fifo") + b"\0" + bytes.fromhex(build_id(supplement)))
    objcopy(debug, debug, f"--update-section=.gnu_debugaltlink={tmp_path / 'link'}")
    assert server.post_symbols(debug.read_bytes())["warnings"][0].endswith("/fifo")


def assert_has_lines_only(server, program):
    pairs = [pair for pair in addresses_in(program) if pair[0].symbol == "_Z12make_squaresl"]
    sample_each(server, program, pairs)
    assert {tuple(chain) for chain in server_chains(server, pairs)} == {(MAKE_SQUARES,)}
    assert ("inlining.cpp", line_of("state = state *")) in server_lines(server, MAKE_SQUARES)


def test_split_dwarf_gives_lines(server):
    program = compile_program("g++", "-g", "-gsplit-dwarf")
    sent = send(server, program)
    assert "stored: names and lines" in sent.stdout
    assert "warning: inlined calls are left out, since .dwo and .dwp files are not read" in sent.stdout
    assert_has_lines_only(server, program)


def test_a_function_that_the_linker_dropped_lends_no_lines(server, tmp_path):
    source = tmp_path / "dropped.c"
    statements = "".join(f"    sink = sink * 31 + {i};\n" for i in range(1000))
    source.write_text(
        "volatile long sink;\nint main(void) { for (int i = 0; i < 9; i++) sink = sink * 7 + i; }\n"
        f"void unused(void) {{\n{statements}}}\n"
    )
    program = compile_program("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", source=source)
    sample_each(server, program, addresses_in(program))
    server.post_symbols(program.read_bytes())
    assert set(server_lines(server, "main")) <= {None, ("dropped.c", 2)}


def test_an_assembly_function_with_two_names_has_its_lines(server, tmp_path):
    source = tmp_path / "aliased.s"
    source.write_text(
        ".globl main; .type main, %function; .type alias, %function\nmain: alias:\n"
        "ret\n.size main, . - main; .size alias, . - alias\n"
    )
    program = compile_program("gcc", "-g", source=source)
    sample_each(server, program, addresses_in(program))
    server.post_symbols(program.read_bytes())
    assert set(server_lines(server, "main")) == {("aliased.s", 3)}


@pytest.mark.parametrize("build", ["g++ -g", "g++ -gdwarf-4 -no-pie -flto", "clang++ -gdwarf-5"])
def test_an_inlined_call_is_the_same_function_as_its_copy(server, build):
    program = compile_program(*build.split())
    sample_each(server, program, addresses_in(program))
    server.post_symbols(program.read_bytes())
    reply = server.get("function", name="Mixer::next")
    assert (reply["function"]["name"], reply["function"]["inlined"]) == (NEXT, False)
    assert {caller["name"] for caller in reply["callers"] if caller["inlined"]} == {MAKE_SQUARES}
    assert (str(SOURCE), line_of("state = state *")) in [(row["file"], row["line"]) for row in reply["lines"]]
    assert reply["without_dwarf"] is None

    fold = server.get("function", name="fold")["function"]
    assert (fold["inlined"], fold["calls"], fold["module"]) == (True, None, "app")
    text = server.text("function", name="make_squares", format="text")
    assert "  fold (inlined)\n" in text
    assert f"  {SOURCE}:{line_of('squares.push_back')}\n" in text
    assert "  Mixer::next (inlined)\n" in server.text("flamegraph", format="text", max_nodes=10**6)


def test_a_counted_frame_gains_only_what_is_inlined_within_it(server, inlining):
    pairs = addresses_in(inlining)
    chains = llvm_chains(inlining, [address for _, address in pairs])
    body, pc = next(
        pair
        for pair, chain in zip(pairs, chains, strict=True)
        if len(chain) > 2 and chain[0][0] == "_Z12make_squaresl" and "push_back" in chain[1][0]
    )
    push_back = chains[pairs.index((body, pc))][1][0]
    upload = upload_for(inlining)
    upload.frame("outer", symbol="", offset=body.start, pc=pc)
    upload.frame("middle", symbol=push_back, offset=1, pc=pc)
    upload.frame("stranger", offset=2, pc=pc)
    upload.series().metric("cpu", {"a;outer": 1, "b;middle": 2, "c;stranger": 4})
    server.post(upload.encode())
    server.post_symbols(inlining.read_bytes())

    paths = {value: path.split(";") for path, value in server.folded("app", "cpu").items()}
    assert paths[1][:2] == ["a", MAKE_SQUARES]
    assert len(paths[1]) == 1 + len(chains[pairs.index((body, pc))])
    assert paths[2] == ["b", *paths[1][2:]]
    assert paths[4] == ["c", "stranger"]


def test_inlined_time_is_not_charged_to_counted_calls(server, inlining):
    """As with clang's -finstrument-functions-after-inlining, which counts only the calls that remain."""
    pairs = addresses_in(inlining)
    chains = llvm_chains(inlining, [address for _, address in pairs])
    body, pc = next(p for p, chain in zip(pairs, chains, strict=True) if chain[-1][0] == "next")
    (copy,) = (function for function in functions_in(inlining) if "Mixer4next" in function.symbol)
    upload = upload_for(inlining)
    upload.frame("make", symbol=body.symbol, offset=body.start)
    upload.frame("make@", symbol=body.symbol, offset=body.start, pc=pc)
    upload.frame("sampled", "code", symbol=body.symbol, offset=body.start, pc=pc)
    upload.frame("next", symbol=copy.symbol, offset=copy.start)
    series = upload.series()
    series.metric("cpu", {"make@": 200, "make;next": 30, "other;sampled": 1000})
    series.metric("calls", {"make": 1, "make;next": 3})
    server.post(upload.encode())

    def costs():
        row = server.get("function", name=NEXT)["function"]
        return row["total"], row["counted_total"], row["calls"]

    assert costs() == (30, 30, 3)
    server.post_symbols(inlining.read_bytes())
    assert costs() == (1230, 30, 3)
    nodes = server.get("flamegraph")["nodes"]
    assert list(
        zip(nodes["total"], nodes["counted_total"], nodes["calls"], nodes["inlined"], strict=True)
    ) == [
        (1230, None, None, False),
        (230, 230, 1, False),
        (230, 30, 3, False),
        (1000, 1000, 0, False),
        (1000, None, None, False),
        (1000, None, None, True),
    ]
    assert server.get("timeline", function=NEXT)["total"] == 1230
    assert server.get("latency", function=NEXT)["calls"] == 3


def test_recursion_counts_once_on_a_line(server, inlining):
    (main,) = (function for function in functions_in(inlining) if function.symbol == "main")
    upload = upload_for(inlining)
    upload.frame("main", "code", offset=main.start, pc=main.start)
    upload.frame("no address", "code", symbol="main", offset=main.start)
    upload.series().metric("cpu", {"main;main;main": 5, "main;leaf": 20, "no address": 100})
    server.post(upload.encode())
    before = server.get("function", name="main")
    assert before["lines"] == [{"file": None, "line": None, "self": 105, "total": 125}]
    assert before["without_dwarf"] == {"path": "/usr/bin/app", "build_id": build_id(inlining)}
    assert "emberline symbols '/usr/bin/app'" in server.text("function", name="main", format="text")

    server.post_symbols(inlining.read_bytes())
    first_line = ("inlining.cpp", line_of("int main(") + 1)
    assert server_lines(server, "main") == {first_line: (5, 25), None: (100, 100)}


def test_a_patched_functions_inlined_copies_are_neither_counted_time_nor_a_gap(server, inlining):
    pairs = addresses_in(inlining)
    chains = llvm_chains(inlining, [address for _, address in pairs])
    body, pc = next(p for p, chain in zip(pairs, chains, strict=True) if chain[-1][0] == "next")
    (copy,) = (function for function in functions_in(inlining) if "Mixer4next" in function.symbol)
    upload = upload_for(inlining)
    upload.frame("make@", "watched", symbol=body.symbol, offset=body.start, pc=pc)
    upload.frame("next@", "watched", symbol=copy.symbol, offset=copy.start, pc=copy.start)
    upload.frame("make", symbol=body.symbol, offset=body.start)
    upload.frame("next", symbol=copy.symbol, offset=copy.start)
    series = upload.series().metric("cpu", {"make@": 200, "make@;next@": 30})
    series.metric("calls", {"make": 1, "make;next": 3}).metric("missed_calls", {"make": 6}, variances=[1])
    server.post(upload.encode())
    server.post_symbols(inlining.read_bytes())

    row = server.get("function", name=NEXT)["function"]
    assert [row[key] for key in ("total", "counted_total", "per_call", "partial")] == [230, 30, 10, False]
    # A function's first line ends in its entries.
    exported = server.text("export", format="llvm-sample").splitlines()
    entries = {line.split(":")[0]: line.split(":")[2] for line in exported if line[0] not in "# "}
    assert entries == {body.symbol: "7", copy.symbol: "3"}
