"""What the user is asked before a Plan runs, and told afterwards."""

from typing import NamedTuple

from gputui.actions.plan import Plan
from gputui.actions.runner import FailedMidway, Rollback, RollbackState
from gputui.i18n.text import Message, _, ngettext, printable, sentences
from gputui.model.errors import GputuiError
from gputui.model.sample import Sample
from gputui.present import daemons, hosts
from gputui.present.messages import job, say
from gputui.ssh.command import Command


class PlanWords(NamedTuple):
    question: str
    effect: str
    verb: str
    success: str


def words(plan: Plan) -> PlanWords:
    """The words of the Plan's action, translated and filled in."""
    action = plan.action
    templates = (action.question, action.effect, action.verb, action.success)
    return PlanWords(*(say(Message(t, host=plan.host, gpus=plan.gpus)) for t in templates))


def opening(plan: Plan) -> str:
    """What the Plan does, and whom it touches."""
    values = {"host": plan.host, "gpus": plan.gpus}
    whom = plan.whom or Message(plan.action.whom, **values)
    return sentences(say(Message(plan.action.summary, **values)), say(whom))


def consequences(plan: Plan) -> str:
    return sentences(words(plan).effect, *map(say, plan.notes))


def ended_jobs(plan: Plan) -> list[str]:
    return [_("Ends: {job}").format(job=job(process)) for process in plan.ends]


def explanation(plan: Plan) -> list[str]:
    """All that is said of a Plan before its commands."""
    return [opening(plan), consequences(plan), *ended_jobs(plan)]


def command_lines(plan: Plan, *, folded: bool = False) -> list[list[str]]:
    """The lines of each command. If `folded`, a script is one line that says how long it is."""
    return [_lines(step.command, folded) for step in plan.steps]


def _lines(command: Command, folded: bool) -> list[str]:
    lines = command.shown_line.split("\n")
    if folded and (count := len(lines)) > 1:
        note = ngettext("a script of {count} line", "a script of {count} lines", count)
        lines = [f"{command.brief}  # {note.format(count=count)}"]
    return list(map(printable, lines))


def has_script(plan: Plan) -> bool:
    return any(len(lines) > 1 for lines in command_lines(plan))


def commands(plan: Plan) -> list[str]:
    """The lines of all commands, ready to paste into a shell."""
    return [line for lines in command_lines(plan) for line in lines]


def success(plan: Plan, after: Sample) -> str:
    sentence = words(plan).success
    return sentences(sentence, _at_boot(after)) if plan.action.changes_boot else sentence


def output_lines(plan: Plan, output: str) -> list[str]:
    """The lines to show of the last command's output. Most actions have none."""
    if not plan.action.shows_output:
        return []
    return [printable(line.rstrip()) for line in output.splitlines()] or [_("none")]


def _at_boot(sample: Sample) -> str:
    if sample.system is None or sample.machine.in_container:
        return _("After a reboot: unknown.")
    state = hosts.on_off(sample.system.boot_setup.turns_persistence_on)
    return _("After a reboot: {state}.").format(state=state)


def state_after_failure(error: GputuiError) -> list[str]:
    """What state a failed Plan has left the host in, after the last lines of a failed job."""
    lines = error.details.get("last_lines")
    printed = [f"| {printable(line[:300])}" for line in lines] if isinstance(lines, tuple) else []
    return printed + (_state_after(error.rollback) if isinstance(error, FailedMidway) else [])


def interruption(host: str, rollback: Rollback) -> str:
    """What state an interrupted Plan has left the host in."""
    heading = _("The change to {host} was interrupted.").format(host=printable(host))
    return "\n  ".join([heading, *_state_after(rollback)])


def _state_after(rollback: Rollback) -> list[str]:
    words = {
        RollbackState.UNDONE: _("Undone: {command}"),
        RollbackState.KEPT: _("Ran, and was not undone: {command}"),
        RollbackState.UNKNOWN: _("May have run: {command}"),
    }
    lines = [
        words[state].format(command=printable(step.command.brief)) for step, state in rollback.steps
    ]
    later = _("The host will run this by itself within a minute: {command}")
    lines += [later.format(command=printable(command.brief)) for command in rollback.recovery]
    if (now := rollback.now) is None:
        return [*lines, _("The host could not be sampled again.")]
    gpus = now.working_gpus
    state = _("Now: {mps}; persistence: {persistence}; compute mode: {modes}.").format(
        mps=daemons.mps_summary(now).text,
        persistence=", ".join(hosts.on_off(gpu.persistence) for gpu in gpus) or hosts.known(None),
        modes=", ".join(hosts.compute_mode(gpu.compute_mode) for gpu in gpus) or hosts.known(None),
    )
    return [*lines, sentences(state, _at_boot(now))]
