"""`x`: ends a job, a whole run or a launch, or all that are selected. One dialog does it all."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gputui.actions import kill, kill_run
from gputui.actions.executor import PlanResult
from gputui.actions.launch import background
from gputui.actions.plan import Plan, PlanContext, Proposal
from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.jobs.usage import launches_on
from gputui.model.errors import GputuiError
from gputui.model.gpu import SIGNALS, Process
from gputui.model.sample import Sample
from gputui.present import errors, report
from gputui.present.messages import job
from gputui.tui.base.selection import Selection, Several
from gputui.tui.dialogs.forms import FormField
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.dialogs.plan import PlanDialogs, listed
from gputui.tui.dialogs.plan_text import Offer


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


async def _with_background(ui: PlanDialogs, context: PlanContext, target: Target) -> Target:
    """A launch is ended with what it has left in the background, as by `gputui kill`."""
    process, sample, left = target.process, context.sample, None
    is_whole = target.plan is kill_run.plan or not _whole(process, sample)
    is_own_launch = process.uid == sample.machine.uid and kill_run.launch_of(process, sample)
    if (pid := process.pid) and is_whole and is_own_launch and not target.waits:
        with contextlib.suppress(GputuiError):  # the Plan names what it ends
            left = await background.find(ui.session.fleet.hosts[context.host].link, pid, sample)
    if not left:
        return target
    return target._replace(
        plan=lambda now, _, signal: kill_run.plan_for_pid(now, left.pid, signal, left)
    )


def offer_to_end(
    chosen: Sequence[tuple[PlanContext, Target]],
    left_out: Sequence[Paragraph],
    signal: str = "TERM",
) -> Offer:
    """A Plan for each target, except for a job that the Plan for its run ends too."""
    planned, refused = [], []
    for context, target in chosen:
        try:
            planned.append(target.plan(context, target.process, signal))
        except GputuiError as error:
            name = f"{printable(context.host)}, pid {target.process.pid}"
            refused.append(Paragraph(f"{name}: {errors.describe(error)}"))
    ends = {frozenset((plan.host, p.identity) for p in plan.ends): plan for plan in planned}
    needed = [plan for own, plan in ends.items() if not any(own < other for other in ends)]
    return Offer(needed, left_out=[*left_out, *refused])


def _signal_field(chosen: Sequence[tuple[PlanContext, Target]]) -> list[FormField]:
    """The field for the signal, unless none of these targets would get one that matters."""
    if not any(offer_to_end([each], ()).plans for each in chosen if not each[1].waits):
        return []
    advice = _(
        "TERM asks the job to end, INT is like Ctrl+C, and KILL ends it with no chance to save."
    )
    return [FormField(_("Signal"), advice, {name: name for name in SIGNALS})]


class _EndingDialogs(PlanDialogs):
    """Reports on all jobs at once. A toast or a dialog for each would fill the window."""

    def __init__(self, ui: PlanDialogs) -> None:
        super().__init__(ui.session, ui.prompter)
        self.interruptions = ui.interruptions
        self._ended = 0
        self._failed: dict[str, list[str]] = defaultdict(list)  # the jobs, by the reason
        self._requests: list[str] = []  # to the owners of jobs that the user may not end

    async def succeeded(self, plan: Plan, result: PlanResult, offer: Plan | None) -> bool:
        self._ended += 1
        return False

    async def failed(self, plan: Plan, error: GputuiError, offer: Plan | None) -> bool:
        if offer:
            return await super().failed(plan, error, offer)
        self._failed[errors.describe(error)].append(f"{printable(plan.host)}  {job(plan.ends[0])}")
        return False

    async def needs_admin(self, proposal: Proposal, error: GputuiError, on: PlanContext) -> None:
        await self.failed(proposal.plan, error, None)
        self._requests.append(report.request(on, proposal.plan, None)[1].strip())

    async def report(self) -> None:
        if count := self._ended:
            sentence = ngettext("{count} job has ended.", "{count} jobs have ended.", count)
            self.prompter.app.notify(sentence.format(count=count))
        if count := sum(map(len, self._failed.values())):
            title = ngettext("Ending {count} job failed", "Ending {count} jobs failed", count)
            paragraphs = [Paragraph(*reason_and_jobs) for reason_and_jobs in self._failed.items()]
            if text := "\n".join(self._requests):
                advice = _("These requests to send are on the clipboard.")
                paragraphs.append(Paragraph(advice, text.split("\n")))
            await self.prompter.ask(title.format(count=count), paragraphs, copies=text)


async def end_job(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    await (_end_several(ui, selection.several) if selection.several else _end_one(ui, selection))


async def _end_one(ui: PlanDialogs, selection: Selection) -> None:
    host, sample = selection.host, ui.session.fleet.states[selection.host].sample
    if not (found := targets(selection, sample) if sample else []):
        await ui.tell_of_none(host, _("No visible job runs here."))
        return
    contexts, skipped = await ui.workflow.contexts([host])
    if skipped:
        await ui.skipped(skipped)
        return
    choices = [(contexts[0], await _with_background(ui, contexts[0], each)) for each in found]

    def offer_for(at: str, *signal: str) -> Offer:
        return offer_to_end([choices[int(at)]], (), *signal)

    fields = _signal_field(choices)
    if len(found) == 1:
        confirmed = await ui.offer(partial(offer_for, "0"), fields)
    else:
        options = {str(at): target.label for at, target in enumerate(found)}
        confirmed = await ui.offer(offer_for, [FormField(_("Job"), options=options), *fields])
    await ui.workflow.run_confirmed(confirmed)


async def _end_several(ui: PlanDialogs, several: Several) -> None:
    contexts, skipped = await ui.workflow.contexts(several.hosts)
    chosen, over = [], 0
    for context in contexts:
        for row in (row for row in several.rows if row.host == context.host):
            found = targets(row, context.sample)
            chosen += [(context, await _with_background(ui, context, each)) for each in found[:1]]
            over += not found
    remarks = several._replace(gone=several.gone + over).left_out()
    left_out = [*map(Paragraph, remarks), *listed(skipped)]
    offer_for = partial(offer_to_end, chosen, left_out)
    ending = _EndingDialogs(ui)
    await ending.workflow.run_confirmed(await ui.offer(offer_for, _signal_field(chosen)))
    await ending.report()
