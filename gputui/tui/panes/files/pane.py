"""Two folders side by side, each on any host, and the queue of what is copied between them."""

from collections.abc import Awaitable, Callable, Collection

from rich.text import Text
from textual import events
from textual.actions import parse
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.notifications import SeverityLevel

from gputui.i18n.text import N_, _
from gputui.session.queued_transfer import Direction, QueuedTransfer
from gputui.session.session import Session
from gputui.transfer.types.request import Location
from gputui.tui.base import transfer_lines
from gputui.tui.base.keys import Key, KeyGroups
from gputui.tui.base.selection import Selection
from gputui.tui.base.theme import colours
from gputui.tui.base.workers import start_worker
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.flows.shell import ShellFlow
from gputui.tui.panes.files import copy_hint, queue_keys
from gputui.tui.panes.files.copy_hint import CopyHint
from gputui.tui.panes.files.file_side import FileSide
from gputui.tui.panes.files.folder_view import COLUMNS
from gputui.tui.panes.files.manage_flows import ManageFlows
from gputui.tui.panes.files.queue_keys import QueueKeys
from gputui.tui.panes.files.queue_panel import QueuePanel
from gputui.tui.panes.files.transfer_flows import TransferFlows, read_only_sentence
from gputui.tui.panes.pane import AppServices, Pane, Tab

_ON_THE_FOLDER = "make_folder", "sizes", "shell", "up", "mark_all"
_WHAT_TO_COPY = {
    "download": N_("Select what to download on a server's side, and then press {key}."),
    "upload": N_("Select what to upload on this machine's side, and then press {key}."),
    "across": N_("Show a server on both sides, select what to copy, and then press {key}."),
}


