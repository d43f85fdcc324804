"""Watches a host that has no Python, with nvidia-smi and a POSIX shell."""

import asyncio
import shlex
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from gputui.model.sample import Sample
from gputui.monitor.decode import decode
from gputui.monitor.source import SamplingControl
from gputui.monitor.sources import probe, watchdog
from gputui.monitor.sources.copied_files import CopiedFiles, run_one
from gputui.monitor.sources.shell_runs import ShellRuns
from gputui.probe import (
    jobs,
    kernel_modules,
    launches,
    log_sources,
    long_lists,
    mps,
    mps_survey,
    mps_watch,
    pci,
    procfs,
    slurm,
    smi,
    system,
)
from gputui.probe.driver_watch import pause_after
from gputui.probe.files import Json
from gputui.probe.stalls import StallTimer
from gputui.ssh.channel import ShellChannel

_INTERVAL_S = 2.0
_DRIVER_WAIT_S = 1.5
_POLL_S = 0.05
_SMI_NAME = "gputui-smi"


class _SmiWatch:
    """Runs nvidia-smi on a channel of its own, so that the rest stays live when it hangs."""

    def __init__(self, channel: ShellChannel, control: SamplingControl) -> None:
        self._channel = channel
        self._control = control
        self._reading: Json = {}
        self._reading_id = -1
        self._asked_at: float | None = time.monotonic()
        self._read_at = 0.0
        self._is_starting = True  # the last report, if any, does not show that the GPUs are up
        self._job_pids: set[str] = set()
        self._lost_a_job = False  # since the last query began

    def note_jobs(self, pids: set[str]) -> None:
        """Without persistence a GPU shuts down after its last job, and a query must start it."""
        if self._job_pids - pids and smi.lacks_persistence(self._reading):
            self._is_starting = self._lost_a_job = True
        self._job_pids = pids

    def report(self) -> Json:
        now = time.monotonic()
        return {
            "reading": self._reading,
            "reading_id": self._reading_id,
            "reading_age_s": now - self._read_at,
            "waiting_s": now - self._asked_at if self._asked_at else 0.0,
            "starting": self._is_starting and self._asked_at is not None,
            "released": self._control.release_driver and self._asked_at is None,
        }

    async def query(self) -> None:
        await (self._pause() if self._reading else self._wait_for_earlier_query())
        self._asked_at, refresh_id = time.monotonic(), self._control.refresh_id
        self._lost_a_job = False
        status, output = await self._run(*smi.QUERY)
        reading: Json = {"smi_status": status, "smi_output": output}
        if smi.blames_one_gpu(output):
            files = CopiedFiles(self._channel)
            reading["smi_gpus"] = [
                {"bus_id": bus_id, "output": (await self._run(*smi.QUERY, "-i", bus_id))[1]}
                for bus_id in await files.evaluate(lambda: pci.driven_bus_ids(files))
            ]
        if smi.has_slices(reading):
            reading["smi_list"] = (await self._run(*smi.LIST))[1]
        if len(smi.pids_in(reading)) > jobs.MAX_PROCESSES:
            reading = long_lists.cut(reading)
        self._read_at = time.monotonic()
        self._reading = {**reading, "query_s": self._read_at - self._asked_at}
        self._asked_at, self._reading_id = None, refresh_id
        self._is_starting = self._lost_a_job or (bool(status) and "smi_gpus" not in reading)

    async def _pause(self) -> None:
        pause_s = pause_after(self._reading["query_s"], by_smi=True)
        due_at = self._read_at + max(pause_s, _INTERVAL_S)
        while self._control.release_driver or (
            time.monotonic() < due_at and self._control.refresh_id == self._reading_id
        ):
            await asyncio.sleep(_POLL_S)

    async def _wait_for_earlier_query(self) -> None:
        """Waits for a query that a lost connection left stuck, since ours would get stuck too."""
        check = (
            f"for name in $(grep -lx {_SMI_NAME} /proc/[0-9]*/comm);"
            ' do test -O "$name" && echo mine; done'
        )
        while await run_one(self._channel, check):
            await asyncio.sleep(0.3)

    async def _run(self, *argv: str) -> tuple[int, str]:
        command = (
            f"( printf {_SMI_NAME} >/proc/self/comm; PATH=$PATH:{smi.WSL_FOLDER};"
            f" {shlex.join(argv)} 2>&1;"
            " printf '\\n%s' $? ) | sed '/<supported_clocks>$/,/<\\/supported_clocks>/d'"
        )
        text = await run_one(self._channel, command)
        output, _, status = text.rstrip().rpartition("\n")
        return int(status) if status.isdecimal() else -1, output


