"""What the Fleet pane lists in each of its views, and the list that draws it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from gputui.doctor.free.availability import Availability
from gputui.doctor.free.device import Device
from gputui.i18n.text import N_, _
from gputui.model.gpu import Gpu
from gputui.present import errors
from gputui.present.sweeps import Sweeps
from gputui.session.session import Session
from gputui.tui.base.row_list import RowList
from gputui.tui.base.selection import Selection
from gputui.tui.base.theme import colours
from gputui.tui.panes import lines
from gputui.tui.panes.fleet import gpu_lines, host_tiles
from gputui.tui.panes.lines import HostView

# By a Candidate's availability, and whether it would slow others.
_HEADINGS = {
    (Availability.EMPTY, False): N_("Empty: {count}"),
    (Availability.SHARED, False): N_("In use, but no other user's job is working: {count}"),
    (Availability.SHARED, True): N_(
        "Another user's job is working: {count}. Sharing can make both three times slower."
    ),
}


class FleetRow(NamedTuple):
    """A row that is drawn only when it is visible, so that a long list costs next to nothing."""

    selection: Selection | None
    draw: Callable[[int], Text]
    fingerprint: object  # all that `draw` depends on
    is_host: bool = False
    is_under_a_gpu: bool = False


def fixed(line: Text) -> FleetRow:
    """A row that shows this line, and cannot be selected."""
    return FleetRow(None, lambda width: line, (line.plain, line.style))


class FleetList(RowList[FleetRow]):
    is_compact = has_runs = False

    def key_of(self, item: FleetRow) -> Selection | None:
        return item.selection

    def fingerprint_of(self, item: FleetRow) -> object:
        return item.selection, item.fingerprint

    def continues_above(self, item: FleetRow) -> bool:
        return item.is_under_a_gpu

    def draw(self, item: FleetRow, width: int) -> Text:
        return item.draw(width)

    def draw_header(self, width: int) -> Text:
        if self.is_compact:
            return host_tiles.legend(width)
        return gpu_lines.header(width, has_runs=self.has_runs)

    def background_of(self, item: FleetRow) -> str:
        return colours().panel if item.is_host else colours().background


class FleetRows:
    """Makes the rows of each view from the Session."""

    def __init__(self, session: Session, selected_hosts: set[str]) -> None:
        self._session = session
        self._fleet = session.fleet
        self._usable_on = session.doctor.available_gpus
        self._selected_hosts = selected_hosts
        self._sweeps = Sweeps()
        self._blocks: dict[str, tuple[object, list[FleetRow]]] = {}

    def blocks(self, names: Iterable[str], console: Console, width: int) -> list[list[FleetRow]]:
        """For each host, its row and those of its GPUs. A host that has not changed keeps them."""
        self._sweeps.update(self._fleet.states.values())
        before, self._blocks = self._blocks, {}
        for name, host in self._views(names).items():
            fingerprint = width, host.fingerprint
            if name in before and before[name][0] == fingerprint:
                self._blocks[name] = before[name]
            else:
                self._blocks[name] = fingerprint, list(self._block(host, console, width))
        return [rows for _, rows in self._blocks.values()]

    def tiles(self, names: Sequence[str]) -> Iterator[FleetRow]:
        """The rows of the compact view, one for each host."""
        name_width = host_tiles.name_width(names)
        for name, host in self._views(names).items():
            draw = partial(host_tiles.tile, host, self._usable_on, name_width)
            yield FleetRow(Selection(name), draw, (name_width, host.fingerprint))

    def usable(self, names: Sequence[str]) -> Iterator[FleetRow]:
        """The rows of the usable GPUs. The hosts keep their order, so that the list stays still."""
        self._sweeps.update(self._fleet.states.values())
        usable = {name: self._session.doctor.candidates(name) for name in names}
        listed: set[tuple[str, int]] = set()  # a GPU with slices of several kinds appears once
        for kind, heading in _HEADINGS.items():
            devices = [
                (name, each.device)
                for name, candidates in usable.items()
                for each in candidates
                if (each.availability, each.slows_others) == kind
                and (name, each.device.gpu.index) not in listed
            ]
            if devices:
                colour = colours().green if kind[0] is Availability.EMPTY else colours().yellow
                count = _count([device for _name, device in devices])
                yield fixed(Text(_(heading).format(count=count), f"bold {colour}"))
            listed |= (here := {(name, device.gpu.index) for name, device in devices})
            for name, host in self._views(dict(devices)).items():
                yield _host_row(host)._replace(selection=None)
                gpus = Selection(name).gpus(self._fleet)
                yield from self._gpu_rows(host, [g for g in gpus if (name, g.index) in here])

    def _views(self, names: Iterable[str]) -> dict[str, HostView]:
        session, now = self._session, self._fleet.clock()
        return {
            name: HostView(
                self._fleet.states[name],
                now,
                session.doctor.findings(name),
                is_selected=name in self._selected_hosts,
                read_only=not (session.read_only.everywhere or session.can_change(name)),
                groups=session.settings.current.groups_of(name),
                sweeps=self._sweeps.labels,
            )
            for name in names
        }

    def _block(self, host: HostView, console: Console, width: int) -> Iterator[FleetRow]:
        yield _host_row(host)
        sample = host.state.sample
        if error := host.state.error or (sample and sample.driver.error):
            for line in Text(errors.describe(error)).wrap(console, max(width - 7, 20))[:4]:
                yield fixed(Text(f"    {line.plain}", colours().yellow))
        yield from self._gpu_rows(host, (sample and sample.gpus) or ())

    def _gpu_rows(self, host: HostView, gpus: Iterable[Gpu]) -> Iterator[FleetRow]:
        fingerprint, sample = host.fingerprint, host.state.sample
        listed = gpu_lines.listed_under(sample) if sample else {}
        for gpu in gpus:
            draw = partial(gpu_lines.gpu_line, host, gpu, self._fleet.history)
            yield FleetRow(Selection(host.state.name, gpu.index), draw, fingerprint)
            for part in gpu.mig_slices or ():
                draw = partial(gpu_lines.slice_line, host, gpu, part)
                yield FleetRow(None, draw, (part, fingerprint), is_under_a_gpu=True)
            under = listed.get(gpu.index, [])
            for at, each in enumerate(under, 1):
                draw = partial(gpu_lines.line_under, host, gpu, each, at == len(under))
                yield FleetRow(None, draw, (gpu.index, at, fingerprint), is_under_a_gpu=True)


def _count(devices: Sequence[Device]) -> str:
    """Such as "4 + 1 MIG". The top bar counts whole GPUs only, and the two must agree."""
    slices = sum(device.part is not None for device in devices)
    return f"{len(devices) - slices} + {slices} MIG" if slices else str(len(devices))


def _host_row(host: HostView) -> FleetRow:
    draw = partial(lines.host_line, host)
    return FleetRow(Selection(host.state.name), draw, host.fingerprint, is_host=True)
