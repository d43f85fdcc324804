"""`--after`: whom a launch waits for, and the shell text with which it waits on the server."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from gputui.actions.launch import background, placement
from gputui.doctor.free.device import Device
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.launch import Background, Launch
from gputui.model.sample import Sample
from gputui.probe import mps, smi

GAVE_UP = 75  # the exit status of a launch that has waited, and then could not start
_LIST_VARIABLE = "GPUTUI_LIST_JOBS"
_LAUNCHES_VARIABLE = "GPUTUI_AWAITED"  # the pid and the run folder of each awaited launch
_LIST_THEIRS_VARIABLE = "GPUTUI_LIST_AWAITED"  # only if those have other devices

# $3 has the processes to wait for, each as PID@START. A zombie with threads still lives.
# What a launch has left in the background is awaited while it is on a GPU, and for a while if it
# may be starting. That while has an end, since a loop that watches something has young children.
# An MPS server stays on its GPU for ever.
_WAIT = f"""\
printf $0 >/proc/self/comm; say() {{ echo "gputui: $(date "+%F %T") $*"; }}
lives() {{ stat=$(cat /proc/${{1%@*}}/stat 2>/dev/null) && set -- ${{1#*@}} ${{stat##*) }} &&
  [ "${{21}}" = $1 ] && [ $2${{19}} != Z1 ]; }}
say "waiting for pid ${{3%%@*}} to end"
for each in $3; do while lives $each; do sleep 1; done; done
{background.LEFT_BY}
{background.IS_YOUNG}
is_busy() {{ eval "set -- ${_LAUNCHES_VARIABLE}"; left=
  while [ "$1" ]; do left="$left $(left_by $1 "$2")"; shift 2; done
  for pid in $left; do for job in $theirs; do [ "$job" = $pid ] || continue
    grep -qsx {mps.PROCESS_NAME} /proc/$pid/comm && continue
    set -- $(sed "s/.*) //" /proc/$pid/stat); say "waiting for its background job, pid $pid"
    while lives $pid@${{20}}; do sleep 1; done; since=$(uptime_s); return 0
  done; done
  [ $(($(uptime_s) - since)) -lt ${background.LINGER_VARIABLE} ] || return 1
  for pid in $left; do is_young $pid && return 0; done; return 1; }}
told= failures=0 since=$(uptime_s)
while :; do
  if pids=$(eval "${_LIST_VARIABLE}") && theirs=$(eval "${{{_LIST_THEIRS_VARIABLE}:-echo \\$pids}}")
  then failures=0 taker=
    is_busy && sleep 2 && continue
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
unset {_LIST_VARIABLE} {_LIST_THEIRS_VARIABLE} {_LAUNCHES_VARIABLE} GPUTUI_KNOWN_JOBS
printf sh >/proc/self/comm; say starting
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
    launches: tuple[tuple[int, str], ...] = ()  # the pid and the run folder of those among them
    claims: tuple[Process, ...] = ()  # the supervisors that linger for them


def resolve(
    sample: Sample, pid: int, living: Process | None, left: Background | None = None
) -> Awaited:
    """The whole run or launch that has this pid, or else just the `living` process.

    `left` is what a launch with this pid has put in the background. That launch may have ended.
    """
    launches = sample.launches or ()
    runs = [(run.process, *run.members) for run in sample.runs or ()]
    known = [*(launch.process for launch in launches), *sample.jobs, *(run[0] for run in runs)]
    seen = (p for p in known if p.pid == pid and p.start_ticks is not None and not p.has_ended)
    # In a container, a pid that the driver lists may be that of another process for us.
    is_hidden = any(job.pid == pid and job.start_ticks is None for job in sample.jobs)
    ended = left and Process(pid, start_ticks=0)  # no process has started at that time
    if not (named := next(seen, None if is_hidden else living or ended)):
        raise GputuiError(ErrorCode.NO_SUCH_PROCESS, pid=pid)
    found = {named.identity: named}
    in_background = {process.identity for process in left.processes} if left else set()
    found |= {job.identity: job for job in sample.jobs if job.identity in in_background}
    for run in runs:
        if any(process.identity in found for process in run):
            found |= {p.identity: p for p in run if p.identity not in found}
    own = [launch for launch in launches if launch.process.identity in found]
    lingering = [
        each for each in sample.lingering_claims or () if left and each.folder == left.folder
    ]
    claimed = {uuid for launch in (*own, *lingering) for uuid in launch.devices}
    devices = tuple(
        device
        for device in placement.all_devices(sample)
        if device.uuid in claimed or any(j.identity in found for j in placement.jobs_on(device))
    )
    # If a launch is cancelled while it waits, the next in line must still wait for the same job.
    for process in (process for launch in own for process in _awaited_by(launch)):
        found.setdefault(process.identity, process)
    folders = {left.pid: left.folder} if left else {}
    for launch in launches:
        if launch.process.identity in found and launch.process.pid and launch.folder:
            folders[launch.process.pid] = launch.folder
    processes = tuple(p for p in found.values() if p.start_ticks is not None)
    claims = tuple(claim.process for claim in lingering)
    return Awaited(processes, devices, tuple(folders.items()), claims)


def _awaited_by(launch: Launch) -> list[Process]:
    pairs = (identity.partition("@") for identity in launch.awaited)
    return [
        Process(int(pid), start_ticks=int(ticks))
        for pid, _, ticks in pairs
        if pid.isdecimal() and ticks.isdecimal()
    ]


def script(
    sample: Sample, devices: Sequence[Device], awaited: Awaited
) -> tuple[str, dict[str, str]]:
    """The text that waits, and its variables.

    After the job, it waits for any job of another user that has come to its devices since.
    """
    known = (str(p.pid) for device in devices for p in device.gpu.processes or ())
    variables = {
        _LIST_VARIABLE: _list_jobs(sample, devices),
        _LAUNCHES_VARIABLE: shlex.join(str(part) for each in awaited.launches for part in each),
        "GPUTUI_KNOWN_JOBS": " ".join(known),
    }
    if awaited.launches and any(device not in devices for device in awaited.devices):
        variables[_LIST_THEIRS_VARIABLE] = _list_jobs(sample, awaited.devices)
    if sample.driver.source != "nvidia-smi":
        variables["GPUTUI_NVML"] = _LIST_WITH_NVML
    return _WAIT, variables


def _list_jobs(sample: Sample, devices: Sequence[Device]) -> str:
    """Shell text that prints the pids of the jobs on these devices."""
    if sample.driver.source == "nvidia-smi":
        gpus = ",".join(str(device.gpu.uuid) for device in devices)
        query = ("nvidia-smi", "-i", gpus, "--query-compute-apps=pid", "--format=csv,noheader")
        return f"PATH=$PATH:{smi.WSL_FOLDER} {shlex.join(query)}"
    names = (
        f"{gpu.index},{part.index if part else ''},{(part or gpu).uuid}" for gpu, part in devices
    )
    return f'{shlex.quote(sample.python or "python3")} -I -S -c "$GPUTUI_NVML" {shlex.join(names)}'
