"""Whatever becomes of the launcher or its collector, the command runs on, and nothing counts twice."""

import errno
import os
import re
import shutil
import signal
import subprocess

import pytest
from run_driver import STEP, process_state

from harness import programs
from harness.gateway import gateway
from harness.launcher import link_selection, messages
from harness.profiled import Profile, wait_until
from harness.programs import build

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc"]


@pytest.fixture
def launcher(real_launcher):
    return real_launcher


def counts(server, service="steady"):
    seen = Profile(server, service)
    return seen.paths() if seen.listing() else {}


def steps(count):
    return {"main": 1, "main;leaf": count * STEP}


def wait_for_end(pid):
    wait_until(lambda: process_state(pid) == "Z", f"process {pid} has ended", 20)


@pytest.mark.parametrize("how", [[], ["--exec"]], ids=["beside", "exec"])
def test_the_host_has_no_thread_and_nothing_is_left_behind(launcher, server, how):
    run = launcher.steady(*how)
    assert (run.threads(), run.socket.exists()) == (1, True)
    run.process.stdin.close()
    assert run.process.wait(timeout=60) == 0
    assert counts(server) == steps(1)
    run.finish()
    wait_for_end(run.collector)
    assert (counts(server), run.socket.exists()) == (steps(1), False)


def test_exec_makes_one_whole_run(launcher, server):
    for name in ["a", "a", "b", "b"]:
        launcher.steady("--exec", "--label", f"side={name}").finish()
    reply = server.get("compare", base_match="side=a", match="side=b", basis="run")
    assert (reply["base"]["runs"], reply["base"]["uploads"]) == (2, 2)


@pytest.mark.parametrize("how", [[], ["--exec"]], ids=["beside", "exec"])
def test_a_killed_command_loses_nothing(launcher, server, how):
    run = launcher.steady(*how)
    os.kill(run.pid, signal.SIGKILL)
    run.finish(-signal.SIGKILL)
    assert counts(server) == steps(1)


def test_a_killed_launcher_loses_nothing_and_leaves_no_pipe_open(launcher, server):
    run = launcher.steady()
    run.process.kill()
    wait_until(
        lambda: os.readlink(f"/proc/{run.collector}/fd/2") == "/dev/null", "it has let go of stderr", 20
    )
    run.step()
    assert run.threads() == 1
    run.finish(-signal.SIGKILL)
    wait_for_end(run.collector)
    assert (counts(server), run.socket.exists()) == (steps(2), False)


def test_a_stopped_launcher_holds_nothing_up(launcher, server):
    run = launcher.steady("--interval", "50ms")
    run.process.send_signal(signal.SIGSTOP)
    run.step()
    wait_until(lambda: counts(server) == steps(2), "it is stored", 20)
    run.process.stdin.close()
    wait_for_end(run.pid)
    run.process.send_signal(signal.SIGCONT)
    assert (run.finish()[-1].startswith("the profile is at"), counts(server)) == (True, steps(2))


@pytest.mark.parametrize("is_noticed", ["at exit", pytest.param("while it runs", marks=pytest.mark.slow)])
def test_after_a_killed_collector_the_host_reports_for_itself(launcher, server, is_noticed):
    run = launcher.steady("--interval", "500ms")
    wait_until(lambda: counts(server) == steps(1), "the first step is stored", 20)
    os.kill(run.collector, signal.SIGKILL)
    wait_until(lambda: run.hear().startswith("the collector has been killed"), "it says so", 20)
    taken = 2
    run.step()
    while is_noticed == "while it runs" and run.threads() == 1:
        run.step()
        taken += 1
    assert "until" not in link_selection(run.finish()[-1])
    assert (counts(server), run.socket.exists()) == (steps(taken), False)


def test_so_does_a_process_that_starts_afterwards(launcher, server):
    process = launcher.start(
        "--service", "steady", "sh", "-c", 'echo $EMBERLINE_COLLECTOR; read _; "$0"', build("steady.c")
    )
    collector = int(process.stdout.readline().split(":")[3])
    os.kill(collector, signal.SIGKILL)
    assert "the collector has been killed" in process.stderr.readline()
    wait_for_end(collector)
    process.communicate("\n\n", timeout=60)
    assert (process.returncode, counts(server)) == (0, steps(1))


