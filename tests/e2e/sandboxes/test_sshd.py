"""OpenSSH's server, which forks, starts itself again, and does its first work for each client in a child that
has another user, an empty root and a seccomp filter that kills."""

import os
import signal
import socket
from contextlib import contextmanager

import pytest

from harness.launcher import NOBODY
from harness.paths import ROOT
from harness.profiled import wait_until

SSHD = ROOT / "build-sshd" / "usr" / "sbin" / "sshd"

pytestmark = [
    pytest.mark.extra_tools,
    pytest.mark.skipif(not SSHD.exists(), reason='needs the sshd that "./dev test extra" unpacks'),
    pytest.mark.skipif(os.geteuid() != 0, reason="sshd separates privileges only as root"),
]

# sshd gets its user and its empty folder in a mount namespace, so that the machine stays as it is.
IN_ITS_OWN_WORLD = [
    *("unshare", "--mount", "sh", "-ec"),
    'mount --bind passwd /etc/passwd; mount -t tmpfs none /run; mkdir -m 755 /run/sshd; exec "$@"',
    "sh",
]


def configure(stage, port):
    folder = stage.folder
    for key in "host_key", "user_key":
        stage.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).check_returncode()
    users = {"root": 0, "sshd": NOBODY - 1, "guest": NOBODY}
    (folder / "passwd").write_text(
        "".join(f"{name}:*:{id}:{id}::{folder}:/bin/sh\n" for name, id in users.items())
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\n"
        f"AuthorizedKeysFile {folder}/user_key.pub\n"
        "AllowUsers guest\nAuthenticationMethods publickey\nStrictModes no\nUsePAM no\nPidFile none\n"
        "DisableForwarding yes\n"
    )


@contextmanager
def sshd(stage):
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
    configure(stage, port)
    log = stage.folder / "log"
    command = [*IN_ITS_OWN_WORLD, *stage.launcher, SSHD, "-D", "-e", "-f", stage.folder / "config"]
    with log.open("w") as stderr, stage.start(*command, stderr=stderr) as process:
        wait_until(lambda: "listening" in log.read_text() or process.poll() is not None, "sshd listens")
        yield port
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 0, log.read_text()


def log_in(stage, port, command):
    options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "UserKnownHostsFile=known_hosts"]
    # This exchange takes the confined child long enough to be sampled.
    options.append("KexAlgorithms=diffie-hellman-group18-sha512")
    words = [f"-o{option}" for option in options]
    return stage.run("ssh", "-F", "none", *words, "-i", "user_key", "-p", port, "guest@127.0.0.1", command)


def test_a_login_and_a_command(stage):
    with sshd(stage) as port:
        sessions = [log_in(stage, port, "id -u; ls /proc/self/fd; exit 3") for _ in range(3)]
    log = (stage.folder / "log").read_text()
    for session in sessions:
        assert (session.returncode, session.stdout, session.stderr) == (3, f"{NOBODY}\n0\n1\n2\n3\n", ""), log
    assert log.count("Accepted publickey") == len(sessions)
    assert "signal 31" not in log
    is_refused = "[unsampled], because" in log
    assert stage.seen.under("[unsampled]" if is_refused else "BN_mod_exp_mont_consttime") > 10e6
