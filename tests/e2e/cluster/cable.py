"""A way to a port that can be cut as a dead machine's is: packets vanish, and no connection is closed."""

import contextlib
import ctypes
import select
import socket
import struct
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer

SO_ATTACH_FILTER = 26
DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))  # BPF_RET | BPF_K, of 0 bytes.


class Cable(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, far_port):
        super().__init__(("127.0.0.1", 0), Wire)
        self.port, self.far_port = self.server_address[1], far_port
        self.ends = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut(self):
        """Returns how many connections it had."""
        program = struct.pack("HP", 1, ctypes.addressof(DROP_ALL))
        for end in [self.socket, *self.ends]:
            end.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
        return len(self.ends)

    def unplug(self):
        """Closes its connections, and refuses any more."""
        self.__exit__()
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Wire(BaseRequestHandler):
    def handle(self):
        self.server.ends.append(self.request.dup())
        with (
            socket.create_connection(("127.0.0.1", self.server.far_port)) as far,
            contextlib.suppress(OSError),
        ):
            while data := (source := select.select([self.request, far], [], [])[0][0]).recv(1 << 16):
                (far if source is self.request else self.request).sendall(data)
