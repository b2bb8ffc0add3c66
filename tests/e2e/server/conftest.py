import pytest
from debug_files import compile_program

from harness.server import ApiError, Server
from harness.upload import Upload


@pytest.fixture(scope="module")
def idle_server(tmp_path_factory):
    """For tests that must store nothing."""
    with Server(tmp_path_factory.mktemp("idle") / "emberline.db") as server:
        yield server


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """For tests that only read: two hosts of "shop", ten seconds apart, and a folded profile of "batch"."""
    with Server(tmp_path_factory.mktemp("shop") / "emberline.db") as server:
        for index, host in enumerate(["web-1", "web-2"]):
            upload = Upload("shop", 1_700_000_000 + 10 * index, labels={"host": host, "env": "prod"})
            upload.frame("find", symbol="_ZN5Cache4findEi")
            upload.frame("find2", symbol="_ZN5Cache4findEPKc")
            upload.frame("parse", symbol="_ZN4json5parseIiEEvT_")
            upload.frame("memcpy", "code", module="/lib/libc.so.6")
            upload.message.health.truncated_calls = 3
            series = upload.series(thread="worker")
            cpu = {"main;parse": 30, "main;parse;memcpy": 10, "main;find": 15, "main;find2": 5}
            series.metric("cpu", {path: ms * 1_000_000 for path, ms in cpu.items()})
            series.metric("calls", {"main": 1, "main;parse": 100, "main;find": 7, "main;find2": 2})
            series.latency("main;parse", [1000] * 9 + [50_000], weight=10)
            series.values("size", "main;parse", {8: 70, 1024: 20, -1: 6, 0: 3, 2**63 - 1: 1}, keep=3)
            series.values("verb", "main", {"GET": 9, "PUT": 1})
            series.values("handler", "main;find", {"parse": 7}, kind="target")
            server.post(upload.encode())
        server.post(b"main;work 3\n", service="batch", from_=1_700_003_600, labels="team=data")
        yield server


@pytest.fixture(scope="session")
def inlining():
    """An optimised C++ program with DWARF."""
    return compile_program("g++", "-g")


@pytest.fixture
def refusal():
    """refusal(server.get, "top", ...) is the ApiError that the call must raise."""

    def call(method, *args, **params):
        with pytest.raises(ApiError) as caught:
            method(*args, **params)
        return caught.value

    return call


@pytest.fixture
def refused(idle_server, refusal):
    """refused(body, ...) is the 4xx that an upload must get, with nothing stored."""

    def post(body, **params):
        error = refusal(idle_server.post, body, **params)
        assert 400 <= error.status < 500
        assert "nothing has been uploaded" in refusal(idle_server.get, "top").message
        return error

    return post
