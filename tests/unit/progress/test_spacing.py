"""A rate is right or unknown, however far apart the looks at an output are."""

import random

import pytest
from pytest import approx

from gputui.probe.pane_reader import ScrollMeter
from tests.unit.progress.test_rate import LOOPS, printed, run_for
from tests.unit.progress.watching import Log, Pane, Watch, bars


def erased(length, step_s):
    zero, first, *later = bars(length, step_s=step_s)
    while True:
        yield from [zero + first, *later]


ALL_LOOPS = LOOPS | {
    "a bar that is erased": lambda step_s: erased(30, step_s),
    "changing losses with no epoch": lambda _s: printed("step {s}/100 loss 0.{g}", 100),
    "one long count": lambda _s: printed("step {g}/900 loss 0.{g}", 30),
}
OUTPUTS = {"log": Log, "pane": Pane, "old pane": lambda: Pane(history_rows=1900)}


def watch_every(spacing_s, output, rng):
    watch = Watch(OUTPUTS[output]())
    watch.outputs[0].read_every_s, watch.sample_every_s = 0, 0.9 * spacing_s
    watch.lateness_s = lambda: rng.uniform(0, 0.1 * spacing_s)
    return watch


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("loop", ALL_LOOPS)
def test_a_rate_is_right_or_unknown_and_is_known_after_30_s_of_looks_8_s_apart(loop, output):
    rng = random.Random(loop + output)
    for spacing_s in (rng.uniform(1, 8), 8, rng.uniform(8, 16), rng.uniform(16, 30)):
        step_s = rng.choice([0.23, rng.uniform(0.15, 0.7)])
        watch, texts = watch_every(spacing_s, output, rng), ALL_LOOPS[loop](step_s)
        right, case = approx(1 / step_s, rel=0.1), (spacing_s, step_s)
        rate = run_for(watch, texts, step_s, 30).steps_per_s
        assert rate == right or spacing_s > 8, case
        run_for(watch, texts, step_s, 3 * spacing_s)
        rates = [run.progress.steps_per_s for run in watch.history if run.progress]
        assert [rate for rate in filter(None, rates) if rate != right] == [], case


@pytest.mark.parametrize(
    ("before", "after", "since_s", "screens"),
    [
        (0, 46, 30, 2),
        (1990, 1836, 5, 2),
        (1900, 1946, 5, 2),
        (1900, 1946, 30, None),
        (900, 0, 5, 0),
    ],
)
def test_the_size_of_tmuxs_history_shows_how_much_has_scrolled(before, after, since_s, screens):
    meter = ScrollMeter()
    meter.update(f"{before} 2000 24", 100, 0)
    assert meter.update(f"{after} 2000 24", 100, since_s) == (screens and 100 * screens)
