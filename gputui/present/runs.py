"""The plain text of `gputui jobs`."""

from collections.abc import Iterable, Iterator

from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.jobs.history.overview import HostOverview
from gputui.jobs.history.run_history import LiveRun
from gputui.jobs.job_exit import JobExit
from gputui.masking import mask, mask_lines
from gputui.model.gpu import Process
from gputui.present import away, jobs, progress, sharing
from gputui.present.hosts import known

MAX_ENDED = 10  # of each host
_LAST_LINES = 3


def _heading(state: str, process: Process, gpus: Iterable[int] | None, time_s: int | None) -> str:
    indices = ",".join(map(str, gpus or ()))
    parts = (state, f"pid {process.pid}", indices and f"GPU {indices}")
    facts = "  ".join(filter(None, (*parts, None if time_s is None else units.duration(time_s))))
    return f"  {facts}  {mask(known(process.command))}"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines if line)


def _live(live: LiveRun, now: float) -> Iterator[str]:
    sighting, run = live.sighting, live.sighting.run
    state = _("waiting") if sighting.is_waiting else _("running")
    yield _heading(state, sighting.process, live.gpu_indices, sighting.process.running_s)
    if sighting.after_pid is not None:
        lines = [_("It starts when pid {pid} has ended.").format(pid=sighting.after_pid)]
    elif live.gpu_indices == () and not run.progress:
        lines = [_("It is on no GPU now.")]
    else:
        lines = [progress.details(run, now)]
    if shared := run.sharing:
        verdict = _("shares its GPU: {verdict}").format(verdict=sharing.verdict(shared).text)
        lines += [verdict, sharing.rates(shared), sharing.remark(shared) or ""]
    yield from _indented(lines)


def _ended(job_exit: JobExit) -> Iterator[str]:
    yield _heading(_("ended"), job_exit.job, job_exit.gpu_indices, None)
    lines = [away.story(job_exit)]
    for cause, logged in jobs.causes(job_exit):
        lines += [cause, *(f"| {line}" for line in logged)]
    for log in job_exit.logs:
        lines.append(jobs.log_heading(log))
        lines += [f"| {printable(line)}" for line in mask_lines(log.lines)[-_LAST_LINES:]]
    yield from _indented(lines)


def host_lines(host: HostOverview, now: float) -> Iterator[str]:
    yield printable(host.state.name)
    if host.restart:
        yield f"  {away.restart(host.restart)}"
    if host.error:
        yield "  " + _("Its jobs could not be read.")
    elif not host.live:
        yield "  " + _("You have no job here.")
    for live in host.live:
        yield from _live(live, now)
    for each in host.unchecked:
        yield _heading(_("unknown"), each.run.seen.process, (), None)
        yield from _indented([away.unchecked(each)])
    for ended in host.ended[:MAX_ENDED]:
        yield from _ended(ended.exit)
    if (more := len(host.ended) - MAX_ENDED) > 0:
        yield "  " + ngettext(
            "{count} more run has ended. --json lists it.",
            "{count} more runs have ended. --json lists them.",
            more,
        ).format(count=more)
