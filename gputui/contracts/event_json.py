"""An Event as one line of JSON. A contract: fields are added, never changed or removed."""

from gputui.contracts import exit_json
from gputui.contracts.json_text import dumps, timestamp
from gputui.i18n.text import in_english
from gputui.jobs.failure import has_failed
from gputui.jobs.job_exit import JobExit
from gputui.monitor.codec import Json
from gputui.notify.event import Event, FreeGpu, HostFinding, Outage, TransferEnd
from gputui.present import errors, events, transfers
from gputui.present.messages import say
from gputui.transfer.types.request import Location

VERSION = 1
_MAX_LISTED = 100  # of a transfer's sources and failures


def _free_gpu(free: FreeGpu) -> Json:
    host, gpu = free
    return {
        "host": host,
        "index": gpu.index,
        "uuid": gpu.uuid,
        "bus_id": gpu.bus_id,
        "name": gpu.name,
        "memory_total_bytes": gpu.memory_total_bytes,
    }


def _finding(host_finding: HostFinding) -> Json:
    host, finding = host_finding
    return {
        "host": host,
        "id": finding.id,
        "severity": finding.severity,
        "bus_id": finding.bus_id,
        "gpu_index": finding.gpu and finding.gpu.index,
        "summary": say(finding.summary),
        "advice": say(finding.advice),
    }


def _job(job_exit: JobExit) -> Json:
    job = job_exit.job
    return {
        "host": job_exit.host,
        "gpu_indices": job_exit.gpu_indices,
        "failed": has_failed(job_exit),
        "pid": job.pid,
        "user": job.user,
        "command": job.command,
        "cwd": job.cwd,
        "running_s": job.running_s,
        "container": job.container,
        "slurm_job": job.slurm_job,
        "exit_status": job_exit.exit_status,
        **exit_json.fields(job_exit),
    }


def _outage(outage: Outage) -> Json:
    error = outage.error
    return {
        "host": outage.host,
        "down_at": timestamp(outage.since),
        "back_at": outage.until and timestamp(outage.until),
        "error": error and errors.describe(error),
        "error_code": error and error.code,
        "given_up": outage.has_given_up,
        "marked_pids": [job.pid for job in outage.jobs],
    }


def _location(location: Location) -> Json:
    return {"host": location.host, "path": location.path}


def _transfer(end: TransferEnd) -> Json:
    return {
        "ok": not end.failures,
        "sources": list(map(_location, end.request.sources[:_MAX_LISTED])),
        "target": _location(end.request.target),
        "files": end.summary and end.summary.files,
        "bytes": end.summary and end.summary.bytes,
        "seconds": end.summary and end.summary.seconds,
        "failures": list(map(transfers.describe, end.failures[-_MAX_LISTED:])),
    }


def render(event: Event, simulated: bool) -> str:
    document: Json = {
        "version": VERSION,
        "kind": event.kind or "test",
        "at": timestamp(event.at),
        "simulated": simulated,
        "title": events.title(event),
        "text": events.text(event),
    }
    with in_english():
        document["cards"] = list(map(_free_gpu, event.free_gpus))
        document["findings"] = list(map(_finding, event.findings))
        document["jobs"] = list(map(_job, event.jobs))
        document["outages"] = list(map(_outage, event.outages))
        document["transfer"] = event.transfer and _transfer(event.transfer)
    return dumps(document)
