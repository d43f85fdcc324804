"""Lists the processes on a GPU. Drivers differ in the calls that they have, and in the records."""

import ctypes
from typing import Any, Dict, List, Optional, Tuple

from .files import Json
from .nvml_extras import function

_INSUFFICIENT_SIZE, _FUNCTION_NOT_FOUND = 7, 13
_NO_INSTANCE = 0xFFFFFFFF
_NO_VALUE = 0xFFFFFFFFFFFFFFFF
_LISTS = (
    ("C", "nvmlDeviceGetComputeRunningProcesses"),
    ("G", "nvmlDeviceGetGraphicsRunningProcesses"),
    ("M", "nvmlDeviceGetMPSComputeRunningProcesses"),
)


class _NarrowRecord(ctypes.Structure):
    """What the calls without a version fill in. Drivers up to 450.36 have no others."""

    _fields_ = (("pid", ctypes.c_uint), ("memory", ctypes.c_ulonglong))


class _Record(ctypes.Structure):
    _fields_ = (
        *_NarrowRecord._fields_,
        ("gpu_instance", ctypes.c_uint),
        ("compute_instance", ctypes.c_uint),
    )


class _WideRecord(ctypes.Structure):
    """Drivers 535.43 to 535.86 fill in one field more than their successors."""

    _fields_ = (*_Record._fields_, ("protected_memory", ctypes.c_ulonglong))


class ProcessLists:
    def __init__(self, driver_version: Optional[str]) -> None:
        release = [int(part) for part in (driver_version or "").split(".")[:2] if part.isdigit()]
        newest = _WideRecord if [535, 43] <= release <= [535, 86] else _Record
        self._versions = (("_v3", newest), ("_v2", _Record), ("", _NarrowRecord))

    def read(self, handles: List[Any]) -> Optional[List[Json]]:
        """The processes on these devices, or None if they cannot be listed."""
        found: Dict[int, Tuple[Json, List[str]]] = {}
        for handle in handles:
            for letter, name in _LISTS:
                records = self._records(handle, name)
                if records is None and letter == "C":
                    return None
                for record in records or ():
                    process, letters = found.setdefault(record.pid, ({"pid": record.pid}, []))
                    letters.append(letter)
                    # Each list gives the process's whole use, so they are not added up.
                    if record.memory != _NO_VALUE:
                        process["memory_bytes"] = max(process.get("memory_bytes", 0), record.memory)
                    if getattr(record, "gpu_instance", _NO_INSTANCE) != _NO_INSTANCE:
                        process["gpu_instance"] = record.gpu_instance
        return [
            dict(process, kind="M+C" if "M" in letters else "+".join(sorted(set(letters))))
            for process, letters in found.values()
        ]

    def _records(self, handle: Any, name: str) -> Optional[List[Any]]:
        for suffix, record in self._versions:
            call, count = function(name + suffix), ctypes.c_uint(0)
            status = call(handle, ctypes.byref(count), None) if call else _FUNCTION_NOT_FOUND
            if status == _INSUFFICIENT_SIZE:
                count.value = 2 * count.value + 16  # more may start between the two calls
                records = (record * count.value)()
                failed = call(handle, ctypes.byref(count), records)
                return None if failed else records[: count.value]
            if status != _FUNCTION_NOT_FOUND:
                return None if status else []
        return None
