"""When a marked job has ended. Its processes are real, on this machine; its Samples are made."""

import asyncio
import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from gputui.jobs import postmortem, watchlist
from gputui.jobs.failure import has_failed
from gputui.jobs.job_exit import ExitEvidence, JobExit, OomVerdict
from gputui.jobs.postmortem import Span
from gputui.jobs.watchlist import CannotWatch
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.model.sample import Driver
from gputui.model.system import KernelEvent, System
from gputui.notify.event import Event
from gputui.present import events
from gputui.probe import procfs
from gputui.probe.files import Files
from gputui.storage.settings.values import EventKind
from tests.rig.gpus import bus_id
from tests.rig.lab import until
from tests.support.fed_fleet import bench, gpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture
def job(tmp_path):
    with (tmp_path / "train.log").open("wb") as log:
        log.write(b"epoch 1\n\r 10%\r 20%\n")
        process = subprocess.Popen(["sleep", "600"], stdout=log, stderr=log)
    ticks = procfs.stat_of(Files(), process.pid).start_ticks
    yield Process(process.pid, "C", "me", "python train.py", start_ticks=ticks)
    process.kill()
    process.wait()


@pytest.fixture
async def lab():
    async with bench(events=(EventKind.JOB_ENDED,)) as lab:
        yield lab


async def marked(lab, job, **changes):
    await lab.run(1, gpu(0, job), gpu(1, job), **changes)
    lab.notifier.watchlist.add("lab9", job)
    (mark,) = lab.notifier.watchlist
    await until(lambda: mark.outputs)
    return mark


async def watched_until(lab, condition, *gpus, **changes):
    for _ in range(3000):
        if condition():
            return
        await lab.run(1, *gpus, **changes)
        await asyncio.sleep(0.01)
    pytest.fail("it never happened")


async def ending_with(lab, *gpus, **changes):
    await watched_until(lab, lambda: lab.told, *gpus, **changes)
    ((ending,),) = (event.jobs for event in lab.told)
    return ending


async def test_a_job_ends_with_its_process_and_not_with_its_card_its_driver_or_its_link(lab, job):
    mark = await marked(lab, job)
    hung = Driver("nvml", error=GputuiError(ErrorCode.DRIVER_HUNG, seconds=10))
    for gpus, changes in (([gpu(0)], {}), ([gpu(0, job)], {"driver": hung})):
        await lab.outage(600)
        back_at = lab.now
        await watched_until(lab, lambda at=back_at: mark.seen_at > at + 20, *gpus, **changes)
        assert (mark.exit, mark.is_listed) == (None, False)
    assert [event.kind for event in lab.told] == ["host-down", "host-back"] * 2
    lab.told.clear()
    os.kill(job.pid, 9)  # it stays as a zombie
    ending = await ending_with(lab, gpu(0, job), driver=hung)
    assert (ending.evidence, ending.gpu_indices, ending.xids) == (ExitEvidence.EXITED, (0, 1), None)
    assert ending.logs[0].lines == ("epoch 1", " 20%")
    await lab.run(30, gpu(0))
    assert len(lab.told) == 1


async def test_a_later_process_with_its_pid_does_not_keep_it_alive(lab, job):
    earlier = replace(job, start_ticks=job.start_ticks - 1)
    await lab.run(1, gpu(0, earlier))
    lab.notifier.watchlist.add("lab9", earlier)
    ending = await ending_with(lab, gpu(0, job))
    assert (ending.evidence, ending.logs[0].output.why_unreadable) == (ExitEvidence.EXITED, "ended")


async def test_a_reboot_ends_it_though_its_pid_and_start_time_recur(lab, job):
    mark = await marked(lab, job)
    mark.boot_id = "the last reboot"  # this machine's own cannot be changed
    old, late = (
        KernelEvent(bus_id(0), "xid", n, 1, at, at, "") for n, at in ((13, 5), (79, time.time()))
    )
    system = System("this", earlier_boot=(old, late))
    ending = await ending_with(lab, gpu(0, job), system=system)
    assert (ending.evidence, ending.xids, ending.oom.verdict) == (
        ExitEvidence.REBOOTED,
        (late,),
        OomVerdict.UNKNOWN,
    )


async def test_the_next_runs_lines_are_not_shown_as_its_own(lab, job, tmp_path):
    await marked(lab, job)
    os.kill(job.pid, 9)
    (tmp_path / "train.log").write_text("epoch 1\nof the next run, and longer by now\n")
    (log,) = (await ending_with(lab, gpu(0))).logs
    assert (log.output.why_unreadable, log.lines) == ("overwritten", ("epoch 1", " 20%"))
    assert "has been overwritten since. These are the last lines" in events.text(lab.told[0])


