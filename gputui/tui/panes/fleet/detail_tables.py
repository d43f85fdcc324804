"""The facts that the detail view lists."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from gputui.doctor.finding import Finding
from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.model.fraction import fraction
from gputui.model.gpu import Gpu
from gputui.model.gpu_gauges import GAUGES
from gputui.model.sample import Sample
from gputui.present import daemons, findings, hosts, jobs
from gputui.present.hosts import known
from gputui.tui.base import bars, theme
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import shortened, styled
from gputui.tui.panes import run_cells

Fact = tuple[str, str | Text]


def _grid(facts: list[Fact], facts_per_row: int) -> Table:
    grid = Table.grid(padding=(0, 2), expand=True)
    for _column in range(facts_per_row):
        grid.add_column(style=theme.colours().dim, no_wrap=True)
        grid.add_column(ratio=1, overflow="fold")
    for start in range(0, len(facts), facts_per_row):
        row = facts[start : start + facts_per_row]
        grid.add_row(*(Text.assemble(cell) for fact in row for cell in fact))
    return grid


def gpu_facts(gpu: Gpu, width: int) -> RenderableType:
    clocks = _("{now} of {most} MHz").format(
        now=units.number(gpu.sm_clock_mhz), most=units.number(gpu.max_sm_clock_mhz)
    )
    throttle_style = theme.colours().red if gpu.harmful_throttling else theme.colours().text
    persistence_style = theme.colours().yellow if gpu.persistence is False else ""
    facts: list[Fact] = [
        (_("Bus id"), known(gpu.bus_id)),
        (_("Memory errors"), known(gpu.uncorrected_errors)),
        (_("SM clock"), clocks),
        (_("Memory clock"), units.number(gpu.memory_clock_mhz, " MHz")),
        (_("Throttled by"), Text(hosts.throttling(gpu.throttle_reasons), throttle_style)),
        *(
            (_(gauge.detail.label), units.number(gauge.value(gpu), gauge.detail.unit))
            for gauge in GAUGES
            if gauge.detail
        ),
        (_("Persistence"), Text(hosts.on_off(gpu.persistence), persistence_style)),
        (_("Compute mode"), hosts.compute_mode(gpu.compute_mode)),
    ]
    slices: list[Fact] = [
        (
            f"MIG {known(mig.index)}",
            _("{memory}, instance {instance}").format(
                memory=units.memory_of(mig.memory_used_bytes, mig.memory_total_bytes),
                instance=known(mig.gpu_instance),
            ),
        )
        for mig in gpu.mig_slices or ()
    ]
    return Group(_load_summary(gpu), _grid(facts + slices, 4 if width >= 140 else 2))


def _load_summary(gpu: Gpu) -> Text:
    summary = _("UTIL {load}, at {power} of the power limit").format(
        load=units.number(gpu.utilization_pct, "%"),
        power=units.percent(fraction(gpu.power_w, gpu.power_limit_w)),
    )
    if gpu.sm_activity_pct is not None:
        summary += _(", SMs {share} active").format(share=units.number(gpu.sm_activity_pct, "%"))
    caveat = _("UTIL only means that a kernel was running, even a very small one.")
    return Text.assemble(_("{sentence}. ").format(sentence=summary), (caveat, theme.colours().dim))


def finding_lines(found: Sequence[Finding]) -> Text:
    lines = (Text.assemble(styled(findings.severity(f)), "  ", findings.headline(f)) for f in found)
    return Text("\n").join(lines)


def run_lines(sample: Sample, at: Selection, width: int, *, is_live: bool) -> Text:
    """The command and progress of each run of mine on the selected GPU or host."""
    lines: list[Text] = []
    waiting = {each.process.identity: each for each in sample.launches or () if each.after_pid}
    for run in sample.runs or ():
        is_chosen = at.process is not None and run.includes(at.process)
        is_here = at.gpu_index in (None, *(gpu.index for gpu in sample.gpus_of(run)))
        if is_chosen or is_here:
            pid = theme.dim(f"pid {known(run.process.pid)}  ")
            command = shortened(hosts.short_command(run.process), width - pid.cell_len)
            name = Text.assemble(pid, (command, "bold"))
            progress = run_cells.progress_or_reason(run, sample.taken_at, is_live=is_live)
            if launch := waiting.get(run.identity):
                progress = run_cells.launch_sentence(launch)
            lines = [name, progress, *lines] if is_chosen else [*lines, name, progress]
    return Text("\n").join(lines)


def process_table(gpu: Gpu) -> RenderableType:
    if not gpu.processes:
        return Text(
            _("process list unavailable") if gpu.processes is None else _("none"),
            theme.colours().dim,
        )
    table = Table(box=None, pad_edge=False, header_style=theme.colours().dim)
    table.add_column(_("PID"), justify="right", no_wrap=True)
    for title in (_("USER"), _("TYPE")):
        table.add_column(title, no_wrap=True)
    for title in (_("MEMORY"), _("SHARE"), _("TIME")):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column(_("COMMAND"), overflow="fold")
    for process in gpu.processes:
        command = Text(known(process.command))
        if places := jobs.whereabouts(process):
            command.append("\n" + " · ".join(places), theme.colours().dim)
        table.add_row(
            known(process.pid),
            Text(known(process.user), theme.colours().blue),
            Text(known(process.kind)),
            units.memory(process.memory_bytes),
            units.number(process.gpu_pct, "%"),
            units.duration(process.running_s),
            command,
        )
    return table


def host_facts(sample: Sample, width: int) -> RenderableType:
    machine, driver, cells = sample.machine, sample.driver, 30 if width >= 140 else 16

    def bar(used: float | None, ramp: theme.Ramp, words: str) -> Text:
        share = (units.percent(used).rjust(5), theme.pressure(used))
        return Text.assemble(bars.bar(used, cells, ramp), share, "  ", words)

    versions = _("{version}, CUDA {cuda}").format(
        version=known(driver.version), cuda=known(driver.cuda_version)
    )
    cores = _("{count} cores").format(count=known(machine.cpu_count))
    ram = units.memory_of(machine.ram_used_bytes, machine.ram_total_bytes)
    facts: list[Fact] = [
        (_("Driver"), versions),
        (_("CPU"), bar(machine.cpu_fraction, theme.LOAD, cores)),
        (_("RAM"), bar(machine.ram_fraction, theme.MEMORY, ram)),
    ]
    for disk in machine.disks or ():
        space = bar(disk.used_fraction, theme.MEMORY, hosts.disk_space(disk))
        facts.append((known(disk.path)[-28:], space))
    lines = daemons.mps_lines(sample)
    mps = (
        Text("\n".join(lines), theme.colours().purple)
        if lines
        else daemons.mps_summary(sample).text
    )
    facts.append(("MPS", mps))
    if line := sample.my_export_line:
        facts.append((_("For my jobs"), Text(printable(line), theme.colours().green)))
    return Group(
        _grid(facts, 1), *(Text(note, theme.colours().yellow) for note in hosts.blind_spots(sample))
    )
