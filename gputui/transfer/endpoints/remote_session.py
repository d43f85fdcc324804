"""The channels to a server, from one login until they are lost."""

import asyncio
import contextlib
import os
import posixpath
from collections.abc import Callable

from gputui.transfer.endpoints.helper.client import HelperClient
from gputui.transfer.endpoints.helper.listers import Listers
from gputui.transfer.endpoints.protocol.channel import SftpChannel
from gputui.transfer.endpoints.sftp import trials
from gputui.transfer.endpoints.sftp.client import SftpClient
from gputui.transfer.fileops.files import PARTIAL_SUFFIX
from gputui.transfer.types.failure import Failure, FailureReason, TransferError, unless_fatal
from gputui.transfer.types.route import Route, Startup


class RemoteSession:
    """An SFTP client and, if the server allows it, a helper beside it."""

    def __init__(
        self, route: Route, sftp: SftpClient, startup: Startup, on_failure: Callable[[], None]
    ) -> None:
        self.route = route
        self.sftp = sftp
        self.startup = startup
        self.helper: HelperClient | None = None
        self.umask: int | None = None  # SFTP's umask, which every helper that writes must use
        self._listers: Listers | None = None
        self._denials: dict[bool, asyncio.Task[bool]] = {}
        self._on_failure = sftp.channel.on_failure = on_failure

    @property
    def failure(self) -> Failure | None:
        failures = [channel.failure for channel in self._channels if channel.failure]
        # A lost connection says the least, so any other failure comes first.
        failures.sort(key=lambda each: each.reason is FailureReason.CONNECTION_LOST)
        return failures[0] if failures else None

    @property
    def is_stuck(self) -> bool:
        """Whether a channel has stalled on a live connection.

        Keep-alives close a dead one sooner.
        """
        return self.route.is_alive and any(channel.has_stalled for channel in self._channels)

    @property
    def round_trip_s(self) -> float:
        return min(channel.round_trip_s for channel in self._channels)

    @property
    def _channels(self) -> list[SftpChannel]:
        return [client.channel for client in (self.sftp, self.helper) if client]

    @property
    def client(self) -> HelperClient | SftpClient:
        """The helper if there is one, or else SFTP."""
        return self.helper or self.sftp

    @property
    def lister(self) -> Listers | HelperClient:
        assert self.helper, "every session of an exact endpoint has one"
        if not self.route.streams_share_one_login:
            return self.helper
        self._listers = self._listers or Listers(self.helper, self.open_another_helper)
        return self._listers

    async def open_another_helper(self, route: Route | None = None) -> HelperClient:
        """Starts a helper with this session's folder and umask, on `route` or on its own one."""
        helper = await HelperClient.open(route or self.route, self.sftp.channel.host, self.startup)
        try:
            await helper.enter(self.sftp.home, self.umask)
        except BaseException:
            helper.channel.close()
            raise
        return helper

    def ask_for_limits(self, writes: bool) -> asyncio.Task[bool]:
        """Begins the requests of `find_limits`, once. The task says whether SFTP denies any."""

        async def ask() -> bool:
            denial = self.sftp.run(trials.denies_requests(self.sftp.features, writes))
            if not writes:
                return await denial
            return (await asyncio.gather(denial, self.sftp.process()))[0]

        if writes not in self._denials:
            self._denials[writes] = task = asyncio.create_task(ask())
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._denials[writes]

    async def find_limits(self, sample_path: str, writes: bool) -> str | None:
        """Returns why the helper must not be used, or None. It also learns SFTP's umask.

        The helper must never do what the administrator has denied to SFTP.
        """
        sftp, is_denied = self.sftp, await self.ask_for_limits(writes)
        if not writes:
            return "restricted" if is_denied else None
        self.umask = (await sftp.process()).umask
        if self.umask is None and not is_denied:  # Linux tells it only from 4.7 on
            is_folder = (await sftp.stat_followed(sample_path)).is_folder
            name = f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
            folder = sample_path if is_folder else posixpath.dirname(sample_path)
            trial = posixpath.join(folder, name)
            job = trials.umask_of_new_files(sftp.io.writer, trial)
            self.umask = await unless_fatal(sftp.run(job))
        return "restricted" if is_denied or self.umask is None else None

    async def attach_helper(self, helper: HelperClient, sample_path: str) -> bool:
        """Starts using the helper if it sees the same files as SFTP.

        In a chroot or on a NAS it may not.
        """
        try:
            for _ in range(2):  # a busy folder may change between the two stats
                _, by_helper, by_sftp = await asyncio.gather(
                    helper.enter(self.sftp.home, self.umask),
                    helper.stat(sample_path),
                    self.sftp.stat(sample_path),
                )
                if len({(each.mode, each.size, each.mtime) for each in (by_helper, by_sftp)}) == 1:
                    self.helper, helper.channel.on_failure = helper, self._on_failure
                    break
        except TransferError:
            if self.failure:
                raise
        finally:
            if not self.helper:
                helper.channel.close()
        return self.helper is not None

    def close(self) -> None:
        if self._listers:
            self._listers.close()
        for channel in self._channels:
            channel.close()


def abandon(opening: asyncio.Task[HelperClient]) -> None:
    """Cancels the start of a helper, and closes it if it has started already."""

    def close(task: asyncio.Task[HelperClient]) -> None:
        with contextlib.suppress(TransferError, asyncio.CancelledError):
            task.result().channel.close()

    opening.cancel()
    opening.add_done_callback(close)
