"""The rows of the MPS pane: a host and its daemons, and then each GPU with its jobs."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.text import Text

from gputui.i18n import units
from gputui.i18n.text import N_, _, ngettext
from gputui.jobs.mps_roles import GpuJobs, MpsJob, Role, by_gpu
from gputui.model.fraction import fraction
from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.sharing import NEIGHBOUR_NOT_ALONE, NEIGHBOUR_UNREADABLE, SEVERAL_GPUS, Sharing
from gputui.present import daemons, hosts, sharing
from gputui.present.hosts import Phrase, Tone, known
from gputui.present.sweeps import Labels, label_within, labels_of
from gputui.tui.base import bars, theme
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import Column, Table, styled
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes.table_pane import Row

_MEDIUM, _WIDE = 96, 136
_OF_A_NEIGHBOUR = (NEIGHBOUR_NOT_ALONE, NEIGHBOUR_UNREADABLE, SEVERAL_GPUS)
# Each role's word, its tone, and the colours of its bar.
_ROLES: dict[Role, tuple[str, Tone, theme.Ramp]] = {
    Role.SERVED: (N_("served"), Tone.MPS, ("purple", "pink")),
    Role.OUTSIDE: (N_("outside"), Tone.QUIET, ("dim", "dim")),
    Role.STARTING: (N_("starting"), Tone.PLAIN, ()),
    Role.WAITING: (N_("WAITING"), Tone.WARNING, ()),
}


def columns(width: int) -> list[Column | bool]:
    gap = 2 if width >= _MEDIUM else 1
    return [
        Column("gpu", _("GPU"), 5, right=True, gap=0),
        Column("role", "MPS", 13 if width >= _MEDIUM else 10, gap=gap),
        Column("user", _("USER"), 12 if width >= _WIDE else 8),
        width >= _MEDIUM and Column("pid", _("PID"), 7, right=True),
        Column("bar", _("MEMORY"), 6 + min(max(width - 78, 0) // 5, 16), gap=gap),
        Column("memory", "", 9, right=True),
        Column("load", _("UTIL"), 6 if width >= _MEDIUM else cell_len(_("UTIL")), right=True),
        width >= _WIDE and Column("time", _("TIME"), 6, right=True, gap=gap),
        Column("text", _("JOB"), 0, gap=2),
    ]


def heading_rows(host: str, start: Text, sample: Sample, *, is_live: bool) -> Iterator[Row]:
    """The host's line, which begins with `start`, its daemons, and servers that have lost theirs.

    A host's only daemon shares its line, since the room is scarce at 80x24.
    """
    listed = sample.mps or ()
    if is_live and len(listed) == 1:
        line = Text.assemble(start, _daemon_line(listed[0], sample))
        yield Row(host, Selection(host, daemon=listed[0]), line)
        listed = ()
    else:
        summary = styled(daemons.mps_summary(sample)) if is_live else ""
        yield Row(host, Selection(host), Text.assemble(start, summary))
    for daemon in listed:
        line = Text("  ") + _daemon_line(daemon, sample)
        yield Row((host, daemon.identity), Selection(host, daemon=daemon), line, is_live)
    for server in sample.mps_orphans:
        line = Text("  " + daemons.orphan_line(server), colours().yellow)
        yield Row((host, "orphan", server.pid), Selection(host, orphan=server), line, is_live)


def _daemon_line(daemon: MpsDaemon, sample: Sample) -> Text:
    line = Text.assemble((_daemon_name(daemon, sample), colours().purple))
    for fact in daemons.daemon_facts(daemon, sample):
        line = Text.assemble(line, dim(" · "), styled(fact))
    return line


def _daemon_name(daemon: MpsDaemon, sample: Sample) -> str:
    if daemon.shared is False and daemon.uid == sample.machine.uid:
        return _("your private daemon")
    name = _("{kind} daemon of {user}")
    return name.format(kind=daemons.daemon_kind(daemon), user=known(daemon.user))


def gpu_rows(host: str, sample: Sample, table: Table, sweeps: Labels) -> Iterator[Row]:
    """Without MPS, only the GPUs on which jobs take turns are listed: it could help there."""
    groups = by_gpu(sample)
    if not sample.mps and not sample.mps_orphans:
        groups = [each for each in groups if _has_turns(each, sample)]

    def run_of(numbered: tuple[int, GpuJobs]) -> object:
        """The same for neighbours that have no job and the same verdict, which share a row."""
        at, group = numbered
        is_unused = group.gpu and not group.jobs
        return (group.gpu.index - at, _verdict(group, sample)) if group.gpu and is_unused else at

    for _run, numbered in groupby(enumerate(groups), run_of):
        first, *others = (group for _at, group in numbered)
        if first.jobs:
            yield from _rows_with_jobs(host, first, sample, table, sweeps)
        else:
            yield _unused_row(host, [g.gpu for g in (first, *others) if g.gpu], first, sample)


def _has_turns(group: GpuJobs, sample: Sample) -> bool:
    return group.turns > 1 and (not _is_divided(group) or bool(sharing_runs(group, sample)))


def _is_divided(group: GpuJobs) -> bool:
    return bool(group.gpu and group.gpu.mig_enabled)


def _verdict(group: GpuJobs, sample: Sample) -> Phrase:
    """How the jobs of a GPU share it."""
    gpu, count = group.gpu, len(group.running)
    if gpu is None:
        return Phrase(_("GPU not known"), Tone.QUIET)
    if gpu.processes is None:
        return Phrase(_("process list unavailable"), Tone.WARNING)
    if waiting := sum(job.role is Role.WAITING for job in group.jobs):
        text = _("{count} running, {waiting} waiting")
        return Phrase(text.format(count=count, waiting=waiting), Tone.WARNING)
    if not count:
        daemon = sample.shared_daemon
        blocks = daemon and daemon.serves(gpu) and daemon.server_blocking(sample.machine.uid)
        return Phrase(_("no job; yours would wait") if blocks else _("no job"), Tone.QUIET)
    if count == 1 or _is_divided(group):
        return Phrase(
            ngettext("{count} job", "{count} jobs", count).format(count=count), Tone.QUIET
        )
    if group.turns == 1:
        return Phrase(_("{count} jobs run together").format(count=count), Tone.GOOD)
    all_do, some_do = _("{count} jobs take turns"), _("{count} jobs, some take turns")
    return Phrase((all_do if group.turns == count else some_do).format(count=count), Tone.WARNING)


def _unused_row(host: str, gpus: Sequence[Gpu], group: GpuJobs, sample: Sample) -> Row:
    first, last = gpus[0].index, gpus[-1].index
    cells = {
        "gpu": dim(str(first) if first == last else f"{first}-{last}"),
        "role": dim(hosts.short_name(gpus[0])) if len({gpu.name for gpu in gpus}) == 1 else "",
        "text": styled(_verdict(group, sample)),
    }
    return Row((host, first), Selection(host, first), cells)


def _rows_with_jobs(
    host: str, group: GpuJobs, sample: Sample, table: Table, sweeps: Labels
) -> Iterator[Row]:
    gpu, index = group.gpu, group.gpu.index if group.gpu else None
    cells: dict[str, Text | str] = {"gpu": dim("?"), "text": styled(_verdict(group, sample))}
    if gpu:
        memory = units.memory_of(gpu.memory_used_bytes, gpu.memory_total_bytes)
        used, slash, total = memory.partition("/")
        cells |= {
            "gpu": Text(str(index), f"bold {colours().bright}"),
            "role": Text(hosts.short_name(gpu), "bold"),
            "bar": bars.bar(gpu.memory_fraction, table.width_of("bar"), theme.MEMORY),
            "memory": Text.assemble((used, "bold"), (slash + total, colours().dim)),
            "load": Text(units.number(gpu.utilization_pct, "%"), "bold"),
        }
    width = table.width_of("text")
    if [job.role for job in group.jobs] == [Role.OUTSIDE]:  # it has no part in MPS: one row will do
        (only,) = group.jobs
        frame = _("outside MPS: {command}")
        command = _command(only, sample, sweeps, width - cell_len(frame.format(command="")))
        cells = _job_cells(only, "", gpu, sample, table) | cells
        cells["text"] = dim(frame.format(command=command))
        yield Row((host, index, only.process.identity), Selection(host, index, only.process), cells)
        return
    daemon = next((job.daemon for job in group.jobs if job.daemon), None)
    yield Row((host, index), Selection(host, index, daemon=daemon), cells)
    indent = table.line(role="│").plain.rstrip() + " "
    for line in _sharing_lines(group, sample):
        yield Row(None, None, Text.assemble(dim(indent), line), is_note=True)
    for at, job in enumerate(group.jobs, 1):
        process, branch = job.process, "└ " if at == len(group.jobs) else "├ "
        key = host, index, process.identity if process.pid else at
        at_job = Selection(host, index, process, daemon=job.daemon)
        cells = _job_cells(job, branch, gpu, sample, table)
        yield Row(key, at_job, cells | {"text": _command(job, sample, sweeps, width)})


def sharing_runs(group: GpuJobs, sample: Sample) -> list[tuple[Run, Sharing]]:
    """The user's runs that share this GPU. The first has the verdict, or the nearest to one."""
    runs = {r.identity: r for job in group.running if (r := sample.run_of(job.process))}.values()
    index = group.gpu.index if group.gpu else None
    found = [(run, run.sharing) for run in runs if run.sharing and run.sharing.gpu_index == index]
    return sorted(found, key=lambda pair: pair[1].no_verdict_reason in _OF_A_NEIGHBOUR)


