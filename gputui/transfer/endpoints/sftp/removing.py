"""Does over SFTP what fileops/removing.py does beside the files.

SFTP names every file by its whole path, so a folder is checked just before each group of deletions.
"""

import asyncio
import os
import posixpath
import stat
from collections.abc import Sequence
from dataclasses import replace

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp import procfs, rclone
from gputui.transfer.endpoints.sftp.client import SftpClient
from gputui.transfer.fileops import removing
from gputui.transfer.fileops.files import partial_stem
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import (
    Failure,
    FailureReason,
    Failures,
    TransferError,
    unless_fatal,
)
from gputui.transfer.types.removal import is_real_folder


async def boundaries(sftp: SftpClient, folder: str, names: Sequence[str]) -> list[str]:
    async def file_system(path: str) -> int | None:
        if wire.STATVFS not in sftp.features.extensions:
            return None
        reply = await sftp.channel.ask(wire.EXTENDED, wire.path(wire.STATVFS) + wire.path(path))
        return [reply.u64() for _ in range(9)][-1] if reply.kind == wire.EXTENDED_REPLY else None

    paths = [posixpath.join(folder, name) for name in names]
    mountinfo, (own, *others) = await asyncio.gather(
        sftp.mountinfo(), asyncio.gather(*map(file_system, [folder, *paths]))
    )
    try:
        mounted = {
            str(each, "utf-8", "surrogateescape") for each in removing.mount_points(mountinfo)
        }
    except ValueError as error:
        raise TransferError(FailureReason.PROTOCOL, folder, str(error), sftp.channel.host) from None
    return [
        removing.MOUNT_POINT if path in mounted or other not in (own, None) else ""
        for path, other in zip(paths, others, strict=True)
    ]


async def remove_entries(
    sftp: SftpClient, folder: str, entries: Sequence[Entry], unlock: bool
) -> Failures:
    paths = [posixpath.join(folder, entry.name) for entry in entries]
    states = await asyncio.gather(*map(_state, [sftp] * len(paths), paths, entries))
    try:
        mode = stat.S_IMODE((await _real_folder(sftp, folder)).mode)
    except TransferError as error:
        if error.is_missing:
            return {}
        raise
    unlocks = unlock and mode and not mode & stat.S_IWUSR
    if unlocks:
        await unless_fatal(sftp.change(wire.SETSTAT, folder, wire.attributes(mode | stat.S_IWUSR)))
    try:
        due = {index: now for index, now in enumerate(states) if isinstance(now, Entry)}
        results = await asyncio.gather(*(_remove(sftp, paths[i], now) for i, now in due.items()))
    finally:
        if unlocks:
            await unless_fatal(sftp.change(wire.SETSTAT, folder, wire.attributes(mode)))
    outcomes = [*enumerate(states), *zip(due, results, strict=True)]
    return {index: outcome for index, outcome in outcomes if isinstance(outcome, Failure)}


async def _real_folder(sftp: SftpClient, folder: str) -> Entry:
    """Returns the folder's entry. Raises if there is a link in its path."""
    chain = [folder]
    # Other servers may answer REALPATH from the text of the path alone.
    while not sftp.features.is_recent_openssh and posixpath.dirname(chain[-1]).strip("/"):
        chain.append(posixpath.dirname(chain[-1]))
    real, found = await asyncio.gather(
        sftp.real_path(folder), asyncio.gather(*map(sftp.stat, chain))
    )
    if real != folder or any(entry.is_link for entry in found):
        raise TransferError(FailureReason.KEPT_CHANGED, folder, host=sftp.channel.host)
    return found[0]


async def _state(sftp: SftpClient, path: str, listed: Entry) -> Entry | Failure | None:
    """Returns the entry if it may be deleted, and None if it has gone."""
    try:
        now = await sftp.stat(path)
    except TransferError as error:
        return None if error.is_missing else _refusal(error)
    if removing.is_as_listed(listed[:8], now[:8]):
        return now
    return Failure(FailureReason.KEPT_CHANGED, path, host=sftp.channel.host)


async def _remove(sftp: SftpClient, path: str, entry: Entry) -> Failure | None:
    if rclone.is_like(sftp.features, entry) and entry.is_file and not entry.is_link:
        return await _remove_by_another_name(sftp, path, entry)
    return await _remove_now(sftp, path, is_real_folder(entry))


async def _remove_by_another_name(sftp: SftpClient, path: str, entry: Entry) -> Failure | None:
    """rclone answers from a cache, but every version looks at a file anew when it renames it."""
    folder, name = posixpath.split(path)
    aside = posixpath.join(folder, f"{partial_stem(name)}.{os.urandom(4).hex()}.gputui-old")
    try:
        if not await sftp.run(sftp.io.writer.rename(path, aside)):
            return await _remove_now(sftp, path, is_folder=False)
        outcome = await _state(sftp, aside, entry)
        if isinstance(outcome, Entry):
            outcome = await _remove_now(sftp, aside, is_folder=False)
        if outcome:
            await sftp.run(sftp.io.writer.rename(aside, path))
    except TransferError as error:
        return _refusal(error)
    return outcome and replace(outcome, path=path)


async def _remove_now(sftp: SftpClient, path: str, is_folder: bool) -> Failure | None:
    reply = await sftp.channel.ask(wire.RMDIR if is_folder else wire.REMOVE, wire.path(path))
    if reply.status in (wire.STATUS_OK, wire.STATUS_NO_SUCH_FILE):
        return None
    if is_folder and reply.status == wire.STATUS_FAILURE:  # SFTP has no code for "not empty"
        inside = await sftp.run(procfs.entries(path))
        if any(each.name not in (".", "..") for each in inside):
            return Failure(FailureReason.KEPT_CHANGED, path, host=sftp.channel.host)
    return _refusal(TransferError.of(reply.failure(path, sftp.channel.host)))


def _refusal(error: TransferError) -> Failure:
    if error.failure.ends_the_transfer:
        raise error
    return replace(error.failure, reason=FailureReason.NOT_DELETED)
