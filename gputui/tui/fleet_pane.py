"""Every GPU of every host, and in a tall window the history of the selected one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from gputui.actions.operator import Operator
from gputui.model.host import HostState
from gputui.settings.file import SettingsFile
from gputui.text import _, printable
from gputui.tui import fleet_lines, keys, look
from gputui.tui.graphs import Graphs
from gputui.tui.pane import Pane, Selection
from gputui.tui.row_list import RowList
from gputui.wording import problems
from gputui.wording.hosts import known

_GRAPHS_MIN_HEIGHT = 9
_GRAPHS_MAX_HEIGHT = 18
_TALL = 36


class Row(NamedTuple):
    selection: Selection | None
    draw: Callable[[int], Text]
    is_host: bool = False


def _fixed(line: Text) -> Row:
    return Row(None, lambda width: line)


class FleetList(RowList[Row]):
    def key_of(self, item: Row) -> Selection | None:
        return item.selection

    def draw(self, item: Row, width: int) -> Text:
        return item.draw(width)

    def draw_header(self, width: int) -> Text:
        return fleet_lines.gpu_table(width).header()

    def background_of(self, item: Row) -> str:
        return look.PANEL if item.is_host else look.BACKGROUND


class FleetPane(Pane):
    DEFAULT_CSS = "FleetPane > Static { height: 1; padding: 0 1; }"
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings("fleet")

    def __init__(self, operator: Operator, marked: set[str], settings: SettingsFile) -> None:
        super().__init__(operator.fleet, "fleet")
        self._operator = operator
        self._marked = marked
        self._settings = settings
        self._group: str | None = None  # None for all hosts
        self._list = FleetList()
        self._caption = Static()
        self._graphs = Graphs(self.fleet)

    def compose(self) -> ComposeResult:
        yield from (self._list, self._caption, self._graphs)

    @property
    def selection(self) -> Selection | None:
        return row.selection if (row := self._list.current) else None

    def on_row_list_opened(self) -> None:
        self.action_details()

    @property
    def _groups(self) -> dict[str, list[str]]:
        """Those that have a watched host."""
        groups = self._settings.current.groups.items()
        watched = {name: [h for h in self.fleet.hosts if h in members] for name, members in groups}
        return {name: hosts for name, hosts in watched.items() if hosts}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_group" or bool(self._groups)

    def action_next_group(self) -> None:
        names = [None, *self._groups]
        at = names.index(self._group) if self._group in names else 0
        self._group = names[(at + 1) % len(names)]
        self.selection_moved()

    def _blocks(self) -> Iterator[list[Row]]:
        if shown := self._groups.get(self._group or ""):
            sentence = _("Only @{group}: {count} of {total} hosts. {key} shows the next group.")
            counts = {"count": len(shown), "total": len(self.fleet.hosts)}
            sentence = sentence.format(group=self._group, key=keys.shown("group"), **counts)
            yield [_fixed(Text(sentence, look.TEAL))]
        for name in shown or self.fleet.hosts:
            yield list(self._rows(self.fleet.states[name]))

    def redraw(self) -> None:
        height = self.size.height - 1
        blocks = list(self._blocks())
        advice = _("No host is watched. Press {key} to add one.").format(key=keys.shown("hosts"))
        self._list.when_empty = Text(advice, look.DIM)
        needed = sum(map(len, blocks))
        roomy = (
            height - (_GRAPHS_MIN_HEIGHT + 1 if height >= _TALL else 0) >= needed + len(blocks) - 1
        )
        rows = [row for block in blocks for row in (*block, *[_fixed(Text())] * roomy)]
        self._list.show(rows[:-1] if roomy else rows)
        self._redraw_graphs(height - len(self._list.items) - 2)

    def _rows(self, state: HostState) -> Iterator[Row]:
        now, sample = self.fleet.clock(), state.sample
        found, guard = self._operator.doctor.findings(state.name), self._operator.read_only
        notes = fleet_lines.HostNotes(
            found,
            marked=state.name in self._marked,
            read_only=not guard.everywhere and guard.covers(state.name),
            groups=self._settings.current.groups_of(state.name),
        )
        draw = partial(fleet_lines.host_line, state, notes, now)
        yield Row(Selection(state.name), draw, is_host=True)
        if problem := state.problem or (sample and sample.driver.problem):
            sentence = Text(problems.describe(problem))
            for line in sentence.wrap(self.app.console, max(self.size.width - 7, 20))[:4]:
                yield _fixed(Text(f"    {line.plain}", look.YELLOW))
        for gpu in (sample and sample.gpus) or ():
            draw = partial(fleet_lines.gpu_line, state, gpu, found, self.fleet.history, now)
            yield Row(Selection(state.name, gpu.index), draw)
            for part in gpu.mig_slices or ():
                yield Row(None, partial(fleet_lines.slice_line, state, gpu, part, now))

    def _redraw_graphs(self, spare_height: int) -> None:
        selection = self.selection
        sample = selection and self.fleet.states[selection.host].sample
        gpus = sample.gpus or () if sample else ()
        index = (selection.gpu_index or 0) if selection else 0
        fits = spare_height >= _GRAPHS_MIN_HEIGHT or self.size.height > _TALL
        self._caption.display = self._graphs.display = fits and index < len(gpus)
        if selection and self._graphs.display:
            gpu = gpus[index]
            self._graphs.styles.height = min(
                max(spare_height, _GRAPHS_MIN_HEIGHT), _GRAPHS_MAX_HEIGHT
            )
            self._graphs.show(selection.host, gpu)
            title = f"{printable(selection.host)} · GPU {gpu.index}"
            self._caption.update(Text.assemble((title, "bold"), (f"  {known(gpu.name)}", look.DIM)))
