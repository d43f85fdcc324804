"""An Event in words: short for a toast, and whole for a chat or a terminal."""

from collections import defaultdict
from collections.abc import Iterator

from gputui.i18n.text import N_, Message, _, ngettext, printable, sentences
from gputui.jobs.job_exit import JobExit
from gputui.masking import mask, mask_lines
from gputui.notify.event import Event, FreeGpu, Outage, TransferEnd
from gputui.present import errors, findings, hosts, jobs, transfers
from gputui.present.messages import say
from gputui.storage.settings.values import EventKind

_MAX_ITEMS = 10
_LINES_OF_A_LOG = 5
_LONGEST_LINE = 200
_LONGEST_TEXT_BYTES = 2000  # WeCom takes 2,048, and the other chats more


def title(event: Event) -> str:
    count = len(event.free_gpus or event.findings or event.jobs or event.outages)
    if event.free_gpus:
        sentence = ngettext("{count} GPU is free", "{count} GPUs are free", count)
    elif event.kind is EventKind.JOB_STALLED:
        sentence = ngettext("{count} job has stalled", "{count} jobs have stalled", count)
    elif event.findings:
        sentence = ngettext("{count} critical finding", "{count} critical findings", count)
    elif event.jobs:
        sentence = ngettext("{count} job has ended", "{count} jobs have ended", count)
    elif event.kind is EventKind.HOST_DOWN:
        sentence = ngettext("{count} host is down", "{count} hosts are down", count)
    elif event.kind is EventKind.HOST_BACK:
        sentence = ngettext("{count} host is back", "{count} hosts are back", count)
    elif event.transfer:
        sentence = (
            _("A transfer has failed") if event.transfer.failures else _("A transfer is done")
        )
    else:
        sentence = _("This is a test of gputui's notifications")
    return sentence.format(count=count)


def brief(event: Event, most: int) -> list[str]:
    """A line for each item of the event. For a single job, the last line of its log follows."""
    lines = [
        *_free_gpus(event.free_gpus),
        *(f"{printable(host)}: {findings.headline(found)}" for host, found in event.findings),
        *map(_job, event.jobs),
        *map(_outage, event.outages),
        *([_transfer(event.transfer)] if event.transfer else ()),
    ]
    if len(lines) > most:
        lines[most - 1 :] = [_("and {count} more").format(count=len(lines) - most + 1)]
    if len(event.jobs) == 1:
        lines += [f"| {_cut(line)}" for line in _last_lines(event.jobs[0])[-1:]]
    return lines


def text(event: Event) -> str:
    """The whole event with its secrets masked, cut to the length that chat services accept."""
    lines = [title(event)]
    if len(event.jobs) == 1:
        lines += _whole_job(event.jobs[0])
    else:
        lines += brief(event, _MAX_ITEMS)
    whole = "\n".join(map(mask, lines)).encode()
    if len(whole) > _LONGEST_TEXT_BYTES:
        return whole[: _LONGEST_TEXT_BYTES - 3].decode(errors="ignore") + "..."
    return whole.decode()


def _cut(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 3] + "..."


def _free_gpus(chosen: tuple[FreeGpu, ...]) -> Iterator[str]:
    by_host = defaultdict(list)
    for host, gpu in sorted(chosen, key=lambda simulated: simulated.gpu.index):
        by_host[host].append(gpu)
    for host, gpus in by_host.items():
        indices = ", ".join(str(gpu.index) for gpu in gpus)
        line = _("{host}: GPU {indices}").format(host=printable(host), indices=indices)
        yield f"{line} ({models})" if (models := hosts.models(gpus)) else line


def _job(job_exit: JobExit) -> str:
    sentence = _("{sentence}. ").format(sentence=jobs.ended(job_exit))
    return sentences(sentence.strip(), *(cause for cause, _lines in jobs.causes(job_exit)))


def _last_lines(job_exit: JobExit) -> list[str]:
    """The lines of all the job's logs. Those of stderr, where a traceback is, come last."""
    return [line for log in job_exit.logs for line in mask_lines(log.lines)]


def _whole_job(job_exit: JobExit) -> Iterator[str]:
    yield _job(job_exit)
    yield sentences(jobs.ended_when(job_exit), jobs.other_causes(job_exit))
    for log in reversed(job_exit.logs):  # stderr first, for a long text loses its end
        yield jobs.log_heading(log)
        yield from (f"| {_cut(line)}" for line in mask_lines(log.lines)[-_LINES_OF_A_LOG:])


def _outage(outage: Outage) -> str:
    if outage.until is not None:
        sentence = N_("{host} is back since {until:date}, after {time:duration}.")
        time = max(outage.until - outage.since, 0)
        return say(Message(sentence, host=outage.host, until=outage.until, time=time))
    sentence = N_("{host} has been down since {since:date}.")
    parts = [say(Message(sentence, host=outage.host, since=outage.since))]
    if outage.error:
        parts.append(errors.describe(outage.error))
    if outage.has_given_up:
        parts.append(_("gputui will not try this host again by itself."))
    if count := len(outage.jobs):
        sentence = ngettext(
            "{count} marked job was running there.",
            "{count} marked jobs were running there.",
            count,
        )
        parts.append(sentence.format(count=count))
    return sentences(*parts)


def _transfer(end: TransferEnd) -> str:
    first, *others = end.request.sources
    more = f" +{len(others):,}" if others else ""
    route = printable(f"{first}{more} -> {end.request.target}")
    if end.failures:  # one that ended the transfer is the last
        return f"{route}: {transfers.describe(end.failures[-1])}"
    return f"{route}: {transfers.summary_line(end.summary)}" if end.summary else route
