"""What the user is asked before anything changes, and told afterwards."""

from typing import NamedTuple

from gputui.actions.plan import Intent, Plan
from gputui.ssh.prompter import NewHostKey
from gputui.text import N_, _, printable


class PlanWords(NamedTuple):
    question: str
    effect: str
    verb: str
    success: str


_PLANS = {
    Intent.START_MPS: PlanWords(
        N_("Start MPS for your jobs on {host}?"),
        N_("It needs no root. Running jobs, and other users' jobs, are not affected."),
        N_("Start MPS"),
        N_("MPS is running on {host}."),
    ),
    Intent.STOP_MPS: PlanWords(
        N_("Stop your MPS daemon on {host}?"),
        N_("No job is using it, so none is affected."),
        N_("Stop MPS"),
        N_("MPS is stopped on {host}."),
    ),
}


def plan_words(plan: Plan) -> PlanWords:
    return PlanWords(*(_(text).format(host=printable(plan.host)) for text in _PLANS[plan.intent]))


def plan_commands(plan: Plan) -> list[str]:
    return [printable(step.command.shell_line()) for step in plan.steps]


def export_advice() -> str:
    return _("Jobs use it if they are started after this line:")


def host_key_question(question: NewHostKey) -> tuple[str, str, str]:
    """The question, the fingerprint, and how to check it."""
    return (
        _("Trust the host key of {host}?").format(host=printable(question.host)),
        f"{printable(question.algorithm)} {question.fingerprint}",
        _(
            "{address} is not in your known_hosts. Accept only if this matches the key that "
            "`ssh-keygen -lf` shows on the server."
        ).format(address=printable(question.address)),
    )
