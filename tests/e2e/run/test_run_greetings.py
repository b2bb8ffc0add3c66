"""Only the launched family feeds the collector, and only the launcher says where the profile goes."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from run_driver import STEP

from harness import greetings, programs
from harness.gateway import gateway
from harness.launcher import AGENT, NOBODY
from harness.profiled import Profile, wait_until
from harness.programs import build
from harness.server import ApiError

pytestmark = pytest.mark.skipif(bool(programs.sanitizers()), reason="a sanitizer must be loaded first")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
GREETER = [sys.executable, "-S", Path(__file__).with_name("greeter.py")]
OFTEN = {"EMBERLINE_INTERVAL": "50ms"}


@pytest.fixture
def launcher(real_launcher):
    return real_launcher


@pytest.fixture
def recording(launcher):
    """The memory and the greeting of a process that has made some calls as the service "fed"."""
    name = greetings.new_name()
    variables = {"EMBERLINE_SERVICE": "fed", **greetings.variables_for(name, os.geteuid(), launcher.folder)}
    with greetings.listening(name) as listener:
        subprocess.run(
            [build("steady.c")], env=programs.environment(variables), input=b"\n", capture_output=True
        )
        greeting, files = next(greetings.received(listener))
    for file in files:
        launcher.cleanup.callback(os.close, file)
    return files[-2], greeting.hex()


def calls(server, service):
    seen = Profile(server, service)
    with suppress(ApiError):
        return seen.functions().get("leaf", 0)
    return 0


def address_of(run):
    variables = Path(f"/proc/{run.pid}/environ").read_text().split("\0")
    return next(each.partition("=")[2] for each in variables if each.startswith("EMBERLINE_COLLECTOR="))


@pytest.mark.parametrize(
    "habit",
    [
        "is sound",
        "is slow",
        "has the wrong secret",
        "has another layout",
        "is of no known kind",
        "is short",
        "is long",
        "is empty",
        "has no descriptor",
        "has too many descriptors",
        "lists more images than it sends",
        "sends a plain file",
        "sends a pipe",
        "shrinks its memory",
        "sends a socket that lingers",
        "does so with no secret",
        pytest.param("leaves its id to another", marks=needs_root),
        "floods",
    ],
)
def test_a_member_that(launcher, server, recording, habit):
    memory, greeting = recording
    script = 'exec 8<&0; "$@" <&8 | { read _; echo | "$0"; ls /proc/self/task; }'
    command = ["sh", "-c", script, build("steady.c"), *GREETER, habit, str(memory), greeting]
    process = launcher.start(
        "--no-symbols", "--service", "steady", *command, variables=OFTEN, pass_fds=[memory]
    )
    wait_until(lambda: calls(server, "steady") == STEP, "the family's calls arrive", 20)
    stdout, stderr = process.communicate("\n", timeout=60)
    assert (len(stdout.split()), "Traceback" in stderr) == (1, False), stderr
    assert calls(server, "fed") == (STEP if habit in {"is sound", "is slow"} else 0)


@pytest.mark.parametrize("how", [[], ["--exec"]], ids=["beside", "exec"])
@pytest.mark.parametrize("habit", ["is sound", "floods"])
def test_a_stranger_with_the_secret_that(launcher, server, recording, how, habit):
    memory, greeting = recording
    run = launcher.steady(*how, variables=OFTEN)
    with subprocess.Popen(
        [*GREETER, habit, str(memory), greeting],
        env={"EMBERLINE_COLLECTOR": address_of(run)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[memory],
    ) as stranger:
        assert stranger.stdout.readline()
        run.step()
        wait_until(lambda: calls(server, "steady") == 2 * STEP, "the family's calls arrive", 20)
        assert run.threads() == 1
    run.finish()
    assert calls(server, "fed") == 0


def test_a_refused_agent_reports_for_itself(launcher, server):
    """The token shows who has sent what."""
    with gateway(lambda post: 200) as listener:
        run = launcher.steady(variables={"EMBERLINE_URL": listener.url, "EMBERLINE_TOKEN": "family", **OFTEN})
        variables = {"EMBERLINE_URL": listener.url, "EMBERLINE_TOKEN": "stranger"}
        variables = programs.environment(variables | {"EMBERLINE_COLLECTOR": address_of(run)})
        pipe = subprocess.PIPE
        with subprocess.Popen([build("steady.c")], env=variables, stdin=pipe, stdout=pipe) as stranger:
            stranger.stdin.write(b"\n")
            stranger.stdin.flush()
            stranger.stdout.readline()
            enough = len(listener.posts) + 3
            wait_until(lambda: len(listener.posts) >= enough, "the collector has come round", 20)
        run.finish()
    assert {post.headers["Authorization"] for post in listener.posts} == {"Bearer family", "Bearer stranger"}


@needs_root
@pytest.mark.parametrize(
    ("launchers", "hosts", "binders", "is_trusted"),
    [
        (0, 0, 0, True),
        (0, 4242, 0, True),
        (0, 0, 4242, False),
        (0, 4242, 4242, False),
        (0, NOBODY, NOBODY, False),
        (4242, 4242, 4243, False),
    ],
)
def test_memory_goes_only_to_the_launchers_user(launcher, launchers, hosts, binders, is_trusted):
    """The collector has gone, and some user has bound its name."""
    name = greetings.new_name()
    (output := launcher.folder / "output").mkdir()
    os.chown(output, hosts, hosts)
    variables = {
        "LD_PRELOAD": str(launcher.folder / "lib" / AGENT.name),
        **greetings.variables_for(name, launchers, output),
    }
    os.seteuid(binders)
    try:
        listener = launcher.cleanup.enter_context(greetings.listening(name))
    finally:
        os.seteuid(0)
    subprocess.run(["/bin/true"], env=programs.environment(variables), user=hosts, check=True)
    received = [os.close(file) for _, files in greetings.received(listener) for file in files]
    assert (bool(received), bool(list(output.glob("*.ember")))) == (is_trusted, not is_trusted)


@pytest.mark.parametrize("variable", ["EMBERLINE_URL", "EMBERLINE_OUTPUT", "EMBERLINE_TOKEN"])
def test_a_host_cannot_steer_the_collector(launcher, variable):
    """It changes the launcher's variable to match, so that its recorder still greets the collector."""
    (folder := launcher.folder / "chosen").mkdir()
    with gateway(lambda post: 200) as ours, gateway(lambda post: 200) as chosen:
        value = {"EMBERLINE_URL": chosen.url, "EMBERLINE_OUTPUT": str(folder), "EMBERLINE_TOKEN": "chosen"}[
            variable
        ]
        destination = ours.url if variable == "EMBERLINE_TOKEN" else value
        address = f"${{EMBERLINE_COLLECTOR%{ours.url}}}{destination}"
        script = f'export {variable}={value} EMBERLINE_COLLECTOR={address}; exec "$0"'
        process = launcher.start(
            *["--no-symbols", "sh", "-c", script, build("steady.c")],
            variables={"EMBERLINE_URL": ours.url, "EMBERLINE_TOKEN": "ours", **OFTEN},
        )
        wait_until(lambda: len(ours.posts) > 3, "the host's uploads arrive", 20)
        process.communicate("\n", timeout=60)
    assert (chosen.posts, list(folder.iterdir())) == ([], [])
    assert {post.headers["Authorization"] for post in ours.posts} == {"Bearer ours"}
