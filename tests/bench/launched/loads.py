"""Programs that stay up, and take a load when they are asked to."""

import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness.stock import loads
from harness.stock.stage import Stage

# Keeps the program busy for about this many seconds. Returns the requests or rounds that it has done.
Load = Callable[[int], int]
Service = Callable[[Stage], AbstractContextManager[Load]]


def number_in(text: str, pattern: str) -> int:
    found = re.search(pattern, text)
    assert found, text
    return int(found[1])


@contextmanager
def redis(stage: Stage) -> Iterator[Load]:
    def load(seconds: int) -> int:
        rounds, deadline = 0, time.monotonic() + seconds
        while time.monotonic() < deadline:
            stage.tool(
                *f"redis-benchmark {access} -q -c 8 -P 16 -n 40000 -r 5000 -t set,get,incr,hset,zadd".split()
            )
            rounds += 1
        return rounds

    with loads.redis_server(stage) as access:
        yield load
        assert stage.tool("redis-cli", *access.split(), "info", "errorstats").split() == ["#", "Errorstats"]
        os.kill(stage.pid, signal.SIGTERM)


@contextmanager
def nginx(stage: Stage) -> Iterator[Load]:
    def load(seconds: int) -> int:
        url = f"http://127.0.0.1:{stage.port}/page.txt"
        report = stage.tool("wrk", "-t1", "-c8", f"-d{seconds}", "-H", "Accept-Encoding: gzip", url)
        assert not re.search("Non-2xx|Socket errors", report), report
        return number_in(report, r"(\d+) requests in")

    (stage.folder / "page.txt").write_bytes(loads.prose(2000))
    (stage.folder / "nginx.conf").write_text(loads.NGINX_CONF.format(port=stage.port, generation=1))
    program = stage.copy(loads.UNPACKED / "usr/sbin/nginx")
    options = ["-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;"]
    with stage.running(program, "-p", stage.folder, *options, as_root=True):
        stage.await_log(stage.folder / "error.log", "start worker process ", 2)
        yield load
        os.kill(stage.pid, signal.SIGTERM)


@contextmanager
def postgres(stage: Stage) -> Iterator[Load]:
    def load(seconds: int) -> int:
        report = client("pgbench", "--client=4", "--no-vacuum", f"--time={seconds}")
        time.sleep(0.05)  # for its backends to end
        return number_in(report, r"actually processed: (\d+)")

    with loads.postgres_server(stage) as client:
        yield load
        assert client("psql", "-XAtc", loads.BOOKS_BALANCE) == "t\n"


@contextmanager
def python(stage: Stage) -> Iterator[Load]:
    def load(seconds: int) -> int:
        assert process.stdin
        answers = stage.stdout.count(b"\n")
        os.write(process.stdin.fileno(), b"%d\n" % seconds)
        time.sleep(seconds)
        stage.await_log(stage.folder / "stdout", "\n", answers + 1)
        return int(stage.stdout.split()[-1])

    script = stage.copy(Path(loads.__file__).with_name("python_work.py"))
    with stage.running("/usr/bin/python3", script) as process:
        yield load


SERVICES: dict[str, Service] = {"Redis": redis, "nginx": nginx, "PostgreSQL": postgres, "Python": python}
