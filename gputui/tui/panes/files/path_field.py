"""The field above a side's list. It shows the path, and reads and completes a typed one."""

import asyncio
import contextlib

from textual import work

from gputui.i18n.text import _, printable
from gputui.session.queued_transfer import paths_of
from gputui.session.transfer_queue import TransferQueue
from gputui.transfer.browse import Browser
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.request import Location
from gputui.tui.base import transfer_lines
from gputui.tui.base.line_input import LineInput
from gputui.tui.panes.files import completion

HOME = "~"
_CANDIDATES_SHOWN = 12


class PathField(LineInput):
    def __init__(self, queue: TransferQueue) -> None:
        super().__init__()
        self._queue = queue
        self._host: str | None = None
        self._folder: str | None = None

    def show(self, host: str | None, folder: str | None, path: str | None) -> None:
        """Shows `path`, unless the user is typing. What they type is relative to `folder`."""
        self._host, self._folder = host, folder
        if self.screen.focused is not self.field:
            self.field.value = self._as_typed(path)
            # The end of a long path says more than its start.
            self.field.scroll_end(animate=False, force=True, y_axis=False)

    def _as_typed(self, path: str | None) -> str:
        return printable(transfer_lines.short_path(Location(self._host, path))) if path else ""

    def meant_by(self, typed: str) -> Location:
        folder = self._as_typed(self._folder)
        host, colon, rest = typed.partition(":")
        if colon and host in self._queue.servers:
            return Location(host, rest or HOME)
        if self._folder and (typed + "/").startswith(folder + "/"):
            # The field shows control characters escaped, so use the folder's real name.
            return Location(self._host, self._folder + typed[len(folder) :])
        if typed.startswith(HOME):
            return Location(self._host, typed)
        return Location(self._host, paths_of(self._host).join(self._folder or HOME, typed))

    @work(group="complete", exclusive=True)
    async def complete(self) -> None:
        field = self.field
        typed = field.value
        host, colon, rest = typed.partition(":")
        prefix, path = (
            (host + colon, rest) if colon and host in self._queue.servers else ("", typed)
        )
        separator = paths_of(host if prefix else self._host).sep
        above, start = completion.split(path + "/" * (path == HOME), "/" + separator)
        folder = self.meant_by(prefix + above)
        try:
            with contextlib.closing(Browser(self._queue.connect, folder.host)) as browser:
                listing = await browser.list_path(folder.path)
        except TransferError as error:
            self.notify(transfer_lines.describe(error.failure), severity="error")
            return
        entries = [] if listing.file_name or listing.pattern else listing.entries
        text, candidates = await asyncio.to_thread(completion.complete, start, entries, separator)
        if field.value != typed or not field.has_focus:  # the user has gone on meanwhile
            return
        field.value = prefix + above + text
        field.cursor_position = len(field.value)
        if len(candidates) > 1 and text == start:
            more = ["…"] * (len(candidates) > _CANDIDATES_SHOWN)
            self.notify("  ".join(candidates[:_CANDIDATES_SHOWN] + more))
        elif not candidates:
            self.notify(_("No name there starts like that."))
