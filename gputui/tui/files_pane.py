"""Browse a server, mark what is wanted, and download it."""

import os
import posixpath
import stat
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Input, Static
from textual.worker import WorkType

from gputui.model.problem import Problem
from gputui.monitor.fleet import Fleet
from gputui.text import _, printable
from gputui.tui import keys, look
from gputui.tui.boxes import Passage
from gputui.tui.dialogs import DialogPrompter, Question
from gputui.tui.download_lines import order_lines
from gputui.tui.downloads import Downloads, Order
from gputui.tui.file_list import FileList, listing_order
from gputui.tui.line_input import LineInput
from gputui.tui.pane import Pane, Selection
from gputui.wording import transfers
from transfer.browse import Browser
from transfer.failure import TransferError
from transfer.sftp.client import Entry
from transfer.sftp.wire import Attributes
from transfer.walk import check_target

_PARENT = Entry("..", Attributes(mode=stat.S_IFDIR))
_FINISHED_SHOWN = 3


class FilesPane(Pane):
    DEFAULT_CSS = """
    FilesPane > Static {
        height: auto; max-height: 50%; padding: 0 1; border: round $border-blurred;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings("files")

    def __init__(
        self, fleet: Fleet, downloads: Downloads, prompter: DialogPrompter, save_to: str
    ) -> None:
        super().__init__(fleet, "files")
        self._downloads = downloads
        self._prompter = prompter
        self._host: str | None = None
        self._browsers: dict[str, Browser] = {}
        self._folders: dict[str, str] = {}  # where each host was last seen
        self._path = LineInput(Text())
        self._list = FileList()
        self._queue = Static()
        self._target = LineInput(Text(_("Save to"), look.DIM), save_to)

    def compose(self) -> ComposeResult:
        self._queue.border_title = Text(_("Downloads"), look.DIM)
        yield from (self._path, self._list, self._queue, self._target)

    def on_unmount(self) -> None:
        for browser in self._browsers.values():
            browser.close()

    @property
    def selection(self) -> Selection | None:
        return Selection(self._host) if self._host else None

    @property
    def _folder(self) -> str:
        return self._folders.get(self._host or "", "~")

    def visit(self, host: str) -> None:
        if host == self._host and self._list.items:
            return
        self._host = host
        self._path.label.update(Text(f"{printable(host)}:", f"bold {look.GREEN}"))
        self._list.marked.clear()
        self._list.show([])
        self._go(self._folder)

    def redraw(self) -> None:
        orders = self._downloads.orders
        shown = [o for o in orders if not o.finished] + [o for o in orders if o.finished][::-1][
            :_FINISHED_SHOWN
        ]
        lines = [
            line for order in shown for line in order_lines(order, max(self.size.width - 4, 20))
        ]
        hint = Text(_("Mark files or folders with Space, then press d."), look.DIM)
        self._queue.update(Text("\n").join(lines or [hint]))
        count = len(self._list.marked)
        self._queue.border_subtitle = Text(
            _("{count} marked").format(count=count) if count else "", look.GREEN
        )

    def _go(self, path: str, select: str | None = None) -> None:
        if self._host:
            self._path.field.value = printable(path)
            self._list.when_empty = Text(_("Listing…"), look.DIM)
            # Not a coroutine yet: one that is replaced before it starts would never be awaited.
            listing: WorkType[None] = partial(self._list_folder, self._host, path, select)
            self.run_worker(listing, group="list", exclusive=True)

    async def _list_folder(self, host: str, path: str, select: str | None) -> None:
        browser = self._browsers.setdefault(host, Browser(self.fleet.hosts[host].link.route))
        try:
            listing = await browser.look_at(path)
        except (Problem, TransferError) as error:
            sentence = transfers.describe(error if isinstance(error, Problem) else error.failure)
            self._list.when_empty = Text(sentence, look.YELLOW)
            self._list.refresh()
            self.notify(sentence, severity="error", markup=False)
        else:
            same = listing.folder == self._folder
            self._list.marked &= {entry.name for entry in listing.entries} if same else set()
            self._folders[host] = listing.folder
            entries = sorted(listing.entries, key=listing_order)
            wanted = listing.file_name or select or (entries[0].name if entries else "..")
            self._list.show([_PARENT] * (listing.folder != "/") + entries, wanted)
        self._path.field.value = printable(self._folder)

    def on_row_list_opened(self) -> None:
        self.action_open()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.focus_list()
        if event.input is self._path.field and event.value != printable(self._folder):
            self._go(
                event.value
                if event.value.startswith("~")
                else posixpath.join(self._folder, event.value)
            )

    def on_line_input_abandoned(self) -> None:
        self._path.field.value = printable(self._folder)
        self.focus_list()

    def action_open(self) -> None:
        if (entry := self._list.current) is _PARENT:
            self.action_up()
        elif entry and entry.attributes.is_folder:
            self._go(posixpath.join(self._folder, entry.name))

    def action_up(self) -> None:
        if self._folder.startswith("/"):
            self._go(*posixpath.split(self._folder))

    def action_reload(self) -> None:
        self._go(self._folder, entry.name if (entry := self._list.current) else None)

    def action_mark(self) -> None:
        if entry := self._list.current:
            self._list.toggle_mark(entry)
            self._list.action_move(1)

    def action_type_path(self) -> None:
        self.screen.set_focus(self._path.field)

    def action_type_target(self) -> None:
        self.screen.set_focus(self._target.field)

    def action_next_host(self) -> None:
        if self._host:
            names = list(self.fleet.hosts)
            self.visit(names[(names.index(self._host) + 1) % len(names)])

    def action_cancel(self) -> None:
        self._downloads.cancel_oldest()

    def action_download(self) -> None:
        current = self._list.current
        names = sorted(self._list.marked) or (
            [current.name] if current and current is not _PARENT else []
        )
        if self._host and names:
            sources = [f"{self._folder.rstrip('/')}/{name}" for name in names]
            target = os.path.expanduser(self._target.field.value or ".")
            self.run_worker(self._order(Order(self.fleet.hosts[self._host], sources, target)))

    async def _order(self, order: Order) -> None:
        try:
            check_target(order.target, several_sources=True)
        except TransferError as error:
            self.notify(transfers.describe(error.failure), severity="error", markup=False)
            return
        existing = self._downloads.names_in_the_way(order)
        warning = Passage(
            _("Files of the same name in {folder} will be replaced.").format(
                folder=printable(order.target)
            ),
            [printable(name) for name in existing[:8]] + ["…"] * (len(existing) > 8),
        )
        question = Question(_("Replace what is already here?"), [warning], _("Replace"))
        if existing and not await self._prompter.ask(question):
            return
        self._downloads.add(order)
        self._list.marked.clear()
        self._list.refresh()
        self.redraw()
