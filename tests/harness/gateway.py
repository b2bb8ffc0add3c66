"""An HTTP server on loopback that stands between an agent and the real server, to get in its way."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Post:
    target: str
    headers: Message
    body: bytes
    reply_headers: dict[str, str] = field(default_factory=dict)
    reply_body: bytes = b"from the \x1b[31mgateway"


@dataclass
class Gateway:
    url: str = ""
    posts: list[Post] = field(default_factory=list)


@contextmanager
def gateway(answer: Callable[[Post], int | None], tls: ssl.SSLContext | None = None) -> Iterator[Gateway]:
    """`answer` gives the status to reply with, or None to hang up without one."""
    state = Gateway()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            post = Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            state.posts.append(post)
            if status := answer(post):
                self.send_response(status)
                for name, value in post.reply_headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(post.reply_body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Listener(ThreadingHTTPServer):
        request_queue_size = 128

    with Listener(("127.0.0.1", 0), Handler) as listener:
        if tls:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        state.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield state
        finally:
            listener.shutdown()
