"""A connection that has logged in, and what is needed to repeat its login."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import asyncssh

from gputui.ssh.auth import timeouts
from gputui.ssh.auth.keys import Keyring
from gputui.ssh.auth.revocations import HostKey
from gputui.ssh.channel import ShellChannel
from gputui.ssh.command import Secret
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.proxy import Proxy
from gputui.transfer.types.route import START_SH


@dataclass(slots=True, eq=False, kw_only=True)
class Login:
    """An authenticated connection. It owns its keyring, its proxy and a share of its jump host."""

    connection: asyncssh.SSHClientConnection
    config: HostConfig
    keyring: Keyring
    key: asyncssh.SSHKeyPair | None  # the one that the server accepted
    password: Secret | None
    repeat_methods: tuple[str, ...]  # those that it used; empty if it needed a code or a touch
    could_use_a_key: bool  # in place of the password
    host_key: HostKey  # as the server showed it
    via: "Login | None"  # the jump host
    proxy: Proxy | None
    forget_password: Callable[[], None]  # removes it from the cache
    log_in_again: Callable[[HostConfig], Awaitable["Login"]]  # it may ask the user
    ref_count: int = 1  # many hosts share the login of a jump host
    is_serving: bool = False  # whether the server has answered since the login
    shell_settings: tuple[str, ...] = ()  # no other program can share it

    @property
    def keys(self) -> list[asyncssh.SSHKeyPair]:
        return self.keyring.keys

    @property
    def is_closed(self) -> bool:
        return self.connection.is_closed()

    @property
    def fingerprint(self) -> str | None:
        key = self.connection.get_server_host_key()
        return key.get_fingerprint() if key else None

    @property
    def peer_address(self) -> str | None:
        peer = self.connection.get_extra_info("peername")
        return peer[0] if peer else None

    @property
    def chain(self) -> list["Login"]:
        """The jump hosts in order, and then this login."""
        return [*self.via.chain, self] if self.via else [self]

    @property
    def is_repeatable(self) -> bool:
        """Whether this login can be repeated without asking the user."""
        return all(
            login.repeat_methods and not (login.proxy and login.proxy.may_have_asked)
            for login in self.chain
        )

    @property
    def patience_s(self) -> float:
        """The silence to sit out, if the config asks for that or a new login would cost a code.

        It is 0 otherwise. Until PAM has opened its session, sshd answers nothing at all.
        """
        is_patient = not (self.is_serving and self.is_repeatable)
        if is_patient or self.config.alive_interval_s:
            return timeouts.keepalive(self.config, is_patient=is_patient).limit_s
        return 0

    def note_serving(self) -> None:
        """Notes the server's first answer. From then on a dead connection is noticed sooner."""
        if not self.is_serving:
            self.is_serving = True
            keepalive = timeouts.keepalive(self.config, is_patient=not self.is_repeatable)
            self.connection.set_keepalive(*keepalive)

    async def start_sh(self) -> ShellChannel:
        process = await self.connection.create_process(
            START_SH, encoding=None, stderr=asyncssh.STDOUT
        )
        self.note_serving()
        return ShellChannel(process, process.close, asyncssh.Error, self.patience_s)

    def close(self) -> None:
        """Gives up one reference. The last one closes the connection."""
        self.ref_count -= 1
        if not self.ref_count:
            self.connection.close()
            for part in (self.keyring, self.proxy, self.via):
                if part:
                    part.close()
