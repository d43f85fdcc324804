"""What a login by the system's ssh offers to the copy engine."""

import asyncio
import contextlib
import copy
from collections.abc import AsyncIterator, Callable
from typing import Any

import asyncssh

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import agents, known_hosts
from gputui.ssh.channel_pool import ChannelPool
from gputui.ssh.command import Command
from gputui.ssh.shell import Shell
from gputui.ssh.system.logged_in import SystemLogin
from gputui.ssh.system.stream import Stream
from gputui.ssh.transfer_route import LoginBudget, destination_of, login_failure
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.route import ByteChannel, Destination, OneConnectionReason, Route

_READ_HOST_KEYS = Command(("sh", "-c", "cat /etc/ssh/ssh_host_*_key.pub"))


class SystemRoute:
    """A Route over a SystemLogin.

    Workers cannot repeat its login. An extra connection is one more ssh, which decrypts by itself.
    """

    streams_share_one_login = False

    def __init__(
        self,
        login: SystemLogin,
        budget: LoginBudget,
        channels: ChannelPool[Any],
        shell: Shell,
    ) -> None:
        self._login = login
        self._budget = budget
        self._channels = channels
        self._shell = shell
        self._has_stream = False
        self.has_own_login = False  # its stream does not use the connection of `login`
        self._agent: str | None = None
        # Extra logins wait for the first of them, so that a refusal costs only one failed login.
        self._first_extra = asyncio.Lock()
        self._has_extra = asyncio.Event()

    @property
    def is_alive(self) -> bool:
        return not self._login.is_closed

    @property
    def patience_s(self) -> float:
        return self._login.patience_s

    @property
    def why_one_connection(self) -> OneConnectionReason | None:
        return None if self._login.is_repeatable else OneConnectionReason.NEEDS_USER

    @property
    def account(self) -> str:
        config, fingerprint = self._login.config, self._login.fingerprint
        if not fingerprint and (known := self._known_keys()):
            fingerprint = known[0].get_fingerprint()  # the user's master does not tell its key
        return f"{config.user}@{fingerprint or self.address}"

    @property
    def address(self) -> str:
        return " ".join(f"{each.hostname}:{each.port}" for each in self._login.config.chain)

    async def destination(self) -> Destination:
        """ssh tells only a fingerprint, so the key comes from known_hosts or else from the host."""

        def matching(keys: list[asyncssh.SSHKey]) -> asyncssh.SSHKey | None:
            wanted = self._login.fingerprint
            return next((key for key in keys if wanted in (None, key.get_fingerprint())), None)

        config = self._login.config
        if not (key := matching(self._known_keys()) or matching(await self._keys_on_host())):
            raise login_failure(GputuiError(ErrorCode.HOST_KEY_UNREADABLE), config.alias)
        return destination_of(config, key)

    def _known_keys(self) -> list[asyncssh.SSHKey]:
        """The host's keys in known_hosts, in the order in which ssh prefers them."""
        config = self._login.config
        try:
            known = known_hosts.known_keys(config).trusted
        except GputuiError:
            return []
        preferred = (name.encode() for name in config.algorithms.host_keys)
        return [key for name in preferred for key in known if name in key.sig_algorithms]

    async def _keys_on_host(self) -> list[asyncssh.SSHKey]:
        keys = []
        with contextlib.suppress(GputuiError):
            for line in (await self._shell.run(_READ_HOST_KEYS)).output.splitlines():
                with contextlib.suppress(ValueError):
                    keys.append(asyncssh.import_public_key(" ".join(line.split()[:2])))
        return keys

    @contextlib.asynccontextmanager
    async def forwarding_agent(self) -> AsyncIterator[bool]:
        self._agent = await agents.first_with_keys(self._login.config.agent_path)
        try:
            yield bool(self._agent)
        finally:
            self._agent = None
            self._login.stop_lending_agent()

    async def open_stream(
        self, command: str | None, on_data: Callable[[bytes], None], on_close: Callable[[], None]
    ) -> ByteChannel:
        try:
            if self.has_own_login:
                stream = await self._open_alone(command)
            else:
                stream = await self._open(command)
        except GputuiError as error:
            raise login_failure(error, None) from error
        except (asyncssh.ChannelOpenError, OSError) as error:
            if isinstance(error, asyncssh.ChannelOpenError) and self.is_alive:
                raise TransferError(FailureReason.NO_SFTP, detail=error.reason) from error
            raise TransferError(FailureReason.CONNECTION_LOST) from error
        stream.listen(on_data, on_close)
        return stream

    async def _open(self, command: str | None) -> Stream:
        """If the connection is full, the first stream gets a new login. Later ones are refused."""

        async def start(login: SystemLogin) -> Stream:
            return await login.open(command, self._agent)

        is_first, self._has_stream = not self._has_stream, True
        if not (is_first or command or self._login.has_channels):
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_RESOURCE_SHORTAGE, "ssh")
        if not is_first:
            return await start(self._login)
        self._login, stream = await self._channels.open(self._login, start)
        return stream

    async def _open_alone(self, command: str | None) -> Stream:
        async with self._first_extra:
            if not self._login.is_repeatable:
                raise ConnectionError
            if not self._has_extra.is_set():
                stream = await self._login.open_alone(command, may_ask=False)
                self._has_extra.set()
                return stream
        return await self._login.open_alone(command, may_ask=False)

    def on_a_new_connection(self, ignore_login_limit: bool) -> Route | None:
        if not (self._login.is_repeatable and (ignore_login_limit or self._budget.allows_login())):
            return None
        self._budget.claim()
        self._budget.settle()
        extra = copy.copy(self)
        extra.has_own_login = True
        return extra

    def may_log_in(self, ignore_login_limit: bool) -> bool:
        return False
