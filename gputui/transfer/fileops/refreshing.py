"""What a refresh does beside the files: brief listings, hashes of blocks, and new times.

This is part of the helper, so the rules in files.py apply.
"""

import itertools
import os
import stat
import time

from gputui.transfer.fileops import files
from gputui.transfer.fileops.writing import write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from gputui.transfer.fileops.files import FileRange, Row

    BriefPage = tuple[str, int, list[Row], bool]  # keys, their bytes, other rows, is last
    Stamp = tuple[str, int, int | None, int | None]  # path, fingerprint, mode, mtime

KEY_SEPARATOR = "//"
_NAMES_AT_ONCE = 1000
_PAGE_ROWS = 20_000
_PAGE_S = 1.0  # on a slow disk a full page would seem to be a stall


def scan_briefly(folder: str) -> "Iterator[BriefPage]":
    """Lists a folder in pages, with only the key `SIZE/MTIME/NAME` for each plain file.

    A plain file is a regular file with one name. Every other entry gets a whole row. The keys of a
    page are joined. Two equal folders of under 1,000 names always give the same text.
    """
    prefix = os.path.join(folder, "")
    # With the folder's descriptor, the system need not walk the whole path for each file.
    has_descriptors = os.stat in os.supports_dir_fd
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY) if has_descriptors else None
    try:
        with os.scandir(folder) as entries:
            is_last = False
            while not is_last:
                keys: "list[str]" = []
                others: "list[str]" = []
                size, deadline = 0, time.monotonic() + _PAGE_S
                while not is_last and len(keys) + len(others) < _PAGE_ROWS:
                    names = [entry.name for entry in itertools.islice(entries, _NAMES_AT_ONCE)]
                    size += _add_keys(sorted(names), prefix, descriptor, keys, others)
                    is_last = len(names) < _NAMES_AT_ONCE
                    if time.monotonic() > deadline:
                        break
                yield KEY_SEPARATOR.join(keys), size, stat_names(folder, others), is_last
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _add_keys(
    names: "list[str]", prefix: str, folder: "int | None", keys: "list[str]", others: "list[str]"
) -> int:
    """Sorts names into `keys` and `others`, and returns the bytes of the plain files.

    This loop limits the speed of a refresh.
    """
    lstat, is_regular, whole_seconds, total = os.lstat, stat.S_ISREG, stat.ST_MTIME, 0
    for name in names:
        try:
            found = lstat(prefix + name if folder is None else name, dir_fd=folder)
        except OSError:
            others.append(name)
            continue
        if is_regular(found.st_mode) and found.st_nlink <= 1:
            size = found.st_size
            total += size
            keys.append(f"{size}/{found[whole_seconds]}/{name}")
        else:
            others.append(name)
    return total


def stat_names(folder: str, names: "Sequence[str]") -> "list[Row]":
    """Returns the rows that `files.scan` gives for these names of a folder."""
    prefix, rows = os.path.join(folder, ""), []
    for name in names:
        try:
            rows.append(files.stat_row(prefix + name, name))
        except OSError:
            rows.append(files.unreadable_row(name))
    return rows


def _blocks(file_range: "FileRange", block_bytes: int) -> "Iterator[bytes]":
    """Yields the blocks of a range. It stops at the first that cannot be read whole."""
    path, offset, count = file_range
    try:
        with open(os.open(path, files.READING), "rb") as file:
            file.seek(offset)
            for done in range(0, count, block_bytes):
                wanted = min(block_bytes, count - done)
                block = file.read(wanted)
                if len(block) < wanted:
                    return
                yield block
    except OSError:
        return


def block_digests(file_range: "FileRange", block_bytes: int) -> "list[str]":
    """Returns the SHA-256 of each block of a range, as far as it can be read."""
    import hashlib

    return [hashlib.sha256(block).hexdigest() for block in _blocks(file_range, block_bytes)]


def reuse_blocks(
    old_range: "FileRange",
    block_bytes: int,
    digests: "Sequence[str]",
    partial: str,
    check: "Callable[[], None]" = lambda: None,
) -> "list[int]":
    """Copies the old file's blocks that have these digests into the partial file, at their offsets.

    Returns their numbers. The bytes that are hashed are the very ones that are written, so an old
    file that changes meanwhile can do no harm. `check` is called before each write, and may raise.
    """
    import hashlib

    reused, descriptor = [], os.open(partial, files.WRITING)
    try:
        for number, (digest, block) in enumerate(zip(digests, _blocks(old_range, block_bytes))):
            if hashlib.sha256(block).hexdigest() == digest:
                check()
                os.lseek(descriptor, old_range[1] + number * block_bytes, os.SEEK_SET)
                write_all(descriptor, block)
                reused.append(number)
    finally:
        os.close(descriptor)  # a network disk may report a failed write only here
    return reused


def stamp_files(
    stamps: "Sequence[Stamp]", check: "Callable[[], None]" = lambda: None
) -> "list[tuple[int, bool] | None]":
    """Sets the mode and time of each file that still has its fingerprint.

    Returns its version ID and whether they were set, or None for a file that has changed.
    """
    results: "list[tuple[int, bool] | None]" = []
    for stamp in stamps:
        check()
        try:
            results.append(_stamp(*stamp))
        except OSError:
            results.append(None)
    return results


def _stamp(
    path: str, fingerprint: int, mode: "int | None", mtime: "int | None"
) -> "tuple[int, bool] | None":
    found = os.lstat(path)
    if not stat.S_ISREG(found.st_mode) or files.fingerprint_of(found) != fingerprint:
        return None
    try:
        files.set_attributes(path, mode, mtime)
    except OSError:
        return files.version_id(path), False
    return files.version_id(path), True
