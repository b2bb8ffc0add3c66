"""A service under the Pyroscope SDK.

Usage: service.py URL. It runs until its standard input closes, then prints its CPU and elapsed time, in ns.
"""

import select
import sys
import time

import pyroscope

kept: list[bytes] = []


def spin() -> int:
    x = 1
    for _ in range(200_000):
        x = x * 31 % 251
    return x


def keep() -> None:
    kept.extend([bytes(1 << 20) for _ in range(32)])


def main() -> None:
    pyroscope.configure(
        application_name="python.shop",
        server_address=sys.argv[1],
        tags={"env": "test"},
        upload_interval=1,
        mem_enabled=True,
        mem_heap_sample_size=4096,
    )
    keep()
    started, started_cpu = time.monotonic_ns(), time.thread_time_ns()
    with pyroscope.tag_wrapper({"endpoint": "/cart"}):
        while not select.select([sys.stdin], [], [], 0)[0]:
            spin()
    print(time.thread_time_ns() - started_cpu, time.monotonic_ns() - started)
    pyroscope.shutdown()


main()
