"""What the child that reads the runs' files on one disk does. It may never return."""

import contextlib
import os
import stat
import struct
import time
from typing import Dict, Iterator, List, Optional, Set, Tuple

from . import event_file
from .earlier_lines import LINE_BYTES, before_the_bar, epoch_zero_line, last_epoch_line
from .files import O_PATH, Files, Json
from .output_limit import (
    FIRST_BYTES,
    LEAST_BYTES,
    MOST_BYTES,
    as_bytes,
    as_text,
    bytes_written,
    end_within,
)

MOVED = "moved"  # in an answer: the descriptor leads elsewhere now, so the search must be repeated
# How far back the line that names the epoch is looked for. Keras may print megabytes after it.
EPOCH_BYTES, KERAS_EPOCH_BYTES = 256 << 10, 64 << 20
_EARLIER_BYTES = 3000  # of JSON, for each piece of earlier text that only the first read has
_CHECK_BYTES = 64
_CLOCK_SLACK_S = 0.03  # a process's start and a file's times each move in ticks
_MAX_REMEMBERED = 1024

_Writer = Tuple[Json, os.stat_result]  # a location, and the file that it leads to


@contextlib.contextmanager
def _opened(path: bytes, expected: os.stat_result) -> Iterator[int]:
    """Opens the file only if it is still the plain file that was seen. O_PATH opens nothing."""
    handle = os.open(path, O_PATH)
    try:
        if not os.path.samestat(os.fstat(handle), expected):
            raise FileNotFoundError(path)
        descriptor = os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK)
    finally:
        os.close(handle)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _created_at(descriptor: int) -> Optional[float]:
    """When the file was made, where its file system and the C library tell."""
    at_empty_path, statx_btime = 0x1000, 0x800
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        answer = ctypes.create_string_buffer(256)
        failed = ctypes.CDLL(None).statx(descriptor, b"", at_empty_path, statx_btime, answer)
        mask, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer.raw)
        if not failed and mask & statx_btime:
            return float(seconds + nanoseconds / 1e9)
    return None


