"""Turns a LaunchRequest into a Plan."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from gputui.actions.executor import PlanExecutor
from gputui.actions.launch import (
    background,
    job_command,
    placement,
    replacing,
    run_folder,
    script,
    survey,
    under_mps,
    waiting,
)
from gputui.actions.launch.job_command import JobCommand
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.launch.script import LaunchCommand, LaunchSpec, Started
from gputui.actions.launch.survey import Site
from gputui.actions.launch.words import LAUNCH, LAUNCH_LATER
from gputui.actions.plan import Inquire, Plan, PlanContext, Proposal, Step, always
from gputui.doctor.engine import Diagnosis
from gputui.doctor.finding import boot_id
from gputui.doctor.free import environment
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample


async def propose(request: LaunchRequest, executor: PlanExecutor, host: str) -> list[Proposal]:
    site = await _look_at(executor, host, request, job_command.parse(request.command))
    context = await executor.fresh_context(host)
    planner = partial(plan, site=site, diagnose=lambda: executor.doctor.diagnoses[host])
    if old := request.replaces:
        return [Proposal(replacing.plan(context, request, old, planner))]
    return [Proposal(planner(context, request))]


def spec_of(planned: Plan) -> LaunchSpec:
    """What the Plan of a launch starts."""
    command = planned.steps[-1].command
    assert isinstance(command, LaunchCommand)
    return command.spec


def started(planned: Plan, output: str) -> Started:
    """The pid and the log of a Plan that has worked, from the output in its PlanResult."""
    return script.read_success(spec_of(planned), output)


async def _look_at(
    executor: PlanExecutor, host: str, request: LaunchRequest, command: JobCommand
) -> Site:
    sample, link = await executor.fleet.fresh_sample(host), executor.fleet.hosts[host].link
    if link.is_simulated:
        return survey.assumed_site(sample.machine.user, request.folder)
    site = await survey.look_at_account(link, request.folder, request.after_pid)
    if request.after_pid is not None:
        site = site._replace(background=await background.find(link, request.after_pid, sample))
    try:
        await executor.refuse_if_read_only(host)
    except GputuiError:
        return site  # the startup files may change things, and this Plan will only be shown
    waits = request.after_pid is not None
    return await survey.try_login_shell(link, site, command, request.kept, waits=waits)


def plan(
    context: PlanContext, request: LaunchRequest, site: Site, diagnose: Callable[[], Diagnosis]
) -> Plan:
    """`diagnose` gives the Doctor's latest Diagnosis of the host."""
    sample, waits = context.sample, request.after_pid is not None
    if site.run_folders >= run_folder.LIMIT:
        raise GputuiError(
            ErrorCode.TOO_MANY_LOGS, count=site.run_folders, remove=run_folder.REMOVE_OLD
        )

    def judged(now: Sample) -> Diagnosis:
        return replace(diagnose(), sample=under_mps.with_my_daemon(now) if request.mps else now)

    awaited = waiting.Awaited()
    if request.after_pid is not None:
        awaited = waiting.resolve(sample, request.after_pid, site.awaited, site.background)
    ending = (*awaited.processes, *awaited.claims)
    place = placement.place(request, diagnosis := judged(sample), ending, awaited.devices)
    devices, findings = place.devices, diagnosis.objections
    given = job_command.parse(request.command)
    spec = LaunchSpec(
        given.for_the_shell(site.shell.syntax) if site.program_is_alias else given,
        site,
        run_folder.new_path(site.home),
        tuple(str(device.uuid) for device in devices),
        under_mps.variables(sample, devices, findings, waits=waits)
        if request.mps
        else environment.device_variables(sample, devices, findings),
        awaited.processes,
        request.kept,
    )
    parts = [waiting.script(sample, devices, awaited)] if waits else []
    notes = [*_notes(spec), *placement.notes(place, sample)]
    first_steps: tuple[Step, ...] = ()
    starts_mps = None
    if request.mps and waits:
        parts.append(under_mps.script(context))
        first_steps = under_mps.start_plan(context).steps[:1]  # is MPS installed?
        notes.append(Message(N_("It runs under your MPS daemon, which it starts if need be.")))
    elif request.mps and sample.my_daemon:
        notes.append(Message(N_("It runs under your MPS daemon.")))
    elif request.mps:
        starts_mps = under_mps.start_plan(context)
        first_steps = starts_mps.steps
        notes += [Message(N_("Your MPS daemon is started for it.")), *starts_mps.notes]

    def is_unchanged(now: Sample) -> None:
        # A pid and a start time may mean another process after a reboot.
        has_rebooted = len({boot_id(sample), boot_id(now)} - {""}) > 1
        if has_rebooted or _my_daemon(now) != _my_daemon(sample):
            raise GputuiError(ErrorCode.STATE_CHANGED)
        placement.confirm(place, request, judged(now))

    async def explain(output: str, inquire: Inquire) -> GputuiError | None:
        return script.read_failure(spec, output)

    helpers = {name: value for _, variables in parts for name, value in variables.items()}
    command = script.command_for(spec, "".join(text for text, _ in parts), helpers)
    return Plan(
        LAUNCH_LATER if waits else LAUNCH,
        context.host,
        (*first_steps, Step(command, failure=ErrorCode.LAUNCH_NOT_STARTED, explain=explain)),
        is_unchanged,
        always,  # the Step itself watches the start, and a command may rightly end at once
        tuple(notes),
        tuple(device.gpu for device in devices),
        whom=placement.whom(place, sample),
        starts=starts_mps.starts if starts_mps else None,
    )


def _my_daemon(sample: Sample) -> object:
    return sample.my_daemon and sample.my_daemon.identity


def _notes(spec: LaunchSpec) -> Iterator[Message]:
    site, command = spec.site, spec.command.as_typed
    shown = command if len(command) <= 300 else f"{command[:297]}..."
    yield Message(N_("It runs `{command}` in {folder}."), command=shown, folder=site.folder)
    if spec.kept:
        sentence = N_("It gets the environment of the old job, whose values are not shown.")
        yield Message(sentence)
    if (left := site.background) and not site.awaited:
        sentence = N_("It first waits for the jobs that pid {pid} has left in the background.")
        yield Message(sentence, pid=left.pid)
    elif spec.awaited:
        yield Message(N_("It first waits for {job:job} to end."), job=spec.awaited[0])
    if not site.shell.reads_all_files:
        sentence = N_(
            "Your shell does not start interactively without a terminal, so what its startup "
            "files set up, such as conda, may be missing."
        )
        yield Message(sentence)
    if site.logout_ends_jobs:
        sentence = N_(
            "This host may end it when you log out, because logind.conf sets KillUserProcesses."
        )
        yield Message(sentence)
    if site.run_folders >= run_folder.MANY:
        sentence = N_("You have {count} logs there. This removes those over 30 days old: {remove}")
        yield Message(sentence, count=site.run_folders, remove=run_folder.REMOVE_OLD)
