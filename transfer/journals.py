"""The folder of journals: one file for each unfinished request, locked while that runs."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from transfer.journal import VERSION, Journal
from transfer.request import Place, Request

# A run that ended with failures is remembered so long, so that its rerun does not nest.
_ENDED_KEPT_S = 30 * 86400
_TAIL_BYTES = 1 << 18


class Locked(Exception):
    """Another run of the same request has the journal."""


class LaterVersion(OSError):
    """It is left as it is."""


@dataclass(frozen=True, slots=True)
class Unfinished:
    request: Request
    done_bytes: int
    total_bytes: int
    stopped_at: float


def path_for(folder: Path, request: Request) -> Path:
    """Options do not count, nor does the slash that a shell's completion adds to a rerun."""

    def plain(place: Place, endings: str) -> tuple[str | None, str]:
        path = place.path.replace(os.sep, "/") if place.host is None else place.path
        return place.host, re.sub(f"(?<=.)({endings})+$", "", path)

    places = [plain(source, "/") for source in request.sources] + [plain(request.target, r"/\.?")]
    return folder / f"{hashlib.sha256(json.dumps(places).encode()).hexdigest()[:24]}.jsonl"


def fresh(request: Request, file: BinaryIO | None = None) -> Journal:
    return Journal(os.urandom(4).hex(), request.keeps_times, file)


def take(path: Path, request: Request) -> Journal:
    """Raises Locked or OSError."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    file = _open_locked(path, os.O_CREAT)
    try:
        journal, sound_bytes = _read(file, request)
        file.truncate(sound_bytes)  # a line that was cut off must not spoil the next
        file.seek(sound_bytes)
        journal.file = file
        if not sound_bytes:
            file.write(json.dumps({"version": VERSION, "token": journal.token}).encode() + b"\n")
        journal.write("request", dataclasses.asdict(request))
    except BaseException:
        file.close()
        raise
    return journal


def peek(path: Path, request: Request) -> Journal:
    """For a dry run, which writes nothing."""
    with contextlib.suppress(OSError), path.open("rb", 0) as file:
        return _read(file, request)[0]
    return fresh(request)


def release(path: Path, journal: Journal, keep: bool) -> None:
    if file := journal.file:
        journal.file = None
        if sys.platform == "win32":  # where an open file cannot be removed
            file.close()
        if not keep:
            with contextlib.suppress(OSError):
                path.unlink()
        file.close()


def unfinished(folder: Path) -> list[Unfinished]:
    found = []
    for path in folder.glob("*.jsonl"):
        with (
            contextlib.suppress(OSError, Locked, ValueError, TypeError, LookupError),
            _open_locked(path, 0) as file,
        ):
            found += _summary(file)
    return sorted(found, key=lambda each: -each.stopped_at)


def forget_old(folder: Path) -> None:
    for path in folder.glob("*.jsonl"):
        with contextlib.suppress(OSError, Locked):
            if time.time() - path.stat().st_mtime > _ENDED_KEPT_S:
                with _open_locked(path, 0) as file:
                    ended = _tail(file).endswith(b'["ended"]\n')
                if ended:
                    path.unlink()


def _open_locked(path: Path, flags: int) -> BinaryIO:
    flags |= os.O_RDWR | getattr(os, "O_BINARY", 0)
    file = open(os.open(path, flags, 0o600), "r+b", 0)  # noqa: SIM115 (the caller closes it)
    try:
        _lock(file)
        if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            raise Locked  # its last holder has just removed it
    except (BlockingIOError, PermissionError, FileNotFoundError, Locked):
        file.close()
        raise Locked from None
    except OSError:  # a file system without locks; partial files are never shared anyway
        pass
    return file


def _lock(file: BinaryIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        file.seek(1 << 30)  # a lock here bars reading too, so it lies past the data
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        file.seek(0)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _token(header: bytes) -> str | None:
    try:
        fields = json.loads(header)
        if fields["version"] > VERSION:
            raise LaterVersion(f"format version {fields['version']}")
        return fields["token"] if re.fullmatch("[0-9a-f]{8}", fields["token"]) else None
    except (ValueError, TypeError, LookupError, RecursionError):
        return None


def _read(file: BinaryIO, request: Request) -> tuple[Journal, int]:
    with open(file.fileno(), "rb", closefd=False) as lines:
        header = lines.readline(4096)
        if not (header.endswith(b"\n") and (token := _token(header))):
            return fresh(request), 0
        journal, sound_bytes = Journal(token, request.keeps_times), len(header)
        for line in lines:
            if line.endswith(b"\n"):
                journal.replay([line])
                sound_bytes += len(line)
    return journal, sound_bytes


def _tail(file: BinaryIO) -> bytes:
    file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
    return file.read()


def _summary(file: BinaryIO) -> list[Unfinished]:
    last: dict[bytes, bytes] = {}
    with open(file.fileno(), "rb", closefd=False) as lines:
        if not _token(lines.readline(4096)):
            return []
        for line in lines:
            if line.endswith(b"\n"):
                verb = line[2:16].partition(b'"')[0]
                last[verb] = last[b""] = line
    if last[b""] == last.get(b"ended") or not {b"into", b"batch", b"begin"} & last.keys():
        return []
    _, done_bytes, total_bytes = json.loads(last.get(b"progress", b'["progress",0,0]'))
    request = _request(json.loads(last[b"request"])[1])
    return [
        Unfinished(request, int(done_bytes), int(total_bytes), os.fstat(file.fileno()).st_mtime)
    ]


def _request(fields: dict[str, Any]) -> Request:
    def place(fields: dict[str, Any]) -> Place:
        return Place(fields["host"] and str(fields["host"]), str(fields["path"]))

    tuples = {name: tuple(map(str, fields[name])) for name in ("include", "exclude")}
    places = {"sources": tuple(map(place, fields["sources"])), "target": place(fields["target"])}
    whole: dict[str, Any] = fields | tuples | places
    return Request(**whole)
