"""Streams on the connection that is already logged in. They run in the main process."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints.helper.client import HelperClient
from gputui.transfer.endpoints.pairing import pair
from gputui.transfer.endpoints.protocol.channel import SftpChannel
from gputui.transfer.endpoints.remote_session import RemoteSession
from gputui.transfer.endpoints.sftp.client import SftpClient
from gputui.transfer.pipeline.copy_pipeline import CopyPipeline
from gputui.transfer.scheduler.stream import Stream
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.data_io import DataIO
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.route import Route
from gputui.transfer.types.work_item import Release, WorkItem

# The sessions of the source and of the target. None stands for this machine.
Sessions = tuple[RemoteSession | None, RemoteSession | None]
Routes = Sequence[Route | None]


def delay_of(sessions: Sessions) -> float:
    """Returns the time that one request takes on idle links, for source and target together."""
    return sum(each.round_trip_s * each.client.io.round_trips for each in sessions if each)


class SharedStream(Stream):
    """A stream that needs no worker."""

    def __init__(
        self,
        ctx: CopyContext,
        work: WorkQueue,
        sessions: Sessions,
        own_channels: bool,
        routes: Routes = (None, None),
    ) -> None:
        """With `own_channels` it opens new SSH channels, and otherwise it uses the sessions' own.

        A server accepts 2 MiB per round trip on each channel, so uploads gain from more channels.
        Where `routes` has one, the new channel is opened there and not beside the session's.
        """
        super().__init__(work)
        self.shares_handles = not own_channels
        self._ctx = ctx
        self._sessions = sessions
        self._channels: list[SftpChannel] = []
        self._pipeline: CopyPipeline | None = None
        self._thread = ThreadPoolExecutor(1) if ctx.in_app else None
        self._opening = asyncio.create_task(self._open_channels(routes)) if own_channels else None
        if not own_channels:
            self._start([session.client.io if session else None for session in sessions])

    def check(self) -> None:
        if any(each and each.failure for each in (*self._sessions, *self._channels)):
            self._give_up("the connection was lost")

    async def stop(self) -> None:
        self._give_up("stopped")
        if self._thread:
            await asyncio.to_thread(self._thread.shutdown)

    def _give_up(self, why: str) -> None:
        if self._opening:
            self._opening.cancel()
        if self._pipeline:
            self._pipeline.abandon()
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)
        for channel in self._channels:
            channel.close()
        self._retire(why)

    async def _open_channels(self, routes: Routes) -> None:
        sides = zip(self._sessions, routes, strict=True)
        try:
            self._start([await self._open(each, route) if each else None for each, route in sides])
        except TransferError as error:
            self._give_up(error.failure.detail or error.failure.reason)
        self._ctx.stats.changed.set()

    async def _open(self, session: RemoteSession, route: Route | None) -> DataIO:
        client: HelperClient | SftpClient
        if session.helper:
            client = await session.open_another_helper(route)
        else:
            host = session.sftp.channel.host
            client = await SftpClient.open(route or session.route, host, session.startup)
        self._channels.append(client.channel)
        return client.io

    def _start(self, sides: list[DataIO | None]) -> None:
        delay_s = delay_of(self._sessions)
        source, target = pair(sides[0], sides[1], delay_s, self._offload if self._thread else None)
        self._pipeline = CopyPipeline(source, target, delay_s, self._complete)
        self._status, self.is_ready = self._pipeline, True

    def _offload(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        running = asyncio.get_running_loop().run_in_executor(self._thread, job)
        running.add_done_callback(lambda _: None if running.cancelled() else then(running.result()))

    def _submit(self, items: Sequence[WorkItem | Release]) -> None:
        assert self._pipeline
        self._pipeline.add(items)
