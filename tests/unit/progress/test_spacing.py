"""A rate is right or unknown, however far apart the looks at an output are."""

import random

import pytest
from pytest import approx

from gputui.present.progress import details
from gputui.probe.scroll_meter import Capture, ScrollMeter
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


def rates_in(watch):
    return [rate for run in watch.history if (rate := run.progress and run.progress.steps_per_s)]


SAME, CHANGING = "step {s}/100 loss 0.3", "step {s}/100 loss 0.{g}"


@pytest.mark.parametrize("other_bytes", [0, 10])
@pytest.mark.parametrize("template", [SAME, CHANGING, "step {s} loss 0.{g}"])
@pytest.mark.parametrize(("rate", "spacing_s"), [(204, 1), (29, 1), (43, 5)])
def test_a_full_history_never_gives_too_low_a_rate(rate, spacing_s, template, other_bytes):
    watch, texts = Watch(Pane(1900, other_bytes)), printed(template, 100)
    watch.sample_every_s = spacing_s
    if rate == 29:  # it speeds up by as many rows as tmux drops between two looks
        run_for(watch, texts, 0.25, 20)
    run_for(watch, texts, 1 / rate, 75 if rate == 29 else 0)
    watch.history.clear()
    run_for(watch, texts, 1 / rate, 20)
    assert [each for each in rates_in(watch) if each != approx(rate, rel=0.1)] == []


@pytest.mark.parametrize(
    ("template", "other_bytes", "rate"),
    [
        (CHANGING, 10, 4),
        (CHANGING, 10, 15),
        (CHANGING, 10, 160),
        ("step {g}/9000", 10, 15),
        (SAME, 0, 15),
    ],
)
def test_a_full_history_has_a_rate_where_the_rows_can_be_counted(template, other_bytes, rate):
    watch = Watch(Pane(1900, other_bytes))
    progress = run_for(watch, printed(template, 100), 1 / rate, 30)
    assert progress.steps_per_s == approx(rate, rel=0.1)


@pytest.mark.parametrize(("total", "rate", "is_known"), [(100, 14, False), (900, 14, True)])
def test_a_count_that_starts_again_in_place_gives_no_wrong_rate(total, rate, is_known):
    watch = Watch(Pane())
    watch.play((f"\rstep {n % total + 1}/{total} loss 0.{n}" for n in range(40 * rate)), 1 / rate)
    assert [each for each in rates_in(watch) if each != approx(rate, rel=0.1)] == []
    assert rates_in(watch) or not is_known
    assert ("steps may pass unseen" in details(watch.look(), watch.now)) != is_known


@pytest.mark.parametrize("line", ["\rstep {}/3000 loss 0.3", "step {}/30000\n"])
def test_a_long_count_has_a_rate_although_the_job_writes_much_elsewhere(line):
    watch = Watch(Pane(1900, other_bytes=1000))
    watch.play((line.format(n) for n in range(1, 300)), 0.1)
    assert watch.look().progress.steps_per_s == approx(10, rel=0.1)


@pytest.mark.parametrize("rate", [390, 770])
def test_a_long_count_that_is_printed_very_fast_gives_no_wrong_rate(rate):
    watch = Watch(Pane(other_bytes=1000), age_s=600)
    watch.play((f"\rstep {n % 2900 + 1}/2900 loss 0.3" for n in range(20 * rate)), 1 / rate)
    assert [each for each in rates_in(watch) if each != approx(rate, rel=0.1)] == []


@pytest.mark.parametrize(
    ("before", "after", "printed_rows", "screens"),
    [
        (0, 46, 900, 2),
        (1990, 1836, 46, 2),
        (1900, 1946, 46, 2),
        (1900, 1946, 246, None),
        (1900, 1946, 0, None),
        (900, 0, 0, None),
    ],
)
def test_the_size_of_tmuxs_history_shows_how_much_has_scrolled(
    before, after, printed_rows, screens
):
    meter, screen = ScrollMeter(), "step\n" * 23
    meter.update(Capture(screen, f"{before} 2000 24", "", 0), 0)
    scrolled = meter.update(Capture(screen, f"{after} 2000 24", "", 5 * printed_rows), 8)
    assert scrolled == (screens and len(screen) * screens)
