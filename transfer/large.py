"""The life of a file that is copied in ranges: its partial file, checkpoints, and final name."""

import asyncio
import contextlib
import stat
import time
from collections import deque
from dataclasses import replace

from transfer import sweep, verify
from transfer.failure import Failure, Reason, TransferError
from transfer.helper.files import ANY_STAMP, EXACT_MODE, GUARDED, PARTIAL_SUFFIX
from transfer.leg import Leg
from transfer.piece import File, Outcome, Range
from transfer.spans import Spans

CHECKPOINT_BYTES = 16 << 20
_CHECKPOINT_S = 1.0


class LargeFile:
    def __init__(self, leg: Leg, file: File, last_try: bool) -> None:
        """The last try takes the source as it is then, and lets it grow."""
        self.file = file
        self.last_try = last_try
        self.unhanded_bytes = file.size
        self.unsafe_bytes = 0  # written, but a rerun would copy them again
        self._leg = leg
        self._partial = ""
        self._gaps: deque[tuple[int, int]] = deque()
        self._unsynced = Spans()
        self._ranges_out = self._done_bytes = 0
        self._failure: Failure | None = None
        self._settled = asyncio.Event()

    def take(self, most_bytes: int) -> Range | None:
        """In file order, so that Windows has little to fill with zeros."""
        if self._failure or not self._gaps:
            return None
        start, end = self._gaps.popleft()
        if end - start > most_bytes:
            self._gaps.appendleft((start + most_bytes, end))
            end = start + most_bytes
        self._ranges_out += 1
        self.unhanded_bytes -= end - start
        file = self.file
        read = file.source, file.size, ANY_STAMP if self.last_try else file.stamp
        return Range(next(self._leg.numbers), end - start, read, self._partial, start)

    def give_back(self, piece: Range) -> None:
        self._ranges_out -= 1
        self.unhanded_bytes += piece.weight
        self._gaps.appendleft((piece.offset, piece.offset + piece.weight))
        self._settled.set()

    def settle(self, piece: Range, outcome: Outcome) -> None:
        self._ranges_out -= 1
        if outcome.failures:
            self._failure = self._failure or outcome.failures[0]
        else:
            self._unsynced.add(piece.offset, piece.offset + piece.weight)
            self.unsafe_bytes += piece.weight
            self._count(piece.weight)
        if not self._ranges_out or self.unsafe_bytes >= CHECKPOINT_BYTES:
            self._settled.set()

    async def copy(self) -> None:
        leg = self._leg
        try:
            if await self._prepare():
                await self._fill()
                await self._publish()
        except TransferError as error:
            failure = error.failure
            if not failure.ends_the_transfer:
                self._count(-self._done_bytes)
                await self._abandon()
            is_ours = self._partial and failure.path == self._partial
            raise TransferError.of(
                replace(failure, path=self.file.target) if is_ours else failure
            ) from None
        leg.journal.note_done([self.file])
        leg.tally.done_files += 1

    async def checkpoint(self) -> None:
        # Taken first: after a failed sync the system forgets which pages it could not write.
        spans, self._unsynced = self._unsynced, Spans()
        if spans.count:
            await self._leg.target.sync(self._partial)
            self._leg.journal.write("ranges", self.file.target, self._partial, list(spans))
            self.unsafe_bytes -= spans.count
            self._leg.tally.changed.set()

    def _count(self, count: int) -> None:
        self._done_bytes += count
        self._leg.tally.done_bytes += count

    async def _prepare(self) -> bool:
        """False if an earlier run turns out to have finished it."""
        leg = self._leg
        if self.last_try:
            await self._look_again()
        file, have = self.file, None
        if file.flags & GUARDED:
            await leg.target.check_writable(file.target)
        begun = leg.journal.begun.get(file.target)
        if begun and (begun.size, begun.stamp) == (file.size, file.stamp) and not self.last_try:
            if (found := await leg.target.find(begun.partial)) is None:
                if begun.whole and await self._is_in_place():
                    return False
            elif found.is_file and not found.is_link and begun.spans.end <= found.size <= file.size:
                self._partial, have = begun.partial, begun.spans
                if not found.mode & stat.S_IWUSR:
                    await leg.target.set_attributes(begun.partial, found.mode & 0o777 | 0o200, None)
        if have is None:
            await self._begin()
        self._gaps.extend((have or Spans()).gaps(file.size))
        self.unhanded_bytes = sum(end - start for start, end in self._gaps)
        self._count(file.size - self.unhanded_bytes)
        leg.tally.changed.set()
        return True

    async def _look_again(self) -> None:
        leg, old = self._leg, self.file
        if not (now := await leg.source.look(old.source)).is_file:
            raise leg.source.error(Reason.CHANGED, old.source)
        mtime = None if old.mtime is None else now.mtime
        self.file = old._replace(size=now.size, stamp=now.stamp, mtime=mtime)
        leg.tally.total_bytes += now.size - old.size

    async def _is_in_place(self) -> bool:
        leg, file = self._leg, self.file
        found = await leg.target.find(file.target)
        if not found or found.size != file.size:
            return False
        if leg.request.verify and not await verify.is_same(
            leg, file.source, file.target, file.size
        ):
            return False
        self._count(file.size)
        leg.tally.skipped_files += 1
        return True

    async def _begin(self) -> None:
        leg, file = self._leg, self.file
        await self._abandon()
        folder, name = leg.target.paths.split(file.target)
        # 40 characters of four bytes each still leave room within the 255 bytes of a name.
        name = f"{name[:40]}.{leg.journal.tag(next(leg.numbers))}{PARTIAL_SUFFIX}"
        self._partial = leg.target.paths.join(folder, name)
        leg.journal.write("begin", file.target, self._partial, file.size, file.stamp)
        # Every connection must be able to open it, even if the finished file will be read-only.
        await leg.target.create(self._partial, file.mode | stat.S_IRUSR | stat.S_IWUSR)

    async def _abandon(self) -> None:
        self._gaps.clear()
        self._unsynced = Spans()
        await sweep.drop_large(self._leg.target, self._leg.journal, self.file.target)

    async def _fill(self) -> None:
        checked_at = time.monotonic()
        while self._ranges_out or (self._gaps and not self._failure):
            is_due = time.monotonic() - checked_at >= _CHECKPOINT_S
            if not self._failure and (is_due or self.unsafe_bytes >= CHECKPOINT_BYTES):
                checked_at = time.monotonic()
                await self.checkpoint()
                continue
            self._settled.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CHECKPOINT_S):
                    await self._settled.wait()
        if self._failure:
            raise TransferError.of(self._failure)

    async def _publish(self) -> None:
        leg, file = self._leg, self.file
        if file.size >= CHECKPOINT_BYTES:
            now, _ = await asyncio.gather(leg.source.look(file.source), self.checkpoint())
        else:
            now = await leg.source.look(file.source)
        grew = self.last_try and now.size > file.size
        if not grew and (now.size, now.stamp) != (file.size, file.stamp):
            raise leg.source.error(Reason.CHANGED, file.source)
        # A file that grew may also have been replaced, and then we hold a mix.
        must_compare = leg.request.verify or grew
        if must_compare and not await verify.is_same(leg, file.source, self._partial, file.size):
            raise leg.source.error(Reason.CHANGED if grew else Reason.DIFFERS, file.source)
        await leg.set_attributes(self._partial, await self._last_mode(), file.mtime, file.target)
        if grew:  # useful if it is a log, but half a checkpoint must not pass for a whole one
            stem, extension = leg.target.paths.splitext(file.target)
            await leg.target.publish(self._partial, so_far := f"{stem}.gputui-so-far{extension}")
            raise leg.source.error(Reason.GROWING, file.source, so_far)
        leg.journal.write("whole", file.target)
        await leg.target.publish(self._partial, file.target)

    async def _last_mode(self) -> int | None:
        mode = self.file.mode
        if self.file.flags & EXACT_MODE:
            return mode
        if mode & 0o600 == 0o600:
            return None
        return (await self._leg.target.look(self._partial)).mode & mode