class FilesPane(Pane):
    TAB = Tab("files", "5", N_("Files"), N_("Files: browse and copy"), live_only=True)
    KEYS = (
        Key("open", "enter,right", "open", N_("Open the folder")),
        Key("preview", "v", "preview", N_("Preview a text file")),
        Key("up", "backspace,left", "up", N_("Go up one folder")),
        Key("mark", "space", "select", N_("Select it, or unselect it"), N_("select")),
        Key("mark_all", "a", "select_all", N_("Select all, or none")),
        Key("unselect", "escape", "unselect", N_("Unselect all"), is_guest=True),
        Key(
            "copy",
            "d",
            "download",
            N_("Download the selected entries, or this one"),
            N_("download"),
        ),
        Key("copy", "d", "upload", N_("Upload it, if this side is this machine"), N_("upload")),
        Key("copy", "d", "across", N_("Copy it, if both sides are servers or local"), N_("copy")),
        Key("path", "slash", "type_path", N_("Type a path or a glob"), N_("path")),
        Key("other_path", "t", "type_target", N_("Type a path on the other side")),
        Key("", "tab", "complete", N_("Complete the path that you type"), in_palette=False),
        Key("make_folder", "n", "make_folder", N_("Make a folder")),
        Key("rename", "e,f2", "rename", N_("Rename this entry")),
        Key("delete", "x,delete", "delete", N_("Delete the selected entries, or this one")),
        Key("sizes", "u", "sizes", N_("Size the folders, or stop, or hide the sizes"), N_("sizes")),
        Key("shell", "s", "shell", N_("Open a shell in this folder"), is_guest=True),
        Key("next_host", "h", "next_host", N_("Show the next host on this side"), N_("host")),
        Key("choose_host", "H", "choose_host", N_("Choose the host of this side")),
        Key("sort", "o", "sort", N_("Sort by name, size or time"), N_("sort")),
        Key("reverse", "O", "reverse", N_("Reverse the order")),
        Key("refresh", "r", "reload", N_("List the folder again")),
        *queue_keys.ANYWHERE,
        Key("", "tab", "switch(1)", N_("Go to the other side, or the transfers"), N_("switch")),
        Key("", "shift+tab", "switch(-1)", N_("The same, backwards")),
    )

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(session, services)
        self._queue = session.transfers
        self._queue.on_stopped = self._transfer_stopped
        self._flows = TransferFlows(session, services)
        self._manage = ManageFlows(session, services.prompter)
        self._shell = ShellFlow(session, services.prompter)
        self._is_managing = False
        self._sides = [FileSide(session, services.local_folder) for _side in ("left", "right")]
        self._panel = QueuePanel(session)
        self._queue_keys = QueueKeys(session, services.prompter, self._flows, self._panel.list)
        self._parts: list[FileSide | QueuePanel] = [*self._sides, self._panel]
        self._hint = CopyHint()
        self._side = self._sides[0]  # what is copied comes from here
        self._in_queue = False
        self._has_started = False
        self._footer_inputs: object = None

    @classmethod
    def key_groups(cls) -> KeyGroups:
        return {cls.TAB.title: cls.KEYS, N_("Transfers, in Files"): queue_keys.IN_THE_LIST}

    def compose(self) -> ComposeResult:
        yield from (Horizontal(*self._sides), self._hint, self._panel)

    @property
    def selection(self) -> Selection | None:
        host = self._side.host or self._other.host
        return Selection(host) if host else None

    @property
    def _other(self) -> FileSide:
        return self._sides[self._side is self._sides[0]]

    @property
    def _direction(self) -> Direction:
        return Direction.between(self._side.host, self._other.host)

    def lacks_for(self, key: Key) -> str | None:
        _namespace, action, parameters = parse(key.textual_action)
        applies = bool(self.check_action(action, parameters))
        files, transfers = self._side.list, self._panel.list
        if action == "transfer":
            is_ready = applies and (transfers.was_picked or len(transfers.items) == 1)
            return None if is_ready else N_("Select a transfer in its list, and then press {key}.")
        if key.name in _ON_THE_FOLDER:
            is_ready = applies and self._side.location is not None
            return None if is_ready else N_("Open a folder, and then press {key}.")
        takes_selected = key.name in ("copy", "delete") and files.selected
        if applies and (takes_selected or (files.was_picked and files.chosen)):
            return None
        return _WHAT_TO_COPY.get(action, N_("Select a file or a folder, and then press {key}."))

    def badge(self) -> Text:
        count = sum(transfer.awaits_the_user for transfer in self._queue.items)
        return Text(f"({count}) " if count else "", f"bold {colours().yellow}")

    def visit(self, host: str) -> None:
        if not self._has_started:
            self._has_started = True
            servers = self._queue.servers
            self._sides[0].show_host(host if host in servers else next(iter(servers), None))
            self._sides[1].show_host(None)

    def browse(self, name: str, folder: str | None, *, sizes_its_disk: bool = False) -> None:
        """Shows a watched host on the side that has it already, or else on a side with a server."""
        self.visit(name)
        host = name if name in self._queue.servers else None
        side = min(self._sides, key=lambda side: (side.host != host, side.host is None))
        side.show_host(host, folder, sizes_its_disk=sizes_its_disk)
        self._activate(side)

    def hosts_changed(self) -> None:
        self._queue.clear_of_removed_hosts()
        servers = self._queue.servers
        for side in self._sides:
            if side.host is not None and side.host not in servers:
                side.show_host(next(iter(servers), None))
        self.redraw()

    def _transfer_stopped(self, transfer: QueuedTransfer) -> None:
        self._contents_changed(transfer.request.target.host)
        self.services.redraw()
        if not self.display and (transfer.failures or transfer.summary):
            severity: SeverityLevel = "error" if transfer.failures else "information"
            self.notify(transfer_lines.outcome(transfer), severity=severity)
        if self.services.notifications:
            self.services.notifications.transfer_stopped(transfer)

    def focus_list(self) -> None:
        self.screen.set_focus(self._panel.list if self._in_queue else self._side.list)

    def _activate(self, part: FileSide | QueuePanel) -> None:
        self._in_queue = part is self._panel
        self._side = part if isinstance(part, FileSide) else self._side
        self.focus_list()
        self.redraw()

    def redraw(self) -> None:
        if self._in_queue and not self._queue.items:
            self._in_queue = False
            self.focus_list()
        active = self._panel if self._in_queue else self._side
        for part in self._parts:
            part.set_class(part is active, "active")
            part.list.is_active = part is active
        for side in self._sides:
            side.redraw()
        self._panel.redraw(self.size.height)
        self._hint.update(self._copy_hint(), layout=False)
        transfer = self._panel.list.current if self._in_queue else None
        inputs = active, self._side.host, self._other.host, transfer, transfer and transfer.state
        if inputs != self._footer_inputs:  # the footer is slow to rebuild
            self._footer_inputs = inputs
            self.refresh_bindings()

    def _copy_hint(self) -> Text:
        files, target = self._side.list, self._other.location
        if not self._queue.may_write_to(self._other.host):
            return Text(read_only_sentence(self._other.host), colours().yellow)
        if self._flows.checking:
            folder = transfer_lines.location_name(self._flows.checking[0])
            return Text(_("Checking what is in {folder}…").format(folder=folder), colours().yellow)
        if self._in_queue or not target or not (files.selected or files.chosen):
            return Text()
        return copy_hint.line(
            files, target, self._direction, self._side is self._sides[0], self.size.width
        )

    def selection_moved(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        for part in self._parts:
            if self.screen.focused is part.list:
                self._activate(part)

    def on_click(self, click: events.Click) -> None:
        if not self.screen.region.contains(*click.screen_offset):  # the window has shrunk since
            return
        clicked, region = self.screen.get_widget_at(*click.screen_offset)
        if clicked is self._hint and click.chain == 1 and not self._in_queue:
            self._copy_chosen()
        elif isinstance(clicked, FileSide) and click.screen_y == region.y:
            self._activate(clicked)  # its top border, which has the host's name
            self.action_choose_host()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "complete":
            return self._typing_side is not None
        if action == "transfer":
            return self._queue_keys.applies(str(parameters[0]), in_the_list=self._in_queue)
        if self._in_queue:
            return action == "switch"
        if action.upper() in Direction.__members__:
            allowed = self._queue.may_write_to(self._other.host)
            return allowed and action.upper() == self._direction.name
        return True

    @property
    def _typing_side(self) -> FileSide | None:
        return next((side for side in self._sides if self.screen.focused is side.path.field), None)

    def action_switch(self, by: int) -> None:
        parts = self._parts if self._queue.items else self._parts[:-1]  # an empty queue is hidden
        at = parts.index(self._panel if self._in_queue else self._side)
        self._activate(parts[(at + by) % len(parts)])

    def action_open(self) -> None:
        self._side.open_current()

    def action_complete(self) -> None:
        if side := self._typing_side:
            side.path.complete()

    def action_sizes(self) -> None:
        self._side.toggle_sizes()

    def action_shell(self) -> None:
        if folder := self._side.location:
            start_worker(self, self._open_shell, folder)

    async def _open_shell(self, folder: Location) -> None:
        await self._shell.open_in(folder)
        self._contents_changed(folder.host)

    def action_preview(self) -> None:
        if (entry := self._side.list.chosen) and entry.is_folder:
            self._side.open_current()
        elif entry:
            self._start(lambda folder: self._manage.preview(folder, entry.name))

    def action_make_folder(self) -> None:
        self._start(self._manage.make_folder)

    def action_rename(self) -> None:
        if entry := self._side.list.chosen:
            self._start(lambda folder: self._manage.rename(folder, entry.name))

    def action_delete(self) -> None:
        if names := self._chosen_names():
            self._start(lambda folder: self._manage.delete(folder, names))

    def _start(self, flow: Callable[[Location], Awaitable[str | bool | None]]) -> None:
        """Runs a flow in the shown folder. It returns whether that changed, or a new name in it."""

        async def run(side: FileSide, folder: Location) -> None:
            try:
                changed = await flow(folder)
            finally:
                self._is_managing = False
            if isinstance(changed, str) and side.location == folder:
                side.contents_changed(select=changed)
                self._contents_changed(folder.host, but=side)
            elif changed:
                self._contents_changed(folder.host)

        if self._is_managing:
            self.notify(_("An earlier action on files has not finished."))
        elif self._side.location:
            self._is_managing = True
            start_worker(self, run, self._side, self._side.location)

    def _contents_changed(self, host: str | None, but: FileSide | None = None) -> None:
        for side in self._sides:
            if side.host == host and side is not but:
                side.contents_changed()

    def action_up(self) -> None:
        self._side.go_up()

    def action_reload(self) -> None:
        self._side.reload()

    def action_select(self) -> None:
        if entry := self._side.list.current:
            self._side.list.toggle(entry)
            self._side.list.action_move(1)

    def action_select_all(self) -> None:
        self._side.list.toggle_all()

    def action_unselect(self) -> None:
        self._side.list.select_all(on=False)

    def action_sort(self) -> None:
        at = COLUMNS.index(self._side.sorting.column)
        self._side.sort_by(COLUMNS[(at + 1) % len(COLUMNS)])

    def action_reverse(self) -> None:
        self._side.sort_by(self._side.sorting.column)

    def action_type_path(self) -> None:
        self.screen.set_focus(self._side.path.field)

    def action_type_target(self) -> None:
        self.screen.set_focus(self._other.path.field)

    def action_next_host(self) -> None:
        hosts = [*self._queue.servers, None]
        self._side.show_host(hosts[(hosts.index(self._side.host) + 1) % len(hosts)])

    def action_choose_host(self) -> None:
        start_worker(self, self._choose_host, self._side)

    async def _choose_host(self, side: FileSide) -> None:
        hosts = None, *self._queue.servers
        field = FormField(_("Host"), options={h or "": transfer_lines.host_name(h) for h in hosts})
        form = Form(_("Whose files should this side show?"), [], [field], _("Show"), str)
        if (host := await self.services.prompter.fill(form)) is not None:
            side.show_host(host or None)

    def _chosen_names(self) -> set[str]:
        files = self._side.list
        return set(files.selected) or ({files.chosen.name} if files.chosen else set())

    def _copy_chosen(self) -> None:
        if self._side.location and (names := self._chosen_names()):
            start_worker(self, self._copy, self._side, self._side.location, names)

    # One key has a name for each case, so that the footer says what it would do.
    action_download = action_upload = action_across = _copy_chosen

    async def _copy(self, side: FileSide, source: Location, names: Collection[str]) -> None:
        other = self._sides[side is self._sides[0]]
        if not (target := await other.destination()):
            self.notify(_("Nothing was copied: the other side has no folder to copy to."))
        elif await self._flows.copy(source, names, target) and side.list.selected == names:
            side.list.select_all(on=False)

    def action_transfer(self, command: str) -> None:
        self._queue_keys.run(command)
        self.redraw()
