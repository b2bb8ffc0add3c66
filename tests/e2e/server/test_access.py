"""Tokens, HTTPS and reverse proxies."""

import base64
import contextlib
import http.client
import os
import socket
import subprocess

import pytest
from stored import wait_for

from harness import programs
from harness.paths import BUILD
from harness.secured import SecuredServer, make_certificate
from harness.server import EMBERLINE, Server
from harness.stock.loads import UNPACKED

QUERY = BUILD / "bin" / "emberline-query"
FOLDED = b"main;work 3\n"
LONG = "a-token-that-is-long-enough"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with SecuredServer(tmp_path_factory.mktemp("secured"), tls=True) as server:
        server.post(FOLDED, service="s")
        yield server


def ask(server, request, authorization, body=FOLDED):
    method, target = request.split()
    return server.request(
        method, target, body if method == "POST" else None, {"Authorization": authorization}
    )


@pytest.mark.parametrize(
    ("request_", "roles"),
    [
        ("GET /api/v1/services", "read"),
        ("HEAD /api/v1/export?service=s", "read"),
        ("GET /metrics", "read"),
        ("GET /api/v1/symbols", "read"),
        ("GET /api/v1/symbols/ab12", "read write"),
        ("POST /querier.v1.QuerierService/ProfileTypes", "read"),
        ("POST /api/v1/profiles?service=t", "write"),
        ("POST /api/v1/symbols", "write"),
        ("POST /ingest?name=u", "write"),
        ("POST /push.v1.PusherService/Push", "write"),
        ("DELETE /api/v1/services/absent", ""),
        ("GET /api/v1/probes", "read"),
        ("POST /api/v1/probes?service=s&function=f", ""),
        ("DELETE /api/v1/probes?id=1", ""),
        ("DELETE /api/v1/probes/1", ""),
    ],
)
def test_who_may_do_what(secured, request_, roles):
    for role in ["read", "write", "admin"]:
        status = ask(secured, request_, f"Bearer {secured.token(role)}").status
        assert status != 401
        assert (status != 403) == (role in [*roles.split(), "admin"]), role
    for authorization in ["", "Bearer", "Bearer " + secured.token("admin")[:-1], "Basic !", "Basic Og=="]:
        reply = ask(secured, request_, authorization)
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, 'Bearer realm="Emberline"')


def test_a_refused_upload_is_not_stored(secured):
    ask(secured, "POST /api/v1/profiles?service=refused", f"Bearer {secured.token('read')}")
    assert "refused" not in [service["name"] for service in secured.get("services")["services"]]


def test_the_page_and_the_health_check_are_open(secured):
    for path in ["/", "/app.js", "/healthz"]:
        assert ask(secured, f"GET {path}", "").status == 200


def test_basic_takes_any_user(secured):
    for user in ["", "grafana"]:
        credentials = base64.b64encode(f"{user}:{secured.token('read')}".encode()).decode()
        assert ask(secured, "GET /api/v1/services", f"basic {credentials}").status == 200


def test_with_tokens_any_host_will_do_but_no_other_origin(secured):
    headers = {"Host": "profiles.example"}
    reply = secured.request("POST", "/api/v1/profiles?service=t", FOLDED, headers)
    assert reply.json()["url"].startswith("https://profiles.example/?service=t")
    foreign = headers | {"Origin": "https://other.example"}
    assert secured.request("GET", "/api/v1/services", headers=foreign).status == 403


def test_the_pages_script_loads_through_a_proxy_that_changes_the_host(secured):
    assert secured.request("GET", "/app.js", headers={"Origin": "https://tools.example"}).status == 200


def test_the_public_origin_may_upload_through_a_proxy_that_changes_the_host(tmp_path):
    server = Server(tmp_path / "emberline.db")
    server.options = ["--public-url", "https://tools.example/emberline", "--proxy-has-login"]
    others = [
        "http://tools.example",
        "https://tools.exam",
        "https://tools.example.org",
        "https://",
        "https:",
        "null",
    ]
    with server:
        for origin in ["https://tools.example", *others]:
            reply = server.request("POST", "/api/v1/profiles?service=t", FOLDED, {"Origin": origin})
            assert reply.status == (403 if origin in others else 200)


