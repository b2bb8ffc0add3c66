"""Getting debug files into the server, and keeping bad ones from doing harm."""

import contextlib
import http.client
import os
import random
import re
import signal
import sqlite3
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard
from debug_files import (
    addresses_in,
    build_id,
    compile_program,
    functions_in,
    install,
    objcopy,
    sample_each,
    send,
    tool,
    upload_for,
)
from stored import edit

from harness.gateway import gateway
from harness.paths import BUILD
from harness.programs import sanitizers
from harness.server import EMBERLINE, ApiError

TOTAL_AREA = "shapes::total_area"


def store_stripped_profile(server, program):
    """Returns the name that its one function has until there are symbols."""
    (function,) = (function for function in functions_in(program) if "total_area" in function.symbol)
    upload = upload_for(program)
    upload.frame("f", "code", symbol="", offset=function.start, pc=function.start)
    series = upload.series().metric("cpu", {"f": 5})
    series.values("handler", "", {"f": 1}, kind="target")
    server.post(upload.encode())
    return f"app+{function.start:#x}"


def outermost(server):
    return server.get("flamegraph")["functions"]["short_name"][0]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def test_a_better_file_replaces_a_poorer_and_never_the_reverse(server, inlining, tmp_path, refusal):
    digits = build_id(inlining)
    symbols = objcopy(inlining, tmp_path / "symbols", "--strip-debug")
    fewer = objcopy(symbols, tmp_path / "fewer", "--strip-all", "--keep-symbol=main")
    assert store_stripped_profile(server, inlining) == outermost(server)
    assert refusal(server.get, f"symbols/{digits}").status == 404

    assert send(server, symbols).stdout == f"{symbols}: stored: names only, for build {digits}\n"
    assert outermost(server) == TOTAL_AREA
    assert server.get("values")["sites"][0]["top"][0]["short_name"] == TOTAL_AREA
    assert "has only symbols" in refusal(server.get, f"symbols/{digits}", at_least="lines").message
    assert "kept a better file" in send(server, fewer).stdout

    assert "stored: names, lines and inlined calls" in send(server, inlining).stdout
    assert "kept a better file: names, lines and inlined calls" in send(server, symbols).stdout
    server.kill()
    server.start()
    (listed,) = server.get("symbols")["files"]
    assert (listed["build_id"], listed["name"], listed["level"]) == (digits, "app", "dwarf")
    assert server.get(f"symbols/{digits}", at_least="dwarf") == listed
    assert server.get("function", name=TOTAL_AREA)["lines"][0]["line"]
    table = tool(BUILD / "bin/emberline-query", "symbols", digits, "--at-least", "dwarf", "--url", server.url)
    assert re.search(rf"^{digits} +dwarf +{listed['functions']} .* app$", table, re.M)


def test_another_build_lends_no_names(server, inlining):
    unnamed = store_stripped_profile(server, inlining)
    server.post_symbols(compile_program("clang++", "-gdwarf-5").read_bytes())
    assert outermost(server) == unnamed


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug", "installed"])
def test_the_command_finds_a_stripped_programs_debug_file(server, inlining, tmp_path, place):
    debug = objcopy(inlining, tmp_path / "app.debug", "--only-keep-debug")
    stripped = objcopy(inlining, tmp_path / "app", "--strip-all", f"--add-gnu-debuglink={debug}")
    debug = debug.rename(tmp_path / "hidden")
    objcopy(compile_program("clang++", "-gdwarf-5"), tmp_path / "app.debug", "--only-keep-debug")
    arguments = ["--debug-dir", tmp_path / "packages", stripped]
    missed = send(server, *arguments)
    assert (missed.returncode, "it is stripped, and there is no" in missed.stderr) == (1, True)

    (tmp_path / ".debug").mkdir()
    found = install(tmp_path / "packages", debug) if place == "installed" else debug.rename(tmp_path / place)
    assert send(server, *arguments).stdout.startswith(f"{stripped}: found {found}\n{stripped}: stored: ")
    assert server.get("symbols")["files"][0]["level"] == "dwarf"


def test_the_command_sends_no_code_or_data(inlining, tmp_path):
    with gateway(lambda post: 200) as listener:
        subprocess.run(
            [EMBERLINE, "symbols", "--url", listener.url, inlining], check=True, capture_output=True
        )

    (sent,) = (post.body for post in listener.posts)
    for section, is_sent in [(".text", False), (".rodata", False), (".debug_str", True)]:
        subprocess.run(
            ["objcopy", f"--dump-section={section}={tmp_path / 'part'}", inlining, tmp_path / "copy"],
            check=True,
        )
        assert ((tmp_path / "part").read_bytes() in sent) == is_sent


