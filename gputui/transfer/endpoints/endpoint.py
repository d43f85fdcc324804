"""The file operations that a copy needs at its source and at its target."""

import posixpath
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from gputui.transfer.endpoints.remote_session import RemoteSession
from gputui.transfer.types.data_io import FileRange, Stamp, Write
from gputui.transfer.types.entry import Activity, BriefPage, Entry, OpenFiles, PublishResult
from gputui.transfer.types.failure import (
    Failure,
    FailureReason,
    Failures,
    TransferError,
    unless_fatal,
)
from gputui.transfer.types.names import NameRules

MAX_FOLDER_ENTRIES = 5_000_000


class Endpoint(Protocol):
    """The files of one machine. Every operation that fails raises TransferError."""

    host: str | None = None
    paths: Any = posixpath
    auto_reconnect: bool = True
    # Whether our code runs on that machine, locally or as the helper. Only then are fingerprints
    # exact and hashes cheap.
    is_exact: bool = True
    # Whether a partial file may be opened again and written out of order.
    allows_reopening: bool = True
    # These are copied from the Route, and are empty for this machine.
    account: str = ""
    address: str = ""

    @property
    def session(self) -> RemoteSession | None:
        """The working session with the server. None if it is lost, or for this machine."""
        return None

    @property
    def fallback_folders(self) -> tuple[str, ...]:
        """Where a partial file may go if its target's own folder takes no new files."""

    async def resolve(self, path: str) -> str:
        """Turns a path as the user wrote it into one that the other methods take."""

    async def stat(self, path: str) -> Entry:
        """Returns the entry at a path. A broken link is returned as a link, and is no error."""

    async def stat_followed(self, path: str) -> Entry:
        """Like `stat`, but a broken link raises the reason. Do not use the result's fingerprint."""

    async def real_path(self, path: str) -> str: ...

    def _scan(self, folder: str) -> AsyncIterator[list[Entry]]: ...

    async def make_folder(self, path: str, mode: int) -> None: ...

    async def make_link(self, text: str, path: str) -> None: ...

    async def birth(self, path: str) -> int | None:
        """Returns the creation time, if known.

        It tells a folder from a later one of the same name.
        """

    async def list_leftovers(self, folder: str) -> list[Entry]:
        """Returns a cheap listing that includes the partial and so-far files.

        It is cut short in a huge folder. Where `stat` cannot count hard links, it includes the
        other files too.
        """

    async def open_files(self) -> OpenFiles:
        """Returns the names of the files that are open for writing now."""

    async def activities(self, paths: Sequence[str]) -> list[Activity | None]:
        """Returns whether each file is being written, or None for a file that has gone."""

    async def read(self, file_range: FileRange) -> bytes: ...

    async def write_new(self, path: str, data: bytes) -> None:
        """Creates a small file, and forces it to disk."""

    async def hold(self, partial: str, mode: int | None = None) -> None:
        """Keeps a partial file open for writing until `release`. With a mode, it is created."""

    async def sync(self, partial: str) -> None: ...

    async def release(self, partial: str) -> None: ...

    async def check_replaceable(self, path: str) -> None:
        """Raises early what `publish` would raise, as far as that shows without writing."""

    async def set_attributes(self, path: str, mode: int | None, mtime: int | None) -> None: ...

    async def rename(self, source: str, path: str) -> None:
        """Renames a file, and replaces whatever has the new name."""

    async def publish(self, partial: str, write: Write) -> PublishResult | None:
        """Puts a whole partial file in its target's place.

        Returns None if the answer was lost with the connection and the partial file has gone.
        """

    async def _remove(self, path: str) -> None: ...

    async def boundaries(self, folder: str, names: Sequence[str]) -> list[str]:
        """Returns for each subfolder whether it is a junction or a mount point, or else ""."""

    async def mountinfo(self) -> bytes:
        """Returns the text of /proc/self/mountinfo, or nothing if there is none."""

    async def remove_entries(self, folder: str, entries: Sequence[Entry], unlock: bool) -> Failures:
        """Deletes the files, links and empty folders that are still as they were listed.

        It raises if there is a link in the path `folder`.
        """

    async def free_bytes(self, folder: str) -> int | None: ...

    async def digests(self, ranges: Sequence[FileRange]) -> list[str | None]: ...

    # Only an exact endpoint has the next five. fileops/refreshing.py describes them.

    def scan_briefly(self, folder: str) -> AsyncIterator[BriefPage]: ...

    async def stat_names(self, folder: str, names: Sequence[str]) -> list[Entry]: ...

    async def block_digests(self, file_range: FileRange, block_bytes: int) -> list[str]: ...

    async def reuse_blocks(
        self, old_range: FileRange, block_bytes: int, digests: Sequence[str], partial: str
    ) -> list[int]: ...

    async def stamp_files(self, stamps: Sequence[Stamp]) -> list[PublishResult | None]: ...

    async def weigh(self, folders: Sequence[str], enough: int) -> int:
        """Returns a quick lower bound of the work in these folders. It needs an exact endpoint."""

    async def open(self, expect_helper: bool = False) -> None:
        return

    async def use_helper(self, sample_path: str, writes: bool) -> bool:
        """Switches to the helper if it can, and returns whether it is in use.

        Fingerprints change with it. `sample_path` must exist: it shows whether the helper sees the
        same files as SFTP.
        """
        return False

    async def check_removable(self, path: str, file: Entry) -> None:
        """Raises unless the account may write this file, which is about to be removed."""
        await self.check_replaceable(path)

    async def renewed(self, files: Sequence[tuple[str, Entry]]) -> list[Entry]:
        """Returns the entries of these paths, read anew if the server may have cached them.

        One that is out of date, and cannot be read anew, has no time.
        """
        return [entry for _, entry in files]

    async def forget_cache(self, folder: str) -> None:
        """Makes a server that caches listings drop those of a tree. It writes in that folder."""
        return

    async def try_reopening(self, trial: Callable[[], str]) -> None:
        """Tests the server, and sets `allows_reopening`. `trial` gives a path for a trial file."""
        return

    @contextmanager
    def without_reconnect(self) -> Iterator[None]:
        """Within the block, a lost connection is not reopened."""
        before, self.auto_reconnect = self.auto_reconnect, False
        try:
            yield
        finally:
            self.auto_reconnect = before

    def close(self) -> None:
        return

    async def name_rules(self, folder: str, trial_name: str | None) -> NameRules:
        """Returns which names `folder` can hold.

        It may test that with a file called `trial_name`.
        """
        return NameRules()

    async def find(self, path: str) -> Entry | None:
        """Like `stat`, but returns None for a missing file."""
        try:
            return await self.stat(path)
        except TransferError as error:
            if not error.is_missing:
                raise
        return None

    async def try_stat(self, path: str) -> Entry | None:
        """Like `stat`, but returns None for any failure that does not end the transfer."""
        return await unless_fatal(self.stat(path))

    async def remove(self, path: str) -> None:
        """Removes a file. It is no error if the file has gone already."""
        try:
            await self._remove(path)
        except TransferError as error:
            if error.failure.ends_the_transfer or await self.find(path):
                raise

    async def scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        """Lists a folder in pages, as they arrive."""
        count = 0
        async for page in self._scan(folder):
            if (count := count + len(page)) > MAX_FOLDER_ENTRIES:
                raise self.error(FailureReason.TOO_MANY_ENTRIES, folder, f"{MAX_FOLDER_ENTRIES:,}")
            yield page

    async def list_folder(self, folder: str) -> list[Entry]:
        return [entry async for page in self.scan(folder) for entry in page]

    def relative(self, path: str, folder: str) -> str | None:
        """Returns `path` relative to `folder`, by their text, or None if it is not inside."""
        prefix = self.paths.join(folder, "")
        return path[len(prefix) :] if self.paths.join(path, "").startswith(prefix) else None

    def parent_of(self, path: str) -> str:
        return self.paths.dirname(path.rstrip("/" + self.paths.sep) or path) or "."

    def folders_above(self, path: str) -> Iterator[str]:
        """Yields the folders that hold an absolute path, the nearest first."""
        while (folder := self.paths.dirname(path)) != path:
            yield (path := folder)

    def failure(self, reason: FailureReason, path: str, detail: str = "") -> Failure:
        return Failure(reason, path, detail, self.host)

    def error(self, reason: FailureReason, path: str, detail: str = "") -> TransferError:
        return TransferError(reason, path, detail, self.host)
