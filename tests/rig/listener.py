"""A loopback port that starts `sshd -i` for each connection, and can go down or fall silent."""

import contextlib
import functools
import itertools
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path


def family(pid):
    """A process and its descendants."""
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [pid, *(member for child in children for member in family(int(child)))]
    return []


def send_signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_family(process):
    """Kills a process and its descendants.

    The children go first, because a namespace lasts until they are reaped, which init may put off.
    """
    if descendants := family(process.pid)[1:]:
        send_signal(descendants, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
    process.kill()
    process.wait()


def _relay_held(source, client, condition):
    with source, client, contextlib.suppress(OSError):
        sent = 0
        while sent < 1 << 20 and (data := source.read1()):
            client.sendall(data)
            sent += len(data)
        deadline = time.monotonic() + 30
        while data and not condition() and time.monotonic() < deadline:
            time.sleep(0.02)
        while data := source.read1(1 << 20):
            client.sendall(data)


class Listener:
    """A server's port. Where a method takes `sessions`, it is a slice of the connections so far."""

    def __init__(self, command, environment, wire=None):
        """`wire` is a program that carries each direction of each connection."""
        self._wire = wire
        self._wires = []
        self._command = command
        self._environment = environment
        self._sessions = []
        self._socket = None
        self._is_unplugged = False
        self._hold_until = None
        self.port = 0
        self.connections = 0
        self.most_connections = None  # later ones are hung up on
        self.before_second_connection = lambda: None
        self.start()

    def start(self):
        self._socket = socket.create_server(("127.0.0.1", self.port))
        self.port = self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._accept, args=[self._socket], daemon=True)
        self._thread.start()

    def on_another_port(self):
        """Another way into the same server, as a port forward or a second network gives."""
        return Listener(self._command, self._environment)

    def twin(self, port):
        """Another listener for the same server, which takes `port` when it is next started."""
        twin = Listener(self._command, self._environment, self._wire)
        twin.port = port
        return twin

    def _accept(self, server):
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    self.connections += 1
                    if self.connections == 2:
                        self.before_second_connection()
                    if self.connections <= (self.most_connections or self.connections):
                        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        self._serve(client)

    def _serve(self, client):
        start = functools.partial(subprocess.Popen, self._command, env=self._environment)
        if condition := self._hold_until:
            self._hold_until = None
            self._sessions.append(sshd := start(stdin=client, stdout=subprocess.PIPE))
            relay = (sshd.stdout, client.dup(), condition)
            return threading.Thread(target=_relay_held, args=relay, daemon=True).start()
        if not self._wire:
            return self._sessions.append(start(stdin=client, stdout=client))
        inward = subprocess.Popen([self._wire], stdin=client, stdout=subprocess.PIPE)
        outward = subprocess.Popen([self._wire], stdin=subprocess.PIPE, stdout=client)
        self._wires.append((inward, outward))
        if self._is_unplugged:
            send_signal([inward.pid, outward.pid], signal.SIGSTOP)
        with inward.stdout, outward.stdin:
            return self._sessions.append(start(stdin=inward.stdout, stdout=outward.stdin))

    def hold_next_download(self, until):
        """The next connection stops sending after 1 MiB, and goes on once `until()` is true.

        This keeps a small download open until something else has happened, such as a second login.
        """
        self._hold_until = until

    def wires(self, sessions=slice(None)):
        return [wire.pid for pair in self._wires[sessions] for wire in pair if wire.poll() is None]

    def sessions(self):
        return [session.pid for session in self._sessions if session.poll() is None]

    def pids(self, name="sshd", sessions=slice(None)):
        def has_name(pid):
            with contextlib.suppress(OSError):
                return Path(f"/proc/{pid}/comm").read_text().startswith(name)

        live = (session for session in self._sessions[sessions] if session.poll() is None)
        return [pid for session in live for pid in family(session.pid) if has_name(pid)]

    def freeze(self):
        """Open connections fall silent without closing, as after a pulled cable."""
        send_signal(self.pids(), signal.SIGSTOP)

    def unplug(self):
        """The wires carry nothing, those of new connections too. sshd itself runs on."""
        assert self._wire
        self._is_unplugged = True
        send_signal(self.wires(), signal.SIGSTOP)

    def plug_in(self, sessions=slice(None)):
        """New connections work again, and of the old ones those given."""
        self._is_unplugged = False
        send_signal(self.wires(sessions), signal.SIGCONT)

    def cut(self, sessions=slice(None)):
        """Kills the sshd of these connections, which closes them."""
        send_signal(self.pids("sshd", sessions), signal.SIGKILL)

    def stop(self):
        if self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._socket.close()
            self._socket = None
        self.cut()
        for process in itertools.chain(self._sessions, *self._wires):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1 if process in self._sessions else 0)  # nsenter reaps its sshd
            process.kill()
            process.wait()
