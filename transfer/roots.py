"""From the operands as the user wrote them to the files and folders that they mean."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from transfer import globs, names
from transfer.ends.end import End
from transfer.entry import Entry
from transfer.failure import Reason, TransferError
from transfer.leg import Leg


class Root(NamedTuple):
    path: str
    entry: Entry  # its name is empty where the operand stands for a folder's contents


async def find_roots(leg: Leg, operands: Sequence[str]) -> list[Root]:
    async def find(operand: str) -> list[Root]:
        with leg.tally.recording_failure():
            return await _expand(leg.source, operand)
        return []

    roots = []
    for found in await asyncio.gather(*map(find, operands)):
        for root in found:
            if root.entry.is_folder and not leg.request.recursive:
                leg.tally.record(leg.source.error(Reason.IS_FOLDER, root.path).failure)
            else:
                roots.append(root)
    return roots


async def _expand(end: End, operand: str) -> list[Root]:
    path = await end.resolve(operand)
    try:
        found = [(path, await end.look(path))]
    except TransferError as error:
        if error.failure.ends_the_transfer:
            raise
        wants_folders = operand.endswith(end.paths.sep) and not path.endswith(end.paths.sep)
        if not (found := await globs.expand(end, path + end.paths.sep * wants_folders)):
            raise
    else:
        if end.host is None and end.paths.basename(operand) == ".":  # Windows has dropped it
            return [Root(path, found[0][1]._replace(name=""))]
    return [Root(path, entry._replace(name=_name(end, path))) for path, entry in found]


def _name(end: End, path: str) -> str:
    name = end.paths.basename(path.rstrip("/" + end.paths.sep))
    return name if names.is_single(name) else ""
