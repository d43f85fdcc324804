"""The system's ssh program, and the command lines that we give it."""

import contextlib
import functools
import itertools
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gputui.ssh.config import parser, resolver
from gputui.ssh.config.target import SshOptions, SshTarget, as_arguments

_VERSION_TIMEOUT_S = 10
# ssh takes the first value of each keyword, so these win over the user's -o and their config.
_SETTINGS = (
    # Its log tells how far the login has come, and which host key it has accepted.
    *("LogLevel=DEBUG1", "FingerprintHash=sha256", "VisualHostKey=no", "UpdateHostKeys=no"),
    # No port is opened, nothing is passed on, and nothing runs but our command.
    *("ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no", "Tunnel=no"),
    *("PermitLocalCommand=no", "RemoteCommand=none", "RequestTTY=no"),
    *("ControlMaster=no", "ControlPath=none", "ControlPersist=no"),
)
# By the release that brought them. An older ssh would refuse to start with one.
_NEWER_SETTINGS = {
    (8, 7): ("SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no"),
    (9, 6): ("ChannelTimeout=none",),
}


class Request(NamedTuple):
    """What ssh is to ask of the host: its flags, and the words after the host's name."""

    flags: tuple[str, ...]
    words: tuple[str, ...] = ()

    @classmethod
    def to_run(cls, command: str | None) -> "Request":
        """The request for a command, or with None for SFTP."""
        return cls((), (command,)) if command else cls(("-s",), ("sftp",))


@dataclass(frozen=True, slots=True)
class Ssh:
    """The ssh program, with the host and the options that the user gave."""

    path: str
    version: tuple[int, int]
    target: SshTarget
    options: SshOptions

    def command(self, request: Request, settings: Sequence[str] = ()) -> list[str]:
        """A command line. `settings` are values for -o, which win over all others."""
        newer = (each for since, each in _NEWER_SETTINGS.items() if self.version >= since)
        ours = [f"-o{setting}" for setting in itertools.chain(settings, _SETTINGS, *newer)]
        theirs = as_arguments(self.target, self.options)
        return [self.path, *request.flags, *ours, *theirs, *request.words]


@functools.cache
def version(path: str) -> tuple[int, int]:
    """The release of OpenSSH, or (0, 0) if it does not tell."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run(
            [path, "-V"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_TIMEOUT_S
        ).stderr
        if found := re.search(rb"OpenSSH_\D*(\d+)\.(\d+)", said):
            return int(found[1]), int(found[2])
    return 0, 0


def path_setting(keyword: str, path: str) -> str:
    """A value for -o that names a file, whatever characters its path holds."""
    quoted = re.sub(r'["\\]', r"\\\g<0>", path).replace("%", "%%")
    return f'{keyword}="{quoted}"'


@contextlib.contextmanager
def readable_by_ssh(options: SshOptions) -> Iterator[SshOptions]:
    """With a UTF-8 copy of the ssh config, if it was saved in a way that only gputui reads."""
    path = resolver.config_path(options)
    if not (path and parser.is_unreadable_by_openssh(path)):
        yield options
        return
    with tempfile.TemporaryDirectory(prefix="gputui-") as folder:
        copy = parser.copy_for_openssh(path, Path(folder))
        yield replace(options, config_file=str(copy))
