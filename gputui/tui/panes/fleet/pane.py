"""The Fleet pane: every GPU of every host. A tall window also has graphs of the selected one."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from gputui.doctor.free import availability, caveats, environment
from gputui.doctor.free.availability import Availability, Candidate
from gputui.doctor.selection import best_free_gpu
from gputui.i18n.text import N_, _, printable, space_after
from gputui.present import findings
from gputui.present.hosts import known
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.graphs import Graphs
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection
from gputui.tui.base.theme import colours, dim
from gputui.tui.flows import changes, shell
from gputui.tui.panes import pane
from gputui.tui.panes.fleet import host_tiles
from gputui.tui.panes.fleet.detail import GPU_KEYS, SPAN
from gputui.tui.panes.fleet.rows import FleetList, FleetRow, FleetRows, fixed
from gputui.tui.panes.pane import AppServices, Pane, Tab

COMPACT_FROM_HOSTS = 20
_GRAPHS_MIN_HEIGHT = 9
_GRAPHS_MAX_HEIGHT = 18
_PREVIEW_HEIGHT = 11  # a gap, the header, a host and eight GPUs
_TALL = 36
_EDIT_HOSTS = Key(
    "hosts", "h", "app.edit_hosts", N_("Add, remove and group hosts"), N_("hosts"), live_only=True
)


class _Lines(Static):
    """Lines of a known height. A plain Static would lay the whole screen out at each update."""

    DEFAULT_CSS = "_Lines { padding: 0 1; display: none; text-wrap: nowrap; }"
    _shown: Sequence[Text] = ()

    def show(self, lines: Sequence[Text]) -> None:
        if lines != self._shown:
            self._shown, self.display, self.styles.height = lines, bool(lines), len(lines)
            self.update(Text("\n").join(lines), layout=False)


class FleetPane(Pane):
    TAB = Tab("fleet", "1", N_("Fleet"), N_("Fleet: every GPU"))
    WHAT_TO_SELECT = N_("Select a GPU or a host, and then press {key}.")
    KEYS = (
        pane.DETAILS,
        Key("free", "a", "only_free", N_("Show only the GPUs that I can use"), N_("free")),
        Key("copy_devices", "v", "copy_devices", N_("Copy the line to select this GPU")),
        Key("compact", "z", "compact", N_("One line for each host, or for each GPU")),
        SPAN,
        *GPU_KEYS,
        pane.LOG,
        pane.COPY_EXPORT,
        pane.SELECT_HOST,
        pane.UNSELECT_HOSTS,
        pane.BROWSE._replace(help=N_("Browse this host's files")),
        shell.SHELL,
        changes.INSTALL_KEY,
        _EDIT_HOSTS,
        Key("group", "g", "next_group", N_("Show the next group of hosts"), N_("group")),
        pane.REFRESH,
    )

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(session, services)
        self._rows = FleetRows(session, services.selected_hosts)
        self._group: str | None = None  # None for all hosts
        self._wants_compact: bool | None = None  # None leaves it to the number of hosts
        self._only_free = False
        self._copied: tuple[Selection, str] | None = None
        self._graphed: object = None
        self._banner, self._caption = _Lines(), _Lines()
        self._list, self._preview = FleetList(), FleetList()
        self._preview.can_focus = self._preview.has_cursor = False
        self._preview.styles.height = _PREVIEW_HEIGHT - 1
        self._preview.styles.margin = (1, 0, 0, 0)
        self._graphs = Graphs(self.fleet)

    def compose(self) -> ComposeResult:
        yield from (self._banner, self._list, self._preview, self._caption, self._graphs)

    @property
    def selection(self) -> Selection | None:
        return row.selection if (row := self._list.current) else None

    @property
    def _groups(self) -> dict[str, list[str]]:
        """The groups that have a watched host, each with its watched hosts."""
        groups = self.session.settings.current.groups.items()
        watched = {name: [h for h in self.fleet.hosts if h in members] for name, members in groups}
        return {name: hosts for name, hosts in watched.items() if hosts}

    @property
    def _hosts(self) -> list[str]:
        return (self._group and self._groups.get(self._group)) or list(self.fleet.hosts)

    @property
    def _is_compact(self) -> bool:
        by_number = self._wants_compact is None and len(self._hosts) >= COMPACT_FROM_HOSTS
        return not self._only_free and (self._wants_compact or by_number)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_group" or bool(self._groups)

    def action_next_group(self) -> None:
        names = [None, *self._groups]
        at = names.index(self._group) if self._group in names else 0
        self._group = names[(at + 1) % len(names)]
        self._view_changed()

    def action_compact(self) -> None:
        self._wants_compact, self._only_free = not self._is_compact, False
        self._view_changed()

    def action_only_free(self) -> None:
        self._only_free = not self._only_free
        usable = {host: self.session.doctor.candidates(host) for host in self._hosts}
        if self._only_free and (best := best_free_gpu(usable)):
            self.redraw(Selection(*best))
            self.action_copy_devices()
        self._view_changed()

    def action_copy_devices(self) -> None:
        if not (selection := self.selection):
            return
        if line := self._devices_line(selection):
            self.app.copy_to_clipboard(line)
            self._copied = selection, line
            self.redraw()
        else:
            sentence = _("No GPU on that host is free for you now. {key} shows the available GPUs.")
            self.notify(sentence.format(key=keys.shown("free")))

    def _view_changed(self) -> None:
        selection = self.selection
        self.redraw(Selection(selection.host) if selection and self._is_compact else selection)
        self.refresh_bindings()

    def _candidates(self, selection: Selection) -> list[Candidate]:
        """The selected GPU or its best slice if that is usable, or a host's empty GPUs."""
        sample = self.fleet.states[selection.host].sample
        usable = self.session.doctor.candidates(selection.host)
        if selection.gpu_index is None:
            usable = [each for each in usable if each.availability is Availability.EMPTY]
        else:
            usable = [each for each in usable if each.device.gpu.index == selection.gpu_index]
        return availability.for_one_job(usable, sample) if sample else []

    def _devices_line(self, selection: Selection) -> str:
        """The variables that select the selection's candidates. Empty if it has none."""
        sample, doctor = self.fleet.states[selection.host].sample, self.session.doctor
        devices = [each.device for each in self._candidates(selection)]
        if not (sample and devices):
            return ""
        variables = environment.device_variables(sample, devices, doctor.findings(selection.host))
        return printable(environment.shell_text(variables))

    def selection_moved(self) -> None:
        """Redraws only the preview in the compact view. The tiles can wait for the next redraw."""
        if self._is_compact and not self._copied:
            self._redraw_preview()
            self.refresh_bindings()
        else:
            super().selection_moved()

    def _redraw_preview(self) -> None:
        if self._preview.display and (at := self.selection) and at.host in self.fleet.states:
            self._preview.show(self._blocks([at.host])[0])

    def visit(self, host: str) -> None:
        self._graphed = None

    def redraw(self, select: Selection | None = None) -> None:
        hosts, is_compact, selected = self._hosts, self._is_compact, select or self.selection
        selected = selected if selected and selected.host in self.fleet.states else None
        height = self.full_size.height - 1 - self._show_banner(selected)
        self._list.is_compact = is_compact
        samples = (self.fleet.states[host].sample for host in hosts)
        self._list.has_runs = self._preview.has_runs = any(s and s.runs for s in samples)
        self._list.when_empty = dim(self._why_empty())
        self._preview.display = is_compact and self._preview_fits(len(hosts), height)
        if is_compact:
            height -= _PREVIEW_HEIGHT * self._preview.display
            columns = host_tiles.columns(len(hosts), self.full_size.width, height)
            self._list.show(list(self._rows.tiles(hosts)), select, columns)
        elif self._only_free:
            self._list.show(list(self._rows.usable(hosts)), select)
        else:
            self._list.show(self._spaced(self._blocks(hosts), height), select)
        self._redraw_preview()
        if self.selection != selected:  # it is gone, and the cursor is on its neighbour
            self._show_banner(self.selection)
        self._redraw_graphs(None if is_compact else height - len(self._list.items) - 2)

    def _why_empty(self) -> str:
        if self.fleet.hosts:
            return _("No GPU is free for you now.")
        return _("No host is watched. Press {key} to add one.").format(key=keys.shown("hosts"))

    def _preview_fits(self, count: int, height: int) -> bool:
        left = height - _PREVIEW_HEIGHT
        return 0 < count <= left * host_tiles.columns(count, self.full_size.width, left)

    def _blocks(self, hosts: list[str]) -> list[list[FleetRow]]:
        return self._rows.blocks(hosts, self.app.console, self.full_size.width)

    @staticmethod
    def _spaced(blocks: list[list[FleetRow]], height: int) -> list[FleetRow]:
        """Joins the hosts' blocks, with an empty row between them if the height allows it."""
        space = height - (_GRAPHS_MIN_HEIGHT + 1 if height >= _TALL else 0)
        gap = [fixed(Text())] * (space >= sum(map(len, blocks)) + len(blocks) - 1)
        return [row for block in blocks for row in (*gap, *block)][len(gap) :]

    def _show_banner(self, selection: Selection | None) -> int:
        """Shows the notices above the list, and returns their height."""
        console, width = self.app.console, max(self.full_size.width - 2, 1)
        lines = [line for text in self._notices(selection) for line in text.wrap(console, width)]
        self._banner.show(lines)
        return len(lines)

    def _notices(self, selection: Selection | None) -> list[Text]:
        notices = []
        if self._group and (shown := self._groups.get(self._group)):
            sentence = _("Only @{group}: {count} of {total} hosts. {key} shows the next group.")
            counts = {"count": len(shown), "total": len(self.fleet.hosts)}
            sentence = sentence.format(group=self._group, key=keys.shown("group"), **counts)
            notices.append(Text(sentence, colours().teal))
        if self._copied and self._copied[0] != selection:
            self._copied = None
        if self._only_free:
            sentence = _("Only GPUs that you can use. {copy} copies a GPU's line, {all} shows all.")
            sentence = sentence.format(copy=keys.shown("copy_devices"), all=keys.shown("free"))
            notices.append(Text(sentence, colours().teal))
        # A copied line is shown as well, because some terminals silently refuse to copy.
        if selection and (self._copied or self._only_free):
            line = self._copied[1] if self._copied else self._devices_line(selection)
            label = _("Copied, for {host}:") if self._copied else _("For {host}:")
            label = label.format(host=printable(selection.host))
            notices.append(
                Text.assemble(dim(label), space_after(label), (line, f"bold {colours().bright}"))
            )
            doubts = caveats.merged(each.caveats for each in self._candidates(selection))
            notices += [Text(text, colours().yellow) for text in findings.caveat_lines(doubts)]
        return notices

    def _redraw_graphs(self, spare_height: int | None) -> None:
        selection = self.selection
        gpus = selection.gpus(self.fleet) if selection else []
        is_tall = self.full_size.height > _TALL
        fits = spare_height is not None and (spare_height >= _GRAPHS_MIN_HEIGHT or is_tall)
        self._graphs.display = fits and bool(gpus)
        caption = []
        if selection and spare_height is not None and self._graphs.display:
            gpu, height = gpus[0], max(spare_height, _GRAPHS_MIN_HEIGHT)
            self._graphs.styles.height = min(height, _GRAPHS_MAX_HEIGHT)
            # Samples of other hosts cause four redraws a second, and graphs are slow to draw.
            graphed = selection.host, gpu, int(self.fleet.clock()), self.fleet.history.span_s
            if graphed != self._graphed:
                self._graphed = graphed
                self._graphs.show(selection.host, gpu)
            title = f"{printable(selection.host)} · GPU {gpu.index}"
            caption = [Text.assemble((title, "bold"), dim(f"  {known(gpu.name)}"))]
        self._caption.show(caption)
