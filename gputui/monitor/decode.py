"""Turns a probe's message into a Sample. `root` is always the whole message.

The codec reads every field that the probe sends under the field's own key. This module adds what
is derived, or joined from several parts of the message.
"""

import re
from dataclasses import replace
from functools import lru_cache, partial

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import MAX_GPUS, THROTTLE_REASONS, Gpu, Process
from gputui.model.kernel_modules import KernelModules
from gputui.model.sample import DRIVER_HUNG_S, DRIVER_START_S, Disk, Driver, Machine, Sample
from gputui.model.system import System
from gputui.model.wire import parse_bus_id
from gputui.monitor import decode_launches, decode_mps, decode_runs, smi_xml, unified_memory
from gputui.monitor.codec import PROBE_FORMAT, RecordList, check_limit
from gputui.monitor.decode_cache import DecodeCache
from gputui.monitor.decode_process import PROCESS, gpu_process, shared_inputs, user_name
from gputui.monitor.json_reader import JsonReader
from gputui.probe import failures
from gputui.probe.holders import ANY_GPU, MAX_HOLDERS
from gputui.probe.jobs import MAX_PROCESSES

# By NVML's error code, which is also nvidia-smi's exit status. 127 is the shell's "not found".
_DRIVER_ERRORS = {
    6: ErrorCode.NO_GPU,
    9: ErrorCode.DRIVER_NOT_LOADED,
    12: ErrorCode.NO_NVIDIA_SOFTWARE,
    18: ErrorCode.DRIVER_MISMATCH,
    127: ErrorCode.NO_NVIDIA_SOFTWARE,
}
_GPU, _MACHINE = PROBE_FORMAT.record(Gpu), PROBE_FORMAT.record(Machine)
_SYSTEM, _DISKS = PROBE_FORMAT.record(System), RecordList(PROBE_FORMAT.record(Disk), "disks")
_MODULES = PROBE_FORMAT.record(KernelModules)

Gpus = tuple[Gpu, ...] | None


def decode(message: object, now: float, cache: DecodeCache | None = None) -> Sample:
    """The Sample in a message. Raises a GputuiError if it is none, or is beyond a limit."""
    root, cache = JsonReader(message), cache or DecodeCache()
    if not (machine := root.child("machine")).values:
        raise GputuiError(ErrorCode.BAD_DATA, detail="not a sample")
    driver, gpus = _driver_and_gpus(root, cache)
    if gpus == ():
        driver = replace(driver, error=GputuiError(ErrorCode.NO_GPU))
    driver, gpus = _with_timing(driver, root), gpus and _with_omitted(gpus, root)
    refresh_id = root.integer("refresh_id") or 0
    if not driver.is_hung and not driver.released:  # then a request also waits for the driver
        refresh_id = min(refresh_id, root.integer("reading_id") or 0)
    system = root.raw("system")
    mps_inputs = root.raw("mps"), root.raw("idle_stops"), system, shared_inputs(root)
    launch_inputs = root.raw("launches"), shared_inputs(root)
    launches = cache.get("launches", launch_inputs, lambda: decode_launches.launches(root))
    disks = cache.get("disks", root.raw("disks"), lambda: _DISKS.read(root.raw("disks")))
    return Sample(
        taken_at=now,
        machine=_MACHINE.build(machine.values, user=user_name(machine, root), disks=disks),
        driver=driver,
        gpus=unified_memory.with_host_ram(gpus, machine),
        gpus_read_at=None if gpus is None else now - min(root.number("reading_age_s") or 0.0, now),
        mps=cache.get("mps", mps_inputs, lambda: decode_mps.daemons(root)),
        mps_orphans=cache.get("orphans", mps_inputs, lambda: decode_mps.orphans(root)),
        system=cache.get("system", system, lambda: _SYSTEM.read(system or None)),
        modules=_MODULES.read(root.raw("modules")),
        launches=launches,
        lingering_claims=decode_launches.launches(root, "lingering_claims") or None,
        is_early=root.signed("refresh_id") == -1,
        refresh_id=refresh_id,
        runs=decode_launches.with_given_commands(decode_runs.runs(root, cache), launches),
        server_time=root.number("server_time"),
    )


def _with_timing(driver: Driver, root: JsonReader) -> Driver:
    reading = root.child("reading")
    waiting_s, last_query_s = root.number("waiting_s") or 0.0, reading.number("query_s") or 0.0
    query_s, start_s = max(waiting_s, last_query_s), reading.number("start_s") or 0.0
    is_starting = root.raw("starting") is True
    limit_s = DRIVER_START_S if is_starting else DRIVER_HUNG_S
    # A slow driver is given more time for a query, but not for a single call that was quick before.
    call_s, usual_call_s = root.number("call_s") or 0.0, root.number("usual_call_s")
    is_stuck = usual_call_s is not None and call_s >= max(limit_s, 2 * usual_call_s)
    if is_stuck or waiting_s >= max(limit_s, 2 * last_query_s):
        driver = replace(driver, error=GputuiError(ErrorCode.DRIVER_HUNG, seconds=int(waiting_s)))
    elif is_starting:
        driver, query_s = replace(driver, starting_s=waiting_s), last_query_s
    return replace(driver, query_s=query_s, start_s=start_s, released=root.raw("released") is True)


