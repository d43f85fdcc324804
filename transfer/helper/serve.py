"""The helper's main loop. It is sent right behind files.py, and shares that module's names.

It frames its messages as SFTP does, so that one Session serves both. A body is raw data, then
JSON, then the length of the JSON: what there is to say about the data is known only after it.
"""

import itertools
import json
import os
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from transfer.helper.files import (
        READING,
        Data,
        Fault,
        Read,
        Row,
        Span,
        Write,
        digests,
        has_changed,
        look,
        read_files,
        reading_fault,
        scan,
        write_files,
        write_range,
    )

_HEADER = struct.Struct(">IBI")
_VERSION, _REPLY = 2, 201
_PAGE_ROWS = 2000
_VERDICT_BYTES = 256
_SET_PIPE_SIZE = 1031


def _send(data: "Data") -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(1, view) :]


def _trailer(answer: object, width: int = 0) -> bytes:
    # Not ASCII escapes: this way a name's bytes pass unchanged, whatever the locale.
    text = os.fsencode(json.dumps(answer, ensure_ascii=False, separators=(",", ":"))).ljust(width)
    return text + len(text).to_bytes(4, "big")


def _splice(descriptor: int, offset: int, count: int) -> "tuple[int, OSError | None]":
    """From the page cache into sshd's pipe with no copy. Returns how much is missing."""
    try:
        while count:
            try:
                sent = os.sendfile(1, descriptor, offset, count)
            except OSError:  # not every file system can
                data = os.pread(descriptor, count, offset)
                sent = len(data)
                _send(data)
            if not sent:
                break
            offset, count = offset + sent, count - sent
    except OSError as error:
        return count, error
    return count, None


class Helper:
    def __init__(self) -> None:
        self._id = 0
        self._data = memoryview(b"")
        self._scans: "dict[int, Iterator[Row]]" = {}

    def serve(self) -> None:
        source, buffer = sys.stdin.buffer, memoryview(b"")
        while True:
            header = source.read(_HEADER.size)
            if len(header) < _HEADER.size:
                return
            length, _, self._id = _HEADER.unpack(header)
            if length - 5 > len(buffer):
                buffer = memoryview(bytearray(length + 65536))
            body = buffer[: length - 5]
            if source.readinto(body) < len(body):  # type: ignore[union-attr]
                return
            end = len(body) - 4 - int.from_bytes(body[-4:], "big")
            verb, *arguments = json.loads(os.fsdecode(bytes(body[end:-4])))
            self._data = body[:end]
            getattr(self, "do_" + verb)(*arguments)

    def _reply(self, answer: object, blobs: "Sequence[Data]" = ()) -> None:
        trailer = _trailer(answer)
        header = _HEADER.pack(5 + sum(map(len, blobs)) + len(trailer), _REPLY, self._id)
        _send(b"".join([header, *blobs, trailer]))

    def do_enter(self, folder: str) -> None:
        os.chdir(folder)
        self._reply(None)

    def do_look(self, path: str) -> None:
        try:
            self._reply([look(path), None])
        except OSError as error:
            self._reply([None, reading_fault(error, path)])

    def do_scan(self, folder: str, cursor: int) -> None:
        """One page, as columns. A cursor of 0 starts the folder, and ends it in the answer."""
        rows = self._scans.pop(cursor) if cursor else scan(folder)
        try:
            page = list(itertools.islice(rows, _PAGE_ROWS))
        except OSError as error:
            return self._reply([[], 0, reading_fault(error, folder)])
        cursor = self._id if len(page) == _PAGE_ROWS else 0
        if cursor:
            self._scans[cursor] = rows
        return self._reply([list(zip(*page)), cursor, None])

    def do_read_files(self, reads: "list[Read]") -> None:
        blobs, faults = read_files(reads)
        self._reply([list(map(len, blobs)), list(faults.items())], blobs)

    def do_write_files(self, writes: "list[Write]", sizes: "list[int]", tag: str) -> None:
        ends = itertools.accumulate(sizes)
        blobs = [self._data[end - size : end] for end, size in zip(ends, sizes)]
        self._reply(list(write_files(writes, blobs, tag).items()))

    def do_read_range(self, read: "Read", offset: int, count: int) -> None:
        try:
            descriptor = os.open(read[0], READING)
        except OSError as error:
            return self._reply(reading_fault(error, read[0]))
        _send(_HEADER.pack(5 + count + _VERDICT_BYTES + 4, _REPLY, self._id))
        missing, trouble = _splice(descriptor, offset, count)
        fault: "Fault | None" = None
        if trouble:
            fault = "read-failed", "", os.strerror(trouble.errno or 0)
        elif missing or has_changed(descriptor, read[1], read[2]):
            fault = "changed", "", ""
        os.close(descriptor)
        return _send(bytes(missing) + _trailer(fault, _VERDICT_BYTES))

    def do_write_range(self, partial: str, offset: int) -> None:
        self._reply(write_range(partial, offset, self._data))

    def do_digests(self, spans: "list[Span]") -> None:
        self._reply(digests(spans))


def main(marker: bytes) -> None:
    import fcntl

    for pipe in (0, 1):
        try:  # noqa: SIM105 (contextlib is slow to import)
            fcntl.fcntl(pipe, _SET_PIPE_SIZE, 1 << 20)  # so that sshd and we seldom wait
        except OSError:
            pass
    sys.stdin.buffer.read(_HEADER.size)
    _send(marker + _HEADER.pack(5, _VERSION, 3))
    Helper().serve()
