"""The units of work that a connection is given."""

import stat
from typing import NamedTuple

from transfer.helper.files import GUARDED
from transfer.mover import Failures, Read, Write

# Anything larger is cut into ranges, and can be resumed in the middle.
SMALL_BYTES = 2 << 20
# What a file costs apart from its data, so that empty files too fill a window.
FILE_WEIGHT = 4096


class File(NamedTuple):
    """A Read and a Write, side by side."""

    source: str
    size: int
    stamp: int
    target: str
    mode: int
    mtime: int | None
    flags: int

    def unguarded(self) -> "File":
        """For when a read-only file at the target may well be our own copy of it."""
        return self if self.mode & stat.S_IWUSR else self._replace(flags=self.flags & ~GUARDED)


class Batch(NamedTuple):
    """Small files, whole. Whoever copies them also gives them their names."""

    id: int
    weight: int
    reads: list[Read]
    writes: list[Write]
    tag: str


class Range(NamedTuple):
    id: int
    weight: int  # its length
    read: Read
    partial: str
    offset: int


Piece = Batch | Range


class Outcome(NamedTuple):
    piece_id: int
    moved_bytes: int
    failures: Failures
