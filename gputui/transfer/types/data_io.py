"""The interface between the copy pipeline and this machine's disk, the helper, or SFTP.

Every call ends in exactly one callback, at once or later, unless its connection is lost. Data that
is handed over is borrowed: whoever needs it after the call must copy it.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from gputui.transfer.types.failure import Failure, Failures

Data = bytes | memoryview
# A file to read: its path, and its size and fingerprint as listed. These are plain tuples, because
# they are sent to the helper as JSON and to workers in great numbers.
Read = tuple[str, int, int]
# A file to write: its path, its mode, the mtime to set, and the flags of fileops/files.py.
Write = tuple[str, int, int | None, int]
Stamp = tuple[str, int, int | None, int | None]  # path, fingerprint, mode and mtime to set
FileRange = tuple[str, int, int]  # path, offset, count

GotFiles = Callable[[Sequence[Data], Failures], None]
WroteFiles = Callable[[Sequence[int], Failures], None]  # gets the version ID of each file
GotRange = Callable[[Data | Failure], None]
Done = Callable[[Failure | None], None]


class DataIO(Protocol):
    """Reads and writes file data at one endpoint, with callbacks."""

    round_trips: int  # how many round trips one call takes
    saved_bytes: int  # how many bytes compression has kept off the link so far

    def read_files(self, reads: Sequence[Read], done: GotFiles) -> None: ...

    def write_files(
        self, writes: Sequence[Write], blobs: Sequence[Data], tag: str, done: WroteFiles
    ) -> None:
        """Writes each file as a partial file named with `tag`, and renames it when whole."""

    def read_range(self, read: Read, partial: str, offset: int, count: int, done: GotRange) -> None:
        """Reads part of a file.

        It may stay open until `release` is called with the same `partial`.
        """

    def write_range(self, partial: str, offset: int, data: Data, done: Done) -> None:
        """Writes part of a partial file.

        It never creates one, since a new file would have holes.
        """

    def release(self, partial: str, done: Done) -> None:
        """Closes whatever was kept open for the ranges of that partial file."""
