"""Function names, with no -rdynamic."""

import re
import shutil
import socket
import subprocess

import pytest
import zstandard

from harness import programs
from harness.profiled import Profile, profile, puppet, wait_until
from harness.programs import GCC_CXX_RECIPE, INSTRUMENT, PRELOAD, SHARED, STATIC, build

pytestmark = pytest.mark.also_launched


@pytest.mark.parametrize("agent", [SHARED, STATIC], ids=["shared", "static"])
@pytest.mark.parametrize(("code", "kind"), [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie")])
def test_static_functions_in_the_program_and_its_libraries(server, tmp_path, agent, code, kind):
    # The library knows nothing of the agent, and is found by a relative path that the program leaves.
    library = build("library.c", flags=["-O2", "-fPIC", *INSTRUMENT], libraries=["-shared"])
    shutil.copy(library, tmp_path / "libpart.so")
    libraries = [kind, f"-L{tmp_path}", "-lpart", *agent]
    program = build("library_user.c", flags=["-O2", code, *INSTRUMENT], libraries=libraries)

    seen, _ = profile(server, program, LD_LIBRARY_PATH=".")
    assert max(seen.paths(), key=len) == "main;program_static;library_entry;library_static"
    modules = {row["name"]: row["module"] for row in seen.get("top", metric="calls")["functions"]}
    assert (modules["program_static"], modules["library_static"]) == ("library_user", "libpart.so")


def test_a_stripped_program_shows_offsets(server, tmp_path):
    program = build("steady.c")
    subprocess.run(["strip", "-o", tmp_path / "steady", program], check=True)
    address = re.search(r"^0*(\w+) T main$", subprocess.check_output(["nm", program], text=True), re.M)[1]

    seen, _ = profile(server, tmp_path / "steady")
    assert seen.paths() == {f"steady+0x{address}": 1}


def test_names_outlive_a_deploy_that_replaces_the_program(server, tmp_path):
    program = tmp_path / "steady"
    shutil.copy(build("steady.c"), program)
    seen = Profile(server, "steady")
    with puppet(program, EMBERLINE_URL=server.url, EMBERLINE_INTERVAL="50ms") as running:
        wait_until(seen.listing, "the first upload")
        program.unlink()
        shutil.copy(build("jumps.c"), program)
        running.step()
        assert running.finish() == []
    assert seen.paths() == {"main": 1, "main;leaf": 1000}


def test_host_and_build_labels_are_added(server):
    program = build("steady.c", libraries=["-Wl,--build-id=0x0123456789abcdef", *SHARED])
    seen, _ = profile(
        server, program, EMBERLINE_SERVICE="my service", EMBERLINE_LABELS=" env = prod ,version=,"
    )

    assert set(seen.get("labels")["labels"]) == {"build", "env", "host", "thread"}
    assert seen.paths(match=f'env="prod",build="0123456789ab",host="{socket.gethostname()}"') == {"main": 1}


@pytest.mark.skipif(bool(programs.sanitizers()), reason="slow to build, and adds no new code under test")
def test_a_cxx_service_reads_well(server):
    seen, _ = profile(server, build("json_service.cpp", flags=["-O2", *GCC_CXX_RECIPE]), 2, 1000)

    rows = seen.get("top", metric="calls", match='thread="http"')["functions"]
    counts = {row["short_name"]: row["self"] for row in rows}
    assert counts["shop::OrderService::handle"] == 2000
    assert counts["shop::OrderService::render"] == 1960
    assert not [name for name in counts if re.search(r"^std::|nlohmann|_Z|[<>]", name)]
    assert seen.get("latency", function="shop::OrderService::handle")["calls"] == 2000


@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer moves libraries about")
@pytest.mark.parametrize("instrument", [(), INSTRUMENT], ids=["sample", "calls"])
def test_libraries_that_take_turns_at_one_address_keep_their_own_names(server, instrument):
    flags = ["-O2", "-fPIC", *instrument]
    plugins = [
        build("plugin.c", flags=[*flags, f"-DNAME={name}"], libraries=["-shared"]) for name in ["one", "two"]
    ]
    program = build("plugin_user.c", flags=flags, libraries=[])
    seen, run = profile(server, program, *plugins, EMBERLINE_INTERVAL="1m", **PRELOAD)

    assert int(run.stdout) > 100
    assert seen.under("use;plugin_run;one") == pytest.approx(600e6, rel=0.3)
    assert seen.under("use;plugin_run;two") > 50e6
    if instrument:
        assert (seen.functions()["one"], seen.functions()["two"]) == (200, 200)


@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")
def test_a_stripped_program_has_a_frame_for_each_function_not_each_instruction(server, tmp_path):
    program = build("sampled.c", flags=["-O2"], libraries=[])
    subprocess.run(["strip", "-o", tmp_path / "sampled", program], check=True)
    symbols = re.findall(r"^0*(\w+) [tT] (\S+)$", subprocess.check_output(["nm", program], text=True), re.M)
    names = {f"sampled+0x{address}": name for address, name in symbols}

    seen, _ = profile(server, tmp_path / "sampled", "sorts", **PRELOAD)
    own = {names.get(name) for name in seen.functions("cpu", "total") if name.startswith("sampled+")}
    assert own == {"_start", "main", "sorts", "compare_numbers"}


@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")
def test_the_agent_takes_names_from_installed_debug_files(tmp_path):
    # Only libc6-dbg has this name. Written to a folder, so that no server can have supplied it.
    program = build("sampled.c", flags=["-O2"], libraries=[])
    assert programs.run([program, "sorts"], {"EMBERLINE_OUTPUT": str(tmp_path)} | PRELOAD).status == 0
    (upload,) = tmp_path.glob("*.ember")
    assert b"__libc_start_call_main" in zstandard.decompress(upload.read_bytes())


@pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")
@pytest.mark.parametrize(
    ("kind", "compiler", "flags"),
    [
        ("-pie", "gcc", ()),
        ("-no-pie", "gcc", ()),
        ("-shared", "gcc", ()),
        ("-pie", "gcc", INSTRUMENT),
        ("-pie", "clang", programs.SLEDS),
    ],
    ids=["pie", "fixed", "library", "counted", "sleds"],
)
def test_code_in_a_second_executable_segment(server, kind, compiler, flags):
    link = [kind, "-Wl,--section-start=far_code=0x2000000"]
    command = [build("segments.c", compiler, ["-O2", "-fPIC", *flags], link)]
    if kind == "-shared":
        command.insert(0, build("plug_in_host.c", flags=["-O2"], libraries=[]))
    seen, _ = profile(server, *command, EMBERLINE_INTERVAL="10s", **PRELOAD)

    assert seen.under("main;plug_in_run;far_work") == pytest.approx(200e6, rel=0.2)
    assert seen.under("main;plug_in_run;far_work;near_work") > 50e6
    if flags:
        assert seen.paths()["main;plug_in_run;far_work;near_work"] == 1
