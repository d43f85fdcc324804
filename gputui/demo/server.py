"""A real SSH server on loopback that offers a simulated disk to one fresh key."""

import asyncio
import posixpath
import stat
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

import asyncssh

from gputui.demo import files
from gputui.demo.disk import CAPACITY_BYTES, MAX_ENTRIES, Node, SimulatedDisk
from gputui.demo.parts import SimulatedServer
from gputui.demo.scenario import LAB
from gputui.demo.users import MY_NAME
from gputui.ssh.auth import login
from gputui.ssh.auth.keys import Keyring
from gputui.ssh.auth.known_hosts import KnownKeys
from gputui.ssh.auth.logged_in import Login
from gputui.ssh.config.resolver import HostConfig

# For each connection, so that there is time to watch a transfer.
_BYTES_PER_S = 20_000_000
_BLOCK_BYTES = 4096


class OpenFile(NamedTuple):
    path: str
    node: Node


def _resolve(path: bytes) -> str:
    joined = posixpath.join(files.HOME, path.decode("utf-8", "surrogateescape"))
    return "/" + posixpath.normpath(joined).lstrip("/")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _opened(file_obj: object) -> OpenFile:
    assert isinstance(file_obj, OpenFile)
    return file_obj


def _attributes(node: Node) -> asyncssh.SFTPAttrs:
    return asyncssh.SFTPAttrs(
        size=node.size, permissions=node.mode, atime=node.mtime, mtime=node.mtime
    )


def _apply(node: Node, attrs: asyncssh.SFTPAttrs) -> None:
    if attrs.size is not None and not node.is_folder:
        node.size = attrs.size
    if attrs.permissions is not None:
        node.mode = stat.S_IFMT(node.mode) | stat.S_IMODE(attrs.permissions)
    if attrs.mtime is not None:
        node.mtime = attrs.mtime


def _new_mode(kind: int, attrs: asyncssh.SFTPAttrs, default: int) -> int:
    return kind | ((default if attrs.permissions is None else attrs.permissions) & 0o755)


def _refuse(*arguments: Any, **named: Any) -> Any:
    raise asyncssh.SFTPOpUnsupported("The demo's servers cannot do that")


class SimulatedFiles(asyncssh.SFTPServer):
    """Serves a SimulatedDisk. It overrides every request, or asyncssh would use the real disk."""

    def __init__(self, channel: asyncssh.SSHServerChannel[bytes], disk: SimulatedDisk) -> None:
        super().__init__(channel)
        self._disk = disk
        self._busy_until = 0.0

    def realpath(self, path: bytes) -> bytes:
        return _encode(_resolve(path))

    def stat(self, path: bytes) -> asyncssh.SFTPAttrs:
        return _attributes(self._disk.find(_resolve(path)))

    def fstat(self, file_obj: object) -> asyncssh.SFTPAttrs:
        return _attributes(_opened(file_obj).node)

    def setstat(self, path: bytes, attrs: asyncssh.SFTPAttrs) -> None:
        _apply(self._disk.find(_resolve(path)), attrs)

    def fsetstat(self, file_obj: object, attrs: asyncssh.SFTPAttrs) -> None:
        _apply(_opened(file_obj).node, attrs)

    async def scandir(self, path: bytes) -> AsyncIterator[asyncssh.SFTPName[bytes]]:
        if not (folder := self._disk.find(_resolve(path))).is_folder:
            raise asyncssh.SFTPNoSuchFile("No such folder")
        for name, node in list(folder.children.items()):
            columns = f"{stat.filemode(node.mode)} 1 {node.owner} {node.owner} {node.size} {name}"
            yield asyncssh.SFTPName(_encode(name), _encode(columns), _attributes(node))

    def open(self, path: bytes, pflags: int, attrs: asyncssh.SFTPAttrs) -> OpenFile:
        whole = _resolve(path)
        try:
            node = self._disk.find(whole)
        except FileNotFoundError:
            if not pflags & asyncssh.FXF_CREAT:
                raise
            return OpenFile(whole, self._disk.make(whole, _new_mode(stat.S_IFREG, attrs, 0o644)))
        if node.is_folder or pflags & asyncssh.FXF_EXCL:
            raise asyncssh.SFTPFailure("It exists, or is a folder")
        if pflags & asyncssh.FXF_TRUNC:
            node.size = 0
        return OpenFile(whole, node)

    async def read(self, file_obj: object, offset: int, size: int) -> bytes:
        path, node = _opened(file_obj)
        data = files.content(path, offset, max(min(size, node.size - offset), 0))
        await self._take_time(len(data))
        return data

    async def write(self, file_obj: object, offset: int, data: bytes) -> int:
        node = _opened(file_obj).node
        node.size, node.mtime = max(node.size, offset + len(data)), int(time.time())
        await self._take_time(len(data))
        return len(data)

    def close(self, file_obj: object) -> None:
        pass

    def mkdir(self, path: bytes, attrs: asyncssh.SFTPAttrs) -> None:
        self._disk.make(_resolve(path), _new_mode(stat.S_IFDIR, attrs, 0o755))

    def remove(self, path: bytes) -> None:
        self._disk.remove(_resolve(path), is_folder=False)

    def rmdir(self, path: bytes) -> None:
        self._disk.remove(_resolve(path), is_folder=True)

    def rename(self, oldpath: bytes, newpath: bytes) -> None:
        self._disk.move(_resolve(oldpath), _resolve(newpath), replace=False)

    def posix_rename(self, oldpath: bytes, newpath: bytes) -> None:
        self._disk.move(_resolve(oldpath), _resolve(newpath), replace=True)

    def statvfs(self, path: bytes) -> asyncssh.SFTPVFSAttrs:
        blocks, names = CAPACITY_BYTES // _BLOCK_BYTES, MAX_ENTRIES - self._disk.entries
        return asyncssh.SFTPVFSAttrs(
            _BLOCK_BYTES, _BLOCK_BYTES, blocks, blocks, blocks, MAX_ENTRIES, names, names, 0, 0, 255
        )

    def fstatvfs(self, file_obj: object) -> asyncssh.SFTPVFSAttrs:
        return self.statvfs(b"/")

    async def _take_time(self, count: int) -> None:
        now = time.monotonic()
        self._busy_until = max(self._busy_until, now - 0.05) + count / _BYTES_PER_S
        await asyncio.sleep(max(self._busy_until - now, 0))

    lstat, lsetstat, fsync = stat, setstat, close
    open56 = readlink = symlink = link = lock = unlock = _refuse


class FileServer:
    """The SSH server of one simulated host, started at the first login."""

    def __init__(self, servers: Sequence[SimulatedServer] = LAB) -> None:
        """It has the working directories of the jobs of those servers."""
        of_jobs = {path: size for each in servers for path, size in files.of_jobs(each).items()}
        self._disk = SimulatedDisk(files.SIZES | of_jobs)
        self._host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._user_key = asyncssh.generate_private_key("ssh-ed25519")
        self._listener: asyncssh.SSHAcceptor | None = None

    async def log_in(self) -> Login:
        self._listener = self._listener or await asyncssh.listen(
            "127.0.0.1",
            port=0,
            config=None,
            server_host_keys=[self._host_key],
            authorized_client_keys=asyncssh.import_authorized_keys(
                self._user_key.export_public_key().decode()
            ),
            sftp_factory=lambda channel: SimulatedFiles(channel, self._disk),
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
