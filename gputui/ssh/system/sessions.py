"""Channels where ssh cannot share a connection, as on Windows."""

import asyncio
import contextlib
from typing import Self

from gputui.i18n.text import N_, Message
from gputui.model.errors import GputuiError
from gputui.ssh.shell import SLOW_START, SLOW_START_S
from gputui.ssh.system.dialer import Dialed, Dialer
from gputui.ssh.system.first_session import FirstSession, turn_into
from gputui.ssh.system.logged_in import SystemLogin
from gputui.ssh.system.process import SSH_FAILED, SshProcess
from gputui.ssh.system.program import Request
from gputui.ssh.system.stream import Stream
from gputui.transfer.types.route import START_SH


class SessionLogin(SystemLogin):
    """Its FirstSession takes what it can. A shell or SFTP that it cannot take gets a login."""

    has_channels = False

    def __init__(self, dialer: Dialer, dialed: Dialed, first: FirstSession) -> None:
        super().__init__(dialer, dialed)
        self._first = first
        self._had_a_key_refused = dialed.process.transcript.had_a_key_refused
        self._refusal: GputuiError | None = None

    @classmethod
    async def log_in(cls, dialer: Dialer) -> Self:
        dialed = await dialer.dial(Request.to_run(START_SH))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(dialed.process.close)
            telling = asyncio.get_running_loop().call_later(
                SLOW_START_S, dialer.prompter.tell, dialer.name, SLOW_START
            )
            on_failure.callback(telling.cancel)
            first = await FirstSession.start(dialed.process)
            telling.cancel()
            on_failure.pop_all()
        return cls(dialer, dialed, first)

    @property
    def is_closed(self) -> bool:
        is_idle = all(each.has_ended for each in self._processes)
        is_lost = self._refusal or any(map(_has_lost_its_connection, self._processes))
        return self._is_closed or self._first.needs_replacing or bool(is_idle and is_lost)

    async def open(self, command: str | None, agent: str | None = None) -> Stream:
        if agent:
            return await self._log_in_for(command, "ForwardAgent=yes")
        # Only the server's own SFTP surely has the administrator's options. It is worth a login
        # that costs no question and no failure.
        is_free = self.is_repeatable and not self._had_a_key_refused
        if command is None and is_free and not self._first.is_turned_away:
            return await self._log_in_for(command)
        stream = await self._first.open(command, self.silence_limit_s)
        return stream or await self._log_in_for(command)

    async def open_alone(self, command: str | None, *settings: str, may_ask: bool) -> SshProcess:
        # A ForceCommand may break a command's quotes, which the Carrier has kept us from seeing.
        if command and command != START_SH and self._first.is_wrapped:
            sh = await super().open_alone(START_SH, *settings, may_ask=may_ask)
            return await turn_into(sh, command)
        return await super().open_alone(command, *settings, may_ask=may_ask)

    async def _log_in_for(self, command: str | None, *settings: str) -> Stream:
        if self._refusal:
            raise self._refusal
        if not self.is_repeatable:
            sentence = N_("This needs one more login, because your ssh cannot share the first.")
            self._dialer.prompter.tell(self._dialer.name, Message(sentence))
        try:
            return await self.open_alone(command, *settings, may_ask=True)
        except GputuiError as error:
            self._refusal = error if error.needs_user else None
            raise


def _has_lost_its_connection(ssh: SshProcess) -> bool:
    """A server that refuses SFTP or a command also makes ssh fail."""
    said = ssh.transcript.said_in_session
    return ssh.status == SSH_FAILED and " request failed" not in " ".join(said())
