"""The app's downloads. They run one after another, each with the link to itself."""

import asyncio
import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field

from gputui.model.problem import Cause, Problem
from gputui.monitor.fleet import Host
from transfer import names
from transfer.download import Download
from transfer.failure import Failure, TransferError
from transfer.progress import Progress, Summary


@dataclass(eq=False)
class Order:
    host: Host
    sources: list[str]
    target: str
    download: Download | None = None
    summary: Summary | None = None
    errors: list[Failure | Problem] = field(default_factory=list)
    cancelled: bool = False
    finished: bool = False

    @property
    def names(self) -> list[str]:
        return [posixpath.basename(source) for source in self.sources]


class Downloads:
    def __init__(self, on_finished: Callable[[Order], None]) -> None:
        self.orders: list[Order] = []
        self._on_finished = on_finished
        self._tasks: dict[Order, asyncio.Task[None]] = {}
        self._turn = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    @property
    def progress(self) -> Progress | None:
        return next((order.download.progress() for order in self._tasks if order.download), None)

    def names_in_the_way(self, order: Order) -> list[str]:
        """What `order` would replace: present now, or still to come with an earlier order."""
        folder = os.path.realpath(order.target)
        coming = {
            names.identity(name)
            for earlier in self._tasks
            if os.path.realpath(earlier.target) == folder
            for name in earlier.names
        }
        return [
            name
            for name in order.names
            if names.identity(name) in coming or os.path.lexists(os.path.join(folder, name))
        ]

    def add(self, order: Order) -> None:
        self.orders.append(order)
        self._tasks[order] = asyncio.create_task(self._run(order))
        self._tasks[order].add_done_callback(lambda task: self._conclude(order, task))

    def cancel_oldest(self) -> None:
        for task in self._tasks.values():
            if not task.cancelling():  # a second cancel would cut its clean-up short
                task.cancel()
            return

    async def close(self) -> None:
        self._on_finished = lambda order: None
        for task in self._tasks.values():
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _run(self, order: Order) -> None:
        async with self._turn:
            route = await order.host.link.route()
            order.download = Download(route, order.sources, order.target, recursive=True)
            order.summary = await order.download.run()
            order.errors += order.summary.failures

    def _conclude(self, order: Order, task: asyncio.Task[None]) -> None:
        del self._tasks[order]
        order.finished, order.cancelled, order.download = True, task.cancelled(), None
        error = None if order.cancelled else task.exception()
        if isinstance(error, TransferError):
            order.errors.append(error.failure)
        elif isinstance(error, Problem):
            order.errors.append(error)
        elif error:
            order.errors.append(Problem(Cause.INTERNAL, detail=repr(error)))
        self._on_finished(order)