def test_a_stopped_collector_is_continued_at_the_end(launcher, server):
    run = launcher.steady()
    os.kill(run.collector, signal.SIGSTOP)
    run.step()
    assert (run.finish()[-1].startswith("the profile is at"), counts(server)) == (True, steps(2))


def test_a_stopped_collector_does_not_hold_up_a_family_that_fills_its_backlog(launcher, server):
    script = 'echo $EMBERLINE_COLLECTOR; read _; for i in $(seq 280); do echo | "$0" >/dev/null; done'
    process = launcher.start("--service", "steady", "--no-symbols", "bash", "-c", script, build("steady.c"))
    os.kill(int(process.stdout.readline().split(":")[3]), signal.SIGSTOP)
    process.communicate("\n", timeout=60)
    assert (process.returncode, counts(server)) == (0, {"main": 280, "main;leaf": 280 * STEP})


@pytest.mark.slow
def test_the_time_of_those_that_found_the_backlog_full_counts_once(launcher, server):
    flood = "for i in $(seq 260); do /bin/true; done"
    script = f'echo $EMBERLINE_COLLECTOR; read _; {flood}; "$0" child exit; "$0" child exit; times'
    process = launcher.start("--service", "family", "--no-symbols", "bash", "-c", script, build("family.c"))
    os.kill(int(process.stdout.readline().split(":")[3]), signal.SIGSTOP)
    times, _ = process.communicate("\n", timeout=60)
    used_ns = sum(float(seconds) * 1e9 for seconds in re.findall(r"0m([\d.]+)s", times))
    assert 300e6 < sum(Profile(server, "family").paths("cpu").values()) < used_ns + 200e6


