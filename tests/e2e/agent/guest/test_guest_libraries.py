"""libcurl, OpenSSL and the loader, which the agent shares with its host."""

import ssl
import subprocess

import pytest
from guest_driver import unsanitized

from harness import programs
from harness.gateway import gateway
from harness.profiled import Profile, complaints

pytestmark = unsanitized


def test_libcurl_is_loaded_late_and_out_of_sight(hosts):
    hosts.survive("libraries.c", "looks_for_libcurl", EMBERLINE_INTERVAL="10s")
    hosts.assert_busy("main;looks_for_libcurl")


def test_a_libcurl_that_will_not_load_is_named(hosts):
    (hosts.folder / "libcurl.so.4").touch()
    run = hosts.run("libraries.c", "only_works", LD_LIBRARY_PATH=str(hosts.folder), EMBERLINE_INTERVAL="10s")
    (notice,) = complaints(run.stderr)
    assert run.status == 0
    assert "could not be delivered" in notice
    assert "libcurl.so.4" in notice


@pytest.mark.also_launched
def test_the_environment_is_read_once(hosts):
    hosts.survive("libraries.c", "replaces_its_environment")
    hosts.assert_busy("main;replaces_its_environment")


@pytest.mark.also_launched
def test_a_child_that_inherits_the_loaders_lock(hosts):
    hosts.survive("libraries.c", "forks_while_the_loader_is_locked")
    hosts.assert_busy("main;forks_while_the_loader_is_locked")


@pytest.mark.also_launched
def test_a_scope_that_longjmp_left_open_in_a_library_that_has_gone(hosts):
    habit = "sets_a_label_after_leaving_a_plugin"
    hosts.survive("libraries.c", habit, hosts.mode.build_library("hosts/scoped_plugin.c"))
    hosts.assert_busy(f"main;{habit}")
    assert hosts.whole("busy", match='tenant="a"') == hosts.whole("busy")


def test_exit_does_not_wait_for_a_name_server(hosts):
    run = hosts.run("libraries.c", "only_works", EMBERLINE_URL="http://server.invalid", http_proxy="")
    assert (run.status, (hosts.folder / "server.invalid").exists()) == (0, True)
    assert "could not be delivered" in run.stderr


def openssl_user(mode):
    return mode.build("openssl_user.c", libraries=["-lssl", "-lcrypto"])


def exit_at_each(hosts, lifetimes_ms, *arguments):
    """Returns each run, with whether it reported."""
    for ms in lifetimes_ms:
        variables = {"EMBERLINE_INTERVAL": "20ms", "EMBERLINE_SERVICE": f"for-{ms}-ms"}
        run = hosts.run(openssl_user(hosts.mode), ms, *arguments, **variables)
        yield run, bool(Profile(hosts.server, f"for-{ms}-ms").listing())


def test_exit_may_clean_up_openssl_at_any_point_of_libcurls_start(hosts):
    for run, has_reported in exit_at_each(hosts, range(0, 60, 3)):
        assert (run.status, run.stderr, has_reported) == (0, "", True)


def test_such_an_exit_from_another_thread_delivers_or_says_why_not(hosts):
    for run, has_reported in exit_at_each(hosts, [*range(0, 40, 3), 200], "thread"):
        assert run.status == 0
        assert has_reported != ("exit has already shut OpenSSL down" in run.stderr)


def test_the_last_https_upload_comes_before_openssls_clean_up_and_checks_the_certificate(tmp_path, mode):
    make_certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *make_certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")

    with gateway(lambda post: 200, tls) as stranger:
        run = programs.run([openssl_user(mode), 0], mode.variables | {"EMBERLINE_URL": stranger.url})
    assert (run.status, stranger.posts) == (0, [])
    assert "could not be delivered: SSL certificate" in run.stderr
