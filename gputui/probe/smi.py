"""Reads the GPUs through nvidia-smi, where there is no library to ask."""

import re
from typing import List

from .files import Json

QUERY = ["nvidia-smi", "-q", "-x"]
LIST = ["nvidia-smi", "-L"]  # the report lacks the UUIDs of MIG slices, and this has them
# A healthy report of 8 GPUs takes seconds. A call to a sick GPU times out after 6 s.
SLOW_S = 6.0
WSL_FOLDER = "/usr/lib/wsl/lib"  # WSL adds it to the PATH of its own terminals, but sshd does not


def blames_one_gpu(output: str) -> bool:
    """Whether one lost GPU has blanked the report. The others still answer one by one."""
    return "<nvidia_smi_log>" not in output and "Unable to determine the device handle" in output


def has_slices(reading: Json) -> bool:
    return "<mig_device>" in _reports(reading)


def pids_in(reading: Json) -> List[int]:
    return [int(pid) for pid in re.findall(r"<pid>([0-9]{1,9})</pid>", _reports(reading))]


def computing_pids_in(reading: Json) -> List[int]:
    """The pids of all but the processes that only draw."""
    listed = re.findall(r"<pid>([0-9]{1,9})</pid>\s*(<type>G<)?", _reports(reading))
    return [int(pid) for pid, only_draws in listed if not only_draws]


def has_report(reading: Json) -> bool:
    return "<gpu " in _reports(reading)


def lacks_persistence(reading: Json) -> bool:
    return "<persistence_mode>Disabled<" in _reports(reading)


def _reports(reading: Json) -> str:
    outputs = [reading.get("smi_output", "")]
    return "".join(outputs + [gpu["output"] for gpu in reading.get("smi_gpus", ())])
