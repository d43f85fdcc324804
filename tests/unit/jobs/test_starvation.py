"""`gpu-starved`, from runs whose steps, loaders and GPU load the test sets."""

from dataclasses import replace

import pytest

from gputui.jobs.starvation import StarvationTracker
from gputui.model.starvation import Loaders
from gputui.present.messages import say
from tests.unit.doctor.samples import Verdict, host, job
from tests.unit.jobs.sharing.scene import Scene

FLAT_OUT, RESTING, ON_DISK = Loaders(4, 4, 0), Loaders(4, 1, 0), Loaders(4, 0, 3)


class Training(Scene):
    def __init__(self, step_s=0.3, **changes):
        super().__init__()
        self.tracker = StarvationTracker()
        self.run = self.start(step_s, look_every_s=3, **changes)

    def goes_on(self, seconds, utilization_pct, loaders, *, steps=True):
        """Returns whether it was ever called starved in that time."""
        self.gpu_changes["utilization_pct"] = utilization_pct
        self.run.process = replace(self.run.process, loaders=loaders)
        self.run.pause(0 if steps else seconds)
        seen = False
        for _second in range(seconds):
            self.watch(1)
            seen |= self.last.runs[0].starvation is not None
        return seen


def test_busy_loaders_beside_an_idle_gpu_are_reported_with_the_evidence_until_it_is_cured():
    training = Training()
    assert not training.goes_on(25, 30, FLAT_OUT)
    assert training.goes_on(60, 30, FLAT_OUT)
    verdict = Verdict(training.last)
    assert verdict.evidence("gpu-starved").splitlines() == [
        "pid 101 (me: train.py)",
        "its GPU was idle for 70% of the last 1m00s of its work",
        "loader processes at full CPU: 4 of 4",
    ]
    assert (verdict["gpu-starved"].severity, verdict["gpu-starved"].gpu.index) == ("info", 0)
    assert "num_workers" in say(verdict["gpu-starved"].advice)
    training.goes_on(30, 97, RESTING)
    assert Verdict(training.last).passes("gpu-starved")


def test_a_slow_disk_and_a_host_with_no_free_cpu_each_get_their_own_advice():
    training = Training()
    training.goes_on(40, 20, ON_DISK)
    verdict = Verdict(training.last)
    assert "processes that wait for the disk: 3" in verdict.evidence("gpu-starved")
    assert "local SSD" in say(verdict["gpu-starved"].advice)
    training.changes = {"machine": replace(host().machine, cpu_pct=99.0)}
    training.goes_on(60, 20, FLAT_OUT)
    verdict = Verdict(training.last)
    assert "the host's CPUs are 99% busy" in verdict.evidence("gpu-starved")
    assert "no free CPU" in say(verdict["gpu-starved"].advice)


def test_a_job_that_logs_once_a_minute_is_reported_too():
    assert Training(60).goes_on(250, 30, FLAT_OUT)


@pytest.mark.parametrize("loaders", [FLAT_OUT, ON_DISK], ids=["validation", "checkpoint"])
def test_a_pause_in_the_steps_raises_nothing(loaders):
    training = Training()
    for pause_s in (120, *[4, 8, 5] * 6):
        assert not training.goes_on(pause_s, 5, loaders, steps=False)
        assert not training.goes_on(5, 95, FLAT_OUT)


@pytest.mark.parametrize(("load", "loaders"), [(95, FLAT_OUT), (30, RESTING), (0, None)])
def test_a_busy_gpu_or_loaders_with_time_to_spare_raise_nothing(load, loaders):
    assert not Training().goes_on(70, load, loaders)


def test_a_gpu_with_a_neighbour_says_nothing_about_either_job():
    training = Training()
    training.others = [job(7, user="other", loaders=FLAT_OUT)]
    assert not training.goes_on(70, 30, FLAT_OUT)


def test_without_steps_it_must_outlast_a_validation_and_the_gpu_must_be_in_use():
    training = Training(is_readable=False)
    assert not training.goes_on(330, 0, FLAT_OUT)  # it prepares its data
    training = Training(is_readable=False)
    assert not training.goes_on(200, 95, RESTING)
    assert not training.goes_on(150, 20, FLAT_OUT)
    assert training.goes_on(60, 20, FLAT_OUT)
