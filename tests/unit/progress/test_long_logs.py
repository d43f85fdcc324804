"""The first look at a log that is longer than what the probe sends of it, by the probe's reader."""

import sys
import time

import pytest
from pytest import approx

from gputui.model.run_output import RunOutput
from gputui.monitor.codec import PROBE_FORMAT
from gputui.probe.log_reader import LogReader
from tests.unit.progress.watching import START, Watch, bar, bars, place

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the probe runs only on Linux")

_ = None
LOSS = "\r    \r{'loss': 0.42, 'epoch': 1.25}\n"
VALIDATION = bars(1500, step_s=0.01, last=1200)


@pytest.fixture
def first_look(tmp_path):
    def look(texts):
        path = tmp_path / "log"
        path.write_text("".join(texts), encoding="utf-8")
        location = {"key": "k", "kind": "stream", "open": str(path), "target": None, "run": "a"}
        location |= {"pids": [], "appends": False, "max_bytes": 24_000}
        read = LogReader()([location | {"started_at": time.time() - 60}])["k"]
        output = PROBE_FORMAT.record(RunOutput).read(read | {"kind": "stream", "written_at": START})
        return Watch(output, age_s=400).look()

    return look


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([*bars(80, "Epoch 1/3"), "\n", *VALIDATION], (80, 80, 1, 3)),
        ([*bars(80, "Epoch 1/3"), "\r     \r", *VALIDATION], (80, 80, 1, 3)),
        (["Epoch 2/3\n", *bars(2000, first=1950), "\n", *VALIDATION], (2000, 2000, 2, 3)),
        (["step 500/9000 loss 0.3\n", *VALIDATION], (500, 9000, _, _)),
        ([*bars(80, step_s=1), LOSS, bar(80, 80, step_s=1), "\n", *VALIDATION], (80, 80, 1, _)),
        ([*bars(80, last=30), *bars(1500, last=900, nested=True)], (30, 80, _, _)),
        ([*bars(80, "Epoch 1/3"), "\n", *bars(1500, "Validation")], (80, 80, 1, 3)),
    ],
)
def test_a_long_validation_does_not_hide_the_runs_step(first_look, texts, expected):
    assert place(first_look(texts)) == expected


@pytest.mark.parametrize(
    ("before", "epoch"),
    [
        ([*bars(50), "\n"], (_, _)),
        ([*bars(50), "\nEpoch 2/3\n"], (2, 3)),
        (["Epoch 1/3\n", *bars(1500), "\nEpoch 2/3\n"], (2, 3)),
        ([*bars(50), "\nEpoch 1/3 loss 0.3\n"], (2, 3)),
        ([*bars(900, step_s=9), "\n", *bars(1500, last=9), LOSS], (1, _)),
    ],
)
def test_a_long_bare_bar_is_the_runs_after_other_bars(first_look, before, epoch):
    run = first_look([*before, *bars(1500, first=9 * (LOSS in before), last=1200)])
    assert (place(run), run.progress.steps_per_s) == ((1200, 1500, *epoch), approx(10, rel=0.05))


@pytest.mark.parametrize("first_epoch", [0, 1])
@pytest.mark.parametrize("heading", ["", "Epoch {}/10\n"])
def test_the_start_of_a_log_shows_whether_epochs_count_from_0(first_look, heading, first_epoch):
    def epoch(number, last):
        label = "" if heading else f"Epoch {number}/10"
        return heading.format(number) + "".join(bars(1500, label, last=last)) + "\n"

    run = first_look([epoch(first_epoch, 1500), epoch(first_epoch + 1, 1000)])
    assert run.progress.left_s == approx(50 + 8 * 150, rel=0.03)
