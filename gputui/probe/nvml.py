"""Reads the GPUs through NVML. Every difference between driver versions is settled here."""

import ctypes
import time
from typing import Any, Callable, Dict, List, Optional, Tuple

import pynvml

from . import pci
from .procfs import Files, Json

_INSUFFICIENT_SIZE, _FUNCTION_NOT_FOUND, _LOST, _UNKNOWN = 7, 13, 15, 999
_ACTIVE_WITHIN_S = 10
_NO_INSTANCE = 0xFFFFFFFF
_NO_VALUE = 0xFFFFFFFFFFFFFFFF
_COMPUTE_MODES = {0: "default", 1: "exclusive-thread", 2: "prohibited", 3: "exclusive-process"}
_PROCESS_LISTS = (("C", "Compute"), ("G", "Graphics"), ("M", "MPSCompute"))


class Unavailable(Exception):
    def __init__(self, code: int, text: str) -> None:
        self.code = code
        self.text = text


class _WideProcess(ctypes.Structure):
    """Drivers 535.43 to 535.86 fill in one field more than pynvml expects."""

    _fields_ = (
        ("pid", ctypes.c_uint),
        ("usedGpuMemory", ctypes.c_ulonglong),
        ("gpuInstanceId", ctypes.c_uint),
        ("computeInstanceId", ctypes.c_uint),
        ("protectedMemory", ctypes.c_ulonglong),
    )


def _try(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError, UnicodeError):
        return None


def _watts(milliwatts: Optional[int]) -> Optional[float]:
    return None if milliwatts is None else milliwatts / 1000


def _memory(handle: Any) -> Json:
    # Version 2 leaves the driver's own reserve out of "used", as nvidia-smi does.
    get = pynvml.nvmlDeviceGetMemoryInfo
    memory = _try(get, handle, pynvml.nvmlMemory_v2) or _try(get, handle)
    return {
        "memory_used_bytes": memory.used if memory else None,
        "memory_total_bytes": memory.total if memory else None,
    }


def _memory_errors(handle: Any) -> Json:
    uncorrected = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
    rows = _try(pynvml.nvmlDeviceGetRemappedRows, handle)
    # Cards before Ampere retire pages instead.
    pending = rows[2] if rows else _try(pynvml.nvmlDeviceGetRetiredPagesPendingStatus, handle)
    return {
        "uncorrected_errors": _try(pynvml.nvmlDeviceGetTotalEccErrors, handle, *uncorrected),
        "remap_pending": None if pending is None else bool(pending),
        "remap_failed": bool(rows[3]) if rows else None,
    }


def _active_pids(handle: Any) -> List[int]:
    """Empty also where the card does not say."""
    since_us = int((time.time() - _ACTIVE_WITHIN_S) * 1e6)
    samples = _try(pynvml.nvmlDeviceGetProcessUtilization, handle, since_us) or ()
    return [sample.pid for sample in samples if sample.smUtil]


class _SmActivity:
    """The share of multiprocessors at work since the last reading. Hopper and later have it."""

    def __init__(self, handle: Any) -> None:
        support = _try(pynvml.nvmlGpmQueryDeviceSupport, handle)
        wanted = 2 if support and support.isSupportedDevice else 0
        self._samples = [_try(pynvml.nvmlGpmSampleAlloc) for _ in range(wanted)]
        self._has_earlier = False

    def read(self, handle: Any) -> Optional[float]:
        if not self._samples or not all(self._samples):
            return None
        self._samples.reverse()
        had_earlier = self._has_earlier
        self._has_earlier = bool(_try(pynvml.nvmlGpmSampleGet, handle, self._samples[1]))
        if not (had_earlier and self._has_earlier):
            return None
        request = pynvml.c_nvmlGpmMetricsGet_t()
        request.version, request.numMetrics = pynvml.NVML_GPM_METRICS_GET_VERSION, 1
        request.sample1, request.sample2 = self._samples
        metric = request.metrics[0]
        metric.metricId = pynvml.NVML_GPM_METRIC_SM_UTIL
        answered = _try(pynvml.nvmlGpmMetricsGet, request) and not metric.nvmlReturn
        return round(float(metric.value), 1) if answered and 0 <= metric.value <= 100 else None


