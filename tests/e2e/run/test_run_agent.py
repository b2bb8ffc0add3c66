"""`emberline run` with the real agent, on programs built with no thought of it, and not as root."""

import shutil

import pytest

from harness import programs
from harness.gateway import gateway
from harness.launcher import UNPRIVILEGED, link_selection, messages
from harness.profiled import Profile, wait_until

WORK_NS = 150_000_000


@pytest.fixture
def launcher(real_launcher):
    shutil.copy(programs.build("family.c", flags=["-O2"], libraries=[]), real_launcher.folder)
    return real_launcher


def work_seen(server, selection):
    """How many portions of work the link shows under each function that does some."""
    rows = server.get("top", metric="cpu", limit=1000, **selection)["functions"]
    return {row["name"]: round(row["total"] / WORK_NS) for row in rows if row["name"].endswith("_work")}


def said_by_launcher_alone(result):
    assert result.returncode == 0, result
    assert len(messages(result.stderr)) == len(result.stderr.splitlines()), result.stderr
    return messages(result.stderr)


@pytest.mark.parametrize(
    ("birth", "end"),
    [
        ("fork", "exit"),
        ("fork", "_exit"),
        ("fork", "exec"),
        ("vfork", "_exit"),
        ("posix_spawn", "exec"),
        ("system", "exit"),
        ("exec", "_exit"),
    ],
)
def test_children_are_followed(launcher, server, birth, end):
    result = launcher.run("--label", "env=test", "--no-symbols", "./family", birth, end, **UNPRIVILEGED)
    selection = link_selection(said_by_launcher_alone(result)[-1])
    workers = ["parent_work", "child_work", *["successor_work"] * (end == "exec")]
    assert work_seen(server, selection) == dict.fromkeys(workers, 1)
    assert [service["name"] for service in server.get("services")["services"]] == ["family"]


def test_every_brief_child_is_counted_in_a_few_uploads(launcher, server):
    with gateway(lambda post: server.request("POST", post.target, post.body).status) as spy:
        said_by_launcher_alone(
            launcher.run("--url", spy.url, "--no-symbols", "./family", "many", "200", **UNPRIVILEGED)
        )
    assert Profile(server, "family").get("top", metric="cpu")["total"] > 200 * 2e6
    assert len(spy.posts) < 100


def test_a_daemon_outlives_the_launcher_and_reports(launcher, server):
    process = launcher.start("./family", "daemon", **UNPRIVILEGED)
    assert process.wait(timeout=60) == 0
    process.stdin.close()
    said = messages(process.stderr.read())
    assert "still running" in said[-2]
    wait_until(lambda: not launcher.collectors(), "it has reported")
    assert work_seen(server, link_selection(said[-1])) == {"daemon_work": 1}


def test_exec_reports(launcher, server):
    result = launcher.run("--exec", "./family", "fork", "_exit", **UNPRIVILEGED)
    selection = link_selection(said_by_launcher_alone(result)[0])
    assert work_seen(server, selection) == {"parent_work": 1, "child_work": 1}


def test_output_to_a_folder(launcher, server):
    result = launcher.run("./family", "fork", "_exit", variables={"EMBERLINE_OUTPUT": "out"}, **UNPRIVILEGED)
    assert said_by_launcher_alone(result)[-1].endswith(f"emberline upload {launcher.folder}/out/*.ember")
    for path in launcher.folder.glob("out/*.ember"):
        server.post(path.read_bytes())
    assert work_seen(server, {"service": "family"}) == {"parent_work": 1, "child_work": 1}


@pytest.mark.parametrize("libraries", [programs.SHARED, programs.STATIC], ids=["shared", "static"])
def test_a_program_that_links_the_agent_counts_once(launcher, server, libraries):
    result = launcher.run(programs.build("family.c", libraries=libraries), "successor")
    assert result.returncode == 0
    assert server.folded("family", "calls")["main;successor_work"] == 1
    assert work_seen(server, {"service": "family"}) == {"successor_work": 1}


def test_a_first_try_on_a_debug_build_shows_inlined_functions(launcher, server):
    result = launcher.run(programs.build("family.c", flags=["-O2", "-g"], libraries=[]), "successor")
    assert any(line.startswith("sent the debug information of family") for line in messages(result.stderr))
    assert any("main;successor_work;burn_cpu_us" in path for path in server.folded("family", "cpu"))