class ShellWatch:
    """Builds the same messages as the probe does, by running its readers on CopiedFiles."""

    def __init__(
        self, channel: ShellChannel, smi_channel: ShellChannel, control: SamplingControl
    ) -> None:
        self._channel = channel
        self._smi_channel = smi_channel
        self._control = control
        self._smi = _SmiWatch(smi_channel, control)
        self._machine = procfs.MachineReader()
        self._cpu_shares = jobs.CpuShares()
        self._stall_timer = StallTimer()
        self._runs = ShellRuns()
        self._names: dict[str, str] = {}
        self._system: Json = {}
        self._system_situation: object = None
        self._modules: Json | None = None
        self._modules_situation: object = None
        self._mps: Json | None = None
        self._mps_situation: object = None

    async def samples(self) -> AsyncGenerator[Sample, None]:
        async with probe.silence_timeout():
            await watchdog.start(self._channel, self._smi_channel, probe.CLIENT_TIMEOUT_S)
        query = asyncio.create_task(self._smi.query())
        try:
            files = CopiedFiles(self._channel)
            async with probe.silence_timeout():
                await files.evaluate(lambda: self._machine.read(files))
            await asyncio.sleep(procfs.CPU_BASELINE_S)
            while True:
                await asyncio.wait([query], timeout=_DRIVER_WAIT_S)
                if query.done():
                    query.result()
                    query = asyncio.create_task(self._smi.query())
                watchdog.feed(self._channel)
                async with probe.silence_timeout():
                    message = await self._read_message(CopiedFiles(self._channel))
                yield replace(decode(message, time.time()), has_python=False)
                await self._control.sleep(_INTERVAL_S - _DRIVER_WAIT_S)
        finally:
            if not query.cancel() and not query.cancelled():
                query.exception()  # already reported through the other channel

    async def _read_message(self, files: CopiedFiles) -> Json:
        refresh_id, report = self._control.refresh_id, self._smi.report()
        gpu_pids = smi.pids_in(report["reading"])[: jobs.MAX_PROCESSES]
        machine, uid, processes, mps_pids, idle_stops = await files.evaluate(
            lambda: (
                self._machine.read(files) | procfs.describe_machine(files),
                files.result_of("id -u")[1].strip(),
                jobs.describe_jobs(files, gpu_pids, with_children=False),
                files.pids_named(mps.PROCESS_NAME),
                mps.find_idle_stops(files, files.pids_named(mps.IDLE_STOP_NAME)),
            )
        )
        launched, lingering = await files.evaluate(
            lambda: (
                launches.find(files, files.pids_named(launches.SUPERVISOR_NAME), {}),
                launches.find_lingering(files, files.pids_named(launches.LINGERING_NAME)),
            )
        )
        self._smi.note_jobs(set(processes))
        report["starting"] |= self._smi.report()["starting"]  # a job may just have ended
        machine["uid"] = int(uid) if uid.isdecimal() else None
        await self._survey_system(files, mps_pids, refresh_id)
        await self._survey_mps(files, mps_pids, gpu_pids, refresh_id)
        await self._survey_modules(files, report["reading"], refresh_id)
        owners = [owned["uid"] for owned in (machine, *processes.values(), *launched)]
        await self._learn_names(owners + mps_survey.uids_in(self._mps))
        processes = self._stall_timer.timed(self._cpu_shares.add_to(processes))
        message = {
            **report,
            "reading": {**report["reading"], "processes": processes},
            "machine": machine,
            "mps": self._mps,
            "idle_stops": idle_stops,
            "launches": launched,
            "lingering_claims": lingering,
            "system": self._system,
            "modules": self._modules,
            "users": self._names,
            "refresh_id": refresh_id,
        }
        return message | {"runs": await self._runs.read(files, message)}

    async def _survey_system(self, files: CopiedFiles, pids: list[int], refresh_id: int) -> None:
        situation = refresh_id, time.monotonic() // system.SURVEY_EVERY_S
        if not self._system:
            earlier = await files.evaluate(lambda: log_sources.earlier_boot(files))
            self._system["earlier_boot"] = earlier
        if situation != self._system_situation:
            self._system_situation = situation
            self._system |= await files.evaluate(
                lambda: system.survey(files, pids, bool(files.pids_named(slurm.DAEMON_NAME)))
            )
            ring = await files.evaluate(lambda: log_sources.from_dmesg(files))
            self._system["kernel_log"] = await files.evaluate(
                lambda: log_sources.SystemdJournal(files).most_complete(ring)
            )

    async def _survey_modules(self, files: CopiedFiles, reading: Json, refresh_id: int) -> None:
        situation = refresh_id, time.monotonic() // kernel_modules.SURVEY_EVERY_S
        if not kernel_modules.is_mismatch(reading):
            self._modules = None
        elif not self._modules or situation != self._modules_situation:
            self._modules_situation = situation
            self._modules = await files.evaluate(lambda: kernel_modules.survey(files))

    async def _survey_mps(
        self, files: CopiedFiles, pids: list[int], gpu_pids: list[int], refresh_id: int
    ) -> None:
        def ask(folder: str, lines: str) -> str:
            return files.output([mps.CONTROL], lines + "\n", {mps.PIPE_VARIABLE: folder}, 2) or ""

        sockets = await files.evaluate(lambda: mps.sockets(files))
        retry = mps_survey.needs_another_try(self._mps) and time.monotonic() // mps_watch.RETRY_S
        situation = pids, sockets, gpu_pids, self._system["mps_pipes"], refresh_id, retry
        if situation != self._mps_situation:
            self._mps_situation = situation
            self._mps = await files.evaluate(
                lambda: mps_survey.survey(files, pids, ask, mps.anonymous_peers)
            )

    async def _learn_names(self, uids: list[int | None]) -> None:
        new = {str(uid) for uid in uids if uid is not None} - set(self._names)
        if new:
            # All at once: where LDAP hangs, each takes its full second.
            look_up = 'echo "$uid:$(timeout 1 id -un $uid)" &'
            script = f"( for uid in {' '.join(new)}; do {look_up} done; wait )"
            output = await run_one(self._channel, script)
            found = dict(line.partition(":")[::2] for line in output.splitlines())
            self._names |= {uid: found.get(uid, "") for uid in new}
