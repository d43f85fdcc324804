"""Runs gputui, nvidia-smi and CUDA jobs on this machine, all within one time limit."""

import contextlib
import itertools
import json
import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pynvml

from gputui.model.wire import parse_bus_id
from gputui.monitor import smi_xml
from tests.hardware import cuda_job

ROOT = Path(__file__).parent.parent.parent
TIME_LIMIT_S = 230  # cleaning up may add twice _CLEAN_UP_S, and once more for the MPS daemon
_CLEAN_UP_S = 15


class Failed(Exception):
    """gputui gave a wrong answer, or a program failed."""


class Skipped(Exception):
    """This machine cannot show it."""


class Job(NamedTuple):
    pid: int
    bus_id: str  # of the GPU that CUDA gave it
    gpu_count: int  # how many GPUs CUDA showed it
    log: Path

    def steps(self):
        """How many steps it has printed that it has made."""
        return int([0, *re.findall(r"^step (\d+)\n", self.log.read_text(), re.M)][-1])


@contextlib.contextmanager
def open_driver():
    """Keeps the GPUs started. Without persistence mode, every command would start them again."""
    if sys.platform != "linux" or not shutil.which("nvidia-smi"):
        raise Skipped("no GPU: this needs Linux and nvidia-smi")
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        raise Skipped(f"no GPU: NVML says {error}") from None
    try:
        if not pynvml.nvmlDeviceGetCount():
            raise Skipped("no GPU: the driver lists none")
        yield
    finally:
        pynvml.nvmlShutdown()


class Machine:
    def __init__(self, folder):
        """gputui keeps its settings and records in `folder`, so the user's own are left alone."""
        self._folder, self._numbers = Path(folder), itertools.count()
        self._deadline = time.monotonic() + TIME_LIMIT_S
        self._environment = os.environ | {
            "GPUTUI_CONFIG": f"{folder}/settings.toml",
            "GPUTUI_STATE_DIR": f"{folder}/state",
            "CUDA_CACHE_DISABLE": "1",
            "LANGUAGE": "en",
        }

    @property
    def _left_s(self):
        return max(self._deadline - time.monotonic(), 0)

    def _run(self, *command, timeout_s=None):
        try:
            return subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                cwd=ROOT,
                env=self._environment,
                timeout=timeout_s or self._left_s,
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"the time was up during `{shlex.join(command)}`") from None

    def gputui(self, *arguments, is_clean_up=False):
        timeout_s = _CLEAN_UP_S if is_clean_up else None
        return self._run(sys.executable, "-m", "gputui", *arguments, timeout_s=timeout_s)

    def status(self):
        """The host's object in `gputui status local --json`."""
        result = self.gputui("status", "local", "--json")
        if not result.stdout:
            raise Failed(f"`gputui status` failed: {result.stderr.strip()}")
        (host,) = json.loads(result.stdout)["hosts"]
        if error := host["error"] or host["driver_error"]:
            raise Failed(f"`gputui status` says: {error}")
        return host

    def smi(self):
        result = self._run("nvidia-smi", "-q", "-x")
        if not (report := smi_xml.parse(result.stdout)):
            raise Failed(f"nvidia-smi gave no report: {(result.stdout + result.stderr)[:300]}")
        return report

    @contextlib.contextmanager
    def job(self, prefix):
        """Runs a CUDA job. `prefix` is shell text that ends where the job's command begins."""
        log = self._folder / f"job-{next(self._numbers)}.log"
        script = f'{prefix} "$@" 2>{shlex.quote(str(log))}'
        process = subprocess.Popen(
            ["/bin/sh", "-c", script, "sh", sys.executable, cuda_job.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self._environment,
            start_new_session=True,  # so that Ctrl+C ends it only by closing its stdin
        )
        try:
            if not select.select([process.stdout], [], [], self._left_s)[0]:
                raise Failed("the time was up before the CUDA job had started")
            if not (line := process.stdout.readline()):
                raise Failed(f"the CUDA job failed: {log.read_text().strip()[-300:]}")
            place = json.loads(line)
            yield Job(process.pid, parse_bus_id(place["bus_id"]), place["gpu_count"], log)
        finally:
            try:
                process.communicate(timeout=_CLEAN_UP_S)
            except subprocess.TimeoutExpired:
                process.kill()
