"""The folder of journals: one file for each unfinished request, locked while that runs."""

import contextlib
import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from gputui.file_lock import Locked, file_lock
from gputui.transfer.journal.journal import VERSION, Journal
from gputui.transfer.types.request import LinkMode, Location, Request

_EXPIRY_S = 30 * 86400
_COPIES_KEPT_S = 400 * 86400
_MAX_HEADER_BYTES = 4096
_ENDED = b'["ended"]\n'
_BINARY = getattr(os, "O_BINARY", 0)


class LaterVersion(OSError):
    """The journal was written by a later release, and is left as it is."""


@dataclass(frozen=True, slots=True)
class Unfinished:
    """A transfer that has stopped and can be resumed."""

    request: Request
    done_bytes: int
    total_bytes: int
    stopped_at: float


def path_for(folder: Path, places: object, addresses: object) -> Path:
    """Returns the path of the journal for these sources, target and server addresses."""
    return folder / f"{_digest(places)}-{_digest(addresses)[:8]}.jsonl"


def path_in_format_1(folder: Path, request: Request) -> Path:
    """Returns the path that a journal of format 1 has for this request."""
    return folder / f"{_digest(_as_typed(request))}.jsonl"


def plain_path(location: Location, endings: str) -> str:
    """Returns the path without `endings`, such as the slash that a shell's completion adds."""
    path = location.path.replace(os.sep, "/") if location.host is None else location.path
    return re.sub(f"(?<=.)({endings})+$", "", path)


def by_other_addresses(path: Path) -> list[Path]:
    """Returns the stopped journals that differ from this one only in their servers' addresses."""
    return [other for other in _same_request(path.parent, path) if not is_locked(other)]


def paths_of(folder: Path, request: Request) -> list[Path]:
    """Returns the journals of unfinished runs with these operands. It needs no login."""
    typed = _as_typed(request)
    return [path for path, found in _unfinished(folder) if _as_typed(found.request) == typed]


def with_token(folder: Path, token: str) -> Path | None:
    """Returns the journal that has this token, if there is one."""
    for path in folder.glob("*.jsonl"):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if _token(file.readline(_MAX_HEADER_BYTES)) == token:
                return path
    return None


def take(path: Path, request: Request, former: Path | None = None) -> Journal:
    """Locks and opens a journal for a run, and creates it if need be. Raises Locked or OSError.

    If the journal exists under another name, `former`, it is renamed first.
    """
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        held.enter_context(_lock(path))
        if former and former.exists():
            with _lock(former):
                with former.open("rb") as old:
                    _token(old.readline(_MAX_HEADER_BYTES))  # raises for a later version
                former.replace(path)
        file = held.enter_context(_open_private(path, os.O_CREAT))
        expiry = _expiry(file)
        journal, valid_bytes = _read(file)
        file.truncate(valid_bytes)  # a line that was cut off must not spoil the next
        file.seek(0)
        header = _header(journal)
        # Format 2 only adds lines, so a journal of format 1 needs just a new header.
        if len(old_header := file.readline(_MAX_HEADER_BYTES)) in (0, len(header)):
            file.seek(0)
            if header != old_header:
                file.write(header)
        file.seek(0, os.SEEK_END)
        journal.file = file
        for line in [*expiry, ["request", _stored(request)]]:
            journal.write(*line)
        journal.lock = held.pop_all()
    return journal


def peek(path: Path, expires: bool = True) -> Journal:
    """Reads a journal without locking or changing it."""
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        expiry = _expiry(file) if expires else []
        journal = _read(file)[0]
        for line in expiry:
            journal.write(*line)
        return journal
    return Journal()


def record_copy(path: Path, journal: Journal) -> None:
    """Keeps the evidence by which a later run can recognize the folder that this run has made."""
    folder = _copies_folder(path)
    folder.mkdir(0o700, exist_ok=True)
    with _open_private(folder / path.name, os.O_CREAT | os.O_TRUNC) as file:
        file.write(_header(journal))
        record = Journal(journal.token, file)
        record.write("folder", journal.birth)
        record.write("arrived", "", list(journal.witnesses))
    for other in folder.glob("*.jsonl"):
        if time.time() - other.stat().st_mtime > _COPIES_KEPT_S:
            other.unlink()


def finished_copies(path: Path) -> list[Journal]:
    """Returns what `record_copy` has kept for the request of this journal."""
    return [peek(each, expires=False) for each in _same_request(_copies_folder(path), path)]


def release(path: Path, journal: Journal, keep: bool) -> None:
    """Closes and unlocks a journal from `take`. Unless `keep` is set, it is removed."""
    if file := journal.file:
        journal.file = None
        with journal.lock, contextlib.suppress(OSError):
            file.close()
            if not keep:
                path.unlink()


def unfinished(folder: Path) -> list[Unfinished]:
    """Returns the transfers that can be resumed, the latest first."""
    return sorted((found for _, found in _unfinished(folder)), key=lambda each: -each.stopped_at)


def forget_old(folder: Path) -> None:
    """Removes the expired journals of runs that reached their end."""
    for path in folder.glob("*.jsonl"):
        with contextlib.suppress(OSError, Locked):
            if time.time() - path.stat().st_mtime > _EXPIRY_S:
                with _open_stopped(path) as file:
                    if _has_ended(file):
                        file.close()
                        path.unlink()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def _as_typed(request: Request) -> list[tuple[str | None, str]]:
    """Returns the operands of a request. Its options do not decide which journal it has."""
    places = [(source.host, plain_path(source, "/")) for source in request.sources]
    return [*places, (request.target.host, plain_path(request.target, r"/\.?"))]


