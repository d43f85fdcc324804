"""The few lines under the MPS pane's list, which say more about the selected row."""

from collections.abc import Iterator

from rich.text import Text

from gputui.doctor.rules.mps_daemons import way_out
from gputui.i18n.text import _, printable
from gputui.jobs.mps_roles import MpsJob, Role, by_gpu
from gputui.model.sample import Sample
from gputui.model.sharing import TIME_SLICED, Sharing
from gputui.present import daemons, sharing
from gputui.present.hosts import known
from gputui.present.messages import say
from gputui.tui.base import keys
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import styled
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes.mps.rows import sharing_runs


def describe(at: Selection, sample: Sample) -> Text:
    return Text("\n").join(_lines(at, sample))


def _lines(at: Selection, sample: Sample) -> Iterator[Text]:
    groups = by_gpu(sample) if at.process or at.gpu_index is not None else []
    jobs = (job for group in groups for job in group.jobs)
    here = (group for group in groups if group.gpu and group.gpu.index == at.gpu_index)
    shared = [pair for group in here for pair in sharing_runs(group, sample)]
    if job := next((job for job in jobs if job.process == at.process), None):
        yield from _about_job(job, sample)
        yield from (Text(sharing.rates(s)) for run, s in shared if run.includes(job.process))
    elif shared:
        yield from _about_sharing(shared[0][1])
    elif at.orphan:
        advice = _("No new job can reach it, but it still holds the GPUs. {key} ends it.")
        yield Text(advice.format(key=keys.shown("stop_mps")), colours().yellow)
    elif daemon := at.daemon or sample.my_daemon or sample.shared_daemon:
        first, *rest = daemons.daemon_lines(daemon, sample)
        yield Text(first)
        if daemon is sample.my_daemon:
            advice = _("{key} copies the export line for your jobs")
            yield Text(advice.format(key=keys.shown("copy_export")), colours().green)
        yield from (dim(line.strip()) for line in rest)
    elif sample.mps is not None:
        yield Text(_("Without MPS, jobs on one GPU take turns. Under MPS, they run together."))
        yield Text(_("{key} starts MPS.").format(key=keys.shown("start_mps")), colours().green)


def _about_sharing(measured: Sharing) -> Iterator[Text]:
    yield styled(sharing.verdict(measured))
    if remark := sharing.remark(measured):
        yield Text(remark)
    elif measured.mode == TIME_SLICED:
        yield Text(_("To measure them under MPS, restart them under it."))
    if measured.card_throughput is not None:
        words = _("Each job's rate over its rate alone adds up to {sum}. In turn, that is 1.")
        yield dim(words.format(sum=f"{measured.card_throughput:.2f}"))


def _about_job(job: MpsJob, sample: Sample) -> Iterator[Text]:
    process, daemon = job.process, job.daemon
    if job.role is Role.WAITING and daemon:
        holder = known(daemon.servers[0].user) if daemon.servers else "?"
        waits = _("It cannot start until the jobs of {user} end.").format(user=holder)
        yield Text(waits, colours().yellow)
        yield Text(say(way_out(sample, daemon)))
        return
    if job.role is Role.STARTING:
        yield dim(_("Its MPS server has not taken it yet."))
    elif job.role is Role.OUTSIDE:
        yield dim(_("It runs outside MPS. A job can join MPS only when it starts."))
    elif daemon:
        yield Text(daemons.daemon_lines(daemon, sample)[0], colours().purple)
    else:
        yield dim(_("It runs through an MPS server whose daemon cannot be found."))
    yield Text(f"{known(process.pid)}  {printable(process.command or '')}")
