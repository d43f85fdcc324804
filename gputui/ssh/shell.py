"""Running things on a host, over SSH or locally."""

import asyncio
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass

from gputui.model.problem import Cause, Problem
from gputui.ssh.channel import Channel, Ended, new_marker

SHELL_START_S = 30.0


@dataclass(frozen=True, slots=True)
class Command:
    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...] = ()
    extra_path: str | None = None
    stdin_line: str | None = None
    timeout_s: float = 15.0

    def shell_line(self) -> str:
        """Both what the user is shown and what `sh` is given."""
        words = [f"{name}={shlex.quote(value)}" for name, value in self.env]
        if self.extra_path:
            words.insert(0, f'PATH="$PATH":{shlex.quote(self.extra_path)}')
        line = " ".join([*words, shlex.join(self.argv)])
        if self.stdin_line is None:
            return line
        return f"printf '%s\\n' {shlex.quote(self.stdin_line)} | {line}"


@dataclass(frozen=True, slots=True)
class Result:
    exit_status: int
    output: str  # stdout and stderr


class Shell(ABC):
    @abstractmethod
    async def _spawn_sh(self) -> Channel:
        """Start `sh -s`, logging in first if need be."""

    async def open_sh(self) -> Channel:
        """A POSIX shell in `/`, past whatever the user's login scripts print."""
        channel, marker = await self._spawn_sh(), new_marker()
        try:
            channel.write(f"cd /; echo {marker}\n".encode())
            async with asyncio.timeout(SHELL_START_S):
                await channel.read_until(f"{marker}\n".encode())
        except BaseException as error:
            channel.close()
            if isinstance(error, Ended) and error.last_line:
                raise Problem(Cause.NO_SHELL, detail=error.last_line) from None
            if isinstance(error, Ended):
                raise Problem(Cause.CONNECTION_LOST) from None
            if isinstance(error, TimeoutError):
                raise Problem(Cause.SILENT, seconds=round(SHELL_START_S)) from None
            raise
        return channel

    async def run(self, command: Command) -> Result:
        channel, marker = await self.open_sh(), new_marker()
        try:
            line = command.shell_line()
            channel.write(
                f'( {line} ) </dev/null; echo "{marker}$?"; exit\n'.encode(errors="surrogateescape")
            )
            async with asyncio.timeout(command.timeout_s):
                output = await channel.read_until(marker.encode())
                status = await channel.read_until(b"\n")
        except TimeoutError:
            seconds = round(command.timeout_s)
            raise Problem(Cause.STEP_TIMEOUT, command=line, seconds=seconds) from None
        except Ended:
            raise Problem(Cause.CONNECTION_LOST) from None
        finally:
            channel.close()
        return Result(int(status), output.decode("utf-8", "replace"))
