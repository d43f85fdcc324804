"""One session that carries many commands, for an ssh that cannot share its connection."""

import asyncio
import contextlib
import itertools
import re
import shlex
from pathlib import Path
from typing import Self

from gputui.ssh.auth import timeouts
from gputui.ssh.channel import new_marker
from gputui.ssh.system import carrier_program
from gputui.ssh.system.carrier_program import CLOSE, DATA, EOF, HEADER, OPEN
from gputui.ssh.system.process import SshProcess
from gputui.ssh.system.stream import Stream

_MAX_FRAME_BYTES = 1 << 20
# It prints the line that would start SFTP, with the administrator's options if they can be read.
_FIND_SFTP = """\
set -- $(sed -n 's/^[[:space:]]*Subsystem[[:space:]]*sftp[[:space:]]//p' /etc/ssh/sshd_config) ''
first=$1; shift
for each in "$first" /usr/lib/openssh/sftp-server /usr/libexec/openssh/sftp-server \
/usr/lib/ssh/sftp-server; do [ -x "$each" ] && echo "$each" "$@" && break; done"""


class Carrier:
    """Our side of `carrier_program`."""

    def __init__(self, process: SshProcess, greeting_bytes: int, sftp_command: str) -> None:
        self.sftp_command = sftp_command  # empty if the server has no sftp-server to be found
        self.process = process
        self._streams: dict[int, _Carried] = {}
        self._numbers = itertools.count()
        self._buffer = bytearray()
        self._to_skip = greeting_bytes
        process.listen(self._on_data, self._on_close)

    @classmethod
    async def start(cls, sh: SshProcess) -> Self | None:
        """Turns a shell into a carrier. Without Python it returns None, and the shell stays."""
        marker, source = new_marker(), Path(carrier_program.__file__).read_bytes()
        # The source is sent only after the greeting, because sh may read ahead.
        boot = (
            f"import sys;print('{marker}',sys.argv[1],flush=True);"
            f"exec(sys.stdin.buffer.read({len(source)}))"
        )
        start = f'exec python3 -ISc {shlex.quote(boot)} "$( ({_FIND_SFTP}) 2>/dev/null)"'
        sh.write(f"python3 -ISc '' </dev/null >/dev/null 2>&1 && {start}; echo {marker}\n".encode())
        greeting = re.compile(rf"{marker}( .*)?\n".encode())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeouts.STEP_S):
                await sh.wait_until(lambda: greeting.search(sh.unread) or sh.unread[1 << 20 :])
        if not (found := greeting.search(sh.unread)):
            sh.write_eof()  # or a shell that starts late would read the next script as frames
        if not (found and found[1]):
            return None
        sh.write(source)
        sftp = found[1].decode(errors="surrogateescape").split()
        return cls(sh, found.end(), f"exec {shlex.join(sftp)}" if sftp else "")

    def open(self, command: str) -> Stream:
        if self.process.has_ended:
            raise ConnectionError
        number = next(self._numbers)
        stream = self._streams[number] = _Carried(self, number)
        self.send(number, OPEN, command.encode(errors="surrogateescape"))
        return stream

    def send(self, number: int, kind: int, payload: bytes = b"") -> None:
        self.process.write(HEADER.pack(number, kind, len(payload)) + payload)
        if kind == CLOSE:
            del self._streams[number]

    def _on_data(self, data: bytes) -> None:
        skipped = min(self._to_skip, len(data))
        self._to_skip -= skipped
        self._buffer += data[skipped:]
        while len(self._buffer) >= HEADER.size:
            number, kind, length = HEADER.unpack_from(self._buffer)
            if length > _MAX_FRAME_BYTES:  # a login script's background job has printed something
                return self.process.close()
            if len(self._buffer) < (end := HEADER.size + length):
                return None
            payload = bytes(self._buffer[HEADER.size : end])
            del self._buffer[:end]
            if stream := self._streams.get(number):
                stream.receive(payload) if kind == DATA else stream.close()
        return None

    def _on_close(self) -> None:
        for stream in list(self._streams.values()):
            stream.close()


class _Carried(Stream):
    def __init__(self, carrier: Carrier, number: int) -> None:
        super().__init__()
        self._carrier = carrier
        self._number = number

    @property
    def unsent_bytes(self) -> int:
        return self._carrier.process.unsent_bytes

    def receive(self, data: bytes) -> None:
        self._on_data(data)

    def write(self, data: bytes) -> None:
        if data and not self.has_ended:
            self._carrier.send(self._number, DATA, data)

    def write_eof(self) -> None:
        if not self.has_ended:
            self._carrier.send(self._number, EOF)

    def close(self) -> None:
        if not self.has_ended:
            self._carrier.send(self._number, CLOSE)
            self._end()

    finish = close  # frames arrive in order, so nothing that was written is lost
