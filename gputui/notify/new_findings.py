"""Notices the findings that are events, each once: critical ones, and stalled jobs."""

from collections import defaultdict
from dataclasses import dataclass

from gputui.doctor.engine import Diagnosis
from gputui.doctor.finding import Finding, Severity
from gputui.doctor.rules.no_steps import job_stalled
from gputui.storage.settings.values import EventKind

QUIET_S = 1800.0  # before the same fault is reported again


def event_kind(finding: Finding) -> EventKind | None:
    if finding.rule is job_stalled:
        return EventKind.JOB_STALLED
    return EventKind.CRITICAL_FINDING if finding.severity is Severity.CRITICAL else None


@dataclass(slots=True)
class _Known:
    occurrence: str
    reported_at: float | None
    gone_since: float | None = None


class NewFindings:
    """Remembers which of them have been reported on each host."""

    def __init__(self) -> None:
        self._hosts: dict[str, dict[tuple[str, str, str], _Known]] = defaultdict(dict)

    def observe(self, host: str, diagnosis: Diagnosis) -> list[tuple[EventKind, Finding]]:
        """Returns the findings that should be reported now."""
        known, now = self._hosts[host], diagnosis.sample.taken_at
        present = {f.key: f for f in diagnosis.findings if event_kind(f)}
        new = []
        for key, finding in present.items():
            old = known.get(key)
            # A GPU that logs its Xid every few seconds has a new occurrence each time.
            if old is None or (
                old.occurrence != finding.occurrence
                and (old.reported_at is None or now - old.reported_at >= QUIET_S)
            ):
                known[key] = _Known(finding.occurrence, None if finding.acknowledged else now)
                new += [] if finding.acknowledged else [finding]
            else:
                old.occurrence, old.gone_since = finding.occurrence, None
        for key in known.keys() - present.keys():
            old = known[key]
            if any(check.covers(key) for check in diagnosis.skipped):
                old.gone_since = None  # a check that did not run proves nothing
            elif old.gone_since is None:
                old.gone_since = now
            elif now - old.gone_since >= QUIET_S:
                del known[key]
        return [(kind, finding) for finding in new if (kind := event_kind(finding))]

    def forget(self, host: str) -> None:
        self._hosts.pop(host, None)
