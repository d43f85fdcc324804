"""An Event as one line of JSON. A contract: fields are added, never changed or removed."""

import json
from datetime import UTC, datetime
from typing import Any

from gputui.events.event import Ending, Event, LastLines, TransferEnd, Trouble
from gputui.text import in_english
from gputui.wording import events
from gputui.wording.messages import say

VERSION = 1
_MOST_LISTED = 100  # of a transfer's sources and failures
_CARD = ("index", "uuid", "bus_id", "name", "memory_total_bytes")
_JOB = ("pid", "user", "command", "cwd", "running_s", "container", "slurm_job")

Json = dict[str, Any]


def _fields(item: object, *names: str) -> Json:
    return {name: getattr(item, name) for name in names}


def _time(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _finding(trouble: Trouble) -> Json:
    host, finding = trouble
    return {
        "host": host,
        **_fields(finding, "id", "severity", "bus_id"),
        "gpu_index": finding.gpu and finding.gpu.index,
        "summary": say(finding.summary),
        "advice": say(finding.advice),
    }


def _log(log: LastLines) -> Json:
    lines = None if log.output.obstacle else log.lines
    return {**_fields(log.output, "streams", "path", "obstacle"), "lines": lines}


def _job(ending: Ending) -> Json:
    return {
        **_fields(ending, "host", "gpu_indices", "sign"),
        **_fields(ending.job, *_JOB),
        "last_seen_at": _time(ending.last_seen_at),
        "logs": list(map(_log, ending.logs)),
        "xids": ending.xids and [_fields(each, "xid", "bus_id", "line") for each in ending.xids],
        "oom": _fields(ending.oom, "verdict", "lines", "kills"),
    }


def _transfer(end: TransferEnd) -> Json:
    return {
        "ok": not end.failures,
        "sources": [_fields(each, "host", "path") for each in end.request.sources[:_MOST_LISTED]],
        "target": _fields(end.request.target, "host", "path"),
        **{name: getattr(end.summary, name, None) for name in ("files", "bytes", "seconds")},
        "failures": list(map(events.failure, end.failures[-_MOST_LISTED:])),
    }


def render(event: Event, simulated: bool) -> str:
    """In ASCII, which every program reads alike, whatever its code page."""
    document: Json = {
        "version": VERSION,
        "kind": event.kind or "test",
        "at": _time(event.at),
        "simulated": simulated,
        "title": events.title(event),
        "text": events.text(event),
    }
    with in_english():
        document["cards"] = [{"host": host, **_fields(gpu, *_CARD)} for host, gpu in event.cards]
        document["findings"] = list(map(_finding, event.findings))
        document["jobs"] = list(map(_job, event.jobs))
        document["transfer"] = event.transfer and _transfer(event.transfer)
    # Bytes that were not UTF-8 are lone surrogates here, which strict parsers refuse.
    whole = json.dumps(document, ensure_ascii=False).encode(errors="replace")
    return json.dumps(json.loads(whole))
