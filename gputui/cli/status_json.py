"""The JSON of `status --json`. A contract: fields may be added, but never changed or removed."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from gputui.doctor.free import is_free
from gputui.model.gpu import Gpu
from gputui.model.host import HostState
from gputui.model.mps import MpsDaemon
from gputui.model.problem import Problem
from gputui.model.sample import Sample
from gputui.wording import problems

VERSION = 1

_GPU = (
    *("index", "uuid", "bus_id", "name", "state", "utilization_pct"),
    *("memory_used_bytes", "memory_total_bytes", "temperature_c", "slowdown_at_c"),
    *("power_w", "power_limit_w", "fan_pct", "sm_clock_mhz", "max_sm_clock_mhz"),
    *("memory_clock_mhz", "throttle_reasons", "persistence", "compute_mode", "mig_enabled"),
)
_MIG_SLICE = (
    "index",
    "gpu_instance",
    "compute_instance",
    "memory_used_bytes",
    "memory_total_bytes",
)
_PROCESS = ("pid", "kind", "user", "command", "memory_bytes", "running_s", "cwd", "gpu_instance")
_MACHINE = ("hostname", "user", "cpu_pct", "cpu_count", "ram_used_bytes", "ram_total_bytes")
_DISK = ("path", "free_bytes", "total_bytes", "responding")

Json = dict[str, Any]


def _pick(item: object, names: tuple[str, ...]) -> Json:
    return {name: getattr(item, name) for name in names}


def _pick_each(items: tuple[object, ...] | None, names: tuple[str, ...]) -> list[Json] | None:
    return None if items is None else [_pick(item, names) for item in items]


def _problem(name: str, problem: Problem | None) -> Json:
    return {name: problem and problems.describe(problem), f"{name}_code": problem and problem.cause}


def _gpu(gpu: Gpu, sample: Sample) -> Json:
    return {
        **_pick(gpu, _GPU),
        "free": is_free(gpu, sample),
        "mig_slices": _pick_each(gpu.mig_slices, _MIG_SLICE),
        "processes": _pick_each(gpu.processes, _PROCESS),
    }


def _daemon(daemon: MpsDaemon) -> Json:
    return {
        **_pick(daemon, ("pid", "user", "pipe_dir", "shared", "waiting")),
        "servers": _pick_each(daemon.servers, ("pid", "user", "clients")),
    }


def _host(state: HostState) -> Json:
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
        **_pick(sample.machine, _MACHINE),
        "disks": _pick_each(sample.machine.disks, _DISK),
        "gpus": None if sample.gpus is None else [_gpu(gpu, sample) for gpu in sample.gpus],
        "mps": None if sample.mps is None else [_daemon(daemon) for daemon in sample.mps],
        # No diagnosis is made, and an empty list would claim a clean bill of health.
        "findings": None,
        "not_checked": None,
    }


def render(states: list[HostState], simulated: bool) -> str:
    document = {"version": VERSION, "simulated": simulated, "hosts": list(map(_host, states))}
    # Strict parsers refuse lone surrogates, which is how bytes that are not UTF-8 reach us.
    text = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(document, ensure_ascii=False))
    return json.dumps(json.loads(text), indent=2)
