"""Markdown for an administrator: what was found, and the commands that would fix it.

All of it is made to be sent to someone, so its secrets are masked.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence

from gputui.actions import remedies
from gputui.actions.plan import NothingToDo, Plan, PlanContext
from gputui.doctor.engine import Diagnosis
from gputui.doctor.finding import Finding, NotChecked
from gputui.i18n.text import N_, Message, _, printable, sentences
from gputui.masking import mask
from gputui.model.errors import GputuiError
from gputui.present import errors, findings, plans
from gputui.present.messages import say

_TO_OWNER = N_("You can send this to the job's owner:")
_TO_ADMINISTRATOR = N_("You can send this to an administrator:")


def _fenced(lines: Sequence[str], language: str = "") -> list[str]:
    """A code block. Its fence is longer than any run of backticks that a server put in it."""
    longest = max(map(len, re.findall("`+", " ".join(lines))), default=0)
    fence = "`" * max(3, longest + 1)
    return [fence + language, *map(mask, lines), fence, ""]


def _paragraph(text: str) -> list[str]:
    """A paragraph in which all Markdown and HTML is escaped, except for code spans."""
    text = mask(text)
    balanced = text.count("`") % 2 == 0 and "``" not in text
    parts = text.split("`") if balanced else [text]
    parts[::2] = [re.sub(r"([\\*_\[\]<>`])", r"\\\1", part) for part in parts[::2]]
    return ["`".join(parts), ""]


def _title(host: str) -> list[str]:
    return _paragraph("# " + _("GPU report for {host}").format(host=printable(host)))


def _heading(context: PlanContext) -> list[str]:
    sample = context.sample
    facts = Message(
        N_("Seen on {at:date} by {user} on {hostname}; driver {driver}, kernel {kernel}."),
        at=sample.taken_at,
        user=sample.machine.user,
        hostname=sample.machine.hostname,
        driver=sample.driver.version,
        kernel=sample.system and sample.system.kernel,
    )
    return _title(context.host) + _paragraph(say(facts))


def _section(finding: Finding, context: PlanContext) -> Iterator[str]:
    level = findings.severity(finding).text
    yield from _paragraph(f"## {findings.headline(finding)} ({level}, {finding.id})")
    yield from _paragraph(findings.explanation(finding))
    yield from _fenced([say(line) for line in finding.evidence])
    yield from _paragraph(say(finding.advice))
    if lines := findings.reboot_lines(finding, context.sample):
        yield from _fenced(lines)


def _commands(plan: Plan) -> list[str]:
    text = sentences(*plans.explanation(plan), _("Run these in order, and stop if one fails:"))
    return _paragraph(text) + _fenced(plans.commands(plan), "sh")


def of_host(
    context: PlanContext, found: Sequence[Finding], not_checked: Sequence[NotChecked]
) -> str:
    """The report on a host, with the commands of each remedy."""
    lines = _heading(context)
    for finding in found:
        lines += _section(finding, context)
        with contextlib.suppress(GputuiError, NothingToDo):
            lines += _commands(remedies.for_finding(context, finding))
    if not found:
        lines += _paragraph(_("Nothing was found."))
    if not_checked:
        lines += _paragraph("## " + _("Not checked"))
        lines += _fenced([f"{ids}: {why}" for ids, why in findings.not_checked_lines(not_checked)])
    return "\n".join(lines)


def of_error(host: str, error: GputuiError) -> str:
    """The report on a host that could not be checked."""
    return "\n".join(_title(host) + _paragraph(errors.describe(error)))


def request(context: PlanContext, plan: Plan, finding: Finding | None) -> tuple[str, str]:
    """Whom to ask, and the text to send, for a Plan that this user may not run."""
    if plan.for_owner:
        return _(_TO_OWNER), mask(say(plan.for_owner))
    about = _section(finding, context) if finding else _paragraph(plans.words(plan).question)
    return _(_TO_ADMINISTRATOR), "\n".join([*_heading(context), *about, *_commands(plan)])


def to_send(context: PlanContext, diagnosis: Diagnosis, finding: Finding | None) -> tuple[str, str]:
    """Whom to tell, and the text to send, about one finding or else the whole host."""
    if finding is None:
        return _(_TO_ADMINISTRATOR), of_host(context, diagnosis.findings, diagnosis.not_checked)
    if finding.for_owner:
        return _(_TO_OWNER), mask(say(finding.for_owner))
    return _(_TO_ADMINISTRATOR), of_host(context, [finding], ())
