"""Removes the partial files that a journal knows of, and no others."""

import asyncio

from transfer.ends.end import End
from transfer.failure import TransferError
from transfer.journal import Journal


async def sweep_batches(end: End, journal: Journal) -> None:
    """A writer that was cut off may have left a small file's partial in one of its folders."""
    if not journal.open_batches:
        return
    kept = {end.paths.basename(begun.partial) for begun in journal.begun.values()}

    async def sweep(folder: str) -> None:
        try:
            names = [entry.name for entry in await end.list_folder(folder or ".")]
            strays = [name for name in names if journal.is_ours(name) and name not in kept]
            await asyncio.gather(*(end.remove(folder + name) for name in strays if "/" not in name))
        except TransferError as error:
            if error.failure.ends_the_transfer:
                raise

    folders = sorted({folder for each in journal.open_batches.values() for folder in each})
    for start in range(0, len(folders), 64):
        await asyncio.gather(*map(sweep, folders[start : start + 64]))
    journal.write("swept")


async def sweep_large(end: End, journal: Journal) -> None:
    for target in list(journal.begun):
        await drop_large(end, journal, target)


async def drop_large(end: End, journal: Journal, target: str) -> None:
    if begun := journal.begun.get(target):
        # First forget its ranges: with those, the file's absence would say that it was renamed.
        journal.write("begin", target, begun.partial, -1, 0)
        await end.remove(begun.partial)
        journal.write("drop", target)
