"""Compares SHA-256 of the two ends."""

import asyncio
from collections.abc import Sequence

from transfer.leg import Leg
from transfer.piece import File

# No request takes so long that the server would seem to have stalled.
BLOCK_BYTES = 32 << 20


async def is_same(leg: Leg, source: str, copy: str, size: int) -> bool:
    """Of their first `size` bytes."""
    for at in range(0, size, BLOCK_BYTES):
        if await _differing(leg, [(source, copy, at, min(size - at, BLOCK_BYTES))]):
            return False
    return True


async def differing(leg: Leg, files: Sequence[File]) -> list[File]:
    """Either many small files, or one of any size."""
    if len(files) == 1:
        return [f for f in files if not await is_same(leg, f.source, f.target, f.size)]
    return [
        files[at] for at in await _differing(leg, [(f.source, f.target, 0, f.size) for f in files])
    ]


async def _differing(leg: Leg, blocks: Sequence[tuple[str, str, int, int]]) -> list[int]:
    theirs, ours = await asyncio.gather(
        leg.source.digests([(source, at, count) for source, _, at, count in blocks]),
        leg.target.digests([(copy, at, count) for _, copy, at, count in blocks]),
    )
    return [at for at, digest in enumerate(theirs) if digest is None or digest != ours[at]]
