"""The Xids that NVML reports while we watch. Unlike the kernel log, they need no privilege."""

import ctypes
import time
from typing import Any, Dict, List, Optional, Set

import pynvml

from .files import Json
from .kernel_log import RECOVERY_ACTION_XID, EventGroups
from .nvml_extras import attempt, function

_MAX_EVENTS_PER_READ = 256  # the rest wait for the next sample
_WAIT_MS = 1  # NVML's manual does not say whether 0 means no wait or no limit


def _address(handle: Any) -> Optional[int]:
    return ctypes.cast(handle, ctypes.c_void_p).value


class XidEvents:
    """One event set for all GPUs. It ends with this process, as the handle on the driver does."""

    def __init__(self) -> None:
        self._wait = function("nvmlEventSetWait_v2") or function("nvmlEventSetWait")
        self._set = attempt(pynvml.nvmlEventSetCreate) if self._wait else None
        self._indices: Dict[Optional[int], int] = {}
        self._bus_ids: Dict[int, str] = {}
        self._groups = EventGroups(booted_at=time.time() - time.monotonic())

    def watch(self, index: int, handle: Any, bus_id: Optional[str]) -> None:
        if self._set and bus_id and index not in self._bus_ids:
            try:
                pynvml.nvmlDeviceRegisterEvents(
                    handle, pynvml.nvmlEventTypeXidCriticalError, self._set
                )
            except pynvml.NVMLError:
                return
            self._indices[_address(handle)], self._bus_ids[index] = index, bus_id

    def collect(self) -> Set[int]:
        """Takes the events that have come. Returns the indices of their GPUs."""
        affected = set()
        event = pynvml.c_nvmlEventData_t()  # the first version of the call fills in its start
        for _ in range(_MAX_EVENTS_PER_READ if self._bus_ids else 0):
            if self._wait(self._set, ctypes.byref(event), _WAIT_MS):
                break
            index = self._indices.get(_address(event.device))
            if index is None or event.eventType != pynvml.nvmlEventTypeXidCriticalError:
                continue
            affected.add(index)
            # An event has no text, and only its text would say which action Xid 154 names.
            if event.eventData != RECOVERY_ACTION_XID:
                line = f"NVML event: Xid {event.eventData}"
                self._groups.add(time.time(), self._bus_ids[index], "xid", event.eventData, line)
        return affected

    def of_gpu(self, index: int) -> Optional[List[Json]]:
        """This GPU's Xids so far, or None if it does not report them."""
        if index not in self._bus_ids:
            return None
        # As copies, because a group changes with its next event.
        return [dict(e) for e in self._groups.events() if e["bus_id"] == self._bus_ids[index]]
