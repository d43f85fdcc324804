"""Reads the GPUs through NVML. The `nvml_*` modules settle the differences between drivers."""

import functools
from typing import Any, Dict, List, Optional, Set, Tuple

import pynvml

from . import failures, integrated, nvml_health, pci
from .files import Files, Json
from .nvml_events import XidEvents
from .nvml_extras import SmActivity, attempt, shares_pct
from .nvml_processes import ProcessLists

_NOT_SUPPORTED, _FUNCTION_NOT_FOUND, _DEPRECATED = 3, 13, 26
_LOST, _NEEDS_RESET, _UNKNOWN = 15, 16, 999
_NO_SUCH_CALL = (_NOT_SUPPORTED, _FUNCTION_NOT_FOUND, _DEPRECATED)
_COMPUTE_MODES = {0: "default", 1: "exclusive-thread", 2: "prohibited", 3: "exclusive-process"}


class Unavailable(Exception):
    """The driver cannot be used. `code` is NVML's error code."""

    def __init__(self, code: int, text: str) -> None:
        self.code = code
        self.text = text


def _watts(milliwatts: Optional[int]) -> Optional[float]:
    return None if milliwatts is None else milliwatts / 1000


def _memory(handle: Any) -> Json:
    # Version 2 leaves the driver's own reserve out of "used", as nvidia-smi does.
    get = pynvml.nvmlDeviceGetMemoryInfo
    memory = attempt(get, handle, pynvml.nvmlMemory_v2) or attempt(get, handle)
    return {
        "memory_used_bytes": memory.used if memory else None,
        "memory_total_bytes": memory.total if memory else None,
        "memory_reserved_bytes": getattr(memory, "reserved", None),
    }


def _temperature(handle: Any) -> Any:
    """Raises an NVMLError. The old call is on every driver so far, but CUDA 14 is to drop it."""
    try:
        return pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
    except pynvml.NVMLError as error:
        if error.value not in _NO_SUCH_CALL:
            raise
    return pynvml.nvmlDeviceGetTemperatureV(handle, pynvml.NVML_TEMPERATURE_GPU)


def _has_unified_memory(handle: Any, name: Optional[str]) -> bool:
    reports_memory = bool(_memory(handle)["memory_total_bytes"])
    mode = None if reports_memory else attempt(pynvml.nvmlDeviceGetAddressingMode, handle)
    uses_ats = mode == pynvml.NVML_DEVICE_ADDRESSING_MODE_ATS
    return integrated.has_unified_memory(name, reports_memory, uses_ats)


def _mig_names(handle: Any) -> Json:
    # A slice is named like "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
    profile = (attempt(pynvml.nvmlDeviceGetName, handle) or "").partition("MIG ")[2]
    return {"uuid": attempt(pynvml.nvmlDeviceGetUUID, handle), "name": profile or None}


def _read_gauges(handle: Any, errors: Set[int]) -> Json:
    """The values that are read for every sample. The keys are those of the model's Gpu."""
    rates = attempt(pynvml.nvmlDeviceGetUtilizationRates, handle, errors=errors)
    throttle = attempt(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle, errors=errors)
    if throttle is None:
        throttle = attempt(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle, errors=errors)
    clock = pynvml.nvmlDeviceGetClockInfo
    return {
        "utilization_pct": rates.gpu if rates else None,
        "power_w": _watts(attempt(pynvml.nvmlDeviceGetPowerUsage, handle, errors=errors)),
        "sm_clock_mhz": attempt(clock, handle, pynvml.NVML_CLOCK_SM, errors=errors),
        "memory_clock_mhz": attempt(clock, handle, pynvml.NVML_CLOCK_MEM, errors=errors),
        "throttle_bits": throttle,
    }


