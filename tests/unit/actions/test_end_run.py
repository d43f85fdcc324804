"""What `x` offers on each row, and when the Plan that ends a run is refused."""

from dataclasses import replace

import pytest

from gputui.actions import kill_run
from gputui.model.errors import ErrorCode
from gputui.tui.base.selection import Selection, implied_jobs
from gputui.tui.flows.end_job import targets
from tests.support.fed_fleet import gpu, sample
from tests.support.runs import NOON, lab, process, run_of
from tests.unit.actions.planning import context, error_of

LAB9, W5 = lab().values()
LAUNCHER, RANK = W5.runs[0].process, W5.gpus[1].jobs[0]
WAITING = LAB9.launches[0]


def offered(on, *at, **options):
    found = targets(Selection("lab9", *at, **options), on)
    return [(target.process.pid, target.plan is kill_run.plan) for target in found]


def test_what_the_cursor_is_on_is_offered_first():
    assert offered(W5, 0, LAUNCHER) == [(200, True), (201, False), (202, False), (203, False)]
    assert offered(W5, 1, RANK, is_rank=True) == [(202, False), (200, True)]
    assert offered(W5, 1) == [(200, True), (202, False)]
    assert offered(W5, 3) == [(103, False)]
    assert offered(W5, None, W5.runs[2].process) == [(500, True)]
    assert offered(LAB9, 3) == [(400, True)]


def test_a_rank_that_leads_its_run_stands_for_the_run_except_on_its_own_row():
    first, second = process(1, "train.py"), process(2, "train.py")
    host = sample(NOON, [gpu(0, first), gpu(1, second)], runs=(run_of(first, first, second),))
    assert kill_run.plan_for_pid(context(host), 1).ends == (first, second)
    assert kill_run.plan_for_pid(context(host), 2).ends == (second,)
    assert offered(host, 0, first, is_rank=True) == [(1, False), (1, True)]
    assert kill_run.plan(context(host), first).ends == (first, second)


def test_a_run_that_has_gained_a_rank_since_the_dialog_is_not_signalled():
    plan = kill_run.plan(context(W5), LAUNCHER)
    run, *others = W5.runs
    plan.precondition(replace(W5, runs=(replace(run, members=run.members[1:]), *others)))
    grown = replace(run, members=(*run.members, process(204, "pretrain.py")))
    assert error_of(plan.precondition, replace(W5, runs=(grown,))).code is ErrorCode.STATE_CHANGED
    assert error_of(plan.fallback, context(W5)).code is ErrorCode.STATE_CHANGED  # nor is KILL


def test_a_launch_that_has_started_since_the_dialog_is_not_cancelled():
    plan = kill_run.plan(context(LAB9), WAITING.process)
    assert (plan.action.id, plan.ends) == ("cancel-launch", (WAITING.process,))
    started = replace(LAB9, launches=(replace(WAITING, after_pid=None),))
    assert error_of(plan.precondition, started).code is ErrorCode.STATE_CHANGED


@pytest.mark.parametrize(
    ("gpus", "pids"), [(W5.gpus[3:], [200, 204]), (W5.gpus[2:], [200, 204, 203])]
)
def test_kill_is_offered_for_a_launcher_that_stays_with_the_rank_that_it_restarted(gpus, pids):
    plan, restarted = kill_run.plan(context(W5), LAUNCHER), process(204, "pretrain.py")
    after = replace(W5, gpus=(gpu(0, restarted), *gpus), runs=(run_of(LAUNCHER, restarted),))
    assert error_of(plan.outcome, after).code is ErrorCode.RUN_LIVES_ON
    offer = plan.fallback(context(after))
    assert ([job.pid for job in offer.ends], offer.fallback) == (pids, None)
    assert "KILL" in offer.steps[-1].command.argv


def test_another_users_launch_needs_their_name_and_sudo():
    theirs = replace(WAITING, process=process(400, None, "wei"))
    plan = kill_run.plan(context(replace(LAB9, launches=(theirs,))), theirs.process)
    assert (plan.other_owner, plan.steps[-1].command.sudo) == ("wei", True)


def test_a_gpus_row_stands_for_a_launch_that_is_still_loading_there():
    assert implied_jobs(Selection("lab9", 3), LAB9) == []  # one that waits has no output yet
    loading = replace(LAB9, launches=(replace(WAITING, after_pid=None),))
    assert implied_jobs(Selection("lab9", 3), loading) == [WAITING.process]
