"""Opens a channel even if the connection is full: sshd's MaxSessions may be 1."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import asyncssh
from asyncssh import ChannelOpenError

from gputui.ssh.link import Connection

Login = TypeVar("Login", bound=Connection)
Opened = TypeVar("Opened")
Start = Callable[[Login], Awaitable[Opened]]
# The connection and its new channel, or the last refusal if every connection is full.
_Attempt = tuple[Login, Opened] | ChannelOpenError

# sshd frees a session only a moment after its channel has closed.
_PAUSES_S = (0.05, 0.1, 0.2, 0.4)
_BUDGET_POLL_S = 1.0
_MAX_SPARES = 8
_CONNECTION_FULL = (
    asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED,
    asyncssh.OPEN_CONNECT_FAILED,
    asyncssh.OPEN_RESOURCE_SHORTAGE,
)


class ChannelPool(Generic[Login]):
    """Opens channels on the main connection, or on spare ones when that is full.

    Spare connections are kept, so that a Plan of ten Steps costs one login.
    """

    def __init__(
        self, log_in: Callable[[], Awaitable[Login]], may_log_in: Callable[[], bool]
    ) -> None:
        self._log_in = log_in
        self._may_log_in = may_log_in
        self._spares: list[Login] = []
        self._searching = asyncio.Lock()
        self._ever_opened = False

    async def open(self, main: Login, start: Start[Login, Opened]) -> tuple[Login, Opened]:
        """Calls `start` on a connection that takes another channel, and returns both.

        Raises what `start` raises, or the GputuiError of a login.
        """
        result = await self._on_any([main, *self._spares], start)
        if isinstance(result, ChannelOpenError):
            async with self._searching:
                result = await self._wait_or_log_in(main, start)
        if isinstance(result, ChannelOpenError):
            raise result
        return result

    def close(self) -> None:
        while self._spares:
            self._spares.pop().close()

    async def _wait_or_log_in(
        self, main: Login, start: Start[Login, Opened]
    ) -> _Attempt[Login, Opened]:
        pauses_s = list(_PAUSES_S)
        while pauses_s or not self._may_log_in():
            await asyncio.sleep(pauses_s.pop(0) if pauses_s else _BUDGET_POLL_S)
            result = await self._on_any([main, *self._spares], start)
            # A server that has never given us a channel has none for a new login either.
            may_add_spare = self._ever_opened and len(self._spares) < _MAX_SPARES
            if not isinstance(result, ChannelOpenError) or not (pauses_s or may_add_spare):
                return result
        self._spares.append(spare := await self._log_in())
        return await self._on_any([spare], start)

    async def _on_any(
        self, logins: list[Login], start: Start[Login, Opened]
    ) -> _Attempt[Login, Opened]:
        for login in logins:
            try:
                opened = await start(login)
            except ChannelOpenError as error:
                refusal = error
                if login in self._spares and login.is_closed:
                    self._spares.remove(login)
                    login.close()
                elif login.is_closed or error.code not in _CONNECTION_FULL:
                    raise
            else:
                self._ever_opened = True
                login.note_serving()
                return login, opened
        return refusal
