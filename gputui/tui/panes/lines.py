"""The line that shows a host, in the Fleet pane and in others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from gputui.doctor.finding import Finding, Severity
from gputui.doctor.rules.driver import driver_hung, driver_slow
from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Machine
from gputui.present import daemons, findings, hosts
from gputui.present.hosts import Phrase, Tone, known
from gputui.present.sweeps import Labels
from gputui.tui.base import bars, theme
from gputui.tui.base.table import fit, spread, styled
from gputui.tui.base.theme import colours, dim

_SHOWN_AS_CONNECTION_STATE = (driver_slow.id, driver_hung.id)


def greyed(line: Text) -> Text:
    """Dims a line whose figures are no longer live."""
    line.stylize(f"not bold {colours().dim}")
    return line


def _meters(machine: Machine, wide: bool) -> list[Text]:
    def meter(label: str, used: float | None, ramp: theme.Ramp) -> Text:
        bar = Text.assemble(bars.bar(used, 8, ramp), " ") if wide else ""
        value = units.percent(used).rjust(3)
        return Text.assemble((f"{label} ", colours().dim), bar, (value, theme.pressure(used)))

    disks = machine.disks or ()
    fullest = max((d.used_fraction for d in disks if d.used_fraction is not None), default=None)
    disk = meter(_("disk"), fullest, theme.MEMORY)
    return [
        meter(_("cpu"), machine.cpu_fraction, theme.LOAD),
        meter(_("ram"), machine.ram_fraction, theme.MEMORY),
        disk if all(d.responding for d in disks) else Text(_("disk hung"), colours().yellow),
    ]


class HostView(NamedTuple):
    """All that the lines of one host are drawn from."""

    state: HostState
    now: float
    findings: Sequence[Finding]
    is_selected: bool
    read_only: bool
    groups: Sequence[str]
    sweeps: Labels

    @property
    def fingerprint(self) -> object:
        """Stays equal while the lines stay the same. Only a host in trouble shows the time."""
        state, now = self.state, self.now
        second = hosts.connection(state, now) and int(now)
        notes = self.findings, self.is_selected, self.read_only, self.groups, self.sweeps
        return state, notes, second, state.gpus_are_live(now)


def host_name(state: HostState, connection: Phrase | None, *, is_selected: bool) -> Text:
    """A host's name, after a dot in the colour of its connection."""
    colour = colours().tones[connection.tone if connection else Tone.GOOD]
    lamp = ("● " if state.status is HostStatus.UP else "○ ", colour)
    tick = ("[x] " if is_selected else "", f"bold {colours().pink}")
    return Text.assemble(lamp, tick, (printable(state.name), f"bold {colours().bright}"), "  ")


def alarm_style(found: Iterable[Finding]) -> str:
    """The style for the worst of the findings that need attention; empty if none does."""
    severities = {finding.severity for finding in found if finding.needs_attention}
    colour = colours().red if Severity.CRITICAL in severities else colours().yellow
    return f"bold {colour}" if severities else ""


def alarms(found: Sequence[Finding]) -> list[Phrase]:
    """Short labels for the findings that need attention, those about the whole host first."""
    # A slow or hung driver is already named beside the host, with the age of its data.
    urgent = [f for f in found if f.needs_attention and f.id not in _SHOWN_AS_CONNECTION_STATE]
    # The findings of a working GPU come last, because its own row shows them too.
    urgent.sort(key=lambda f: f.gpu is not None and not f.gpu.is_lost)
    return list(dict.fromkeys(map(findings.label, urgent)))


def _alarms_within(found: Sequence[Finding], width: int) -> Text:
    """As many labels as fit, but at least the first, and how many more there are."""
    labels = [styled(phrase) for phrase in alarms(found)]
    line = Text()
    for count in range(len(labels), 0, -1):
        more = f" +{len(labels) - count}" if count < len(labels) else ""
        line = Text.assemble(Text("  ").join(labels[:count]), (more, colours().yellow))
        if line.cell_len <= width:
            break
    return line


def host_line(host: HostView, width: int) -> Text:
    state, sample = host.state, host.state.sample
    connection = hosts.connection(state, host.now)
    left = host_name(state, connection, is_selected=host.is_selected)
    parts = [styled(connection)] if connection else []
    parts += [Text(_("read-only"), colours().yellow)] if host.read_only else []
    meters = Text()
    if sample and state.status is HostStatus.UP:
        meters = Text("  ").join(_meters(sample.machine, wide=width >= 140))
        models = Text(hosts.models(sample.gpus or ()))
        if models and not connection:
            parts.append(fit(models, min(models.cell_len, max(width // 5, 12))))
        parts.append(styled(daemons.mps_summary(sample)))
        if sample.driver.version and width >= 140:
            driver = _("driver {version}").format(version=known(sample.driver.version))
            parts.append(dim(driver))
        taken = left.cell_len + sum(part.cell_len + 2 for part in parts)
        if worst := _alarms_within(host.findings, width - taken - meters.cell_len - 1):
            parts.append(worst)
    left.append(Text("  ").join(parts))
    groups = Text(printable("".join(f"  @{name}" for name in host.groups)), colours().teal)
    if left.cell_len + groups.cell_len + meters.cell_len < width:
        left.append(groups)
    return spread(left, meters, width)
