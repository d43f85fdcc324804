"""The Plan that ends one of the user's jobs, and starts another in its place."""

from functools import partial

import pytest

from gputui.actions.launch import planner, replacing, survey
from gputui.actions.launch.request import LaunchRequest
from gputui.doctor.engine import Diagnosis
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.launch import Launch
from gputui.present import plans
from tests.unit.actions.planning import context
from tests.unit.doctor.samples import GIB, gpu, host, job

OLD = job(7, 20 * GIB, "me")


def plan(sample, **options):
    request = LaunchRequest(("train",), gpus=("0",), **options)
    site, diagnosis = survey.Site("/home/me", "/w"), Diagnosis(sample, (), (), ())
    launch = partial(planner.plan, site=site, diagnose=lambda: diagnosis)
    return replacing.plan(context(sample), request, OLD, launch)


def test_the_old_job_is_signalled_only_once_mps_runs():
    lines = [step.command.shell_line() for step in plan(host(gpu(OLD)), mps=True).steps]
    marks = "mps-control -d", "gputui-signal", "gputui-await", "GPUTUI_COMMAND=train"
    order = [next(at for at, line in enumerate(lines) if mark in line) for mark in marks]
    assert order == sorted(order)
    assert order[1] == len(lines) - 3


def test_an_exclusive_gpu_that_the_old_job_holds_can_take_the_new_one():
    sample = host(gpu(OLD, compute_mode="exclusive-process"))
    planned = plan(sample)
    planned.precondition(sample)
    assert planned.ends == (OLD,)


def test_nothing_runs_if_the_old_job_has_ended_since_the_plan_was_shown():
    with pytest.raises(GputuiError) as refusal:
        plan(host(gpu(OLD))).precondition(host(gpu()))
    assert refusal.value.code is ErrorCode.JOB_ENDED


def test_the_launch_that_replaces_a_waiting_one_waits_for_the_same_job():
    sample = host(gpu(job(5)), launches=(Launch(OLD, ("GPU-0",), after_pid=5),))
    planned = plan(sample)
    planned.precondition(sample)
    assert planned.ends == (OLD,)
    assert [process.pid for process in planner.spec_of(planned).awaited] == [5]
    assert "is waiting for GPU 0" in plans.words(planned).success
