"""Watches a host that has no Python, with nvidia-smi and a POSIX shell.

The shell only copies files out of /proc; the probe's own readers then run here, on the copy.
"""

import asyncio
import re
import shlex
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from gputui.model.problem import Cause, Problem
from gputui.model.sample import Sample
from gputui.monitor.decode import MAX_GPUS, MAX_PROCESSES_PER_GPU, decode
from gputui.monitor.probe_source import SILENT_AFTER_S
from gputui.monitor.source import Refreshes
from gputui.probe import mps, procfs
from gputui.probe.driver_watch import rest_after
from gputui.probe.procfs import Json
from gputui.probe.reader import pids_in_xml
from gputui.ssh.channel import Channel, Ended, new_marker

_INTERVAL_S = 2.0
_DRIVER_PATIENCE_S = 1.5
_NOT_SEEN = ("disks", "mps-waiting")
_SMI = (
    "{ nvidia-smi -q -x 2>&1; printf '\\n%s' $?; }"
    " | sed '/<supported_clocks>$/,/<\\/supported_clocks>/d'"
)
_MACHINE_FILES = ("/proc/stat", "/proc/meminfo", "/proc/uptime", "/proc/sys/kernel/hostname")
_CPU = {"/proc/stat": "head -n 1 /proc/stat"}
_MACHINE = {
    **{path: f"cat {path}" for path in _MACHINE_FILES},
    **{path: f"test -f {path} && echo yes" for path in procfs.CONTAINER_SIGNS},
    "/proc/net/unix": "grep /control /proc/net/unix",
    "uid": "id -u",
    "mps": f"grep -lx {mps.PROCESS_NAME} /proc/[0-9]*/comm",
}


class _CopiedFiles(procfs.Files):
    def __init__(self, contents: dict[str, str]) -> None:
        self._contents = contents

    def read(self, path: str, limit: int = 1 << 22) -> str | None:
        return self._contents.get(path, "")[:limit] or None

    def link(self, path: str) -> str | None:
        return self._contents.get(path, "").removesuffix("\n") or None

    def is_file(self, path: str) -> bool:
        return bool(self._contents.get(path))

    def owner(self, path: str) -> int | None:
        return None

    def open_files(self, pid: int) -> list[str]:
        return re.findall(r"-> (.*)", self._contents.get(f"/proc/{pid}/fd", ""))


async def _outputs(channel: Channel, commands: dict[str, str]) -> dict[str, str]:
    marker = new_marker()
    script = "".join(
        f"{{ {command}; }} </dev/null 2>/dev/null; echo {marker}\n" for command in commands.values()
    )
    channel.write(script.encode("utf-8", "surrogateescape"))
    try:
        return {
            key: (await channel.read_until(f"{marker}\n".encode())).decode(
                "utf-8", "surrogateescape"
            )
            for key in commands
        }
    except Ended:
        raise Problem(Cause.CONNECTION_LOST) from None


def _process_commands(pid: int, contained: bool) -> dict[str, str]:
    folder = f"/proc/{pid}"
    return {
        f"{folder}/stat": f"cat {folder}/stat",
        f"{folder}/status": f"grep ^Uid: {folder}/status",
        f"{folder}/cmdline": f"head -c {procfs.MAX_COMMAND_BYTES} {folder}/cmdline",
        f"{folder}/cwd": f"readlink {folder}/cwd",
        **({f"{folder}/fd": f"ls -l {folder}/fd | grep /dev/nvidia"} if contained else {}),
    }


def _pipe_dir_command(pid: int) -> str:
    # Other variables may be secrets, and stay on the server. The lone NUL means "readable".
    return (
        f"tr '\\0' '\\n' </proc/{pid}/environ | grep ^CUDA_MPS_PIPE_DIRECTORY= | tr '\\n' '\\0';"
        f" test -r /proc/{pid}/environ && printf '\\0'"
    )


