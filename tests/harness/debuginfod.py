"""A stand-in for a debuginfod server, on loopback, and programs whose debug files only it has."""

import re
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def build_id(path: Path) -> str:
    notes = subprocess.run(["readelf", "--notes", path], capture_output=True, text=True).stdout
    found = re.search(r"Build ID: (\w+)", notes)
    assert found, path
    return found[1]


@dataclass
class Package:
    program: Path
    debug_file: Path
    supplement: Path


def package(program: Path, folder: Path) -> Package:
    """Does what Debian does: the program is stripped, and its DWARF is compressed and goes through dwz."""
    made = Package(folder / program.name, folder / "dbgsym", folder / "supplement")
    subprocess.run(["objcopy", "--only-keep-debug", program, made.debug_file], check=True)
    subprocess.run(["objcopy", "--strip-all", program, made.program], check=True)
    twin = shutil.copy(made.debug_file, folder / "twin")
    named = "/usr/lib/debug/.dwz/emberline-test.debug"
    subprocess.run(["dwz", "-m", made.supplement, "-M", named, made.debug_file, twin], check=True)
    for path in (made.debug_file, made.supplement):
        subprocess.run(["objcopy", "--compress-debug-sections", path], check=True)
    return made


class Debuginfod:
    """It never announces a length, as a compressing proxy does not."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.asked: Counter[str] = Counter()
        self.headers: dict[str, str] = {}  # Of the last request.
        self.may_answer = threading.Event()
        self.may_answer.set()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with suppress(ConnectionError):
                    outer._answer(self)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        found = re.fullmatch(r"/buildid/([0-9a-f]+)/debuginfo", request.path)
        wanted = found[1] if found else request.path
        self.headers = dict(request.headers)
        self.asked[wanted] += 1
        self.may_answer.wait()
        request.send_response(200 if wanted in self.files else 404)
        request.end_headers()
        request.wfile.write(self.files.get(wanted, b"not found"))

    def offer(self, made: Package) -> None:
        self.files |= {build_id(path): path.read_bytes() for path in (made.debug_file, made.supplement)}

    def __enter__(self) -> "Debuginfod":
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()
