"""The parent's side of one connection of a worker."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, cast

from gputui.transfer.endpoints.remote_session import RemoteSession
from gputui.transfer.scheduler.shared_stream import Sessions, delay_of
from gputui.transfer.scheduler.stream import Stream
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.scheduler.worker_process import WorkerProcess
from gputui.transfer.types.route import WorkerRoute
from gputui.transfer.worker import messages
from gputui.transfer.worker.messages import LoginRefused, PasswordRequest, SignRequest

# A connection is given up after this long without a reply, and other streams take over its work.
STALL_S = 30.0
# An agent that takes longer than this to sign has probably asked the user.
_PROMPT_S = 0.7


def _server(session: RemoteSession) -> messages.ServerConfig:
    sftp = session.sftp
    features = None if session.helper else sftp.features
    return messages.ServerConfig(
        sftp.channel.host, sftp.home, session.umask, features, session.startup
    )


class WorkerStream(Stream):
    """A stream that runs in a worker process, over connections of its own.

    It logs in at once, and opens its channels after `configure`.
    """

    def __init__(
        self,
        work: WorkQueue,
        sessions: Sessions,
        process: WorkerProcess,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(work)
        self.process = process
        self._on_change = on_change
        self._routes = {
            side: cast(WorkerRoute, each.route) for side, each in enumerate(sessions) if each
        }
        self._hops = {side: route.claim_login() for side, route in self._routes.items()}
        self._unsettled = set(self._routes)  # the sides whose server may not have seen us yet
        self._signing: asyncio.Task[None] | None = None
        self._is_configured = self.is_logged_in = self.has_prompted = False
        self._number = process.add(self._on_message)
        self._submit(messages.LoginOrder(self._hops.get(0), self._hops.get(1)))

    def configure(self, sessions: Sessions) -> None:
        """Says how to move data, once it is known where the helper runs. Later calls do nothing."""
        if not self._is_configured:
            self._is_configured = True
            source, target = (_server(session) if session else None for session in sessions)
            self._submit(messages.StreamConfig(source, target, delay_of(sessions), STALL_S))

    async def stop(self) -> None:
        await self.process.stop(self.is_busy)
        self._end("stopped")

    def _submit(self, message: object) -> None:
        self.process.send(self._number, message)

    def _on_message(self, message: Any) -> None:
        if isinstance(message, str):
            self._end(message)
        elif isinstance(message, LoginRefused):
            self._routes[message.side].note_refusal()
        elif isinstance(message, SignRequest | PasswordRequest):
            self._answer(message)
        elif isinstance(message, messages.LoggedIn):
            self._settle(*self._routes)
            self.is_logged_in = True
        else:
            self._status, self.is_ready = message, True
            for outcome in message.outcomes:
                self._complete(outcome)
        self._on_change()

    def _answer(self, request: SignRequest | PasswordRequest) -> None:
        route = self._routes[request.side]
        if request.hop == len(self._hops[request.side]) - 1:
            self._settle(request.side)

        async def sign(data: bytes) -> None:
            signature, began = None, time.monotonic()
            try:
                signature = await route.sign(request.hop, data)
            finally:
                self.has_prompted |= time.monotonic() - began > _PROMPT_S
                self._submit(messages.Answer(signature))

        if isinstance(request, SignRequest):
            self._signing = asyncio.create_task(sign(request.data))
        else:
            self._submit(messages.Answer(route.password(request.hop)))

    def _settle(self, *sides: int) -> None:
        for side in self._unsettled.intersection(sides):
            self._unsettled.remove(side)
            self._routes[side].settle_login()

    def _end(self, why: str) -> None:
        if self._signing:
            self._signing.cancel()
        self._settle(*self._routes)
        self._retire(why)
