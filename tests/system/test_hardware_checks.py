"""The checks of tests/hardware, run by an ordinary user on stand-in GPUs and a real MPS daemon."""

import shutil
from pathlib import Path

import pynvml
import pytest

from tests.rig import parts
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import ROOT
from tests.rig.mps import is_running
from tests.rig.server import Server


class Workstation(Server):
    """A server that has this checkout and its packages, and on which CUDA jobs run."""

    def _boot(self):
        self._checkout = self.share("checkout", ROOT)
        self._packages = self.share("packages", Path(pynvml.__file__).parent)
        return super()._boot()

    def check_hardware(self):
        """Returns the lines of the report, and the exit status."""
        (self.folder / "cuda").mkdir(exist_ok=True)
        shutil.copy(parts.standins() / "libcuda_job.so", self.folder / "cuda/libcuda.so.1")
        self.install("gpu-context", (parts.HERE / "gpu_context_standin.sh").read_text())
        *report, status = self.run(
            f"cd {self._checkout}; LD_LIBRARY_PATH=/run/rig/cuda:$LD_LIBRARY_PATH "
            f"PYTHONPATH={self._packages} python3 -m tests.hardware 2>&1; echo $?",
            timeout=290,
        ).splitlines()
        return report, int(status)

    def install_smi(self, sed_script=""):
        program = f"python3 -S {self._checkout}/tests/rig/smi_report_standin.py"
        self.install("nvidia-smi", f"{program} | sed '{sed_script}'")


def verdicts(report):
    return [" ".join(line.split()[:2]) for line in report[:-1] if not line.startswith(" ")]


@pytest.mark.timeout(300)
def test_jobs_run_on_the_empty_gpu_and_nothing_is_left_behind(isolated_lab):
    server = isolated_lab.add(kind=Workstation, mps=True)
    theirs = server.start("train", "other")
    server.set_gpus([fake_gpu(used=GIB, utilization=90, compute=[(theirs, GIB)]), fake_gpu()])
    server.install_smi()
    server.serve_mps_clients()
    (server.folder / "clients").chmod(0o666)
    report, status = server.check_hardware()
    text = "\n".join(report)
    checks = "machine", "idle", "job", "sharing", "mps", "settings"
    assert verdicts(report) == [f"ok {name}" for name in checks], text
    assert "time-sliced: gputui says" in text
    assert "mps: gputui says" in text
    assert text.count("on GPU 1") == text.count("the owner, command and memory") == 2
    assert (status, is_running(server), list(server.home.iterdir())) == (0, False, [])


def test_a_wrong_value_fails_and_a_gpu_in_use_gets_no_job(isolated_lab):
    server = isolated_lab.add(kind=Workstation)
    server.set_gpus([fake_gpu(used=GIB, compute=[(server.start("train", "other"), GIB)])])
    server.install_smi("s/300.00 W/250.00 W/")
    report, status = server.check_hardware()
    assert verdicts(report)[1:5] == ["FAILED idle", "skipped job", "skipped sharing", "skipped mps"]
    assert report[1].endswith("GPU 0 power_limit_w: gputui has 300.0, nvidia-smi 250.0")
    assert status == 1
