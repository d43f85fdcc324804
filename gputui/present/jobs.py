"""Sentences about where a job runs, its output and its end. All are safe to print."""

from gputui.i18n.text import N_, Message, _, ngettext, printable, sentences
from gputui.jobs.inspector import JobOutput, NoOutputReason
from gputui.jobs.job_exit import ExitEvidence, JobExit, LastLines, OomReport, OomVerdict, TimeSource
from gputui.jobs.usage import Usage
from gputui.model.errors import GputuiError
from gputui.model.gpu import Process
from gputui.present import errors
from gputui.present.hosts import known
from gputui.present.messages import say

_NO_OUTPUT = {
    NoOutputReason.TERMINAL: N_(
        "Its output goes to the terminal {path}. Start a job with `2>&1 | tee train.log` "
        "to follow it here."
    ),
    NoOutputReason.PIPE: N_(
        "Its output goes to another program, such as a notebook, docker or srun, and not to a file."
    ),
    NoOutputReason.DISCARDED: N_("Its output is discarded."),
    NoOutputReason.OTHER_USER: N_("Linux shows a job's output only to its owner and to root."),
    NoOutputReason.HIDDEN: N_("Its process and its output are not visible from this login."),
    NoOutputReason.ENDED: N_("It ended before its output was found."),
    NoOutputReason.UNREADABLE: N_("This account may not read its output."),
    NoOutputReason.GONE: N_(
        "Its log {path} was deleted, moved or replaced, or is inside a container."
    ),
    NoOutputReason.HUNG: N_("The disk that holds its output does not answer."),
    NoOutputReason.UNREACHABLE: N_("The connection was lost before {path} was read."),
    NoOutputReason.OVERWRITTEN: N_("Its log {path} has been overwritten since."),
    NoOutputReason.REUSED: N_("Another run seems to have written to its log {path} since."),
    NoOutputReason.SHARED: N_("Another run writes to {path} too, so their lines are mixed."),
    NoOutputReason.NO_PYTHON: N_("Its output is not read, because this host has no Python."),
}
# By their numbers on Linux. A shell reports 128 plus the number.
_SIGNALS = {1: "SIGHUP", 2: "SIGINT", 6: "SIGABRT", 7: "SIGBUS", 9: "SIGKILL"}
_SIGNALS |= {11: "SIGSEGV", 15: "SIGTERM"}
_ENDINGS = {
    ExitEvidence.EXITED: N_("{host}: {job:job} has ended"),
    ExitEvidence.REBOOTED: N_("{host}: {job:job} has ended, and the host was restarted"),
    ExitEvidence.LEFT_THE_GPU: N_("{host}: {job:job} has left the GPU; its process is hidden"),
}


def whereabouts(process: Process) -> list[str]:
    """The job's working directory, Slurm job and container, as far as they are known."""
    parts = (
        (process.cwd, _("in {folder}")),
        (process.slurm_job, _("Slurm job {id}")),
        (process.container, _("container {id}")),
    )
    return [printable(sentence.format(folder=name, id=name)) for name, sentence in parts if name]


def user(usage: Usage) -> str:
    accounts = printable(", ".join(usage.accounts))
    if usage.is_mine:
        return _("me ({accounts})").format(accounts=accounts)
    return accounts or _("unknown")


def holding(usage: Usage) -> str:
    """Says how many GPUs a user holds, and on how many hosts."""
    gpus = ngettext("{count} GPU", "{count} GPUs", usage.gpus).format(count=usage.gpus)
    hosts = ngettext("{count} host", "{count} hosts", usage.hosts).format(count=usage.hosts)
    return _("{cards} on {hosts}").format(cards=gpus, hosts=hosts) if usage.gpus else ""


def destination(output: JobOutput) -> str:
    """Names the output's file, or says why there is none to read."""
    text = known(output.path)
    if output.why_unreadable:
        text = say(Message(_NO_OUTPUT[output.why_unreadable], path=output.path))
    elif output.pane:
        text = _("tmux pane {pane}").format(pane=printable(output.pane))
    elif output.is_deleted:
        text = _("{path} (deleted, and lost when the job ends)").format(path=text)
    return f"{output.streams[0]}: {text}" if len(output.streams) == 1 else text


def log_break(skipped_bytes: int | None) -> str:
    if skipped_bytes is None:
        return _("--- the file was emptied ---")
    return _("--- {count:,} bytes skipped ---").format(count=skipped_bytes)


