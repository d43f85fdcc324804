"""A ProxyCommand like `nc HOST PORT`, for Wine, which has none."""

import contextlib
import socket
import sys
import threading

server = socket.create_connection((sys.argv[1], int(sys.argv[2])))


def receive():
    with contextlib.suppress(OSError):
        while data := server.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


threading.Thread(target=receive, daemon=True).start()
with contextlib.suppress(OSError):
    while data := sys.stdin.buffer.read1():
        server.sendall(data)
