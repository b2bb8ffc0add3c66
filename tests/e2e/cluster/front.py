"""A proxy before ClickHouse, for what Debian's release cannot be made to do."""

import http.client
import itertools
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def exception(code, text="it failed"):
    return Answer(500, f"Code: {code}. DB::Exception: {text}. (version 26.11.1.1)\n".encode())


@dataclass
class Request:
    params: dict[str, str]
    body: bytes
    connection: int  # They are numbered from 0.

    @property
    def statement(self):
        return self.params.get("query") or self.body.decode()

    def forward(self, node):
        far = http.client.HTTPConnection("127.0.0.1", node.port, timeout=60)
        try:
            far.request("POST", f"/?{urlencode(self.params)}", self.body)
            reply = far.getresponse()
            return Answer(reply.status, reply.read())
        finally:
            far.close()


class Front(ThreadingHTTPServer):
    """`answer` is given each Request, and may be replaced at any time."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.port, self.numbers = answer, self.server_port, itertools.count()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def before(self, server):
        """Makes it the only host of a server that has not started."""
        server.place = server.place.replace(f":{server.clickhouse.port}/", f":{self.port}/")
        return server


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.number = next(self.server.numbers)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.answer(Request(dict(parse_qsl(urlsplit(self.path).query)), body, self.number))
        self.send_response_only(answer.status)
        for name, value in (answer.headers | {"Content-Length": len(answer.body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)
