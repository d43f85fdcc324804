"""Takes the blocks of a large file that have not changed from its old copy at the target."""

import asyncio
from collections import deque
from typing import NamedTuple

from gputui.transfer import verify
from gputui.transfer.context import CopyContext
from gputui.transfer.types.range_set import RangeSet

BLOCK_BYTES = 128 << 10
# Below this, the round trips would cost more than the bytes that they could save.
MIN_OLD_BYTES = 1 << 20
_GROUPS_AT_ONCE = 4
_PROBES = 8
_PROBE_BYTES = 4096


class Group(NamedTuple):
    """A stretch of the new file, divided by where its bytes come from."""

    reused: RangeSet  # these are in the partial file now
    missing: list[tuple[int, int]]  # these must travel


class BlockReuse:
    """Fills a partial file from an old file, in groups of blocks, several groups at a time."""

    def __init__(
        self, ctx: CopyContext, source: str, old: str, old_size: int, partial: str
    ) -> None:
        self._ctx = ctx
        self._source = source
        self._old = old
        self._old_size = old_size
        self._partial = partial
        self._waiting: deque[tuple[int, int]] = deque()
        self._running: deque[asyncio.Task[Group]] = deque()
        self.undecided_bytes = 0  # these may not need to travel

    def __bool__(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, start: int, end: int) -> None:
        """Queues a range that the partial file lacks."""
        self._waiting.append((start, end))
        self.undecided_bytes += max(min(end, self._old_size) - start, 0)

    async def next_group(self) -> Group:
        """Returns the groups in the order of `add`, so that the file is written from its start."""
        while self._waiting and len(self._running) < _GROUPS_AT_ONCE:
            start, end = self._waiting.popleft()
            cut = min(start + verify.REQUEST_BYTES, self._old_size)
            if start < cut < end:
                self._waiting.appendleft((cut, end))
                end = cut
            self._running.append(asyncio.create_task(self._fill(start, end)))
        group = await self._running[0]
        self._running.popleft()
        return group

    async def close(self) -> None:
        """Stops the groups that are still at work."""
        running, self._running = self._running, deque()
        self._waiting.clear()
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        self.undecided_bytes = 0

    async def _fill(self, start: int, end: int) -> Group:
        if start >= self._old_size:
            return Group(RangeSet(), [(start, end)])
        ctx, count, numbers = self._ctx, end - start, list[int]()
        if await self._has_anything_in_common(start, count):
            digests = await ctx.source.block_digests((self._source, start, count), BLOCK_BYTES)
            old_range = self._old, start, count
            numbers = await ctx.target.reuse_blocks(old_range, BLOCK_BYTES, digests, self._partial)
        self.undecided_bytes -= count
        offsets = (start + number * BLOCK_BYTES for number in numbers)
        reused = RangeSet((offset, min(offset + BLOCK_BYTES, end)) for offset in offsets)
        return Group(reused, RangeSet([(0, start), *reused]).gaps(end))

    async def _has_anything_in_common(self, start: int, count: int) -> bool:
        """Compares a few samples, so that a wholly new file is not hashed in vain."""
        if count <= _PROBES * _PROBE_BYTES:
            return True
        # The step is odd, so that no pattern of changes in round blocks meets every sample.
        step = (count - _PROBE_BYTES) // (_PROBES - 1) - 1 | 1
        offsets = range(start, start + _PROBES * step, step)
        probes = [(self._source, self._old, offset, _PROBE_BYTES) for offset in offsets]
        return len(await verify.differing(self._ctx, probes)) < len(probes)
