"""The checks for a real GPU. Each returns what it has shown, or raises Failed or Skipped."""

import contextlib
import os
import shutil
import tempfile
from typing import NamedTuple

from tests.hardware import placement
from tests.hardware.compare import compare
from tests.hardware.machine import Failed, Machine, Skipped, open_driver
from tests.hardware.sharing import SharingCheck

_ATTEMPTS = 3
_SETTINGS = ("persistence", "compute_mode", "power_limit_w", "mig_enabled")


class Result(NamedTuple):
    verdict: str  # "ok", "skipped" or "FAILED"
    name: str
    text: str

    def __str__(self):
        return f"{self.verdict:8}{self.name:10}" + self.text.replace("\n", "\n" + " " * 18)


def run_all():
    """Yields a Result for each check as it ends. Raises Skipped if there is no GPU."""
    with tempfile.TemporaryDirectory(prefix="gputui-hardware-") as folder:
        machine = Machine(folder)
        with open_driver():
            checks = _Checks(machine)
            for name in ("machine", "idle", "job", "sharing", "mps", "settings"):
                try:
                    yield Result("ok", name, getattr(checks, name)())
                except Skipped as reason:
                    yield Result("skipped", name, str(reason))
                except Failed as reason:
                    yield Result("FAILED", name, str(reason))


class _Checks:
    """They run in this order, and the later ones use what the earlier ones have found."""

    def __init__(self, machine):
        self._machine = machine
        self._first_report = self._empty_gpu = self._job_prefix = None
        self._sharing = SharingCheck(machine)
        self._has_a_daemon = self._hides_pids = False

    def machine(self):
        report = self._first_report = self._machine.smi()
        names = ", ".join(sorted({gpu.name or "unknown" for gpu in report.gpus}))
        versions = f"driver {report.driver_version}, CUDA {report.cuda_version}"
        return f"{len(report.gpus)} x {names}; {versions}; Linux {os.uname().release}"

    def idle(self):
        host, comparison = self._compared_status()
        findings = sorted({finding["id"] for finding in host["findings"]})
        return (
            f"{len(comparison.agreed)} values agree with nvidia-smi\n"
            f"not in nvidia-smi's report: {', '.join(sorted(comparison.unreported)) or 'none'}\n"
            f"findings, for you to judge: {', '.join(findings) or 'none'}"
        )

    def job(self):
        offer = self._machine.gputui("free", "local", "--empty", "--watch", "1s")
        if offer.returncode == 1 and "Traceback" not in offer.stderr:
            raise Skipped(f"no GPU is empty:\n{offer.stderr.strip()}")
        _host, devices, _room, variables = _output(offer).split(maxsplit=3)
        self._job_prefix = f"exec env {variables}"
        with self._machine.job(self._job_prefix) as job:
            host, comparison = self._compared_status()
            self._has_a_daemon = bool(_my_daemon(host))
            self._empty_gpu = placement.gpu_of(job, host, devices)
            seen = self._check_seen([job], host, comparison)
        return f"a job with `{variables}` ran on GPU {self._empty_gpu['index']}\n{seen}"

    def sharing(self):
        if not self._empty_gpu:
            raise Skipped("no job could run on an empty GPU")
        if self._hides_pids:
            raise Skipped("the driver hides the pids, so gputui cannot find the jobs' logs")
        with self._machine.job(self._job_prefix) as first:
            alone = self._sharing.alone(first)
            if self._empty_gpu["compute_mode"] != "default":
                return f"{alone}\nthe GPU's compute mode allows no second job"
            with self._machine.job(self._job_prefix) as twin:
                return f"{alone}\n{self._sharing.together([first, twin], 'time-sliced')}"

    def mps(self):
        if not shutil.which("nvidia-cuda-mps-control"):
            raise Skipped("nvidia-cuda-mps-control is not installed")
        if not self._empty_gpu or self._empty_gpu["mig_enabled"]:
            raise Skipped("no job could run on an empty GPU without MIG")
        if self._has_a_daemon:
            raise Skipped("an MPS daemon of yours is running, and is left alone")
        uuid = self._empty_gpu["uuid"]
        with self._private_daemon(uuid) as export_line, contextlib.ExitStack() as running:
            # The daemon numbers its GPUs from 0, so an index from the user's shell would be wrong.
            prefix = f"unset CUDA_VISIBLE_DEVICES; {export_line}; exec"
            jobs = [running.enter_context(self._machine.job(prefix)) for _each in range(2)]
            host, comparison = self._compared_status()
            for job in jobs:
                placement.gpu_of(job, host, uuid)
            if not (daemon := _my_daemon(host)):
                raise Failed("gputui does not show the daemon that it has started")
            placement.check_served(jobs, daemon)
            seen = self._check_seen(jobs, host, comparison)
            if self._sharing.alone_steps_per_s and not self._hides_pids:
                seen += f"\n{self._sharing.together(jobs, 'mps')}"
        return f"a private daemon served two jobs on GPU {self._empty_gpu['index']}\n{seen}"

    def settings(self):
        if not self._first_report:
            raise Skipped("they could not be read at the start")
        before, after = (
            [{name: getattr(gpu, name) for name in _SETTINGS} for gpu in report.gpus]
            for report in (self._first_report, self._machine.smi())
        )
        if before != after:
            raise Failed(f"they were {before}, and are now {after}")
        return "persistence, compute mode, power limit and MIG mode are as before"

    def _compared_status(self):
        """A value may jump between two readings, so only one that differs every time counts."""
        lasting = None
        for _attempt in range(_ATTEMPTS):
            before, host, after = self._machine.smi(), self._machine.status(), self._machine.smi()
            if host["source"] != "nvml":
                raise Failed("gputui could not use NVML, so both readings come from nvidia-smi")
            comparison = compare(host, before, after)
            differences = comparison.differences
            lasting = differences.keys() if lasting is None else lasting & differences.keys()
            if not lasting:
                return host, comparison
        raise Failed("\n".join(f"{name}: {differences[name]}" for name in sorted(lasting)))

    def _check_seen(self, jobs, host, comparison):
        gpu = next(gpu for gpu in host["gpus"] if gpu["bus_id"] == jobs[0].bus_id)
        placement.check_in_use(gpu)
        agreed = f"{len(comparison.agreed)} values agree with nvidia-smi"
        # In a container, or for MPS before Volta, the driver lists other pids or none.
        listed = {job.pid for each in self._machine.smi().gpus for job in each.processes or ()}
        self._hides_pids = not listed >= {job.pid for job in jobs}
        if self._hides_pids:
            return f"gputui shows the GPU in use, but the driver hides the pids; {agreed}"
        for job in jobs:
            placement.check_listed(job, gpu, host)
        return f"gputui shows the GPU in use, and the owner, command and memory; {agreed}"

    @contextlib.contextmanager
    def _private_daemon(self, uuid):
        """Yields its export line. The idle stop ends the daemon if this process is killed."""
        options = "--gpus", uuid, "--idle-stop", "2m", "--yes"
        export_line = _output(self._machine.gputui("mps", "local", "start", *options))
        try:
            yield export_line
        finally:
            stop = self._machine.gputui("mps", "local", "stop", "--yes", is_clean_up=True)
        _output(stop)


def _output(result):
    if result.returncode:
        raise Failed(f"`{' '.join(result.args[2:])}` failed: {result.stderr.strip()}")
    return result.stdout.strip()


def _my_daemon(host):
    return next((daemon for daemon in host["mps"] or () if daemon["user"] == host["user"]), None)
