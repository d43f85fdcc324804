"""`x`: asks what to end and with which signal. That may be a job, a whole run or a launch."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gputui.actions import kill, kill_run
from gputui.actions.plan import Plan, PlanContext, Planner
from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.jobs.usage import launches_on
from gputui.model.gpu import SIGNALS, Process
from gputui.model.sample import Sample
from gputui.present.messages import job
from gputui.tui.base.selection import Selection
from gputui.tui.dialogs.forms import FormField
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.dialogs.plan import PlanDialogs


class Target(NamedTuple):
    """Something that the user can choose to end."""

    label: str
    process: Process
    plan: Callable[[PlanContext, Process, str], Plan]
    waits: bool = False  # it has done no work yet, so the signal does not matter


def _alone(process: Process) -> Target:
    memory = f"  {units.memory(process.memory_bytes)}" if process.memory_bytes else ""
    return Target(job(process) + memory, process, kill.plan)


def _whole(process: Process, sample: Sample) -> Target | None:
    """The run or launch of this process, unless that is just this one job."""
    run = sample.run_of(process)
    leader = run.process if run else process
    launch = kill_run.launch_of(leader, sample)
    if launch and launch.after_pid is not None:
        label = _("the waiting command: {job}").format(job=job(leader))
        return Target(label, leader, kill_run.plan, waits=True)
    count = len(run.members) if run else 0
    if not (run or launch) or (count <= 1 and kill_run.is_job(leader, sample)):
        return None
    if not count:
        return Target(job(leader), leader, kill_run.plan)
    label = ngettext(
        "the whole run, {count} job: {job}", "the whole run, {count} jobs: {job}", count
    )
    return Target(label.format(count=count, job=job(leader)), leader, kill_run.plan)


def _selected(process: Process, sample: Sample, *, is_rank: bool) -> Iterator[Target]:
    """What the cursor is on comes first."""
    if not (whole := _whole(process, sample)):
        if kill_run.is_job(process, sample):  # one that has ended keeps its row
            yield _alone(process)
    elif is_rank or whole.process.identity != process.identity:
        yield from (_alone(process), whole)
    else:
        yield whole
        jobs = kill_run.processes_of(process, sample)
        yield from (_alone(each) for each in jobs if kill_run.is_job(each, sample))


def targets(selection: Selection, sample: Sample) -> list[Target]:
    """What the user can end on that row. On a GPU or a host, their own comes first."""
    if selection.process:
        found = list(_selected(selection.process, sample, is_rank=selection.is_rank))
    else:
        gpus = [gpu for gpu in sample.gpus or () if selection.gpu_index in (None, gpu.index)]
        jobs = [process for gpu in gpus for process in (*gpu.jobs, *gpu.holders)]
        found = [each for p in jobs for each in (_whole(p, sample), _alone(p)) if each]
        launches = (launch.process for gpu in gpus for launch in launches_on(gpu, sample))
        found += filter(None, (_whole(process, sample) for process in launches))
        found.sort(key=lambda target: target.process.uid != sample.machine.uid)
    return list({(t.process.pid, t.plan): t for t in found if t.process.pid}.values())


async def end_job(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    host, sample = selection.host, ui.session.fleet.states[selection.host].sample
    if not (found := targets(selection, sample) if sample else []):
        await ui.tell(host, _("No visible job runs here."))
        return

    def read(at: str, signal: str) -> Planner:
        target = found[int(at)]
        return lambda context: target.plan(context, target.process, signal)

    if len(found) == 1 and found[0].waits:
        await ui.run([host], read("0", "TERM"))
        return
    title = _("End a job on {host}").format(host=printable(host))
    advice = _(
        "TERM asks the job to end, INT is like Ctrl+C, and KILL ends it with no chance to save."
    )
    fields = [
        FormField(_("Job"), options={str(at): target.label for at, target in enumerate(found)}),
        FormField(_("Signal"), options={name: name for name in SIGNALS}),
    ]
    await ui.run_form([host], title, Paragraph(advice), fields, read)
