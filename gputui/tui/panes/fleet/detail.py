"""Everything about one GPU and its host, or about a host alone."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from gputui.i18n.text import N_, _, printable
from gputui.model.gpu import Gpu
from gputui.model.host import HostState
from gputui.present import errors, hosts
from gputui.session.session import Session
from gputui.tui.base import keys, timeline_lines
from gputui.tui.base.footer import KeyFooter
from gputui.tui.base.graphs import Graphs
from gputui.tui.base.keys import Key
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import simulated_badge, spread, styled
from gputui.tui.base.theme import colours, dim
from gputui.tui.flows import mps, shell
from gputui.tui.flows.changes import END_JOB, FIX, MODE, PERSISTENCE, RESET
from gputui.tui.flows.launch.again import RUN_AGAIN
from gputui.tui.flows.launch.new import NEW_JOB
from gputui.tui.panes.fleet import detail_tables
from gputui.tui.panes.pane import BROWSE, COPY_EXPORT, LOG

# The Fleet pane has these keys too.
SPAN = Key("span", "t", "app.next_span", N_("Graph a longer period, up to a day"))
GPU_KEYS = (
    NEW_JOB,
    RUN_AGAIN._replace(hint=""),
    FIX,
    mps.TOGGLE,
    PERSISTENCE,
    END_JOB,
    MODE,
    RESET,
)


class DetailScreen(Overlay[None]):
    DEFAULT_CSS = """
    DetailScreen { background: $background; }
    DetailScreen #title { height: 1; padding: 0 1; background: $panel; }
    DetailScreen #error { padding: 1 2; color: $warning; }
    DetailScreen #findings, DetailScreen #timeline { padding: 0 2; }
    DetailScreen VerticalScroll { scrollbar-size-vertical: 1; }
    DetailScreen Graphs { height: 30vh; min-height: 7; }
    DetailScreen .section { padding: 0 1; border: round $border-blurred; }
    """
    KEYS = (
        Key("back", "escape,enter,backspace", "dismiss", N_("Close the details"), N_("back")),
        SPAN._replace(hint=N_("span")),
        *GPU_KEYS,
        LOG,
        COPY_EXPORT,
        BROWSE,
        shell.SHELL,
    )

    def __init__(self, session: Session, selection: Selection) -> None:
        super().__init__()
        keys.bind(self, keys.DETAIL_SCREEN)
        self.selection = selection
        self._fleet = session.fleet
        self._session = session
        self._title = Static(id="title")
        self._error = Static(id="error")
        self._graphs = Graphs(self._fleet)
        self._findings = Static(id="findings")
        self._timeline = Static(id="timeline")
        self._runs = Static(classes="section")
        self._gpu, self._processes, self._host = (Static(classes="section") for _each in range(3))

    def compose(self) -> ComposeResult:
        yield self._title
        with VerticalScroll():
            yield from (self._error, self._findings, self._runs, self._graphs, self._timeline)
            yield from (self._gpu, self._processes, self._host)
        yield KeyFooter()

    def on_mount(self) -> None:
        self._processes.border_title = dim(_("Processes"))
        self._runs.border_title = dim(_("My runs"))
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        if self.selection.host not in self._fleet.states:  # removed, or not recorded at this time
            self.dismiss()
            return
        state, width = self._fleet.states[self.selection.host], self.app.size.width
        sample, gpus = state.sample, self.selection.gpus(self._fleet)
        gpu = next((gpu for gpu in gpus if gpu.index == self.selection.gpu_index), None)
        badge = simulated_badge() if self._session.is_simulated else Text()
        self._title.update(spread(self._heading(state, gpu), badge, width - 2))
        error = state.error or (sample and sample.driver.error)
        _show(self._error, Text(errors.describe(error) if error else ""))
        found = self._session.doctor.findings(state.name)
        found = tuple(f for f in found if gpu is None or (f.gpu and f.gpu.index == gpu.index))
        _show(self._findings, detail_tables.finding_lines(found))
        is_live = state.gpus_are_live(self._fleet.clock())
        runs = sample and detail_tables.run_lines(
            sample, self.selection, width - 5, is_live=is_live
        )
        _show(self._runs, runs or Text())
        self._graphs.display = self._gpu.display = self._processes.display = gpu is not None
        if gpu:
            self._graphs.show(state.name, gpu)
            self._gpu.border_title = dim(hosts.known(gpu.uuid))
            self._gpu.update(detail_tables.gpu_facts(gpu, width))
            self._processes.update(detail_tables.process_table(gpu))
        self._show_timeline(state.name, width)
        self._host.display = sample is not None
        if sample:
            self._host.border_title = dim(hosts.known(sample.machine.hostname))
            self._host.update(detail_tables.host_facts(sample, width))

    def _show_timeline(self, host: str, width: int) -> None:
        history, now = self._fleet.history, self._fleet.clock()
        events = history.events(host, now - history.span_s, now)
        events = [event for event in events if event.concerns(self.selection.gpu_index)]
        _show(self._timeline, timeline_lines.listed(events, now, width - 5))

    def _heading(self, state: HostState, gpu: Gpu | None) -> Text:
        now = self._fleet.clock()
        name = printable(state.name) + (f" · GPU {gpu.index}" if gpu else "")
        parts = [Text(name, f"bold {colours().bright}")]
        phrases = [hosts.connection(state, now)]
        if gpu and state.sample:
            parts.append(Text(hosts.short_name(gpu)))
            found = self._session.doctor.findings(state.name)
            phrases.append(hosts.gpu_state(gpu, state.sample, state.gpus_are_live(now), found))
        return Text("  ").join([*parts, *(styled(phrase) for phrase in phrases if phrase)])


def _show(widget: Static, text: Text) -> None:
    widget.display = bool(text)
    widget.update(text)
