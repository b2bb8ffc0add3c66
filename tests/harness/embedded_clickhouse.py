"""A current ClickHouse engine, chdb, behind as much of the HTTP interface as Emberline uses.

It prints the statements that it is sent.

python -m harness.embedded_clickhouse PORT FOLDER
"""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

FOLDER = Path(sys.argv[2])
SESSION, TURN = Session(str(FOLDER / "data")), threading.Lock()
APPLIED: dict[str, str] = {}


def run(params: dict[str, str], body: bytes) -> bytes:
    params.pop("wait_end_of_query", None)
    insert, database = params.pop("query", ""), params.pop("database", "default")
    for name, value in params.items() - APPLIED.items():
        SESSION.query(f"SET {name} = '{value}'")
    APPLIED.update(params)
    SESSION.query(f"USE {database}")
    if insert:
        (FOLDER / "rows").write_bytes(body)
        SESSION.query(insert.replace(" FORMAT ", f" FROM INFILE '{FOLDER / 'rows'}' FORMAT "))
        return b""
    statement, _, format_ = body.decode().partition(" FORMAT ")
    print(statement, flush=True)
    return bytes(SESSION.query(statement, format_ or "TabSeparated").bytes())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            with TURN:
                status, reply = 200, run(dict(parse_qsl(urlsplit(self.path).query)), body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
            print(error, flush=True)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