class ShellWatch:
    """nvidia-smi has a channel to itself, so that the rest stays live when it hangs."""

    def __init__(self, channel: Channel, smi_channel: Channel, refreshes: Refreshes) -> None:
        self._channel = channel
        self._smi_channel = smi_channel
        self._refreshes = refreshes
        self._machine = procfs.MachineReader()
        self._names: dict[str, str] = {}
        self._reading: Json = {}
        self._asked_at: float | None = None
        self._read_at = 0.0
        self._mps_situation: object = None
        self._clients: dict[int, list[int] | None] = {}

    async def samples(self) -> AsyncGenerator[Sample, None]:
        query = asyncio.create_task(self._query_driver(0))
        try:
            self._machine.read(_CopiedFiles(await _outputs(self._channel, _CPU)))
            await asyncio.sleep(procfs.CPU_BASELINE_S)
            while True:
                await asyncio.wait([query], timeout=_DRIVER_PATIENCE_S)
                if query.done():
                    query.result()
                    rest_s = max(rest_after(self._reading["query_s"]), _INTERVAL_S)
                    query = asyncio.create_task(self._query_driver(rest_s))
                try:
                    async with asyncio.timeout(SILENT_AFTER_S):
                        message = await self._look()
                except TimeoutError:
                    raise Problem(Cause.SILENT, seconds=SILENT_AFTER_S) from None
                yield replace(decode(message, time.time()), not_seen=_NOT_SEEN)
                await self._refreshes.rest(_INTERVAL_S - _DRIVER_PATIENCE_S)
        finally:
            if not query.cancel() and not query.cancelled():
                query.exception()  # already reported through the other channel

    async def _query_driver(self, rest_s: float) -> None:
        await asyncio.sleep(rest_s)
        self._asked_at = time.monotonic()
        output, _, status = (
            (await _outputs(self._smi_channel, {"": _SMI}))[""].rstrip().rpartition("\n")
        )
        self._read_at = time.monotonic()
        self._reading = {
            "smi_status": int(status) if status.isdecimal() else -1,
            "smi_output": output,
            "query_s": self._read_at - self._asked_at,
        }
        self._asked_at = None

    async def _look(self) -> Json:
        refresh_id, reading, read_at = self._refreshes.latest, self._reading, self._read_at
        copied = await _outputs(self._channel, _MACHINE)
        files = _CopiedFiles(copied)
        machine = self._machine.read(files)
        machine["uid"] = int(copied["uid"]) if copied["uid"].strip().isdecimal() else None
        gpu_pids = pids_in_xml(reading.get("smi_output", ""))[: MAX_GPUS * MAX_PROCESSES_PER_GPU]
        mps_pids = [int(pid) for pid in re.findall(r"/proc/([0-9]+)/", copied["mps"])]
        commands = {f"/proc/{pid}/environ": _pipe_dir_command(pid) for pid in mps_pids}
        for pid in {*gpu_pids, *mps_pids}:
            commands |= _process_commands(pid, machine["in_container"])
        copied |= await _outputs(self._channel, commands)
        processes = procfs.describe_processes(files, gpu_pids)
        daemons = mps.find_daemons(files, mps_pids)
        await self._add_clients(daemons, (mps_pids, gpu_pids, copied["/proc/net/unix"], refresh_id))
        servers = [server for daemon in daemons for server in daemon["servers"]]
        await self._learn_names([machine, *processes.values(), *daemons, *servers])
        now = time.monotonic()
        return {
            "machine": machine,
            "reading": {**reading, "processes": processes},
            "reading_age_s": now - read_at,
            "waiting_s": now - self._asked_at if self._asked_at else 0.0,
            "mps": daemons,
            "users": self._names,
            "refresh_id": refresh_id,
        }

    async def _add_clients(self, daemons: list[Json], situation: object) -> None:
        servers = [(d["pipe_dir"], s) for d in daemons for s in d["servers"] if d["pipe_dir"]]
        if situation != self._mps_situation:
            self._mps_situation = situation
            queries = {
                str(server["pid"]): f"echo {shlex.quote(mps.client_query(server['pid']))}"
                f" | CUDA_MPS_PIPE_DIRECTORY={shlex.quote(pipe_dir)} timeout 2 {mps.CONTROL}"
                for pipe_dir, server in servers
            }
            answers = await _outputs(self._channel, queries)
            self._clients = {int(pid): mps.parse_clients(text) for pid, text in answers.items()}
        for _, server in servers:
            server["clients"] = self._clients.get(server["pid"])

    async def _learn_names(self, owned: list[Json]) -> None:
        uids = {str(item["uid"]) for item in owned if item["uid"] is not None} - set(self._names)
        found = await _outputs(self._channel, {uid: f"timeout 1 id -un {uid}" for uid in uids})
        self._names |= {uid: name.strip() for uid, name in found.items()}
