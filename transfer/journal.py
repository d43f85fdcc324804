"""What a transfer has done so far, so that the same request can go on from there.

JSON lines, only ever appended to. docs/transfers.md describes the format. A line that is lost
costs only work: none says that data is there before it is.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from transfer.helper.files import PARTIAL_SUFFIX
from transfer.piece import File
from transfer.spans import Spans

VERSION = 1


@dataclass(slots=True)
class Begun:
    """A large file on its way."""

    partial: str
    size: int
    stamp: int
    spans: Spans = field(default_factory=Spans)  # those that are safe on the target's disk
    whole: bool = False  # it was about to be renamed


class Journal:
    def __init__(self, token: str, keeps_times: bool, file: BinaryIO | None = None) -> None:
        """With no file, it only remembers."""
        self.token = token  # in the name of each partial file, so that we know our own
        self.file = file
        self.trouble: OSError | None = None
        self.into: bool | None = None  # whether the target was a folder before the first run
        self.begun: dict[str, Begun] = {}
        self.open_batches: dict[str, list[str]] = {}  # by tag, the folders where partials may be
        self._keeps_times = keeps_times
        self._finished: dict[int, int] = {}  # hashes, since there may be millions
        self._has_finished = False
        self._run = os.urandom(3).hex()

    @property
    def has_work(self) -> bool:
        return bool(self.into is not None or self.begun or self.open_batches or self._has_finished)

    def tag(self, number: int) -> str:
        """New for each attempt, since a writer from a lost connection may still be at work."""
        return f"{self.token}{self._run}{number:x}"

    def is_ours(self, name: str) -> bool:
        return name.endswith(PARTIAL_SUFFIX) and f".{self.token}" in name

    def was_finished(self, file: File) -> bool:
        """By an earlier run, from the source as it is now."""
        return self._finished.get(hash(file.target)) == hash((file.size, file.stamp))

    def replay(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
                verb, *words = json.loads(line)
                self._apply(verb, words)
                if verb == "done" and (words[1] or not self._keeps_times):
                    rows = words[2]
                    self._finished.update({hash(path): hash((n, stamp)) for path, n, stamp in rows})

    def note_into(self, into: bool) -> None:
        if self.into != into:
            self.write("into", into)
            if self.file and not into:  # or a power cut would make the rerun nest
                with contextlib.suppress(OSError):
                    os.fsync(self.file)

    def note_done(self, files: Sequence[File], tag: str = "") -> None:
        rows = [(file.target, file.size, file.stamp) for file in files]
        self.write("done", tag, self._keeps_times, rows)

    def write(self, verb: str, *words: Any) -> None:
        self._apply(verb, words)
        if self.file and not self.trouble:
            line = memoryview(json.dumps([verb, *words], separators=(",", ":")).encode() + b"\n")
            try:
                while line:
                    line = line[self.file.write(line) :]
            except OSError as error:
                self.trouble = error

    def _apply(self, verb: str, words: Sequence[Any]) -> None:
        match verb, words:
            case "into", [bool(into)]:
                self.into = into
            case "batch", [str(tag), list(folders)]:
                self.open_batches[tag] = list(map(str, folders))
            case "done", [str(tag), _, list(rows)]:
                self.open_batches.pop(tag, None)
                self._has_finished = self._has_finished or bool(rows)
                for row in rows if self.begun and not tag else ():
                    self.begun.pop(row[0], None)
            case "swept", []:
                self.open_batches.clear()
            case "begin", [str(target), str(partial), int(size), int(stamp)] if self.is_ours(
                partial
            ):
                self.begun[target] = Begun(partial, size, stamp)
                self._finished.pop(hash(target), None)
            case "ranges", [str(target), str(partial), list(spans)]:
                self._add_ranges(self.begun[target], partial, spans)
            case "whole", [str(target)]:
                self.begun[target].whole = True
            case "drop", [str(target)]:
                self.begun.pop(target, None)

    @staticmethod
    def _add_ranges(begun: Begun, partial: str, spans: list[Any]) -> None:
        for start, end in spans if begun.partial == partial else ():
            if type(start) is type(end) is int and 0 <= start < end <= begun.size:
                begun.spans.add(start, end)
