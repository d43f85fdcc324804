"""Moves data to and from a server over plain SFTP, with hundreds of files in flight."""

from collections.abc import Callable, Sequence

from transfer.failure import Failure
from transfer.helper import files
from transfer.mover import Data, Done, Failures, GotFiles, GotRange, Read, Write
from transfer.sftp import wire
from transfer.sftp.jobs import Jobs
from transfer.sftp.reading import Reading
from transfer.sftp.session import Session
from transfer.sftp.writing import Writing


class SftpMover:
    round_trips = 3

    def __init__(self, session: Session, host: str, abilities: wire.Abilities) -> None:
        self.jobs = Jobs(session, abilities.open_files)
        self.reading = Reading(session, host, abilities)
        self.writing = Writing(session, host, abilities)

    def read_files(self, reads: Sequence[Read], done: GotFiles) -> None:
        def finish(results: list[Data | Failure]) -> None:
            blobs = [b"" if isinstance(each, Failure) else each for each in results]
            done(blobs, _failures(results))

        self.jobs.run_all([self.reading.read(read, 0, None) for read in reads], finish)

    def write_files(
        self,
        writes: Sequence[Write],
        blobs: Sequence[Data],
        tag: str,
        done: Callable[[Failures], None],
    ) -> None:
        jobs = [
            self.writing.write_file(write, bytes(blobs[at]), f".{tag}-{at:x}{files.PARTIAL_SUFFIX}")
            for at, write in enumerate(writes)
        ]
        self.jobs.run_all(jobs, lambda results: done(_failures(results)))

    def read_range(self, read: Read, offset: int, count: int, done: GotRange) -> None:
        self.jobs.run(self.reading.read(read, offset, count), done)

    def write_range(self, partial: str, offset: int, data: Data, done: Done) -> None:
        self.jobs.run(self.writing.write_range(partial, offset, bytes(data)), done)


def _failures(results: Sequence[object]) -> Failures:
    return {at: each for at, each in enumerate(results) if isinstance(each, Failure)}
