"""The files of XRay's profiling mode, and the binary that names them."""

import gzip
import random
import re
import struct
import subprocess
from collections import Counter

import pytest

from harness.programs import PROGRAMS
from harness.server import EMBERLINE
from harness.xray import xray_profile

SOURCE = """
static volatile int sink;
namespace shop {
__attribute__((noinline)) static void leaf(int n) { for (int i = 0; i < n; i++) sink = i; }
__attribute__((noinline)) void order(int n) { for (int i = 0; i < n; i++) leaf(1000); sink = 0; }
}
extern "C" __attribute__((noinline)) void never() { sink = 1; }
int main() { for (int i = 0; i < 5; i++) shop::order(7); shop::leaf(1); return sink; }
"""


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def records_of(profile):
    at = 48
    while at < len(profile):
        path = []
        while number := struct.unpack_from("<i", profile, at)[0]:
            path, at = [number, *path], at + 4
        yield (path, *struct.unpack_from("<QQ", profile, at + 4))
        at += 20


def test_a_real_program(server, tmp_path):
    (tmp_path / "app.cpp").write_text(SOURCE)
    output("clang", "-c", PROGRAMS / "xray_profiling.c", cwd=tmp_path)
    flags = ["-O1", "-fxray-instrument", "-fxray-instruction-threshold=1", "-fxray-modes=xray-profiling"]
    output("clang++", *flags, "app.cpp", "xray_profiling.o", "-o", "app", cwd=tmp_path)
    output("./app", cwd=tmp_path)
    profile = next(tmp_path.glob("xray-log.*")).read_bytes()
    (tmp_path / "plain").write_bytes(profile)
    (tmp_path / "packed").write_bytes(gzip.compress(profile))

    def upload(file, *options):
        command = [EMBERLINE, "upload", "--url", server.url, "--service", file, *options, file]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    sleds = output("llvm-xray", "extract", "--symbolize", "app", cwd=tmp_path)
    names = {
        int(number): name for number, name in re.findall(r"id: (\d+),.* function-name: '?(.*?)'?, v", sleds)
    }
    inclusive = {names[path[-1]]: 0 for path, *_ in records_of(profile)}
    for path, _, ticks in records_of(profile):
        inclusive[names[path[-1]]] += ticks
    for file in ["plain", "packed"]:
        assert upload(file, "--binary", "app").returncode == 0
        assert server.folded(file, "calls") == {
            "main": 1,
            "main;shop::leaf(int)": 1,
            "main;shop::order(int)": 5,
            "main;shop::order(int);shop::leaf(int)": 35,
        }
        assert {
            row["name"]: row["total"] for row in server.get("top", service=file)["functions"]
        } == inclusive

    output("strip", "app", "-o", "stripped", cwd=tmp_path)
    assert "--binary PROGRAM" in upload("plain").stderr
    assert "it is stripped" in upload("plain", "--binary", "stripped").stderr
    assert "built with -fxray-instrument, and there are 0" in upload("plain", "--binary", EMBERLINE).stderr


def test_open_calls_and_lost_time(server):
    records = [([1], 0, 0), ([1, 2], 1, 2**64 - 9), ([1, 2, 3], 2, 30), ([1, 3], 1, 6)]
    receipt = server.post(xray_profile(records, [([1], 1, 3)], names="abc"), service="s", rate="3e9")
    assert "longjmp" in receipt["warnings"][0]
    assert server.folded("s", "wall", from_=1_700_000_000, until=1_700_000_001) == {
        "a": 1,
        "a;b;c": 10,
        "a;c": 2,
    }


def test_random_trees_come_back(server):
    rng = random.Random(1)
    for service in range(10):
        threads, calls, ticks = [[], []], Counter(), Counter()
        for _ in range(50):
            path, count, own = (
                rng.choices([1, 2, 3], k=rng.randint(1, 5)),
                rng.randint(1, 9),
                rng.randint(1, 2**50),
            )
            thread, name = rng.choice(threads), ";".join("abc"[number - 1] for number in path)
            thread += [(path, count, own), *((path[:depth], 0, own) for depth in range(1, len(path)))]
            calls[name] += count
            ticks[name] += own
        server.post(xray_profile(*threads, names="abc"), service=service)
        assert (server.folded(service, "calls"), server.folded(service, "ticks")) == (calls, ticks)


def test_every_truncation(refused):
    profile = xray_profile([([1], 1, 5), ([1, 1], 1, 2)], names="a")
    start = profile.index(b"forpyarx")
    for size in range(len(profile) - start):
        cause = "holds no calls" if size == 32 else f"cut short at offset {size}"
        assert cause in refused(profile[: start + size], service="s").message


BAD = [
    (
        xray_profile([([3], 1, 1)], names="ab"),
        "offset 48: it has function number 3, but the program has only 2",
    ),
    (xray_profile([([], 1, 1)], names="a"), "offset 48: it is damaged"),
    (xray_profile(names="a") + bytes(16), "block at offset 32 is damaged"),
    (xray_profile(names="a").replace(b"\x24\x04", b"\x25\x04"), "not that of version"),
    (xray_profile([([1] * 16_385, 1, 1)], names="a"), "limit of 16384 frames"),
]


@pytest.mark.parametrize(("profile", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_bad_profile(refused, profile, cause):
    assert cause in refused(profile, service="s").message
