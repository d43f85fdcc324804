"""The main loop of the helper on a server. The rules in files.py apply.

Messages are framed as in SFTP, so that SftpSession serves both. A body is raw data, then JSON, then
the length of the JSON. The JSON comes last because it may report an error in reading the data.
"""

import _thread
import itertools
import json
import os
import select
import struct
import sys
import time

from gputui.transfer.fileops import compression, files, place
from gputui.transfer.fileops.refreshing import (
    block_digests,
    reuse_blocks,
    scan_briefly,
    stamp_files,
    stat_names,
)
from gputui.transfer.fileops.removing import boundaries, remove_entries
from gputui.transfer.fileops.replacing import check_replaceable
from gputui.transfer.fileops.sizing import SizeWalk, weigh
from gputui.transfer.fileops.system_zstd import SystemZstd
from gputui.transfer.fileops.writers import WriterCheck, activities, open_files
from gputui.transfer.fileops.writing import OpenPartials, StagedFiles, publish, sync, write_range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator, Sequence

    from gputui.transfer.fileops.compression import BlockSizes
    from gputui.transfer.fileops.files import Data, Fault, FaultOf, FileRange, Read, Row, Write
    from gputui.transfer.fileops.refreshing import BriefPage, Stamp

_HEADER = struct.Struct(">IBI")
_VERSION, _REPLY = 2, 201
_PAGE_ROWS = 2000
_FAULT_BYTES = 256
_SET_PIPE_SIZE = 1031
_BLOCKS_PER_REQUEST = 64


def _send(data: "Data") -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(1, view) :]


def _trailer(answer: object, width: int = 0) -> bytes:
    # Not ASCII escapes: this way a name's bytes pass unchanged, whatever the locale.
    text = os.fsencode(json.dumps(answer, ensure_ascii=False, separators=(",", ":"))).ljust(width)
    return text + len(text).to_bytes(4, "big")


def _splice(descriptor: int, offset: int, count: int) -> "tuple[int, OSError | None]":
    """Sends part of a file to sshd without copying it. Returns the bytes missing, and any error."""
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


def _is_promising(descriptor: int, offset: int, count: int) -> bool:
    """Samples a range without reading it all, so that one that will not shrink can be spliced."""
    try:
        return compression.is_promising(lambda at, n: os.pread(descriptor, n, offset + at), count)
    except OSError:  # the real read reports it
        return False


def _attempt(job: "Callable[[], object]", fault_of: "FaultOf", path: str) -> "list[object]":
    """Runs a job that can fail, and returns the answer to its request: [result, fault]."""
    try:
        return [job(), None]
    except OSError as error:
        return [None, fault_of(error, path)]
    except files.FaultError as error:
        return [None, error.args]