def test_tokens_from_the_environment_and_several_to_a_file(tmp_path, monkeypatch):
    (tmp_path / "write").write_bytes(f"\ufeffold-{LONG}\r\n\r\n new-{LONG} \r\n".encode())
    monkeypatch.setenv("EMBERLINE_READ_TOKEN", LONG)
    server = Server(tmp_path / "emberline.db")
    server.options = ["--tokens", str(tmp_path)]
    with server:
        for token in [f"old-{LONG}", f"new-{LONG}"]:
            assert ask(server, "POST /api/v1/profiles?service=s", f"Bearer {token}").status == 200
        assert ask(server, "GET /api/v1/top", f"Bearer {LONG}").json()["total"] == 6


@pytest.mark.parametrize(
    ("options", "variables", "cause"),
    [
        ("--listen 0.0.0.0:0", {}, '"emberline tokens DIR"'),
        ("--tokens .", {}, "has no file called read"),
        ("", {"EMBERLINE_WRITE_TOKEN": ""}, "EMBERLINE_WRITE_TOKEN: it holds no token"),
        ("", {"EMBERLINE_READ_TOKEN": "hunter2"}, "at least 16"),
        ("--tls-cert a/cert.pem", {}, "give both"),
        ("--tls-cert a/cert.pem --tls-key b/key.pem", {}, "do not match"),
        ("--tls-cert a/cert.pem --tls-key missing.pem", {}, "missing.pem"),
        ("--public-url ftp://x", {}, "must be like http://"),
    ],
)
def test_settings_that_are_refused(tmp_path, options, variables, cause):
    for folder in "ab":
        make_certificate(tmp_path / folder)
    command = [EMBERLINE, "serve", "--listen", "127.0.0.1:0", *options.split()]
    run = programs.run(command, variables, tmp_path, timeout_s=20)
    assert run.status != 0
    assert cause in run.stderr
    assert "hunter2" not in run.stderr
    assert not (tmp_path / "emberline.db").exists()


def test_new_tokens_are_private_and_replace_none(secured):
    before = {role: secured.token(role) for role in ["read", "write", "admin"]}
    assert len({token.split("-")[1] for token in before.values()}) == 3
    assert all(path.stat().st_mode & 0o077 == 0 for path in [secured.tokens, *secured.tokens.iterdir()])
    run = programs.run([EMBERLINE, "tokens", secured.tokens], {})
    assert (run.status, "exists" in run.stderr) == (1, True)
    assert {role: secured.token(role) for role in before} == before


def settings(server, role):
    return {
        "EMBERLINE_URL": server.url,
        "EMBERLINE_TOKEN_FILE": str(server.tokens / role),
        "EMBERLINE_CA_FILE": str(server.certificate),
    }


def test_the_commands_use_the_token_and_check_the_certificate(secured, tmp_path):
    (tmp_path / "a.folded").write_bytes(FOLDED)
    upload = [EMBERLINE, "upload", "--service", "sent", tmp_path / "a.folded"]
    assert programs.run(upload, settings(secured, "write")).status == 0
    export = [QUERY, "export", "--service", "sent"]
    assert programs.run(export, settings(secured, "read")).stdout == FOLDED.decode()
    assert "this needs the read token" in programs.run(export, settings(secured, "write")).stderr
    for command in [upload, export]:
        run = programs.run(command, settings(secured, "admin") | {"EMBERLINE_CA_FILE": ""})
        assert (run.status, "certificate" in run.stderr) == (1, True), run


def test_the_query_script_keeps_the_token_out_of_arguments(secured, tmp_path):
    (tmp_path / "curl").write_text(
        f'#!/bin/sh\necho "$@" >{tmp_path}/arguments\nPATH=${{PATH#*:}} exec curl "$@"\n'
    )
    (tmp_path / "curl").chmod(0o755)
    variables = settings(secured, "read") | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert programs.run([QUERY, "services"], variables).status == 0
    assert secured.token("read") not in (tmp_path / "arguments").read_text()