def _with_omitted(gpus: tuple[Gpu, ...], root: JsonReader) -> tuple[Gpu, ...]:
    if len(counts := root.child("reading").items("omitted", MAX_GPUS) or ()) != len(gpus):
        return gpus
    return tuple(
        replace(gpu, processes_omitted=count) if type(count) is int and count > 0 else gpu
        for gpu, count in zip(gpus, counts, strict=True)
    )


def _driver_and_gpus(root: JsonReader, cache: DecodeCache) -> tuple[Driver, Gpus]:
    reading = root.child("reading")
    if (status := reading.signed("nvml_status")) is not None:
        error = _driver_error(status, reading.text("nvml_error"))
        failure = reading.text("failure", 24) or failures.of_nvml(status)
        library = reading.text("library", 40)
        return Driver("nvml", error=error, failure=failure, library_version=library), None
    if (status := reading.signed("smi_status")) is not None:
        inputs = reading.raw("smi_output"), reading.raw("smi_gpus"), reading.raw("smi_list"), status
        driver, gpus = cache.get("smi", inputs, lambda: _from_smi(reading, status))
        return driver, gpus and _with_process_details(gpus, root)
    if (listed := reading.children("gpus", MAX_GPUS)) is None:
        return Driver(), None
    driver = Driver("nvml", reading.text("driver_version", 40), reading.text("cuda_version", 40))
    return driver, _nvml_gpus(listed, root, cache)


def _driver_error(status: int, text: str | None) -> GputuiError:
    detail = (text or "").strip().partition("\n")[0][:200] or f"status {status}"
    return GputuiError(_DRIVER_ERRORS.get(status, ErrorCode.DRIVER_FAILED), detail=detail)


def _from_smi(reading: JsonReader, status: int) -> tuple[Driver, Gpus]:
    output = reading.text("smi_output", max_length=None) or ""
    per_gpu = [
        (parse_bus_id(gpu.text("bus_id", 40)), gpu.text("output", max_length=None) or "")
        for gpu in reading.children("smi_gpus", MAX_GPUS) or ()
    ]
    if report := smi_xml.parse_gpus(per_gpu) if per_gpu else smi_xml.parse(output):
        gpus = smi_xml.with_slice_names(report.gpus, reading.text("smi_list", None) or "")
        return Driver("nvidia-smi", report.driver_version, report.cuda_version), gpus
    library = re.search(r"NVML library version: ([0-9.]{1,40})", output)
    error, failure = _driver_error(status, output), failures.of_smi(status, output)
    version = library and library[1]
    return Driver("nvidia-smi", error=error, failure=failure, library_version=version), None


def _with_process_details(gpus: tuple[Gpu, ...], root: JsonReader) -> tuple[Gpu, ...]:
    check_limit(len(gpus), MAX_GPUS, "gpus")
    check_limit(sum(len(gpu.processes or ()) for gpu in gpus), MAX_PROCESSES, "processes")

    def detailed(process: Process) -> Process:
        return gpu_process(PROCESS.diff(None, process), root)

    return tuple(
        replace(gpu, processes=gpu.processes and tuple(map(detailed, gpu.processes)))
        for gpu in gpus
    )


def _nvml_gpus(listed: list[JsonReader], root: JsonReader, cache: DecodeCache) -> Gpus:
    lists = [gpu.raw("processes") for gpu in listed]
    check_limit(sum(len(x) for x in lists if isinstance(x, list)), MAX_PROCESSES, "processes")
    details = root.child("reading").raw("processes"), shared_inputs(root)

    def decode_gpu(index: int, gpu: JsonReader) -> Gpu:
        inputs = lists[index], details
        processes = cache.get(("processes", index), inputs, partial(_processes, gpu, root))
        return _GPU.build(
            gpu.values,
            index=index,
            state="lost" if gpu.raw("state") == "lost" else "ok",
            throttle_reasons=_throttle_reasons(gpu.integer("throttle_bits")),
            processes=processes,
            holders=() if processes is None else _holders(gpu.integer("minor"), root),
        )

    return tuple(decode_gpu(index, gpu) for index, gpu in enumerate(listed))


@lru_cache(maxsize=64)
def _throttle_reasons(bits: int | None) -> tuple[str, ...] | None:
    if bits is None:
        return None
    return tuple(reason for bit, reason in enumerate(THROTTLE_REASONS) if bits >> bit & 1)


def _processes(gpu: JsonReader, root: JsonReader) -> tuple[Process, ...] | None:
    listed = gpu.children("processes", MAX_PROCESSES)
    return None if listed is None else tuple(gpu_process(p.values, root) for p in listed)


def _holders(minor: int | None, root: JsonReader) -> tuple[Process, ...]:
    by_device = root.child("reading").child("holders")
    pids = by_device.items(str(minor), MAX_HOLDERS) or by_device.items(ANY_GPU, MAX_HOLDERS)
    if not pids:
        return ()
    holders = (gpu_process({"pid": pid}, root) for pid in pids if type(pid) is int)
    return tuple(holder for holder in holders if holder.start_ticks is not None)
