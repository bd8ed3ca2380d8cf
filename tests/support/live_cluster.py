"""A PostgreSQL of a test's own, with durable commits, and a network to it that can fail."""

import ctypes
import os
import signal
import socket
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmarks import postgresql

# Linux's, which the socket module doesn't name.
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27
# A packet filter of one instruction: keep no bytes.
KEEP_NOTHING = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))


class Cluster:
    def __init__(self, url, data):
        self.url, self._data = url, data

    @contextmanager
    def crashed(self):
        """It ends with no checkpoint, and afterwards recovers from its write-ahead log."""
        self._control("stop", "--mode=immediate")
        try:
            yield
        finally:
            # Unlike `start`, this remembers the port.
            self._control("restart", f"--log={self._data / 'log'}")

    @contextmanager
    def frozen(self):
        parent = int((self._data / "postmaster.pid").read_text().split()[0])
        os.kill(parent, signal.SIGSTOP)
        # Each has a process group of its own.
        children = [int(pid) for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in [*children, parent]:
                os.kill(pid, signal.SIGCONT)

    def _control(self, *arguments):
        command = [postgresql.program("pg_ctl"), "-D", self._data, "--wait", *arguments]
        subprocess.run(command, user=self._data.owner(), cwd=self._data, capture_output=True, check=True)


@contextmanager
def own_cluster():
    # pytest's folders are closed to the user that PostgreSQL runs as.
    with TemporaryDirectory() as scratch, postgresql.running(Path(scratch)) as url:
        yield Cluster(url, Path(scratch, "postgresql"))


class Link:
    """A relay on loopback. `url` is the same database, reached through it."""

    def __init__(self, database_url):
        target = urlsplit(database_url)
        self._target = (target.hostname, target.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self._accepting = threading.Lock()
        port = self._listener.getsockname()[1]
        self.url = target._replace(netloc=f"{target.username}@127.0.0.1:{port}").geturl()
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def silent(self):
        """Every packet is dropped unacknowledged, so neither side is told that the other has gone."""
        program = struct.pack("HP", 1, ctypes.addressof(KEEP_NOTHING))
        with self._accepting:
            for end in [self._listener, *self._ends]:
                end.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
            try:
                yield
            finally:
                for end in [self._listener, *self._ends]:
                    end.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)

    def close(self):
        for end in [self._listener, *self._ends]:
            _hang_up(end)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, near):
        with self._accepting:
            try:
                far = socket.create_connection(self._target)
            except OSError:
                near.close()
                return
            self._ends += [near, far]
        for source, sink in [(near, far), (far, near)]:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_carry, args=[source, sink], daemon=True).start()


def _carry(source, sink):
    with suppress(OSError):
        while data := source.recv(65_536):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
