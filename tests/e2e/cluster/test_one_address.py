"""What may answer at one address: failures inside a 200, a node that fails, and ClickHouse Cloud."""

import struct

import pytest
from front import Answer, Front, exception

from harness.server import ApiError, Server
from harness.upload import Upload

T0 = 1_700_006_400
FAILURE = exception(241, "Memory limit exceeded").body
IN_A_200 = {
    "header": Answer(200, b"", {"X-ClickHouse-Exception-Code": "241"}),
    "header and text": Answer(200, FAILURE, {"x-clickhouse-exception-code": "241"}),
    "text": Answer(200, FAILURE),
    "old text": Answer(200, b"Code: 241, e.displayText() = DB::Exception: No, e.what() = DB::Exception\n"),
    "tagged text": Answer(200, b"\r\n__exception__\r\ntag\r\n" + FAILURE + b"70 tag\r\n__exception__\r\n"),
}


def call(number, name="f"):
    upload = Upload("s", T0 + number)
    upload.series().metric("calls", {name: 1})
    return upload.encode()


@pytest.fixture
def front(node):
    with Front(lambda request: request.forward(node)) as running:
        yield running


@pytest.fixture
def server(front, node, tmp_path):
    with front.before(Server(tmp_path / "db", clickhouse=node)) as running:
        yield running


@pytest.mark.parametrize("kind", [*IN_A_200, "page"])
def test_an_insert_that_fails_inside_a_200_is_not_acknowledged(server, front, node, kind):
    failure, passing = IN_A_200.get(kind, Answer(200, b"<h1>Back soon</h1>")), front.answer
    bodies = {table: call(0, table) for table in ["catalog", "blobs", "vectors", "uploads", "rollups"]}
    for table, body in bodies.items():
        front.answer = lambda request, table=table: (
            failure if request.statement.startswith(f"INSERT INTO {table} ") else request.forward(node)
        )
        assert (table, server.request("POST", "/api/v1/profiles", body).status) == (table, 503)
        front.answer = passing
        server.post(body)
    assert server.folded("s", "calls") == dict.fromkeys(bodies, 1)


@pytest.mark.parametrize("kind", IN_A_200)
def test_rows_that_end_in_a_failure_are_no_answer(server, front, node, kind):
    def cut_short(request):
        if "manifest FROM uploads" not in request.statement:
            return request.forward(node)
        request.body = request.body.rpartition(b" LIMIT ")[0] + b" LIMIT 1 FORMAT RowBinary"
        return Answer(200, request.forward(node).body + IN_A_200[kind].body, IN_A_200[kind].headers)

    for number in range(2):
        server.post(call(number))
    front.answer = cut_short
    with pytest.raises(ApiError, match=r"503.*Code: 241"):
        server.get("top")


def test_a_name_that_reads_like_a_failure_is_none(server):
    text = FAILURE.decode().strip()
    upload = Upload(text, T0, labels={"note": text})
    upload.series().metric("calls", {text: 1})
    server.post(upload.encode())
    assert server.folded(text, "calls") == {text: 1}


def test_a_connection_to_a_node_that_fails_is_given_up(server, front, node):
    server.post(call(0))
    first_sound = next(front.numbers)
    front.answer = lambda request: (
        exception(242) if request.connection < first_sound else request.forward(node)
    )
    server.post(call(1))
    assert server.folded("s", "calls") == {"f": 2}


def test_health_is_not_ok_while_no_node_works(server, front):
    passing, statuses = front.answer, []
    for answer in [lambda _: exception(242), lambda _: IN_A_200["header"], lambda _: Answer(502), passing]:
        front.answer = answer
        statuses.append(server.request("GET", "/healthz").status)
    assert statuses == [503, 503, 503, 200]


def test_in_the_cloud_no_read_is_from_a_replica_that_lags(front, node, tmp_path):
    """There a replica catches up before a read that asks it to. This one has had no vector."""

    def cloud(request):
        if "cloud_mode" in request.statement:
            return Answer(200, struct.pack("<q", 1))
        if request.params.get("select_sequential_consistency") != "1" and "FROM vectors" in request.statement:
            return Answer(200)
        return request.forward(node)

    front.answer = cloud
    server = front.before(Server(tmp_path / "db", clickhouse=node))
    server.place = server.place.replace("://", f"://127.0.0.1:{front.port},")
    with server:
        server.post(call(0))
        assert server.folded("s", "calls") == {"f": 1}