@pytest.mark.slow
@needs_root
def test_one_that_cannot_be_continued_is_left_to_finish_later(launcher, server):
    run = launcher.steady()
    seize_and_interrupt = "[ctypes.CDLL(None).ptrace(r, int(sys.argv[1]), 0, 0) for r in (0x4206, 0x4207)]"
    with subprocess.Popen(
        [
            "python3",
            "-c",
            f"import ctypes, sys; {seize_and_interrupt}; print(flush=True); input()",
            str(run.collector),
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as debugger:
        debugger.stdout.readline()
        run.process.stdin.close()
        assert run.process.wait(timeout=30) == 0
        debugger.communicate(b"\n")
    assert any(line.startswith(f"the collector, process {run.collector}, is not") for line in run.finish())
    wait_for_end(run.collector)
    assert counts(server) == steps(1)


@pytest.mark.parametrize("how", [[], ["--exec"]], ids=["beside", "exec"])
def test_a_daemon_keeps_its_collector_which_holds_no_pipe_open(launcher, server, how):
    os.mkfifo(orders := launcher.folder / "orders")
    script = 'exec 3<>orders; (exec "$0" <orders >/dev/null 2>&1 3>&-) & echo $! $EMBERLINE_COLLECTOR'
    held = os.open(orders, os.O_RDWR)
    result = launcher.run(*how, "--service", "steady", "sh", "-c", script, build("steady.c"))
    daemon, collector = int(result.stdout.split()[0]), int(result.stdout.split(":")[3])
    assert bool(how) or "are still being profiled" in messages(result.stderr)[-2]
    assert Profile(server, "steady").listing()

    os.write(held, b"\n\n")
    assert (process_state(collector) != "Z", len(os.listdir(f"/proc/{daemon}/task"))) == (True, 1)
    os.close(held)
    wait_for_end(collector)
    assert counts(server) == steps(2)


def run_as_first_process(launcher, *command):
    return subprocess.run(
        [*OWN_PIDS, *command],
        env=launcher.environment(),
        input="\n",
        capture_output=True,
        text=True,
        timeout=60,
    )


@needs_root
@pytest.mark.parametrize("init", [None, "tini"])
def test_exec_has_no_collector_where_its_end_is_a_containers(launcher, server, init):
    above = [shutil.copy("/bin/dash", launcher.folder / init), "-c", '"$@"; exit', "-"] if init else []
    script = 'echo "[$EMBERLINE_COLLECTOR]"; exec "$0"'
    command = [
        launcher.program,
        "run",
        "--exec",
        "--service",
        "steady",
        "sh",
        "-c",
        script,
        build("steady.c"),
    ]
    result = run_as_first_process(launcher, *above, *command)
    assert (result.returncode, result.stdout.split()[0], counts(server)) == (0, "[]", steps(1))


@needs_root
def test_a_launcher_that_is_a_first_process_sends_what_its_daemons_have(launcher, server):
    script = '(echo; exec sleep 60) | "$0" | (read _; kill $$) & wait'
    command = [launcher.program, "run", "--service", "steady", "sh", "-c", script, build("steady.c")]
    result = run_as_first_process(launcher, *command)
    assert (result.returncode, counts(server)) == (128 + signal.SIGTERM, steps(1))
    assert "still running" not in result.stderr


@pytest.mark.parametrize("how", [[], ["--exec"]], ids=["beside", "exec"])
def test_a_launcher_inside_another_takes_its_command_for_itself(launcher, server, how):
    inner = [launcher.program, "run", *how, "--service", "inner", programs.build("family.c"), "fork", "exit"]
    assert launcher.run("--service", "outer", "--no-symbols", *inner).returncode == 0
    assert Profile(server, "inner").functions().items() >= {"parent_work": 1, "child_work": 1}.items()
    assert Profile(server, "inner").get("top", metric="cpu")["total"] == pytest.approx(330e6, abs=50e6)
    outer = Profile(server, "outer").paths("cpu")
    assert sum(ns for path, ns in outer.items() if "_work" in path or "[unsampled]" in path) < 50e6, outer


def test_without_the_collectors_program_each_process_reports(launcher, server):
    shutil.rmtree(launcher.folder / "lib" / "emberline")
    result = launcher.run(build("steady.c"), input="\n")
    assert messages(result.stderr)[0].startswith("each process will report for itself")
    assert counts(server) == steps(1)


def test_a_command_that_is_missing_leaves_no_profile_and_no_collector(launcher, server):
    assert launcher.run("no-such-command").returncode == 127
    wait_until(lambda: not launcher.collectors(), "it has ended", 20)
    assert server.get("services")["services"] == []


def control(launcher, server, mode):
    variables = {"TEST_URL": server.url}
    result = launcher.run("--no-symbols", build("control.c"), mode, variables=variables)
    return result.returncode, counts(server, "control")


def test_flush_and_new_options_reach_the_collector(launcher, server):
    status, paths = control(launcher, server, "flushes")
    assert (status, paths) == (0, {"main": 1, "main;wanted": 1, "main;unwanted": 1})
    assert Profile(server, "control").paths(match='from="code"') == paths


def test_flush_says_when_the_server_is_away(launcher, server):
    server.stop()
    result = launcher.run(build("control.c"), "flushes", variables={"TEST_URL": server.url})
    assert result.returncode == errno.EAGAIN


def test_stop_and_start_again(launcher, server):
    status, paths = control(launcher, server, "restarts")
    assert (status, paths.pop("main;unwanted")) == (0, 1)
    assert sum(calls for path, calls in paths.items() if path.endswith(";wanted")) == 30
    assert not any("unwanted" in path for path in paths)


def test_pause_and_resume(launcher, server):
    status, _ = control(launcher, server, "pauses_once_started")
    functions = Profile(server, "control").functions()
    assert (status, functions["wanted"], "unwanted" in functions) == (0, 100, False)
    assert Profile(server, "control").get("top", metric="cpu")["total"] < 150e6


def test_control_from_many_threads_at_once(launcher, server):
    status, _ = control(launcher, server, "from_every_thread")
    assert (status, Profile(server, "control").functions()["afterwards"]) == (0, 1000)


def test_a_program_that_names_another_server_reports_to_it_by_itself(launcher, server):
    with gateway(lambda post: 200) as first:
        launcher.url = first.url
        assert control(launcher, server, "flushes") == (0, {"main": 1, "main;wanted": 1})
    assert [post.body for post in first.posts if post.body] == []
