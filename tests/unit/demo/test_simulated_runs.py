"""The user's runs on the simulated hosts, seen through a DemoSession on a clock of our own."""

import asyncio
import contextlib

import pytest
from pytest import approx

from gputui.actions import requests
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.workflow import ChangeWorkflow
from gputui.demo.session import DemoSession
from gputui.jobs.log_tail import LogTail
from gputui.model.errors import ErrorCode
from tests.unit.session.test_workflow import User

START = 1_800_000_000.0


class Launcher(User):
    error = None

    async def failed(self, plan, error, offer):
        self.error = error


class Demo:
    def __init__(self, host):
        self.host, self.now = host, START
        self.session = DemoSession([host], clock=lambda: self.now)

    async def after(self, seconds):
        """The Sample at that time, once the history has looked into the runs that are gone."""
        self.now += seconds
        sample = await self.session.fleet.fresh_sample(self.host)
        async with asyncio.timeout(30):
            while not self.session.run_history.is_settled(self.host):
                await asyncio.sleep(0.01)
        return sample

    async def launch(self, command, **options):
        """Returns the error, if it fails."""
        request = requests.launch(LaunchRequest((command,), **options))
        await ChangeWorkflow(self.session.executor, user := Launcher(True)).run(
            [self.host], request
        )
        return user.error

    def ended(self):
        return {each.exit.job.command: each.exit for each in self.session.run_history.ended()}


@contextlib.asynccontextmanager
async def watching(host):
    demo = Demo(host)
    async with demo.session.fleet, demo.session.run_history:
        yield demo


def run_of(sample, command):
    return next((run for run in sample.runs if run.process.command == command), None)


@pytest.mark.parametrize(("host", "pid"), [("lab7", 20114), ("lab7", 23051), ("lab8", 51002)])
async def test_the_log_that_is_followed_is_the_one_that_the_progress_comes_from(host, pid):
    async with watching(host) as demo:
        inspector = demo.session.inspect(demo.session.fleet.hosts[host])
        job = await inspector.process(pid)
        tail, steps = LogTail(job, *await inspector.outputs(job)), []
        for seconds in (0, 3, 40):
            run = (await demo.after(seconds)).run_of(job)
            await tail.catch_up(inspector)
            assert tail.text.lines[-2:] == list(run.last_lines[-2:])
            assert f" {run.progress.step}/{run.progress.total_steps} [" in tail.text.lines[-1]
            steps.append(run.progress.step)
        assert steps[0] < steps[1] < steps[2]


async def test_a_launch_claims_its_gpu_while_it_waits_and_starts_when_the_other_has_finished():
    async with watching("lab7") as demo:
        assert not await demo.launch("python first.py", gpus=("4",))
        first = run_of(await demo.after(10), "python first.py")
        assert not await demo.launch("python next.py", after_pid=first.process.pid, mps=True)
        sample = await demo.after(1)
        assert [launch.after_pid for launch in sample.launches] == [None, first.process.pid]
        assert (run_of(sample, "python next.py"), sample.mps) == (None, ())

        sample = await demo.after(300)
        (job,) = sample.gpus[4].jobs
        assert (job.command, job.kind) == ("python next.py", "M+C")
        assert [client.pid for client in sample.my_daemon.known_jobs] == [job.pid]
        finished = demo.ended()["python first.py"]
        assert (finished.exit_status, finished.progress.epoch, finished.progress.step) == (
            0,
            5,
            500,
        )

        assert (await demo.after(301)).my_daemon
        assert not (await demo.after(601)).my_daemon


async def test_a_launch_that_does_not_fit_fails_at_once_and_leaves_nothing():
    async with watching("lab7") as demo:
        error = await demo.launch("python finetune.py", gpus=("1",))
        assert error.code is ErrorCode.LAUNCH_FAILED
        assert "CUDA out of memory" in error.details["last_lines"][-1]
        sample = await demo.after(1)
        assert ([job.pid for job in sample.gpus[1].jobs], sample.launches) == ([23051], ())
        assert not await demo.launch("python finetune.py", gpus=("5",))


async def test_the_history_finds_out_how_last_nights_runs_ended():
    async with watching("lab7") as demo:
        await demo.after(0)
        finished, failed = demo.ended().values()
    assert (finished.exit_status, finished.progress.epoch, finished.progress.step) == (0, 20, 5005)
    assert (failed.exit_status, failed.ended_at) == (1, approx(START - 24_700))
    assert "CUDA out of memory" in failed.logs[0].lines[-1]


async def test_a_host_that_is_added_later_shows_its_slow_findings_at_once():
    async with watching("lab9") as demo:
        demo.session.fleet.add(demo.session.make_host("cellar"))
        await demo.session.fleet.fresh_sample("cellar")
        found = [finding.id for finding in demo.session.doctor.findings("cellar")]
    assert found == ["job-stalled", "gpu-starved"]