def test_the_command_carries_on_past_a_bad_file(server, inlining, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    sent = send(server, tmp_path / "missing", tmp_path / "fifo", __file__, inlining)
    assert (sent.returncode, "stored" in sent.stdout) == (1, True)
    causes = ["No such file", "not a regular file", "not an ELF file"]
    assert all(cause in line for cause, line in zip(causes, sent.stderr.splitlines(), strict=True))
    assert send(server).returncode == 2
    server.stop()
    assert send(server, inlining, inlining).stderr.count("cannot reach") == 1


def test_installed_files_are_found_unaided(server, inlining):
    broken = compile_program("clang++", "-gdwarf-5")
    os.truncate(install(server.debug_dir, broken), 9000)
    install(server.debug_dir, inlining)
    sample_each(server, broken, addresses_in(broken, 5), service="broken")
    sample_each(server, inlining, addresses_in(inlining, 5))
    # One thread reads them, in order. No query has mentioned either build yet.
    (listed,) = eventually(lambda: server.get("symbols")["files"])
    assert (listed["build_id"], listed["name"], listed["level"]) == (build_id(inlining), "app", "dwarf")
    assert "app+0x" not in server.text("export", service="app")
    assert "app+0x" in server.text("export", service="broken")


def test_a_package_installed_later_names_old_profiles(server, inlining):
    store_stripped_profile(server, inlining)
    server.stop()
    install(server.debug_dir, inlining)
    server.start()
    eventually(lambda: outermost(server) == TOTAL_AREA)


def with_bytes(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


def sections_of(path):
    """{name: (offset, size)}"""
    rows = re.findall(r"\] (\.\S+) +(?!NOBITS)\S+ +\w+ (\w+) (\w+)", tool("readelf", "-SW", path))
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


def section_entry(path, name):
    """Where the section's header is."""
    number = int(re.search(rf"\[ *(\d+)\] {re.escape(name)} ", tool("readelf", "-SW", path))[1])
    return int.from_bytes(path.read_bytes()[40:48], "little") + 64 * number


def test_what_is_no_debug_file_is_refused(idle_server, inlining, tmp_path, refusal):
    whole = inlining.read_bytes()
    packed = objcopy(inlining, tmp_path / "packed", "--compress-debug-sections")
    (tmp_path / "unit.c").write_text("int f(void) { return 1; }\n")
    cases = [
        ("the file is empty", b""),
        ("not an ELF file", b"main;parse 12\n"),
        ("not an ELF file", whole[:20]),
        ("cut short", whole[:-1]),
        ("cut short", whole[: len(whole) // 2]),
        ("no build id", objcopy(inlining, tmp_path / "anonymous", "-R", ".note.gnu.build-id").read_bytes()),
        ("is stripped", objcopy(inlining, tmp_path / "stripped", "--strip-all").read_bytes()),
        ("an object file", compile_program("gcc", "-g", "-c", source=tmp_path / "unit.c").read_bytes()),
        ("a core dump", with_bytes(whole, 16, b"\4\0")),
        ("the DWARF is damaged", with_bytes(whole, sections_of(inlining)[".debug_abbrev"][0], b"\0" * 64)),
        (
            ".debug_info is damaged",
            with_bytes(packed.read_bytes(), sections_of(packed)[".debug_info"][0] + 99, b"x" * 9),
        ),
        # A compressed section that claims to hold a terabyte.
        ("is damaged", with_bytes(packed.read_bytes(), sections_of(packed)[".debug_info"][0] + 13, b"\1")),
    ]
    for cause, body in cases:
        error = refusal(idle_server.post_symbols, body)
        assert (error.status, error.code, cause in error.message) == (400, "invalid_debug_file", True), error
    assert "past the end" in refusal(idle_server.post_symbols, whole, supplement_at=len(whole)).message
    assert "not a build id" in refusal(idle_server.get, "symbols/xyz").message
    assert idle_server.get("symbols")["files"] == []


@pytest.mark.skipif(bool(sanitizers()), reason="a sanitizer's own mappings rule out a limit on memory")
def test_a_small_file_cannot_take_much_memory(idle_server, inlining, refusal):
    """Its strings are followed by a gigabyte of zeros, and it is otherwise sound."""
    offset, size = sections_of(inlining)[".debug_str"]
    packer = zstandard.ZstdCompressor(level=1).compressobj()
    pieces = [inlining.read_bytes()[offset : offset + size], *[bytes(1 << 20)] * 1024]
    section = struct.pack("<IIQQ", 2, 0, sum(map(len, pieces)), 1)
    section += b"".join(map(packer.compress, pieces)) + packer.flush()
    whole, entry = inlining.read_bytes(), section_entry(inlining, ".debug_str")
    compressed = struct.pack("<QQQQ", 0x800, 0, len(whole), len(section))
    error = refusal(idle_server.post_symbols, with_bytes(whole, entry + 8, compressed) + section)
    assert (error.status, "too large to decompress" in error.message) == (400, True)


def test_a_file_past_the_limit_is_refused_before_it_is_sent(idle_server):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", idle_server.port, timeout=60)) as client:
        client.request("POST", "/api/v1/symbols", headers={"Content-Length": str(2**32 + 1)})
        reply = client.getresponse()
        assert (reply.status, b"limit of 4096 MiB" in reply.read()) == (413, True)


def test_a_file_may_be_larger_than_a_profile(server, inlining):
    assert server.post_symbols(inlining.read_bytes() + bytes(65 << 20))["level"] == "dwarf"


def mutate(data, regions, dice):
    data = bytearray(data)
    start, size = dice.choice(regions)
    for _ in range(dice.choice([1, 2, 8, 64])):
        offset = start + dice.randrange(size)
        data[offset] = dice.choice(
            [0, 0xFF, 0x80, dice.randrange(256), data[offset] ^ 1 << dice.randrange(8)]
        )
    return bytes(data)


def test_seeded_mutations_are_stored_or_refused(server, inlining):
    whole = inlining.read_bytes()
    table = int.from_bytes(whole[40:48], "little")
    read = re.compile(r"\.(debug_(?!loc|aranges)|symtab|strtab|shstrtab|note\.gnu\.build)")
    regions = [(0, 64), (table, len(whole) - table)]
    regions += [region for name, region in sections_of(inlining).items() if read.match(name)]
    pairs = addresses_in(inlining, 200)
    sample_each(server, inlining, pairs)

    def outcome(seed):
        try:
            server.post_symbols(mutate(whole, regions, random.Random(seed)))
        except ApiError as error:
            return error.status
        assert server.get("top")["total"] == len(pairs)
        return 200

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(outcome, range(int(os.environ.get("EMBERLINE_MUTATIONS", "120"))))) == {200, 400}


def stop_reader(server):
    """Holds still the process that is reading a debug file, if there is one and it has confined itself."""
    for children in Path(f"/proc/{server.pid}/task").glob("*/children"):
        for pid in map(int, children.read_text().split()):
            with contextlib.suppress(OSError):
                if re.search(r"Max open files +0 ", Path(f"/proc/{pid}/limits").read_text()):
                    os.kill(pid, signal.SIGSTOP)
                    while "State:\tT" not in Path(f"/proc/{pid}/status").read_text():
                        time.sleep(0.001)
                    return pid
    return None


def post_and_stop_reader(pool, server, refusal, body):
    """(the refusal to come, the reader's id). A reader that finishes too soon is given the file again."""
    for _ in range(50):
        refused = pool.submit(refusal, server.post_symbols, body)
        while not refused.done():
            if pid := stop_reader(server):
                return refused, pid
            time.sleep(0.002)
    pytest.fail("no process was seen reading the file")


@pytest.fixture(scope="module")
def slow_file(inlining, tmp_path_factory):
    """Small, but its symbol table lies in a hole of 96 MiB, which takes a while to get through."""
    whole = inlining.read_bytes()
    entry = section_entry(inlining, ".symtab")
    size = 24 << 22
    path = tmp_path_factory.mktemp("slow") / "slow"
    path.write_bytes(
        with_bytes(whole, entry + 24, (1 << 20).to_bytes(8, "little") + size.to_bytes(8, "little"))
    )
    os.truncate(path, (1 << 20) + size)
    return path


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [(signal.SIGSEGV, 400, "damaged"), (signal.SIGXCPU, 400, "more time"), (None, 503, "stopping")],
)
def test_a_reader_that_hangs_or_dies_takes_nothing_with_it(server, slow_file, refusal, ending, status, cause):
    with ThreadPoolExecutor(1) as pool:
        refused, pid = post_and_stop_reader(pool, server, refusal, slow_file.read_bytes())
        assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]
        server.post(b"main 1\n", service="meanwhile")
        assert server.get("top")["total"] == 1
        if ending:
            os.kill(pid, ending)
            os.kill(pid, signal.SIGCONT)
        else:
            server.stop()
        assert (refused.result().status, cause in refused.result().message) == (status, True)
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize(("table", "column"), [("debug_blocks", "data"), ("debug_files", "directory")])
@pytest.mark.sqlite
def test_a_damaged_index_is_an_error_until_the_file_is_sent_again(server, inlining, refusal, table, column):
    store_stripped_profile(server, inlining)
    server.post_symbols(inlining.read_bytes())
    server.stop()
    with contextlib.closing(sqlite3.connect(server.db)) as db, db:
        for key, data in db.execute(f"SELECT id, {column} FROM {table}").fetchall():
            db.execute(
                f"UPDATE {table} SET {column} = ? WHERE id = ?", [data[:-1] + bytes([data[-1] ^ 1]), key]
            )
    edit(server.db, "")
    server.start()
    error = refusal(server.get, "top")
    assert (error.status, "damaged" in error.message) == (500, True)
    server.post_symbols(inlining.read_bytes())
    assert outermost(server) == TOTAL_AREA
