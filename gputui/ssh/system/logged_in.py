"""A login by the system's ssh, on which channels can be opened."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace

import asyncssh

from gputui.model.errors import GputuiError
from gputui.ssh.auth import timeouts
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.channel import ShellChannel
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.link import Connection
from gputui.ssh.system.dialer import Dialed, Dialer
from gputui.ssh.system.process import SshProcess
from gputui.ssh.system.program import Request
from gputui.ssh.system.stream import Stream
from gputui.transfer.types.route import START_SH


class SystemLogin(ABC):
    """A Connection of the system's ssh. A subclass says how it carries more than one channel."""

    log_in_again: Callable[[HostConfig], Awaitable[Connection]]
    peer_address: str | None = None  # ssh does not tell it
    has_channels: bool  # of SSH's own, so that one more SFTP costs no login

    def __init__(self, dialer: Dialer, dialed: Dialed | None) -> None:
        """`dialed` is None if the login is not ours, but that of the user's ControlMaster."""
        transcript = dialed and dialed.process.transcript
        self.config = dialer.config
        self.keys: list[asyncssh.SSHKeyPair] = []
        self.password = dialed.password if dialed else None
        self.is_repeatable = bool(dialed and dialed.is_repeatable)
        self.fingerprint = transcript.fingerprint if transcript else None
        self.could_use_a_key = bool(
            transcript
            and self.password
            and self.is_repeatable
            and "publickey" in transcript.server_methods
            and not transcript.had_several_factors
        )
        self.at_the_end = contextlib.ExitStack()
        self._dialer = dialer
        self._is_closed = self._is_serving = False
        self._processes = [dialed.process] if dialed else []

    @property
    def is_closed(self) -> bool:
        return self._is_closed

    @property
    def shell_settings(self) -> tuple[str, ...]:
        """Values for -o with which the user's interactive ssh is spared a login, if it can be."""
        return ()

    @property
    def patience_s(self) -> float:
        is_patient = not (self._is_serving and self.is_repeatable)
        if is_patient or self.config.alive_interval_s:
            return timeouts.keepalive(self.config, is_patient=is_patient).limit_s
        return 0

    @property
    def silence_limit_s(self) -> float:
        """How long the server may take to confirm a channel, before the connection is given up.

        The keep-alive of ssh itself is patient, since it is set before we know what a login costs.
        """
        return self.patience_s or timeouts.keepalive(self.config, is_patient=False).limit_s

    def note_serving(self) -> None:
        self._is_serving = True

    @abstractmethod
    async def open(self, command: str | None, agent: str | None = None) -> Stream:
        """Starts a command, or with None SFTP. It may use the agent at `agent`, if that is given.

        Raises ChannelOpenError if the server refuses, and OSError if the connection is lost.
        """

    def stop_lending_agent(self) -> None:  # noqa: B027
        """Takes the agent from the commands that have it, where that can be done."""

    async def start_sh(self) -> ShellChannel:
        return (await self.open(START_SH)).as_shell(self.patience_s)

    async def open_alone(self, command: str | None, *settings: str, may_ask: bool) -> SshProcess:
        """Like `open`, but with a login of its own. Raises the GputuiError of that login."""
        dialer = self._dialer
        if not may_ask:
            silent = Prompter()
            silent.credentials = dialer.prompter.credentials
            dialer = replace(dialer, prompter=silent)
        try:
            dialed = await dialer.dial(Request.to_run(command), *settings)
        except GputuiError as error:
            self.is_repeatable &= not error.needs_user
            raise
        self._own(dialed.process)
        # With round-robin DNS the name may have led to another machine.
        if self.fingerprint not in (None, dialed.process.transcript.fingerprint):
            dialed.process.close()
            self.is_repeatable = False
            raise ConnectionError("the host has shown another key")
        return dialed.process

    def close(self) -> None:
        self._is_closed = True
        for process in self._processes:
            process.close()
        self.at_the_end.close()

    def _own(self, process: SshProcess) -> SshProcess:
        self._processes = [each for each in self._processes if not each.has_ended] + [process]
        if self._is_closed:
            process.close()
        return process
