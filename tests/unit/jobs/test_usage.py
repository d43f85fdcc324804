"""The rows of the Jobs pane: a run of mine is one, and nothing is counted twice."""

from dataclasses import replace

from gputui.jobs.usage import by_user, jobs_of
from gputui.jobs.watchlist import WatchedJob
from gputui.model.host import HostState, HostStatus
from gputui.model.launch import Launch
from tests.rig.gpus import GIB
from tests.support.fed_fleet import gpu, sample
from tests.support.runs import NOON, lab, off_gpu, process, run_of


def rows(of, *marked):
    watched = {job.identity: WatchedJob("w5", job, "", NOON) for job in marked}
    return list(jobs_of(HostState("w5", HostStatus.UP, sample=of), NOON, watched))


def test_a_distributed_run_is_one_row_with_the_sums_of_its_ranks():
    run, alone, loading = found = rows(lab()["w5"])
    assert (run.process.pid, run.gpu_indices) == (200, [0, 1, 2])
    assert [rank.process.pid for rank in run.ranks] == [201, 202, 203]
    # The launcher's own CPU figure already includes its children.
    assert (run.process.memory_bytes, run.process.cpu_pct) == (24 * GIB, 450)
    assert (alone.ranks, loading.process.pid, loading.gpu_indices) == ((), 500, [])
    (mine,) = by_user(found)
    assert (mine.gpus, mine.memory, mine.ram) == (4, (32 * GIB, False), (10 * GIB, False))


def test_one_process_on_two_gpus_counts_once_for_ram():
    wide = process(7, "train.py")
    (run,) = rows(sample(NOON, [gpu(0, wide), gpu(2, wide)], runs=(run_of(wide),)))
    assert (run.gpu_indices, run.process.memory_bytes) == ([0, 2], 16 * GIB)
    assert run.process.ram_bytes == 2 * GIB


def test_a_marked_launcher_or_rank_gets_no_second_row():
    w5 = lab()["w5"]
    run, *others = rows(w5, w5.runs[0].process, w5.gpus[1].jobs[0])
    assert [bool(job.watched) for job in (run, *run.ranks)] == [True, False, True, False]
    assert len(others) == 2


def test_a_launch_has_one_row_from_its_wait_until_it_works():
    waits = Launch(leader := off_gpu(9, "bash run.sh"), ("GPU-00000000",), after_pid=3)
    starts, job = replace(waits, after_pid=None), process(10, "train.py")
    idle_run = replace(run_of(leader), members=())
    stages = [
        sample(NOON, [gpu(0)], launches=(waits,)),
        sample(NOON, [gpu(0)], launches=(starts,), runs=(idle_run,)),
        sample(NOON, [gpu(0, job)], launches=(starts,), runs=(run_of(leader, job),)),
    ]
    seen = [[(row.process.pid, row.launch, row.gpu_index) for row in rows(s)] for s in stages]
    assert seen == [[(9, waits, None)], [(9, starts, None)], [(9, None, 0)]]


def test_another_users_launch_has_a_row_only_until_its_job_is_on_the_gpu():
    launch = Launch(off_gpu(9, None, "wei"), ("GPU-00000000",))
    older, its_own = process(3, "old.py", "wei"), process(10, "new.py", "wei")
    for jobs, pids in (([older], [3, 9]), ([older, its_own], [3, 10])):
        found = rows(sample(NOON, [gpu(0, *jobs)], launches=(launch,)))
        assert [row.process.pid for row in found] == pids
