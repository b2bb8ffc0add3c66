"""Small files of each format for the fuzzer to start from, by the name of their target in fuzz.c."""

import gzip
import random

from harness.art import art_trace, random_events
from harness.gperftools import cpu_profile
from harness.perf_script import random_script
from harness.pprof import Pprof
from harness.pyroscope import push_request, series
from harness.upload import Upload
from harness.xray import xray_profile


def native() -> Upload:
    upload = Upload("s", 1_700_000_000, labels={"host": "a"})
    upload.message.id = bytes(range(16))
    upload.frame("memcpy", "code", module="/lib/libc.so.6")
    series = upload.series(thread="t").metric("cpu", {"a;memcpy": 5, "a": 1}).latency("a;b", [10, 2000])
    series.values("n", "a", {1: 5, 9: 3}).values("f", "a", {"b": 2}, kind="target").values("t", "", {"x": 1})
    return upload


def pprofs() -> list[bytes]:
    cpu = Pprof("samples/count cpu/nanoseconds", 1_700_000_000, 10).period("cpu/nanoseconds", 10**7)
    cpu.sample(
        "main@a.go:3;parse|peek", 1, 10**7, labels={"thread": "t", "span_id": "1f", "size": (8, "bytes")}
    )
    module = cpu.mapping("/bin/app", 0x55000, 0x58000, 0x1000, "abcd")
    cpu.sample([cpu.location(mapping=module, address=0x55123)], 2, -5)
    heap = Pprof(
        "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes", id_step=7, packed=False
    )
    heap.period("space/bytes", 4096).sample("main;f", 1, 2, 3, 4, labels={"bytes": 2})
    mutex = Pprof("contentions/count delay/microseconds").sample("main;lock", 3, 50)
    samples = Pprof("samples/count").period("wall/milliseconds", 10).sample("a", 3).sample("", 1)
    return [file.encode() for file in (cpu, heap, mutex, samples)]


def pyroscope_requests() -> dict[str, list[bytes]]:
    cpu, heap, mutex, samples = pprofs()
    config = b'{"delay":{"display-name":"mutex_delay","aggregation":"average","cumulative":true}}'
    labels = {"service_name": "s", "__name__": "process_cpu", "a/b": "c", "span_id": "1"}
    return {
        "ingest": [
            b"a.b{__session_id__=1,k=v}\n1700000000000000000\n1700000001\n\n0\n\n\n%s\n%s" % (config, mutex),
            b"a{service_name=b}\nnow-1h\n20250131\npprof\n100\nsamples\nsum\n\n" + samples,
            b"a.inuse_space\n\n\nfolded\n\nbytes\naverage\n\nmain;f 3\n",
            b"a\n2025-01-01T00:00:00Z\n\n\n99\n\n\n\n" + gzip.compress(b"main 1\n", mtime=0),
        ],
        "push": [
            push_request(series(labels, cpu, gzip.compress(heap, mtime=0), id="1")),
            push_request(
                series(labels | {"__name__": "mutex", "__delta__": "false"}, mutex), series({}, b"")
            ),
        ],
        "selector": [
            b'mutex:delay:nanoseconds:contentions:count\n{service_name=~"sh.*","a.b"!="c\\"d"}',
            b"a%3Ab:c%25:bytes:::delta\n__name__!~`x`, env=prod",
        ],
    }


def seeds() -> dict[str, list[bytes]]:
    rng = random.Random(1)
    maps = "00001000-00002000 r-xp 00001000 08:01 12 /bin/app\n00400000-00500000 r-xp 0 08:01 13 /a\n"
    layouts = [(1, "thread-cpu", False), (2, "wall", True), (3, "dual", False), (3, "dual", True)]
    files = {
        "art": [art_trace(random_events(rng, 20), {1: "main", 2: "b"}, *layout) for layout in layouts],
        "folded": [b"main;parse 3\nmain;parse;f(int) 1e3\n 4\n", b"\xef\xbb\xbf# c\r\na b;c\t0.25\r\na 1 2"],
        "gperftools": [
            cpu_profile(1000, [(3, [0x1100, 0x401201]), (1, [5])], maps, word) for word in ("<Q", ">I")
        ],
        "perf": [
            *(random_script(rng)[0].encode()[:600].rpartition(b"\n")[0] + b"\n" for _ in range(8)),
            b"t 1 [0] 1.0: sched:sched_switch: a=1 ffffffff823e9b3e f ([k])\nt 1 1.0: PERF_RECORD_LOST\n",
            b"t 1/2 U 2025-01-01 10:00:00.1 1.5: 9 cpu-clock/a=1/u:\n\t1 [unknown] (/a)\n\t1 f (inlined)\n",
        ],
        "pprof": pprofs(),
        "xray": [
            xray_profile([([1], 0, 0), ([1, 2], 2, 9), ([1, 2, 1], 1, 2**64 - 1)], [([2], 1, 1)], names="ab")
        ],
    }
    firsts = [examples[0] for examples in files.values()]
    packed = [gzip.compress(file, [9, 0, 1][number % 3], mtime=0) for number, file in enumerate(firsts)]
    return files | {
        "gzip": [*packed, packed[0] + packed[1]],
        "import": [*firsts, *packed, native().encode(), b'{"a": 1}', b"<?xml <svg "],
        "native": [native().message.SerializeToString()],
        **pyroscope_requests(),
    }
