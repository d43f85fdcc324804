"""Runs on the server, and carries the input and output of many commands over its own.

It needs only Python 3.6. A frame is a header and a payload; the header has a command's number,
the kind of frame, and the payload's length.
"""

import os
import queue
import struct
import subprocess
import sys
import threading

HEADER = struct.Struct(">IBI")
OPEN, DATA, EOF, CLOSE = range(4)

_sending = threading.Lock()


def _send(number: int, kind: int, payload: bytes = b"") -> None:
    with _sending:
        sys.stdout.buffer.write(HEADER.pack(number, kind, len(payload)) + payload)
        sys.stdout.buffer.flush()


class _Command:
    """A running command. If the client leaves it, its pipes are closed, as sshd would do."""

    def __init__(self, number: int, line: bytes) -> None:
        self.is_closed = False
        self.input = queue.Queue()  # type: queue.Queue[bytes]
        threading.Thread(target=self._run, args=(number, line), daemon=True).start()

    def _run(self, number: int, line: bytes) -> None:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        try:
            process = subprocess.Popen(
                line, 0, stdin=pipe, stdout=pipe, stderr=nowhere, shell=True, start_new_session=True
            )
            assert process.stdout
            threading.Thread(target=self._feed, args=(process,), daemon=True).start()
            with process.stdout:
                while not self.is_closed:
                    data = process.stdout.read(1 << 18)
                    if not data:
                        break
                    _send(number, DATA, data)
        finally:
            _send(number, CLOSE)
        process.wait()

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        try:
            with process.stdin:
                for data in iter(self.input.get, b""):
                    rest = memoryview(data)
                    while rest:
                        rest = rest[process.stdin.write(rest) :]
        except OSError:
            pass  # it has ended, which its output will show


def main() -> None:
    commands = {}
    while True:
        header = sys.stdin.buffer.read(HEADER.size)
        if len(header) < HEADER.size:
            os._exit(0)
        number, kind, length = HEADER.unpack(header)
        payload = sys.stdin.buffer.read(length)
        if kind == OPEN:
            _send(number, OPEN)
            commands[number] = _Command(number, payload)
        else:
            commands[number].input.put(payload)
        if kind == CLOSE:
            commands.pop(number).is_closed = True


if __name__ == "__main__":
    main()
