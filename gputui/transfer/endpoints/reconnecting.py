"""Opens the session with a server, decides on the helper, and reopens a session that is lost."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.helper.client import HelperClient
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.channel import EndedAtOnce
from gputui.transfer.endpoints.remote_session import RemoteSession, abandon
from gputui.transfer.endpoints.sftp import trials
from gputui.transfer.endpoints.sftp.client import SftpClient
from gputui.transfer.types.failure import (
    Failure,
    FailureReason,
    TransferError,
    unless_fatal,
)
from gputui.transfer.types.notice import Notice, NoticeHandler, NoticeKind
from gputui.transfer.types.route import USUAL_STARTUP, Connect, Route, Startup

Result = TypeVar("Result")

RECONNECT_TIMEOUT_S = 60.0
_BACK_OFF_S = (0.2, 1, 2, 4, 8, 15)
# If the connection is lost this many times after one request, that request is the likely cause.
TRIES = 5
# If SFTP takes longer than this to start, so would the helper, and it had better start meanwhile.
_SLOW_START_S = 0.06
_TRANSIENT = (
    FailureReason.CONNECTION_LOST,
    FailureReason.UNREACHABLE,
    FailureReason.NO_SFTP,
    FailureReason.SFTP_SILENT,
)


class ReconnectingEndpoint(Endpoint):
    """The connection of a RemoteEndpoint. A lost one is reopened, and the request is repeated."""

    host: str
    is_exact = False

    def __init__(
        self, host: str, connect: Connect, notify: NoticeHandler, ignore_login_limit: bool = True
    ) -> None:
        self.host = host
        self.ignore_login_limit = ignore_login_limit
        self.is_reconnecting = False
        self.may_need_helper = False
        self._helper_is_needed = asyncio.Event()
        self.on_failure: Callable[[], None] = lambda: None
        self._connect = connect
        self._notify = notify
        self._session: RemoteSession | None = None
        self._connecting = asyncio.Lock()
        self._given_up: Failure | None = None
        self._early_helper: asyncio.Task[HelperClient] | None = None
        self._has_tried_helper = self._has_tried_reopening = False
        self._startup = USUAL_STARTUP
        self._trying = asyncio.Lock()

    @property
    def session(self) -> RemoteSession | None:
        """The current session, or None if there is none or it has failed."""
        return self._session if self._session and not self._session.failure else None

    async def open(self, expect_helper: bool = False) -> None:
        """Logs in and starts SFTP.

        `expect_helper` starts the helper too, so `use_helper` waits less.
        """
        if self._session:
            return
        ignore_login_limit = True  # the first login is always needed
        route = await self._connect(self.host, ignore_login_limit)
        opening = asyncio.create_task(self._open_first_session(route))
        if expect_helper:  # it starts second, because a server may allow only one channel
            self._early_helper = self._start_helper(route)
        try:
            if self.may_need_helper and not expect_helper:
                await asyncio.wait([opening], timeout=_SLOW_START_S)
                if not opening.done():
                    self._early_helper = self._start_helper(route, self._helper_is_needed)
            self._session = await opening
        finally:
            opening.cancel()
        self.account, self.address = route.account, route.address
        if reason := route.why_one_connection:
            self._notify(Notice(NoticeKind.ONE_CONNECTION, detail=reason, host=self.host))

    def prepare_helper(self, writes: bool) -> None:
        """If the helper is starting already, asks now what `use_helper` will need to know."""
        if self._early_helper and (session := self.session):
            session.ask_for_limits(writes)

    async def use_helper(self, sample_path: str, writes: bool) -> bool:
        """Decides only once, because the helper's fingerprints differ from SFTP's."""

        async def start(session: RemoteSession) -> str | None:
            early, self._early_helper = self._early_helper, None
            self._helper_is_needed.set()
            if early and early.done() and _is_refusal(early.exception()):
                early = None  # SFTP may have moved to a connection that has room
            opening = early or self._start_helper(session.route)
            try:
                if refusal := await session.find_limits(sample_path, writes):
                    return refusal
                try:
                    helper = await opening
                except EndedAtOnce as error:
                    if error.lacks_python:
                        raise
                    startup = self._startup._replace(through_sh=True)
                    helper = await HelperClient.open(session.route, self.host, startup)
                    session.startup = self._startup = startup
                return None if await session.attach_helper(helper, sample_path) else "chroot"
            except TransferError as error:
                if error.failure.reason is FailureReason.CONNECTION_LOST:
                    raise
                return error.failure.detail or "python3"
            finally:
                if not session.helper:
                    abandon(opening)

        if not self._has_tried_helper:
            if refusal := await self._call(start):
                self._notify(Notice(NoticeKind.SFTP_ONLY, detail=refusal, host=self.host))
            self._has_tried_helper, self.is_exact = True, not refusal
        return self.is_exact

    async def try_reopening(self, trial: Callable[[], str]) -> None:
        paths: list[str] = []

        async def run(session: RemoteSession) -> bool:
            for path in paths:  # left by a try that lost its connection
                await unless_fatal(session.sftp.change(wire.REMOVE, path))
            paths.append(trial())
            io = session.sftp.io
            job = trials.reopening(io.writer, io.handles, paths[-1])
            io.reopening = await unless_fatal(session.sftp.run(job)) or trials.Reopening.FAILS
            return io.reopening is trials.Reopening.WORKS

        async with self._trying:
            if not (self.is_exact or self._has_tried_reopening):
                self.allows_reopening, self._has_tried_reopening = await self._call(run), True
                if not self.allows_reopening:
                    self._notify(Notice(NoticeKind.ONE_WRITER, host=self.host))

    def close(self) -> None:
        self.auto_reconnect = False
        if self._early_helper:
            abandon(self._early_helper)
        if self._session:
            self._session.close()

    async def connected(self) -> RemoteSession:
        """Returns a working session, and reconnects if need be."""
        if session := self.session:
            return session
        async with self._connecting:
            await self.open()
            assert self._session
            if (failure := self._session.failure) and not self._given_up:
                self._session.close()
                if failure.reason is not FailureReason.CONNECTION_LOST or not self.auto_reconnect:
                    raise TransferError.of(failure)
                self._given_up = await self._reconnect()
            if self._given_up:
                raise TransferError.of(self._given_up)
            return self._session

    async def _reconnect(self) -> Failure | None:
        self._notify(Notice(NoticeKind.RECONNECTING, host=self.host))
        self.is_reconnecting, began, pauses = True, time.monotonic(), iter(_BACK_OFF_S)
        try:
            while time.monotonic() - began < RECONNECT_TIMEOUT_S:
                try:
                    self._session = await self._reopen_session()
                    return None
                except TransferError as error:
                    if error.failure.reason not in _TRANSIENT:
                        return error.failure
                await asyncio.sleep(next(pauses, _BACK_OFF_S[-1]))
            return Failure(FailureReason.CONNECTION_LOST, host=self.host)
        finally:
            self.is_reconnecting = False
            self.on_failure()

    async def _open_first_session(self, route: Route) -> RemoteSession:
        """Brings an SFTP server along if the host has none.

        Only the first session decides that, so that a host's own restrictions cannot be passed by
        when it refuses a channel later.
        """
        try:
            return await self._open_session(route)
        except TransferError as error:
            if not (isinstance(error, EndedAtOnce) or _is_refusal(error)):
                raise
        for through_sh in (False, True):
            self._startup = Startup(brings_sftp=True, through_sh=through_sh)
            try:
                return await self._open_session(await self._connect(self.host, True))
            except EndedAtOnce as error:
                ended = error
                if error.lacks_python:
                    break
        self._startup = USUAL_STARTUP
        raise self.error(FailureReason.NO_SFTP, "", ended.words or "python3") from ended

    def _start_helper(
        self, route: Route, is_needed: asyncio.Event | None = None
    ) -> asyncio.Task[HelperClient]:
        return asyncio.create_task(HelperClient.open(route, self.host, self._startup, is_needed))

    async def _open_session(self, route: Route) -> RemoteSession:
        sftp = await SftpClient.open(route, self.host, self._startup)
        return RemoteSession(route, sftp, self._startup, lambda: self.on_failure())

    async def _reopen_session(self) -> RemoteSession:
        route = await self._connect(self.host, self.ignore_login_limit)
        session = await self._open_session(route)
        assert self._session
        session.umask = self._session.umask
        session.sftp.io.reopening = self._session.sftp.io.reopening
        try:
            if self.is_exact:
                # Ask for a route again, which may need another login. By now the helper is
                # required.
                route = await self._connect(self.host, self.ignore_login_limit)
                helper = await HelperClient.open(route, self.host, self._startup)
                if not await session.attach_helper(helper, session.sftp.home):
                    raise self.error(FailureReason.CONNECTION_LOST, "")
        except BaseException:
            session.close()
            raise
        return session

    async def _call(
        self,
        request: Callable[[RemoteSession], Awaitable[Result]],
        again: Callable[[RemoteSession], Awaitable[Result]] | None = None,
    ) -> Result:
        """Runs a request, and repeats it after a lost connection.

        `again` is used for the repeats if it is given, since the first try may have worked.
        """
        for attempt in range(TRIES):
            session = await self.connected()
            try:
                return await request(session)
            except TransferError as error:
                self._raise_unless_transient(error, session, attempt)
                session.close()
            request = again or request
        raise self.error(FailureReason.CONNECTION_LOST, "")

    def _raise_unless_transient(
        self, error: TransferError, session: RemoteSession, attempt: int
    ) -> None:
        if error.failure.reason is not FailureReason.CONNECTION_LOST:
            raise error
        if session.is_stuck and (attempt or not self.auto_reconnect):
            raise self.error(FailureReason.STUCK, "")


def _is_refusal(error: BaseException | None) -> bool:
    return isinstance(error, TransferError) and error.failure.reason is FailureReason.NO_SFTP
