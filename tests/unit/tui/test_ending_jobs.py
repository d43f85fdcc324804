"""Which jobs `x` takes, and what its dialog says of them."""

from dataclasses import replace

from gputui.demo.session import DemoSession
from gputui.jobs.usage import jobs_of
from gputui.model.host import HostState, HostStatus
from gputui.tui.base.selection import Selection
from gputui.tui.flows.end_job import offer_to_end, targets
from gputui.tui.panes.jobs.selected import SelectedJobs
from tests.rig.screen import NOON


def context_and_jobs(host):
    session = DemoSession([host], clock=lambda: NOON)
    sample = session.fleet.hosts[host].source.sample_at(NOON)
    jobs = jobs_of(HostState(host, HostStatus.UP, sample=sample), NOON, {})
    return session.executor.context(host, sample), list(jobs)


def offer_for(context, jobs):
    rows = (Selection(job.host, process=job.process, is_rank=job.is_rank) for job in jobs)
    return offer_to_end([(context, targets(row, context.sample)[0]) for row in rows], ())


def test_a_job_that_is_selected_beside_its_run_is_signalled_once():
    context, jobs = context_and_jobs("lab8")
    run = next(job for job in jobs if job.ranks)
    (plan,) = offer_for(context, [run.ranks[0], run, run.ranks[1]]).plans
    assert [each.pid for each in plan.ends] == [job.process.pid for job in (run, *run.ranks)]
    assert len(offer_for(context, run.ranks).plans) == 2


def test_every_job_is_listed_first_and_every_other_owner_must_be_named():
    context, jobs = context_and_jobs("lab9")
    offer = offer_for(context, jobs)
    overview, refusal, *_commands = offer.paragraphs(folded=True)
    assert [line.text.split()[1] for line in overview.lines] == ["6441", "6442", "7210", "7254"]
    assert overview.lead.endswith("It concerns other users: speech, vision.")
    assert "Some that you selected are left out" in overview.explanation
    assert "pid 5133 is an MPS server" in refusal.explanation
    assert offer.names_to_type == ["speech", "vision"]


def test_a_selected_job_is_listed_or_hidden_or_gone_and_a_new_one_with_its_pid_is_not_it():
    _context, (listed, hidden, gone, *_others) = context_and_jobs("lab7")
    selected = SelectedJobs()
    selected.existing = [listed, hidden, gone]
    selected.toggle(selected.existing)
    heir = gone._replace(process=replace(gone.process, start_ticks=1))
    namesake = listed._replace(host="w5")
    selected.existing = [listed, hidden, heir, namesake]
    assert selected.census([listed, listed, heir, namesake]) == ([listed], 1, 1)
    selected.forget_ended("lab7", [listed.process])
    assert selected.census(selected.existing) == ([hidden], 0, 0)
