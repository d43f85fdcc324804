"""The command and the program text that start the helper on a server."""

import os
from collections.abc import Callable
from typing import NamedTuple

from gputui.transfer import fileops
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.types.route import BLANK_LINES, START_SH, Startup

# This fits a batch of files, with all that the unsized files under /proc may add to it.
MAX_REPLY_BYTES = 72 << 20
# Each imports only earlier ones.
_MODULES = (
    "files",
    "compression",
    "system_zstd",
    "place",
    "writers",
    "replacing",
    "writing",
    "refreshing",
    "removing",
    "sizing",
    "serve",
)
_LOADER = b"""
for name, source in %r:
    module = sys.modules[name] = type(sys)(name)
    exec(source, vars(module))
module.main(%r)
"""


class HelperLaunch(NamedTuple):
    """What starts one helper.

    Its source is sent each time, so both sides are of the same release.

    A shell may read the input in place of Python: one that a startup file has started, or the `sh`
    that we ask for. So the input begins with a line that Python skips, and on which a shell prints
    the cue and starts Python. A shell reads ahead, so all input is then sent again.
    """

    command: str
    program: bytes  # for the command's stdin
    marker: bytes  # ends whatever a login script prints
    cue: bytes

    @classmethod
    def new(cls, startup: Startup, *more_modules: str) -> "HelperLaunch":
        """The `main` of the last module is run."""
        return cls._of(startup, *_MODULES, *more_modules)

    @classmethod
    def of_sftp_server(cls, startup: Startup) -> "HelperLaunch | None":
        """None if the server's own is used."""
        return cls._of(startup, "sftp_server") if startup.brings_sftp else None

    @classmethod
    def _of(cls, startup: Startup, *modules: str) -> "HelperLaunch":
        marker, cue, start = (os.urandom(8).hex() for _ in range(3))
        sources = [(fileops.__name__, b"")]
        for name in modules:
            with open(os.path.join(fileops.__path__[0], f"{name}.py"), "rb") as file:
                sources.append((f"{fileops.__name__}.{name}", file.read()))
        program = _LOADER % (sources, marker.encode())
        command = START_SH if startup.through_sh else _python(len(program), start)
        opening = f"{BLANK_LINES}echo {cue}; {_python(len(program), cue, start)}\n{start}\n"
        return cls(command, opening.encode() + program, marker.encode(), cue.encode())

    def session(
        self, on_output: Callable[[], None], on_version: Callable[[wire.Reply], None]
    ) -> SftpSession:
        return SftpSession(
            on_output, on_version, self.program, self.marker, MAX_REPLY_BYTES, self.cue
        )


def _python(program_bytes: int, *lines: str) -> str:
    """The command that skips its input past each of `lines`, and runs the program that follows."""
    # It must mean the same to bash, tcsh and fish. -I keeps the user's modules out.
    skipping = "".join(f"b'{line}' in map(bytes.strip,i) and " for line in lines)
    boot = f"import sys;i=sys.stdin.buffer;{skipping}exec(i.read({program_bytes}))"
    return f'exec env LC_ALL=C python3 -ISc "{boot}" gputui-copy'
