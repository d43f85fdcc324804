"""A real SSH server on loopback that offers the simulated files, read-only, to one fresh key."""

import asyncio
import posixpath
import stat
import time
from collections.abc import AsyncIterator
from typing import Any

import asyncssh

from gputui.demo import files
from gputui.demo.parts import MY_NAME
from gputui.ssh import login
from gputui.ssh.config import HostConfig
from gputui.ssh.keys import Keyring
from gputui.ssh.known_hosts import KnownKeys

# For each connection, so that there is time to watch a download.
_BYTES_PER_S = 20_000_000


def _resolve(path: bytes) -> str:
    joined = posixpath.join(files.HOME, path.decode("utf-8", "replace"))
    return "/" + posixpath.normpath(joined).lstrip("/")


def _attributes(path: str) -> asyncssh.SFTPAttrs:
    if path not in files.SIZES and path not in files.FOLDERS:
        raise asyncssh.SFTPNoSuchFile("No such file")
    mode = stat.S_IFDIR | 0o755 if path in files.FOLDERS else stat.S_IFREG | 0o644
    return asyncssh.SFTPAttrs(
        size=files.SIZES.get(path, 0), permissions=mode, atime=files.MTIME, mtime=files.MTIME
    )


def _refuse(*arguments: Any, **named: Any) -> Any:
    raise asyncssh.SFTPPermissionDenied("The demo's files are read-only")


class SimulatedFiles(asyncssh.SFTPServer):
    _busy_until = 0.0

    def realpath(self, path: bytes) -> bytes:
        return _resolve(path).encode()

    def stat(self, path: bytes) -> asyncssh.SFTPAttrs:
        return _attributes(_resolve(path))

    lstat = stat

    def fstat(self, file_obj: object) -> asyncssh.SFTPAttrs:
        return _attributes(str(file_obj))

    async def scandir(self, path: bytes) -> AsyncIterator[asyncssh.SFTPName]:
        folder = _resolve(path)
        if folder not in files.FOLDERS:
            raise asyncssh.SFTPNoSuchFile("No such folder")
        for name in sorted(files.FOLDERS[folder]):
            yield asyncssh.SFTPName(name.encode(), attrs=_attributes(posixpath.join(folder, name)))

    def open(self, path: bytes, pflags: int, attrs: asyncssh.SFTPAttrs) -> str:
        if _resolve(path) not in files.SIZES:
            raise asyncssh.SFTPNoSuchFile("No such file")
        return _resolve(path)

    async def read(self, file_obj: object, offset: int, size: int) -> bytes:
        data, now = files.content(str(file_obj), offset, size), time.monotonic()
        self._busy_until = max(self._busy_until, now - 0.05) + len(data) / _BYTES_PER_S
        await asyncio.sleep(max(self._busy_until - now, 0))
        return data

    def close(self, file_obj: object) -> None:
        pass

    # What is inherited would act on the real disk.
    open56 = write = setstat = lsetstat = fsetstat = remove = mkdir = rmdir = _refuse
    rename = posix_rename = readlink = symlink = link = statvfs = fstatvfs = fsync = _refuse


class FileServer:
    def __init__(self) -> None:
        self._host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._user_key = asyncssh.generate_private_key("ssh-ed25519")
        self._listener: asyncssh.SSHAcceptor | None = None

    async def log_in(self) -> login.Login:
        self._listener = self._listener or await asyncssh.listen(
            "127.0.0.1",
            port=0,
            config=None,
            server_host_keys=[self._host_key],
            authorized_client_keys=asyncssh.import_authorized_keys(
                self._user_key.export_public_key().decode()
            ),
            sftp_factory=SimulatedFiles,
            gss_host=None,
            x509_trusted_certs=None,
        )
        return await login.connect(
            HostConfig("127.0.0.1", self._listener.get_port(), MY_NAME),
            KnownKeys(trusted=(self._host_key.convert_to_public(),)),
            Keyring(list(asyncssh.load_keypairs([self._user_key]))),
        )

    def close(self) -> None:
        if self._listener:
            self._listener.close()