def _read_settings(handle: Any) -> Tuple[Json, Set[int]]:
    """The modes, the power limit and the fan, which change seldom or slowly, and NVML's errors."""
    errors: Set[int] = set()
    read = functools.partial(attempt, errors=errors)
    persistence = read(pynvml.nvmlDeviceGetPersistenceMode, handle)
    mig_mode = attempt(pynvml.nvmlDeviceGetMigMode, handle)
    settings = {
        "power_limit_w": _watts(read(pynvml.nvmlDeviceGetEnforcedPowerLimit, handle)),
        "fan_pct": read(pynvml.nvmlDeviceGetFanSpeed, handle),
        "persistence": None if persistence is None else bool(persistence),
        "compute_mode": _COMPUTE_MODES.get(read(pynvml.nvmlDeviceGetComputeMode, handle)),
        "mig_enabled": bool(mig_mode[0]) if mig_mode else None,
    }
    return settings, errors


class Nvml:
    def __init__(self) -> None:
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise Unavailable(error.value, str(error)) from None
        self._version: Optional[str] = attempt(pynvml.nvmlSystemGetDriverVersion)
        cuda = attempt(pynvml.nvmlSystemGetCudaDriverVersion)
        self._cuda_version = f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None
        self._processes = ProcessLists(self._version)
        self._xids = XidEvents()
        self._working_handle: Any = None
        self._constants: Dict[int, Json] = {}
        self._health: Dict[int, Json] = {}
        self._settings: Dict[int, Tuple[Json, Set[int]]] = {}  # each with its errors
        self._shares: Dict[int, Tuple[List[int], Optional[Dict[int, float]]]] = {}
        self._sm_activity: Dict[int, SmActivity] = {}

    def read(self, thorough: bool) -> Json:
        """Reads every GPU. Only a thorough read renews the values that are slow to get."""
        try:
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            attempt(pynvml.nvmlShutdown)
            raise Unavailable(error.value, str(error)) from None
        if thorough:
            self._health.clear()
            self._settings.clear()
            self._shares.clear()
        # A verdict from before an Xid would make that Xid look cured.
        for index in self._xids.collect():
            self._health.pop(index, None)
            self._settings.pop(index, None)
        gpus = [self._read_gpu(index, count) for index in range(count)]
        for gpu in gpus:
            gpu["xids"] = self._xids.of_gpu(gpu["index"])
        return {"driver_version": self._version, "cuda_version": self._cuda_version, "gpus": gpus}

    def ping(self) -> None:
        """Makes one cheap call, which shows whether the driver still answers."""
        if self._working_handle is not None:
            attempt(_temperature, self._working_handle)

    def _read_gpu(self, index: int, count: int) -> Json:
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        except pynvml.NVMLError as error:
            return self._unreadable(index, count, error.value)
        if not self._constants.get(index, {}).get("uuid"):
            self._constants[index] = self._read_constants(handle)
            self._xids.watch(index, handle, self._constants[index]["bus_id"])
        temperature = None
        try:
            temperature = _temperature(handle)
        except pynvml.NVMLError as error:
            # Each call to a failed GPU can take many seconds, so stop at the first failure.
            if error.value in (_LOST, _NEEDS_RESET) or not (
                error.value in _NO_SUCH_CALL or attempt(pynvml.nvmlDeviceGetMemoryInfo, handle)
            ):
                return self._unreadable(index, count, error.value)
        gpu: Json = dict(self._constants[index], index=index, state="ok", temperature_c=temperature)
        if index not in self._settings:
            self._settings[index] = _read_settings(handle)
        settings, earlier_errors = self._settings[index]
        # A failed GPU may go on giving its temperature, and an error only for other values.
        errors = set(earlier_errors)
        gpu.update(settings, **_read_gauges(handle, errors))
        if _LOST in errors:
            return self._unreadable(index, count, _LOST)
        self._working_handle = handle
        gpu.update(_memory(handle))
        gpu.update(self._read_health(index, handle, gpu))
        if _NEEDS_RESET in errors:
            gpu["recovery_action"] = nvml_health.at_least_a_reset(gpu.get("recovery_action"))
        if index not in self._sm_activity:
            self._sm_activity[index] = SmActivity(handle)
        gpu["sm_activity_pct"] = self._sm_activity[index].read(handle)
        slices = self._add_mig(gpu, handle)
        gpu["processes"] = self._processes.read([handle])
        if gpu["processes"] is None and slices:  # the parent's list needs privilege
            gpu["processes"] = self._processes.read(slices)
        self._add_shares(index, handle, gpu["processes"] or [])
        return gpu

    def _read_health(self, index: int, handle: Any, gpu: Json) -> Json:
        """The facts that seldom change. One that looks bad is read again, since it may not last."""
        health = self._health.get(index)
        if health is None:
            health = self._health[index] = nvml_health.health(handle)
            return health
        if health.get("fabric_state") in ("not-started", "in-progress"):
            health["fabric_state"] = nvml_health.fabric_state(handle)
        # An idle GPU narrows its link to save power, and widens it for a job.
        is_narrow = (health.get("pcie_width") or 0) < (gpu["pcie_max_width"] or 0)
        if is_narrow and gpu["utilization_pct"]:
            health["pcie_width"] = nvml_health.pcie_width(handle)
        return health

    def _add_shares(self, index: int, handle: Any, processes: List[Json]) -> None:
        pids = [process["pid"] for process in processes]
        if self._shares.get(index, ([], None))[0] != pids:
            self._shares[index] = pids, shares_pct(handle) if pids else None
        shares = self._shares[index][1] if pids else None
        if shares is None:
            return
        for process in processes:
            share = shares.get(process["pid"])
            # The work of an MPS client may be attributed to its server.
            if share is not None or process["kind"] != "M+C":
                process["gpu_pct"] = round(share or 0)
            if shares and len(processes) > 1:
                process["is_active"] = share is not None

    def _unreadable(self, index: int, count: int, error: int) -> Json:
        lost = error in (_LOST, _NEEDS_RESET, _UNKNOWN)
        gpu = dict(self._constants.get(index, {}), index=index, state="lost" if lost else "ok")
        gpu["needs_reset"] = error == _NEEDS_RESET
        gpu["failure"] = None if lost else failures.of_nvml(error) or failures.OTHER
        if not gpu.get("bus_id"):
            bus_ids = pci.driven_bus_ids(Files())
            gpu["bus_id"] = bus_ids[index] if len(bus_ids) == count else None
        return gpu

    def _read_constants(self, handle: Any) -> Json:
        address = attempt(pynvml.nvmlDeviceGetPciInfo, handle)
        slowdown = pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
        name = attempt(pynvml.nvmlDeviceGetName, handle)
        default_limit = attempt(pynvml.nvmlDeviceGetPowerManagementDefaultLimit, handle)
        return {
            "uuid": attempt(pynvml.nvmlDeviceGetUUID, handle),
            "name": name,
            "default_power_limit_w": _watts(default_limit),
            "pcie_max_width": attempt(pynvml.nvmlDeviceGetMaxPcieLinkWidth, handle),
            "memory_is_unified": _has_unified_memory(handle, name),
            "bus_id": address.busId if address else None,
            "minor": attempt(pynvml.nvmlDeviceGetMinorNumber, handle),
            "slowdown_at_c": attempt(pynvml.nvmlDeviceGetTemperatureThreshold, handle, slowdown),
            "max_sm_clock_mhz": attempt(
                pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM
            ),
        }

    def _add_mig(self, gpu: Json, handle: Any) -> List[Any]:
        """Adds the MIG slices to `gpu`, and returns their handles."""
        gpu["mig_slices"] = []
        if not gpu["mig_enabled"]:
            return []
        handles = []
        for index in range(attempt(pynvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0):
            mig = attempt(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, index)
            if mig:
                handles.append(mig)
                described = {
                    "index": index,
                    "gpu_instance": attempt(pynvml.nvmlDeviceGetGpuInstanceId, mig),
                    "compute_instance": attempt(pynvml.nvmlDeviceGetComputeInstanceId, mig),
                }
                gpu["mig_slices"].append(dict(described, **_memory(mig), **_mig_names(mig)))
        return handles
