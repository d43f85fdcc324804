"""The one queue that all connections draw from, and the account of what is done."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from transfer import partial
from transfer.failure import Failure, Reason, TransferError, local_error
from transfer.piece import Outcome, Piece
from transfer.sftp.wire import MAX_READ_BYTES, Attributes

# Small enough that connections finish together, and that Windows has little to zero-fill.
RANGE_BYTES = 16 * MAX_READ_BYTES
_ENDS_THE_TRANSFER = (Reason.DISK_FULL, Reason.CONNECTION_LOST)


@dataclass(slots=True, eq=False)
class _File:
    source: str
    target: str
    attributes: Attributes
    second_try: bool = False
    partial: str = ""
    handed_bytes: int = 0
    settled_bytes: int = 0
    pieces_out: int = 0
    failed: bool = False

    @property
    def size(self) -> int:
        return self.attributes.size or 0

    @property
    def mode(self) -> int:
        return (self.attributes.mode or 0) & 0o777


class Work:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._queued: deque[_File] = deque()
        self._returned: deque[Piece] = deque()
        self._out: dict[int, tuple[Piece, _File]] = {}
        self._partials: set[str] = set()
        self._piece_ids = itertools.count()
        self._run_token = os.urandom(4).hex()  # two runs on one target never share a partial
        self.total_files = self.done_files = self.total_bytes = self.done_bytes = 0
        self.failures: list[Failure] = []
        self.fatal: Failure | None = None

    @property
    def is_done(self) -> bool:
        return not self._queued and not self._out

    @property
    def queued_files(self) -> int:
        return len(self._queued)

    def add_file(self, source: str, target: str, attributes: Attributes) -> None:
        self.total_files += 1
        self._queue(_File(source, target, attributes))

    def _queue(self, file: _File) -> None:
        self._queued.append(file)
        self.total_bytes += file.size
        self._on_change()

    def record(self, failure: Failure) -> None:
        if failure.reason in _ENDS_THE_TRANSFER:
            self.fatal = self.fatal or failure
        else:
            self.failures.append(failure)
        self._on_change()

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """One bad file does not stop the rest."""
        try:
            yield
        except TransferError as error:
            self.record(error.failure)

    def take(self) -> Piece | None:
        if self._returned:
            return self._returned.popleft()
        while self._queued:
            file = self._queued[0]
            piece = None if file.failed else self._cut(file)
            if file.failed or file.handed_bytes >= file.size:
                self._queued.popleft()
            if piece:
                return piece
        return None

    def give_back(self, piece_id: int) -> None:
        """The connection that held this piece is gone."""
        piece, _ = self._out[piece_id]
        if piece.whole:
            partial.discard(piece.partial)
        self._returned.append(piece)

    def settle(self, outcome: Outcome) -> None:
        piece, file = self._out.pop(outcome.piece_id)
        file.pieces_out -= 1
        if outcome.failure:
            self._fail(file, outcome.failure)
        elif not file.failed:
            file.settled_bytes += piece.length
            self.done_bytes += outcome.received_bytes
            self.total_bytes += outcome.received_bytes - piece.length  # files under /proc
        if not file.pieces_out and (file.failed or file.settled_bytes == file.size):
            self._conclude(file, published=piece.whole)
        self._on_change()

    def discard_partials(self) -> None:
        """Call once no connection is writing any more."""
        while self._partials:
            partial.discard(self._partials.pop())

    def _cut(self, file: _File) -> Piece | None:
        piece_id, whole = next(self._piece_ids), file.size <= RANGE_BYTES or file.second_try
        if not file.partial:
            file.partial = partial.name_for(file.target, f"{self._run_token}{piece_id:x}")
            self._partials.add(file.partial)
            try:
                if not whole:
                    os.close(partial.create(file.partial, file.mode))
            except OSError as error:
                self._fail(file, local_error(error, file.target).failure)
                return None
        offset = file.handed_bytes
        length = file.size if whole else min(file.size - offset, RANGE_BYTES)
        piece = Piece(
            id=piece_id,
            source=file.source,
            target=file.target,
            partial=file.partial,
            offset=offset,
            length=length,
            size=file.size,
            mtime=file.attributes.mtime,
            mode=file.mode,
            whole=whole,
            second_try=file.second_try,
        )
        file.handed_bytes += length
        file.pieces_out += 1
        self._out[piece_id] = piece, file
        return piece

    def _conclude(self, file: _File, published: bool) -> None:
        try:
            if not file.failed and not published:
                partial.publish(file.partial, file.target, file.mode)
        except OSError as error:
            self._fail(file, local_error(error, file.target).failure)
        if file.failed:
            partial.discard(file.partial)
        else:
            self.done_files += 1
        self._partials.discard(file.partial)

    def _fail(self, file: _File, failure: Failure) -> None:
        if not file.failed:
            file.failed = True
            self.total_bytes -= file.size
            self.done_bytes -= file.settled_bytes
            if failure.reason is Reason.GROWING and not file.second_try:
                self._queue(_File(file.source, file.target, file.attributes, second_try=True))
            else:
                self.record(failure)
