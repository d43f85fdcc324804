"""`--after`: whom a launch waits for, and the shell text with which it waits on the server."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from gputui.actions.launch import placement
from gputui.doctor.free.device import Device
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.launch import Launch
from gputui.model.sample import Sample
from gputui.probe import mps, smi

GAVE_UP = 75  # the exit status of a launch that has waited, and then could not start
_LIST_VARIABLE = "GPUTUI_LIST_JOBS"

# $3 has the processes to wait for, each as PID@START. A zombie with threads still lives.
_WAIT = f"""\
printf $0 >/proc/self/comm; say() {{ echo "gputui: $(date "+%F %T") $*"; }}
lives() {{ stat=$(cat /proc/${{1%@*}}/stat 2>/dev/null) && set -- ${{1#*@}} ${{stat##*) }} &&
  [ "${{21}}" = $1 ] && [ $2${{19}} != Z1 ]; }}
say "waiting for pid ${{3%%@*}} to end"
for each in $3; do while lives $each; do sleep 1; done; done
told= failures=0
while :; do
  if pids=$(eval "${_LIST_VARIABLE}"); then failures=0 taker=
    for pid in $pids; do case $pid in *[!0-9]*) continue;; esac
      case " $GPUTUI_KNOWN_JOBS " in *" $pid "*) continue;; esac
      [ -O /proc/$pid ] || grep -qsx {mps.PROCESS_NAME} /proc/$pid/comm || taker=$pid
    done; [ -n "$taker" ] || break
    [ $taker = "$told" ] ||
      say "another user has taken the GPU (pid $taker); waiting until it is free"
    told=$taker
  elif [ $((failures += 1)) = 3 ]; then say "the GPUs no longer answer"; exit {GAVE_UP}; fi
  sleep 2
done
unset {_LIST_VARIABLE} GPUTUI_KNOWN_JOBS; printf sh >/proc/self/comm; say starting
"""
# Arguments: INDEX,SLICE,UUID for each device. It fails if an index has come to mean another GPU.
_LIST_WITH_NVML = """\
import sys; from ctypes import *
nvml = CDLL("libnvidia-ml.so.1"); nvml.nvmlInitWithFlags(0) and sys.exit(1)
for index, part, uuid in (word.split(",") for word in sys.argv[1:]):
  gpu, name = c_void_p(), create_string_buffer(96)
  if (nvml.nvmlDeviceGetHandleByIndex_v2(int(index), byref(gpu))
      or part and nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, int(part), byref(gpu))
      or nvml.nvmlDeviceGetUUID(gpu, name, 96) or name.value.decode() != uuid): sys.exit(1)
  def listed(kind, version, size):
    count, jobs = c_uint(4096), (c_uint * (4096 * size))()
    call = getattr(nvml, "nvmlDeviceGet%sRunningProcesses%s" % (kind, version), None)
    return call and not call(gpu, byref(count), jobs) and not print(*jobs[:count.value * size:size])
  listed("Compute", "_v2", 6) or listed("Compute", "", 4) or sys.exit(1)
  listed("MPSCompute", "_v2", 6)"""


class Awaited(NamedTuple):
    """What `--after PID` means."""

    processes: tuple[Process, ...] = ()  # the one that has that pid comes first
    devices: tuple[Device, ...] = ()


def resolve(sample: Sample, pid: int, living: Process | None) -> Awaited:
    """The whole run or launch that has this pid, or else just the `living` process."""
    launches = sample.launches or ()
    runs = [(run.process, *run.members) for run in sample.runs or ()]
    known = [*(launch.process for launch in launches), *sample.jobs, *(run[0] for run in runs)]
    seen = (p for p in known if p.pid == pid and p.start_ticks is not None and not p.has_ended)
    # In a container, a pid that the driver lists may be that of another process for us.
    is_hidden = any(job.pid == pid and job.start_ticks is None for job in sample.jobs)
    if not (named := next(seen, None if is_hidden else living)):
        raise GputuiError(ErrorCode.NO_SUCH_PROCESS, pid=pid)
    found = {named.identity: named}
    for run in runs:
        if any(process.identity == named.identity for process in run):
            found = {process.identity: process for process in (named, *run)} | found
    own = [launch for launch in launches if launch.process.identity in found]
    claimed = {uuid for launch in own for uuid in launch.devices}
    devices = tuple(
        device
        for device in placement.all_devices(sample)
        if device.uuid in claimed or any(j.identity in found for j in placement.jobs_on(device))
    )
    # If a launch is cancelled while it waits, the next in line must still wait for the same job.
    for process in (process for launch in own for process in _awaited_by(launch)):
        found.setdefault(process.identity, process)
    return Awaited(tuple(p for p in found.values() if p.start_ticks is not None), devices)


def _awaited_by(launch: Launch) -> list[Process]:
    pairs = (identity.partition("@") for identity in launch.awaited)
    return [
        Process(int(pid), start_ticks=int(ticks))
        for pid, _, ticks in pairs
        if pid.isdecimal() and ticks.isdecimal()
    ]


def script(sample: Sample, devices: Sequence[Device]) -> tuple[str, dict[str, str]]:
    """The text that waits, and its variables.

    After the job, it waits for any job of another user that has come to its devices since.
    """
    if sample.driver.source == "nvidia-smi":
        gpus = ",".join(str(device.gpu.uuid) for device in devices)
        query = ("nvidia-smi", "-i", gpus, "--query-compute-apps=pid", "--format=csv,noheader")
        list_jobs, program = f"PATH=$PATH:{smi.WSL_FOLDER} {shlex.join(query)}", {}
    else:
        names = (
            f"{gpu.index},{part.index if part else ''},{(part or gpu).uuid}"
            for gpu, part in devices
        )
        python = shlex.quote(sample.python or "python3")
        list_jobs = f'{python} -I -S -c "$GPUTUI_NVML" {shlex.join(names)}'
        program = {"GPUTUI_NVML": _LIST_WITH_NVML}
    known = (str(p.pid) for device in devices for p in device.gpu.processes or ())
    return _WAIT, {**program, _LIST_VARIABLE: list_jobs, "GPUTUI_KNOWN_JOBS": " ".join(known)}