class _Log:
    """One file, for as long as the same runs write to it."""

    def __init__(self, runs: Set[str], size: int = 0, last_bytes: bytes = b"") -> None:
        self.runs = runs
        self.output: Json = {}
        self.is_binary = False
        self._seen: Tuple[int, ...] = ()
        self._checked_at = 0.0
        self._start: Optional[int] = None  # what lies before it is not this run's
        self._is_doubtful = False
        self._size, self._last_bytes = size, last_bytes
        self._epoch_line: Optional[bytes] = None
        self._searched_to: Optional[int] = None

    def handed_to(self, runs: Set[str]) -> "_Log":
        return self if runs == self.runs else _Log(runs, self._size, self._last_bytes)

    def update(self, location: Json, facts: os.stat_result) -> None:
        now, seen = time.time(), (facts.st_size, facts.st_mtime_ns, location["max_bytes"])
        if seen != self._seen:
            # A file server's clock may differ from this host's.
            written_at = min(max(facts.st_mtime, self._checked_at), now)
            if self._seen[:2] == seen[:2]:
                written_at = self.output["written_at"]
            window = min(max(facts.st_size - self._size + LINE_BYTES, LEAST_BYTES), MOST_BYTES)
            window = window if self.output else FIRST_BYTES
            read = self._steps if location["kind"] == "tensorboard" else self._text
            with _opened(as_bytes(location["open"]), facts) as descriptor:
                content = read(descriptor, location, facts, window)
            self.output = dict(
                content, inode=facts.st_ino, size_bytes=self._size, written_at=written_at
            )
        self._seen, self._checked_at = seen, now

    def _steps(self, descriptor: int, location: Json, facts: os.stat_result, window: int) -> Json:
        self._size = facts.st_size
        data = os.pread(descriptor, window, max(self._size - window, 0))
        steps = event_file.steps_in(data) or self.output.get("steps", [])
        return {"steps": steps[-max(location["max_bytes"] // event_file.STEP_JSON_BYTES, 1) :]}

    def _text(self, descriptor: int, location: Json, facts: os.stat_result, window: int) -> Json:
        size, start = facts.st_size, self._own_start(descriptor, location, facts)
        first = min(max(size - window, start, self._searched_to or 0), size)
        check_first = max(min(first, size - _CHECK_BYTES), 0)
        data = os.pread(descriptor, size - check_first, check_first)
        self._size, self._last_bytes = check_first + len(data), data[-_CHECK_BYTES:]
        # A file that was emptied under its writer begins with a hole.
        data = data[first - check_first :].lstrip(b"\0")
        self.is_binary = location["kind"] == "log" and b"\0" in data
        line_bytes = min(location["max_bytes"] // 4, LINE_BYTES * 2)
        earlier_bytes = 0 if self.output else min(location["max_bytes"] // 8, _EARLIER_BYTES)
        data = end_within(data, location["max_bytes"] - line_bytes - 2 * earlier_bytes)
        self._find_epoch(descriptor, start, self._size - len(data), b"/step" in data[-1024:])
        line = self._epoch_line
        earlier = _earlier_text(descriptor, start, self._size, data) if earlier_bytes else {}
        return {
            **{key: as_text(end_within(text, earlier_bytes - 24)) for key, text in earlier.items()},
            "text": as_text(data),
            "epoch_line": as_text(line) if line and end_within(line, line_bytes) == line else None,
            "may_hold_earlier_text": self._is_doubtful,
        }

    def _own_start(self, descriptor: int, location: Json, facts: os.stat_result) -> int:
        known = self._last_bytes
        was_emptied = os.pread(descriptor, len(known), self._size - len(known)) != known
        if self._start is None and known and not was_emptied:
            self._start = facts.st_size  # another run has been writing to it
        elif self._start is None:
            self._start, self._is_doubtful = _start_by_age(descriptor, location, facts)
        elif was_emptied:
            self._start, self._is_doubtful = 0, False
            self._epoch_line = self._searched_to = None
        return self._start

    def _find_epoch(self, descriptor: int, start: int, end: int, is_keras: bool) -> None:
        """Looks before `end`, as far back as the last search went forward."""
        reach = KERAS_EPOCH_BYTES if is_keras and self._searched_to is None else EPOCH_BYTES
        start = self._searched_to or start
        known = self._epoch_line if end - start <= reach else None
        self._epoch_line = last_epoch_line(descriptor, max(start, end - reach), end) or known
        self._searched_to = end


def _earlier_text(descriptor: int, start: int, size: int, data: bytes) -> Dict[str, bytes]:
    """The fields that only the first read has. `data` is the end of the log, which it sends."""
    found = {"epoch_zero_line": epoch_zero_line(os.pread(descriptor, EPOCH_BYTES, start))}
    if b"%|" in data[:LINE_BYTES]:
        found["text_before_bar"] = before_the_bar(descriptor, start, size - len(data))
    return {key: text for key, text in found.items() if text}


def _start_by_age(descriptor: int, location: Json, facts: os.stat_result) -> Tuple[int, bool]:
    """The offset before which nothing is this run's, and whether later text may not be either."""
    started_at = location["started_at"] - _CLOCK_SLACK_S
    if facts.st_mtime < started_at or not facts.st_size:
        return facts.st_size, False
    if (_created_at(descriptor) or 0.0) >= started_at:
        return 0, False
    # The file is older than the run, which cannot have added more to it than it has written.
    written = bytes_written(Files(), location["pids"])
    start = 0 if written is None else max(facts.st_size - written, 0)
    return start, bool(start) or location["appends"]


class LogReader:
    """Answers a list of locations with their outputs, by the locations' keys."""

    def __init__(self) -> None:
        self._logs: Dict[Tuple[int, int], _Log] = {}  # by device and inode

    def __call__(self, locations: List[Json]) -> Dict[str, Json]:
        outputs: Dict[str, Json] = {}
        plain: Dict[Tuple[int, int], List[_Writer]] = {}
        for location in locations:
            path = as_bytes(location["open"])
            try:
                if location["target"] and as_text(os.readlink(path)) != location["target"]:
                    raise FileNotFoundError(path)
                facts = os.stat(path)
            except OSError as error:
                outputs[location["key"]] = _failure(location, error)
                continue
            if stat.S_ISREG(facts.st_mode):
                plain.setdefault((facts.st_dev, facts.st_ino), []).append((location, facts))
            else:
                outputs[location["key"]] = {"why_unreadable": "pipe"}
        for identity, writers in plain.items():
            outputs.update(self._read(identity, writers))
        for identity in list(self._logs)[:-_MAX_REMEMBERED]:
            if identity not in plain:
                del self._logs[identity]
        return outputs

    def _read(self, identity: Tuple[int, int], writers: List[_Writer]) -> Dict[str, Json]:
        runs = {location["run"] for location, _ in writers}
        log = self._logs[identity] = (self._logs.get(identity) or _Log(runs)).handed_to(runs)
        location, facts = writers[0]
        try:
            log.update(location, facts)
            output = log.output
        except OSError as error:
            output = _failure(location, error)
        if len(runs) > 1:
            output = {"why_unreadable": "shared", "inode": facts.st_ino}
        return {location["key"]: {} if log.is_binary else output for location, _ in writers}


def _failure(location: Json, error: OSError) -> Json:
    if not isinstance(error, (FileNotFoundError, ProcessLookupError)):
        return {"why_unreadable": "unreadable"}
    # A file that is found by its name may not have been made yet.
    return {MOVED: True} if location["target"] else {}