def _same_request(folder: Path, path: Path) -> list[Path]:
    return sorted(folder.glob(f"{path.name.partition('-')[0]}-*.jsonl"))


def _copies_folder(path: Path) -> Path:
    return path.parent.with_name(f"{path.parent.name}-done")


def _unfinished(folder: Path) -> list[tuple[Path, Unfinished]]:
    found = []
    for path in folder.glob("*.jsonl"):
        with (
            contextlib.suppress(OSError, Locked, ValueError, TypeError, LookupError),
            _open_stopped(path) as file,
        ):
            if summary := _summary(file):
                found.append((path, summary))
    return found


def _expiry(file: BinaryIO) -> list[list[Any]]:
    """Returns the lines that make an expired journal forget its finished files.

    One whose run was interrupted keeps its folder, because the app offers to resume it.
    """
    if time.time() - os.fstat(file.fileno()).st_mtime <= _EXPIRY_S:
        return []
    return [["expired"], ["into", None]] if _has_ended(file) else [["expired"]]


def is_locked(path: Path) -> bool:
    """Whether the run that owns this journal is still going."""
    with contextlib.suppress(OSError, Locked), _open_stopped(path):
        return False
    return True


def _lock(path: Path) -> contextlib.AbstractContextManager[None]:
    return file_lock(path.with_suffix(".lock"))


@contextlib.contextmanager
def _open_stopped(path: Path) -> Iterator[BinaryIO]:
    """Opens the journal of a run that has stopped. Raises Locked if it is still running."""
    with _lock(path), _open_private(path) as file:
        yield file


def _open_private(path: Path, flags: int = 0) -> BinaryIO:
    return open(os.open(path, flags | os.O_RDWR | _BINARY, 0o600), "r+b", buffering=0)


def _token(header: bytes) -> str | None:
    try:
        fields = json.loads(header)
        if fields["version"] > VERSION:
            raise LaterVersion(f"format version {fields['version']}")
        return fields["token"] if re.fullmatch("[0-9a-f]{8}", fields["token"]) else None
    except (ValueError, TypeError, LookupError, RecursionError):
        return None


def _header(journal: Journal) -> bytes:
    return json.dumps({"version": VERSION, "token": journal.token}).encode() + b"\n"


def _read(file: BinaryIO) -> tuple[Journal, int]:
    """Returns the journal, and how many bytes of the file are whole lines."""
    file.seek(0)
    with open(file.fileno(), "rb", closefd=False) as lines:
        header = lines.readline(_MAX_HEADER_BYTES)
        if not (header.endswith(b"\n") and (token := _token(header))):
            return Journal(), 0
        journal, valid_bytes = Journal(token), len(header)
        for line in lines:
            if line.endswith(b"\n"):
                journal.replay(line)
                valid_bytes += len(line)
    return journal, valid_bytes


def _has_ended(file: BinaryIO) -> bool:
    file.seek(max(os.fstat(file.fileno()).st_size - len(_ENDED), 0))
    return file.read() == _ENDED


def _summary(file: BinaryIO) -> Unfinished | None:
    last: dict[bytes, bytes] = {}
    with open(file.fileno(), "rb", closefd=False) as lines:
        if not _token(lines.readline(_MAX_HEADER_BYTES)):
            return None
        for line in lines:
            if line.endswith(b"\n"):
                kind = line[2:16].partition(b'"')[0]
                last[kind] = last[b""] = line
    if last[b""] == last.get(b"ended") or not {b"into", b"batch", b"begin"} & last.keys():
        return None
    _, done_bytes, total_bytes = json.loads(last.get(b"progress", b'["progress",0,0]'))
    request = _request(json.loads(last[b"request"])[1])
    return Unfinished(request, int(done_bytes), int(total_bytes), os.fstat(file.fileno()).st_mtime)


def _stored(request: Request) -> dict[str, Any]:
    def location(location: Location) -> dict[str, str | None]:
        return {"host": location.host, "path": location.path}

    return {
        "sources": list(map(location, request.sources)),
        "target": location(request.target),
        "recursive": request.recursive,
        "preserve": request.preserve,
        "skip_existing": request.skip_existing,
        "verify": request.verify,
        "include": request.include,
        "exclude": request.exclude,
        "connections": request.connections,
        "limit_bytes_per_s": request.limit_bytes_per_s,
        "dry_run": request.dry_run,
        "links": request.links,
        # These are left out unless they are set, so that an earlier release can resume the rest.
        **({"direct": True} if request.direct else {}),
        **({"forward_agent": True} if request.forward_agent else {}),
        **({"delete": True} if request.delete else {}),
        **({"gitignore": True} if request.gitignore else {}),
    }


def _request(fields: dict[str, Any]) -> Request:
    def location(fields: dict[str, Any]) -> Location:
        return Location(fields["host"] and str(fields["host"]), str(fields["path"]))

    request = Request(
        sources=tuple(map(location, fields["sources"])),
        target=location(fields["target"]),
        recursive=fields["recursive"],
        preserve=fields["preserve"],
        skip_existing=fields["skip_existing"],
        verify=fields["verify"],
        include=tuple(map(str, fields["include"])),
        exclude=tuple(map(str, fields["exclude"])),
        connections=fields["connections"],
        limit_bytes_per_s=fields["limit_bytes_per_s"],
        dry_run=fields["dry_run"],
        links=LinkMode(fields.get("links", LinkMode.AUTO)),  # format 1 has none
        direct=fields.get("direct") is True,
        forward_agent=fields.get("forward_agent") is True,
        delete=fields.get("delete") is True,
        gitignore=fields.get("gitignore") is True,
    )
    if unknown := fields.keys() - _stored(request).keys():
        raise ValueError(unknown)  # ignoring a later release's option would copy wrongly
    return request
