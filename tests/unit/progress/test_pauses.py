"""Validations are left out of the rate, and are part of the time left. A step takes 0.5 s."""

from dataclasses import replace

import pytest
from pytest import approx

from gputui.present import progress as shown
from tests.unit.progress.scripts import play
from tests.unit.progress.watching import Log, Pane, Watch


def hf_trainer(tqdm, work, print):
    for step in tqdm(range(1, 1001)):
        work(0.5)
        if step % 100 == 0:
            for _step in tqdm(range(40), leave=False):
                work(0.5)
            print("\r" + str({"eval_loss": 0.3, "epoch": step / 300}))


def lightning(tqdm, work, _print):
    steps = tqdm(total=100)
    for epoch in range(10):
        steps.reset()
        steps.set_description(f"Epoch {epoch}/9")
        for _step in range(100):
            work(0.5)
            steps.update()
        for _step in tqdm(range(40), "Validation", leave=False):
            work(0.5)


def mmengine(_tqdm, work, print):
    for done in range(10, 1001, 10):
        work(5)
        epoch, step = divmod(done - 1, 100)
        eta = "0:{:02}:{:02}".format(*divmod((1000 - done) // 2, 60))
        print(f"Epoch(train) [{epoch + 1}][{step + 1}/100] eta: {eta} data_time: 0.1 loss: 0.3")
        if step == 99:
            work(20)
            print(f"Epoch(val) [{epoch + 1}][40/40] accuracy: 0.9")


def lines(every, pause_s, template="step {g}/1000 loss 0.{g}"):
    def script(_tqdm, work, print):
        for done in range(1, 1001):
            work(0.5)
            print(template.format(g=done, e=(done - 1) // every + 1, s=(done - 1) % every + 1))
            if done % every == 0:
                work(pause_s)
                print(f"val acc 0.{done}")

    return script


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize("script", [hf_trainer, lightning, mmengine, lines(100, 20)])
def test_the_time_left_has_the_validations_to_come(script, make_output):
    progress = play(Watch(make_output()), script, 170).progress
    assert (progress.steps_per_s, progress.is_overall) == (approx(2, rel=0.05), False)
    assert (progress.left_s, progress.left_is_for) == (approx(700 - 170, rel=0.07), "run")


@pytest.mark.parametrize("template", ["step {g}/1000 loss 0.{g}", "epoch {e}/100 batch {s}/10"])
def test_a_rate_that_includes_frequent_validations_says_so(template):
    in_a_file = play(Watch(Log()), lines(10, 4, template), 100).progress
    assert shown.rate(in_a_file) == "2.0 it/s"
    watch = Watch(Pane())
    progress = play(watch, lines(10, 4, template), 100).progress
    assert shown.rate(progress).endswith(" it/s overall")
    assert (progress.steps_per_s, progress.left_s) == approx((10 / 9, 800), rel=0.07)
    known = [run.progress for run in watch.history if run.progress and run.progress.steps_per_s]
    assert all(each.is_overall or each.steps_per_s == approx(2, rel=0.1) for each in known)


def test_one_long_stall_is_not_expected_again():
    def script(_tqdm, work, print):
        for step in range(1, 1001):
            work(300 if step == 50 else 0.5)
            print(f"step {step}/1000 loss 0.3")

    assert play(Watch(), script, 349.6).progress.left_s == approx(450, rel=0.03)


@pytest.mark.parametrize(
    ("heading", "seconds", "is_for"),
    [
        ("Fold {}/3", 20, "epoch"),
        ("Fold {}/3", 80, "run"),
        ("", 20, "run"),
        ("", 50, "epoch"),
    ],
)
def test_the_last_epoch_of_a_fold_is_not_the_end_of_the_run(heading, seconds, is_for):
    def script(tqdm, work, print):
        for fold in range(1, 4):
            print(heading.format(fold))
            for epoch in range(1, 4):
                for _step in tqdm(range(20), f"Epoch {epoch}/3"):
                    work(0.5)

    assert play(Watch(), script, seconds - 4).progress.left_is_for == is_for


@pytest.mark.parametrize("watched_from_s", [0, 40])
def test_one_bar_for_all_epochs_is_not_taken_for_that_of_one(watched_from_s):
    def script(tqdm, work, _print):
        steps = tqdm(total=1200)
        for step in range(1200):
            steps.set_description(f"Epoch {step // 60 + 1}/20", refresh=False)
            work(0.5)
            steps.update()

    watch = Watch()
    assert play(watch, script, 70, watched_from_s).progress.left_is_for == "run"
    assert max(run.progress.left_s or 0 for run in watch.history if run.progress) <= 600


@pytest.mark.parametrize(("command", "words"), [("t.py", "ends"), ("t.py --epochs 9", "100% at")])
def test_steps_are_not_the_whole_run_if_its_command_has_epochs(command, words):
    def with_command(sample):
        (run,) = sample.runs
        return replace(sample, runs=(replace(run, process=replace(run.process, command=command)),))

    watch = Watch()
    watch.annotated = with_command
    assert shown.end(play(watch, lines(100, 0), 20).progress, watch.now).startswith(words)
