"""Carries shells where the server has no `python3`. It is too slow for the data of a copy.

Each frame to the server is a line of script for one bash. Each frame from it is a line of text,
with the command's number, the kind of frame, and the payload in base64.
"""

import base64
import itertools
import re

from gputui.ssh.system.carrier import Carrier
from gputui.ssh.system.carrier_program import CLOSE, DATA, EOF, OPEN
from gputui.ssh.system.process import SshProcess

# With -p, bash reads no startup file.
TRY_BASH = "/bin/bash -pc 'shopt -s lastpipe && base64 -w 4 < <(echo) && dd count=0'"
START_BASH = "exec /bin/bash -ps"
# A pipe takes up to 4096 bytes at once, so the lines of two commands never mix.
_MAX_LINE_BYTES = 4096
# With lastpipe, a relay runs in the subshell whose pid we know.
_SETUP = f"""\
shopt -s lastpipe
relay() {{
  local lines line
  while lines=$(dd bs=65536 count=1 | base64 -w 4000) && [ -n "$lines" ]; do
    for line in $lines; do echo "$1 {DATA} $line" || exit; done
  done
  echo "$1 {CLOSE} "
}}
exec 2>/dev/null
"""
_FIRST_FREE_DESCRIPTOR = 100  # bash takes lower ones for itself
_NEEDS_ESCAPE = re.compile(rb"[^ -~]|['%\\]")


class BashCarrier(Carrier):
    """Each command reads from a descriptor of that bash, and has a `relay` for its output."""

    def __init__(self, process: SshProcess) -> None:
        self._inputs: dict[int, int] = {}  # the open descriptors, by the number of their command
        self._relaying: set[int] = set()
        super().__init__(process)
        process.write(_SETUP.encode())

    def _frame(self, number: int, kind: int, payload: bytes) -> bytes:
        lines = []
        if kind == OPEN:
            lines.append(self._start(number, payload))
        if kind == DATA and number in self._inputs:
            # In a subshell, because bash keeps what it could not write and prints it later.
            lines.append(f"({_printing(payload)}) >&{self._inputs[number]}")
        if kind in (EOF, CLOSE) and number in self._inputs:
            lines.append(f"exec {self._inputs.pop(number)}>&-")
        if kind == CLOSE and number in self._relaying:  # the pid of an ended one may be reused
            self._relaying.remove(number)
            lines.append(f"kill -s KILL $relay_{number}")
        if kind == CLOSE:
            lines.append(f"unset relay_{number}")
        return "".join(f"{line}\n" for line in lines).encode()

    def _start(self, number: int, command: bytes) -> str:
        taken = list(self._inputs.values())
        free = next(each for each in itertools.count(_FIRST_FREE_DESCRIPTOR) if each not in taken)
        self._inputs[number] = free
        self._relaying.add(number)
        # It must not hold the inputs of other commands, or they would never end.
        closing = "".join(f" {each}>&-" for each in taken)
        run = f'sh -c "$({_printing(command)})" | relay {number}'
        return f"exec {free}> >(exec{closing}; {run}); relay_{number}=$!; echo '{number} {OPEN} '"

    def _take_frame(self) -> tuple[int, int, bytes] | None:
        if (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > _MAX_LINE_BYTES:
                raise ValueError(len(self._buffer))
            return None
        number, kind, payload = bytes(self._buffer[:end]).split(b" ")
        del self._buffer[: end + 1]
        if int(kind) == CLOSE:
            self._relaying.discard(int(number))
        return int(number), int(kind), base64.b64decode(payload, validate=True)


def _printing(data: bytes) -> str:
    """A command that prints these bytes."""
    escaped = _NEEDS_ESCAPE.sub(lambda byte: b"\\%03o" % ord(byte[0]), data)
    return f"printf -- '{escaped.decode()}'"
