"""The checks of tests/hardware find each kind of wrong answer, and let a right one pass."""

import json
from dataclasses import replace

import pytest

from gputui.contracts import status_json
from gputui.model.gpu import Gpu, Process
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Driver, Machine, Sample
from gputui.monitor import smi_xml
from tests.hardware import placement
from tests.hardware.compare import MIB, compare
from tests.hardware.machine import Failed, Job

JOB = Job(pid=77, bus_id="0000:1b:00.0", gpu_count=1, log=None)
PROCESS = Process(pid=77, kind="C", user="me", command="python cuda_job.py", memory_bytes=400 * MIB)
IDLE = Gpu(0, uuid="GPU-a", bus_id="0000:1a:00.0", utilization_pct=0, processes=())
BUSY = Gpu(
    1,
    uuid="GPU-b",
    bus_id=JOB.bus_id,
    utilization_pct=99,
    memory_used_bytes=410 * MIB,
    temperature_c=50,
    persistence=True,
    throttle_reasons=("power-cap",),
    processes=(PROCESS,),
)


def status(*gpus, version="550.1"):
    sample = Sample(
        taken_at=0, driver=Driver(version=version), machine=Machine(user="me"), gpus=gpus
    )
    state = HostState("local", HostStatus.UP, sample=sample)
    return json.loads(status_json.render([state], {}, simulated=False))["hosts"][0]


def report(*gpus):
    return smi_xml.SmiReport("550.1", None, gpus)


@pytest.mark.parametrize(
    ("changes", "differs"),
    [
        ({"temperature_c": 63}, []),
        ({"temperature_c": 64}, ["GPU 1 temperature_c"]),
        ({"temperature_c": 46}, ["GPU 1 temperature_c"]),
        ({"temperature_c": None}, ["GPU 1 temperature_c"]),
        ({"fan_pct": 30}, []),
        ({"memory_used_bytes": 900 * MIB}, ["GPU 1 memory_used_bytes"]),
        ({"persistence": False}, ["GPU 1 persistence"]),
        ({"uuid": "GPU-a"}, ["GPU 1 uuid"]),
        ({"throttle_reasons": ()}, ["GPU 1 throttle_reasons"]),
        ({"processes": None}, ["GPU 1 processes"]),
        ({"processes": ()}, ["GPU 1 processes 77"]),
        ({"processes": (PROCESS, Process(pid=78))}, []),
        ({"processes": (PROCESS, Process(pid=79))}, ["GPU 1 processes 79"]),
        ({"processes": (replace(PROCESS, kind="G"),)}, ["GPU 1 processes 77 kind"]),
        ({"index": 2}, ["GPU 1", "GPU 2"]),
    ],
)
def test_a_value_must_lie_between_those_of_nvidia_smi(changes, differs):
    later = replace(BUSY, temperature_c=60, processes=(PROCESS, Process(pid=78)))
    result = compare(
        status(IDLE, replace(BUSY, **changes)), report(IDLE, BUSY), report(IDLE, later)
    )
    assert sorted(result.differences) == differs


def test_the_drivers_version_is_compared_and_a_value_that_nvidia_smi_lacks_is_named():
    result = compare(status(replace(IDLE, fan_pct=30), version="535.2"), *[report(IDLE)] * 2)
    assert result.differences == {"driver_version": "gputui has 535.2, nvidia-smi 550.1"}
    assert "fan_pct" in result.unreported


def test_real_reports_agree_with_the_json_that_is_made_from_them(captures):
    files = sorted((captures / "smi-xml").glob("*.xml"))
    for file in files:
        real = replace(smi_xml.parse(file.read_text()), driver_version=None, cuda_version=None)
        result = compare(status(*real.gpus), real, real)
        assert (result.differences, "GPU 0 name" in result.agreed) == ({}, True), file.name
    assert files


def check(job, devices, *gpus):
    gpu = placement.gpu_of(job, host := status(*gpus), devices)
    placement.check_in_use(gpu)
    placement.check_listed(job, gpu, host)
    return gpu["index"]


@pytest.mark.parametrize("devices", ["1", "GPU-b"])
def test_a_job_that_is_shown_where_it_runs_passes(devices):
    assert check(JOB, devices, IDLE, BUSY) == 1


def busy_with(**changes):
    return IDLE, replace(BUSY, processes=(replace(PROCESS, **changes),))


@pytest.mark.parametrize(
    ("job", "devices", "gpus", "complaint"),
    [
        (JOB, "0", (IDLE, BUSY), "runs on the GPU at 0000:1b:00.0"),
        (JOB._replace(gpu_count=2), "1", (IDLE, BUSY), "sees 2 GPUs"),
        (JOB, "1", (IDLE, replace(BUSY, utilization_pct=0)), "does not look used"),
        (JOB, "1", (IDLE, replace(BUSY, memory_used_bytes=MIB)), "does not look used"),
        (JOB, "1", (replace(IDLE, processes=(PROCESS,)), BUSY), r"on GPUs \[0, 1\]"),
        (JOB, "1", busy_with(pid=78), r"on GPUs \[\]"),
        (JOB, "1", busy_with(user="somebody-else"), "wrong owner"),
        (JOB, "1", busy_with(command=None), "wrong owner"),
        (JOB, "1", busy_with(memory_bytes=MIB), "wrong owner"),
    ],
)
def test_a_job_that_runs_or_is_shown_elsewhere_fails(job, devices, gpus, complaint):
    with pytest.raises(Failed, match=complaint):
        check(job, devices, *gpus)


@pytest.mark.parametrize(("clients", "waiting"), [([], []), (None, []), ([77], [77])])
def test_a_job_that_mps_serves_must_be_shown_as_served(clients, waiting):
    with pytest.raises(Failed, match=r"MPS serves the jobs \[77\]"):
        placement.check_served([JOB], {"servers": [{"clients": clients}], "waiting": waiting})
