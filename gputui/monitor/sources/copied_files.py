"""Lets the probe's readers run here, on files that a POSIX shell copies out of a server."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from gputui.model.errors import ErrorCode, GputuiError
from gputui.probe.files import PROGRAM_TIMEOUT_S, Files, cuda_variables_in, variables_in
from gputui.ssh.channel import ChannelClosed, ShellChannel, new_marker

Result = TypeVar("Result")

_MAX_ROUNDS = 12
_MAX_COMMANDS = 20_000


async def run_all(channel: ShellChannel, commands: Iterable[str]) -> dict[str, tuple[int, str]]:
    """Each command's exit status and output, in one round trip."""
    marker, commands, results = new_marker(), list(commands), {}
    script = "".join(f"{{ {c}; }} </dev/null 2>/dev/null; echo {marker}$?\n" for c in commands)
    channel.write(script.encode("utf-8", "surrogateescape"))
    try:
        for command in commands:
            output = await channel.read_until(marker.encode())
            status = await channel.read_until(b"\n")
            text = output.decode("utf-8", "surrogateescape")
            results[command] = int(status) if status.isdigit() else -1, text
    except ChannelClosed:
        raise GputuiError(ErrorCode.CONNECTION_LOST) from None
    return results


async def run_one(channel: ShellChannel, command: str) -> str:
    """A command's output, whatever its exit status."""
    _status, output = (await run_all(channel, [command]))[command]
    return output


class CopiedFiles(Files):
    """Files that are fetched in batches, to save round trips.

    A reader first finds nothing. All that it asked for is then fetched, and it is run again.
    """

    def __init__(self, channel: ShellChannel) -> None:
        self._channel = channel
        self._results: dict[str, tuple[int, str]] = {}
        self._wanted: dict[str, None] = {}

    async def evaluate(self, reader: Callable[[], Result]) -> Result:
        """Runs the reader until it asks for nothing new, and returns its last result."""
        for _round in range(_MAX_ROUNDS):
            result = reader()
            if not self._wanted:
                return result
            if len(self._results) + len(self._wanted) > _MAX_COMMANDS:
                break
            self._results |= await run_all(self._channel, self._wanted)
            self._wanted.clear()
        raise GputuiError(ErrorCode.BAD_DATA, detail="too many files to read")

    def result_of(self, command: str) -> tuple[int, str]:
        """A command's exit status and output. Until it has been fetched, it counts as failed."""
        if command not in self._results:
            self._wanted[command] = None
        return self._results.get(command, (-1, ""))

    def _text(self, *argv: str) -> str | None:
        status, output = self.result_of(shlex.join(argv))
        return None if status else output

    def read(self, path: str, limit: int = 1 << 22) -> str | None:
        return self._text("head", "-c", str(limit), path)

    def tail(self, path: str, size: int) -> str | None:
        return self._text("timeout", "2", "tail", "-c", str(size), "--", path)

    def lines_with(self, word: str, path: str) -> str:
        return self._text("grep", "-F", word, path) or ""

    def names_in(self, folder: str) -> list[str]:
        return sorted((self._text("ls", "-A", folder) or "").splitlines())

    def link(self, path: str) -> str | None:
        return (self._text("readlink", path) or "").removesuffix("\n") or None

    def is_file(self, path: str) -> bool:
        return self._text("test", "-f", path) is not None

    def is_executable(self, path: str) -> bool:
        return (self._text("ls", "-nL", path) or "")[3:4] == "x"

    def owner(self, path: str) -> int | None:
        uid = (self._text("stat", "-c", "%u", path) or "").strip()
        return int(uid) if uid.isdecimal() else None

    def is_as_installed(self, path: str) -> bool:
        fractions = re.findall(r"\.([0-9]{9})", self._text("stat", "-c", "%y %z", path) or "")
        return [int(fraction) == 0 for fraction in fractions] == [True, False]

    def access(self, path: str) -> str:
        status, output = self.result_of(f"LC_ALL=C ls -d {shlex.quote(path)} 2>&1")
        if status and output.rstrip().endswith("No such file or directory"):
            return "absent"
        return "forbidden" if self._text("test", "-w", path) is None else "writable"

    def cuda_variables(self, pid: int) -> dict[str, str] | None:
        # Other variables may be secrets, and stay on the server. The lone NUL means "readable".
        path = f"/proc/{pid}/environ"
        command = (
            f"tr '\\0' '\\n' <{path} | grep ^CUDA_ | tr '\\n' '\\0'; test -r {path} && printf '\\0'"
        )
        return cuda_variables_in(self.result_of(command)[1])

    def variables(self, pid: int, names: Sequence[str]) -> dict[str, str]:
        wanted = shlex.quote(f"^({'|'.join(names)})=")
        # NUL and newline change places, since a value may hold newlines.
        swap = "tr '\\0\\n' '\\n\\0'"
        command = f"{swap} </proc/{pid}/environ | grep -aE {wanted} | {swap}"
        return variables_in(self.result_of(command)[1], names)

    def open_files(self, pid: int) -> list[str]:
        # -n, since -l would look up the owner's name, and LDAP can hang.
        return re.findall(r"-> (.*)", self._text("ls", "-n", f"/proc/{pid}/fd") or "")

    def output(
        self,
        argv: list[str],
        text: str = "",
        environment: dict[str, str] | None = None,
        timeout_s: float = PROGRAM_TIMEOUT_S,
    ) -> str | None:
        variables = (f"{name}={value}" for name, value in (environment or {}).items())
        command = shlex.join(["env", *variables, "timeout", str(round(timeout_s)), *argv])
        return self.result_of(f"printf %s {shlex.quote(text)} | {command}")[1]

    def pids_named(self, name: str) -> list[int]:
        output = self.result_of(f"grep -lx {name} /proc/[0-9]*/comm")[1]
        return [int(pid) for pid in re.findall(r"/proc/([0-9]+)/", output)]
