"""The command and the program text that start the helper on a server."""

import os
from collections.abc import Callable
from typing import NamedTuple

from gputui.transfer import fileops
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import SftpSession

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
    """

    command: str
    program: bytes  # for the command's stdin
    marker: bytes  # ends whatever a login script prints

    @classmethod
    def new(cls, *more_modules: str) -> "HelperLaunch":
        """The `main` of the last module is run."""
        return cls._of(*_MODULES, *more_modules)

    @classmethod
    def of_sftp_server(cls) -> "HelperLaunch":
        return cls._of("sftp_server")

    @classmethod
    def _of(cls, *modules: str) -> "HelperLaunch":
        marker, sources = os.urandom(8).hex().encode(), [(fileops.__name__, b"")]
        for name in modules:
            with open(os.path.join(fileops.__path__[0], f"{name}.py"), "rb") as file:
                sources.append((f"{fileops.__name__}.{name}", file.read()))
        program = _LOADER % (sources, marker)
        # The command must mean the same to bash, tcsh and fish. -I keeps the user's modules out.
        boot = f"import sys;exec(sys.stdin.buffer.read({len(program)}))"
        return cls(f'exec env LC_ALL=C python3 -ISc "{boot}" gputui-copy', program, marker)

    def session(
        self, on_output: Callable[[], None], on_version: Callable[[wire.Reply], None]
    ) -> SftpSession:
        return SftpSession(on_output, on_version, self.program, self.marker, MAX_REPLY_BYTES)
