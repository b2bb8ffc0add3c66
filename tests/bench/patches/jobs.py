"""A fixed amount of work for each of the distribution's programs."""

import hashlib
import os
import re
import shutil
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from harness import programs
from harness.profiled import wait_until
from harness.stock import loads
from harness.stock.stage import Stage

WORK = Path(__file__).with_name("work")
CLIENTS_CORE = ("taskset", "-c", "1")


@dataclass
class Result:
    output: object  # the same in every run
    p99_ms: list[float] = field(default_factory=list)  # of each kind of request


# It waits at the barrier just before the work begins. The number scales the work, and 1 is about 10 s.
Run = Callable[[Stage, threading.Barrier, float], Result]


@dataclass
class Job:
    name: str
    run: Run
    module: str  # that has most of its code
    is_tuned_on: bool = True
    can_be_longer: bool = True


def command(words: Callable[[Stage, float], list[str | Path]]) -> Run:
    def run(stage: Stage, ready: threading.Barrier, size: float) -> Result:
        program, *arguments = words(stage, size)
        ready.wait()
        with stage.running(shutil.which(program) or program, *arguments):
            pass
        assert stage.status == 0, stage.stderr
        return Result(hashlib.sha256(stage.stdout).hexdigest())

    return run


def script(interpreter: str, name: str, rounds: int) -> Run:
    return command(lambda stage, size: [interpreter, stage.copy(WORK / name), str(round(rounds * size))])


def sqlite_words(stage: Stage, size: float) -> list[str | Path]:
    (stage.folder / "work.sql").write_text((WORK / "work.sql").read_text() * round(400 * size))
    return ["/usr/bin/sqlite3", ":memory:", ".read work.sql"]


def compiler(name: str) -> Run:
    source = programs.DUKTAPE / "duktape.c"
    return command(lambda _, size: [name, "-O2" if size >= 1 else "-O0", "-w", "-S", "-o", "-", source])


def jq_words(stage: Stage, size: float) -> list[str | Path]:
    rounds = str(round(1800 * size))
    return ["/usr/bin/jq", "-n", "--argjson", "rounds", rounds, "-f", stage.copy(WORK / "work.jq")]


def redis(stage: Stage, ready: threading.Barrier, size: float) -> Result:
    with loads.redis_server(stage) as access:
        requests = round(12_500 * size) * 16
        load = f"redis-benchmark {access} --csv -c 8 -P 16 -n {requests} -r 5000 -t set,get,incr,hset,zadd"
        ready.wait()
        reports = [stage.tool(*CLIENTS_CORE, *load.split()) for _ in range(10)]
        keys = stage.tool("redis-cli", *access.split(), "info", "errorstats")
        os.kill(stage.pid, signal.SIGTERM)
    rows = [line.split(",") for report in reports for line in report.splitlines()[1:]]
    return Result(keys, [float(row[6].strip('"')) for row in rows])


def postgres(stage: Stage, ready: threading.Barrier, size: float) -> Result:
    with loads.postgres_server(stage) as client:
        os.sched_setaffinity(0, {1})
        ready.wait()
        transactions = f"--transactions={round(60_000 * size)}"
        report = client("pgbench", "--client=4", "--select-only", "--no-vacuum", "--log", transactions)
    (log,) = stage.folder.glob("pgbench_log.*")
    times_ms = [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
    parts = [sorted(times_ms[at::5]) for at in range(5)]
    return Result(
        re.findall(r"actually processed: \S+", report), [part[len(part) * 99 // 100] for part in parts]
    )


def nginx(stage: Stage, ready: threading.Barrier, size: float) -> Result:
    (stage.folder / "page.txt").write_bytes(loads.prose(2000))
    (stage.folder / "nginx.conf").write_text(loads.NGINX_CONF.format(port=stage.port, generation=1))
    program = stage.copy(loads.UNPACKED / "usr/sbin/nginx")
    with stage.running(program, "-p", stage.folder, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;"):
        stage.await_log(stage.folder / "error.log", "start worker process ", 2)
        load = f"ab -k -c 8 -n {round(170_000 * size)} -e times.csv http://127.0.0.1:{stage.port}/page.txt"
        ready.wait()
        reports: list[str] = []
        p99_ms: list[float] = []
        for _ in range(5):
            reports += re.findall(
                r"(?:Complete|Failed) requests: .*", stage.tool(*CLIENTS_CORE, *load.split())
            )
            p99_ms += map(float, re.findall(r"^99,(.*)", (stage.folder / "times.csv").read_text(), re.M))
        os.kill(stage.pid, signal.SIGTERM)
    return Result(reports, p99_ms)


def memcached(stage: Stage, ready: threading.Barrier, size: float) -> Result:
    """Four threads, each of which is sent a pipelined batch of commands at a time."""
    program = stage.copy(loads.UNPACKED / "usr/bin/memcached")
    batch = b"".join(b"set k%d 0 0 2\r\n10\r\nget k%d\r\ntouch k%d 0\r\n" % (i, i, i) for i in range(100))
    address = ("127.0.0.1", stage.port)

    def is_listening() -> bool:
        with socket.socket() as peer:
            return peer.connect_ex(address) == 0

    with (
        stage.running(program, "-l", address[0], "-p", str(stage.port), "-U", "0", "-t", "4"),
        ExitStack() as stack,
    ):
        wait_until(is_listening, "it listens")
        peers = [stack.enter_context(socket.create_connection(address)) for _ in range(4)]
        os.sched_setaffinity(0, {1})
        ready.wait()
        reply_bytes = 0
        for _ in range(round(7000 * size)):
            for peer in peers:
                peer.sendall(batch + b"mn\r\n")
            for peer in peers:
                reply = b""
                while not reply.endswith(b"MN\r\n"):
                    reply += peer.recv(1 << 16)
                reply_bytes += len(reply)
        os.kill(stage.pid, signal.SIGTERM)
    return Result(reply_bytes)


JOBS = [
    Job("Redis", redis, "redis-check-rdb"),
    Job("Lua", script("lua5.4", "work.lua", 2000), "lua5.4"),
    Job("SQLite", command(sqlite_words), "libsqlite3.so"),
    Job("Python", script("/usr/bin/python3", "work.py", 600), "python3.11"),
    Job("PostgreSQL", postgres, "postgres"),
    Job("clang", compiler("clang"), "libLLVM-14.so", can_be_longer=False),
    Job("Perl", script("/usr/bin/perl", "work.pl", 4000), "perl", is_tuned_on=False),
    Job("Tcl", script("/usr/bin/tclsh", "work.tcl", 4500), "libtcl8.6.so", is_tuned_on=False),
    Job("jq", command(jq_words), "libjq.so", is_tuned_on=False),
    Job("nginx", nginx, "nginx", is_tuned_on=False),
    Job("memcached", memcached, "memcached", is_tuned_on=False),
    Job("gcc", compiler("gcc"), "cc1", is_tuned_on=False, can_be_longer=False),
]
