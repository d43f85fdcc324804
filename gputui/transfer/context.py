"""The state that all parts of a copy from one host share."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.fileops.files import PARTIAL_SUFFIX
from gputui.transfer.journal.journal import Journal
from gputui.transfer.types.failure import FailureReason, TransferError, unless_fatal
from gputui.transfer.types.notice import NoticeHandler
from gputui.transfer.types.request import Request
from gputui.transfer.types.stats import TransferStats

_NUMBERS = itertools.count()


@dataclass(slots=True)
class CopyContext:
    """The request, endpoints, journal and tasks of the copy from one source host."""

    request: Request
    source: Endpoint
    target: Endpoint
    stats: TransferStats
    notify: NoticeHandler
    in_app: bool  # keeps disk work and bulk data off the event loop
    # A placeholder until the login is done, since the real journal depends on the server.
    journal: Journal = field(default_factory=Journal)
    numbers: Iterator[int] = _NUMBERS
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    crash: BaseException | None = None

    @property
    def remote_endpoints(self) -> list[RemoteEndpoint]:
        return [each for each in (self.source, self.target) if isinstance(each, RemoteEndpoint)]

    @property
    def is_exact(self) -> bool:
        return self.source.is_exact and self.target.is_exact

    @property
    def is_between_servers(self) -> bool:
        return self.source.host is not None and self.target.host is not None

    def new_tag(self) -> str:
        """Returns a new tag, which makes the name of a partial file unique."""
        return self.journal.tag(next(self.numbers))

    @contextmanager
    def trial_paths(self, folder: str) -> Iterator[Callable[[], str]]:
        """Gives a function that makes paths for trial files in a folder of the target.

        The block must remove those files. The journal records them, so that a rerun removes any
        that a killed run has left.
        """
        join, tags = self.target.paths.join, list[str]()

        def new_path() -> str:
            tags.append(tag := self.new_tag())
            self.journal.write("batch", tag, [join(folder, "")])
            return str(join(folder, f".{tag}{PARTIAL_SUFFIX}"))

        yield new_path
        for tag in tags:
            self.journal.note_arrived([], [], tag)

    @asynccontextmanager
    async def trial_file(self, path: str) -> AsyncIterator[None]:
        """Keeps an empty file at one of the `trial_paths`, if the target allows that."""
        await unless_fatal(self.target.hold(path, 0o600))
        await unless_fatal(self.target.release(path))
        yield
        await unless_fatal(self.target.remove(path))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts a task. A TransferError in it is recorded, and any other error ends the copy."""
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_task_done)
        return task

    async def stop_tasks(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def set_attributes(self, path: str, mode: int | None, mtime: int | None) -> None:
        """Sets a target's mode and time.

        A refusal is only a notice: some file systems have neither.
        """
        try:
            if mode is not None or mtime is not None:
                await self.target.set_attributes(path, mode, mtime)
        except TransferError as error:
            if error.failure.ends_the_transfer:
                raise
            self.stats.record(self.target.failure(FailureReason.ATTRIBUTES_REFUSED, path))

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, TransferError):
            self.stats.record(error.failure)
        else:
            self.crash = self.crash or error
        self.stats.changed.set()
