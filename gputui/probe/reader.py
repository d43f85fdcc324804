"""What the child that talks to the driver does for each query. It may never return."""

import os
import re
import signal
import subprocess
import time
from typing import Any, Dict, List, Optional, Tuple

from . import holders, long_lists, pci, smi, stalls
from .child import heartbeat
from .files import Files, Json
from .jobs import MAX_PROCESSES, CpuShares, describe_jobs
from .patch import difference
from .procfs import describe_processes

# A stuck reader can tell the next probe nothing, so its working directory shows how far it got.
STARTING_FOLDER, ANSWERED_FOLDER = "/", "/proc"
PING = "ping"  # in place of a query. Its answer is empty
_QUICK_S = 0.3
_LIBRARY_NOT_FOUND, _COMMAND_NOT_FOUND = 12, 127
_SLOW_FACTS_EVERY_S = 5.0
_HOLDERS_EVERY_S = 10.0


def _run_smi(*command: str) -> Tuple[int, str]:
    environment = dict(os.environ, PATH=os.pathsep.join([*os.get_exec_path(), smi.WSL_FOLDER]))
    try:
        result = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
        )
    except OSError as error:
        return _COMMAND_NOT_FOUND, "nvidia-smi: " + str(error.strerror)
    # The list of supported clocks is four fifths of the report.
    output = result.stdout.decode("utf-8", "replace")
    return result.returncode, re.sub(r"(?s)<supported_clocks>.*?</supported_clocks>", "", output)


def _library_mapping(files: Files) -> str:
    return files.lines_with("libnvidia-ml.so", "/proc/self/maps")


def _library_version(files: Files) -> Optional[str]:
    match = re.search(r"libnvidia-ml\.so\.(\d+\.[.\d]+)", _library_mapping(files))
    return match.group(1) if match else None


def _pids_in(reading: Json) -> List[int]:
    lists = (gpu.get("processes") or () for gpu in reading.get("gpus", ()))
    return smi.pids_in(reading) + [process["pid"] for listed in lists for process in listed]


def _is_alive(job: Optional[Json]) -> bool:
    return job is not None and (job["stall"] or {}).get("state") != stalls.ZOMBIE


def _has_ownerless_memory(gpu: Json, described: Dict[str, Json]) -> bool:
    unexplained = gpu.get("memory_used_bytes") or 0
    for process in gpu.get("processes") or ():
        if _is_alive(described.get(str(process["pid"]))):
            unexplained -= process.get("memory_bytes", 0)
    return unexplained > holders.ORPHAN_BYTES


class GpuReader:
    """Reads the GPUs and their processes, through NVML or else through nvidia-smi."""

    def __init__(self) -> None:
        self._files = Files()
        self._nvml: Any = None
        self._start_s = self._slow_facts_at = self._holders_at = 0.0
        self._has_answered = False
        self._cpu_shares = CpuShares()
        self._stall_timer = stalls.StallTimer()
        self._jobs: Dict[str, Json] = {}
        self._holders: Dict[str, List[int]] = {}
        self._reading: Optional[Json] = None

    def answer(self, question: object) -> Any:
        """The patch for the last reading. So no part of a reading may be changed afterwards."""
        if question == PING:
            self._nvml.ping()
            return {}
        before, self._reading = self._reading, self.read(urgent=bool(question))
        return difference(before, self._reading)

    def read(self, urgent: bool) -> Json:
        thorough = urgent or time.monotonic() > self._slow_facts_at
        if thorough:
            self._slow_facts_at = time.monotonic() + _SLOW_FACTS_EVERY_S
        reading = self._query(thorough)
        pids = _pids_in(reading)
        if len(pids) > MAX_PROCESSES:
            reading = long_lists.cut(reading)
            pids = _pids_in(reading)
        if thorough or self._jobs.keys() != set(map(str, pids)):
            jobs = describe_jobs(self._files, pids, before={} if urgent else self._jobs)
            self._jobs = self._cpu_shares.add_to(jobs)
        else:
            stalls.renew(self._files, self._jobs)
        described = self._stall_timer.timed(self._jobs)
        if not any(_has_ownerless_memory(gpu, described) for gpu in reading.get("gpus", ())):
            self._holders = {}
        elif urgent or time.monotonic() > self._holders_at:
            self._holders_at = time.monotonic() + _HOLDERS_EVERY_S
            self._holders = holders.by_device(self._files, pids)
        held_by = [pid for found in self._holders.values() for pid in found]
        described.update(describe_processes(self._files, held_by) if held_by else {})
        return dict(reading, processes=described, pids=sorted(set(pids)), holders=self._holders)

    def _query(self, thorough: bool) -> Json:
        if self._has_answered:
            return self._from_nvml(thorough) or self._from_smi()
        os.chdir(STARTING_FOLDER)
        reading = self._from_nvml(thorough) or self._from_smi()
        lacks_persistence = any(gpu.get("persistence") is False for gpu in reading.get("gpus", ()))
        if lacks_persistence and reading["query_s"] > _QUICK_S:
            # NVML may start a GPU only at its first use. A second read tells that from slowness.
            first_s, reading = reading["query_s"], self._from_nvml(thorough)
            self._start_s += max(first_s - reading.get("query_s", 0.0), 0.0)
            reading["start_s"] = self._start_s
        os.chdir(ANSWERED_FOLDER)
        self._has_answered = True
        return reading

    def _from_nvml(self, thorough: bool) -> Json:
        """A reading from NVML. It is empty if the library is not installed."""
        try:
            from . import nvml
        except ImportError:  # a Python built without ctypes
            return {}
        try:
            began = time.monotonic()
            if self._nvml is None:
                self._nvml = nvml.Nvml()
                began, self._start_s = time.monotonic(), time.monotonic() - began
            reading = dict(self._nvml.read(thorough), start_s=self._start_s)
            outdated = thorough and "(deleted)" in _library_mapping(self._files)
            query_s = time.monotonic() - began
            if query_s > _QUICK_S:
                reading["longest_call_s"] = heartbeat.longest_gap_s
            return dict(reading, query_s=query_s, outdated=outdated)
        except nvml.Unavailable as error:
            self._nvml = None
            if error.code == _LIBRARY_NOT_FOUND:
                return {}
            version = _library_version(self._files)
            return {"nvml_status": error.code, "nvml_error": error.text, "library": version}

    def _from_smi(self) -> Json:
        # Outlive a stuck nvidia-smi, so that the next probe finds us and starts no other.
        signal.signal(signal.SIGTERM, lambda number, frame: None)
        began = time.monotonic()
        status, output = _run_smi(*smi.QUERY)
        reading: Json = {"smi_status": status, "smi_output": output}
        if smi.blames_one_gpu(output):
            reading["smi_gpus"] = [
                {"bus_id": bus_id, "output": _run_smi(*smi.QUERY, "-i", bus_id)[1]}
                for bus_id in pci.driven_bus_ids(self._files)
            ]
        if smi.has_slices(reading):
            reading["smi_list"] = _run_smi(*smi.LIST)[1]
        return dict(reading, query_s=time.monotonic() - began)