async def test_a_launch_has_its_exit_status_and_that_says_whether_it_failed(lab, job, tmp_path):
    await marked(lab, job, launches=(Launch(job, folder=str(tmp_path)),))
    for name, text in (("info", "version=1\n"), ("status", "3\n"), ("log", "bye\n")):
        (tmp_path / name).write_text(text)
    os.kill(job.pid, 9)
    ending = await ending_with(lab, gpu(0))
    assert (ending.exit_status, has_failed(ending), ending.logs[0].lines) == (3, True, ("bye",))


async def test_a_marked_launcher_has_the_gpus_and_the_xids_of_its_ranks(lab, job):
    rank = Process(4_190_000, "C", start_ticks=job.start_ticks)
    await lab.run(1, gpu(0), gpu(1, rank), runs=(Run(job, (rank,)),))
    lab.notifier.watchlist.add("lab9", job)
    os.kill(job.pid, 9)
    stamp = f"{job.start_ticks / 100:.2f}"
    xid = KernelEvent(bus_id(1), "xid", 31, 1, 0, 0, f"pid={rank.pid}, name=x", stamp)
    ending = await ending_with(lab, gpu(0), gpu(1, xids=(xid,)))
    assert (ending.gpu_indices, ending.xids, has_failed(ending)) == ((1,), (xid,), True)


async def test_a_hidden_job_is_only_said_to_have_left_the_gpu(lab):
    mark = await marked(lab, Process(4_190_000, "C"))
    asked_by = lab.now + 40
    await watched_until(lab, lambda: mark.ask_at > asked_by, gpu(0, processes=None))
    assert mark.exit is None
    assert (await ending_with(lab, gpu(0))).evidence is ExitEvidence.LEFT_THE_GPU
    assert "has left the GPU; its process is hidden" in events.text(lab.told[0])


async def test_what_cannot_be_marked_is_refused(lab, job, monkeypatch):
    monkeypatch.setattr(watchlist, "MAX_WATCHED", 1)
    await marked(lab, job)
    for process, words in ((Process(None), "no pid"), (Process(5), "At most")):
        with pytest.raises(CannotWatch, match=words):
            lab.notifier.watchlist.add("lab9", process)
    lab.fleet.remove("lab9")
    assert list(lab.notifier.watchlist) == []


JOB = Process(77, start_ticks=1000 * 100)
KILL = "[ {}.5] {}Killed process {} (python) total-vm:9kB"


@pytest.mark.parametrize(
    ("log", "kills", "verdict", "words"),
    [
        ([KILL.format(4000, "Out of memory: ", 77)], None, "killed", "killed it for lack"),
        (
            [KILL.format(4999, "h kernel: Memory cgroup out of memory: ", 77)],
            1,
            "killed",
            "killed it",
        ),
        ([KILL.format(4999, "", 78)], 1, "nearby", "killed another process"),
        ([KILL.format(500, "", 77), KILL.format(4000, "", 78)], 0, "none", "was not killed"),
        ([KILL.format(4999, "segfault in ", 77)], 0, "none", "was not killed"),
        (None, 2, "possible", "has killed 2 processes"),
        (None, 0, "none", "was not killed"),
        (None, None, "unknown", "could not check"),
    ],
)
def test_no_more_is_said_of_a_lack_of_ram_than_is_known(log, kills, verdict, words):
    report = postmortem.oom_report([JOB], log, Span(5000), kills)
    ending = JobExit("lab9", JOB, (0,), ExitEvidence.EXITED, 0, 0, oom=report)
    assert report.verdict == verdict
    assert words in events.text(Event(EventKind.JOB_ENDED, 0, jobs=(ending,)))


def test_only_the_xids_of_its_cards_at_that_time_or_with_its_pid_are_its_own():
    def xid(number, card, at, pid):
        return KernelEvent(bus_id(card), "xid", number, 1, 0, 0, f"pid={pid}, name=x", f"{at}.00")

    logged = [xid(1, 0, 4990, 5), xid(2, 1, 4990, 777), xid(3, 0, 2000, 5)]
    logged += [xid(4, 1, 2000, 77), xid(5, 0, 100, 77)]
    assert [event.xid for event in postmortem.xids([JOB], {bus_id(0)}, logged, Span(5000))] == [
        1,
        4,
    ]
