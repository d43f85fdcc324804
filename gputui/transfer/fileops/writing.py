"""Writes files through partial files.

This is part of the helper, so the rules in files.py apply.
"""

import os
import time

from gputui.transfer.fileops import files
from gputui.transfer.fileops.replacing import apply_attributes, rename_into_place, write_in_place
from gputui.transfer.fileops.writers import WriterCheck

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Sequence

    from gputui.transfer.fileops.files import Data, Fault, Write

_WRITERS_KEPT_S = 1.0  # reading /proc anew for each batch would cost more than the batch


def write_all(descriptor: int, data: "Data") -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def write_range(partial: str, offset: int, data: "Data") -> "Fault | None":
    try:
        descriptor = os.open(partial, files.WRITING)
        try:
            os.lseek(descriptor, offset, os.SEEK_SET)
            write_all(descriptor, data)
        finally:
            os.close(descriptor)  # a network disk may report a failed write only here
    except OSError as error:
        return files.writing_fault(error, partial)
    return None


def sync(path: str) -> None:
    """Only Windows needs write access for this. Elsewhere we would pass for the file's writer."""
    can_read = os.name != "nt" and os.access(path, os.R_OK)
    descriptor = os.open(path, files.READING if can_read else files.WRITING)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _discard(partial: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        files.remove(partial)
    except OSError:
        pass


class OpenPartials:
    """Keeps the partial files of large files open, which tells other runs that they are in use."""

    def __init__(self) -> None:
        self._descriptors: "dict[str, int]" = {}

    def hold(self, partial: str, mode: "int | None" = None) -> None:
        """Opens the file until `release`. With a mode, the file is created."""
        self.release(partial)
        flags = files.CREATING if mode else files.WRITING
        self._descriptors[partial] = os.open(partial, flags, mode or 0)

    def release(self, partial: str) -> None:
        if partial in self._descriptors:
            os.close(self._descriptors.pop(partial))

    def release_all(self) -> None:
        for partial in list(self._descriptors):
            self.release(partial)


def publish(partial: str, write: "Write") -> "Generator[None, None, tuple[int, bool]]":
    """Gives a large file its final name, and yields between the blocks of a write in place.

    Returns its version ID, and whether its time and mode were set.
    """
    path, _, _, _ = write
    has_attributes = rename_into_place(partial, write, WriterCheck())
    if has_attributes is None:
        yield from write_in_place(partial, path)
        has_attributes = apply_attributes(path, write)
        _discard(partial)
    return files.version_id(path), has_attributes


def _rechecked(path: str, flags: int) -> int:
    """Adds REPLACES if a file has taken that name since its folder was listed."""
    has_appeared = not flags & (files.REPLACES | files.OVER_LINK) and os.access(path, os.F_OK)
    return flags | files.REPLACES if has_appeared else flags


class StagedFiles:
    """A batch of small files that are written as partial files, until `publish` renames them.

    Renaming is a separate step so that a client can abandon this writer. It then removes the
    partial files, and the writer has nothing left to put over a newer file.
    """

    _writers, _writers_since = WriterCheck(), 0.0

    def __init__(self, writes: "Sequence[Write]", blobs: "Sequence[Data]", tag: str) -> None:
        self._writes = writes = [
            (path, mode, mtime, _rechecked(path, flags) if flags & files.MAY_EXIST else flags)
            for path, mode, mtime, flags in writes
        ]
        self._tag = tag
        self._partials: "dict[int, str]" = {}
        self._faults: "dict[int, Fault]" = {}
        for index, write in enumerate(writes):
            self._stage(index, write, blobs[index])
        # Sync only after all are written, so that one wait for the disk serves them all.
        for index, (path, _, _, flags) in enumerate(writes):
            if flags & files.REPLACES and index in self._partials:
                try:
                    sync(self._partials[index])
                except OSError as error:
                    self._fail(index, files.writing_fault(error, path))

    def _stage(self, index: int, write: "Write", data: "Data") -> None:
        path, mode, _, flags = write
        partial = f"{path[: path.rfind(os.sep) + 1]}.{self._tag}-{index:x}{files.PARTIAL_SUFFIX}"
        try:
            # Until it has the old file's group and ACL, nobody else may read it.
            descriptor = os.open(partial, files.CREATING, 0o600 if flags & files.REPLACES else mode)
        except OSError as error:
            self._faults[index] = files.writing_fault(error, os.path.dirname(path) or ".")
            return
        self._partials[index] = partial
        try:
            try:
                write_all(descriptor, data)
                if flags & files.REPLACES and hasattr(os, "posix_fadvise"):
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)  # starts the write
            finally:
                os.close(descriptor)
        except OSError as error:
            self._fail(index, files.writing_fault(error, path))

    def publish(
        self, check: "Callable[[], None]" = lambda: None
    ) -> "tuple[list[int], list[tuple[int, Fault]]]":
        """Gives the files their final names. Returns their version IDs and the faults.

        `check` is called before each change, and may raise to stop.
        """
        if time.monotonic() - StagedFiles._writers_since > _WRITERS_KEPT_S:
            StagedFiles._writers, StagedFiles._writers_since = WriterCheck(), time.monotonic()
        version_ids = [0] * len(self._writes)
        for index, partial in list(self._partials.items()):
            path, _, mtime, flags = self._writes[index]
            check()
            try:
                if mtime is None and flags in (0, files.MAY_EXIST):  # the usual new file
                    files.rename(partial, path)
                elif not self._replace(index, check):
                    self._faults[index] = "attributes-refused", path, ""
                version_ids[index] = files.version_id(path)
            except OSError as error:
                self._fail(index, files.writing_fault(error, path))
            except files.FaultError as error:
                self._fail(index, error.args)
        self._partials.clear()
        return version_ids, list(self._faults.items())

    def discard(self) -> None:
        while self._partials:
            _discard(self._partials.popitem()[1])

    def _replace(self, index: int, check: "Callable[[], None]") -> bool:
        """Returns whether its time and mode were set."""
        partial, write = self._partials[index], self._writes[index]
        has_attributes = rename_into_place(partial, write, self._writers)
        return self._write_in_place(index, check) if has_attributes is None else has_attributes

    def _write_in_place(self, index: int, check: "Callable[[], None]") -> bool:
        path, _, _, _ = write = self._writes[index]
        folder, name = os.path.split(path)
        # A partial file that bears its target's name is kept until that target is whole.
        name = f"{files.partial_stem(name)}.{self._tag}-{index:x}{files.PARTIAL_SUFFIX}"
        whole = os.path.join(folder, name)
        files.rename(self._partials[index], whole)
        try:
            for _ in write_in_place(whole, path):
                check()
        except OSError:  # the old file is untouched
            _discard(whole)
            raise
        _discard(whole)
        return apply_attributes(path, write)

    def _fail(self, index: int, fault: "Fault") -> None:
        self._faults[index] = fault
        _discard(self._partials.pop(index))
