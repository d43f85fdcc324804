"""The steps of every change to a host: plan, show, ask, run, and report the result."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from gputui.actions import persistence, requests
from gputui.actions.executor import PlanExecutor, PlanResult
from gputui.actions.plan import NothingToDo, Plan, PlanContext, Proposal
from gputui.actions.requests import ChangeRequest
from gputui.actions.runner import InterruptedMidway, Rollback
from gputui.actions.sudo_passwords import SudoPasswords
from gputui.i18n.text import Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.host import HostState
from gputui.ssh.command import Secret

SLOWEST_DRIVER_S = 50


class SkippedHost(NamedTuple):
    """A host for which there is no Plan."""

    host: str
    why: GputuiError | NothingToDo


class ChangeUi(Protocol):
    """What the workflow asks and tells the user. The terminal and the app each provide one.

    Where a method gets an `offer`, it returns whether the user wants that Plan run next.
    """

    confirms_each_plan: bool  # otherwise all are confirmed at once, and run side by side
    can_ask: bool

    def waiting_for_driver(self, host: str) -> None: ...

    def progress(self, host: str, news: Message) -> None: ...

    async def skipped(self, hosts: Sequence[SkippedHost]) -> None: ...

    async def confirm(self, shown: Sequence[Plan], skipped: Sequence[SkippedHost]) -> bool:
        """Raises a GputuiError if there is nobody to ask."""

    async def sudo_password(self, state: HostState) -> Secret | None: ...

    async def succeeded(self, plan: Plan, result: PlanResult, offer: Plan | None) -> bool: ...

    async def failed(self, plan: Plan, error: GputuiError, offer: Plan | None) -> bool: ...

    async def needs_admin(self, proposal: Proposal, error: GputuiError, on: PlanContext) -> None:
        """Gives the user a request to send to someone who has sudo."""

    def interrupted(self, plan: Plan, rollback: Rollback) -> None: ...


class ChangeWorkflow:
    """Takes a ChangeRequest through every step, on one or more hosts."""

    def __init__(self, executor: PlanExecutor, ui: ChangeUi) -> None:
        self._executor = executor
        self._fleet = executor.fleet
        self._ui = ui

    async def dry_run(
        self, hosts: Sequence[str], request: ChangeRequest
    ) -> tuple[list[Plan], bool]:
        """The Plans that `run` would show, and whether no host had an error."""
        proposals, skipped = await self._propose(hosts, request, check_read_only=False)
        await self._ui.skipped(skipped)
        return [proposal.plan for proposal in proposals], _are_as_wanted(skipped)

    async def run(self, hosts: Sequence[str], request: ChangeRequest) -> bool:
        """Plans, asks and runs. Returns whether every host is now as the user wants it."""
        proposals, skipped = await self._propose(hosts, request, check_read_only=True)
        results = [_are_as_wanted(skipped)]
        if proposals and not self._ui.confirms_each_plan:
            results.append(await self._confirm_and_run(proposals, skipped))
        else:
            await self._ui.skipped(skipped)
            results += [await self._confirm_and_run([proposal], ()) for proposal in proposals]
        return all(results)

    async def toggle_persistence(self, hosts: Sequence[str]) -> bool:
        """Turns persistence off if all hosts have it, and on otherwise."""

        async def lacks_it(host: str) -> bool:
            with contextlib.suppress(GputuiError):  # `run` reports it
                await self._wait_for_driver(host)
            sample = self._fleet.states[host].sample
            return not (sample and sample.gpus) or persistence.needs_turning_on(sample)

        request = requests.set_persistence(on=any(await asyncio.gather(*map(lacks_it, hosts))))
        return await self.run(hosts, request._replace(waits_for_driver=False))

    async def contexts(self, hosts: Sequence[str]) -> tuple[list[PlanContext], list[SkippedHost]]:
        """What to make Plans from, for a caller that makes them anew as the user changes options.

        It must show them, and pass those that the user has confirmed to `run_confirmed`.
        """

        async def of_host(host: str) -> PlanContext | SkippedHost:
            try:
                context = await self._executor.fresh_context(host)
                await self._executor.refuse_if_read_only(host)
                return context
            except GputuiError as why:
                return SkippedHost(host, why)

        answers = await asyncio.gather(*map(of_host, hosts))
        return (
            [answer for answer in answers if isinstance(answer, PlanContext)],
            [answer for answer in answers if isinstance(answer, SkippedHost)],
        )

    async def run_confirmed(self, plans: Sequence[Plan]) -> None:
        await self._execute_all(*map(Proposal, plans))

    async def _wait_for_driver(self, host: str) -> None:
        if (await self._fleet.fresh_sample(host)).driver.is_hung:
            self._ui.waiting_for_driver(host)
            await self._fleet.wait_for_driver(host, SLOWEST_DRIVER_S)

    async def _propose(
        self, hosts: Sequence[str], request: ChangeRequest, *, check_read_only: bool
    ) -> tuple[list[Proposal], list[SkippedHost]]:
        async def for_host(host: str) -> Sequence[Proposal | SkippedHost]:
            try:
                if request.waits_for_driver:
                    await self._wait_for_driver(host)
                proposals = await request.propose(self._executor, host)
                if check_read_only:  # last, since "nothing to do" is a success there too
                    await self._executor.refuse_if_read_only(host)
                return proposals
            except (GputuiError, NothingToDo) as why:
                return [SkippedHost(host, why)]

        answers = [one for some in await asyncio.gather(*map(for_host, hosts)) for one in some]
        return (
            [answer for answer in answers if isinstance(answer, Proposal)],
            [answer for answer in answers if isinstance(answer, SkippedHost)],
        )

    async def _confirm_and_run(
        self, proposals: Sequence[Proposal], skipped: Sequence[SkippedHost]
    ) -> bool:
        try:
            confirmed = await self._ui.confirm([proposal.plan for proposal in proposals], skipped)
        except GputuiError as error:
            return await self._ui.failed(proposals[0].plan, error, None)
        return confirmed and await self._execute_all(*proposals)

    async def _execute_all(self, *proposals: Proposal) -> bool:
        """Runs what the user has confirmed with one answer."""
        passwords = SudoPasswords(lambda host: self._ui.sudo_password(self._fleet.states[host]))
        return all(await asyncio.gather(*(self._execute(each, passwords) for each in proposals)))

    async def _execute(self, proposal: Proposal, passwords: SudoPasswords) -> bool:
        plan = proposal.plan
        ask_password = partial(passwords.of, plan.host) if self._ui.can_ask else None
        tell = partial(self._ui.progress, plan.host)
        try:
            result = await self._executor.run(plan, ask_password, tell)
        except InterruptedMidway as interruption:
            self._ui.interrupted(plan, interruption.rollback)
            raise
        except GputuiError as error:
            passwords.note_failure(plan.host, error)
            await self._explain(error, proposal)
            return False
        follow_up = self._executor.offer(plan.host, plan.follow_up)
        if await self._ui.succeeded(plan, result, follow_up) and follow_up:
            await self._execute_all(Proposal(follow_up))
        return True

    async def _explain(self, error: GputuiError, proposal: Proposal) -> None:
        plan = proposal.plan
        sample = self._fleet.states[plan.host].sample
        if error.code in (ErrorCode.SUDO_REFUSED, ErrorCode.SUDO_NEEDS_PASSWORD) and sample:
            await self._ui.needs_admin(proposal, error, self._executor.context(plan.host, sample))
            return
        fallback = self._executor.offer(plan.host, plan.fallback)
        if await self._ui.failed(plan, error, fallback) and fallback:
            await self._execute_all(Proposal(fallback))


def _are_as_wanted(skipped: Sequence[SkippedHost]) -> bool:
    return all(isinstance(host.why, NothingToDo) for host in skipped)
