"""Turns the operands, as the user wrote them, into the files and folders that they mean."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints import globs, lookups
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.resume.partial_names import is_partial
from gputui.transfer.types import names
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.notice import Notice, NoticeKind


class SourceRoot(NamedTuple):
    """A file or folder that an operand names, or that its glob matches."""

    path: str
    entry: Entry  # its name is empty where the operand stands for a folder's contents


async def find_roots(ctx: CopyContext, operands: Sequence[str]) -> list[SourceRoot]:
    """Resolves the operands and expands their globs. Those that fail are recorded and left out."""
    src, roots, paths = ctx.source, [], list[str]()
    for start in range(0, len(operands), lookups.AT_ONCE):
        paths += [await src.resolve(each) for each in operands[start : start + lookups.AT_ONCE]]
        await asyncio.sleep(0)  # the caller's screen must not freeze
    results = await lookups.stat_all(src, paths)
    for number, (operand, path, result) in enumerate(zip(operands, paths, results, strict=True), 1):
        with ctx.stats.recording_failure():
            for root in await _expand(src, operand, path, result, strict=ctx.request.delete):
                if root.entry.is_folder and not ctx.request.recursive:
                    ctx.stats.record(src.failure(FailureReason.IS_FOLDER, root.path))
                elif is_partial(root.entry) and (len(operands) > 1 or root.path != path):
                    ctx.notify(Notice(NoticeKind.PARTIAL_LEFT_OUT, root.path, host=src.host))
                else:
                    roots.append(root)
        if not number % lookups.AT_ONCE:
            await asyncio.sleep(0)
    return roots


async def with_new_fingerprints(
    endpoint: Endpoint, roots: Sequence[SourceRoot]
) -> list[SourceRoot]:
    """Returns the roots with the helper's fingerprints in place of SFTP's."""
    files = [root.path for root in roots if not root.entry.is_folder]
    results = dict(zip(files, await lookups.stat_all(endpoint, files), strict=True))

    def renewed(root: SourceRoot) -> SourceRoot:
        if not isinstance(now := results.get(root.path), Entry):
            return root  # if it has gone, the copy says so
        return SourceRoot(root.path, _named(now, root.entry.name))

    return await asyncio.to_thread(list, map(renewed, roots))


async def _expand(
    endpoint: Endpoint, operand: str, path: str, result: Entry | TransferError, strict: bool
) -> list[SourceRoot]:
    if isinstance(result, TransferError):
        sep = endpoint.paths.sep
        wants_folders = operand.endswith(sep) and not path.endswith(sep)
        pattern = path + sep if wants_folders else path
        if not (found := await globs.expand(endpoint, pattern, strict)):
            raise result
    elif endpoint.host is None and endpoint.paths.basename(operand) == ".":
        # This checks the operand, because on Windows the resolved path has lost its final dot.
        return [SourceRoot(path, _named(result, ""))]
    else:
        found = [(path, result)]
    return [SourceRoot(path, _named(entry, _name(endpoint, path))) for path, entry in found]


def _named(entry: Entry, name: str) -> Entry:
    return entry if entry.name == name else entry._replace(name=name)


def _name(endpoint: Endpoint, path: str) -> str:
    name = endpoint.paths.basename(path.rstrip("/" + endpoint.paths.sep))
    return name if names.is_single(name) else ""
