"""An agent whose clock is wrong, or is set right while an upload waits."""

import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import clocks, programs
from harness.gateway import gateway
from harness.profiled import Profile, puppet, wait_until
from harness.programs import build
from harness.server import EMBERLINE

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="libfaketime's locks upset them")


def assert_is_of_the_present(seen, began, calls):
    listing = seen.listing()
    assert began - 20 < listing["all_from_ms"] / 1000 < listing["all_until_ms"] / 1000 < time.time() + 20
    assert seen.paths()["main;leaf"] == calls


@pytest.mark.parametrize("offset", ["+365d", "-365d"])
def test_its_uploads_are_of_the_present_and_a_retry_counts_once(server, offset):
    def store_but_fail_once(post):
        status = server.request("POST", post.target, post.body, dict(post.headers)).status
        return 503 if len(between.posts) == 1 else status

    began = time.time()
    with (
        gateway(store_but_fail_once) as between,
        puppet(build("steady.c"), EMBERLINE_URL=between.url, **clocks.variables(offset)) as program,
    ):
        program.step()
        assert program.finish() == []
    assert len({post.headers["Emberline-Sent"] for post in between.posts}) == len(between.posts) > 1
    assert_is_of_the_present(Profile(server, "steady"), began, 1000)


def test_a_backlog_outlasts_the_setting_of_its_clock(server, tmp_path):
    began, setting = time.time(), tmp_path / "offset"
    setting.write_text("+365d")
    clock = clocks.variables("") | {"FAKETIME_TIMESTAMP_FILE": str(setting), "FAKETIME_NO_CACHE": "1"}
    del clock["FAKETIME"]

    def refuse_until_it_is_set(post):
        if len(between.posts) == 1:
            setting.with_name("right").write_text("+0")
            setting.with_name("right").replace(setting)
            return 503
        return server.request("POST", post.target, post.body, dict(post.headers)).status

    seen = Profile(server, "steady")
    with (
        gateway(refuse_until_it_is_set) as between,
        puppet(build("steady.c"), EMBERLINE_URL=between.url, EMBERLINE_INTERVAL="100ms", **clock) as program,
    ):
        program.step()
        wait_until(lambda: len(between.posts) > 3, "the backlog has gone")
        assert program.finish() == []
    assert_is_of_the_present(seen, began, 1000)


@pytest.mark.parametrize("whose", ["the machine's", "the command's"])
def test_under_a_launcher_and_by_its_link(server, whose):
    run, wrong = (
        [EMBERLINE, "run", "--url", server.url, "--service", "steady", "--"],
        clocks.launcher("+365d"),
    )
    feed = ["sh", "-c", 'echo | "$@"', "-"]
    words = [*wrong, *run] if whose == "the machine's" else [*run, *wrong]
    began = time.time()
    result = programs.run([*feed, *words, build("steady.c")], {})
    assert result.status == 0, result
    assert_is_of_the_present(Profile(server, "steady"), began, 1000)
    link = dict(parse_qsl(urlsplit(result.stderr.split()[-1]).query))
    assert server.get("top", metric="calls", **link)["total"] > 1000
