"""Channels through an ssh that shares its connection: one of our own, or the user's."""

import asyncio
import contextlib
import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Self

import asyncssh

from gputui.ssh.auth.needs_ssh import has_a_live_master
from gputui.ssh.system import janitor
from gputui.ssh.system.dialer import Dialed, Dialer
from gputui.ssh.system.logged_in import SystemLogin
from gputui.ssh.system.process import SSH_FAILED, SshProcess
from gputui.ssh.system.program import Request, path_setting
from gputui.ssh.system.stream import Stream

ECHO_WAIT_S = 3.0
_ECHO = "gputui-runs"
_NAMES_AN_AGENT_SINCE = 8, 2
_NO_SESSION = Request(("-N",))
_PING = Request(("-s",), ("ping@gputui",))  # no server has this subsystem, so nothing runs
_numbers = itertools.count()


class MasterLogin(SystemLogin):
    """Each channel is an ssh that asks the master for a session, and that cannot log in."""

    has_channels = True

    def __init__(
        self,
        dialer: Dialer,
        socket: str,
        dialed: Dialed | None = None,
        agent_link: Path | None = None,
    ) -> None:
        """`agent_link` is the path that our master takes for the agent that it may forward."""
        super().__init__(dialer, dialed)
        self.socket = socket
        self._master = dialed and dialed.process
        self._agent_link = agent_link
        self._has_lost_master = False
        self._takes_commands = False  # until one has run

    @classmethod
    async def log_in(cls, dialer: Dialer) -> Self:
        socket, agent_link = janitor.folder() / str(next(_numbers)), None
        settings = ["ControlMaster=yes", path_setting("ControlPath", str(socket))]
        with contextlib.ExitStack() as files:
            files.callback(socket.unlink, missing_ok=True)
            # A master that may forward an agent lets the server use it at any time. So it gets a
            # link that leads to an agent only while the user lends theirs.
            if dialer.ssh.version >= _NAMES_AN_AGENT_SINCE:
                _point(agent_link := socket.with_suffix(".agent"), os.devnull)
                files.callback(agent_link.unlink, missing_ok=True)
                settings.append(path_setting("ForwardAgent", str(agent_link)))
            login = cls(dialer, str(socket), await dialer.dial(_NO_SESSION, *settings), agent_link)
            login.at_the_end.enter_context(files.pop_all())
        return login

    @property
    def is_closed(self) -> bool:
        is_gone = self._master.has_ended if self._master else not os.path.exists(self.socket)
        return self._is_closed or is_gone or self._has_lost_master

    @property
    def shell_settings(self) -> tuple[str, ...]:
        # A login of its own gives the shell all that the user has configured, such as their agent.
        if self.is_repeatable or self.is_closed or not self._master:
            return ()
        return path_setting("ControlPath", self.socket), "ClearAllForwardings=yes"

    def said(self) -> list[str]:
        """What our master has printed since its login."""
        return self._master.transcript.said_in_session() if self._master else []

    async def open(self, command: str | None, agent: str | None = None) -> Stream:
        if agent and self._master and not self._agent_link:
            return await self.open_alone(command, "ForwardAgent=yes", may_ask=True)
        if agent and self._agent_link:
            _point(self._agent_link, os.path.abspath(agent))
        settings = ["ForwardAgent=yes"] if agent else []
        if command and not self._takes_commands:
            client = await self._open_session(f"echo {_ECHO}; {command}", settings)
            has_echoed = await _wait_for_echo(client)
            if client.has_ended and not client.unread and client.status in (None, 0, SSH_FAILED):
                return client  # the server has refused it
            self._takes_commands = True
            if has_echoed or not client.has_ended:
                return client
            # A ForceCommand may take only a single command.
        return await self._open_session(command, settings)

    async def _open_session(self, command: str | None, settings: list[str]) -> SshProcess:
        client = await self._start_client(Request.to_run(command), *settings)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(client.close)
            if await self._opens(client) or client.status not in (None, SSH_FAILED):
                on_failure.pop_all()
                return client
        said = " ".join(client.transcript.said())
        self._has_lost_master = not has_a_live_master(
            replace(self.config, control_path=self.socket)
        )
        # For a closed connection too, as asyncssh does, so that a ChannelPool replaces it.
        if self.is_closed or "session request failed" in said or "refused session" in said:
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "Session open refused")
        raise ConnectionError(said)

    async def ping(self) -> None:
        """Closes the connection if the server is silent. Even a refusal shows that it is not."""
        client = await self._start_client(_PING)
        with contextlib.closing(client), contextlib.suppress(TimeoutError):
            await self._opens(client)

    async def _start_client(self, request: Request, *settings: str) -> SshProcess:
        # If the master refuses, ssh would log in by itself. A ProxyCommand that fails prevents it.
        settings = path_setting("ControlPath", self.socket), "ProxyCommand=false", *settings
        return self._own(await SshProcess.start(self._dialer.ssh.command(request, settings)))

    async def _opens(self, client: SshProcess) -> bool:
        """Waits for the session. If the server is silent, the connection is given up."""
        try:
            async with asyncio.timeout(self.silence_limit_s):
                return await client.wait_until(lambda: client.transcript.has_shared_session)
        except TimeoutError:
            self.close()
            raise

    def stop_lending_agent(self) -> None:
        if self._agent_link and not self._is_closed:
            _point(self._agent_link, os.devnull)


async def _wait_for_echo(client: SshProcess) -> bool:
    """Waits until the command runs, which ssh does not tell.

    ProFTPD ends the whole connection if it gets input for a command that it has refused.
    """
    with contextlib.suppress(TimeoutError):  # a ForceCommand may print nothing
        async with asyncio.timeout(ECHO_WAIT_S):
            return await client.wait_until(lambda: f"{_ECHO}\n".encode() in client.unread)
    return False


def _point(link: Path, target: str) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)
