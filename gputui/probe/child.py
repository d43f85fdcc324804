"""Anything that may hang runs in a forked child, which holds none of the SSH channel."""

import contextlib
import json
import os
import signal
import time
from typing import Any, Callable, List, Optional

from .patch import as_line


def set_process_name(name: str) -> None:
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as file:
        file.write(name)


class Heartbeat:
    """Lets a child show its parent that a long piece of work is still advancing."""

    _EVERY_S = 0.5

    def __init__(self) -> None:
        self.descriptor: Optional[int] = None  # set in a child
        self.longest_gap_s = self._beat_at = self._sent_at = 0.0

    def restart(self) -> None:
        self.longest_gap_s = 0.0
        self._beat_at = self._sent_at = time.monotonic()

    def beat(self) -> None:
        now = time.monotonic()
        self.longest_gap_s, self._beat_at = max(self.longest_gap_s, now - self._beat_at), now
        if now - self._sent_at > self._EVERY_S and self.descriptor is not None:
            self._sent_at = now
            os.write(self.descriptor, b" ")  # JSON allows it before the answer


heartbeat = Heartbeat()


class Child:
    """A forked process that answers each `ask` with the result of `work`, until it is closed."""

    running: List["Child"] = []  # noqa: RUF012 (the main loop waits on them all)

    def __init__(self, name: str, work: Callable[[Any], Any]) -> None:
        questions, self._questions = os.pipe()
        self._answers, answers = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                _serve(name, work, questions, answers)
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answers)
        self._received = b""
        self.asked_at: Optional[float] = None
        self.heard_at = 0.0  # when it was last asked, or gave a sign of life
        self.answer: Any = None
        self.closed = False
        Child.running.append(self)

    @property
    def busy(self) -> bool:
        return self.asked_at is not None

    @property
    def busy_s(self) -> float:
        """How long the current question has gone unanswered, or 0 if there is none."""
        return 0.0 if self.asked_at is None else time.monotonic() - self.asked_at

    def ask(self, question: Any) -> "Child":
        self.asked_at = self.heard_at = time.monotonic()
        self.answer = None
        with contextlib.suppress(OSError):  # if it has died, `receive` finds that out
            os.write(self._questions, as_line(question))
        return self

    def fileno(self) -> int:
        return self._answers

    def receive(self) -> None:
        data = os.read(self._answers, 1 << 16)
        self._received, self.heard_at = self._received + data, time.monotonic()
        if not data:
            self.close()
        elif data.endswith(b"\n"):
            self.answer = json.loads(self._received.decode())
            self._received, self.asked_at = b"", None

    def close(self) -> None:
        if not self.closed:
            self.closed, self.asked_at = True, None
            Child.running.remove(self)
            os.close(self._questions)
            os.close(self._answers)

    def terminate(self) -> None:
        # Never SIGKILL: during a driver call, it has been known to freeze a healthy GPU.
        with contextlib.suppress(OSError):
            os.kill(self.pid, signal.SIGTERM)


def _serve(name: str, work: Callable[[Any], Any], questions: int, answers: int) -> None:
    set_process_name(name)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2 and descriptor not in (questions, answers):
            with contextlib.suppress(OSError):
                os.close(descriptor)
    heartbeat.descriptor = answers
    with open(questions, "rb") as lines, open(answers, "wb") as output:
        for line in lines:
            heartbeat.restart()
            output.write(as_line(work(json.loads(line.decode()))))
            output.flush()


def reap() -> None:
    """Collects the children that have ended, so that they leave no zombies."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