class Nvml:
    def __init__(self) -> None:
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise Unavailable(error.value, str(error)) from None
        self._version: Optional[str] = _try(pynvml.nvmlSystemGetDriverVersion)
        cuda = _try(pynvml.nvmlSystemGetCudaDriverVersion)
        self._cuda_version = f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None
        release = [int(part) for part in (self._version or "").split(".")[:2] if part.isdigit()]
        self._wide_records = [535, 43] <= release <= [535, 86]
        self._constants: Dict[int, Json] = {}
        self._memory_errors: Dict[int, Json] = {}
        self._active_pids: Dict[int, List[int]] = {}
        self._sm_activity: Dict[int, _SmActivity] = {}

    def read(self, thorough: bool) -> Json:
        try:
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            _try(pynvml.nvmlShutdown)
            raise Unavailable(error.value, str(error)) from None
        if thorough:
            self._memory_errors.clear()
            self._active_pids.clear()
        return {
            "driver_version": self._version,
            "cuda_version": self._cuda_version,
            "gpus": [self._read_gpu(index, count) for index in range(count)],
        }

    def _read_gpu(self, index: int, count: int) -> Json:
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        except pynvml.NVMLError as error:
            return self._unreadable(index, count, lost=error.value in (_LOST, _UNKNOWN))
        if not self._constants.get(index, {}).get("uuid"):
            self._constants[index] = self._read_constants(handle)
        temperature = None
        try:
            temperature = pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
        except pynvml.NVMLError as error:
            # Each call to a sick card can take many seconds, so stop at the first sign.
            if error.value == _LOST or (
                error.value == _UNKNOWN and not _try(pynvml.nvmlDeviceGetMemoryInfo, handle)
            ):
                return self._unreadable(index, count, lost=True)
        gpu: Json = dict(self._constants[index], index=index, state="ok", temperature_c=temperature)
        gpu.update(self._read_gauges(handle))
        gpu.update(_memory(handle))
        if index not in self._memory_errors:
            self._memory_errors[index] = _memory_errors(handle)
        if index not in self._sm_activity:
            self._sm_activity[index] = _SmActivity(handle)
        gpu.update(
            self._memory_errors[index], sm_activity_pct=self._sm_activity[index].read(handle)
        )
        slices = self._add_mig(gpu, handle)
        gpu["processes"] = self._read_processes([handle])
        if gpu["processes"] is None and slices:  # the parent's list needs privilege
            gpu["processes"] = self._read_processes(slices)
        self._mark_active(index, handle, gpu["processes"] or [])
        return gpu

    def _mark_active(self, index: int, handle: Any, processes: List[Json]) -> None:
        """It matters only where jobs share a card."""
        if len(processes) < 2:
            return
        if index not in self._active_pids:
            self._active_pids[index] = _active_pids(handle)
        for process in processes if self._active_pids[index] else ():
            process["is_active"] = process["pid"] in self._active_pids[index]

    def _unreadable(self, index: int, count: int, lost: bool) -> Json:
        gpu = dict(self._constants.get(index, {}), index=index, state="lost" if lost else "ok")
        if not gpu.get("bus_id"):
            cards = pci.driven_bus_ids(Files())
            gpu["bus_id"] = cards[index] if len(cards) == count else None
        return gpu

    def _read_constants(self, handle: Any) -> Json:
        address = _try(pynvml.nvmlDeviceGetPciInfo, handle)
        slowdown = pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
        return {
            "uuid": _try(pynvml.nvmlDeviceGetUUID, handle),
            "name": _try(pynvml.nvmlDeviceGetName, handle),
            "bus_id": address.busId if address else None,
            "minor": _try(pynvml.nvmlDeviceGetMinorNumber, handle),
            "slowdown_at_c": _try(pynvml.nvmlDeviceGetTemperatureThreshold, handle, slowdown),
            "max_sm_clock_mhz": _try(
                pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM
            ),
        }

    def _read_gauges(self, handle: Any) -> Json:
        rates = _try(pynvml.nvmlDeviceGetUtilizationRates, handle)
        persistence = _try(pynvml.nvmlDeviceGetPersistenceMode, handle)
        throttle = _try(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
        if throttle is None:
            throttle = _try(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
        return {
            "utilization_pct": rates.gpu if rates else None,
            "power_w": _watts(_try(pynvml.nvmlDeviceGetPowerUsage, handle)),
            "power_limit_w": _watts(_try(pynvml.nvmlDeviceGetEnforcedPowerLimit, handle)),
            "fan_pct": _try(pynvml.nvmlDeviceGetFanSpeed, handle),
            "sm_clock_mhz": _try(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_SM),
            "memory_clock_mhz": _try(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_MEM),
            "throttle_bits": throttle,
            "persistence": None if persistence is None else bool(persistence),
            "compute_mode": _COMPUTE_MODES.get(_try(pynvml.nvmlDeviceGetComputeMode, handle)),
        }

    def _add_mig(self, gpu: Json, handle: Any) -> List[Any]:
        mode = _try(pynvml.nvmlDeviceGetMigMode, handle)
        gpu["mig_enabled"] = bool(mode[0]) if mode else None
        gpu["mig_slices"] = []
        if not gpu["mig_enabled"]:
            return []
        handles = []
        for index in range(_try(pynvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0):
            part = _try(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, index)
            if part:
                handles.append(part)
                described = {
                    "index": index,
                    "gpu_instance": _try(pynvml.nvmlDeviceGetGpuInstanceId, part),
                    "compute_instance": _try(pynvml.nvmlDeviceGetComputeInstanceId, part),
                }
                gpu["mig_slices"].append(dict(described, **_memory(part)))
        return handles

    def _read_processes(self, handles: List[Any]) -> Optional[List[Json]]:
        found: Dict[int, Tuple[Json, List[str]]] = {}
        for handle in handles:
            for letter, kind in _PROCESS_LISTS:
                records = self._process_records(handle, kind)
                if records is None and letter == "C":
                    return None
                for record in records or ():
                    process, letters = found.setdefault(record.pid, ({"pid": record.pid}, []))
                    letters.append(letter)
                    # Each list gives the process's whole use, so they are not added up.
                    if record.usedGpuMemory not in (None, _NO_VALUE):
                        known = process.get("memory_bytes", 0)
                        process["memory_bytes"] = max(known, record.usedGpuMemory)
                    if record.gpuInstanceId != _NO_INSTANCE:
                        process["gpu_instance"] = record.gpuInstanceId
        return [
            dict(process, kind="M+C" if "M" in letters else "+".join(sorted(set(letters))))
            for process, letters in found.values()
        ]

    def _process_records(self, handle: Any, kind: str) -> Optional[List[Any]]:
        name = "nvmlDeviceGet" + kind + "RunningProcesses"
        if self._wide_records:
            return self._wide_process_records(handle, name + "_v3")
        for version in ("_v3", "_v2"):
            try:
                return list(getattr(pynvml, name + version)(handle))
            except pynvml.NVMLError as error:
                if error.value != _FUNCTION_NOT_FOUND:
                    break
        return None

    def _wide_process_records(self, handle: Any, name: str) -> Optional[List[Any]]:
        call = getattr(ctypes.CDLL("libnvidia-ml.so.1"), name, None)
        count = ctypes.c_uint(0)
        if call is None or call(handle, ctypes.byref(count), None) not in (0, _INSUFFICIENT_SIZE):
            return None
        count.value += 16  # more may start between the two calls
        records = (_WideProcess * count.value)()
        return None if call(handle, ctypes.byref(count), records) else records[: count.value]
