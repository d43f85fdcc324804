"""Runs many small SFTP jobs at once on one session.

A job is a generator: it yields the requests that can travel together, and gets their replies.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import partial as bind
from typing import Any, TypeVar

from transfer.failure import Failure, TransferError
from transfer.sftp import wire
from transfer.sftp.session import Body, Session

Result = TypeVar("Result")
Steps = Generator[list[tuple[int, Body]], list[wire.Reply], Result]


class Jobs:
    def __init__(self, session: Session, most_at_once: int) -> None:
        self._session = session
        self._most_at_once = most_at_once
        self._waiting: deque[tuple[Steps[Any], Callable[[Any], None]]] = deque()
        self._running = 0

    def run_all(self, jobs: Sequence[Steps[Any]], done: Callable[[list[Any]], None]) -> None:
        results: dict[int, Any] = {}

        def collect(at: int, result: object) -> None:
            results[at] = result
            if len(results) == len(jobs):
                done([results[at] for at in range(len(jobs))])

        for at, job in enumerate(jobs):
            self.run(job, bind(collect, at))

    def run(self, job: Steps[Result], done: Callable[[Result | Failure], None]) -> None:
        """A job holds at most one file open, and the server allows only so many."""
        self._waiting.append((job, done))
        self._start_more()

    def _start_more(self) -> None:
        while self._waiting and self._running < self._most_at_once:
            self._running += 1
            self._step(*self._waiting.popleft(), None)

    def _step(self, job: Steps[Any], done: Callable[[Any], None], replies: Any) -> None:
        try:
            requests = job.send(replies)
        except (StopIteration, TransferError) as end:
            self._running -= 1
            done(end.value if isinstance(end, StopIteration) else end.failure)
            return self._start_more()
        got: dict[int, wire.Reply] = {}

        def on_reply(at: int, reply: wire.Reply) -> None:
            got[at] = reply.detached()
            if len(got) == count:
                self._step(job, done, [got[at] for at in range(count)])

        count = len(requests)
        for at, (kind, body) in enumerate(requests):
            self._session.request(kind, body, bind(on_reply, at))
        return None
