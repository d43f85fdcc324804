"""The first line of the screen: the tabs, and a summary of the whole fleet."""

from collections.abc import Iterator, Sequence

from rich.text import Text
from textual import events
from textual.widget import Widget

from gputui.doctor.free.availability import Availability
from gputui.i18n.text import _, ngettext
from gputui.model.host import HostStatus
from gputui.session.session import Session
from gputui.tui.base import keys, theme, transfer_lines
from gputui.tui.base.table import as_many_as_fit, simulated_badge, spread
from gputui.tui.base.theme import colours
from gputui.tui.panes.pane import Pane

_MIN_WIDTH_FOR_LOGO = 96
_DOWN = (HostStatus.UNREACHABLE, HostStatus.LOGIN_FAILED)


class TopBar(Widget):
    DEFAULT_CSS = "TopBar { height: 1; background: $panel; }"
    ALLOW_SELECT = False

    def __init__(self, session: Session, panes: Sequence[Pane], selected_hosts: set[str]) -> None:
        super().__init__()
        self.active = panes[0]
        self._session = session
        self._selected_hosts = selected_hosts
        self._line = Text()
        self._tab_cells = dict.fromkeys(panes, range(0))

    def redraw(self) -> None:
        if (line := self._new_line()) != self._line:
            self._line = line
            self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def render(self) -> Text:
        return self._line

    def _new_line(self) -> Text:
        left = Text.assemble(theme.badge("gputui", colours().green), " ")
        left = left if self.size.width >= _MIN_WIDTH_FOR_LOGO else Text()
        for pane in self._tab_cells:
            start = left.cell_len
            left.append(self._tab(pane))
            self._tab_cells[pane] = range(start, left.cell_len)
        badge = simulated_badge() if self._session.is_simulated else Text()
        space = self.size.width - left.cell_len - badge.cell_len - 2
        right = Text.assemble(as_many_as_fit(self._summary(), space), " ", badge)
        return spread(left, right, self.size.width)

    def _tab(self, pane: Pane) -> Text:
        is_active = pane is self.active
        key = f" {keys.by_name[pane.TAB.name].label} ", colours().green
        title = f"{_(pane.TAB.title)} "
        style = f"bold underline {colours().bright}" if is_active else colours().dim
        background = f"on {colours().cursor}" if is_active else ""
        return Text.assemble(key, (title, style), pane.badge(), style=background)

    async def on_click(self, event: events.Click) -> None:
        for pane, cells in self._tab_cells.items():
            if event.x in cells:
                await self.app.run_action(f"show_pane('{pane.id}')")

    def _summary(self) -> Iterator[Text]:
        """The parts of the summary. In a narrow window the last ones are left out."""
        states, doctor = self._session.fleet.states.values(), self._session.doctor
        if running := self._session.transfers.running:
            arrow = running.direction.value, colours().blue
            yield Text.assemble(arrow, " ", transfer_lines.rate(running))
        if selected := len(self._selected_hosts):
            yield Text(
                ngettext("{count} host selected", "{count} hosts selected", selected).format(
                    count=selected
                ),
                f"bold {colours().pink}",
            )
        if self._session.read_only.everywhere:
            yield Text(_("read-only"), colours().yellow)
        gpus = [gpu for state in states if state.sample for gpu in state.sample.gpus or ()]
        yield Text(ngettext("{count} GPU", "{count} GPUs", len(gpus)).format(count=len(gpus)))
        free = sum(
            [*doctor.available_gpus(s.name).values()].count(Availability.EMPTY) for s in states
        )
        style = f"bold {colours().green}" if free else colours().dim
        yield Text(_("{count} free").format(count=free), style)
        if lost := sum(gpu.is_lost for gpu in gpus):
            yield Text(_("{count} lost").format(count=lost), colours().red)
        if down := sum(state.status in _DOWN for state in states):
            yield Text(_("{count} down").format(count=down), colours().red)
