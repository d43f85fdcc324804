"""The words for what became of the user's runs while they were away. All are safe to print."""

import time
from dataclasses import replace

from rich.cells import cell_len

from gputui.i18n.text import N_, Message, _, sentences
from gputui.jobs.failure import has_failed
from gputui.jobs.history.entries import Boot
from gputui.jobs.history.run_history import UncheckedReason, UncheckedRun
from gputui.jobs.job_exit import ExitEvidence, JobExit, OomVerdict, TimeSource
from gputui.present import jobs, progress
from gputui.present.hosts import Phrase, Tone, known
from gputui.present.messages import say

_UNCHECKED = {
    UncheckedReason.NO_ANSWER: N_(
        "It was last seen at {at:date}. Whether it still runs is unknown until its host answers."
    ),
    UncheckedReason.OTHER_MACHINE: N_(
        "It was last seen at {at:date}. Whether it still runs is unknown, because {host} now "
        "leads to another machine or account."
    ),
}


def outcome(job_exit: JobExit) -> Phrase:
    """How it ended, in a few words."""
    status = job_exit.exit_status
    if job_exit.oom.verdict is OomVerdict.KILLED:
        return Phrase(_("out of RAM"), Tone.BAD)
    if status is not None:
        return Phrase(_("exit {status}").format(status=status), Tone.BAD if status else Tone.GOOD)
    if job_exit.xids:
        return Phrase(f"Xid {known(job_exit.xids[0].xid)}", Tone.BAD)
    if job_exit.evidence is ExitEvidence.REBOOTED:
        return Phrase(_("host restarted"), Tone.WARNING)
    return Phrase(_("seems failed"), Tone.BAD) if has_failed(job_exit) else Phrase(_("ended"))


def _short_time(at: float, now: float) -> str:
    is_today = time.localtime(at)[:3] == time.localtime(now)[:3]
    return time.strftime("%H:%M" if is_today else "%m-%d %H:%M", time.localtime(at))


def when(job_exit: JobExit, now: float) -> str:
    """Such as `03:10`, `about 03:10` or `by 08:30`."""
    words = "{time}"
    if not job_exit.was_seen_to_end:
        if job_exit.ended_at is None:
            words = _("by {time}")
        elif job_exit.ended_at_source is TimeSource.LAST_WRITE:
            words = _("about {time}")
    return words.format(time=_short_time(job_exit.likely_end, now))


def restarted_when(boot: Boot, now: float) -> str:
    words = "{time}" if boot.booted_at else _("by {time}")
    return words.format(time=_short_time(boot.likely_at, now))


def position(job_exit: JobExit, width: int | None = None) -> str:
    """Its last epoch and step, or else only the epoch if both need more than `width` cells."""
    if not (last := job_exit.progress):
        return ""
    text = progress.position(last)
    is_too_long = width is not None and cell_len(text) > width and last.epoch is not None
    return progress.position(replace(last, step=None)) if is_too_long else text


def course(job_exit: JobExit) -> str:
    """Sentences on how far it came, and on its host's restart. It is empty if there are none."""
    parts = []
    if (where := position(job_exit)) and job_exit.progress_is_final:
        parts.append(_("Its log ends at {position}.").format(position=where))
    elif where:
        parts.append(_("It was last seen at {position}.").format(position=where))
    if job_exit.evidence is ExitEvidence.REBOOTED:
        parts.append(_restart(job_exit.host, job_exit.booted_at, job_exit.noticed_at))
    return sentences(*parts)


def story(job_exit: JobExit) -> str:
    """When it ended, with what status, and how far it came."""
    return sentences(jobs.ended_when(job_exit), course(job_exit))


def restart(boot: Boot) -> str:
    return _restart(boot.host, boot.booted_at, boot.noticed_at or 0)


def _restart(host: str, booted_at: float | None, noticed_at: float) -> str:
    if booted_at:
        return say(Message(N_("{host} was restarted at {at:date}."), host=host, at=booted_at))
    return say(Message(N_("{host} was restarted before {at:date}."), host=host, at=noticed_at))


def unchecked(run: UncheckedRun) -> str:
    return say(Message(_UNCHECKED[run.reason], at=run.run.seen.at, host=run.host))


def cannot_store(reason: str) -> str:
    return _("Your runs cannot be remembered. {reason}").format(reason=reason)
