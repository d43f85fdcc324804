"""The download pipeline: many reads of many pieces in flight on one SFTP session."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial as bind

from transfer import partial
from transfer.failure import Failure, Reason, TransferError, local_error
from transfer.piece import Outcome, Piece
from transfer.sftp import wire
from transfer.sftp.session import Session
from transfer.window import Window

# Well under the usual limit of 1,024 open files for the server's process.
MAX_OPEN_PIECES = 256
# Files under /proc claim to be empty and are read to their end, but not without end.
MAX_UNSIZED_BYTES = 64 << 20


class _Fetch:
    """One piece on its way."""

    __slots__ = (
        "descriptor",
        "failure",
        "grew",
        "handle",
        "piece",
        "received",
        "replies_due",
        "unasked",
    )

    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self.handle = b""
        self.descriptor: int | None = None
        self.unasked = [(piece.offset, piece.length or wire.SAFE_READ_BYTES)]
        self.replies_due = 0
        self.received = 0
        self.grew = False
        self.failure: Failure | None = None


class Fetcher:
    def __init__(
        self,
        session: Session,
        read_bytes: int,
        round_trip_s: float,
        on_outcome: Callable[[Outcome], None],
    ) -> None:
        self._session = session
        self._read_bytes = read_bytes
        self._on_outcome = on_outcome
        self._unopened: deque[Piece] = deque()
        self._open: set[_Fetch] = set()
        self._readable: deque[_Fetch] = deque()
        self._in_flight_bytes = 0
        self.window = Window(round_trip_s)
        self.unfinished_bytes = 0

    def add(self, pieces: Iterable[Piece]) -> None:
        self._unopened.extend(pieces)
        self._advance()

    def abandon(self) -> None:
        """Let go of every local file. The session must not be fed again."""
        for fetch in self._open:
            with contextlib.suppress(OSError):
                self._close_local(fetch)
            if fetch.piece.whole:
                partial.discard(fetch.piece.partial)
        self._open.clear()
        self._unopened.clear()
        self._readable.clear()

    def _advance(self) -> None:
        while self._unopened and len(self._open) < MAX_OPEN_PIECES:
            fetch = _Fetch(self._unopened.popleft())
            self._open.add(fetch)
            self._ask(fetch, wire.OPEN, wire.open_for_reading(fetch.piece.source), self._on_open)
        while self._readable and self._in_flight_bytes < self.window.size_bytes:
            fetch = self._readable[0]
            if fetch.unasked:
                self._ask_for_data(fetch)
            if not fetch.unasked:
                self._readable.popleft()

    def _ask_for_data(self, fetch: _Fetch) -> None:
        offset, length = fetch.unasked.pop()
        count = min(length, self._read_bytes)
        if count < length:
            fetch.unasked.append((offset + count, length - count))
        self._in_flight_bytes += count
        on_data = bind(self._on_data, offset, count)
        self._ask(fetch, wire.READ, fetch.handle + wire.span(offset, count), on_data)
        if not fetch.unasked:
            # Behind the last read and on the same handle, so it vouches for the bytes we got.
            self._ask(fetch, wire.FSTAT, fetch.handle, self._on_attributes)

    def _ask(
        self, fetch: _Fetch, kind: int, body: bytes, handler: Callable[[_Fetch, wire.Reply], None]
    ) -> None:
        fetch.replies_due += 1
        self._session.request(kind, body, bind(self._on_reply, fetch, handler))

    def _on_reply(
        self, fetch: _Fetch, handler: Callable[[_Fetch, wire.Reply], None], reply: wire.Reply
    ) -> None:
        fetch.replies_due -= 1
        try:
            handler(fetch, reply)
        except TransferError as error:
            fetch.failure = fetch.failure or error.failure
        except OSError as error:
            fetch.failure = fetch.failure or local_error(error, fetch.piece.target).failure
        if fetch.failure:
            fetch.unasked.clear()
        if not fetch.replies_due and not fetch.unasked:
            self._finish(fetch)
        self._advance()

    def _on_open(self, fetch: _Fetch, reply: wire.Reply) -> None:
        fetch.handle = wire.string(bytes(reply.expect(wire.HANDLE, fetch.piece.source).blob()))
        if fetch.piece.second_try:
            self._ask(fetch, wire.FSTAT, fetch.handle, self._on_present_size)
        else:
            self._readable.append(fetch)

    def _on_present_size(self, fetch: _Fetch, reply: wire.Reply) -> None:
        now = reply.expect(wire.ATTRS, fetch.piece.source).attributes()
        fetch.piece = fetch.piece._replace(size=now.size or 0, mtime=now.mtime)
        fetch.unasked = [(0, now.size or wire.SAFE_READ_BYTES)]
        self._readable.append(fetch)

    def _on_data(self, offset: int, count: int, fetch: _Fetch, reply: wire.Reply) -> None:
        self._in_flight_bytes -= count
        piece = fetch.piece
        if fetch.failure or (reply.is_eof and not piece.size):
            return
        if reply.is_eof:
            raise TransferError(Reason.CHANGED, piece.source)
        data = reply.expect(wire.DATA, piece.source).blob()
        if not 0 < len(data) <= count:
            raise TransferError(Reason.PROTOCOL, piece.source, f"{len(data)} bytes for {count}")
        partial.write_at(self._local(fetch), data, offset)
        fetch.received += len(data)
        self.unfinished_bytes += len(data)
        self.window.record(len(data), time.monotonic())
        missing = count - len(data) if piece.size else wire.SAFE_READ_BYTES
        if not piece.size and fetch.received > MAX_UNSIZED_BYTES:
            raise TransferError(Reason.SPECIAL_FILE, piece.source)
        if missing:
            if not fetch.unasked:
                self._readable.appendleft(fetch)
            fetch.unasked.append((offset + len(data), missing))

    def _on_attributes(self, fetch: _Fetch, reply: wire.Reply) -> None:
        piece = fetch.piece
        now = reply.expect(wire.ATTRS, piece.source).attributes()
        if (now.size or 0) > piece.size:
            if not piece.second_try:
                raise TransferError(Reason.GROWING, piece.source)
            fetch.grew = True
        elif (now.size or 0, now.mtime) != (piece.size, piece.mtime):
            raise TransferError(Reason.CHANGED, piece.source)

    def _local(self, fetch: _Fetch) -> int:
        if fetch.descriptor is None:
            piece = fetch.piece
            fetch.descriptor = (
                partial.create(piece.partial, piece.mode)
                if piece.whole
                else partial.reopen(piece.partial)
            )
        return fetch.descriptor

    def _close_local(self, fetch: _Fetch) -> None:
        descriptor, fetch.descriptor = fetch.descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _finish(self, fetch: _Fetch) -> None:
        piece = fetch.piece
        self._open.discard(fetch)
        self.unfinished_bytes -= fetch.received
        if fetch.handle:
            self._session.request(wire.CLOSE, fetch.handle, lambda reply: None)
        try:
            if not fetch.failure:
                self._local(fetch)  # an empty file has had no write to create it
            self._close_local(fetch)  # a network disk may report a failed write only here
            if fetch.grew and not fetch.failure:
                # Useful if it is a log, but half a checkpoint must not pass for a whole one.
                so_far = partial.so_far_name(piece.target)
                partial.publish(piece.partial, so_far, piece.mode)
                fetch.failure = Failure(Reason.GROWING, piece.source, so_far)
            elif piece.whole and not fetch.failure:
                partial.publish(piece.partial, piece.target, piece.mode)
        except OSError as error:
            fetch.failure = fetch.failure or local_error(error, piece.target).failure
        if piece.whole and fetch.failure:
            partial.discard(piece.partial)
        self._on_outcome(Outcome(piece.id, fetch.received, fetch.failure))
