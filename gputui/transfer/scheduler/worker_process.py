"""The parent's side of a worker process. The messages are described in worker/messages.py."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from gputui.transfer.worker import messages, spawn

_EXIT_WAIT_S = 2.0

OnMessage = Callable[[Any], None]


class WorkerProcess:
    """Runs a worker, and passes messages to and from each of its connections."""

    def __init__(self, in_app: bool) -> None:
        self._in_app = in_app
        self._listeners: dict[int, OnMessage] = {}
        self._numbers = itertools.count()
        self._stdin: asyncio.WriteTransport | None = None
        self._unsent: list[bytes] = []
        self._task = asyncio.create_task(self._run())

    @property
    def connections(self) -> int:
        return len(self._listeners)

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    def add(self, on_message: OnMessage) -> int:
        """Returns the number for a new connection. Its last message is a str: why it has ended."""
        self._listeners[number := next(self._numbers)] = on_message
        return number

    def send(self, number: int, message: object) -> None:
        data = messages.pack((number, message))
        if not self._stdin:
            self._unsent.append(data)
        elif not self._stdin.is_closing():
            self._stdin.write(data)

    async def stop(self, is_busy: bool) -> None:
        """Ends all its connections. If it is busy, it may finish the files that it is writing."""
        if self._stdin and is_busy:
            self._stdin.close()
            await asyncio.wait([self._task], timeout=_EXIT_WAIT_S)
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        why = "the worker process ended"
        loop, stdout = asyncio.get_running_loop(), asyncio.StreamReader()
        try:
            with contextlib.ExitStack() as clean_up:
                process = spawn.take()
                clean_up.callback(spawn.end, process)
                if self._in_app:  # a busy machine would starve the workers of gscp for nothing
                    spawn.lower_priority(process)
                reading, _ = await loop.connect_read_pipe(
                    lambda: asyncio.StreamReaderProtocol(stdout), process.stdout
                )
                clean_up.callback(reading.close)
                self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
                clean_up.callback(self._stdin.close)
                self._stdin.write(b"".join(self._unsent))
                while True:
                    number, message = await messages.receive(stdout)
                    self._listeners[number](message)
                    if isinstance(message, str):
                        del self._listeners[number]
        except asyncio.IncompleteReadError:
            pass
        except OSError as error:
            why = str(error)
        finally:
            while self._listeners:
                self._listeners.popitem()[1](why)
