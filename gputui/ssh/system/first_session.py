"""The session of a login that can have only one. It starts as a shell, and becomes what is needed.

What ssh is to run must be said before its login, when we do not know yet what the server has, or
whether a second login would cost a code. A shell can start all the rest.
"""

import asyncio
import contextlib
import re
import shlex
from pathlib import Path
from typing import Self

import asyncssh

from gputui.ssh.auth import timeouts
from gputui.ssh.channel import new_marker
from gputui.ssh.server_text import in_one_line
from gputui.ssh.system import carrier_program
from gputui.ssh.system.bash_carrier import START_BASH, TRY_BASH, BashCarrier
from gputui.ssh.system.carrier import Carrier, PythonCarrier
from gputui.ssh.system.process import SshProcess
from gputui.ssh.system.stream import Stream
from gputui.transfer.types.route import BLANK_LINES, START_SH

_MAX_NOISE_BYTES = 1 << 20
# It prints the line that would start SFTP, with the administrator's options if they can be read.
# internal-sftp starts at home, wherever a login script has gone.
_FIND_SFTP = """\
set -- $(cat /etc/ssh/sshd_config.d/*.conf /etc/ssh/sshd_config |
  sed -n '/^[[:space:]]*Subsystem[[:space:]]*sftp[[:space:]]/{s///;s/[[:space:]]#.*//;p;q;}') ''
first=$1; shift
[ "$first" = internal-sftp ] && set -- -d %d "$@"
for each in "$first" /usr/lib/openssh/sftp-server /usr/libexec/openssh/sftp-server \
/usr/lib/ssh/sftp-server /usr/libexec/ssh/sftp-server /usr/lib/sftp-server \
/usr/libexec/sftp-server; do [ -x "$each" ] && echo "$each" "$@" && break; done"""
# sh reads all of this before it greets, so what we send after the greeting reaches the carrier.
_START = """\
{{ sftp=$( ({find_sftp}) 2>/dev/null)
wrapped=${{SSH_ORIGINAL_COMMAND:+wrapped}}
if python3 -ISc '' </dev/null >/dev/null 2>&1; then
  echo {marker} "$wrapped" python3 "$sftp"
  exec python3 -ISc 'import sys;exec(sys.stdin.buffer.read({source_bytes}))'
elif {try_bash} </dev/null >/dev/null 2>&1; then
  echo {marker} "$wrapped" bash "$sftp"
  {start_bash}
fi
echo {marker} "$wrapped" sh "$sftp"; }}
"""
# How sshd refuses a session of any kind: for /etc/nologin, and for an expired password.
_NOLOGIN_STATUS = 254
_EXPIRED = "Password change required"


class FirstSession:
    """A Carrier where the server has Python or bash, and otherwise room for one channel."""

    def __init__(
        self, process: SshProcess, runs: str | None = None, sftp: str = "", is_wrapped: bool = False
    ) -> None:
        """`runs` is "python3", "bash" or "sh", or None if no shell has answered."""
        self.is_wrapped = is_wrapped  # a ForceCommand has started the shell
        self._runs = runs
        self._process = process
        self._start_sftp = sftp and f"exec {shlex.join(sftp.split())}"
        self._is_taken = False
        self._carrier: Carrier | None = None
        if runs in ("python3", "bash"):
            self._carrier = (PythonCarrier if runs == "python3" else BashCarrier)(process)

    @classmethod
    async def start(cls, sh: SshProcess) -> Self:
        marker, source = new_marker(), Path(carrier_program.__file__).read_bytes()
        script = _START.format(
            find_sftp=_FIND_SFTP,
            marker=marker,
            source_bytes=len(source),
            try_bash=TRY_BASH,
            start_bash=START_BASH,
        )
        sh.write((BLANK_LINES + script).encode())
        if not (greeting := await _skip_past(sh, rf"{marker} (\w*) (python3|bash|sh) (.*)\n")):
            sh.write_eof()  # or a shell that starts late would read the next script as frames
            return cls(sh)
        wrapped, runs, sftp = (each.decode(errors="surrogateescape") for each in greeting.groups())
        if runs == "python3":
            sh.write(source)
        return cls(sh, runs, sftp, bool(wrapped))

    @property
    def is_turned_away(self) -> bool:
        """Whether sshd would refuse SFTP too. An account with no shell may well have SFTP."""
        has_status = self._process.status == _NOLOGIN_STATUS
        return not self._runs and (has_status or _EXPIRED.encode() in self._process.last_words())

    @property
    def needs_replacing(self) -> bool:
        """Whether its Carrier is lost, or it has told of a refusal that may have passed by now."""
        return self._process.has_ended if self._carrier else self._is_taken and self.is_turned_away

    async def open(self, command: str | None, silence_limit_s: float) -> Stream | None:
        """Starts a command, or with None SFTP. Returns None if that needs another login.

        Raises ChannelOpenError if another login would not help.
        """
        if command == START_SH:
            if self._carrier:
                return self._carrier.open(f"{command} 2>&1", silence_limit_s)
            return self._take()
        if self._carrier and self._runs == "python3":
            # If no sftp-server was found, the refusal makes a copy bring its own.
            if line := command or self._start_sftp:
                return self._carrier.open(line, silence_limit_s)
        elif command is None and not self.is_turned_away:
            return await self._turn_into_sftp()
        said = b"" if self._runs else self._process.unread + self._process.last_words()
        why = in_one_line(said) or "python3"  # all other commands are programs in Python
        raise asyncssh.ChannelOpenError(asyncssh.OPEN_UNKNOWN_CHANNEL_TYPE, why)

    def _take(self) -> SshProcess | None:
        was_taken, self._is_taken = self._is_taken, True
        return None if was_taken else self._process

    async def _turn_into_sftp(self) -> Stream | None:
        is_busy = self._carrier and not self._carrier.is_idle
        if is_busy or not self._start_sftp or not (sh := self._take()):
            return None
        self._carrier = None
        sh.stop_listening()
        return await turn_into(sh, self._start_sftp)


async def turn_into(sh: SshProcess, command: str) -> SshProcess:
    """Has a shell run a command. It returns once the shell has stopped reading the input."""
    marker = new_marker()
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(sh.close)
        sh.write(f"{BLANK_LINES}echo {marker}; {command}\n".encode())
        if not await _skip_past(sh, f"{marker}\n"):
            raise ConnectionError
        on_failure.pop_all()
    return sh


async def _skip_past(sh: SshProcess, pattern: str) -> re.Match[bytes] | None:
    """Drops the output up to the end of a match. Drops nothing if no match comes."""
    search = re.compile(pattern.encode()).search
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeouts.STEP_S):
            await sh.wait_until(lambda: search(sh.unread) or len(sh.unread) > _MAX_NOISE_BYTES)
    if found := search(sh.unread):
        sh.skip(found.end())
    return found
