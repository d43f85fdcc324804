"""The JSON of `gputui jobs`. A contract: fields are added, never changed or removed."""

from gputui.contracts import exit_json
from gputui.contracts.json_text import timestamp
from gputui.contracts.status_json import document
from gputui.i18n.text import in_english
from gputui.jobs.failure import main_log
from gputui.jobs.history.overview import HostOverview
from gputui.jobs.history.run_history import EndedRun, LiveRun, UncheckedRun
from gputui.masking import mask_lines
from gputui.model.gpu import Process
from gputui.model.progress import RunProgress
from gputui.model.sharing import Sharing
from gputui.monitor.codec import Json
from gputui.present import errors, sharing

# Every job has these keys, whatever its state.
_JOB_KEYS = (
    *("host", "pid", "state", "command", "gpu_indices", "exit_status", "progress", "sharing"),
    *("cwd", "running_s", "member_pids", "after_pid", "log", "no_progress_reason", "last_lines"),
    "end",
)


def _rounded(value: float | None, digits: int = 4) -> float | None:
    """To so many significant digits, because a step may take hours."""
    return None if value is None else float(f"{value:.{digits}g}")


def _progress(progress: RunProgress, *, is_live: bool) -> Json:
    return {
        "step": progress.step,
        "total_steps": progress.total_steps,
        "epoch": progress.epoch,
        "total_epochs": progress.total_epochs,
        "steps_per_s": _rounded(progress.steps_per_s) if is_live else None,
        "left_s": progress.left_s if is_live else None,
        "left_is_for": progress.left_is_for if is_live else None,
        "epoch_s": _rounded(progress.epoch_s) if is_live else None,
        "source": progress.source,
        "counts_samples": progress.counts_samples,
        "rate_includes_pauses": progress.is_overall and is_live,
    }


def _sharing(shared: Sharing) -> Json:
    throughput = shared.card_throughput
    return {
        "mode": shared.mode,
        "alone_steps_per_s": _rounded(shared.alone_steps_per_s),
        "card_throughput": None if throughput is None else round(throughput, 2),
        "time_sliced_steps_per_s": _rounded(shared.time_sliced_steps_per_s),
        "mps_steps_per_s": _rounded(shared.mps_steps_per_s),
        "alone_borrowed_from": shared.alone_borrowed_from,
        "no_verdict_reason": shared.no_verdict_reason,
        "verdict": sharing.verdict(shared).text,
    }


def _job(host: str, process: Process, state: str) -> Json:
    known = {"host": host, "pid": process.pid, "state": state, "command": process.command}
    return dict.fromkeys(_JOB_KEYS) | known | {"cwd": process.cwd, "running_s": process.running_s}


def _live(live: LiveRun) -> Json:
    sighting, run = live.sighting, live.sighting.run
    return _job(live.host, sighting.process, "waiting" if sighting.is_waiting else "running") | {
        "gpu_indices": live.gpu_indices,
        "progress": run.progress and _progress(run.progress, is_live=True),
        "sharing": run.sharing and _sharing(run.sharing),
        "member_pids": [each.pid for each in sighting.members],
        "after_pid": sighting.after_pid,
        "log": sighting.log,
        "no_progress_reason": None if run.progress else run.no_progress_reason or "not-read",
        "last_lines": mask_lines(run.last_lines) or None,
    }


def _ended(ended: EndedRun) -> Json:
    job_exit = ended.exit
    log = main_log(job_exit)
    return _job(ended.host, job_exit.job, "ended") | {
        "gpu_indices": job_exit.gpu_indices,
        "exit_status": job_exit.exit_status,
        "progress": job_exit.progress and _progress(job_exit.progress, is_live=False),
        "running_s": job_exit.running_s,
        "member_pids": job_exit.member_pids,
        "log": log.output.path if log and not log.output.why_unreadable else None,
        "last_lines": mask_lines(log.lines) if log and log.lines else None,
        "end": exit_json.fields(job_exit) | {"progress_is_final": job_exit.progress_is_final},
    }


def _unchecked(unchecked: UncheckedRun) -> Json:
    seen = unchecked.run.seen
    return {
        "pid": seen.process.pid,
        "command": seen.process.command,
        "last_seen_at": timestamp(seen.at),
        "reason": unchecked.reason,
    }


def _host(host: HostOverview) -> Json:
    restart = host.restart
    return {
        "name": host.state.name,
        "state": host.state.status,
        "error": host.error and errors.describe(host.error),
        "error_code": host.error and host.error.code,
        "rebooted": restart is not None,
        "booted_at": restart and restart.booted_at and timestamp(restart.booted_at),
        "unchecked_jobs": list(map(_unchecked, host.unchecked)),
    }


@in_english()
def render(hosts: list[HostOverview], simulated: bool) -> str:
    live = [_live(run) for host in hosts for run in host.live]
    ended = [_ended(run) for host in hosts for run in host.ended]
    return document(simulated, jobs=live + ended, hosts=list(map(_host, hosts)))
