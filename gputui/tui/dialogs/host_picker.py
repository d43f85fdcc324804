"""The dialog in which hosts are ticked, typed and put in groups."""

from collections.abc import Collection
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.widgets import Input

from gputui.i18n.text import _, printable, sentences
from gputui.model.errors import GputuiError
from gputui.present import errors, settings
from gputui.present.messages import say
from gputui.session.host_list import Addition, HostEntry, HostList
from gputui.session.session import Session
from gputui.ssh.importing.imported_host import UnusableHost
from gputui.storage.settings.errors import SettingError, SettingsFileError
from gputui.storage.settings.values import check_group_name
from gputui.transfer.types.request import Location
from gputui.tui.base import transfer_lines
from gputui.tui.base.row_list import RowList
from gputui.tui.base.table import fit, spread
from gputui.tui.base.theme import colours, dim
from gputui.tui.dialogs.forms import FieldsDialog
from gputui.tui.dialogs.host_input import HostInput, NameInput
from gputui.tui.dialogs.modal import Paragraph

_LINES_BESIDE_THE_LIST = 14
_USUAL_ERROR_LINES = 3  # kept free, so that the list seldom changes its height
_TEXT_CELLS = 64  # of a line of the error, less what wrapping wastes


class _HostRows(RowList[HostEntry]):
    BINDINGS: ClassVar = [
        ("space", "tick"),
        ("a", "tick_all"),
        ("delete", "screen.forget"),
        ("enter", "screen.submit"),
        ("q", "screen.answer(None)"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def _note(self, entry: HostEntry) -> str:
        """Points out a host that is only saved, or only watched, or is PuTTY's."""
        if entry.is_from_putty:
            return "PuTTY" if entry.is_usable else _("PuTTY, cannot be used")
        file, is_watched = self._session.settings, entry.name in self._session.fleet.hosts
        if entry.touched or not file.writes or is_watched == (entry.name in file.current.hosts):
            return ""
        return _("not saved yet") if is_watched else _("saved, not watched")

    def key_of(self, item: HostEntry) -> str:
        return item.name

    def draw(self, item: HostEntry, width: int) -> Text:
        checkbox = ("[x] ", f"bold {colours().green}") if item.ticked else ("[ ] ", colours().dim)
        name = printable(item.name)
        groups = printable(" ".join(f"@{group}" for group in item.group_names)), colours().teal
        left = Text.assemble(checkbox, fit(name, max(cell_len(name), 22)), "  ")
        if item.named and item.named.address != item.name:
            left += dim(printable(item.named.address) + " ")
        left.append(*groups)
        return spread(left, dim(self._note(item)), width)

    def draw_header(self, width: int) -> Text:
        ticked = _("{count} ticked").format(count=sum(entry.ticked for entry in self.items))
        keys = _("space: tick   a: all")
        if any(entry.named and not entry.is_from_putty for entry in self.items):
            keys += "   " + _("delete: forget a name")
        return spread(dim(keys), dim(ticked), width)

    def clicked(self, item: HostEntry | None, x: int) -> None:
        (self.action_tick if item else self.action_tick_all)()

    def action_tick(self) -> None:
        if (entry := self.current) and entry.is_usable:
            entry.ticked, entry.touched = not entry.ticked, True
            self.refresh()

    def action_tick_all(self) -> None:
        usable = [entry for entry in self.items if entry.is_usable]
        ticked = not all(entry.ticked for entry in usable)
        for entry in usable:
            entry.ticked, entry.touched = ticked, entry.touched or entry.ticked != ticked
        self.refresh()


class HostPicker(FieldsDialog[bool]):
    """Its answer is True once the user's choice has been applied to the Session."""

    DEFAULT_CSS = """
    HostPicker #frame { width: 76; }
    HostPicker _HostRows { margin-bottom: 1; }
    HostPicker .field { margin-top: 0; }
    HostPicker Paragraphs { margin-bottom: 1; }
    """

    def __init__(self, session: Session, changing_hosts: Collection[str]) -> None:
        explanation = _("The demo keeps your choice only until it ends.")
        if session.settings.writes:
            path = transfer_lines.short_path(Location(None, str(session.settings.path)))
            explanation = _("Your choice is saved in {path}").format(path=printable(path))
        super().__init__(_("Which hosts should gputui watch?"), [Paragraph(explanation)], _("Save"))
        self._load_error, offered = "", []
        try:
            offered = session.known_hosts()
        except GputuiError as error:
            self._load_error = errors.describe(error)
        try:
            session.settings.load()  # it may have been edited since the start
        except SettingsFileError as error:
            self._load_error = settings.describe(error)
        self._hosts = HostList(session, offered)
        self._entries = self._hosts.entries
        self._changing_hosts = changing_hosts
        self._is_first = not any(entry.ticked for entry in self._entries)
        self._list = _HostRows(session)
        self._typed = HostInput(_("user@host:port, or paste: ssh -p 2222 me@10.0.0.5"))
        self._name_field = NameInput(_("optional: what to call the host that you add"), self._typed)
        self._groups = NameInput(_("of the selected host, as in train, vision"), self._typed)
        self.fields = [
            (_("Add a host"), self._typed),
            (_("Its name"), self._name_field),
            (_("Groups"), self._groups),
        ]
        self._warned_of: Addition | None = None
        self._remarks_seen: set[str] = set()  # by name
        self._shows_remark = False
        self._error_lines = _USUAL_ERROR_LINES

    def compose_body(self) -> ComposeResult:
        yield from (self._list, *super().compose_body())

    def on_mount(self) -> None:
        self._show_entries()
        if self._load_error:
            self.show_error(self._load_error)
        self.set_focus(self._list if self._entries else self._typed)

    def on_resize(self) -> None:
        space = max(self.app.size.height - _LINES_BESIDE_THE_LIST - self._error_lines, 2)
        self._list.styles.height = min(len(self._entries) + 1, space)

    def _show_entries(self, select: str | None = None) -> None:
        self._list.show(self._entries, select)
        self._list.display = bool(self._entries)
        self.on_resize()
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        if entry := self._list.current:
            with self.prevent(Input.Changed):
                self._groups.value = entry.groups
            if entry.remark or self._shows_remark:
                self.show_error(entry.remark)
                self._shows_remark = bool(entry.remark)
                self._remarks_seen.add(entry.name)

    def show_error(self, error: str | None) -> None:
        self._shows_remark = False
        self._error_lines = max(cell_len(error or "") // _TEXT_CELLS + 1, _USUAL_ERROR_LINES)
        self.on_resize()
        super().show_error(error)

    def on_paste(self, event: events.Paste) -> None:
        """A paste that no field has taken can only be a host."""
        self.set_focus(self._typed)
        self._typed.on_paste(event)

    def on_host_input_cut(self, event: HostInput.Cut) -> None:
        self.show_error(event.why)

    def action_forget(self) -> None:
        if (entry := self._list.current) and entry.named and not entry.is_from_putty:
            self._hosts.forget(entry)
            self._show_entries()

    @on(Input.Changed)
    def _take_groups(self) -> None:
        if (entry := self._list.current) and self.focused is self._groups:
            entry.groups = self._groups.value
            self._list.refresh()

    def on_descendant_blur(self, event: events.DescendantBlur) -> None:
        # A typed host is added now, so that it can be given groups. Not on the way to any other
        # widget: the user may be about to cancel, and an error would only be in the way.
        if event.widget in (self._typed, self._name_field) and self.focused is self._groups:
            self.show_error(error := self._take_typed())
            if error:  # or the groups would go to the host that is selected
                self.set_focus(self._typed)

    def _take_typed(self) -> str | None:
        """Ticks the hosts that were typed. Returns an error, or a warning the first time."""
        try:
            addition = self._hosts.read(self._typed.value, self._name_field.value.strip())
        except UnusableHost as error:
            return say(error.message)
        except GputuiError as error:
            return errors.describe(error)
        if addition.caveats and addition != self._warned_of:
            self._warned_of = addition
            return sentences(*map(say, addition.caveats), _("Press enter to go on."))
        self._hosts.add(addition)
        if addition.hosts:
            self._typed.value = self._name_field.value = ""
            self._show_entries(list(addition.hosts)[-1])
        return None

    def _unseen_remark(self) -> str | None:
        """What is lost of a PuTTY session that was ticked without being selected."""
        for entry in self._entries:
            if entry.ticked and entry.remark and entry.name not in self._remarks_seen:
                self._show_entries(entry.name)
                return sentences(entry.remark, _("Press enter to go on."))
        return None

    def _check_groups(self) -> str | None:
        for entry in self._entries:
            try:
                for name in entry.group_names:
                    check_group_name(name)
            except SettingError as error:
                self._show_entries(entry.name)
                return say(error.message)
        return None

    def action_submit(self) -> None:
        self._take_groups()
        error = self._take_typed() or self._check_groups() or self._unseen_remark()
        if not error and self._is_first and not any(entry.ticked for entry in self._entries):
            if self.focused is self._list:
                self._list.action_tick()
            if not any(entry.ticked for entry in self._entries):
                error = _("Select or type a host.")
        if error := error or self._apply():
            self.show_error(error)
        else:
            self.action_answer(True)

    def _apply(self) -> str | None:
        """Applies the choice, or returns why it cannot be applied."""
        if busy := self._hosts.busy_hosts(self._changing_hosts):
            sentence = _("{host} has an unfinished change or transfer. End that first.")
            return sentence.format(host=printable(busy[0]))
        try:
            self._hosts.apply()
        except GputuiError as error:
            return errors.describe(error)
        except SettingsFileError as error:
            sentence = _("Your choice was not saved. {why}").format(why=settings.describe(error))
            self.app.notify(sentence, severity="error", timeout=15)
        return None
