"""The history of one GPU, as a row of graphs."""

import re
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget

from gputui.model.gpu import Gpu
from gputui.monitor.fleet import Fleet
from gputui.monitor.history import Metric
from gputui.text import N_, _
from gputui.tui import gauges, look
from gputui.tui.cells import spread
from gputui.wording import units

_TITLE_MARGIN = 4
_METRICS: dict[Metric, tuple[str, Callable[[], look.Ramp]]] = {
    "utilization_pct": (N_("Util"), lambda: look.ACTIVITY),
    "memory_used_bytes": (N_("Memory"), lambda: look.MEMORY),
    "power_w": (N_("Power"), lambda: look.POWER),
    "temperature_c": (N_("Temp"), lambda: look.HEAT),
}


def _reading_and_top(metric: Metric, gpu: Gpu) -> tuple[str, float | None]:
    if metric == "memory_used_bytes":
        return units.memory_of(
            gpu.memory_used_bytes, gpu.memory_total_bytes
        ), gpu.memory_total_bytes
    if metric == "power_w":
        return units.power_of(gpu.power_w, gpu.power_limit_w), gpu.power_limit_w
    if metric == "temperature_c":
        return units.number(gpu.temperature_c, "°C"), 100
    return units.number(gpu.utilization_pct, "%"), 100


class Graph(Widget):
    DEFAULT_CSS = "Graph { width: 1fr; height: 1fr; border: round $border-blurred; }"

    def __init__(self, fleet: Fleet, metric: Metric) -> None:
        super().__init__()
        self._fleet = fleet
        self._metric = metric
        self._subject: tuple[str, Gpu] | None = None

    def show(self, host: str, gpu: Gpu) -> None:
        self._subject = host, gpu
        live = self._fleet.states[host].gpus_are_live(self._fleet.clock())
        reading = _reading_and_top(self._metric, gpu)[0] if live else units.UNKNOWN
        name = _(_METRICS[self._metric][0])
        room = self.size.width - _TITLE_MARGIN
        if cell_len(f"{name} {reading}") > room:
            reading = re.sub("/[0-9.-]+", "", reading)  # better no total than half of one
        self.border_title = Text.assemble((f"{name} ", look.DIM), (reading, f"bold {look.TEXT}"))
        self.refresh()

    def on_resize(self) -> None:
        if self._subject and self._subject[0] in self._fleet.hosts:  # it may have been removed
            self.show(*self._subject)

    def render(self) -> Text:
        if not self._subject:
            return Text()
        (host, gpu), (width, height) = self._subject, self.size
        span_s, now = width * gauges.CELL_S, self._fleet.clock()
        values = self._fleet.history.series(
            host, gpu.index, self._metric, now, width, gauges.CELL_S
        )
        top = _reading_and_top(self._metric, gpu)[1] or max(filter(None, values), default=None)
        fractions = gauges.scaled(values, top)
        lines = gauges.graph(fractions, height - 1, _METRICS[self._metric][1]())
        axis = spread(Text(f"-{span_s}s", look.DIM), Text(_("now"), look.DIM), width)
        return Text("\n").join([*lines, axis])


class Graphs(Horizontal):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__()
        self._graphs = [Graph(fleet, metric) for metric in _METRICS]

    def compose(self) -> ComposeResult:
        yield from self._graphs

    def show(self, host: str, gpu: Gpu) -> None:
        for graph in self._graphs:
            graph.show(host, gpu)