class Helper:
    """Answers requests from stdin on stdout. The request "x" is served by the method `do_x`."""

    def __init__(self) -> None:
        self._id = 0
        self._data = memoryview(b"")
        self._scans: "dict[int, Iterator[Row]]" = {}
        self._brief_scans: "dict[int, Iterator[BriefPage]]" = {}
        self._staged: "dict[str, StagedFiles]" = {}
        self._publishing: "dict[str, Generator[None, None, object]]" = {}
        self._size_walks: "dict[str, SizeWalk]" = {}
        self._partials = OpenPartials()
        self._compressor = compression.Compressor(compression.Codec())
        self._link_bytes_per_s: "float | None" = None
        self._began = 0.0
        self._replying = _thread.allocate_lock()
        self._hang_ups = select.poll()
        for pipe in (0, 1):
            self._hang_ups.register(pipe, 0)  # a hang-up or an error is always reported

    def serve(self) -> None:
        try:
            self._answer_requests()
        finally:
            for staged in self._staged.values():
                staged.discard()

    def _exit_if_abandoned(self) -> None:
        """Exits if the client has gone.

        Its requests stay in the pipe, and could undo a later copy.
        """
        if self._hang_ups.poll(0):
            sys.exit()

    def _answer_requests(self) -> None:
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
            kind, *arguments = json.loads(os.fsdecode(bytes(body[end:-4])))
            self._data = body[:end]
            self._exit_if_abandoned()
            with self._replying:
                getattr(self, "do_" + kind)(*arguments)

    def _reply(self, answer: object, blobs: "Sequence[Data]" = (), request_id: int = 0) -> None:
        trailer = _trailer(answer)
        length = 5 + sum(map(len, blobs)) + len(trailer)
        _send(b"".join([_HEADER.pack(length, _REPLY, request_id or self._id), *blobs, trailer]))

    def _reply_with(self, job: "Callable[[], object]", fault_of: "FaultOf", path: str) -> None:
        self._reply(_attempt(job, fault_of, path))

    def _piece_answer(self, answer: object, sizes: "BlockSizes" = ()) -> "list[object]":
        """Adds the sizes of the reply's blocks, and the time taken apart from compressing."""
        return [answer, sizes, round(time.perf_counter() - self._began, 6)]

    def _reply_with_piece(self, answer: object, blobs: "Sequence[Data]" = ()) -> None:
        whole_answer = self._piece_answer(answer)
        if self._link_bytes_per_s and compression.are_promising(blobs):
            blobs, whole_answer[1] = self._compressor.compress(blobs, self._link_bytes_per_s)
        self._reply(whole_answer, blobs)

    def do_piece(
        self, sizes: "BlockSizes", link_bytes_per_s: "float | None", kind: str, *arguments: object
    ) -> None:
        """Serves a request that moves file data, with the method `_piece_KIND`.

        `sizes` describes the request's data. With the link's rate, the reply may be compressed.
        """
        try:
            self._data = compression.decompress(self._compressor.codec, self._data, sizes)
        except ValueError as error:
            return self._reply(str(error))
        self._link_bytes_per_s, self._began = link_bytes_per_s, time.perf_counter()
        getattr(self, "_piece_" + kind)(*arguments)
        return None

    def do_enter(self, folder: str, umask: "int | None", may_use_zstd: bool) -> None:
        """The answer names the codec for both directions, or is None if there is none."""
        os.chdir(folder)
        if umask is not None:
            os.umask(umask)
        if may_use_zstd:
            try:  # noqa: SIM105 (contextlib is slow to import)
                self._compressor.codec = SystemZstd()
            except (ImportError, OSError, AttributeError):
                pass
        self._reply(self._compressor.codec.name if compression.IS_AVAILABLE else None)

    def do_stat(self, path: str) -> None:
        self._reply_with(lambda: files.stat_row(path), files.reading_fault, path)

    def do_birth(self, path: str) -> None:
        self._reply_with(lambda: files.birth(path), files.reading_fault, path)

    def do_place(self, pid: int) -> None:
        self._reply_with(lambda: place.describe(pid), files.reading_fault, "/proc")

    def do_leftovers(self, folder: str) -> None:
        self._reply_with(lambda: list(zip(*files.leftovers(folder))), files.reading_fault, folder)

    def do_size_folder(self, folder: str, seconds: float) -> None:
        """Goes on sizing a folder for so long, and sends what is new."""

        def step() -> object:
            walk = self._size_walks.pop(folder, None) or SizeWalk(folder)
            report = walk.step(seconds)
            if not report[-1]:
                self._size_walks[folder] = walk
            return report

        self._reply_with(step, files.reading_fault, folder)

    def do_weigh(self, folders: "list[str]", file_weight: int, enough: int) -> None:
        self._reply([weigh(folders, file_weight, enough), None])

    def do_open_files(self) -> None:
        self._reply([open_files(), None])

    def do_activities(self, paths: "list[str]") -> None:
        self._reply([activities(paths), None])

    def do_scan(self, folder: str, cursor: int) -> None:
        """Sends one page of a listing, as columns, and the cursor for the next page.

        A cursor of 0 in the request starts the folder, and in the answer it marks the end.
        """
        rows = self._scans.pop(cursor) if cursor else files.scan(folder)
        try:
            page = list(itertools.islice(rows, _PAGE_ROWS))
        except OSError as error:
            return self._reply([None, files.reading_fault(error, folder)])
        cursor = self._id if len(page) == _PAGE_ROWS else 0
        if cursor:
            self._scans[cursor] = rows
        return self._reply([[list(zip(*page)), cursor], None])

    def do_scan_briefly(self, folder: str, cursor: int) -> None:
        """Sends one page of a brief listing. The cursor is as in `do_scan`."""
        pages = self._brief_scans.pop(cursor) if cursor else scan_briefly(folder)

        def next_page() -> object:
            keys, size, others, is_last = next(pages)
            if not is_last:
                self._brief_scans[self._id] = pages
            return keys, size, list(zip(*others)), 0 if is_last else self._id

        self._reply_with(next_page, files.reading_fault, folder)

    def do_stat_names(self, folder: str, names: "list[str]") -> None:
        self._reply([list(zip(*stat_names(folder, names))), None])

    def do_block_digests(self, file_range: "FileRange", block_bytes: int) -> None:
        self._reply([block_digests(file_range, block_bytes), None])

    def do_reuse_blocks(
        self, old_range: "FileRange", block_bytes: int, digests: "list[str]", partial: str
    ) -> None:
        def reuse() -> object:
            return reuse_blocks(old_range, block_bytes, digests, partial, self._exit_if_abandoned)

        self._reply_with(reuse, files.writing_fault, partial)

    def do_stamp_files(self, stamps: "list[Stamp]") -> None:
        self._reply([stamp_files(stamps, self._exit_if_abandoned), None])

    def _piece_read_files(self, reads: "list[Read]") -> None:
        blobs, faults = files.read_files(reads)
        self._reply_with_piece([list(map(len, blobs)), list(faults.items())], blobs)

    def _piece_stage_files(self, writes: "list[Write]", sizes: "list[int]", tag: str) -> None:
        ends = itertools.accumulate(sizes)
        blobs = [self._data[end - size : end] for end, size in zip(ends, sizes)]
        self._staged[tag] = StagedFiles(writes, blobs, tag)
        self._reply_with_piece(None)

    def do_publish_files(self, tag: str) -> None:
        answer = self._staged[tag].publish(self._exit_if_abandoned)
        del self._staged[tag]
        self._reply(answer)

    def _piece_read_range(self, read: "Read", offset: int, count: int) -> None:
        path, size, fingerprint = read
        try:
            descriptor = os.open(path, files.READING)
        except OSError as error:
            return self._reply_with_piece(files.reading_fault(error, path))
        if self._link_bytes_per_s and _is_promising(descriptor, offset, count):
            os.close(descriptor)
            data, read_fault = files.read_range(read, offset, count)
            return self._reply_with_piece(read_fault, [data])
        _send(_HEADER.pack(5 + count + _FAULT_BYTES + 4, _REPLY, self._id))
        missing, read_error = _splice(descriptor, offset, count)
        fault: "Fault | None" = None
        if read_error:
            fault = "read-failed", "", os.strerror(read_error.errno or 0)
        elif missing or files.has_changed(descriptor, size, fingerprint):
            fault = "changed", "", ""
        os.close(descriptor)
        return _send(bytes(missing) + _trailer(self._piece_answer(fault), _FAULT_BYTES))

    def _piece_write_range(self, partial: str, offset: int) -> None:
        self._reply_with_piece(write_range(partial, offset, self._data))

    def do_hold(self, partial: str, mode: "int | None") -> None:
        blamed = (os.path.dirname(partial) or ".") if mode else partial
        self._reply_with(lambda: self._partials.hold(partial, mode), files.writing_fault, blamed)

    def do_release(self, partial: str) -> None:
        self._reply_with(lambda: self._partials.release(partial), files.writing_fault, partial)

    def do_sync(self, partial: str) -> None:
        """Syncs on a thread, so that data goes on arriving in the meantime."""

        def run(request_id: int) -> None:
            answer = _attempt(lambda: sync(partial), files.writing_fault, partial)
            with self._replying:
                self._reply(answer, request_id=request_id)

        _thread.start_new_thread(run, (self._id,))

    def do_boundaries(self, folder: str, names: "list[str]") -> None:
        self._reply_with(lambda: boundaries(folder, names), files.reading_fault, folder)

    def do_remove_entries(self, folder: str, entries: "list[Row]", unlock: bool) -> None:
        self._reply_with(
            lambda: remove_entries(folder, entries, unlock), files.writing_fault, folder
        )

    def do_check_replaceable(self, path: str) -> None:
        self._reply_with(lambda: check_replaceable(path, WriterCheck()), files.writing_fault, path)

    def do_publish(self, partial: str, write: "Write") -> None:
        """Publishes a large file.

        A write in place takes several requests: all but the last get None.
        """
        steps = self._publishing.pop(partial, None) or publish(partial, write)

        def go_on() -> object:
            try:
                for _ in range(_BLOCKS_PER_REQUEST):
                    self._exit_if_abandoned()
                    next(steps)
            except StopIteration as stop:
                return stop.value
            self._publishing[partial] = steps
            return None

        self._reply_with(go_on, files.writing_fault, write[0])

    def do_digests(self, ranges: "list[FileRange]") -> None:
        self._reply([files.digests(ranges), None])


def main(marker: bytes, kind: "type[Helper]" = Helper) -> None:
    """Prints the marker that ends any output of a login script, and serves until stdin closes."""
    import fcntl

    for pipe in (0, 1):
        try:  # noqa: SIM105 (contextlib is slow to import)
            fcntl.fcntl(pipe, _SET_PIPE_SIZE, 1 << 20)  # so that sshd and we seldom wait
        except OSError:
            pass
    sys.stdin.buffer.read(_HEADER.size)
    _send(marker + _HEADER.pack(5, _VERSION, 3))
    kind().serve()
