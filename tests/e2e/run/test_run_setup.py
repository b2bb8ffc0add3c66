"""What `emberline run` puts into the command's environment, and what it says when it cannot work."""

import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness.gateway import gateway
from harness.launcher import UNPRIVILEGED, install, link_selection, messages
from harness.paths import BUILD
from harness.profiled import wait_until
from harness.programs import sanitizers
from harness.server import EMBERLINE

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make such a file")

SHOW_PRELOAD = r"""
#include <stdio.h>
#include <stdlib.h>
int main(void) { puts(getenv("LD_PRELOAD") ? "preloaded" : "alone"); return 3; }
"""


def variables_seen(launcher, *options, **variables):
    result = launcher.run(*options, "/usr/bin/env", "-0", variables=variables)
    assert result.returncode == 0, result
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1])


def compile_program(folder, *compiler):
    subprocess.run([*compiler, "-xc", "-", "-o", folder / "app"], input=SHOW_PRELOAD, text=True, check=True)
    return folder / "app"


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (["--frequency", "9"], "--frequency"),
        (["--url", "ftp://127.0.0.1"], "must be like http://"),
        (["--url", ""], "must be like http://"),
        (["--service", " "], "--service must"),
        (["--service", "s" * 256], "--service must"),
        (["--label", "env"], "not KEY=VALUE"),
        (["--label", "1a=b"], "not KEY=VALUE"),
        (["--label", "a=1,b=2"], "holds a comma"),
        (["--label", "a=" + "v" * 256], "longer than 255"),
        ([f"--label=k{i}=v" for i in range(33)], "more than 32"),
        (["--rate", "0"], "from 1 to"),
        (["--rate", "99999"], "from 1 to"),
        (["--rate", "fast"], "from 1 to"),
        (["--interval", "9ms"], "from 10ms to 1h"),
        (["--interval", "soon"], "from 10ms to 1h"),
        (["--mode", "trace"], "auto, calls or sample"),
    ],
)
def test_wrong_options_run_nothing(launcher, options, text):
    result = launcher.run(*options, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert text in result.stderr


@pytest.mark.parametrize("arguments", [[], ["--"], ["--exec"]])
def test_a_command_is_needed(launcher, arguments):
    result = launcher.run(*arguments)
    assert (result.returncode, "name a command" in result.stderr) == (2, True)


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_the_commands_arguments_are_its_own(launcher, separator):
    words = ["--help", "--rate", "--", "", "-x", "é *"]
    result = launcher.run("--rate", "9", *separator, "printf", "[%s]", *words)
    assert result.stdout == "".join(f"[{word}]" for word in words)


def test_options_go_over_variables(launcher, dead_url):
    given = {"SERVICE": "old", "LABELS": "env=dev,zone=a", "RATE": "7", "INTERVAL": "1m", "MODE": "calls"}
    variables = {f"EMBERLINE_{key}": value for key, value in given.items()}
    assert variables_seen(launcher, **variables).items() >= variables.items()

    options = f"--url {dead_url[7:]}/ --service new --label env=prod --rate 250 --interval 1.5s --mode sample"
    seen = variables_seen(launcher, *options.split(), **variables, EMBERLINE_OUTPUT="unused")
    del seen["EMBERLINE_RUN"], seen["EMBERLINE_SPOOL"]
    assert seen.pop("EMBERLINE_SECCOMP").partition(":")[0].isdigit()
    assert seen.pop("EMBERLINE_COLLECTOR").endswith(f":{dead_url}")
    assert {key[10:]: value for key, value in seen.items() if key.startswith("EMBERLINE_")} == {
        "URL": dead_url,
        "SERVICE": "new",
        "LABELS": "env=dev,zone=a,env=prod",
        "RATE": "250",
        "INTERVAL": "1500ms",
        "MODE": "sample",
    }


def test_the_service_is_the_commands_name(launcher):
    assert variables_seen(launcher)["EMBERLINE_SERVICE"] == "env"


def test_a_folder_means_no_server(launcher):
    with gateway(lambda post: 200) as spy:
        result = launcher.run("true", variables={"EMBERLINE_URL": spy.url, "EMBERLINE_OUTPUT": "it's"})
    assert (len(os.listdir(launcher.folder / "it's")), spy.posts) == (1, [])
    (message,) = messages(result.stderr)
    assert message.startswith("1 upload saved; to send: emberline upload ")
    assert shlex.split(message)[-1] == f"{launcher.folder}/it's/*.ember"


def test_other_preloads_stay_ahead_and_one_agent_is_enough(launcher, inert_agent):
    other_agent = shutil.copy(inert_agent, launcher.folder / "libemberline.so")
    earlier = f"libm.so.6 {other_agent}:libdl.so.2"
    seen = variables_seen(launcher, LD_PRELOAD=earlier, ASAN_OPTIONS="verify_asan_link_order=0")
    assert (
        seen["LD_PRELOAD"] == f"libm.so.6:libdl.so.2:{launcher.program.parent.parent}/lib/libemberline.so.0"
    )


@pytest.mark.parametrize("name", ["plain", "a space", "a:colon", "$LIB"])
def test_the_agent_is_found_wherever_it_is_installed(launcher, inert_agent, name):
    (launcher.folder / "shortcut").symlink_to(install(launcher.folder / name, inert_agent))
    launcher.program = launcher.folder / "shortcut"
    for _ in range(2):
        result = launcher.run("cat", "/proc/self/maps")
        assert f"{launcher.folder}/{name}/lib/libemberline.so.0" in result.stdout


def test_the_build_tree_has_its_own_agent(launcher):
    launcher.program = EMBERLINE
    result = launcher.run("cat", "/proc/self/maps")
    assert f"{BUILD}/lib/libemberline.so" in result.stdout


def test_a_program_with_address_sanitizer_still_starts(launcher):
    result = launcher.run(compile_program(launcher.folder, "gcc", "-fsanitize=address"))
    assert (result.returncode, result.stdout) == (3, "preloaded\n")


@pytest.mark.skipif(bool(sanitizers()), reason="a process can have only one sanitizer")
@pytest.mark.parametrize("sanitizer", ["address", "leak", "thread"])
def test_a_sanitizer_keeps_the_heap_to_itself_and_finds_no_fault(launcher, sanitizer):
    result = launcher.run("--heap", compile_program(launcher.folder, "gcc", f"-fsanitize={sanitizer}"))
    assert (result.returncode, result.stdout) == (3, "preloaded\n"), result.stderr
    assert "the heap is not being profiled" in result.stderr


@pytest.mark.parametrize(
    ("variables", "text"),
    [
        ({"EMBERLINE_URL": "gopher://127.0.0.1"}, "must be like http://"),
        ({"EMBERLINE_TOKEN_FILE": "missing"}, "EMBERLINE_TOKEN_FILE"),
        ({"EMBERLINE_TOKEN": "two words"}, "one word"),
    ],
)
def test_wrong_variables_do_not_stop_the_command(launcher, variables, text):
    result = launcher.run("sh", "-c", 'echo "[$LD_PRELOAD]"', variables=variables)
    (message,) = messages(result.stderr)
    assert (result.returncode, result.stdout) == (0, "[]\n")
    assert message.startswith("running without the profiler")
    assert text in message


def test_a_missing_agent_does_not_stop_the_command(launcher, inert_agent):
    launcher.program = install(launcher.folder, inert_agent)
    shutil.rmtree(launcher.folder / "lib")
    result = launcher.run("echo", "ran")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "libemberline.so.0: No such file" in result.stderr


@pytest.mark.parametrize("shebang", [None, "#!{app}", "#! /usr/bin/env app", "#!/usr/bin/env -S app -x"])
@pytest.mark.parametrize(
    ("compiler", "text", "stdout"),
    [
        ("gcc -static", "app is statically linked", "preloaded\n"),
        ("gcc -static-pie", "app is statically linked", "preloaded\n"),
        ("musl-gcc", "app uses another C library (/lib/ld-musl", "alone\n"),
    ],
)
def test_programs_that_cannot_load_the_agent(launcher, shebang, compiler, text, stdout):
    app = compile_program(launcher.folder, *compiler.split())
    if shebang:
        (launcher.folder / "script").write_text(shebang.format(app=app) + "\n")
        (launcher.folder / "script").chmod(0o755)
    result = launcher.run("script" if shebang else "app", variables={"PATH": str(launcher.folder)})
    assert (result.returncode, result.stdout) == (3, stdout)
    assert text in messages(result.stderr)[0]
    assert ("script is a script" in result.stderr) == bool(shebang)


def test_another_architecture(launcher):
    app = launcher.folder / "app"
    content = bytearray(Path("/bin/true").read_bytes())
    content[18:20] = (0xBEEF).to_bytes(2, "little")  # e_machine
    app.write_bytes(content)
    app.chmod(0o755)
    result = launcher.run(app)
    assert result.returncode == 126
    assert messages(result.stderr) == [
        f"running without the profiler: {app} is built for another architecture",
        f"{app}: Exec format error",
    ]


@needs_root
@pytest.mark.parametrize("user", ["root", "nobody", "nobody, no new privileges"])
@pytest.mark.parametrize(
    ("grant", "text"),
    [
        ("chmod 4755", "is setuid"),
        ("chmod 4711", "is setuid"),
        ("chmod 2755", "is setgid"),
        ("setcap cap_net_bind_service=ep", "has file capabilities"),
        ("setcap cap_net_bind_service=p", "has file capabilities"),
    ],
)
def test_privileges_are_named_just_when_the_loader_ignores_us(launcher, user, grant, text):
    app = compile_program(launcher.folder, "gcc")
    subprocess.run([*grant.split(), app], check=True)
    wrapper = ["setpriv", "--no-new-privs"] if "no new" in user else []
    result = subprocess.run(
        [*wrapper, launcher.program, "run", app],
        env=launcher.environment({"ASAN_OPTIONS": "detect_leaks=0"}),
        capture_output=True,
        text=True,
        **({} if user == "root" else UNPRIVILEGED),
    )
    assert result.returncode == 3
    assert (text in result.stderr) == (result.stdout == "alone\n")


def test_a_wrong_variable_of_the_agents_means_no_profile(launcher):
    result = launcher.run("true", variables={"EMBERLINE_MEMORY": "lots"})
    assert 'not started: EMBERLINE_MEMORY is "lots"' in result.stderr
    assert (result.returncode, messages(result.stderr)) == (0, ["no profile was received"])


def test_exec_keeps_the_process_and_gives_it_no_child(launcher):
    script = (
        'read kids </proc/$$/task/$$/children; echo "$$ [$kids] $EMBERLINE_URL ${LD_PRELOAD##*/}"; exit 9'
    )
    process = launcher.start("--exec", "sh", "-c", script)
    stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (9, f"{process.pid} [] {launcher.url} libemberline.so.0\n")
    assert link_selection(messages(stderr)[0]).keys() == {"service", "match", "from"}


def test_exec_says_what_is_wrong_with_the_server(launcher, dead_url):
    def complaint(url):
        result = launcher.run("--exec", "--url", url, "echo", "ran")
        assert (result.returncode, result.stdout) == (0, "ran\n")
        return messages(result.stderr)[-1]

    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert complaint(f"http://127.0.0.1:{silent.getsockname()[1]}").endswith("is not answering yet")
    # On a busy machine any server can seem silent.
    wait_until(lambda: "cannot reach" in complaint(dead_url), "it finds no server")
    with gateway(lambda post: 401) as refusing:
        wait_until(lambda: "HTTP 401" in complaint(refusing.url), "it is refused")
