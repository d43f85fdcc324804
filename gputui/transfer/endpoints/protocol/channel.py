"""An SftpSession on the connection that is already logged in, driven by asyncio."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.endpoints.protocol.session import Body, SftpSession
from gputui.transfer.types.failure import Failure, FailureReason, TransferError
from gputui.transfer.types.route import BLANK_LINES, ByteChannel, Route

# A channel that owes a reply is closed after this much silence, which is checked at every tick.
STALL_S = 60.0
TICK_S = 1.0
_MAX_WORDS_BYTES = 8000
# A shell that a startup file has started in place of SFTP is silent, because it waits for a whole
# line. So after this long we ask about a path that makes a shell answer. The request's numbers are
# all below 32, and so are not characters that mean something to a shell.
_SUSPECT_A_SHELL_S = 0.25
_SHELLS_ANSWER = "gputui-shell"
_PATH_FOR_A_SHELL = f"{BLANK_LINES}echo {_SHELLS_ANSWER}\n"


class EndedAtOnce(TransferError):
    """The server's program ended before its greeting, or a shell ran in its place.

    `words` is the last that it printed.
    """

    def __init__(self, host: str, output: bytes) -> None:
        super().__init__(FailureReason.SFTP_SILENT, host=host)
        self.words = output[-_MAX_WORDS_BYTES:].decode(errors="surrogateescape").strip()

    @property
    def lacks_python(self) -> bool:
        """Whether the helper's command has run, so that no other way of starting it would help."""
        return any(line.startswith("env: ") for line in self.words.splitlines())


class SftpChannel:
    """One SSH channel to SFTP or to the helper. It closes itself if the server stalls."""

    version: wire.Reply

    def __init__(self, host: str, launch: HelperLaunch | None) -> None:
        self._loop = asyncio.get_running_loop()
        self._stream: ByteChannel | None = None
        self._waiters: set[asyncio.Future[Any]] = set()
        self.failure: Failure | None = None
        self._version_reply, on_version = self._expect_reply()
        self._silent_s, self._unsent_bytes, self._patience_s = 0.0, 0, 0.0
        self._watchdog = self._loop.call_later(TICK_S, self._check_stall)
        self.host = host
        self.session = (launch.session if launch else SftpSession)(self._flush_soon, on_version)
        self.on_failure: Callable[[], None] = lambda: None
        self.round_trip_s = float("inf")
        self.has_stalled = False

    @classmethod
    async def open(
        cls,
        route: Route,
        host: str,
        start_s: float,
        launch: HelperLaunch | None = None,
        is_needed: asyncio.Event | None = None,
    ) -> Self:
        """Starts SFTP or, with `launch`, the helper, and waits up to `start_s` for its greeting.

        With `is_needed`, the helper's program is held back until then, and delays no other request.
        """
        channel = cls(host, launch)
        try:
            await channel._start(route, start_s, launch.command if launch else None, is_needed)
        except BaseException:
            channel.close()
            raise
        return channel

    async def _start(
        self, route: Route, start_s: float, command: str | None, is_needed: asyncio.Event | None
    ) -> None:
        try:
            self._stream = await route.open_stream(command, self._on_data, self.close)
        except TransferError as error:
            raise TransferError.of(replace(error.failure, host=self.host)) from error
        self._patience_s = route.patience_s
        if is_needed:
            with contextlib.suppress(TimeoutError):  # it may never be needed
                await asyncio.wait_for(is_needed.wait(), STALL_S / 4)
        self._flush()
        try:
            async with asyncio.timeout(max(start_s, self._patience_s)):
                if not command:
                    await self._ask_a_shell_if_silent()
                self.version = await self._version_reply
        except TimeoutError:
            raise TransferError(FailureReason.SFTP_SILENT, host=self.host) from None
        except TransferError as error:
            if error.failure.reason is FailureReason.CONNECTION_LOST and route.is_alive:
                output = self.session.noise + self._stream.last_words()
                raise EndedAtOnce(self.host, output) from None
            raise

    async def _ask_a_shell_if_silent(self) -> None:
        await asyncio.wait([self._version_reply], timeout=_SUSPECT_A_SHELL_S)
        if not self._version_reply.done():
            self.session.request(wire.LSTAT, wire.path(_PATH_FOR_A_SHELL), lambda reply: None)

    def close(self) -> None:
        self._fail(Failure(FailureReason.CONNECTION_LOST))

    async def ask(self, kind: int, body: Body) -> wire.Reply:
        """Sends one request and waits for its reply."""
        future, on_reply = self._expect_reply()
        asked_at = time.perf_counter()
        self.session.request(kind, body, on_reply)
        reply = await future
        self.round_trip_s = min(self.round_trip_s, time.perf_counter() - asked_at)
        return reply

    def expect(self) -> asyncio.Future[Any]:
        """Returns a future that fails if the channel does."""
        if self.failure:
            raise TransferError.of(self.failure)
        future = self._loop.create_future()
        self._waiters.add(future)
        future.add_done_callback(self._waiters.discard)
        return future

    def _expect_reply(self) -> tuple[asyncio.Future[wire.Reply], Callable[[wire.Reply], None]]:
        future = self.expect()

        def on_reply(reply: wire.Reply) -> None:
            if not future.done():
                future.set_result(reply.detached())

        return future, on_reply

    def _flush_soon(self) -> None:
        if self.session.has_bulk:
            self._flush()
        else:
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        if self._stream and not self.failure and (output := self.session.take_output()):
            self._stream.write(output)

    def _on_data(self, data: bytes) -> None:
        if self.failure:
            return
        self._silent_s = 0
        try:
            self.session.feed(data)
        except TransferError as error:
            self._fail(error.failure)
        if self.session.noise and _SHELLS_ANSWER.encode() in self.session.noise:
            self.close()

    def _check_stall(self) -> None:
        self._watchdog = self._loop.call_later(TICK_S, self._check_stall)
        # A server that takes what we send is not stalled, however slow the link.
        before = self._unsent_bytes
        self._unsent_bytes = self._stream.unsent_bytes if self._stream else 0
        # Until the greeting we may be waiting for the user, or for their shell's startup files.
        has_started = self._version_reply.done()
        waiting = has_started and self.session.expects_reply and self._unsent_bytes >= before
        # Count ticks and not clock time, since time that we spend suspended is not the server's
        # silence.
        self._silent_s = self._silent_s + TICK_S if waiting else 0
        # A connection that is dead must close first, or we would take the server for stuck.
        if self._silent_s > max(STALL_S, self._patience_s and self._patience_s + 5 * TICK_S):
            self.has_stalled = True
            self.close()

    def _fail(self, failure: Failure) -> None:
        if self.failure:
            return
        self.failure = replace(failure, host=self.host)
        self._watchdog.cancel()
        for future in list(self._waiters):
            if not future.done():
                future.set_exception(TransferError.of(self.failure))
                future.exception()  # nobody may be left to await it, and that is no fault
        if self._stream:
            self._stream.close()
        self.on_failure()
