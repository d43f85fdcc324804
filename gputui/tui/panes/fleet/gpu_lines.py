"""The lines of one GPU in the Fleet pane: its gauges, and who runs what on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from gputui.doctor.rules.hardware import throttled
from gputui.i18n import units
from gputui.i18n.text import _
from gputui.jobs.usage import launches_on
from gputui.jobs.watchlist import Identity
from gputui.model.fraction import fraction
from gputui.model.gpu import Gpu, MigSlice, Process
from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.sharing import Sharing
from gputui.monitor.history import History
from gputui.present import findings, hosts, sharing
from gputui.present.hosts import known
from gputui.present.sweeps import label_within, labels_of
from gputui.tui.base import bars, theme
from gputui.tui.base.table import Column, Table, fit, spread, styled
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes import run_cells
from gputui.tui.panes.lines import HostView, greyed

MAX_LINES_UNDER_A_GPU = 8
_MEDIUM, _WIDE = 96, 128
_ROOM_BESIDE_A_HINT = 24
_MAX_NAMED = 4  # of one user's jobs on a GPU


@lru_cache(maxsize=8)
def gpu_table(width: int) -> Table:
    """The columns of a GPU's line. Most of what a wider window adds goes to the jobs."""
    medium, wide = width >= _MEDIUM, width >= _WIDE
    spare, gap = max(width - 116, 0), 2 if wide else 1
    bar = 6 + min(spare // 10, 14)
    load_title = "" if medium else _("UTIL")
    columns = [
        Column("index", _("GPU"), 3, right=True, gap=0),
        medium and Column("load_bar", _("UTIL"), bar, gap=2),
        Column("load", load_title, max(cell_len(load_title), 4), right=True),
        Column("history", _("HISTORY"), 7 + medium + min(spare // 6, 22), gap=gap),
        medium and Column("memory_bar", _("MEMORY"), bar, gap=2),
        Column("memory", "" if medium else _("MEMORY"), 9, right=True, gap=medium),
        Column("temperature", _("TEMP"), 5, right=True),
        Column("power", _("POWER"), 8 if wide else 5, right=True, gap=gap),
        Column("jobs", _("JOBS"), 0, gap=2),
    ]
    return Table(columns, width)


def header(width: int, *, has_runs: bool) -> Text:
    line = gpu_table(width).header()
    line.rstrip()
    return spread(line, dim(_("PROGRESS")), width) if has_runs else line


def _runs_by_job(sample: Sample) -> dict[Identity, Run]:
    return {job.identity: run for run in sample.runs or () for job in (run.process, *run.members)}


def _runs_among(jobs: Sequence[Process], runs: Mapping[Identity, Run]) -> tuple[list[Run], bool]:
    """My runs that these jobs belong to, and whether some job belongs to none."""
    found = [runs.get(job.identity) for job in jobs]
    return list({run.identity: run for run in found if run}.values()), not all(found)


def listed_under(sample: Sample) -> dict[int, list[Run | Launch]]:
    """By GPU index, my runs and the launches that get a line each, because they share the GPU."""
    runs_by_job, under = _runs_by_job(sample), {}
    for gpu in sample.working_gpus if runs_by_job or sample.launches else ():
        on_it = gpu.processes or ()
        if not (sample.launches or (on_it[1:] and any(p.identity in runs_by_job for p in on_it))):
            continue  # this runs for every GPU of every new sample
        runs, has_others = ([], True) if gpu.mig_slices else _runs_among(gpu.jobs, runs_by_job)
        listed: list[Run | Launch] = [*runs, *launches_on(gpu, sample)]
        # The GPU's own line has room for one of them, unless it names other jobs.
        is_first_above = len(runs) <= 1 and not has_others
        under[gpu.index] = listed[is_first_above:][:MAX_LINES_UNDER_A_GPU]
    return under


def _owner(job: Process, me: str | None, count: int = 1, *, uses_mps: bool = False) -> Text:
    owner = Text(known(job.user or "?"), colours().green if job.user == me else colours().blue)
    owner.append(f" ×{count}" if count > 1 else "", colours().dim)
    owner.append(" MPS" if uses_mps else "", colours().purple)
    return owner


def _run_cell(host: HostView, each: Run | Launch, jobs: Sequence[Process], width: int) -> Text:
    sample = host.state.sample
    assert sample
    uses_mps, me = False, sample.machine.user
    if isinstance(each, Run):
        is_live = host.state.gpus_are_live(host.now)
        state = run_cells.run_state(each, sample.taken_at, is_live=is_live)
        uses_mps = any(job.kind == "M+C" and each.includes(job) for job in jobs)
    else:
        state = run_cells.launch_state(each)
    (owner := _owner(each.process, me, uses_mps=uses_mps)).append(" ")
    return run_cells.command_cell(owner, labels_of(each.process, me, host.sweeps), state, width)


def _leader(job: Process, sample: Sample, *, runs_follow: bool) -> Process | None:
    """The process whose command stands for a job. None if its run is named on another line."""
    if not (run := sample.run_of(job)):
        return job
    return None if runs_follow else run.process


def _jobs(host: HostView, jobs: Sequence[Process], width: int, *, runs_follow: bool) -> Text:
    """Who runs what. If `runs_follow`, my runs have lines of their own and are only counted."""
    sample = host.state.sample
    assert sample
    runs, has_others = _runs_among(jobs, _runs_by_job(sample))
    if len(runs) == 1 and not has_others:
        return _run_cell(host, runs[0], jobs, width)
    me, largest_first = sample.machine.user, sorted(jobs, key=lambda p: -(p.memory_bytes or 0))
    counts = Counter(job.user for job in largest_first)
    parts = []
    for user, count in islice(counts.items(), width // 3 + 1):  # no more would fit
        job = next(job for job in largest_first if job.user == user)
        part = Text.assemble(_owner(job, me, count, uses_mps=job.kind == "M+C"))
        theirs = (p for p in largest_first if p.user == user and p.command)
        leaders = (_leader(p, sample, runs_follow=runs_follow) for p in islice(theirs, _MAX_NAMED))
        named = list(dict.fromkeys(labels_of(p, me, host.sweeps) for p in leaders if p))
        if named and len(counts) > 1:
            part.append(" " + named[0][0].text.split(" ")[0])
        elif named:
            more = "".join(f", {labels[-1].text}" for labels in named[1:])
            room = width - part.cell_len - 1
            part.append(f" {label_within(named[0], max(room - cell_len(more), room // 2))}{more}")
        parts.append(part)
    return Text("  ").join(parts)


def _model(gpu: Gpu, sample: Sample, width: int) -> Text:
    """The GPU's name, only where the host's line cannot say which of its models this one is."""
    names = {hosts.short_name(each) for each in sample.gpus or () if each.name}
    if len(names) < 2:
        return Text()
    cells = min(max(map(cell_len, names)), 8 if width < _MEDIUM else 16)
    return Text.assemble(fit(dim(hosts.short_name(gpu)), cells), " ")


def _notes(host: HostView, gpu: Gpu, width: int) -> Text:
    """The GPU's last cell: what is wrong with it, and its jobs."""
    sample = host.state.sample
    assert sample
    found, cells = host.findings, gpu_table(width).width_of("jobs")
    status = hosts.gpu_state(gpu, sample, host.state.gpus_are_live(host.now), found)
    own = (f for f in found if f.gpu and f.gpu.index == gpu.index and not f.acknowledged)
    worst = next((f for f in own if f.id != throttled.id), None)  # `status` has that
    launches = [] if gpu.jobs or gpu.mig_slices else launches_on(gpu, sample)
    if worst and worst.needs_attention:
        status = findings.label(worst)
    elif launches and not (status and status.tone is hosts.Tone.BAD):
        status = hosts.Phrase(_("claimed"), hosts.Tone.WARNING)
    line = _model(gpu, sample, width)
    line.append(Text.assemble(styled(status), " ") if status else "")
    hint = dim(f"({findings.label(worst).text})" if worst and not worst.needs_attention else "")
    room = cells - line.cell_len
    if launches:
        return line + _run_cell(host, launches[0], (), room)
    on_it = () if gpu.mig_slices else gpu.jobs
    if on_it and room - hint.cell_len < _ROOM_BESIDE_A_HINT:
        hint = Text()
    runs, has_others = _runs_among(on_it, _runs_by_job(sample))
    room = max(room - hint.cell_len - bool(hint), 1)
    (jobs := _jobs(host, on_it, room, runs_follow=True)).truncate(room, overflow="ellipsis")
    # A run's progress stays at the right edge.
    parts = (hint, jobs) if len(runs) == 1 and not has_others else (jobs, hint)
    line += Text(" ").join(filter(None, parts))
    if len(runs) > 1 and host.state.gpus_are_live(host.now):
        return _with_verdict(line, runs[0].sharing, gpu, cells)
    return line


def _with_verdict(line: Text, measured: Sharing | None, gpu: Gpu, cells: int) -> Text:
    """Says at the right edge whether it pays that my runs share this GPU, if there is room."""
    if not measured or measured.gpu_index != gpu.index or measured.card_throughput is None:
        return line
    whole = sharing.verdict(measured)
    for words in (whole.text, sharing.short_verdict(measured)):
        if line.cell_len + 2 + cell_len(words) <= cells:
            return spread(line, styled(hosts.Phrase(words, whole.tone)), cells)
    return line


def _temperature(gpu: Gpu) -> Text:
    heat = fraction(gpu.temperature_c, gpu.slowdown_at_c or 90)
    return Text(units.number(gpu.temperature_c, "°C"), theme.pressure(heat))


def _memory(table: Table, used_bytes: int | None, total_bytes: int | None) -> dict[str, Text]:
    used, slash, total = units.memory_of(used_bytes, total_bytes).partition("/")
    full = fraction(used_bytes, total_bytes)
    cells = table.width_of("memory_bar")
    # Without its bar, the figure itself takes the bar's colour.
    style = theme.shade(theme.MEMORY, full) if full and full > 0.02 and not cells else ""
    return {
        "memory_bar": bars.bar(full, cells, theme.MEMORY) if cells else Text(),
        "memory": Text.assemble((used, style), (slash + total, colours().dim)),
    }


def gpu_line(host: HostView, gpu: Gpu, history: History, width: int) -> Text:
    state, now = host.state, host.now
    assert state.sample
    table, live = gpu_table(width), state.gpus_are_live(now)
    if gpu.is_lost and (status := hosts.gpu_state(gpu, state.sample, live, host.findings)):
        line = Text.assemble(fit(str(gpu.index), 3, right=True), "  ", styled(status))
        return line if live else greyed(line)
    load = fraction(gpu.utilization_pct, 100)
    cells, bar = table.width_of("history"), table.width_of("load_bar")
    past = history.series(state.name, gpu.index, "utilization_pct", now, cells, bars.CELL_S)
    power = Text(units.number(gpu.power_w, "W"))
    if table.width_of("power") > 5:
        limit = "/" + units.number(gpu.power_limit_w, "W")
        power = Text.assemble(units.number(gpu.power_w), (limit, colours().dim))
    line = table.line(
        index=dim(str(gpu.index)),
        load_bar=bars.bar(load, bar, theme.LOAD) if bar else "",
        load=Text(units.percent(load), "bold" if load else colours().dim),
        history=bars.sparkline(bars.scaled(past, 100), theme.ACTIVITY),
        **_memory(table, gpu.memory_used_bytes, gpu.memory_total_bytes),
        temperature=_temperature(gpu),
        power=power,
        jobs=_notes(host, gpu, width),
    )
    return line if live else greyed(line)


def line_under(host: HostView, gpu: Gpu, each: Run | Launch, is_last: bool, width: int) -> Text:
    """The line of a run or launch that shares a GPU. A narrow window starts it further left."""
    table = gpu_table(width)
    start = table.starts["jobs"] + 2 if width >= _MEDIUM else table.starts["history"] + 1
    branch = dim(" " * start + ("└ " if is_last else "├ "))
    line = Text.assemble(branch, _run_cell(host, each, gpu.jobs, width - branch.cell_len))
    return line if host.state.gpus_are_live(host.now) else greyed(line)


def slice_line(host: HostView, gpu: Gpu, part: MigSlice, width: int) -> Text:
    """The line of one MIG slice of a GPU."""
    sample, live = host.state.sample, host.state.gpus_are_live(host.now)
    assert sample
    status = hosts.slice_state(gpu, part, sample, host.findings) if live else None
    table = gpu_table(width)
    on_it = [job for job in gpu.jobs if job.gpu_instance == part.gpu_instance]
    jobs = (
        styled(status) if status else _jobs(host, on_it, table.width_of("jobs"), runs_follow=False)
    )
    line = table.line(**_memory(table, part.memory_used_bytes, part.memory_total_bytes), jobs=jobs)
    branch = "└" if part == (gpu.mig_slices or ())[-1] else "├"
    label = dim(f"     {branch} MIG {known(part.index)}")
    line = Text.assemble(label, line[len(label) :])
    return line if live else greyed(line)
