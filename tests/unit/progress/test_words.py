"""A run's progress in words."""

import time
from dataclasses import replace

import pytest
from rich.cells import cell_len

from gputui.jobs.inspector import NoOutputReason
from gputui.model.gpu import Process
from gputui.model.progress import NoProgressReason, RunProgress
from gputui.model.run import Run
from gputui.present.progress import details, summary, why_unknown

NOW = time.mktime((2027, 1, 14, 1, 0, 0, 0, 0, -1))
TRAINING = RunProgress(812, 5005, 12, 50, 1.9, 7800, "run")
NO_EPOCHS = {"epoch": None, "total_epochs": None}


def run(**changes):
    return Run(Process(1), progress=replace(TRAINING, **changes))


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({}, "ep 12/50 · 1.9 it/s · ends 03:10"),
        ({"steps_per_s": 0.05}, "ep 12/50 · 20 s/it · ends 03:10"),
        ({"left_s": 7800 + 86_400}, "ep 12/50 · 1.9 it/s · ends 03:10 +1d"),
        ({"left_s": 30 * 86_400}, "ep 12/50 · 1.9 it/s · ends 2027-02-13"),
        ({"left_s": 10**15}, "ep 12/50 · 1.9 it/s"),
        ({"ends_at": NOW + 60}, "ep 12/50 · 1.9 it/s · ends 01:01"),
        ({"ends_at": NOW - 600}, "ep 12/50 · 1.9 it/s · ends 01:00"),
        (
            {"total_epochs": None, "left_is_for": "epoch"},
            "ep 12 · step 812/5005 · 1.9 it/s · ep ends 03:10",
        ),
        (NO_EPOCHS, "step 812/5005 · 1.9 it/s · ends 03:10"),
        ({"steps_per_s": None, "left_s": None}, "ep 12/50 · step 812/5005"),
        ({"step": None, "steps_per_s": None, "epoch_s": 1380}, "ep 12/50 · 23 min/ep · ends 03:10"),
    ],
)
def test_the_summary_gives_position_rate_and_end(changes, text):
    assert summary(run(**changes), NOW) == text


def test_a_narrow_cell_loses_whole_parts():
    shown = [summary(run(**NO_EPOCHS), NOW, width) for width in (32, 21, 10, 4, 2)]
    assert shown[:2] == ["812/5005 · 1.9 it/s · ends 03:10", "812/5005 · ends 03:10"]
    assert shown[2:] == ["812/5005", "16%", ""]
    assert all(cell_len(summary(run(), NOW, width)) <= width for width in range(40))


def test_the_details_keep_the_step():
    assert details(run(), NOW) == "ep 12/50 · step 812/5005 · 1.9 it/s · ends 03:10"


def test_each_reason_has_a_sentence_of_its_own():
    not_of_my_live_runs = {"other-user", "ended", "unreachable", "overwritten", "reused"}
    of_outputs = set(NoOutputReason) - not_of_my_live_runs
    reasons = [*NoProgressReason, *of_outputs]
    assert len({why_unknown(reason) for reason in reasons}) == len(reasons)
    assert summary(Run(Process(1), no_progress_reason="pipe"), NOW) == "prints to a pipe"
