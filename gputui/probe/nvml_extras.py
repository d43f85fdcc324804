"""Calls that may fail, and what only some GPUs report: how much work is really being done."""

import ctypes
import functools
import time
from typing import Any, Callable, Dict, List, Optional, Set

import pynvml

from .child import heartbeat

_ACTIVE_WITHIN_S = 10
_NOT_FOUND = 6


def attempt(call: Callable[..., Any], *arguments: Any, errors: Optional[Set[int]] = None) -> Any:
    """The result of an NVML call, or None if it fails. NVML's error code is added to `errors`."""
    try:
        return call(*arguments)
    except (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError, UnicodeError) as error:
        if errors is not None and isinstance(error, pynvml.NVMLError):
            errors.add(error.value)
        return None
    finally:
        heartbeat.beat()


@functools.lru_cache(maxsize=None)
def function(name: str) -> Any:
    """A function of the library for which pynvml has no wrapper that fits, or None if absent."""
    return getattr(ctypes.CDLL("libnvidia-ml.so.1"), name, None)


def shares_pct(handle: Any) -> Optional[Dict[int, float]]:
    """Each busy process's share of the GPU's time, by pid. None if the GPU does not report it."""
    since_us = int((time.time() - _ACTIVE_WITHIN_S) * 1e6)
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(handle, since_us)
    except pynvml.NVMLError as error:
        return {} if error.value == _NOT_FOUND else None
    found: Dict[int, List[int]] = {}
    for sample in samples:
        if sample.smUtil <= 100:
            found.setdefault(sample.pid, []).append(sample.smUtil)
    return {pid: sum(each) / len(each) for pid, each in found.items() if any(each)}


class SmActivity:
    """The share of multiprocessors at work since the last reading. Hopper and later have it."""

    def __init__(self, handle: Any) -> None:
        support = attempt(pynvml.nvmlGpmQueryDeviceSupport, handle)
        wanted = 2 if support and support.isSupportedDevice else 0
        self._samples = [attempt(pynvml.nvmlGpmSampleAlloc) for _ in range(wanted)]
        self._has_earlier = False

    def read(self, handle: Any) -> Optional[float]:
        if not self._samples or not all(self._samples):
            return None
        self._samples.reverse()
        had_earlier = self._has_earlier
        self._has_earlier = bool(attempt(pynvml.nvmlGpmSampleGet, handle, self._samples[1]))
        if not (had_earlier and self._has_earlier):
            return None
        request = pynvml.c_nvmlGpmMetricsGet_t()
        request.version, request.numMetrics = pynvml.NVML_GPM_METRICS_GET_VERSION, 1
        request.sample1, request.sample2 = self._samples
        metric = request.metrics[0]
        metric.metricId = pynvml.NVML_GPM_METRIC_SM_UTIL
        answered = attempt(pynvml.nvmlGpmMetricsGet, request) and not metric.nvmlReturn
        return round(float(metric.value), 1) if answered and 0 <= metric.value <= 100 else None
