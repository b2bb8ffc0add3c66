"""The command runs as it would alone, and `emberline run` stands for it."""

import os
import pty
import resource
import select
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from run_driver import process_state

from harness.launcher import link_selection, messages
from harness.profiled import wait_until

MARK = signal.SIGRTMAX

# Prints its id, and then the number of each signal that it gets.
SIGNAL_ECHO = """
import os, signal, sys
wanted = signal.valid_signals() - {signal.SIGTSTP, signal.SIGCONT}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
if "alone" in sys.argv:
    os.setpgid(0, 0)
print(f"pid={os.getpid()} launcher={os.getppid()}.", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGPWR:
    print(f"got {int(number)}.", flush=True)
sys.exit(5)
"""

either_way = pytest.mark.parametrize("how", [[], ["--exec"]], ids=["beside", "exec"])


class Echo:
    def __init__(self, launcher, *arguments):
        self.process = launcher.start(sys.executable, "-Sc", SIGNAL_ECHO, *arguments)
        self.pid = int(self.process.stdout.readline().split()[0].removeprefix("pid="))
        launcher.cleanup.callback(lambda: self.process.poll() is None and os.kill(self.pid, signal.SIGKILL))

    def next(self):
        return int(self.process.stdout.readline().strip("got .\n"))

    def rest(self):
        """The signals still on their way. The mark has the highest number, so it is handled last."""
        self.process.send_signal(MARK)
        return list(iter(self.next, MARK))


def wait_for_state(pid, states):
    wait_until(lambda: process_state(pid) in states, f"process {pid} is in one of the states {states}")


@either_way
@pytest.mark.parametrize("status", [0, 1, 127, 255])
def test_streams_and_status_pass_through(launcher, how, status):
    result = launcher.run(*how, "sh", "-c", f"cat; echo err >&2; exit {status}", input="in\n")
    assert (result.returncode, result.stdout) == (status, "in\n")
    assert [line for line in result.stderr.splitlines() if not messages(line)] == ["err"]


@either_way
@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        ("no-such-command", 127, "no-such-command: command not found"),
        ("./missing", 127, "./missing: No such file or directory"),
        ("", 127, ": command not found"),
        ("./plain", 126, "./plain: Permission denied"),
        ("/", 126, "/: Permission denied"),
    ],
)
def test_commands_that_cannot_run(launcher, how, command, status, text):
    (launcher.folder / "plain").touch()
    result = launcher.run(*how, command)
    assert (result.returncode, messages(result.stderr)[-1]) == (status, text)


@either_way
@pytest.mark.parametrize("closed", [[], [0], [0, 2]])
def test_descriptors_and_signals_are_inherited_exactly(launcher, how, closed):
    def prepare():
        for number in (signal.SIGHUP, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGALRM])
        for fd in closed:
            os.close(fd)

    with open(os.devnull) as extra:
        options = {"preexec_fn": prepare, "pass_fds": [extra.fileno()]}
        for command in [["ls", "/proc/self/fd"], ["grep", "-E", "^(Sig[BIP]|Shd)", "/proc/self/status"]]:
            alone = subprocess.run(command, input="", capture_output=True, text=True, check=True, **options)
            result = launcher.run(*how, *command, **options)
            assert (result.returncode, result.stdout) == (0, alone.stdout)


def test_a_pipe_closes_when_the_command_closes_it(launcher):
    process = launcher.start("sh", "-c", "exec >&-; read line; exit 4")
    assert process.stdout.read() == ""
    assert process.poll() is None
    process.stdin.close()
    assert process.wait(timeout=60) == 4


@either_way
def test_a_broken_stderr_kills_nothing(launcher, how, dead_url):
    reader, writer = os.pipe()
    os.close(reader)
    result = launcher.run(*how, "--url", dead_url, "sh", "-c", "sleep 0.2; exit 4", stderr=writer)
    os.close(writer)
    assert result.returncode == 4


@pytest.mark.parametrize("name", ["TERM", "INT", "KILL", "SEGV", "PIPE"])
def test_death_by_a_signal_is_imitated_with_no_core(launcher, name):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.

    process = launcher.start("sh", "-c", f"ulimit -c 0; kill -{name} $$", preexec_fn=allow_cores)
    _, status = os.waitpid(process.pid, 0)
    assert (os.waitstatus_to_exitcode(status), os.WCOREDUMP(status)) == (-signal.Signals[f"SIG{name}"], False)


def test_signals_to_the_launcher_pass_on_once(launcher):
    echo = Echo(launcher)
    kept = {signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGCONT, signal.SIGPWR, MARK}
    for number in signal.valid_signals() - kept:
        echo.process.send_signal(number)
        assert (echo.next(), echo.rest()) == (number, [])


