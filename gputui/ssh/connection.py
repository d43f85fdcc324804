"""One connection to a host, shared by the monitor, actions and transfers."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self

import asyncssh

from gputui.i18n.text import Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth.logged_in import Login
from gputui.ssh.auth.prompter import CredentialCache, Prompter
from gputui.ssh.auth.retries import KeyRefused
from gputui.ssh.channel import ShellChannel
from gputui.ssh.channel_pool import ChannelPool
from gputui.ssh.config.target import SshOptions, SshTarget
from gputui.ssh.link import Connection
from gputui.ssh.shell import SHELL_START_S, SLOW_START, Shell
from gputui.ssh.transfer_route import LoginBudget, SshRoute
from gputui.ssh.transport import TransportChooser
from gputui.transfer.types.route import Route


class SshLink(Shell):
    """The link to one host. It logs in when it is first used, and again if the connection ends."""

    def __init__(
        self,
        log_in: Callable[[], Awaitable[Connection]],
        credentials: CredentialCache | None = None,
        tell: Callable[[Message], None] | None = None,
    ) -> None:
        self._tell_once = tell
        self._log_in = log_in
        self._credentials = credentials or CredentialCache()
        self._refusal: GputuiError | None = None
        self._login_lock = asyncio.Lock()
        self._budget = LoginBudget()
        self._channels: ChannelPool[Any] = ChannelPool(
            self._counted_login, self._budget.allows_login
        )

    @classmethod
    def to(
        cls,
        name: str,
        target: SshTarget,
        options: SshOptions,
        prompter: Prompter,
        on_choice: Callable[[Message], None] | None = None,
    ) -> Self:
        """A link to `target`. The arguments are those of a TransportChooser."""
        chooser = TransportChooser(name, target, options, prompter, on_choice)
        return cls(chooser.log_in, prompter.credentials, partial(prompter.tell, name))

    async def route(self, ignore_login_limit: bool = True) -> Route:
        """A Route for transfers. A new login waits for the LoginBudget, unless that is ignored."""
        while not (ignore_login_limit or self._is_logged_in or self._budget.allows_login()):
            await asyncio.sleep(0.5)
        if isinstance(login := await self._logged_in(), Login):
            return SshRoute(login, self._budget, self._channels)
        from gputui.ssh.system.logged_in import SystemLogin  # late: few hosts need these
        from gputui.ssh.system.route import SystemRoute

        assert isinstance(login, SystemLogin)
        return SystemRoute(login, self._budget, self._channels, self)

    def forget_refusals(self) -> None:
        """Allows a refused login to be tried again.

        Call it only when the user asks, because repeated failures could get their address banned.
        """
        if isinstance(self._refusal, KeyRefused):
            self._credentials.retries.allow_now(self._refusal)
        self._refusal = None
        self._credentials.jump_host_refusals.clear()

    async def close(self) -> None:
        self._channels.close()
        if self.login:
            self.login.close()
            self.login = None

    @property
    def _is_logged_in(self) -> bool:
        return bool(self.login and not self.login.is_closed)

    async def _logged_in(self) -> Connection:
        async with self._login_lock:
            if not (self.login and self._is_logged_in):
                await self.close()
                self.login = await self._counted_login()
            return self.login

    async def _counted_login(self) -> Connection:
        if self._refusal and self._refusal.is_final:
            raise self._refusal
        self._refusal = None
        self._budget.claim()
        try:
            if self.login:  # it is full, and the spare one must be of the same transport
                return await self.login.log_in_again(self.login.config)
            return await self._log_in()
        except GputuiError as error:
            self._refusal = error if error.needs_user else None
            raise
        finally:
            self._budget.settle()

    def _on_slow_start(self) -> None:
        if tell := self._tell_once:
            self._tell_once = None
            tell(SLOW_START)

    async def _spawn_sh(self) -> ShellChannel:
        async def start(login: Connection) -> ShellChannel:
            async with asyncio.timeout(max(SHELL_START_S, login.patience_s)):
                return await login.start_sh()

        main = await self._logged_in()
        try:
            _, channel = await self._channels.open(main, start)
        except (asyncssh.Error, OSError) as error:
            if isinstance(error, asyncssh.ChannelOpenError) and not main.is_closed:
                raise GputuiError(ErrorCode.NO_SHELL, detail=error.reason) from error
            raise GputuiError(ErrorCode.CONNECTION_LOST) from error
        return channel
