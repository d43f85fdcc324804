"""Runs commands on a host, over SSH or locally."""

import asyncio
import contextlib
import logging
from abc import ABC, abstractmethod

from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh import sudo
from gputui.ssh.channel import ChannelClosed, ShellChannel, new_marker
from gputui.ssh.command import AskPassword, Command, CommandResult
from gputui.ssh.link import Link
from gputui.transfer.types.route import BLANK_LINES

SHELL_START_S = 120.0  # the user's startup files may load modules from a slow disk
SLOW_START_S = 10.0
SLOW_START = Message(N_("Waiting for your shell to start. Its startup files may be slow."))

_log = logging.getLogger(__name__)


class Shell(Link, ABC):
    """Runs commands on one host. A subclass says how to start `sh` there."""

    name_in_log = ""

    @abstractmethod
    async def _spawn_sh(self) -> ShellChannel:
        """Starts `sh -s`, after logging in if that is needed."""

    def _on_slow_start(self) -> None:
        """Called when a shell keeps us waiting."""

    async def open_sh(self) -> ShellChannel:
        """Opens a POSIX shell in `/`, and skips whatever the user's login scripts print."""
        channel, marker = await self._spawn_sh(), new_marker()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(channel.close)
            # The streams are merged, or a command's stderr could arrive after its end marker.
            # In the user's locale, messages would be translated, and perhaps not in UTF-8.
            greeting = f"{BLANK_LINES}cd /; exec 2>&1; export LC_ALL=C; echo {marker}\n"
            channel.write(greeting.encode())
            limit_s = max(SHELL_START_S, channel.patience_s)
            telling = asyncio.get_running_loop().call_later(SLOW_START_S, self._on_slow_start)
            try:
                async with asyncio.timeout(limit_s):
                    await channel.read_until(f"{marker}\n".encode())
            except TimeoutError:
                channel.kill()  # or with a hung home directory each try would leave one more shell
                raise GputuiError(ErrorCode.SHELL_SILENT, seconds=round(limit_s)) from None
            except ChannelClosed as closed:
                if closed.last_words:
                    raise GputuiError(ErrorCode.NO_SHELL, detail=closed.last_words) from None
                raise GputuiError(ErrorCode.CONNECTION_LOST) from None
            finally:
                telling.cancel()
            on_failure.pop_all()
        return channel

    async def warm_up(self) -> None:
        (await self.open_sh()).close()

    async def run(self, command: Command, ask_password: AskPassword | None = None) -> CommandResult:
        """Runs a command to its end. `ask_password` is called only if sudo wants a password."""
        # Logging is done here because `_run_line` sees sudo's password.
        _log.info("%s: running %s", self.name_in_log, command.brief)
        try:
            if command.sudo:
                result = await sudo.run(command, self._run_line, ask_password)
            else:
                result = await self._run_line(command, command.shell_line(), None)
        except GputuiError as error:
            _log.info("%s: it failed: %s", self.name_in_log, error.code)
            raise
        detail = f", after: {result.last_line}" if result.exit_status else ""
        _log.info("%s: it ended with status %d%s", self.name_in_log, result.exit_status, detail)
        return result

    async def _run_line(
        self, command: Command, line: str, reply: sudo.SudoReply | None
    ) -> CommandResult:
        channel, marker = await self.open_sh(), new_marker()
        try:
            # sh reads the whole line before it runs any of it, so a reply can reach only `line`.
            script = f'( {line} ){"" if reply else " </dev/null"}; echo "{marker}$?"; exit\n'
            channel.write(script.encode(errors="surrogateescape"))
            async with asyncio.timeout(command.timeout_s):
                if reply and await channel.skip_past(reply.prompt.encode(), marker.encode()):
                    channel.write(reply.secret.text.encode(errors="surrogateescape"))
                    channel.end_input()
                output = await channel.read_until(marker.encode())
                status = await channel.read_until(b"\n")
        except TimeoutError:
            brief, seconds = command.brief, round(command.timeout_s)
            raise GputuiError(ErrorCode.STEP_TIMEOUT, command=brief, seconds=seconds) from None
        except ChannelClosed:
            raise GputuiError(ErrorCode.CONNECTION_LOST) from None
        finally:
            channel.close()
        return CommandResult(int(status), output.decode("utf-8", "replace"))
