"""One side of the Files pane: a host, a path and what is there."""

import asyncio
import gc
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual import work
from textual.containers import Vertical
from textual.widgets import Input, Static

from gputui.i18n import units
from gputui.i18n.text import _, ngettext
from gputui.session.file_manager import FileManager
from gputui.session.queued_transfer import paths_of
from gputui.session.session import Session
from gputui.transfer.browse import Browser, Listing
from gputui.transfer.types.failure import Failure, FailureReason, TransferError
from gputui.transfer.types.request import Location
from gputui.tui.base import keys, transfer_lines
from gputui.tui.base.row_list import RowList
from gputui.tui.base.table import Sorting
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes.files.file_list import FileList
from gputui.tui.panes.files.folder_view import PARENT, FolderView
from gputui.tui.panes.files.path_field import HOME, PathField
from gputui.tui.panes.files.sizing import Sizing

_MANY_ENTRIES = 10_000
_SORT_SIZES_EVERY_S = 0.5


class Navigation(NamedTuple):
    """A request to list a path, and the name to put the cursor on."""

    path: str
    select: str | None = None
    is_reload: bool = False  # it lists the same folder again
    sizes_its_disk: bool = False  # it goes to the mount point of the path, and sizes that


class FileSide(Vertical):
    DEFAULT_CSS = """
    FileSide { width: 1fr; border: round $border-blurred; }
    FileSide.active { border: round $accent; }
    FileSide > Static { display: none; max-height: 50%; padding: 0 1; background: $panel; }
    """

    def __init__(self, session: Session, local_folder: str) -> None:
        self.list = FileList(session.fleet.clock, self.sort_by)
        self.path = PathField(session.transfers)
        self._summary = Static()
        super().__init__(self.path, self.list, self._summary)
        self._manager = FileManager(session)
        self._sizing = Sizing(self._manager, self._show_sizes)
        self._sorts_under_way = 0
        self.host: str | None = None
        self.folder: str | None = None  # None until this host has been listed
        self.sorting = Sorting("name")
        self._queue = session.transfers
        self._pattern: str | None = None
        self._browser: Browser | None = None
        self._last_folders: dict[str | None, str] = {None: local_folder}
        self._loading: Navigation | None = None
        self._is_stale = False
        self._arrived = asyncio.Event()
        self._failed = False

    def on_mount(self) -> None:
        self.set_interval(_SORT_SIZES_EVERY_S, self._show_new_sizes)

    def on_unmount(self) -> None:
        self._sizing.end()
        if self._browser:
            self._browser.close()

    @property
    def location(self) -> Location | None:
        """The folder that is shown. None while another one is loading, or if there is none."""
        moving = self._loading and not self._loading.is_reload
        return None if moving or self.folder is None else Location(self.host, self.folder)

    async def destination(self) -> Location | None:
        """The folder that is shown, after waiting for one that is loading. None if that fails."""
        if self._loading and not self._loading.is_reload:
            await self._arrived.wait()
            return None if self._failed else self.location
        return self.location

    def show_host(
        self, host: str | None, path: str | None = None, *, sizes_its_disk: bool = False
    ) -> None:
        """Lists a path on that host. Without a path, it lists the host's last folder."""
        if host != self.host or self._browser is None:
            if self._browser:
                self._browser.close()
            self._browser = Browser(self._queue.connect, host)
            self.host, self.folder, self._pattern = host, None, None
            self._sizing.end()
            self._adopt_sizes()
            self.list.show_view(FolderView(sorting=self.sorting))
            self._show_path()
        if path or self.folder is None:
            self._go(
                Navigation(
                    path or self._last_folders.get(host, HOME), sizes_its_disk=sizes_its_disk
                )
            )

    def open_current(self) -> None:
        entry, location = self.list.current, self.location
        if entry is PARENT:
            self.go_up()
        elif entry and entry.is_folder and location:
            self._go(Navigation(paths_of(self.host).join(location.path, entry.name)))

    def go_up(self) -> None:
        paths, loading = paths_of(self.host), self._loading
        # Start from the folder that is loading, so that each of several quick keys counts.
        moving = loading and not loading.is_reload and paths.isabs(loading.path)
        here = loading.path if loading and moving else self._shown_path
        if here:
            self._go(Navigation(*paths.split(here)))

    def reload(self, select: str | None = None) -> None:
        self._sizing.forget()
        if here := self._shown_path:
            self._go(Navigation(here, select, is_reload=True))
        else:
            self.show_host(self.host)

    def contents_changed(self, select: str | None = None) -> None:
        """Lists the folder again, after any listing that is in progress."""
        if self._loading:
            self._is_stale = True
        elif self.folder:
            self.reload(select)

    def toggle_sizes(self) -> None:
        """Starts to size the folder, or stops that, or hides the sizes."""
        if self._sizing.is_running:
            self._sizing.stop()
        elif self._sizing.sizes:
            self._sizing.end()
        elif self.location:
            self._start_sizing(self.location)
        self._show_sizes()

    def _start_sizing(self, folder: Location) -> None:
        self._sizing.start(folder)
        self.sorting = Sorting("size", descending=True)

    def _adopt_sizes(self) -> None:
        self.list.sizes = self._sizing.sizes
        self._summary.display = self._sizing.sizes is not None
        self._summary.update(self._sizing.summary(self.size.width - 2))

    def _show_sizes(self) -> None:
        self._adopt_sizes()
        self._sort()

    def _show_new_sizes(self) -> None:
        if self._sizing.is_running and not self._sorts_under_way:
            self._show_sizes()

    def sort_by(self, column: str) -> None:
        self.sorting = self.sorting.by(column, largest_first=column != "name")
        self._sort()

    def redraw(self) -> None:
        read_only = "" if self._queue.may_write_to(self.host) else " " + _("read-only")
        name = f"{transfer_lines.host_name(self.host)} ▾", f"bold {colours().bright}"
        self.border_title = Text.assemble(name, (read_only, colours().yellow))
        self.border_subtitle = self._status()

    def _status(self) -> Text:
        count, selected = len(self.list.view.positions), len(self.list.selected)
        if self._loading:
            return Text(_("listing…"), colours().yellow)
        if self.sorting != self.list.view.sorting:
            return Text(_("sorting…"), colours().yellow)
        if selected:
            words = _("{selected:,} of {count:,} selected").format(selected=selected, count=count)
            size = f", {units.size(self.list.selected_bytes)}" if self.list.selected_bytes else ""
            return Text(words + size, f"bold {colours().green}")
        if self._pattern:
            words = ngettext("{count:,} match", "{count:,} matches", count)
        else:
            words = ngettext("{count:,} entry", "{count:,} entries", count)
        return dim(words.format(count=count) if self.folder else "")

    @property
    def _shown_path(self) -> str | None:
        if self.folder and self._pattern:
            return str(paths_of(self.host).join(self.folder, self._pattern))
        return self.folder

    def _show_path(self) -> None:
        self.path.show(self.host, self.folder, self._shown_path)

    def _changed(self) -> None:
        self.post_message(RowList.Moved())

    def _go(self, to: Navigation) -> None:
        self._loading, self._is_stale = to, False
        self._arrived.clear()
        self.list.when_empty = Text()
        self.list.refresh()
        self._list_folder(to)
        self._changed()

    @work(group="list", exclusive=True)
    async def _list_folder(self, to: Navigation) -> None:
        assert self._browser
        failure = None
        try:
            place = Location(self.host, to.path)
            path = await self._manager.mount_of(place) if to.sizes_its_disk else to.path
            listing = await self._browser.list_path(path)
        except TransferError as error:
            failure = error.failure
        else:
            folder = listing.folder
            has_parent = bool(listing.pattern) or paths_of(self.host).dirname(folder) != folder
            make_view = partial(FolderView.of, listing.entries, self.sorting, has_parent=has_parent)
            view = await asyncio.to_thread(make_view)
            while view.sorting != self.sorting:
                view = await asyncio.to_thread(view.sorted, self.sorting)
        if not self.path.is_attached:  # the app is closing
            return
        if not failure:
            self._show(listing, view, to)
        self._loading, self._failed = None, failure is not None
        self._arrived.set()
        self._show_path()
        self._changed()
        if failure:
            self._show_failure(failure, to)
        elif self._is_stale:
            self.reload()

    def _show(self, listing: Listing, view: FolderView, to: Navigation) -> None:
        if len(view.rows) >= _MANY_ENTRIES:
            # Otherwise every full garbage collection would visit each entry, and delay a key.
            # Entries are in no reference cycle, so they are still freed.
            gc.freeze()
        if listing.folder != self.folder:
            self.list.select_all(on=False)
        self.folder, self._pattern = listing.folder, listing.pattern
        self._last_folders[self.host] = listing.folder
        wanted = listing.file_name or to.select
        select = wanted if wanted in view.positions else _first_name(view)
        keeps_cursor = to.is_reload and self.list.view.positions and select != wanted
        self.list.show_view(view, None if keeps_cursor else select)
        if to.sizes_its_disk:
            self._start_sizing(Location(self.host, listing.folder))
        self._sizing.follow(Location(self.host, listing.folder))
        if self._sizing.sizes or self.list.sizes:
            self._show_sizes()

    def _show_failure(self, failure: Failure, to: Navigation) -> None:
        self.notify(transfer_lines.describe(failure), severity="error")
        if self.folder is not None:
            return
        is_about_the_path = failure.reason in (FailureReason.MISSING, FailureReason.UNREADABLE)
        if is_about_the_path and to.path != HOME:
            self._go(Navigation(HOME))
        else:
            advice = _("Listing failed. Press {key} to retry.").format(key=keys.shown("refresh"))
            self.list.when_empty = Text(advice, colours().yellow)
            self.list.refresh()

    @work(group="sort", exclusive=True)
    async def _sort(self) -> None:
        before = self.list.view
        self._changed()
        sizes = self.list.sizes.bytes.copy() if self.list.sizes else None
        self._sorts_under_way += 1
        try:
            view = await asyncio.to_thread(before.sorted, self.sorting, sizes)
        finally:
            self._sorts_under_way -= 1
        if self.list.view is before:
            # A user who has not moved the cursor wants to see what now comes first.
            entry = self.list.chosen
            moved = entry and entry.name != _first_name(before)
            self.list.show_view(view, entry.name if entry and moved else _first_name(view))
        self._changed()

    def on_row_list_opened(self) -> None:
        self.open_current()

    def on_resize(self) -> None:
        self._show_path()

    def on_descendant_blur(self) -> None:
        if not self._loading and self.app.app_focus:
            self._show_path()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value:
            place = self.path.meant_by(event.value)
            self.show_host(place.host, place.path)


def _first_name(view: FolderView) -> str:
    return next(iter(view.positions), PARENT.name)