def _sharing_lines(group: GpuJobs, sample: Sample) -> Iterator[Text]:
    """The verdict, and the rates of each different kind of work."""
    if not (found := sharing_runs(group, sample)):
        return
    yield styled(sharing.verdict(found[0][1]))
    kinds: dict[object, tuple[Run, Sharing]] = {}
    # Twins have the same rate alone. Their one line says if either has borrowed it.
    for run, each in sorted(found, key=lambda pair: not pair[1].alone_borrowed_from):
        kinds.setdefault(each.alone_steps_per_s or run.identity, (run, each))
    for run, each in kinds.values():
        if each.steps_per_s or each.alone_steps_per_s:
            whose = f"{known(run.process.pid)}: " if len(kinds) > 1 else ""
            yield dim(whose + sharing.rates(each))


def _command(job: MpsJob, sample: Sample, sweeps: Labels, width: int) -> str:
    if not job.process.command:
        return units.UNKNOWN
    return label_within(labels_of(job.process, sample.machine.user, sweeps), width)


def _job_cells(
    job: MpsJob, branch: str, gpu: Gpu | None, sample: Sample, table: Table
) -> dict[str, Text | str]:
    process, (word, tone, ramp) = job.process, _ROLES[job.role]
    is_mine = process.uid == sample.machine.uid
    cells: dict[str, Text | str] = {
        "role": Text.assemble(dim(branch), styled(Phrase(_(word), tone))),
        "user": Text(known(process.user), colours().green if is_mine else colours().blue),
        "pid": dim(known(process.pid)),
        "time": dim(units.duration(process.running_s)),
    }
    if gpu and ramp:  # a job that has not started holds nothing
        share = fraction(process.memory_bytes, gpu.memory_total_bytes)
        cells["bar"] = bars.bar(share, table.width_of("bar"), ramp)
        cells["memory"] = units.memory(process.memory_bytes)
        cells["load"] = units.number(process.gpu_pct, "%")
    return cells
