"""HTTP to this machine only. Uploads use bare streams, because the client shares the server's cores."""

import asyncio
import contextlib
import http.client
import ipaddress
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

TIMEOUT_S = 300
CONNECTION_ERRORS = (OSError, asyncio.IncompleteReadError, asyncio.TimeoutError)


class ServerError(Exception):
    """A server refused a request, or gave a wrong answer."""


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @staticmethod
    def parse(url: str) -> "Address":
        """No name is looked up, and no redirect or proxy is followed later."""
        parts = urlsplit(url)
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
        with contextlib.suppress(ValueError):
            plain = parts.scheme == "http" and parts.path in ("", "/")
            if plain and parts.port and ipaddress.ip_address(host).is_loopback:
                return Address(host, parts.port)
        raise ValueError(f"{url} is not a loopback address such as http://127.0.0.1:4040")

    def request(self, target: str, content_type: str, body: bytes) -> bytes:
        """A POST, for Connection.exchange."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        head = f"POST {target} HTTP/1.1\r\nHost: {host}:{self.port}\r\nContent-Type: {content_type}\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def fetch(self, target: str, content_type: str = "", body: bytes | None = None) -> "Reply":
        """On a connection of its own. Without a body it is a GET."""
        with contextlib.closing(http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT_S)) as link:
            began = time.perf_counter()
            headers = {"Content-Type": content_type} if content_type else {}
            link.request("GET" if body is None else "POST", target, body, headers)
            response = link.getresponse()
            content = response.read()
            return Reply(response.status, bytes(response.headers), content, time.perf_counter() - began)


@dataclass
class Reply:
    status: int
    head: bytes
    body: bytes
    seconds: float

    def accepted(self) -> "Reply":
        """gRPC's status is in the headers or at the end of the body, and its errors come with 200."""
        is_grpc = b"application/grpc" in self.head
        succeeded = not is_grpc or re.search(rb"(?i)grpc-status: ?0\s", self.head + self.body[-1000:])
        if self.status != 200 or not succeeded:
            raise ServerError(f"{self.status}: {self.head[:500]!r} {self.body[:500]!r}")
        return self


class Connection:
    """Opened by the first exchange and kept alive. One that fails is closed, and opens again for the next."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.opened = 0
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def exchange(self, request: bytes) -> Reply:
        began = time.perf_counter()
        if not self._streams:
            self._streams = await asyncio.open_connection(self.address.host, self.address.port)
            self.opened += 1
        reader, writer = self._streams
        alarm = asyncio.get_running_loop().call_later(TIMEOUT_S, writer.transport.abort)
        try:
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await read_body(reader, head)
        except CONNECTION_ERRORS:
            self.close()
            raise
        finally:
            alarm.cancel()
        if b"connection: close" in head:
            self.close()
        return Reply(int(head[9:12]), head, body, time.perf_counter() - began)

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
        self._streams = None


async def read_body(reader: asyncio.StreamReader, head: bytes) -> bytes:
    if length := re.search(rb"content-length: *(\d+)", head):
        return await reader.readexactly(int(length[1]))
    body = b""
    while size := int(await reader.readuntil(b"\r\n"), 16):
        body += (await reader.readexactly(size + 2))[:-2]
    while await reader.readuntil(b"\r\n") != b"\r\n":
        pass
    return body


def send_all(
    address: Address, requests: Iterator[bytes], connections: int, watch: Callable[[], None]
) -> None:
    """In order, as fast as they are acknowledged. `watch` is called each second, and may raise to stop it."""

    async def send() -> None:
        with contextlib.closing(Connection(address)) as connection:
            for request in requests:
                (await connection.exchange(request)).accepted()

    async def supervise() -> None:
        senders = asyncio.gather(*(send() for _ in range(connections)))
        try:
            while not (await asyncio.wait([senders], timeout=1))[0]:
                watch()
            senders.result()
        finally:
            senders.cancel()
            await asyncio.gather(senders, return_exceptions=True)

    asyncio.run(supervise())
