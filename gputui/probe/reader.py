"""What the child that talks to the driver does for each query. It may never return."""

import re
import signal
import subprocess
import time
from typing import Any, List

from .procfs import Files, Json, describe_processes

_LIBRARY_NOT_FOUND, _COMMAND_NOT_FOUND = 12, 127


def pids_in_xml(xml: str) -> List[int]:
    return [int(pid) for pid in re.findall(r"<pid>([0-9]{1,9})</pid>", xml)]


class Reader:
    def __init__(self) -> None:
        self._nvml: Any = None

    def __call__(self) -> Json:
        reading = self._from_nvml() or self._from_smi()
        pids = pids_in_xml(reading.get("smi_output", ""))
        for gpu in reading.get("gpus", ()):
            pids += [process["pid"] for process in gpu.get("processes") or ()]
        reading["processes"] = describe_processes(Files(), pids)
        reading["pids"] = sorted(set(pids))
        return reading

    def _from_nvml(self) -> Json:
        """Empty where there is no library to ask."""
        try:
            from . import nvml
        except ImportError:  # a Python built without ctypes
            return {}
        try:
            self._nvml = self._nvml or nvml.Nvml()
            began = time.monotonic()
            return dict(self._nvml.read(), query_s=time.monotonic() - began)
        except nvml.Unavailable as error:
            self._nvml = None
            if error.code == _LIBRARY_NOT_FOUND:
                return {}
            return {"nvml_status": error.code, "nvml_error": error.text}

    def _from_smi(self) -> Json:
        # Outlive a stuck nvidia-smi, so that the next probe finds us and starts no other.
        signal.signal(signal.SIGTERM, lambda number, frame: None)
        began = time.monotonic()
        try:
            result = subprocess.run(
                ["nvidia-smi", "-q", "-x"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        except OSError as error:
            return {"smi_status": _COMMAND_NOT_FOUND, "smi_output": str(error)}
        # The list of supported clocks is four fifths of the report.
        output = result.stdout.decode("utf-8", "replace")
        output = re.sub(r"(?s)<supported_clocks>.*?</supported_clocks>", "", output)
        return {
            "smi_status": result.returncode,
            "smi_output": output,
            "query_s": time.monotonic() - began,
        }
