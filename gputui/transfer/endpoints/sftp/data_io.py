"""Moves data to and from a server over plain SFTP, with hundreds of files in flight."""

from collections.abc import Callable, Sequence
from functools import partial as bind
from typing import Any

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.endpoints.sftp.handles import HandleLimiter
from gputui.transfer.endpoints.sftp.jobs import JobRunner, Requests, Steps
from gputui.transfer.endpoints.sftp.publisher import SftpPublisher
from gputui.transfer.endpoints.sftp.reader import SftpReader
from gputui.transfer.endpoints.sftp.trials import Reopening
from gputui.transfer.endpoints.sftp.writer import SftpWriter
from gputui.transfer.types.data_io import Data, Done, GotFiles, GotRange, Read, Write, WroteFiles
from gputui.transfer.types.entry import PublishResult
from gputui.transfer.types.failure import Failure, FailureReason, Failures

OnHandle = Callable[[bytes | Failure], None]


class SftpIO:
    """The DataIO of plain SFTP.

    A large file is opened once, and stays open until it is released.
    """

    round_trips = 3
    saved_bytes = 0

    def __init__(self, session: SftpSession, host: str, features: wire.ServerFeatures) -> None:
        self.handles = HandleLimiter(session, features.max_open_files)
        self.jobs = JobRunner(self.handles)
        self.reader = SftpReader(self.handles, host, features)
        self.writer = SftpWriter(host, features)
        self.publisher = SftpPublisher(host, features, self.handles)
        self.reopening = Reopening.WORKS
        self._host = host
        # For each partial file, its handle or, while it is being opened, the callbacks that wait
        # for it.
        self._open: dict[str, bytes | list[OnHandle]] = {}

    def read_files(self, reads: Sequence[Read], done: GotFiles) -> None:
        def finish(results: list[Data | Failure]) -> None:
            blobs = [b"" if isinstance(each, Failure) else each for each in results]
            done(blobs, _failures(results))

        self.jobs.run_all([self.reader.read_whole(read) for read in reads], finish)

    def write_files(
        self, writes: Sequence[Write], blobs: Sequence[Data], tag: str, done: WroteFiles
    ) -> None:
        def finish(results: list[PublishResult | Failure]) -> None:
            failures, version_ids = _failures(results), []
            for index, each in enumerate(results):
                version_ids.append(0 if isinstance(each, Failure) else each.version_id)
                if isinstance(each, PublishResult) and not each.has_attributes:
                    path, *_ = writes[index]
                    refusal = Failure(FailureReason.ATTRIBUTES_REFUSED, path, host=self._host)
                    failures[index] = refusal
            done(version_ids, failures)

        jobs = [
            self.publisher.write_file(write, bytes(blobs[index]), f"{tag}-{index:x}")
            for index, write in enumerate(writes)
        ]
        self.jobs.run_all(jobs, finish)

    def read_range(self, read: Read, partial: str, offset: int, count: int, done: GotRange) -> None:
        path, _, _ = read
        job = bind(self.reader.read_open, read=read, offset=offset, count=count)
        self._use(partial, self.reader.open(path), job, done)

    def write_range(self, partial: str, offset: int, data: Data, done: Done) -> None:
        kept = bytes(data)
        self._write(partial, lambda handle: self.writer.writes(handle, offset, kept), done)

    def hold(self, partial: str, mode: int | None, done: Done) -> None:
        """Opens a partial file until `release`. With a mode, the file is created."""
        opening = self.writer.open(partial) if mode is None else self.writer.create(partial, mode)
        self._use(partial, opening, lambda handle: self.writer.send([], partial), done)

    def sync(self, partial: str, done: Done) -> None:
        self._write(partial, self.writer.syncs, done)

    def release(self, partial: str, done: Done) -> None:
        if isinstance(handle := self._open.get(partial), list):
            handle.append(lambda opened: self.release(partial, done))
        elif handle is None:
            done(None)
        else:
            del self._open[partial]
            self.jobs.run(self.writer.send([(wire.CLOSE, handle)], partial), done)

    def _write(self, partial: str, requests: Callable[[bytes], Requests], done: Done) -> None:
        if not (self.reopening is Reopening.WORKS or partial in self._open):
            return done(Failure(FailureReason.HANDLE_LOST, partial, host=self._host))

        def job(handle: bytes) -> Steps[None]:
            return self.writer.send(requests(handle), partial)

        return self._use(partial, self.writer.open(partial), job, done)

    def _use(
        self,
        partial: str,
        opening: Steps[bytes],
        job: Callable[[bytes], Steps[Any]],
        done: Callable[[Any], None],
    ) -> None:
        """Runs `job` on the handle that is kept for `partial`.

        If there is none, `opening` runs first.
        """

        def go_on(handle: bytes | Failure) -> None:
            if isinstance(handle, Failure):
                done(handle)
            else:
                self.jobs.run(job(handle), done)

        def opened(handle: bytes | Failure) -> None:
            if isinstance(handle, bytes):
                self.handles.keep(handle)
                self._open[partial] = handle
            else:
                del self._open[partial]
            for waiter in waiters:
                waiter(handle)

        if isinstance(known := self._open.get(partial), bytes):
            go_on(known)
        elif known:
            known.append(go_on)
        else:
            waiters: list[OnHandle] = [go_on]
            self._open[partial] = waiters
            self.jobs.run(opening, opened)


def _failures(results: Sequence[object]) -> Failures:
    return {index: each for index, each in enumerate(results) if isinstance(each, Failure)}
