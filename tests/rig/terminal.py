"""Runs the real command in a pseudo-terminal."""

import os
import select
import subprocess
import sys
import time

from tests.rig.lab import GPUTUI, ROOT
from tests.rig.parts import give_up


class Terminal:
    def __init__(self, *arguments, program=GPUTUI):
        if sys.platform == "win32":
            give_up("no pseudo-terminals on Windows")
        self._master, slave = os.openpty()
        size = {"COLUMNS": "100", "LINES": "30", "TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | size | {"PYTHONPATH": str(ROOT)},
            start_new_session=True,
        )
        self._slave_name = os.ttyname(slave)
        os.close(slave)
        self._output = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.close()

    def close(self):
        """Closes the terminal. It controls no session, so the kernel sends no signal."""
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def stall(self):
        """Takes no more output, like a link that has stopped."""
        self._set_flow("TCOOFF")

    def resume(self):
        self._set_flow("TCOON")

    def _set_flow(self, action):
        import termios

        slave = os.open(self._slave_name, os.O_RDWR | os.O_NOCTTY)
        termios.tcflow(slave, getattr(termios, action))
        os.close(slave)

    @property
    def output(self):
        return self._output.decode(errors="replace")

    @property
    def echoes(self):
        import termios

        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def _read_while(self, condition):
        deadline = time.monotonic() + 60
        while condition():
            assert time.monotonic() < deadline, self.output[-2000:]
            if select.select([self._master], [], [], 0.1)[0]:
                try:
                    self._output += os.read(self._master, 1 << 16) or b""
                except OSError:  # the other end has closed
                    return

    def expect(self, text, times=1):
        self._read_while(lambda: self.output.count(text) < times)
        assert self.output.count(text) >= times, self.output[-2000:]

    def type(self, text, encoding="utf-8"):
        os.write(self._master, text.encode(encoding))

    def finish(self, meanwhile=lambda: None):
        def has_more():
            meanwhile()
            return self.process.poll() is None or select.select([self._master], [], [], 0)[0]

        self._read_while(has_more)
        return self.process.wait(30)
