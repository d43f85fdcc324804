"""How a job ended, in events and in `jobs --json`. A contract: fields are only ever added."""

from gputui.contracts.json_text import timestamp
from gputui.jobs.job_exit import JobExit, LastLines
from gputui.masking import mask_lines
from gputui.model.system import KernelEvent
from gputui.monitor.codec import Json


def _log(log: LastLines) -> Json:
    output, lines = log.output, mask_lines(log.lines)
    return {
        "streams": output.streams,
        "path": output.path,
        "obstacle": output.why_unreadable,
        "lines": None if output.why_unreadable else lines,
        "last_seen_lines": lines if output.why_unreadable and lines else None,
    }


def _xid(event: KernelEvent) -> Json:
    return {"xid": event.xid, "bus_id": event.bus_id, "line": event.line or None}


def fields(job_exit: JobExit) -> Json:
    xids, oom = job_exit.xids, job_exit.oom
    return {
        "sign": job_exit.evidence,
        "last_seen_at": timestamp(job_exit.last_seen_at),
        "ended_at": job_exit.ended_at and timestamp(job_exit.ended_at),
        "ended_at_source": job_exit.ended_at_source,
        "ended_before": timestamp(job_exit.ended_before),
        "logs": list(map(_log, job_exit.logs)),
        "xids": None if xids is None else list(map(_xid, xids)),
        "possible_xids": list(map(_xid, job_exit.possible_xids)),
        "oom": {"verdict": oom.verdict, "lines": oom.lines, "kills": oom.kills},
    }