def ended(job_exit: JobExit) -> str:
    return say(Message(_ENDINGS[job_exit.evidence], host=job_exit.host, job=job_exit.job))


def ended_when(job_exit: JobExit) -> str:
    """When it ended, as exactly as that is known, and its exit status if that is."""
    is_exact = job_exit.ended_at_source in (TimeSource.STATUS_FILE, TimeSource.KERNEL_LOG)
    gone = job_exit.ended_at if is_exact and job_exit.ended_at else job_exit.ended_before
    if is_exact or job_exit.was_seen_to_end:
        sentence = N_("It ended at {gone:date}, after {time:duration}.")
        if job_exit.running_s is None:
            sentence = N_("It ended at {gone:date}.")
    elif job_exit.ended_at:
        sentence = N_("It last wrote to its log at {at:date}, and ended then or later.")
    else:
        sentence = N_("It ended between {seen:date} and {gone:date}.")
    times = {"seen": job_exit.last_seen_at, "at": job_exit.ended_at, "gone": gone}
    when = say(Message(sentence, time=job_exit.running_s, **times))
    return sentences(when, exit_status(job_exit))


def exit_status(job_exit: JobExit) -> str:
    """It is empty if the status is unknown."""
    if (status := job_exit.exit_status) is None:
        return ""
    if name := _SIGNALS.get(status - 128):
        sentence = _("Its exit status was {status}, as after {signal}.")
    else:
        sentence = _("Its exit status was {status}.")
    return sentence.format(status=status, signal=name)


def log_heading(log: LastLines) -> str:
    """Names the file of these lines, or says why they are not the final ones."""
    if log.lines and log.output.why_unreadable is NoOutputReason.TERMINAL:
        return _("These are the last lines that gputui saw in its terminal while it ran.")
    if log.lines and log.output.why_unreadable:
        seen = _("These are the last lines that gputui saw while it ran.")
        return sentences(destination(log.output), seen)
    return destination(log.output)


def causes(job_exit: JobExit) -> list[tuple[str, list[str]]]:
    """The likely causes of the end, each as a sentence with the kernel log lines that show it."""
    found = []
    if sentence := _oom(job_exit.oom):
        found.append((sentence, list(map(printable, job_exit.oom.lines or ()))))
    certain = _("The driver logged Xid {numbers} at that time.")
    possible = _("Its GPU has logged Xid {numbers} since it was last seen, perhaps after its end.")
    for sentence, events in ((certain, job_exit.xids), (possible, job_exit.possible_xids)):
        if events:
            numbers = ", ".join(dict.fromkeys(known(event.xid) for event in events))
            lines = [printable(event.line) for event in events if event.line]
            found.append((sentence.format(numbers=numbers), lines))
    return found


def _oom(report: OomReport) -> str:
    if report.verdict is OomVerdict.KILLED:
        return _("The kernel killed it for lack of RAM.")
    if report.verdict is OomVerdict.NEARBY:
        return _("At that time the kernel killed another process for lack of RAM.")
    if report.verdict is OomVerdict.POSSIBLE:
        return ngettext(
            "Since gputui noted it, the kernel has killed {count} process on that host for lack of "
            "RAM. Whether it was this one is unknown.",
            "Since gputui noted it, the kernel has killed {count} processes on that host for lack "
            "of RAM. Whether this was one of them is unknown.",
            report.kills or 0,
        ).format(count=report.kills)
    return ""


def other_causes(job_exit: JobExit) -> str:
    """Says which causes were ruled out, and which could not be checked."""
    parts = (
        (job_exit.oom.verdict is OomVerdict.NONE, _("It was not killed for lack of RAM.")),
        (
            job_exit.oom.verdict is OomVerdict.UNKNOWN,
            _("gputui could not check whether it was killed for lack of RAM."),
        ),
        (job_exit.xids == job_exit.possible_xids == (), _("No Xid was logged at that time.")),
        (job_exit.xids is None, _("The kernel log could not be read for an Xid.")),
    )
    return sentences(*(sentence for applies, sentence in parts if applies))


def cannot_ask(host: str, error: GputuiError) -> str:
    sentence = _(
        "Marked jobs on {host} cannot be checked, so you may not be notified when they "
        "end. {reason}"
    )
    return sentence.format(host=printable(host), reason=errors.describe(error))
