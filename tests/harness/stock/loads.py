"""Six programs under load. Each function returns facts about how its program behaved, which depend neither
on the agent nor on how long the load lasted. Servers listen on loopback alone."""

import gzip
import http.client
import lzma
import math
import os
import random
import re
import secrets
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from harness.paths import ROOT
from harness.profiled import wait_until
from harness.stock.stage import Stage

UNPACKED = ROOT / "build-stock"  # by ./dev

Facts = dict[str, object]


def prose(size_bytes: int) -> bytes:
    """Compresses about as well as text does."""
    chance = random.Random(1)
    words = [bytes(chance.choices(b"etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)]
    return b" ".join(chance.choices(words, k=size_bytes // 3))[:size_bytes]


@contextmanager
def redis_server(stage: Stage) -> Iterator[str]:
    """Gives the options with which its tools reach it. The block must stop it."""
    password = secrets.token_hex()
    (stage.folder / "redis.conf").write_text(
        f'bind 127.0.0.1\nport {stage.port}\nrequirepass {password}\ndir {stage.folder}\nsave ""\n'
    )
    # One file is the server and its checking tools, and goes by its name. redis-tools starts no service.
    (stage.folder / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
    with stage.running(stage.folder / "redis-server", "redis.conf"):
        stage.await_log(stage.folder / "stdout", "Ready to accept connections")
        yield f"-h 127.0.0.1 -p {stage.port} -a {password}"


def redis(stage: Stage) -> Facts:
    """Pipelined commands, and a snapshot from a forked child."""
    log = stage.folder / "stdout"
    with redis_server(stage) as access:

        def ask(*words: str) -> str:
            return stage.tool("redis-cli", *access.split(), *words)

        benchmark = f"redis-benchmark {access} -q -c 8 -P 16 -n 40000 -r 50000"
        deadline = time.monotonic() + stage.load_s
        while time.monotonic() < deadline:
            stage.tool(*benchmark.split(), "-t", "set,get,incr,hset,zadd")
        script = "local sum = 0 for i = 1, 100000 do sum = sum + i end return sum"
        replies = [ask("eval", script, "0"), ask("info", "errorstats"), ask("bgsave")]
        stage.await_log(log, "Background saving terminated")
        os.kill(stage.pid, signal.SIGTERM)
    return {
        "replies": replies,
        "snapshot": "RDB looks OK" in stage.tool("redis-check-rdb", "dump.rdb"),
        "warnings": [re.sub(r"\d+", "N", line) for line in re.findall(r" # (.*)", log.read_text())],
    }


NGINX_CONF = """
worker_processes 2;
pid nginx.pid;
error_log error.log notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; fastcgi_temp_path temp; proxy_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    gzip on;
    gzip_types text/plain;
    server {{
        listen 127.0.0.1:{port};
        root .;
        location = /generation {{ return 200 "{generation}"; }}
        location = /page.txt {{}}
        location / {{ return 404; }}
    }}
}}
"""


def nginx(stage: Stage) -> Facts:
    """A daemon with two workers, which drop root if it has it. It is reloaded under load."""
    port, page, log = stage.port, prose(2000), stage.folder / "error.log"
    (stage.folder / "page.txt").write_bytes(page)
    program = stage.copy(UNPACKED / "usr/sbin/nginx")

    def configure(generation: int) -> None:
        (stage.folder / "nginx.conf").write_text(NGINX_CONF.format(port=port, generation=generation))

    def get(target: str) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET", target, headers={"Accept-Encoding": "gzip"})
            return connection.getresponse().read()

    wrk = ["wrk", "-t1", "-c8", f"-d{math.ceil(stage.load_s)}", "-H", "Accept-Encoding: gzip"]
    configure(1)
    with stage.running(program, "-p", stage.folder, "-c", "nginx.conf", "-e", "stderr", as_root=True):
        stage.await_log(log, "start worker process ", 2)
        wait_until(lambda: not Path(f"/proc/{stage.pid}").exists(), "the command has returned")
        master = int((stage.folder / "nginx.pid").read_text())
        generations = [get("/generation")]
        with ThreadPoolExecutor() as pool:
            load = pool.submit(stage.tool, *wrk, f"http://127.0.0.1:{port}/page.txt")
            time.sleep(stage.load_s / 2)
            configure(2)
            os.kill(master, signal.SIGHUP)
            stage.await_log(log, " exited ", 2)
        generations.append(get("/generation"))
        is_whole = gzip.decompress(get("/page.txt")) == page
        os.kill(master, signal.SIGQUIT)
    assert (generations, is_whole, "Non-2xx" in load.result()) == ([b"1", b"2"], True, False)
    return {
        "workers' ends": re.findall(r"worker process \d+ (exited .*)", log.read_text()),
        "warnings": [line for line in log.read_text().splitlines() if "[notice]" not in line],
    }


POSTGRES_CONF = """
listen_addresses = '127.0.0.1'
port = {port}
unix_socket_directories = ''
shared_buffers = 32MB
autovacuum = off
log_line_prefix = ''
"""
BOOKS_BALANCE = "select sum(abalance) = (select sum(delta) from pgbench_history) from pgbench_accounts"


@contextmanager
def postgres_server(stage: Stage) -> Iterator[Callable[..., str]]:
    """With pgbench's tables. Gives a function that runs one of its clients."""
    for part in ("lib", "share"):
        stage.copy(UNPACKED / "usr" / part / "postgresql", f"usr/{part}")
    (tools,) = stage.folder.glob("usr/lib/postgresql/*/bin")
    port, password = stage.port, secrets.token_hex()
    (stage.folder / "password").write_text(password)
    initdb = "-D data -U bench --pwfile=password --auth=scram-sha-256 --no-sync"
    stage.tool(tools / "initdb", *initdb.split())
    (stage.folder / "data/postgresql.conf").write_text(POSTGRES_CONF.format(port=port))

    def client(name: str, *arguments: str) -> str:
        address = ["-h", "127.0.0.1", "-p", str(port), "-U", "bench"]
        return stage.tool(tools / name, *address, *arguments, "postgres", PGPASSWORD=password)

    with stage.running(tools / "postgres", "-D", "data"):
        stage.await_log(stage.folder / "stderr", "ready to accept connections")
        client("pgbench", "--initialize")
        yield client
        os.kill(stage.pid, signal.SIGTERM)


def postgres(stage: Stage) -> Facts:
    """pgbench's transactions, which queue for one row, and a session that sleeps."""
    with postgres_server(stage) as client:
        with ThreadPoolExecutor() as pool:
            sleep = pool.submit(client, "psql", "-XAtc", f"select pg_sleep({stage.load_s}), 'slept'")
            report = client("pgbench", "--client=4", f"--time={math.ceil(stage.load_s)}")
        replies = [sleep.result(), client("psql", "-XAtc", BOOKS_BALANCE)]
    assert replies == ["|slept\n", "t\n"]
    return {"failures": re.findall(r".*(?:failed|aborted).*", report)}


def python(stage: Stage) -> Facts:
    script = stage.copy(Path(__file__).with_name("python_work.py"))
    with stage.running("/usr/bin/python3", script, str(stage.load_s)):
        pass
    return {"digests": stage.stdout}


def xz(stage: Stage) -> Facts:
    block, count = prose(1 << 19), 0
    with stage.running("/usr/bin/xz", "-T2", f"--block-size={len(block)}") as process:
        assert process.stdin
        deadline = time.monotonic() + stage.load_s
        while time.monotonic() < deadline:
            process.stdin.write(block)
            count += 1
    assert lzma.decompress(stage.stdout) == block * count
    return {"first block": stage.stdout[:100_000]}


def openssl(stage: Stage) -> Facts:
    """It times each step with alarm(). Signatures take two steps, and a step at least a second."""
    algorithms = (
        ["rsa2048"] if stage.load_s < 6 else ["-evp", "aes-256-gcm", "sha256", "rsa2048", "ecdsap256"]
    )
    seconds = str(max(1, round(stage.load_s / 6)))
    with stage.running("/usr/bin/openssl", "speed", "-seconds", seconds, "-bytes", "16384", *algorithms):
        pass
    return {"report": re.sub(rb"\s*[\d.]+", b" N", stage.stdout)}


LOADS: dict[str, Callable[[Stage], Facts]] = {
    "redis-server": redis,
    "nginx": nginx,
    "postgres": postgres,
    "python3": python,
    "xz": xz,
    "openssl": openssl,
}


def behaviour(name: str, stage: Stage) -> Facts:
    """Runs a load. Adds the facts that every program has, with numbers left out of its messages."""
    facts = LOADS[name](stage)
    said = {re.sub(r"[\d.]+", "N", line) for line in stage.own_stderr()}
    return facts | {"status": stage.status, "stderr": said}
