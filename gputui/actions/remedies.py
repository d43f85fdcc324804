"""From a Finding, or the name of a remedy, to its Plan."""

from collections.abc import Sequence

from gputui.actions import cards, daemons, idle_stop, mps_start, mps_stop, persistence
from gputui.actions.plan import NothingToDo, Plan, Proposal, Site
from gputui.doctor.finding import Finding, FindingId, Remedy
from gputui.model.gpu import Gpu
from gputui.model.problem import Cause, Problem
from gputui.text import N_, Message

_FOR_ONE_CARD = {
    Remedy.OPEN_CONTEXT: cards.plan_open_context,
    Remedy.RESET: cards.plan_reset,
    Remedy.FIND_HOLDERS: cards.plan_find_holders,
}
_MODES = {Remedy.DEFAULT_MODE: cards.DEFAULT, Remedy.EXCLUSIVE_MODE: cards.EXCLUSIVE}


def for_cards(site: Site, remedy: Remedy, gpus: Sequence[Gpu]) -> list[Plan]:
    if remedy in _MODES:
        return [cards.plan_mode(site, gpus, _MODES[remedy])]
    return [_FOR_ONE_CARD[remedy](site, gpu) for gpu in cards.as_now(gpus, site.sample)]


def for_finding(site: Site, finding: Finding) -> Plan:
    """None of these ends a job."""
    if finding.remedy is Remedy.PERSISTENCE:
        return persistence.plan(site, on=True)
    if finding.remedy is Remedy.START_MPS:
        return mps_start.plan(site, mps_start.StartOptions())
    if finding.remedy and finding.gpu:
        return for_cards(site, finding.remedy, [finding.gpu])[0]
    if finding.remedy and finding.daemon:
        daemon = daemons.as_now(finding.daemon, site.sample)
        if finding.remedy is Remedy.STOP_MPS_WHEN_IDLE:
            return idle_stop.plan(site, daemon, idle_stop.SOON_S)
        return mps_stop.plan(site, daemon)
    if finding.remedy and finding.orphan:
        return mps_stop.plan_end_orphan(site, finding.orphan)
    raise Problem(Cause.NO_REMEDY, advice=finding.advice)


def nothing_to_fix(wanted: FindingId) -> NothingToDo:
    return NothingToDo(Message(N_("There is no {finding} to fix."), finding=wanted))


def for_findings(site: Site, findings: Sequence[Finding]) -> list[Proposal]:
    """Several may have one cure, and then it is run once."""
    curable = [finding for finding in findings if finding.remedy] or findings[:1]
    proposals = (Proposal(for_finding(site, finding), finding) for finding in curable)
    return list({tuple(step.command for step in p.plan.steps): p for p in proposals}.values())
