"""Makes a folder and renames an entry. Neither ever replaces anything."""

import asyncio
import contextlib
import errno
import os
import sys

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.removal import caches
from gputui.transfer.types import names
from gputui.transfer.types.failure import FailureReason, TransferError

_AT_CWD, _RENAME_NOREPLACE = -100, 1
_NAME_CACHE_S = 1.2  # on FUSE and SMB, a name that has gone is still found for a second


async def free_path(endpoint: Endpoint, folder: str, name: str, old_name: str = "") -> str:
    """Returns the path for a new name in a folder. Raises if the name is impossible, or taken."""
    rules = await endpoint.name_rules(folder, None)
    if not names.is_single(name) or rules.escape(name) != name:
        raise endpoint.error(FailureReason.IMPOSSIBLE_NAME, name)
    path: str = endpoint.paths.join(folder, name)
    if await endpoint.find(path):
        # A disk that ignores case finds `a` under the name `A`, which it does not list.
        is_respelling = name.casefold() == old_name.casefold()
        if not is_respelling or any(e.name == name for e in await endpoint.list_folder(folder)):
            raise endpoint.error(FailureReason.NAME_TAKEN, path)
    return path


async def make_folder(endpoint: Endpoint, path: str) -> None:
    try:
        await endpoint.make_folder(path, 0o777)
    except TransferError as error:
        if error.failure.reason is not FailureReason.UNWRITABLE:
            raise
        raise endpoint.error(FailureReason.NOT_MADE, path, error.failure.detail) from error


async def rename(endpoint: Endpoint, old: str, new: str) -> None:
    """Renames an entry, and a link itself. `new` comes from `free_path`."""
    if not endpoint.is_exact:
        await _refuse_hidden_name(endpoint, old, new)
    try:
        await _rename(endpoint, old, new)
    except TransferError as error:
        if error.failure.ends_the_transfer or old.casefold() != new.casefold():
            raise
        # A disk that ignores case takes the new name for taken, so this goes by way of a third.
        between = endpoint.paths.join(endpoint.parent_of(old), f"renaming-{os.urandom(4).hex()}")
        await _rename(endpoint, old, between)
        for pause_s in (0, _NAME_CACHE_S):
            await asyncio.sleep(pause_s)
            with contextlib.suppress(TransferError):
                return await _rename(endpoint, between, new)
        await _rename(endpoint, between, old)
        raise


async def _refuse_hidden_name(endpoint: Endpoint, old: str, new: str) -> None:
    """rclone replaces whatever has the new name, and its cache may not show that yet."""
    folder = await endpoint.real_path(endpoint.parent_of(new))
    await caches.forget(endpoint, [folder], [folder])
    try:
        await free_path(endpoint, folder, *map(endpoint.paths.basename, (new, old)))
    except TransferError as error:
        if error.failure.reason is not FailureReason.NAME_TAKEN:
            raise
        raise endpoint.error(FailureReason.NOT_RENAMED, old, os.strerror(errno.EEXIST)) from error


async def _rename(endpoint: Endpoint, old: str, new: str) -> None:
    try:
        if isinstance(endpoint, RemoteEndpoint):
            # Unlike posix-rename, the protocol's own request fails if the name is taken.
            await (await endpoint.connected()).sftp.change(wire.RENAME, old, wire.path(new))
        else:
            await asyncio.to_thread(_rename_here, old, new)
    except OSError as error:
        detail = error.strerror or str(error)
        raise endpoint.error(FailureReason.NOT_RENAMED, old, detail) from error
    except TransferError as error:
        if error.failure.reason is not FailureReason.UNWRITABLE:
            raise
        raise endpoint.error(FailureReason.NOT_RENAMED, old, error.failure.detail) from error


def _rename_here(old: str, new: str) -> None:
    """Lets the system refuse a name that was taken a moment ago, where it can. Windows does."""
    if os.path.lexists(new):
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
    if sys.platform == "linux":
        import ctypes

        if renameat2 := getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None):
            paths = _AT_CWD, os.fsencode(old), _AT_CWD, os.fsencode(new)
            if renameat2(*paths, _RENAME_NOREPLACE) == 0:
                return
            if (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS):  # as on NFS
                raise OSError(code, os.strerror(code))
    os.rename(old, new)
