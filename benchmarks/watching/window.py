"""The real app in a pseudo-terminal, with the time of everything that it draws."""

import fcntl
import os
import re
import struct
import subprocess
import termios
import threading
import time

import pyte

from tests.rig.lab import GPUTUI, ROOT, wait_for

COLUMNS, LINES = 160, 50
_CURSOR = "▌"
_NAME_CELLS = 22


class Window:
    def __init__(self, lab, hosts, folder=None):
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            [*GPUTUI, "-F", lab.config, *hosts],
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            env=os.environ | {"TERM": "xterm-256color", "PYTHONPATH": str(ROOT)},
            cwd=folder,
        )
        os.close(slave)
        self._chunks = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        os.close(self._master)

    def _read(self):
        try:
            while data := os.read(self._master, 1 << 20):
                self._chunks.append((time.monotonic(), data))
        except OSError:  # the app has ended
            pass

    def type(self, keys):
        now = time.monotonic()
        os.write(self._master, keys.encode())
        return now

    def time_of(self, text):
        """Waits until it is first drawn."""
        searched, tail = 0, b""

        def find():
            nonlocal searched, tail
            for at, data in self._chunks[searched:]:
                if text.encode() in tail + data:
                    return at
                searched, tail = searched + 1, data[-100:]
            assert self.process.poll() is None, b"".join(data for _, data in self._chunks)[-2000:]
            return None

        return wait_for(find, 120)

    def screens(self):
        """Emulated afterwards, so that the emulator takes no time from the app."""
        stream = pyte.ByteStream(screen := pyte.Screen(COLUMNS, LINES))
        for at, data in list(self._chunks):
            stream.feed(data)
            yield at, screen

    def cursor_moves(self):
        """The times at which the cursor moved, or the list under it."""
        before = None
        for at, screen in self.screens():
            lines = [
                "".join(screen.buffer[y][x].data for x in range(COLUMNS)) for y in range(LINES)
            ]
            cursors = [line.find(_CURSOR) for line in lines]
            # What names the first items, without the figures that change by themselves.
            names = [re.sub("[^a-z0-9]", "", line[:_NAME_CELLS]) for line in lines[2:12]]
            if (cursors, names) != before:
                before = cursors, names
                yield at


def delays(pressed_at, moved_at):
    """From each key to the end of its effect.

    One that has none before the next key counts as endless, and so does that next key, since the
    late effect could pass for its own.
    """
    was_late = False
    for start, end in zip(pressed_at, [*pressed_at[1:], float("inf")], strict=True):
        delay = max((at - start for at in moved_at if start < at < end), default=None)
        yield float("inf") if delay is None or was_late else delay
        was_late = delay is None
