"""The compact view: a host in a few cells, and as many columns as the hosts need."""

import math
from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from gputui.doctor import free
from gputui.doctor.finding import Finding, Severity
from gputui.doctor.free import Room
from gputui.model.gpu import Gpu
from gputui.model.host import HostState, Status
from gputui.text import N_, _, printable
from gputui.tui import fleet_lines, keys, look
from gputui.tui.cells import as_many_as_fit, fit, shortened, styled
from gputui.tui.fleet_lines import HostNotes
from gputui.wording import hosts

_CARDS = 8  # more take the room of what follows them
_NARROWEST = 16  # with the cursor's cell
_LONGEST_NAME = 24
_LOADS = "▁▂▃▄▅▆▇"
_ABSENT = {
    Status.CONNECTING: N_("waiting"),
    Status.UNREACHABLE: N_("down"),
    Status.LOGIN_FAILED: N_("no login"),
}


def columns(count: int, width: int, height: int) -> int:
    """The fewest that show every host, unless a tile would be too narrow."""
    return max(min(math.ceil(count / max(height, 1)), width // _NARROWEST), 1)


def name_width(names: Sequence[str]) -> int:
    return min(max((cell_len(printable(name)) for name in names), default=0), _LONGEST_NAME)


def legend(width: int) -> Text:
    meanings = (
        (keys.shown("compact"), look.GREEN, _("every card")),
        ("○", look.GREEN, _("free")),
        ("▁▄▇", look.TEAL, _("load")),
        ("!", look.YELLOW, _("trouble")),
        ("×", look.RED, _("lost")),
        ("░", look.DIM, _("unknown")),
    )
    parts = (
        Text.assemble((sign, colour), (f" {word}", look.DIM)) for sign, colour, word in meanings
    )
    return as_many_as_fit(parts, width)


def _alarm(found: Sequence[Finding]) -> tuple[str, str] | None:
    loud = {finding.severity for finding in found if finding.is_loud}
    return ("!", f"bold {look.RED if Severity.CRITICAL in loud else look.YELLOW}") if loud else None


def _card(gpu: Gpu, rooms: Mapping[int, Room], found: Sequence[Finding]) -> Text:
    if gpu.is_lost:
        return Text("×", f"bold {look.RED}")
    if rooms.get(gpu.index) is Room.EMPTY:
        return Text("○", f"bold {look.GREEN}")
    if found and (alarm := _alarm([f for f in found if f.gpu and f.gpu.index == gpu.index])):
        return Text(*alarm)
    if gpu.utilization_pct is None:
        return Text("░", look.DIM)
    load = min(gpu.utilization_pct / 100, 1)
    level = round(load * (len(_LOADS) - 1))
    return Text(_LOADS[level], look.shade(look.ACTIVITY, level / len(_LOADS), 0.75))


def _cards(state: HostState, found: Sequence[Finding], now: float) -> Text:
    if state.status is not Status.UP or not state.sample:
        colour = look.DIM if state.status is Status.CONNECTING else f"bold {look.RED}"
        return Text(_(_ABSENT[state.status]), colour)
    if not (gpus := state.sample.gpus):
        return Text(_("no GPU") if gpus == () else "░", look.DIM)
    if not state.gpus_are_live(now):
        return Text("░" * len(gpus), look.DIM)
    rooms = free.rooms(state.sample, findings=found)
    return Text().join(_card(gpu, rooms, found) for gpu in gpus)


def _words(state: HostState, notes: HostNotes, now: float, width: int) -> Text:
    """For a tile that has room to spare."""
    trouble, sample = hosts.connection(state, now), state.sample
    parts = [styled(trouble)] if trouble else []
    if alarms := fleet_lines.alarms(notes.findings, width):
        parts.append(alarms)
    if sample and state.status is Status.UP:
        users = dict.fromkeys(printable(job.user or "?") for job in sample.jobs)
        parts += [Text(hosts.models(sample.gpus or ()), look.DIM), Text(" ".join(users), look.BLUE)]
    return fit(Text("  ").join(filter(None, parts)), width)


def tile(state: HostState, notes: HostNotes, now: float, names: int, width: int) -> Text:
    """`names` is the width of the longest name."""
    names = max(min(names, width - _CARDS - 1), 1)
    name = ("*" if notes.marked else "") + printable(state.name)
    line = fit(Text(shortened(name, names), look.PINK if notes.marked else ""), names)
    gap = " " * (width - names > _CARDS + 3)
    line = Text.assemble(line, gap, _alarm(notes.findings) or " ", gap)
    cards = _cards(state, notes.findings, now)
    line.append(fit(cards, min(max(cards.cell_len, _CARDS), width - line.cell_len)))
    if (spare := width - line.cell_len - 3) >= 10:
        line.append("  ").append(_words(state, notes, now, spare))
    return line
