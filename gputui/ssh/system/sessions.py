"""Channels where ssh cannot share a connection, as on Windows."""

import contextlib
from typing import Self

import asyncssh

from gputui.model.errors import GputuiError
from gputui.ssh.channel import START_SH
from gputui.ssh.system.carrier import Carrier
from gputui.ssh.system.dialer import Dialed, Dialer
from gputui.ssh.system.logged_in import SystemLogin
from gputui.ssh.system.process import SSH_FAILED, SshProcess
from gputui.ssh.system.stream import Stream


class SessionLogin(SystemLogin):
    """Its one session is a Carrier of all commands, or else the first channel that is needed.

    A channel that finds no room there gets a login of its own.
    """

    def __init__(
        self, dialer: Dialer, dialed: Dialed, command: str | None, carrier: Carrier | None
    ) -> None:
        super().__init__(dialer, dialed)
        self._carrier = carrier
        self._unused = {} if carrier else {command: dialed.process}
        self._refusal: GputuiError | None = None

    @classmethod
    async def log_in(cls, dialer: Dialer, *, only_copies: bool) -> Self:
        """A copy starts with SFTP, because that is all that some accounts have."""
        if only_copies:
            return cls(dialer, await dialer.dial(["-s"], "sftp"), None, None)
        dialed = await dialer.dial([], START_SH)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(dialed.process.close)
            carrier = await Carrier.start(dialed.process)
            on_failure.pop_all()
        return cls(dialer, dialed, START_SH, carrier)

    @property
    def is_closed(self) -> bool:
        if self._carrier:
            return self._is_closed or self._carrier.process.has_ended
        is_idle = all(each.has_ended for each in self._processes)
        is_lost = self._refusal or any(map(_has_lost_its_connection, self._processes))
        return self._is_closed or bool(is_idle and is_lost)

    async def open(self, command: str | None, agent: str | None = None) -> Stream:
        if agent:
            return await self._log_in_for(command, "ForwardAgent=yes")
        if command in self._unused:
            return self._unused.pop(command)
        if self._carrier and command:
            return self._carrier.open(f"{command} 2>&1" if command == START_SH else command)
        if self.is_repeatable:
            return await self._log_in_for(command)
        if self._carrier and self._carrier.sftp_command:
            return self._carrier.open(self._carrier.sftp_command)
        if command in (START_SH, None):
            return await self._log_in_for(command)
        # A copy does without its helper, which is not worth another code.
        raise asyncssh.ChannelOpenError(asyncssh.OPEN_UNKNOWN_CHANNEL_TYPE, "ssh")

    async def _log_in_for(self, command: str | None, *settings: str) -> Stream:
        if self._refusal:
            raise self._refusal
        try:
            return await self.open_alone(command, *settings, may_ask=True)
        except GputuiError as error:
            self._refusal = error if error.needs_user else None
            raise


def _has_lost_its_connection(ssh: SshProcess) -> bool:
    """A server that has no SFTP also makes ssh fail."""
    said = ssh.transcript.said_in_session
    return ssh.status == SSH_FAILED and "subsystem request failed" not in " ".join(said())
