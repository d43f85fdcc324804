"""The JSON of `status` and `doctor`. A contract: fields are added, never changed or removed."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from gputui.doctor.dropped import missing_cards
from gputui.doctor.examiner import Diagnosis
from gputui.doctor.finding import Finding
from gputui.doctor.free import Obstacle, Room, standing
from gputui.model.gpu import Gpu, Process
from gputui.model.host import HostState
from gputui.model.mps import MpsDaemon, MpsLimits, MpsServer
from gputui.model.problem import Problem
from gputui.model.sample import Sample
from gputui.text import in_english
from gputui.wording import findings, problems
from gputui.wording.messages import say

VERSION = 1

_GPU = (
    *("index", "uuid", "bus_id", "name", "state", "utilization_pct"),
    *("memory_used_bytes", "memory_total_bytes", "temperature_c", "slowdown_at_c"),
    *("power_w", "power_limit_w", "fan_pct", "sm_clock_mhz", "max_sm_clock_mhz"),
    *("memory_clock_mhz", "throttle_reasons", "persistence", "compute_mode", "mig_enabled"),
    *("sm_activity_pct", "uncorrected_errors", "remap_pending", "remap_failed"),
)
_MIG_SLICE = (
    "index",
    "gpu_instance",
    "compute_instance",
    "memory_used_bytes",
    "memory_total_bytes",
)
_PROCESS = (
    *("pid", "kind", "user", "command", "memory_bytes", "running_s", "cwd", "gpu_instance"),
    *("gpu_pct", "cpu_pct", "ram_bytes", "container", "slurm_job"),
)
_MACHINE = ("hostname", "user", "cpu_pct", "cpu_count", "ram_used_bytes", "ram_total_bytes")
_DISK = ("path", "free_bytes", "total_bytes", "responding")

Json = dict[str, Any]


def pick(item: object, names: tuple[str, ...]) -> Json:
    return {name: getattr(item, name) for name in names}


def _pick_each(items: tuple[object, ...] | None, names: tuple[str, ...]) -> list[Json] | None:
    return None if items is None else [pick(item, names) for item in items]


def _problem(name: str, problem: Problem | None) -> Json:
    return {name: problem and problems.describe(problem), f"{name}_code": problem and problem.cause}


def _gpu(gpu: Gpu, sample: Sample, found: Sequence[Finding]) -> Json:
    verdict = standing(gpu, sample, findings=found)
    return {
        **pick(gpu, _GPU),
        "free": verdict is Room.EMPTY,
        "room": verdict if isinstance(verdict, Room) else None,
        "obstacle": verdict if isinstance(verdict, Obstacle) else None,
        "mig_slices": _pick_each(gpu.mig_slices, _MIG_SLICE),
        "processes": _pick_each(gpu.processes, _PROCESS),
    }


def _gpus(sample: Sample, found: Sequence[Finding]) -> list[Json] | None:
    missing = [
        {**_gpu(Gpu(0, bus_id=card.bus_id, state="missing"), sample, ()), "index": None}
        for card in missing_cards(sample)
    ]
    listed = [_gpu(gpu, sample, found) for gpu in sample.gpus or ()]
    return listed + missing if missing or sample.gpus is not None else None


def _pids(jobs: tuple[Process, ...] | None) -> list[int] | None:
    return None if jobs is None else [job.pid for job in jobs if job.pid is not None]


def _limits(limits: MpsLimits | None) -> Json | None:
    return pick(limits, ("threads_pct", "memory_bytes")) if limits else None


def _server(server: MpsServer) -> Json:
    clients, limits = _pids(server.clients), _limits(server.limits)
    return {**pick(server, ("pid", "user")), "clients": clients, "limits": limits}


def _daemon(daemon: MpsDaemon) -> Json:
    anonymous = any(job.pid is None and job.user is None for job in daemon.waiting or ())
    waiting = None if anonymous else daemon.waiting
    return {
        **pick(daemon, ("pid", "user", "pipe_dir", "shared")),
        "waiting": _pids(waiting),
        "waiting_users": None if waiting is None else sorted({j.user for j in waiting if j.user}),
        "servers": list(map(_server, daemon.servers)),
        "limits": _limits(daemon.limits),
        "idle_stop_s": min((stop.after_s for stop in daemon.idle_stops), default=None),
    }


def _finding(finding: Finding) -> Json:
    return {
        **pick(finding, ("id", "severity", "bus_id", "acknowledged", "remedy")),
        "gpu_index": finding.gpu.index if finding.gpu else None,
        "summary": say(finding.summary),
        "evidence": list(map(say, finding.evidence)),
        "explanation": findings.explanation(finding),
        "advice": say(finding.advice),
    }


def _host(state: HostState, diagnosis: Diagnosis | None) -> Json:
    sample = state.sample or Sample(taken_at=0)
    sampled_at = datetime.fromtimestamp(sample.taken_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "name": state.name,
        "state": state.status,
        **_problem("error", state.problem),
        "sampled_at": sampled_at if state.sample else None,
        "source": sample.driver.source,
        "driver_version": sample.driver.version,
        "cuda_version": sample.driver.cuda_version,
        **_problem("driver_error", sample.driver.problem),
        **pick(sample.machine, _MACHINE),
        "disks": _pick_each(sample.machine.disks, _DISK),
        "gpus": _gpus(sample, diagnosis.findings if diagnosis else ()),
        "mps": None if sample.mps is None else [_daemon(daemon) for daemon in sample.mps],
        "findings": diagnosis and list(map(_finding, diagnosis.findings)),
        "not_checked": diagnosis
        and [{"id": check.id, "reason": say(check.reason)} for check in diagnosis.not_checked],
    }


@in_english()
def render(states: list[HostState], diagnoses: Mapping[str, Diagnosis], simulated: bool) -> str:
    hosts = [_host(state, diagnoses.get(state.name)) for state in states]
    return document(simulated, hosts=hosts)


def document(simulated: bool, **fields: object) -> str:
    whole = {"version": VERSION, "simulated": simulated, **fields}
    # Strict parsers refuse lone surrogates, which is how bytes that are not UTF-8 reach us.
    text = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(whole, ensure_ascii=False))
    return json.dumps(json.loads(text), indent=2)
