"""Carries out the Steps of one Plan, checks whether it worked, and undoes it if not."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gputui.actions import sudo_passwords
from gputui.actions.host_lock import HostLock
from gputui.actions.plan import Check, Plan, Step
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet
from gputui.ssh.command import AskPassword, Command, CommandResult, Secret

_TRIES = 5
_RETRY_PAUSE_S = 0.3
_NO_ANSWER = (ErrorCode.CONNECTION_LOST, ErrorCode.STEP_TIMEOUT)


class RollbackState(Enum):
    """What became of a Step after its Plan failed or was interrupted."""

    UNDONE = auto()
    KEPT = auto()
    UNKNOWN = auto()  # the link dropped or time ran out while it ran


class Rollback(NamedTuple):
    """What an unfinished Plan has left: the state of each Step that ran, and a new Sample."""

    steps: Sequence[tuple[Step, RollbackState]]
    now: Sample | None
    recovery: Sequence[Command] = ()  # what the host will still run by itself


class FailedMidway(GputuiError):
    """A GputuiError that occurred after a change."""

    def __init__(self, error: GputuiError, rollback: Rollback) -> None:
        super().__init__(error.code, **error.details)
        self.rollback = rollback


class InterruptedMidway(asyncio.CancelledError):
    """A cancellation that came after a change."""

    def __init__(self, rollback: Rollback) -> None:
        super().__init__()
        self.rollback = rollback


class _StartOver(Exception):
    """The precondition must be checked again, since the password prompt may have taken long."""


def _is_cancelled_twice() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling() > 1)


class PlanRun:
    """One attempt to carry out a Plan. `results` has each command that it has started."""

    def __init__(
        self,
        plan: Plan,
        fleet: Fleet,
        ask_password: AskPassword | None,
        tell: Callable[[Message], None],
    ) -> None:
        self._plan = plan
        self._fleet = fleet
        self._link = fleet.hosts[plan.host].link
        self._lock = HostLock(self._link, tell)
        self._tell = tell
        self._ask_password = ask_password
        self._is_asking = self._is_interrupted = False
        self._password: Secret | None = None  # for this Plan only
        self._done: list[Step] = []
        self._maybe_done: list[Step] = []
        self._undone: list[Step] = []
        self._after_undo: Sample | None = None
        self.results: list[tuple[Command, CommandResult | None]] = []  # None if it gave none

    async def carry_out(self) -> Sample:
        """Returns the Sample that shows that it worked. Otherwise it raises a GputuiError.

        If it is cancelled, it undoes its Steps first. A second cancellation ends it at once.
        """
        if self._plan.prepare:
            self._plan.prepare()
        sample = None
        try:
            sample = await self._run_or_roll_back()
        except (GputuiError, asyncio.CancelledError) as error:
            if not self._done and not self._maybe_done:
                raise
            if isinstance(error, GputuiError):
                raise FailedMidway(error, self._rollback()) from None
            raise InterruptedMidway(self._rollback()) from None
        finally:
            await self._lock.release(abandon=not sample and self._needs_recovery)
        if self._plan.proof:
            await self._plan.proof()
        return sample

    @property
    def _needs_recovery(self) -> bool:
        """Whether a Plan that has not worked was cut off before it could try to undo it all."""
        answered = [command for command, result in self.results if result]
        is_left = any(step.undo and step.undo not in answered for step in self._done)
        return bool(self._plan.recovery and (is_left or self._maybe_done))

    async def _run_or_roll_back(self) -> Sample:
        try:
            try:
                await self._run_steps()
            except _StartOver:
                self.results.clear()
                await self._run_steps()
            return await self._wait_for(self._plan.outcome)
        except (GputuiError, asyncio.CancelledError) as error:
            if (self._done or self._maybe_done) and not _is_cancelled_twice():
                if isinstance(error, asyncio.CancelledError):
                    self._note_interruption()
                await self._to_its_end(self._roll_back())
            raise

    async def _to_its_end(self, work: Coroutine[object, object, None]) -> None:
        """Holds the first cancellation back until `work` has ended, unless it waits for the user.

        The host would go on with a command that we left, and an undo would then overtake it.
        """
        task = asyncio.create_task(work)
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            if self._is_asking or _is_cancelled_twice():
                task.cancel()
            else:
                self._note_interruption()
            with contextlib.suppress(GputuiError, _StartOver):
                await task
            raise
        finally:
            task.cancel()

    def _note_interruption(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            self._tell(Message(N_("Stopping the change, and undoing what can be undone.")))

    async def _run_steps(self) -> None:
        plan = self._plan
        if plan.action.takes_lock and not self._link.is_simulated:
            await self._lock.acquire()
        # Opening a channel may take a login, so it comes before the check of the precondition.
        await self._link.warm_up()
        plan.precondition(await self._fleet.fresh_sample(plan.host))
        async with contextlib.AsyncExitStack() as stack:
            if plan.action.releases_driver:
                await stack.enter_async_context(self._fleet.driver_released(plan.host))
            for step in plan.steps:
                latest = self._fleet.states[plan.host].sample
                if not step.is_needed or not latest or step.is_needed(latest):
                    await self._run_until_taken(step)
                if step.until:
                    await self._wait_for(step.until)

    async def _run_until_taken(self, step: Step) -> None:
        for _attempt in range(_TRIES):
            run = self._run_step(step)
            await (self._to_its_end(run) if step.changes else run)
            if not await self._was_dropped(step):
                return

    async def _was_dropped(self, step: Step) -> bool:
        if not step.was_dropped or self.results[-1][1] is None:  # one that timed out goes on
            return False
        for pause_s in (0, _RETRY_PAUSE_S):  # twice, because its effect may take a moment
            await asyncio.sleep(pause_s)
            if not step.was_dropped(await self._fleet.fresh_sample(self._plan.host)):
                return False
        return True

    async def _run_step(self, step: Step) -> None:
        self._lock.ensure_held()
        if step.changes:
            await self._lock.set_recovery(self._plan.recovery, self._password)
        try:
            result = await self._run_until_accepted(step.command, step.is_busy)
        except asyncio.CancelledError:
            if step.changes and self.results[-1:] == [(step.command, None)]:
                self._maybe_done.append(step)
            raise
        except GputuiError as error:
            if not (step.may_block and error.code is ErrorCode.STEP_TIMEOUT):
                if step.changes and error.code in _NO_ANSWER:
                    self._maybe_done.append(step)
                raise
        else:
            reports_failure = any(words in result.output for words in step.fails_on)
            if reports_failure or result.exit_status not in step.ok_statuses:
                if step.explain and (exact := await step.explain(result.output, self._inquire)):
                    raise exact
                cause = dict(step.failure_by_status).get(result.exit_status, step.failure)
                raise GputuiError(cause, command=step.command.brief, detail=result.last_line)
        if step.changes and not (self._done and self._done[-1] is step):
            self._done.append(step)

    async def _run_until_accepted(
        self, command: Command, is_busy: Callable[[str], bool] | None
    ) -> CommandResult:
        for attempt in range(_TRIES):
            await asyncio.sleep(attempt * _RETRY_PAUSE_S)
            result = await self._run(command)
            if not is_busy or not is_busy(result.output):
                break
        return result

    async def _inquire(self, command: Command) -> CommandResult:
        return await self._run(command, may_ask=self._password is not None)

    async def _run(self, command: Command, *, may_ask: bool = True) -> CommandResult:
        self.results.append((command, None))
        ask = self._password_once if self._ask_password and may_ask else None
        try:
            result = await self._link.run(command, ask)
        except GputuiError as error:
            if error.code in sudo_passwords.FAILURES:
                self._ask_password = None
            raise
        self.results[-1] = command, result
        return result

    async def _password_once(self) -> Secret:
        if self._password is None:
            if not self._done:  # a prompt that nobody answers must not keep others waiting
                await self._lock.release()
            self._password = await self._ask_user()
            if not self._done:
                raise _StartOver
            self._lock.ensure_held()
        return self._password

    async def _ask_user(self) -> Secret:
        assert self._ask_password
        if self._is_interrupted:
            raise GputuiError(ErrorCode.SUDO_CANCELLED)
        self._is_asking = True
        try:
            return await self._ask_password()
        except asyncio.CancelledError:
            self.results.pop()  # the command has not run
            raise
        finally:
            self._is_asking = False

    async def _wait_for(self, check: Check) -> Sample:
        """The first fresh Sample that passes the check. Raises its error after a few tries."""
        for attempt in range(1, _TRIES):
            sample = await self._fleet.fresh_sample(self._plan.host)
            with contextlib.suppress(GputuiError):
                check(sample)
                return sample
            await asyncio.sleep(attempt * _RETRY_PAUSE_S)
        check(sample := await self._fleet.fresh_sample(self._plan.host))
        return sample

    async def _roll_back(self) -> None:
        for step in reversed(self._done):
            if step.undo:
                with contextlib.suppress(GputuiError):
                    self._lock.ensure_held()  # or it might undo someone else's change
                    result = await self._run_until_accepted(step.undo, step.undo_is_busy)
                    gave_up = step.undo_is_busy and step.undo_is_busy(result.output)
                    if result.exit_status in step.undo_ok_statuses and not gave_up:
                        self._undone.append(step)
        with contextlib.suppress(GputuiError):
            self._after_undo = await self._fleet.fresh_sample(self._plan.host)

    def _rollback(self) -> Rollback:
        done = [
            (step, RollbackState.UNDONE if step in self._undone else RollbackState.KEPT)
            for step in self._done
        ]
        unknown = [(step, RollbackState.UNKNOWN) for step in self._maybe_done]
        recovery = self._plan.recovery if self._needs_recovery else ()
        return Rollback(done + unknown, self._after_undo, recovery)
