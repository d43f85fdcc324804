"""The finding `job-stalled`, from a job's output to the event."""

import json
from dataclasses import replace
from itertools import count, islice

import pytest

from gputui.contracts import event_json
from gputui.doctor.rules.no_steps import job_stalled
from gputui.model.gpu import Stall
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.present.messages import say
from gputui.storage.settings.values import EventKind
from tests.support import fed_fleet
from tests.unit.doctor.samples import gpu, job
from tests.unit.progress.watching import Log, Pane, Watch, bars

WORKING, ASLEEP, SPINNING = (100, 97, 280), (0.3, 0, 60), (100, 100, 90)


class Job(Watch):
    """`load` is its CPU, its GPU's utilization and its power."""

    def __init__(self, *outputs):
        super().__init__(*outputs)
        self.load, self.stall, self.written_bytes = WORKING, None, 0
        self.found = []

    def annotated(self, sample):
        cpu_pct, utilization_pct, power_w = self.load
        process = job(7, cpu_pct=cpu_pct, stall=self.stall)
        card = gpu(process, utilization_pct=utilization_pct, power_w=power_w)
        run = replace(sample.runs[0], written_bytes=self.written_bytes)
        return replace(sample, gpus=(card,), runs=(run,))

    def look(self, is_fresh=True):
        run = super().look(is_fresh)
        self.found += job_stalled.run(self.sample)
        return run

    def train(self, first=1, steps=20):
        self.load = WORKING
        self.play((f"step {n}/9000 loss 0.3\n" for n in range(first, first + steps)), 1)
        return self

    def pause(self, seconds, load=ASLEEP):
        self.load = load
        self.wait(seconds)


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize(("load", "words"), [(ASLEEP, "next to no CPU"), (SPINNING, "busy at 90W")])
def test_a_job_that_waits_is_stalled_after_two_minutes_until_it_steps(make_output, load, words):
    run = Job(make_output()).train(steps=40)
    run.pause(115, load)
    assert run.found == []
    run.pause(15, load)
    finding = run.found[-1]
    assert (finding.severity, finding.gpu.index) == ("warning", 0)
    assert "has made no step for 2m" in say(finding.summary)
    assert "its last step was 40" in say(finding.evidence[0])
    assert words in say(finding.evidence[-1])
    run.train(41, 10).found.clear()
    run.pause(10)
    assert run.found == []


def test_a_first_silent_validation_gets_an_hour():
    run = Job().train()
    run.sample_every_s = 10
    run.pause(3550, WORKING)
    assert run.found == []
    run.pause(100, WORKING)
    assert "may still be at work" in say(run.found[-1].advice)


def test_a_pause_that_it_has_come_back_from_may_come_again_and_longer():
    run = Job().train()
    run.pause(100)
    run.train(21).pause(290)
    assert run.found == []
    run.pause(30)
    assert "pause for 1m4" in say(run.found[-1].evidence[1])


@pytest.mark.parametrize(
    "texts",
    [bars(30, "Validation"), bars(30, nested=True), [f"scoring clip {n}\n" for n in range(30)]],
    ids=["named", "nested", "remarks"],
)
def test_a_validation_that_prints_raises_nothing(texts):
    run = Job().train()
    run.load = ASLEEP
    run.play(texts, 8)
    assert run.found == []


def test_a_checkpoint_raises_nothing_while_it_is_written():
    run = Job().train()
    for _minute in range(4):
        run.written_bytes += 10**9
        run.pause(60)
    assert run.found == []
    run.written_bytes += 5000  # a logger's heartbeat
    run.pause(40)
    assert run.found


def test_a_buffered_log_raises_nothing():
    run = Job(Log(buffer_bytes=8192, is_unbuffered=False))
    run.load, run.sample_every_s = ASLEEP, 10
    run.play((f"step {n}/9000 loss 0.3\n" for n in range(2000)), 1)
    assert run.progress.quiet_since is not None
    assert run.found == []


def test_a_buffered_log_that_fills_more_slowly_than_before_raises_nothing():
    run, texts = Job(Log(buffer_bytes=8170)), (f"step {n}/9000 loss 0.3\n" for n in count())
    run.load = ASLEEP
    run.play(islice(texts, 1500), 0.02)
    assert run.progress.quiet_since is not None
    run.play(islice(texts, 100), 2)
    assert run.found == []


@pytest.mark.parametrize(
    ("label", "is_stalled"), [("", False), ("Epoch {}/2", False), ("Epoch {}/3", True)]
)
def test_a_finished_bar_raises_nothing_unless_epochs_are_to_come(label, is_stalled):
    run = Job()
    for epoch in (1, 2):
        run.play([*bars(15, label.format(epoch), 1), "\n"], 1)
    run.pause(130)
    assert bool(run.found) == is_stalled


def test_a_job_whose_steps_were_never_watched_raises_nothing():
    run = Job()
    run.write("".join(bars(900, last=200)))
    run.pause(200)
    assert run.found == []


def test_a_gap_in_watching_does_not_count():
    run = Job().train()
    run.is_looking = False
    run.pause(600)
    run.is_looking = True
    run.pause(110)
    assert run.found == []
    run.pause(20)
    assert run.found


def test_the_time_in_which_the_log_was_unreadable_does_not_count():
    run = Job().train()
    log, run.outputs[0] = run.outputs[0], RunOutput("stream", why_unreadable="hung")
    run.pause(200)
    run.outputs[0] = log
    run.pause(110)
    assert run.found == []


def test_a_stopped_job_is_left_to_its_own_finding():
    run = Job().train()
    run.stall = Stall("stopped")
    run.pause(200)
    assert run.found == []


@pytest.mark.parametrize("wanted", [tuple(EventKind), (EventKind.CRITICAL_FINDING,)])
async def test_a_stall_is_one_event(wanted):
    process = job(7, cpu_pct=0.1)
    run = Run(process, progress=RunProgress(20, quiet_since=0, longest_pause_s=3))
    async with fed_fleet.bench(events=wanted) as lab:
        for seconds in range(100, 300, 5):
            await lab.run(5, fed_fleet.gpu(0, process), step=5, runs=(run,), server_time=seconds)
    events = [json.loads(event_json.render(event, simulated=False)) for event in lab.told]
    found = [(each["kind"], each["title"], each["findings"][0]["id"]) for each in events]
    assert found == [("job-stalled", "1 job has stalled", "job-stalled")] * (len(wanted) > 1)
    assert all("pid 7 (me: train) has made no step" in each["text"] for each in events)
