"""The compact view: a host in a few cells, and as many columns as the hosts need."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from rich.cells import cell_len
from rich.style import StyleType
from rich.text import Text

from gputui.doctor.finding import Finding
from gputui.doctor.free.availability import Availability
from gputui.i18n.text import N_, _, printable
from gputui.model.gpu import Gpu
from gputui.model.host import HostStatus
from gputui.present import hosts
from gputui.present.hosts import Phrase, Tone
from gputui.tui.base import keys, theme
from gputui.tui.base.table import Column, Table, as_many_as_fit, fit, glyphs, shortened, styled
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes import lines
from gputui.tui.panes.lines import HostView

_MIN_GPU_CELLS = 8  # a host with more GPUs takes space from its words
_MIN_TILE_WIDTH = 16  # with the cursor's cell
_MAX_NAME_WIDTH = 24
_MIN_WIDTH_FOR_WORDS = 16
_LOAD_GLYPHS = "▁▂▃▄▅▆▇"
_STATUS_WORDS = {
    HostStatus.CONNECTING: N_("waiting"),
    HostStatus.UNREACHABLE: N_("down"),
    HostStatus.LOGIN_FAILED: N_("no login"),
}

UsableOn = Callable[[str], Mapping[int, Availability]]


def columns(count: int, width: int, height: int) -> int:
    """The fewest columns that show every host, unless a tile would then be too narrow."""
    return max(min(math.ceil(count / max(height, 1)), width // _MIN_TILE_WIDTH), 1)


def name_width(names: Sequence[str]) -> int:
    return min(max((cell_len(printable(name)) for name in names), default=0), _MAX_NAME_WIDTH)


def legend(width: int) -> Text:
    """The header of the compact view, which explains its signs."""
    meanings = (
        (keys.shown("compact"), colours().green, _("every GPU")),
        ("○", colours().green, _("free")),
        ("▁▄▇", colours().teal, _("load")),
        ("!", colours().yellow, _("trouble")),
        ("×", colours().red, _("lost")),
        ("░", colours().dim, _("unknown")),
    )
    parts = (Text.assemble((sign, colour), dim(f" {word}")) for sign, colour, word in meanings)
    return as_many_as_fit(parts, width)


def _gpu_glyph(
    gpu: Gpu, usable: Mapping[int, Availability], found: Sequence[Finding]
) -> tuple[str, StyleType]:
    if gpu.is_lost:
        return "×", f"bold {colours().red}"
    if usable.get(gpu.index) is Availability.EMPTY:
        return "○", f"bold {colours().green}"
    if own := [f for f in found if f.gpu and f.gpu.index == gpu.index]:
        return "!", lines.alarm_style(own)
    if gpu.utilization_pct is None:
        return "░", colours().dim
    level = round(min(gpu.utilization_pct / 100, 1) * (len(_LOAD_GLYPHS) - 1))
    return _LOAD_GLYPHS[level], theme.shade(theme.ACTIVITY, level / len(_LOAD_GLYPHS), 0.75)


def _gpu_glyphs(host: HostView, usable_on: UsableOn) -> Text:
    state = host.state
    if state.status is not HostStatus.UP or not state.sample:
        colour = colours().dim if state.status is HostStatus.CONNECTING else f"bold {colours().red}"
        return Text(_(_STATUS_WORDS[state.status]), colour)
    if not (gpus := state.sample.gpus):
        return dim(_("no GPU") if gpus == () else "░")
    if not state.gpus_are_live(host.now):
        return dim("░" * len(gpus))
    usable, urgent = usable_on(state.name), [f for f in host.findings if f.needs_attention]
    return glyphs([_gpu_glyph(gpu, usable, urgent) for gpu in gpus])


def _words(host: HostView) -> tuple[Phrase, ...]:
    """More about the host, for a tile that has space to spare."""
    connection, sample = hosts.connection(host.state, host.now), host.state.sample
    phrases = [*filter(None, [connection]), *lines.alarms(host.findings)]
    if sample and host.state.status is HostStatus.UP:
        processes = (process for gpu in sample.gpus or () for process in gpu.processes or ())
        users = " ".join({job.user or "?": None for job in processes if job.is_job})
        phrases += [Phrase(hosts.models(sample.gpus or ()), Tone.QUIET), Phrase(printable(users))]
    return tuple(phrase for phrase in phrases if phrase.text)


@lru_cache(maxsize=256)
def _fitted(phrases: tuple[Phrase, ...], width: int, chosen: theme.Colours) -> Text:
    return fit(Text("  ").join(map(styled, phrases)), width)


@lru_cache(maxsize=16)
def _table(names: int, gpus: int, width: int) -> Table:
    names = max(min(names, width - _MIN_GPU_CELLS - 1), 1)
    gap = int(width - names > _MIN_GPU_CELLS + 3)
    left = width - names - 1 - 2 * gap
    columns = [
        Column("name", "", names, gap=0),
        Column("alarm", "", 1, gap=gap),
        Column("gpus", "", min(max(gpus, _MIN_GPU_CELLS), left), gap=gap),
    ]
    if (spare := left - columns[-1].width - 3) >= _MIN_WIDTH_FOR_WORDS:
        columns.append(Column("words", "", spare, gap=2))
    return Table(columns, width)


def tile(host: HostView, usable_on: UsableOn, names: int, width: int) -> Text:
    """One host in the compact view. `names` is the width of the longest host name."""
    gpus = _gpu_glyphs(host, usable_on)
    table = _table(names, gpus.cell_len, width)
    name = shortened("*" * host.is_selected + printable(host.state.name), table.width_of("name"))
    cells = {"gpus": gpus, "name": Text(name, colours().pink if host.is_selected else "")}
    if style := lines.alarm_style(host.findings):
        cells["alarm"] = Text("!", style)
    if spare := table.width_of("words"):
        cells["words"] = _fitted(_words(host), spare, colours())
    return table.line(**cells)
