"""usage: greeter.py HABIT MEMORY GREETING. Sends a real recorder's memory, which is an open descriptor,
to the collector that the environment names. GREETING is that recorder's own, in hexadecimal."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import time
from contextlib import suppress

NAME, SECRET, _, COLLECTOR, *_ = os.environ["EMBERLINE_COLLECTOR"].split(":")
MEMORY = int(sys.argv[2])
GENUINE = bytes.fromhex(sys.argv[3])
LAYOUT = GENUINE[32:36]
FIRST_SEGMENTS_BYTES = 2**20
SYS_CLONE3 = 435


def greeting(secret=SECRET, layout=LAYOUT, kind=0, images=0):
    start, end = (
        struct.pack("=32s4sIi", secret.encode(), layout, kind, os.getpid()),
        struct.pack("=I76x", images),
    )
    return start + GENUINE[len(start) : -len(end)] + end


def connect():
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer.connect("\0" + NAME)
    return peer


def send(message=None, files=(MEMORY,), peer=None):
    with peer or connect() as connection:
        socket.send_fds(connection, [greeting() if message is None else message], files)


def copy_to(file):
    os.write(file, os.pread(MEMORY, FIRST_SEGMENTS_BYTES, 0))
    return file


def is_slow():
    peer = connect()
    time.sleep(0.2)
    send(peer=peer)


def shrinks():
    file = copy_to(os.memfd_create("copy", os.MFD_ALLOW_SEALING))
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    send(files=[file])
    time.sleep(0.1)
    os.ftruncate(file, 0)


def lingers(secret):
    """Whoever closes this socket last waits for a minute, for data that is never read."""
    listener = socket.create_server(("127.0.0.1", 0))
    with socket.create_connection(listener.getsockname()) as full:
        full.setblocking(False)
        with suppress(BlockingIOError):
            while full.send(bytes(2**16)):
                pass
        full.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 60))
        os.kill(int(COLLECTOR), signal.SIGSTOP)
        send(greeting(secret), [full.fileno()])
    os.kill(int(COLLECTOR), signal.SIGCONT)
    return listener


def leaves_its_id():
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if not (pid := os.fork()):
        os._exit(peer.connect_ex("\0" + NAME))
    os.waitpid(pid, 0)
    time.sleep(0.05)
    wanted = ctypes.c_int(pid)
    arguments = struct.pack("10Q", 0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
    if not (heir := ctypes.PyDLL(None).syscall(SYS_CLONE3, arguments, len(arguments))):
        time.sleep(0.5)
        os._exit(0)
    assert heir == pid
    send(peer=peer)
    os.waitpid(heir, 0)


def floods():
    silent = [connect() for _ in range(600)]
    for _ in range(500):
        with suppress(BrokenPipeError):
            send(greeting("0" * 32), [0] * 20)
    return silent


HABITS = {
    "is sound": send,
    "is slow": is_slow,
    "has the wrong secret": lambda: send(greeting("0" * 32)),
    "has another layout": lambda: send(greeting(layout=b"next")),
    "is of no known kind": lambda: send(greeting(kind=9)),
    "is short": lambda: send(greeting()[:-1]),
    "is long": lambda: send(greeting() + b"\0"),
    "is empty": lambda: send(b""),
    "has no descriptor": lambda: send(files=[]),
    "has too many descriptors": lambda: send(files=[MEMORY] * 250),
    "lists more images than it sends": lambda: send(greeting(images=2**31)),
    "sends a plain file": lambda: send(files=[copy_to(os.open(".", os.O_TMPFILE | os.O_RDWR))]),
    "sends a pipe": lambda: send(files=os.pipe()[:1]),
    "shrinks its memory": shrinks,
    "sends a socket that lingers": lambda: lingers(SECRET),
    "does so with no secret": lambda: lingers("0" * 32),
    "leaves its id to another": leaves_its_id,
    "floods": floods,
}

if __name__ == "__main__":
    kept_open = HABITS[sys.argv[1]]()
    print(flush=True)
    os.read(0, 1)
