"""What the dialog of one or more Plans says."""

from collections.abc import Sequence
from typing import NamedTuple

from gputui.actions.plan import Plan, Whom
from gputui.i18n.text import _, printable, sentences
from gputui.present import plans
from gputui.present.messages import job
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.modal import DialogLine, Paragraph


class Offer(NamedTuple):
    """The Plans that one answer confirms, and what else the user must know."""

    plans: Sequence[Plan]
    preface: Sequence[Paragraph] = ()  # what has led to them
    left_out: Sequence[Paragraph] = ()  # the hosts and jobs that have no Plan

    @property
    def owners(self) -> list[str]:
        """The other users whose jobs it ends."""
        return sorted({printable(plan.other_owner) for plan in self.plans if plan.other_owner})

    @property
    def names_to_type(self) -> list[str]:
        return self.owners or [printable(plan.host) for plan in self.plans if plan.forces]

    @property
    def _ends_jobs(self) -> bool:
        return any(plan.ends for plan in self.plans)

    def question_and_verb(self) -> tuple[str, str]:
        if not self.plans:
            return _("Nothing was changed."), ""
        if (count := len(self.plans)) == 1:
            words = plans.words(self.plans[0])
            return words.question, words.verb
        hosts = printable(", ".join(dict.fromkeys(plan.host for plan in self.plans)))
        if self._ends_jobs:
            return _("End {count} jobs on {hosts}?").format(count=count, hosts=hosts), _("End jobs")
        return _("Run {count} plans on {hosts}?").format(count=count, hosts=hosts), _("Run")

    def paragraphs(self, *, folded: bool) -> list[Paragraph]:
        """Of several Plans, all that they do comes first, because their commands may not fit."""
        if len(self.plans) > 1:
            details = (Paragraph(_headed(plan), _commands(plan, folded)) for plan in self.plans)
            return [*self.preface, self._overview(), *self.left_out, *details]
        return [*self.preface, *(_whole(plan, folded) for plan in self.plans), *self.left_out]

    def _overview(self) -> Paragraph:
        if not self._ends_jobs:
            return Paragraph("", lead="\n".join(dict.fromkeys(map(plans.opening, self.plans))))
        theirs = _("It concerns other users: {users}.").format(users=", ".join(self.owners))
        lead = [_("This ends every job in this list."), theirs if self.owners else _(Whom.ONLY_ME)]
        ends = [
            DialogLine(job(process), f"{printable(plan.host)}  ", colours().yellow)
            for plan in self.plans
            for process in plan.ends
        ]
        omits = _("Some that you selected are left out, as told below.") if self.left_out else ""
        explanation = sentences(_("Their unsaved work will be lost."), omits)
        return Paragraph(explanation, ends, sentences(*lead))


def _whole(plan: Plan, folded: bool) -> Paragraph:
    ends = [DialogLine(line, colour=colours().yellow) for line in plans.ended_jobs(plan)]
    return Paragraph(plans.consequences(plan), ends + _commands(plan, folded), plans.opening(plan))


def _headed(plan: Plan) -> str:
    name = f"{printable(plan.host)}, pid {plan.ends[0].pid}:" if plan.ends else ""
    return sentences(name or plans.words(plan).question, plans.consequences(plan))


def _commands(plan: Plan, folded: bool) -> list[DialogLine]:
    lines = []
    for first, *more in plans.command_lines(plan, folded=folded):
        lines += [DialogLine(first, "$ "), *map(DialogLine, more)]
    return lines
