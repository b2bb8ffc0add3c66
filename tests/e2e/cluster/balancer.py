"""A load balancer that gives each request to the next server, and can lose the replies."""

import contextlib
import http.client
import itertools
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Balancer(ThreadingHTTPServer):
    def __init__(self, servers):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.turns = itertools.cycle(servers)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies_to_lose = 0
        self.statuses = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), 502
        with contextlib.suppress(OSError, http.client.HTTPException):
            status = next(self.server.turns).request("POST", self.path, body).status
        self.server.statuses.append(status)
        if status == 200 and self.server.replies_to_lose > 0:
            self.server.replies_to_lose -= 1
            status = 504
        self.send_response_only(status)
        self.send_header("Content-Length", "0")
        self.end_headers()
