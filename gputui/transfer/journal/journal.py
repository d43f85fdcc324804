"""What a transfer has done so far, so that the same request can go on from there.

A journal is JSON lines, and is only appended to. A lost line costs only repeated work, and no line
is trusted until the files confirm it. The first word of each line is part of the stored format, so
it must not change.
"""

import contextlib
import json
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from gputui.transfer.fileops.files import PARTIAL_SUFFIX
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.range_set import RangeSet
from gputui.transfer.types.work_item import File

VERSION = 2
_WITNESSES = 16


@dataclass(slots=True)
class PartialFile:
    """What the journal knows of a large file that is being copied."""

    partial: str
    size: int
    fingerprint: int
    source: str | None = None  # format 1 did not record it
    # The ranges synced to the target's disk.
    ranges: RangeSet = field(default_factory=RangeSet)
    whole: bool = False  # it was about to take its target's place
    # The partial file's own fingerprint, if its run stopped cleanly.
    last_fingerprint: int | None = None


class FinishedFile(NamedTuple):
    """A copied file, with the version IDs that source and target had at that time."""

    target: str
    size: int
    source_version_id: int
    target_version_id: int | None = None  # format 1 did not record it


class Journal:
    """The state of a request. `write` changes it and appends the same change to the file."""

    def __init__(self, token: str | None = None, file: BinaryIO | None = None) -> None:
        """Without a file, the state is kept in memory only."""
        # The name of each partial file holds the token, so that we know our own.
        self.token = token or os.urandom(4).hex()
        self.run_token = self.token + os.urandom(3).hex()
        self.file = file
        self.lock = contextlib.ExitStack()  # closing it lets another run take the journal
        self.write_error: OSError | None = None
        self.is_resumed = False
        self.has_followed_links = False  # true for format 1, whose runs followed all links
        self.into: bool | None = None  # whether the target was a folder before the first run
        # If it was not, the first run made the folder. Its birth time and a few of the files copied
        # into it (the witnesses) tell whether the folder there is still that one.
        self.birth: int | None = None
        self.witnesses: deque[FinishedFile] = deque(maxlen=_WITNESSES)
        self.has_filled = False  # whether any data is known to have reached that folder
        self.partial_files: dict[str, PartialFile] = {}
        self.open_batches: dict[str, list[str]] = {}  # by tag, the folders where partials may be
        # Only hashes, since there may be millions of files.
        self._finished: dict[int, int] = {}
        self._has_finished = False

    @property
    def has_work(self) -> bool:
        return bool(
            self.into is not None or self.partial_files or self.open_batches or self._has_finished
        )

    @property
    def lacking_witnesses(self) -> int:
        return _WITNESSES - len(self.witnesses)

    def tag(self, number: int) -> str:
        """Returns the tag for a partial file's name.

        Each attempt gets a new one, since a writer from a lost connection may still be at work.
        """
        return f"{self.run_token}{number:x}"

    def is_ours(self, name: str) -> bool:
        """Whether this is the name of a partial file made by any run of this journal."""
        return name.endswith(PARTIAL_SUFFIX) and f".{self.token}" in name

    def is_as_left(self, file: File, target: Entry) -> bool | None:
        """Whether source and target are as an earlier run left them.

        None if no run finished the file.
        """
        if (recorded := self._finished.get(hash(file.target))) is None:
            return None
        return recorded == hash((file.size, file.version_id, target.version_id))

    def replay(self, line: bytes) -> None:
        """Applies a line that an earlier run wrote. A damaged line is ignored."""
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            kind, *args = json.loads(line)
            if kind == "request" and "links" not in args[0]:
                self.has_followed_links = True
            if kind == "done":  # format 1
                kind, args = "arrived", [args[0], args[2]]
            self._apply(kind, args)
            if kind == "arrived":
                self._finished.update({hash(path): hash(tuple(rest)) for path, *rest in args[1]})

    def note_into(self, into: bool) -> None:
        """Records whether the sources go into the target, or the one source becomes the target."""
        self.write("into", into)
        # If a power cut lost this line, the rerun would nest the copy.
        if self.file and not into:
            with contextlib.suppress(OSError):
                os.fsync(self.file)

    def note_arrived(self, files: Sequence[File], version_ids: Sequence[int], tag: str) -> None:
        """Records finished files. `tag` is that of their batch, or empty for a large file."""
        rows = [
            (file.target, file.size, file.version_id, version_id)
            for file, version_id in zip(files, version_ids, strict=True)
        ]
        self.write("arrived", tag, rows)

    def note_present(self, file: File, target_version_id: int) -> None:
        """Adds a file that needed no copying to the witnesses."""
        if self.lacking_witnesses:
            self._add_witnesses([(file.target, file.size, file.version_id, target_version_id)])

    def write(self, kind: str, *args: Any) -> None:
        """Applies one line and appends it.

        After a write error, the journal goes on in memory only.
        """
        self._apply(kind, args)
        if self.file and not self.write_error:
            line = memoryview(json.dumps([kind, *args], separators=(",", ":")).encode() + b"\n")
            try:
                while line:
                    line = line[self.file.write(line) :]
            except OSError as error:
                self.write_error = error

    def _apply(self, kind: str, args: Sequence[Any]) -> None:
        match kind, args:
            case "into", [bool() | None as into]:
                self.into, self.birth, self.has_filled = into, None, False
                self.witnesses.clear()
            case "folder", [int(birth)]:
                self.birth = birth
            case "expired", []:
                self._finished.clear()
                self._has_finished = False
            case "batch", [str(tag), list(folders)]:
                self.open_batches[tag] = list(map(str, folders))
            case "arrived", [str(tag), list(rows)]:
                self.open_batches.pop(tag, None)
                self._has_finished = self._has_finished or bool(rows)
                self._add_witnesses(rows[: max(_WITNESSES - len(self.witnesses), 1)])
                for row in rows if self.partial_files and not tag else ():
                    self.partial_files.pop(row[0], None)
            case "swept", []:
                self.open_batches.clear()
            case _, [str(target), *rest]:
                self._apply_to_large(kind, target, rest)

    def _apply_to_large(self, kind: str, target: str, args: Sequence[Any]) -> None:
        match kind, args:
            case "begin", [str(partial), int(size), int(fingerprint), *source] if self.is_ours(
                partial
            ):
                self.partial_files[target] = PartialFile(partial, size, fingerprint, *source[:1])
                self._finished.pop(hash(target), None)
            case "ranges", [str(partial), list(ranges)]:
                self.has_filled, record = True, self.partial_files[target]
                for start, end in ranges if record.partial == partial else ():
                    if type(start) is type(end) is int and 0 <= start < end <= record.size:
                        record.ranges.add(start, end)
            case "left", [int() | None as fingerprint]:
                self.partial_files[target].last_fingerprint = fingerprint
            case "whole", []:
                self.partial_files[target].whole = True
            case "drop", []:
                self.partial_files.pop(target, None)

    def _add_witnesses(self, rows: Sequence[Any]) -> None:
        for target, size, *version_ids in rows:
            if size > 0:  # an empty file proves nothing
                self.witnesses.append(FinishedFile(str(target), size, *version_ids))
                self.has_filled = True
