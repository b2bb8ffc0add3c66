"""Runs the real `emberline serve` on loopback and talks to it."""

import hashlib
import http.client
import json
import signal
import socket
import ssl
import subprocess
import time
import weakref
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlencode

from harness import clocks
from harness.clickhouse import Endpoint
from harness.paths import BUILD

EMBERLINE = BUILD / "bin" / "emberline"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.text)


class ApiError(Exception):
    """The server answered with an error."""

    def __init__(self, reply: Reply) -> None:
        error = reply.json()["error"]
        self.status = reply.status
        self.code: str = error["code"]
        self.message: str = error["message"]
        super().__init__(f"{self.status} {self.code}: {self.message}")


def api_target(endpoint: str, params: dict[str, object]) -> str:
    """A parameter that is None is left out. `from_` stands for `from`, which Python reserves."""
    query = urlencode({key.rstrip("_"): value for key, value in params.items() if value is not None})
    return f"/api/v1/{endpoint}?{query}"


class Server:
    """Once it has started it keeps its port, so that it can be stopped and started under an agent."""

    # If there is one, a server keeps its data there, and `db` only gives the database a name.
    default_clickhouse: ClassVar[Endpoint | None] = None

    def __init__(self, db: Path, port: int = 0, clickhouse: Endpoint | None = None) -> None:
        self.db = db
        self.clickhouse = clickhouse or self.default_clickhouse
        self.database = "d" + hashlib.sha256(bytes(db)).hexdigest()[:16]
        self.place = self.clickhouse.url(self.database) if self.clickhouse else str(db)
        self.port = port
        # So that no test depends on which debug packages the machine has.
        self.debug_dir = db.with_name("debug")
        self.launcher: list[str] = []  # A command that ends by executing the server.
        self.options: list[str] = []
        self.headers: dict[str, str] = {}
        self.tls: ssl.SSLContext | None = None
        self._process: subprocess.Popen[str] | None = None

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def pid(self) -> int:
        assert self._process, "the server is not running"
        return self._process.pid

    def start(self) -> None:
        assert not self._process, "the server is already running"
        self.port = self.port or self._reserve_port()
        command = [str(EMBERLINE), "serve", "--listen", f"127.0.0.1:{self.port}", "--db", self.place]
        command = [*self.launcher, *command, "--debug-dir", str(self.debug_dir), *self.options]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout
        with self._process.stdout as stdout:
            line = stdout.readline()
        assert line.startswith("listening on http"), f"the server did not start: {line!r}"

    def _reserve_port(self) -> int:
        """While the server is stopped, the kernel could give its port to another test. It passes over a
        port that is bound, and the server can share one with a socket that does not listen."""
        holder = socket.socket()
        weakref.finalize(self, holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Asserts a clean exit, so that a sanitizer's report fails the test. Harmless when stopped."""
        if self._process:
            status = self._end(how)
            assert status == 0, f"the server exited with status {status}"

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def _end(self, how: signal.Signals) -> int:
        process, self._process = self._process, None
        assert process, "the server is not running"
        process.send_signal(how)
        try:
            return process.wait(timeout=60)
        finally:
            process.kill()

    def request(
        self, method: str, target: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> Reply:
        """One exchange, whatever its status."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        if self.tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=120, context=self.tls)
        try:
            connection.request(method, target, body, self.headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def _call(self, endpoint: str, params: dict[str, object], body: bytes | None = None) -> Reply:
        reply = self.request("GET" if body is None else "POST", api_target(endpoint, params), body)
        if reply.status != 200:
            raise ApiError(reply)
        return reply

    def get(self, endpoint: str, **params: object) -> Any:
        """The parsed reply of /api/v1/ENDPOINT. Raises ApiError, as the calls below do."""
        return self._call(endpoint, params).json()

    def text(self, endpoint: str, **params: object) -> str:
        return self._call(endpoint, params).text

    def post(self, body: bytes, **params: object) -> Any:
        return self._call("profiles", params, body).json()

    def post_symbols(self, body: bytes, **params: object) -> Any:
        return self._call("symbols", params, body).json()

    def await_rollups(self) -> None:
        """Returns once every rollup of a time well in the past has been made."""
        deadline = time.monotonic() + 120
        while "\nemberline_rollups_pending 0\n" not in self.request("GET", "/metrics").text:
            assert time.monotonic() < deadline, "rollups are still pending"
            time.sleep(0.02)

    def sql(self, statement: str) -> list[str]:
        """In its ClickHouse database."""
        assert self.clickhouse
        return self.clickhouse.sql(statement, self.database)

    def sweep(self) -> None:
        """Restarts it two hours later, when it deletes the rows of what was dropped or replaced."""
        self.stop()
        self.launcher = clocks.launcher("+2h")
        self.start()
        deadline = time.monotonic() + 60
        while not self.sql(f"SELECT 1 FROM catalog WHERE kind = 'sweep' AND until_ms > {time.time() * 1000}"):
            assert time.monotonic() < deadline, "it has not swept"
            time.sleep(0.05)

    def folded(self, service: str, metric: str, **params: object) -> dict[str, int]:
        """The value of each path, such as {"main;parse": 3}."""
        paths: Counter[str] = Counter()
        export = self.text("export", format="folded", service=service, metric=metric, **params)
        for line in export.splitlines():
            if line.startswith("# "):
                continue
            path, value = line.rsplit(" ", 1)
            paths[path] += int(value)
        return dict(paths)
