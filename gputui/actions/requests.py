"""The changes that a user can ask for. A command and its key in the app use the same one."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from gputui.actions import gpu_plans, install_key, kill_run, persistence, remedies
from gputui.actions.catalog import REMEDIES
from gputui.actions.executor import PlanExecutor
from gputui.actions.launch import background, job_command
from gputui.actions.launch import planner as launch_planner
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.mps import daemons
from gputui.actions.mps import stop as mps_stop
from gputui.actions.plan import Plan, PlanContext, Planner, Proposal
from gputui.doctor.engine import Diagnosis
from gputui.doctor.finding import Finding
from gputui.doctor.rules.driver import driver_slow
from gputui.doctor.rules.persistence import persistence_off
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon


class ChangeRequest(NamedTuple):
    """How to make the Plans for one host."""

    propose: Callable[[PlanExecutor, str], Awaitable[Sequence[Proposal]]]
    # Persistence is the cure for a driver that is so slow that it seems hung.
    waits_for_driver: bool = False


def from_planner(planner: Planner) -> ChangeRequest:
    """One Plan for each host, made from a fresh sample."""

    async def propose(executor: PlanExecutor, host: str) -> list[Proposal]:
        return [Proposal(planner(await executor.fresh_context(host)))]

    return ChangeRequest(propose)


async def plan_ending(executor: PlanExecutor, host: str, pid: int, signal: str = "TERM") -> Plan:
    """Ends what has this pid. For a launch, that includes what it has left in the background."""
    context = await executor.fresh_context(host)
    left = await background.find(executor.fleet.hosts[host].link, pid, context.sample)
    return kill_run.plan_for_pid(context, pid, signal, left)


def set_persistence(*, on: bool) -> ChangeRequest:
    return from_planner(partial(persistence.plan, on=on))._replace(waits_for_driver=True)


def toggle_compute_mode(seen: Sequence[Gpu], *, whole_host: bool) -> ChangeRequest:
    """Exclusive mode if all GPUs that the user has `seen` are in default mode, and else default.

    It changes only those GPUs, or with `whole_host` all working GPUs of each host.
    """
    all_default = all(gpu.compute_mode == gpu_plans.DEFAULT for gpu in seen if not gpu.is_lost)
    mode = gpu_plans.EXCLUSIVE if all_default else gpu_plans.DEFAULT

    def planner(context: PlanContext) -> Plan:
        gpus = gpu_plans.usable(context.sample) if whole_host else seen
        return gpu_plans.plan_mode(context, gpus, mode)

    return from_planner(planner)


def target_daemon(context: PlanContext, host: str, selected: MpsDaemon | None) -> MpsDaemon:
    """The daemon to act on in `context`, after the user has selected one on `host`.

    On another host it is the daemon of the same kind. If none was selected, it is the user's own
    daemon, or else the shared one.
    """
    sample = context.sample
    if selected and context.host == host:
        return daemons.as_now(selected, sample)
    if selected:
        return mps_stop.target(sample, shared=bool(selected.shared))
    if not (daemon := daemons.select(sample, shared=False) or sample.shared_daemon):
        raise GputuiError(ErrorCode.MPS_OFF)
    return daemon


def stop_mps(
    target: Callable[[PlanContext], MpsDaemon], on_in_use: Callable[[PlanContext, MpsDaemon], None]
) -> ChangeRequest:
    """Stops each host's daemon. One that may be in use gets no Plan, and goes to `on_in_use`."""

    async def propose(executor: PlanExecutor, host: str) -> list[Proposal]:
        daemon = target(context := await executor.fresh_context(host))
        try:
            return [Proposal(mps_stop.plan(context, daemon))]
        except GputuiError as error:
            if error.code not in (ErrorCode.MPS_IN_USE, ErrorCode.MPS_CLIENTS_UNKNOWN):
                raise
            await executor.refuse_if_read_only(host)
            on_in_use(context, daemon)
            return []

    return ChangeRequest(propose)


def launch(request: LaunchRequest) -> ChangeRequest:
    """Starts a command on one host. Raises a GputuiError at once if it is no command."""
    job_command.parse(request.command)
    return ChangeRequest(partial(launch_planner.propose, request))


def install_my_key() -> ChangeRequest:
    async def propose(executor: PlanExecutor, host: str) -> list[Proposal]:
        return install_key.propose(executor.fleet, await executor.fresh_context(host))

    return ChangeRequest(propose)


def apply_remedy(remedy: str, gpu_names: Sequence[str]) -> ChangeRequest:
    """One remedy for the named GPUs, whether or not a finding calls for it."""

    async def propose(executor: PlanExecutor, host: str) -> list[Proposal]:
        context = await executor.fresh_context(host)
        gpus = gpu_plans.choose(context.sample, gpu_names)
        return list(map(Proposal, remedies.for_gpus(context, remedy, gpus)))

    return ChangeRequest(propose)


def apply_to_host(remedy: str) -> ChangeRequest | None:
    """One remedy for the whole host. None if that remedy is for single GPUs."""
    planner = REMEDIES[remedy].for_host
    return from_planner(planner) if planner else None


def fix(
    wanted: str, select: Callable[[str, Diagnosis], Sequence[Finding]], *, settle: bool
) -> ChangeRequest:
    """The remedies for the findings that `select` picks from a host's diagnosis.

    `settle` is for a doctor that has only just started, and has suspicions to confirm first.
    """

    async def propose(executor: PlanExecutor, host: str) -> list[Proposal]:
        await (executor.doctor.settled if settle else executor.fleet.fresh_sample)(host)
        diagnosis = executor.doctor.diagnoses[host]
        if found := select(host, diagnosis):
            return remedies.for_findings(executor.context(host, diagnosis.sample), found)
        for check in diagnosis.not_checked:
            if check.id == wanted:
                reason = check.reason
                raise GputuiError(ErrorCode.FINDING_NOT_CHECKED, finding=wanted, reason=reason)
        raise remedies.nothing_to_fix(wanted)

    is_for_persistence = wanted in (persistence_off.id, driver_slow.id)
    return ChangeRequest(propose, waits_for_driver=is_for_persistence)


def fix_selected(chosen: Finding, *, whole_kind: bool) -> ChangeRequest:
    """The remedy for that very finding, or with `whole_kind` for every finding with its id."""

    def select(host: str, diagnosis: Diagnosis) -> list[Finding]:
        same_kind = (finding for finding in diagnosis.findings if finding.id == chosen.id)
        return [finding for finding in same_kind if whole_kind or finding.key == chosen.key]

    return fix(chosen.id, select, settle=False)
