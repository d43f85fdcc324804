"""What the user is told about running a job again."""

import posixpath
from collections.abc import Iterator, Sequence

from gputui.i18n.text import N_, _, printable
from gputui.jobs.inspector import NoOutputReason
from gputui.jobs.invocation import rerun
from gputui.jobs.invocation.invocation import Invocation, NoRerunReason
from gputui.model.gpu import Process
from gputui.present.messages import job

_MAX_NAMES = 8
_WHY_NOT = {
    NoRerunReason.CONTAINER: N_("It runs in a container, and gputui starts jobs outside of any."),
    NoRerunReason.SLURM: N_("It belongs to a Slurm job. Submit that again with Slurm."),
    NoRerunReason.RENAMED: N_("It has written a title over its command, so that is unknown."),
    NoRerunReason.TOO_LONG: N_("Its command or its environment is longer than 100 kB."),
    NoRerunReason.RANK: N_("It is one rank of a distributed job whose launcher is unknown."),
}
_WHY_UNREAD = {
    NoOutputReason.ENDED: N_("It has just ended. Try again in a moment."),
    NoOutputReason.HUNG: N_("A disk that it uses does not answer."),
}


def _refusal(process: Process, why: str) -> str:
    return _("{job} cannot be run again from here.").format(job=job(process)) + "\n" + _(why)


def why_not(process: Process, reason: NoRerunReason) -> str:
    return _refusal(process, _WHY_NOT[reason])


def why_unread(process: Process, reason: NoOutputReason) -> str:
    return _refusal(process, _WHY_UNREAD.get(reason, N_("Linux does not show how it was started.")))


def advice(invocation: Invocation, gpus: Sequence[str], *, has_ended: bool) -> Iterator[str]:
    """The sentences above the form. They name variables, and never show a secret one's value."""
    if has_ended:
        yield _("The old job has ended.")
    if invocation.is_as_listed:
        yield _(
            "gputui did not see how it was started. Check the command and its quotes. "
            "It gets your login shell's environment, which may have another Python."
        )
    elif not invocation.is_whole_environment:
        yield _("It runs through your login shell, with a log, and goes on without gputui.")
    elif folder := invocation.value_of("VIRTUAL_ENV") or invocation.value_of("CONDA_PREFIX"):
        sentence = _("It gets the old job's variables and its environment {name}, and a new log.")
        yield sentence.format(name=printable(posixpath.basename(folder.rstrip("/"))[:60]))
    else:
        yield _("It gets the old job's variables, and a new log.")
    if lost := [each.name for each in invocation.variables if each.value is None]:
        sentence = _(
            "These were not stored, since they may be secrets: {names}. "
            "If your login shell does not set one, put NAME=value before the command."
        )
        names = ", ".join(lost[:_MAX_NAMES]) + ", …" * (len(lost) > _MAX_NAMES)
        yield sentence.format(names=printable(names))
    if invocation.other_folder:
        sentence = _("Check the folder: the old job may have started in {folder} instead.")
        yield sentence.format(folder=printable(invocation.other_folder))
    if rerun.picks_its_gpus(invocation, gpus):
        yield _(
            "The job picks its GPU itself, so it sees the same GPUs as before. "
            "If you change the GPUs, it sees only those, numbered from 0."
        )
