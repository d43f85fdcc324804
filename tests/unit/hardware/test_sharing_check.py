"""The hardware check of the verdict on sharing must be able to fail."""

import itertools
import json
from types import SimpleNamespace

import pytest

from tests.hardware import sharing
from tests.hardware.machine import Failed

RIGHT = {"mode": "mps", "alone_steps_per_s": 100.0, "card_throughput": 1.2}


def check(said, monkeypatch):
    """Each call of gputui takes 1 s. A job makes 100 steps in it alone, and 60 beside its twin."""

    def job(pid, steps):
        return SimpleNamespace(pid=pid, steps=itertools.count(0, steps).__next__)

    def gputui(*_arguments):
        jobs = [{"pid": pid, "sharing": said if pid > 1 else None} for pid in (1, 2, 3)]
        return SimpleNamespace(stdout=json.dumps({"jobs": jobs}))

    monkeypatch.setattr(sharing, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    checker = sharing.SharingCheck(SimpleNamespace(gputui=gputui))
    checker.alone(job(1, 100))
    return checker.together([job(2, 60), job(3, 60)], "mps")


def test_a_verdict_that_agrees_with_the_counts_passes(monkeypatch):
    assert check(RIGHT, monkeypatch) == "mps: gputui says 1.20, the jobs' own counts 1.20"


@pytest.mark.parametrize(
    "fault",
    [
        {"mode": "time-sliced"},
        {"card_throughput": 1.0},
        {"card_throughput": None},
        {"alone_steps_per_s": 60.0},
    ],
)
def test_a_wrong_or_missing_verdict_fails(fault, monkeypatch):
    with pytest.raises(Failed, match=r"own counts give 1\.20"):
        check(RIGHT | fault, monkeypatch)
