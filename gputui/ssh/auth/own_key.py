"""The user's key that a host should get, so that it stops asking for a password."""

import base64
import functools
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import asyncssh

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import keys
from gputui.ssh.link import Connection

_DEFAULT_PATH = "~/.ssh/id_ed25519"


@dataclass(frozen=True, slots=True)
class OwnKey:
    """A key of the user, to be installed on a host. `unsaved` is its private half, if it is new."""

    public: str  # as authorized_keys has it
    path: str | None  # None for one that is only in an agent
    unsaved: asyncssh.SSHKey | None = field(default=None, repr=False)

    def save(self) -> None:
        """Writes a new key to its two files. It never replaces an existing file."""
        if not (self.unsaved and self.path) or self._is_saved(self.path):
            return
        try:
            Path(self.path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.path, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
                file.write(self.unsaved.export_private_key())
            with open(f"{self.path}.pub", "x", encoding="ascii") as text:
                text.write(self.public + "\n")
        except OSError as error:
            detail = error.strerror
            raise GputuiError(ErrorCode.KEY_UNWRITABLE, path=self.path, detail=detail) from error

    def _is_saved(self, path: str) -> bool:
        return bool((found := keys.public_half(path)) and _authorized_line(found) == self.public)


def _authorized_line(key: asyncssh.SSHKey) -> str:
    """The key's line for authorized_keys, without its comment, which could hold anything."""
    return " ".join([*key.export_public_key().decode("latin-1").split()[:2], "gputui"])


def choose(login: Connection) -> OwnKey:
    """A key that the next login will offer: the first existing one, or else a new one."""
    files = login.config.identity_files
    for path in files:
        if os.path.isfile(path) and (public := keys.public_half(path)):
            return OwnKey(_authorized_line(public), path)
    for key in login.keys:
        if not key.has_cert:
            text = key.key_algorithm + b" " + base64.b64encode(key.public_data)
            return OwnKey(_authorized_line(asyncssh.import_public_key(text)), None)
    absent = [
        path for path in files if not (os.path.lexists(path) or os.path.exists(f"{path}.pub"))
    ]
    if not absent:
        raise GputuiError(ErrorCode.NO_PLACE_FOR_A_KEY)
    default = os.path.expanduser(_DEFAULT_PATH)
    return _new_key(default if default in absent else absent[0])


@functools.cache  # several hosts may be planned for at once, and must all get the same key
def _new_key(path: str) -> OwnKey:
    key = asyncssh.generate_private_key("ssh-ed25519", "gputui")
    return OwnKey(_authorized_line(key), path, key)


async def prove(login: Connection) -> None:
    """Checks that the installed key works, by logging in once more with keys only."""
    config = replace(login.config, auth_methods=("publickey",))
    try:
        (await login.log_in_again(config)).close()
    except GputuiError as error:
        if error.code in (
            ErrorCode.LOGIN_REFUSED,
            ErrorCode.NO_KEY,
            ErrorCode.ONLY_KERBEROS,
        ):
            raise GputuiError(ErrorCode.KEY_NOT_TAKEN) from error
        raise