def test_an_agent_delivers_only_to_a_server_that_it_trusts(secured):
    variables = settings(secured, "write") | {"EMBERLINE_CA_FILE": "cert.pem"}
    program = programs.build("steady.c")
    run = programs.run([program], variables | {"EMBERLINE_SERVICE": "trusting"}, secured.certificate.parent)
    assert (run.status, run.stderr) == (0, "")
    run = programs.run([program], variables | {"EMBERLINE_SERVICE": "wary", "EMBERLINE_CA_FILE": ""})
    assert (run.status, "certificate" in run.stderr) == (0, True), run
    names = {service["name"] for service in secured.get("services")["services"]}
    assert names & {"trusting", "wary"} == {"trusting"}


def test_large_bodies_cross_tls_both_ways(secured):
    text = "".join(f"main;function_{i:0100} 1\n" for i in range(50_000))
    secured.post(text.encode(), service="large")
    assert secured.text("export", service="large") == text


def test_old_tls_is_refused(secured):
    command = f"openssl s_client -connect 127.0.0.1:{secured.port} -cipher DEFAULT@SECLEVEL=0".split()
    for version, status in [("-tls1_1", 1), ("-tls1_2", 0)]:
        run = subprocess.run([*command, version], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
        assert run.returncode == status


def test_plain_http_gets_nothing_from_an_https_server(secured):
    with socket.create_connection(("127.0.0.1", secured.port), timeout=20) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with contextlib.suppress(ConnectionError):
            assert not connection.recv(100).startswith(b"HTTP")


def test_a_proxys_address_is_in_links_and_is_answered_to(tmp_path):
    server = Server(tmp_path / "emberline.db")
    server.options = ["--public-url", "https://tools.example/emberline/", "--proxy-has-login"]
    with server:
        assert server.post(FOLDED, service="s")["url"].startswith(
            "https://tools.example/emberline/?service=s"
        )
        for host, status in [("tools.example", 200), ("tools.example.org", 403), ("tools", 403)]:
            assert server.request("GET", "/api/v1/top", headers={"Host": host}).status == status


@pytest.mark.parametrize(
    "header",
    [
        "Forwarded: for=192.0.2.1",
        "X-Forwarded-For: 192.0.2.1",
        "x-real-ip: 192.0.2.1",
        "Via: 1.1 proxy",
        "Host: tools.example",
        "Origin: https://tools.example",
    ],
)
def test_without_tokens_a_forwarded_request_is_refused(tmp_path, header):
    headers = dict([header.split(": ")])
    server = Server(tmp_path / "emberline.db")
    server.options = ["--public-url", "https://tools.example"]
    with server:
        server.post(FOLDED, service="s")
        for request in [
            "GET /api/v1/top",
            "POST /ingest?name=t",
            "DELETE /api/v1/services/s",
            "GET /metrics",
        ]:
            reply = server.request(*request.split(), FOLDED if "POST" in request else None, headers)
            assert (reply.status, "--proxy-has-login" in reply.text) == (403, True)
        assert server.request("GET", "/healthz", headers=headers).status == 200
        assert server.get("top")["total"] == 3


PLAIN_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; fastcgi_temp_path temp; proxy_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    server {{ listen unix:{socket}; location / {{ proxy_pass {url}; }} }}
}}
"""


@pytest.mark.extra_tools
@pytest.mark.parametrize(("options", "status"), [([], 403), (["--proxy-has-login"], 200)])
def test_behind_an_nginx_that_adds_no_header(tmp_path, monkeypatch, options, status):
    monkeypatch.chdir(tmp_path)
    server = Server(tmp_path / "emberline.db")
    server.options = options
    with server, socket.socket(socket.AF_UNIX) as stream:
        (tmp_path / "nginx.conf").write_text(PLAIN_NGINX.format(socket="socket", url=server.url))
        with subprocess.Popen(
            [UNPACKED / "usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        ) as nginx:
            try:
                wait_for(lambda: stream.connect_ex("socket") == 0)
                connection = http.client.HTTPConnection("tools.example")
                connection.sock = stream
                connection.request("GET", "/api/v1/services")
                assert connection.getresponse().status == status
            finally:
                nginx.terminate()