def test_signals_to_the_group_are_not_repeated(launcher):
    echo = Echo(launcher)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGRTMIN, signal.SIGTERM):
        # Held back, so that a repeat could not merge with the first.
        echo.process.send_signal(signal.SIGSTOP)
        wait_for_state(echo.process.pid, "T")
        os.killpg(echo.process.pid, number)
        assert echo.next() == number
        echo.process.send_signal(signal.SIGCONT)
        assert echo.rest() == []
        echo.process.send_signal(number)
        assert (echo.next(), echo.rest()) == (number, [])


def test_a_command_that_left_the_group_still_gets_its_signals(launcher):
    echo = Echo(launcher, "alone")
    os.killpg(echo.process.pid, signal.SIGTERM)
    assert (echo.next(), echo.rest()) == (signal.SIGTERM, [])


def test_a_command_stopped_by_its_own_id_does_not_stop_the_launcher(launcher):
    echo = Echo(launcher)
    os.kill(echo.pid, signal.SIGSTOP)
    wait_for_state(echo.pid, "T")
    echo.process.send_signal(signal.SIGPWR)
    wait_until(
        lambda: "ShdPnd:\t0000000020" in Path(f"/proc/{echo.pid}/status").read_text(), "it is passed on"
    )
    os.kill(echo.pid, signal.SIGCONT)
    assert echo.process.wait(timeout=60) == 5


def test_killing_the_launcher_leaves_the_command_and_nothing_else(launcher):
    echo = Echo(launcher)
    children = Path(f"/proc/{echo.process.pid}/task/{echo.process.pid}/children").read_text().split()
    wait_until(launcher.collectors, "it has started")
    (witness,) = set(map(int, children)) - {echo.pid, *launcher.collectors()}
    echo.rest()
    assert "emberline" not in Path(f"/proc/{witness}/cmdline").read_text()
    echo.process.kill()
    wait_for_state(witness, "Z")
    os.kill(echo.pid, signal.SIGUSR1)
    assert echo.next() == signal.SIGUSR1
    os.kill(echo.pid, signal.SIGPWR)


def test_a_daemon_is_left_running(launcher):
    process = launcher.start("sh", "-c", "exec 3<&0; setsid -f sh -c 'read line <&3; echo $line' 2>&-")
    assert process.wait(timeout=60) == 0
    notice, link = messages(process.stderr.read())
    assert "still running" in notice
    assert "until" not in link_selection(link)
    print("alive", file=process.stdin, flush=True)
    assert process.stdout.read() == "alive\n"


class Terminal:
    def __init__(self, launcher, *command):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            env=launcher.environment({"PS1": "ready> ", "TERM": "dumb", "HISTFILE": ""}),
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)
        self.unread = ""
        launcher.cleanup.callback(self.close)

    def close(self):
        with suppress(OSError):
            os.close(self.master)
        self.master = -1
        self.process.kill()
        self.process.wait()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Returns what came before it."""
        while text not in self.unread:
            assert select.select([self.master], [], [], 60)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.master, 4096).decode()
        before, self.unread = self.unread.split(text, 1)
        return before


def test_keys_and_job_control_in_a_shell(launcher):
    (launcher.folder / "echo.py").write_text(SIGNAL_ECHO)
    shell = Terminal(launcher, "bash", "--norc", "--noediting", "-i")
    shell.type(
        shlex.join([str(launcher.program), "run", sys.executable, f"{launcher.folder}/echo.py"]) + "\n"
    )
    shell.expect("pid=")
    pid, launcher_pid = int(shell.expect(" launcher=")), int(shell.expect("."))
    launcher.cleanup.callback(lambda: process_state(pid) != "Z" and os.kill(pid, signal.SIGKILL))

    for suspend in [lambda: shell.type("\x1a"), lambda: os.kill(pid, signal.SIGTSTP)] * 2:
        for key, number in [("\x03", signal.SIGINT), ("\x1c", signal.SIGQUIT)]:
            shell.type(key)
            shell.expect(f"got {number}.")
            os.kill(launcher_pid, MARK)
            assert "got" not in shell.expect(f"got {MARK}.")
        suspend()
        shell.expect("Stopped")
        assert process_state(pid) == "T"
        shell.type("fg\n")
        wait_for_state(pid, "RS")

    os.kill(launcher_pid, signal.SIGPWR)
    shell.type("echo status $?\n")
    shell.expect("status 5")


def test_a_hangup_reaches_the_command_of_a_session_leader(launcher):
    terminal = Terminal(launcher, launcher.program, "run", "sh", "-c", "echo started; exec sleep 100")
    terminal.expect("started")
    os.close(terminal.master)
    terminal.master = -1
    assert terminal.process.wait(timeout=60) == -signal.SIGHUP
