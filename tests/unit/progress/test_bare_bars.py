"""A validation's bar with no label does not pass for the run's. The bars are real tqdm's."""

import pytest
from pytest import approx

from tests.unit.progress.scripts import play
from tests.unit.progress.watching import Log, Pane, Watch, place

UNKNOWN = "unlabelled-bar"


def appended_log():
    return Log(may_hold_earlier_text=True)


def epochs(train=(100, 0.3), val=(40, 0.3), label=None, leave=True, heading=False, loss=False):
    def script(tqdm, work, print):
        for epoch in range(1, 99):
            if heading:
                print(f"Epoch {epoch}/100")
            for _ in (bar := tqdm(range(train[0]), desc=label, leave=leave)):
                work(train[1])
                if loss:
                    bar.set_postfix(loss=0.3, refresh=False)
            for _ in tqdm(range(val[0]), leave=leave):
                work(val[1])

    return script


def totals(watch):
    return {run.progress.total_steps for run in watch.history if run.progress} - {None}


@pytest.mark.parametrize("label", [None, "train"])
@pytest.mark.parametrize("heading", [False, True])
def test_a_first_look_at_a_pane_during_a_validation_waits_for_the_training(label, heading):
    watch = Watch(Pane())
    run = play(watch, epochs(label=label, leave=False, heading=heading), 100, watched_from_s=33)
    assert place(watch.history[0]) == ((None, None, 1, 100) if heading else UNKNOWN)
    assert (totals(watch), run.progress.total_steps) == ({100}, 100)


def test_a_long_validation_in_an_appended_log_is_not_the_runs():
    script = epochs(train=(100, 2), val=(1000, 0.11), label="train")
    assert place(play(Watch(appended_log()), script, 300, watched_from_s=300)) == UNKNOWN


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize("val", [(200, 0.3), (20, 4)])
@pytest.mark.parametrize("sign", [{}, {"heading": True}, {"loss": True}, {"label": "train"}])
def test_a_validation_that_outlasts_the_training_is_never_the_runs(make_output, val, sign):
    watch = Watch(make_output())
    run = play(watch, epochs(train=(30, 0.4), val=val, **sign), 150)
    assert totals(watch) == {30}
    assert run.no_progress_reason == (None if sign else UNKNOWN)


@pytest.mark.parametrize("make_output", [Log, appended_log, Pane])
@pytest.mark.parametrize(("steps", "seconds"), [(100, 100), (90_000, 15)])
def test_a_bar_that_takes_most_of_the_runs_time_is_the_runs(make_output, steps, seconds):
    watch = Watch(make_output(), age_s=20)
    run = play(watch, epochs(train=(steps, 0.3)), seconds, watched_from_s=seconds)
    assert run.progress.total_steps == steps


def test_a_bar_that_is_erased_is_the_runs_once_it_has_begun_again():
    watch = Watch(Pane(), age_s=5000)
    assert play(watch, epochs(val=(0, 0), leave=False), 45).progress.total_steps == 100
    assert place(watch.history[5]) == UNKNOWN


@pytest.mark.parametrize(("start_s", "download_s"), [(25, 1), (0, 50)])
def test_the_only_bar_in_a_pane_is_the_runs_after_an_ordinary_start(start_s, download_s):
    def script(tqdm, work, print):
        for _ in tqdm(range(download_s), "model.bin", unit="B", unit_scale=True):
            work(1)
        epochs(train=(700, 0.2))(tqdm, work, print)

    run = play(Watch(Pane(), age_s=start_s), script, download_s + 10, download_s + 10)
    assert place(run) == (approx(50, abs=1), 700, None, None)


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize(("steps", "watched_from_s"), [(100, 0), (100, 210), (400, 1100)])
def test_the_validation_of_a_silent_training_is_never_the_runs(make_output, steps, watched_from_s):
    def script(tqdm, work, _print):
        while True:
            work(200 if steps == 100 else 450)
            for _ in tqdm(range(steps)):
                work(0.3)

    watch = Watch(make_output())
    assert place(play(watch, script, watched_from_s + 250, watched_from_s)) == UNKNOWN
    assert totals(watch) == set()


def with_one_label(label, val_steps, leave):
    def script(tqdm, work, _print):
        for epoch in range(1, 31):
            for steps, step_s in (150, 0.6), (val_steps, 20 / val_steps):
                for _ in tqdm(range(steps), desc=label.format(epoch), leave=leave):
                    work(step_s)

    return script


@pytest.mark.parametrize(("make_output", "leave"), [(Log, True), (Pane, True), (Pane, False)])
@pytest.mark.parametrize("watched_from_s", [0, 95])
@pytest.mark.parametrize(("label", "val_steps"), [("Epoch {}/30", 200), ("Iteration", 50)])
def test_a_validation_with_the_trainings_label_is_not_the_runs(
    label, val_steps, watched_from_s, make_output, leave
):
    watch = Watch(make_output())
    run = play(watch, with_one_label(label, val_steps, leave), 240, watched_from_s)
    assert (totals(watch), run.progress.total_steps) == ({150}, 150)


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize(("heading", "val_step_s"), [(False, 0.15), (True, 0.5)])
def test_two_bars_with_no_total_are_told_apart(make_output, heading, val_step_s):
    def script(tqdm, work, print):
        for epoch in range(1, 31):
            if heading:
                print(f"Epoch {epoch}/30")
            for steps, step_s in (100, 0.5), (round(15 / val_step_s), val_step_s):
                for _ in tqdm(enumerate(range(steps))):
                    work(step_s)

    watch = Watch(make_output())
    assert place(play(watch, script, 2 * 65 - 4))[0] == 100  # in the second validation
    rates = [run.progress.steps_per_s for run in watch.history if run.progress]
    assert [rate for rate in filter(None, rates) if rate != approx(2, rel=0.1)] == []
