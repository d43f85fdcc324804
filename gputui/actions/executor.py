"""The one way to change a host: it enforces --read-only, and writes the audit log."""

import asyncio
import contextlib
import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from gputui.actions import gpu_plans, kernel_log
from gputui.actions.mps import daemons
from gputui.actions.plan import NothingToDo, Plan, PlanContext, Planner
from gputui.actions.read_only import ReadOnly, ReadOnlyGuard
from gputui.actions.runner import PlanRun
from gputui.doctor.doctor import Doctor
from gputui.doctor.engine import Diagnosis
from gputui.doctor.finding import boot_id
from gputui.i18n.text import Message
from gputui.model.errors import GputuiError
from gputui.model.host import HostState
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet
from gputui.monitor.timeline import TimelineEvent, TimelineKind
from gputui.ssh.command import AskPassword
from gputui.ssh.config.target import SshOptions
from gputui.storage.store import Store


class PlanResult(NamedTuple):
    sample: Sample  # the one that shows that the Plan worked
    output: str  # of the last command


class PlanExecutor:
    """Runs Plans, one at a time on each host."""

    def __init__(
        self, fleet: Fleet, doctor: Doctor, store: Store, read_only: ReadOnly, ssh: SshOptions
    ) -> None:
        self.fleet = fleet
        self.doctor = doctor
        self.guard = ReadOnlyGuard(read_only, ssh)
        self.listeners: list[Callable[[Plan, PlanResult], None]] = []  # for each that has worked
        self._store = store
        self.audit = store.audit
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        if read_only.hosts:
            fleet.listeners.append(self._note_machine)

    def _note_machine(self, state: HostState) -> None:
        if state.sample and not (state.error or self.fleet.hosts[state.name].link.is_simulated):
            self.guard.note_boot_id(state.name, boot_id(state.sample))

    @property
    def is_busy(self) -> bool:
        return any(lock.locked() for lock in self._locks.values())

    async def wait_until_idle(self) -> None:
        for lock in list(self._locks.values()):
            async with lock:
                pass

    def context(self, host: str, sample: Sample) -> PlanContext:
        return PlanContext(host, sample, self._store.started_daemons)

    async def fresh_context(self, host: str) -> PlanContext:
        return self.context(host, await self.fleet.fresh_sample(host))

    async def refuse_if_read_only(self, host: str) -> None:
        await self.guard.refuse(host, self.fleet.hosts[host].link)

    def offer(self, host: str, planner: Planner | None) -> Plan | None:
        """A Plan's follow-up or fallback, if it applies to the host as last seen."""
        sample = self.fleet.states[host].sample
        with contextlib.suppress(GputuiError, NothingToDo):
            return planner(self.context(host, sample)) if planner and sample else None
        return None

    async def run(
        self,
        plan: Plan,
        ask_password: AskPassword | None,
        tell: Callable[[Message], None] = lambda news: None,
    ) -> PlanResult:
        """Carries out the Plan, and gives `tell` what holds it up. Raises unless it worked."""
        await self.refuse_if_read_only(plan.host)
        before = self.doctor.diagnoses.get(plan.host)
        async with self._locks[plan.host]:
            run = PlanRun(plan, self.fleet, ask_password, tell)
            sample = await self._audited(plan, run)
        with contextlib.suppress(
            GputuiError
        ):  # the host has changed, even if that cannot be stored
            if plan.starts:
                daemons.remember(self.context(plan.host, sample), plan.starts)
        last = run.results[-1][1]
        result = PlanResult(sample, last.output if last else "")
        self._tell_doctor(plan, before, result)
        for listener in self.listeners:
            listener(plan, result)
        return result

    def _tell_doctor(self, plan: Plan, before: Diagnosis | None, result: PlanResult) -> None:
        """Stores what the Plan has shown or done about Xids, which no later Sample will show."""
        if (xids := self.doctor.xids) is None:
            return
        if plan.action is kernel_log.READ_KERNEL_LOG:
            xids.note_log(plan.host, result.sample, kernel_log.parse(result.output))
        elif plan.action is gpu_plans.RESET and before:
            with contextlib.suppress(GputuiError):  # the GPU is reset all the same
                xids.note_reset(plan.host, before.sample, plan.gpus)
        else:
            return
        # Or the remedy would be offered again until the next Sample.
        self.doctor.observe(self.fleet.states[plan.host])

    async def _audited(self, plan: Plan, run: PlanRun) -> Sample:
        sample = self.fleet.states[plan.host].sample
        common = {
            "run": secrets.token_hex(4),
            "host": plan.host,
            "user": sample and sample.machine.user,
            "action": plan.action.id,
        }
        # Logged first, so that nothing runs unlogged and an interrupted run leaves a trace.
        commands = [step.command.logged_line for step in plan.steps]
        ends = [{"pid": job.pid, "user": job.user} for job in plan.ends]
        self._store.audit.append(**common, event="started", commands=commands, ends=ends)
        event, code, began_at = "interrupted", None, self.fleet.clock()
        try:
            result = await run.carry_out()
            event = "done"
            return result
        except GputuiError as error:
            event, code = "failed", error.code
            raise
        finally:
            if run.results:  # otherwise it was refused before any command
                kind = TimelineKind.ACTION if event == "done" else TimelineKind.FAILED_ACTION
                gpus = tuple(gpu.index for gpu in plan.gpus)
                mark = TimelineEvent(began_at, plan.host, kind, plan.action.id, gpus)
                self.fleet.history.add_event(mark)
            ran = [
                {"command": command.brief, "exit_status": result and result.exit_status}
                for command, result in run.results
            ]
            with contextlib.suppress(GputuiError):
                self._store.audit.append(**common, event=event, error_code=code, ran=ran)
