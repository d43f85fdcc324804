"""The host called `local`: this machine, without SSH."""

import asyncio
import subprocess
import sys

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.channel import ShellChannel
from gputui.ssh.child import Child
from gputui.ssh.shell import Shell
from gputui.transfer.types.route import Route

_EXIT_WAIT_S = 2.0


class LocalLink(Shell):
    """Runs commands on this machine. It has no Route, so it cannot take part in a transfer."""

    is_local = True

    def __init__(self) -> None:
        self._exits: set[asyncio.Task[int | None]] = set()

    async def _spawn_sh(self) -> ShellChannel:
        if sys.platform != "linux":
            raise GputuiError(ErrorCode.LOCAL_UNSUPPORTED)
        process = await Child(
            ["/bin/sh", "-s"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ).connect()
        self._exits.add(exited := asyncio.create_task(process.wait()))
        exited.add_done_callback(self._exits.discard)
        return ShellChannel(process, process.stdin.close)

    async def route(self, ignore_login_limit: bool = True) -> Route:
        raise GputuiError(ErrorCode.NO_REMOTE_FILES)

    async def close(self) -> None:
        if self._exits:
            await asyncio.wait(self._exits, timeout=_EXIT_WAIT_S)
