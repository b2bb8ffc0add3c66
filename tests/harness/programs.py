"""Builds the programs in tests/programs against the agent under test, and runs them."""

import fcntl
import hashlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.paths import BUILD, ROOT

PROGRAMS = ROOT / "tests" / "programs"
DUKTAPE = Path("/usr/share/duktape")
INCLUDE = ROOT / "agent" / "include"

STATIC = (str(BUILD / "lib" / "libemberline.a"), "-lprotobuf-c", "-lzstd")
SHARED = (f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lemberline")
HEAP = (*SHARED[:2], "-Wl,--push-state,--no-as-needed,-lemberline-heap,--pop-state")
_WRAPPED = ("memcpy", "memmove", "memset", "memcmp", "bcmp", "__memcpy_chk", "__memmove_chk", "__memset_chk")
COPIES = (*(f"-Wl,--wrap={name}" for name in _WRAPPED), str(BUILD / "lib" / "libemberline-copies.a"))
PRELOAD = {"LD_PRELOAD": str(BUILD / "lib" / "libemberline.so")}

# What a process gains beyond the agent's cap: 9 to 12 MiB, of libcurl and of threads' stacks.
LIBCURL_MIB = 14

# Only a build made with tests/aarch64.cmake has these. Its programs run under qemu.
FOREIGN_LIBRARIES = BUILD / "root" / "usr" / "lib" / "aarch64-linux-gnu"
IS_EMULATED = FOREIGN_LIBRARIES.exists()
EMULATOR = ("qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu")

INSTRUMENT = ("-finstrument-functions",)
AFTER_INLINING = ("-finstrument-functions-after-inlining",)
SLEDS = ("-fxray-instrument", "-fxray-instruction-threshold=1")
TARGETS = ("-fsanitize-coverage=func,inline-bool-flag,indirect-calls",)
FOR_PGO = ("-g", "-fdebug-info-for-profiling")
GCC_CXX_RECIPE = (*INSTRUMENT, "-finstrument-functions-exclude-file-list=/usr/include")


def sanitizers() -> str:
    """The -fsanitize= value that the agent was built with, or ""."""
    found = re.search(r"^EMBERLINE_SANITIZE:STRING=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)
    assert found
    return found[1]


def make(name: str, command: Sequence[str | Path], inputs: Sequence[Path]) -> Path:
    """Runs a compiler, unless the same command has already been run on the same inputs."""
    stamps = [(path, path.stat().st_mtime_ns) for path in inputs]
    output = BUILD / "programs" / hashlib.sha256(repr((command, stamps)).encode()).hexdigest()[:16] / name
    output.parent.mkdir(parents=True, exist_ok=True)
    # Another worker may be making the same file.
    with output.with_name(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            partial = output.with_name(f"{name}.partial")
            subprocess.run([*command, "-o", partial], check=True)
            partial.rename(output)
    return output


def _driver(compiler: str, sources: Sequence[Path]) -> list[str]:
    if any(source.name.endswith((".cpp", ".cpp.o")) for source in sources):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    if IS_EMULATED:
        search = [f"-L{FOREIGN_LIBRARIES}", f"-Wl,-rpath-link,{FOREIGN_LIBRARIES}"]
        target = "aarch64-linux-gnu"
        driver = (
            [compiler, f"--target={target}", "-Qunused-arguments"]
            if "clang" in compiler
            else [f"{target}-{compiler}"]
        )
        return [*driver, "-mbranch-protection=standard", "-pthread", *search]
    sanitize = [f"-fsanitize={sanitizers()}", "-fno-sanitize-recover=all", "-g"] if sanitizers() else []
    return [compiler, *sanitize, "-pthread"]


def compile_object(source: str | Path, compiler: str, flags: Sequence[str]) -> Path:
    path = PROGRAMS / source
    standard = "-std=c++17" if path.suffix == ".cpp" else "-std=gnu11"
    command = [*_driver(compiler, [path]), standard, "-D_GNU_SOURCE", f"-I{INCLUDE}", f"-I{DUKTAPE}", *flags]
    inputs = [path, INCLUDE / "emberline.h", *sorted(PROGRAMS.rglob("*.h")), *PROGRAMS.glob("*.txt")]
    return make(f"{path.name}.o", [*command, "-c", path], inputs)


def link(name: str, objects: Sequence[Path], compiler: str, libraries: Sequence[str]) -> Path:
    inputs = [*objects, BUILD / "lib" / "libemberline.a"]
    return make(name, [*_driver(compiler, objects), *objects, *libraries, "-lm"], inputs)


def build(
    source: str,
    compiler: str = "gcc",
    flags: Sequence[str] = ("-O2", *INSTRUMENT),
    libraries: Sequence[str] = SHARED,
) -> Path:
    """A program from one file. It has the file's name, which is therefore its service's too."""
    return link(Path(source).stem, [compile_object(source, compiler, flags)], compiler, libraries)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    cpu_s: float  # of the process and the children that it waited for, as the kernel has it
    elapsed_s: float


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Each test has a spool of its own, since a later one's server may get the same port."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith("EMBERLINE_") or key == "EMBERLINE_SPOOL"
    }
    # gcc 12's leak check can crash on the thread-local storage of a library that dlopen has loaded.
    leak_check = {"LSAN_OPTIONS": "intercept_tls_get_addr=0"} if "address" in sanitizers() else {}
    return inherited | leak_check | dict(variables)


# Whether programs that are given a server run under `emberline run`. tests/e2e/agent/conftest.py sets it.
is_launching = False


def launching(command: Sequence[object], variables: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and its environment, with the launcher in front if `is_launching`."""
    words = [str(word) for word in command]
    if not (is_launching and variables.get("EMBERLINE_URL")):
        return words, environment(variables)
    preloaded = variables.get("LD_PRELOAD", "").split(":")
    heap = ["--heap"] if any("libemberline-heap" in library for library in preloaded) else []
    others = {"LD_PRELOAD": ":".join(library for library in preloaded if "libemberline" not in library)}
    launcher = [str(BUILD / "bin" / "emberline"), "run", "--no-symbols", *heap, "--"]
    return [*launcher, *words], environment({**variables, **others})


def as_if_alone(stderr: str) -> str:
    """Leaves out the launcher's usual lines, and gives its others the agent's prefix."""
    if not is_launching:
        return stderr
    usual = r"^emberline run: (the profile (is|will appear) at |processes that it started ).*\n"
    return re.sub("^emberline run: ", "emberline: ", re.sub(usual, "", stderr, flags=re.M), flags=re.M)


def run(
    command: Sequence[object], variables: Mapping[str, str], cwd: Path | None = None, timeout_s: float = 60
) -> Run:
    """Runs a command to its end, with no EMBERLINE_ variables but those given."""
    if IS_EMULATED:
        folders = ":".join(filter(None, [str(FOREIGN_LIBRARIES), variables.get("LD_LIBRARY_PATH")]))
        loader = {"LD_LIBRARY_PATH": folders, "LD_PRELOAD": variables.get("LD_PRELOAD", "")}
        command = [*EMULATOR, "-E", ",".join(map("=".join, loader.items())), *command]
        variables = {name: value for name, value in variables.items() if name not in loader}
    words, whole_environment = launching(command, variables)
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.monotonic()
        process = subprocess.Popen(
            words,
            env=whole_environment,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        watchdog = threading.Timer(timeout_s, os.killpg, [process.pid, signal.SIGKILL])
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        elapsed_s = time.monotonic() - started
        watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        cpu_s = usage.ru_utime + usage.ru_stime
        return Run(process.returncode, stdout.read(), as_if_alone(stderr.read()), cpu_s, elapsed_s)
