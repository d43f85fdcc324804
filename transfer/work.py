"""The one queue that all connections draw from."""

from collections import deque

from transfer import verify
from transfer.failure import Failure, Reason, TransferError
from transfer.large import LargeFile
from transfer.leg import Leg
from transfer.pace import Pace
from transfer.piece import FILE_WEIGHT, SMALL_BYTES, Batch, File, Outcome, Piece, Range

BATCH_WEIGHT = 2 << 20
# Large files get ready ahead of need, since that takes round trips.
_AHEAD_BYTES = 96 << 20
_MAX_LARGE_AT_ONCE = 64
_MAX_CHECKS_AT_ONCE = 4
_CHECK_WEIGHT = 8 << 20
_WORTH_ANOTHER_TRY = (Reason.CHANGED, Reason.DIFFERS)


class Work:
    def __init__(self, leg: Leg) -> None:
        self._leg = leg
        self._tally = leg.tally
        limit = leg.request.limit_bytes_per_s
        self._pace = Pace(limit) if limit else None
        self._small_bytes = min(SMALL_BYTES, limit or SMALL_BYTES)
        self._small: deque[File] = deque()
        self._large: deque[LargeFile] = deque()
        self._active: list[LargeFile] = []
        self._unchecked: deque[tuple[File, bool]] = deque()  # and whether it was skipped
        self._checks = 0
        self._batches: dict[int, list[File]] = {}
        self._ranges: dict[int, LargeFile] = {}
        self._closed_folders: set[str] = set()
        self.settled_weight = 0

    @property
    def is_done(self) -> bool:
        waiting = self._small or self._large or self._unchecked
        return not (waiting or self._batches or self._active or self._checks)

    @property
    def queued_files(self) -> int:
        return len(self._small) + len(self._large) + len(self._unchecked)

    @property
    def has_small_files(self) -> bool:
        return bool(self._small)

    @property
    def unsafe_bytes(self) -> int:
        return sum(large.unsafe_bytes for large in self._active)

    @property
    def large_files(self) -> list[LargeFile]:
        return list(self._active)

    def add(self, file: File, replaces: bool = False) -> None:
        self._tally.total_files += 1
        self._tally.total_bytes += file.size
        # A batch is compared only after its files have their names, too late for an old file.
        is_delicate = replaces and file.size and self._leg.request.verify
        if file.size > self._small_bytes or is_delicate or file.target in self._leg.journal.begun:
            self._large.append(LargeFile(self._leg, file, last_try=False))
        else:
            self._small.append(file)

    def skip(self, file: File) -> None:
        self._tally.total_files += 1
        self._tally.total_bytes += file.size
        self._tally.count_skipped(file.size)
        if self._leg.request.verify and not self._leg.request.dry_run:
            self._unchecked.append((file, True))

    def pretend(self, file: File) -> None:
        self._tally.total_files += 1
        self._tally.done_files += 1
        self._tally.moved_bytes += file.size

    def start_tasks(self) -> None:
        ahead = sum(large.unhanded_bytes for large in self._active)
        while self._large and ahead < _AHEAD_BYTES and len(self._active) < _MAX_LARGE_AT_ONCE:
            self._active.append(large := self._large.popleft())
            ahead += large.unhanded_bytes
            self._leg.spawn(self._copy_large(large))
        while self._unchecked and self._checks < _MAX_CHECKS_AT_ONCE:
            some, weight = dict[File, bool](), 0
            while self._unchecked and (
                not some or weight + self._unchecked[0][0].size < _CHECK_WEIGHT
            ):
                file, some[file] = self._unchecked.popleft()
                weight += file.size + FILE_WEIGHT
            self._checks += 1
            self._leg.spawn(self._check(some))

    def take(self, most_bytes: int) -> Piece | None:
        if self._pace and not self._pace.has_room:
            return None
        most_bytes = min(most_bytes, self._pace.step_bytes) if self._pace else most_bytes
        piece = self._take_batch(min(most_bytes, BATCH_WEIGHT)) or self._take_range(most_bytes)
        self._tally.underway_bytes += piece.weight if piece else 0
        if piece and self._pace:
            extra = FILE_WEIGHT * len(piece.reads) if isinstance(piece, Batch) else 0
            self._pace.spend(piece.weight - extra)
        return piece

    def give_back(self, piece: Piece) -> None:
        """The connection that held it is gone."""
        self._tally.underway_bytes -= piece.weight
        if isinstance(piece, Range):
            self._ranges.pop(piece.id).give_back(piece)
        else:
            self._small.extendleft(file.unguarded() for file in self._batches.pop(piece.id)[::-1])
        self._tally.changed.set()

    def settle(self, piece: Piece, outcome: Outcome) -> None:
        self._tally.moved_bytes += outcome.moved_bytes
        self._tally.underway_bytes -= piece.weight
        self.settled_weight += piece.weight
        if isinstance(piece, Range):
            self._ranges.pop(piece.id).settle(piece, outcome)
        else:
            self._settle_batch(piece, outcome)
        self._tally.changed.set()

    def _take_range(self, most_bytes: int) -> Range | None:
        for large in self._active:
            if piece := large.take(most_bytes):
                self._ranges[piece.id] = large
                return piece
        return None

    def _take_batch(self, most_weight: int) -> Batch | None:
        files, weight, small, closed = list[File](), 0, self._small, self._closed_folders
        while small and weight < most_weight:
            file = small.popleft()
            if closed and self._leg.target.parent_of(file.target) in closed:
                self._tally.total_bytes -= file.size
                continue
            files.append(file)
            weight += file.size + FILE_WEIGHT
        if not files:
            return None
        number, separator = next(self._leg.numbers), self._leg.target.paths.sep
        tag = self._leg.journal.tag(number)
        folders = {file.target[: file.target.rfind(separator) + 1] for file in files}
        self._leg.journal.write("batch", tag, list(folders))
        self._batches[number] = files
        return Batch(
            number, weight, [file[:3] for file in files], [file[3:] for file in files], tag
        )

    def _settle_batch(self, batch: Batch, outcome: Outcome) -> None:
        files, failed = self._batches.pop(batch.id), set()
        for at, failure in outcome.failures.items():
            if failure.reason is Reason.ATTRIBUTES_REFUSED:
                self._tally.record(failure)
            else:
                failed.add(at)
                self._fail(files[at], failure, last_try=False)
        if failed:
            files = [file for at, file in enumerate(files) if at not in failed]
        size = sum([file.size for file in files])
        self._leg.journal.note_done(files, batch.tag)
        self._tally.done_files += len(files)
        self._tally.done_bytes += size
        if self._leg.request.verify:
            self._unchecked.extend((file, False) for file in files)

    def _fail(self, file: File, failure: Failure, last_try: bool) -> None:
        if failure.reason in _WORTH_ANOTHER_TRY and not last_try:
            self._large.append(LargeFile(self._leg, file, last_try=True))
            return
        if not failure.ends_the_transfer:
            self._tally.total_bytes -= file.size
        if failure.reason is Reason.UNWRITABLE and failure.path == self._leg.target.parent_of(
            file.target
        ):
            self._closed_folders.add(failure.path)
        self._tally.record(failure)

    async def _copy_large(self, large: LargeFile) -> None:
        try:
            await large.copy()
        except TransferError as error:
            self._fail(large.file, error.failure, large.last_try)
            if error.failure.ends_the_transfer:
                return  # it stays active, for a last checkpoint
        self._active.remove(large)

    async def _check(self, files: dict[File, bool]) -> None:
        try:
            for file in await verify.differing(self._leg, list(files)):
                self._tally.done_files -= 1
                self._tally.done_bytes -= file.size
                self._tally.skipped_files -= files[file]
                if not files[file]:
                    await self._leg.target.remove(file.target)
                self._large.append(LargeFile(self._leg, file.unguarded(), last_try=True))
        finally:
            self._checks -= 1
