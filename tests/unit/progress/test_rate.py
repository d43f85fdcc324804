"""A run's rate and time left."""

import random
from itertools import pairwise

import pytest
from pytest import approx

from gputui.model.run_output import LoggedStep, RunOutput
from gputui.present.progress import rate as shown_rate
from tests.unit.progress.scripts import play
from tests.unit.progress.watching import CLIENT_AHEAD_S, START, Log, Pane, Watch, bar, bars


def printed(template, length, every=1, first_epoch=1):
    """What a loop prints after each of its steps."""
    for count in range(1, 10**6):
        epoch, step = divmod(count - 1, length)
        values = {"e": epoch + first_epoch, "s": step + 1, "g": count}
        yield template.format(**values) + "\n" if (step + 1) % every == 0 else ""


def drawn(label, length, step_s):
    for epoch in range(1, 10**6):
        texts = bars(length, label.format(e=epoch), step_s)
        yield from ["\n" + texts[0] + texts[1], *texts[2:]]


def run_for(watch, texts, step_s, seconds):
    watch.play((next(texts) for _step in range(round(seconds / step_s))), step_s)
    return watch.progress


LOOPS = {
    "a bar for each epoch": lambda step_s: drawn("Epoch {e}/900", 30, step_s),
    "a bare bar for each epoch": lambda step_s: drawn("", 30, step_s),
    "lines": lambda _s: printed("epoch {e}/900 step {s}/30 loss 0.3", 30),
    "lines with no epoch": lambda _s: printed("step {s}/30 loss 0.3", 30),
    "lines with no total": lambda _s: printed("epoch {e} step {s} loss 0.3", 30),
    "global steps": lambda _s: printed("epoch {e}/900 step {g}/27000 loss 0.3", 30),
    "every tenth step": lambda _s: printed("Epoch [{e}/900] Step [{s}/35] 512.0/s", 35, every=10),
    "two lines a step": lambda _s: printed("step {g} loss 0.3\nlr 0.1", 30),
}


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize("step_s", [0.23, 0.69])
@pytest.mark.parametrize("loop", LOOPS)
def test_the_rate_is_right_after_30_s(loop, step_s, make_output):
    progress = run_for(Watch(make_output()), LOOPS[loop](step_s), step_s, 30)
    assert progress.steps_per_s == approx(1 / step_s, rel=0.08)


@pytest.mark.parametrize("loop", LOOPS)
def test_the_steps_seen_and_their_times_are_exact(loop):
    watch = Watch()
    run_for(watch, LOOPS[loop](0.23), 0.23, 40)
    known = [run.progress for run in watch.history if run.progress and run.progress.stepped_at]
    pairs = [(a, b) for a, b in pairwise(known) if a.counted_since == b.counted_since]
    assert len(pairs) > 25
    for a, b in pairs:
        assert b.stepped_at - a.stepped_at == approx((b.steps_seen - a.steps_seen) * 0.23, abs=1e-3)


def test_steps_that_cannot_be_counted_begin_a_new_count():
    watch = Watch()
    before = run_for(watch, printed("epoch {e} step {s} loss 0.3", 35, every=10), 0.1, 3)
    watch.play(["epoch 2 step 10 loss 0.3\n"], 1.5)
    assert watch.progress.counted_since > before.counted_since


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize(("old_s", "new_s"), [(0.23, 0.69), (0.69, 0.45), (0.1, 3), (3, 0.1)])
def test_a_change_of_pace_is_followed_within_30_s(old_s, new_s, make_output):
    watch, loop = Watch(make_output()), LOOPS["lines"](0)
    run_for(watch, loop, old_s, 60)
    assert run_for(watch, loop, new_s, 30).steps_per_s == approx(1 / new_s, rel=0.06)


@pytest.mark.parametrize("step_s", [2.3, 4.1, 7.3, 11])
@pytest.mark.parametrize("loop", ["lines", "a bar for each epoch"])
def test_slow_steps_in_a_pane_have_their_rate_after_30_s(loop, step_s):
    progress = run_for(Watch(Pane()), LOOPS[loop](step_s), step_s, 30)
    assert progress.steps_per_s == approx(1 / step_s, rel=0.08)


def test_a_bar_that_is_erased_between_two_looks_gives_no_wrong_rate():
    watch = Watch(Pane())
    watch.play(bars(30, first=1) * 12, 0.1)
    rates = {run.progress.steps_per_s for run in watch.history if run.progress}
    assert all(rate == approx(10, rel=0.1) for rate in rates - {None})


def test_a_slow_job_has_its_rate_at_the_first_step_that_is_watched():
    watch = Watch(age_s=900)
    watch.write("step 40/900 loss 0.3\n")
    watch.play(["step 41/900 loss 0.3\n"], 20)
    assert watch.progress.steps_per_s == approx(0.05)
    watch.wait(50)
    assert watch.progress.steps_per_s == approx(0.05)


@pytest.mark.parametrize("loop", ["lines", "global steps"])
def test_a_buffered_log_has_a_rate_between_its_flushes(loop):
    watch, texts = Watch(Log(buffer_bytes=8192)), LOOPS[loop](0)
    run_for(watch, texts, 0.2, 300)
    rates = [run.progress.steps_per_s for run in watch.history[140:]]
    assert rates == approx([5] * len(rates), rel=0.02)


def test_a_flood_of_steps_has_its_rate():
    watch = Watch()
    for tenth in range(100):
        steps = range(100 * tenth + 1, 100 * tenth + 101)
        watch.play(["".join(f"step {step}/900000 loss 0.3\n" for step in steps)], 0.1)
    assert watch.progress.steps_per_s == approx(1000, rel=0.01)


def test_rounded_counts_give_a_rate():
    watch = Watch()
    counts = (f"{step / 1000:.1f}k" for step in range(20_000, 21_200, 4))
    watch.play((f"\r 20%|██  | {n}/100k [00:00<?, ?it/s]" for n in counts), 0.1)
    assert watch.progress.steps_per_s == approx(40, rel=0.05)


def test_a_validation_does_not_lower_the_rate_but_adds_to_the_time_left():
    watch = Watch()
    for epoch in (1, 2):
        watch.play([*bars(100, f"Epoch {epoch}/12"), "\n", *bars(80, "Validation"), "\n"], 0.1)
    watch.play(bars(100, "Epoch 3/12", last=50), 0.1)
    assert watch.progress.steps_per_s == approx(10, rel=0.03)
    assert watch.progress.left_s == approx(5 + 9 * 18.4, rel=0.05)


def test_a_checkpoint_does_not_lower_the_rate():
    watch, loop = Watch(), printed("step {g} loss 0.3", 30)
    run_for(watch, loop, 0.1, 30)
    watch.wait(12)
    assert run_for(watch, loop, 0.1, 5).steps_per_s == approx(10, rel=0.03)


def test_waits_for_a_slow_loader_are_part_of_the_pace():
    watch, loop = Watch(), printed("step {g} loss 0.3", 30)
    for _burst in range(12):
        watch.wait(4)
        run_for(watch, loop, 0.25, 2)
    assert watch.progress.steps_per_s == approx(8 / 6, rel=0.1)


def test_uneven_steps_give_their_mean():
    watch, rng = Watch(), random.Random(14)
    for step in range(1, 300):
        watch.play([f"step {step} loss 0.3\n"], rng.uniform(0.05, 0.35))
    assert watch.progress.steps_per_s == approx(5, rel=0.1)


def test_a_job_that_has_stopped_keeps_its_place_but_no_rate():
    watch = Watch()
    before = run_for(watch, LOOPS["lines"](0), 0.1, 10)
    watch.wait(25)
    after = watch.progress
    assert (after.step, after.steps_per_s, after.left_s) == (before.step, None, None)


def test_a_run_is_the_same_object_while_nothing_changes():
    watch = Watch()
    watch.play(["step 1/900\n", "step 2/900\n"], 100)
    watch.wait(20)
    assert watch.look() is watch.look()
    assert watch.history[-5].progress is watch.progress


def stamped(step_s, count, digits=0):
    times = (86_390 + step * step_s for step in range(count))  # past midnight
    clocks = (f"{int(t) // 3600 % 24:02}:{int(t) // 60 % 60:02}:{t % 60:06.3f}" for t in times)
    return [f"12/29 {c[: 9 + digits].rstrip('.')} step {n}/9000\n" for n, c in enumerate(clocks, 1)]


@pytest.mark.parametrize(
    ("texts", "rate"),
    [
        (bars(900, "train", step_s=0.11, last=60), 1 / 0.11),
        (bars(900, step_s=20, last=3), 0.05),
        (bars(900, "train", step_s=0.23, last=200), 1 / 0.23),
        ([bar(50, 900, step_s=2)], 0.5),
        (stamped(0.25, 40), 4),
        (stamped(7, 4), 1 / 7),
        (stamped(0.7, 5, digits=3), 1 / 0.7),
        (stamped(0.7, 5), None),
        (["Train: 3 [ 200/5005 (  4%)]  Time: 0.5s, 512.0/s\n"], None),
        (["\rtrain: 50%|█████     | 500/1000 [00:41<01:01,  2.05s/it]"], None),  # it was resumed
    ],
)
def test_the_first_look_has_a_rate_where_the_text_proves_one(texts, rate):
    watch = Watch(age_s=900)
    watch.write("".join(texts))
    assert watch.progress.steps_per_s == (rate and approx(rate, rel=0.05))


def test_tensorboards_records_give_a_rate_at_once():
    records = tuple(LoggedStep(10 * n, START - 40 + 4 * n) for n in range(11) for _tag in "ab")
    progress = Watch(RunOutput("tensorboard", "events", steps=records), age_s=900).progress
    assert (progress.step, progress.steps_per_s, progress.left_s) == (100, approx(2.5), None)


def test_an_old_log_has_no_rate_at_the_first_look():
    watch = Watch(age_s=900)
    watch.write("".join(bars(900, "train", last=60)))
    watch.now += 300
    assert (watch.progress.step, watch.progress.steps_per_s) == (60, None)
    assert not watch.progress.awaits_rate


@pytest.mark.parametrize("make_output", [Log, Pane])
def test_the_model_says_when_a_few_seconds_would_give_a_rate(make_output):
    watch, loop = Watch(make_output()), LOOPS["lines"](0)
    watch.write(next(loop))
    assert watch.progress.awaits_rate
    for _second in range(5):  # a command asks for fresh samples
        progress = run_for(watch, loop, 0.1, 1)
    assert (progress.awaits_rate, progress.steps_per_s) == (False, approx(10, rel=0.1))


def test_a_gap_in_watching_is_no_slow_step():
    watch, loop = Watch(), printed("step {s}/30 loss 0.3", 30)
    before = run_for(watch, loop, 0.1, 10)
    watch.is_looking = False
    watch.play((next(loop) for _step in range(1000)), 0.1)
    watch.is_looking = True
    after = run_for(watch, loop, 0.1, 5)
    assert after.steps_per_s == approx(10, rel=0.02)
    assert after.counted_since > before.counted_since
    assert after.longest_pause_s < 4


@pytest.mark.parametrize(
    ("template", "first_epoch", "left"),
    [
        ("epoch {e}/10 step {s}/200", 1, (170, "run")),
        ("epoch {e}/10 step {s}/200", 0, (170, "run")),
        ("epoch {e}/9 step {s}/200", 0, (170, "run")),
        ("epoch {e}/10 step {g}/2000", 1, (170, "run")),
        ("epoch {e} step {g}/2000", 1, (170, "run")),
        ("step {g}/2000", 1, (170, "run")),
        ("epoch {e} step {s}/200", 1, (10, "epoch")),
        ("step {s}/200", 1, (10, "epoch")),
        ("step {g}", 1, (None, None)),
        ("epoch {e}/10 step {s}", 1, (170, "run")),
        ("epoch {e} step {s}", 1, (10, "epoch")),
        ("epoch: [{e}/2], global_step: {g}, eta: 0:32:33", 1, (1953, "run")),
        ("Epoch(train) [{e}][{s}/200] eta: 1 day, 3:04:05 data_time: 0.1", 1, (97_445, "run")),
        ("eta: 5:10:00  iter: {g}  total_loss: 0.9", 1, (18_600, "run")),
        ("Epoch: [{e}] [{s}/200] eta: 0:00:10 time: 0.1 data: 0.1", 1, (10, "epoch")),
    ],
)
def test_the_time_left_says_what_it_is_for(template, first_epoch, left):
    watch = Watch()
    progress = run_for(watch, printed(template, 200, first_epoch=first_epoch), 0.1, 30)
    assert (progress.left_s, progress.left_is_for) == left
    if progress.left_s:
        assert progress.ends_at == approx(watch.now + CLIENT_AHEAD_S + left[0], abs=1)


@pytest.mark.parametrize(("label", "epoch", "step"), [("steps", 1, 900), ("", 3, 9000)])
def test_one_bar_under_the_headings_of_all_epochs_is_the_whole_run(label, epoch, step):
    watch = Watch(age_s=step // 10 + 30)
    watch.write(f"epoch {epoch}/4\n" + "".join(bars(16_000, label, first=step - 99, last=step)))
    assert watch.progress.left_s == approx((16_000 - step) / 10, rel=0.02)


def test_a_bar_that_a_print_has_left_in_a_pane_is_no_new_pass():
    watch = Watch(Pane())
    watch.play([*bars(900, last=50), "\n", *bars(900, first=51, last=200)], 0.1)
    assert (watch.progress.left_s, watch.progress.left_is_for) == (approx(70, abs=2), None)


def test_the_jump_of_a_resumed_bar_is_no_rate():
    watch = Watch()
    watch.write(bar(0, 900))
    watch.play((f"\r 56%|█ | {n}/900 [00:{4 * n - 2000:02}<?, ?it/s]" for n in range(501, 505)), 4)
    rates = {run.progress.steps_per_s for run in watch.history}
    assert rates == {None, 0.25}


@pytest.mark.parametrize(
    ("template", "step", "left_s"),
    [
        ("epoch 3/10 step {}/5000\n", 1300, None),
        ("epoch 1/10 step {}/5000\n", 300, None),
        ("epoch 0/10 step {}/5000\n", 300, None),
        ("epoch 1/10 step {}/5000\n", 600, 4940),
        ("epoch 1/10 batch {}/5000\n", 300, 4970),
        ("epoch 1/1 step {}/5000\n", 300, 470),
    ],
)
def test_a_step_that_may_be_the_runs_or_the_epochs_gives_no_time_left(template, step, left_s):
    watch = Watch()
    watch.play(map(template.format, range(step - 99, step + 1)), 0.1)
    assert (watch.progress.steps_per_s, watch.progress.left_s) == (approx(10), left_s)


@pytest.mark.parametrize(
    ("heading", "results", "to"), [("Epoch {}/10\n", "", 1), ("", "Epoch {}/10 loss 0.3\n", 0)]
)
def test_epoch_0_counts_wherever_it_is_printed(heading, results, to):
    watch = Watch(Log(), Log(is_unbuffered=True))
    watch.write(heading.format(0), to)
    watch.play([*bars(100, first=1), "\n" + results.format(0)], 0.1)
    watch.write(heading.format(1), to)
    watch.play(bars(100, first=1, last=50), 0.1)
    assert watch.progress.left_s == approx(85, abs=2)


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("Train Epoch: 1 [{}/60000 (1%)]\tLoss: 0.3\n", "640 samples/s"),
        ("loss: 2.301  [{:5}/60000]\n", "640 samples/s"),
        ("\rEpoch 1/5:   1%|  | {}/60000 [00:00<?, 640.0img/s]", "640 samples/s"),
        ("Train: 3 [{:5}/60000 (  1%)]  Time: 0.5s, 512.0/s\n", "640 it/s"),
    ],
)
def test_a_count_of_samples_is_not_shown_as_iterations(template, shown):
    watch = Watch()
    watch.play(map(template.format, range(64, 6400, 64)), 0.1)
    assert shown_rate(watch.progress) == shown


@pytest.mark.parametrize(("age_s", "is_for"), [(100, None), (9000, "epoch")])
def test_a_bar_that_names_no_epoch_is_not_taken_for_the_whole_run(age_s, is_for):
    watch = Watch(age_s=age_s)
    watch.write("".join(bars(900, "train", last=300)))
    assert (watch.progress.left_s, watch.progress.left_is_for) == (approx(60, abs=2), is_for)


@pytest.mark.parametrize("outputs", [1, 2])
def test_the_hf_trainers_bar_is_the_whole_run_though_its_log_names_an_epoch(outputs):
    watch = Watch(*(Log(is_unbuffered=True) for _ in range(outputs)), age_s=30)
    watch.write("".join(bars(900, last=290)))
    watch.write("\r{'loss': 0.4, 'learning_rate': 3e-05, 'epoch': 1.29}\n", to=-1)
    watch.write("".join(bars(900, first=290, last=300)))
    progress = watch.progress
    assert (progress.epoch, progress.left_s, progress.left_is_for) == (1, approx(60, abs=2), "run")


@pytest.mark.parametrize(
    ("template", "epochs_left"), [("Epoch {}/10\n", 8), ("Epoch {}/10 loss 0.3\n", 7)]
)
def test_a_run_that_prints_only_epochs_has_their_pace(template, epochs_left):
    watch = Watch()
    watch.play((template.format(epoch) for epoch in (1, 2, 3)), 60)
    progress = watch.progress
    assert (progress.steps_per_s, progress.epoch_s) == (None, approx(60))
    assert (progress.left_s, progress.left_is_for) == (60 * epochs_left, "run")


@pytest.mark.parametrize(("make_output", "steps"), [(Log, 23), (Log, 43), (Pane, 113)])
@pytest.mark.parametrize("label", ["Validation", ""])
def test_short_epochs_with_validations_have_the_rate_of_their_steps(label, make_output, steps):
    watch = Watch(make_output())
    for epoch in range(1, 6):
        watch.play([*bars(steps, f"Epoch {epoch}/12"), "\n", *bars(20, label), "\n"], 0.1)
    assert watch.progress.steps_per_s == approx(10, rel=0.05)


def each_epoch(texts):
    return [text for epoch in (1, 2, 3) for text in texts(epoch)][:-25]


YOLO = "\r\x1b[K  {}/9  3.1G  1.52  88  640: {}% ━━━━── {}/50 10.0it/s {:.1f}s"
KERAS = "\b\b\b\r\x1b[1m{}/50\x1b[0m ━━━━━━━━ 2s 100ms/step - loss: 0.3"


@pytest.mark.parametrize(
    "texts",
    [
        each_epoch(lambda e: ["\n", *(YOLO.format(e, 2 * n, n, n / 10) for n in range(1, 51))]),
        each_epoch(lambda e: [f"\nEpoch {e}/9\n", *map(KERAS.format, range(1, 51))]),
        each_epoch(lambda e: [*bars(50, first=1), f"\nEpoch {e}/9: train 0.31 val 0.42\n"]),
    ],
    ids=["ultralytics", "keras", "results after a bare bar"],
)
def test_the_time_left_of_a_writer_covers_the_epochs_to_come(texts):
    watch = Watch()
    watch.play(texts, 0.1)
    progress = watch.progress
    assert (progress.epoch, progress.left_is_for) == (3, "run")
    assert progress.left_s == approx(32.5, abs=1.5)


def test_a_fraction_of_an_epoch_shows_that_the_steps_are_the_runs():
    watch = Watch(age_s=9000)
    watch.write("{'loss': 0.4, 'epoch': 1.25}\n" + "".join(bars(900, last=300)))
    assert (watch.progress.left_s, watch.progress.left_is_for) == (approx(60, abs=2), "run")


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize("step_s", [12.7, 19.9, 20.4])
@pytest.mark.parametrize("watched_from_s", [0, 30])
def test_a_slow_bar_has_its_rate_after_its_first_step(make_output, step_s, watched_from_s):
    def script(tqdm, work, _print):
        for _ in tqdm(range(900)):
            work(step_s)

    run = play(Watch(make_output()), script, 30, watched_from_s)
    assert run.progress.steps_per_s == approx(1 / step_s, rel=0.06)


@pytest.mark.parametrize(
    ("epoch", "age_s", "left"),
    [(47, 0, (10, "epoch")), (30, 0, (410, "run")), (50, 0, (10, "run")), (47, 930, (70, "run"))],
)
def test_a_resumed_run_may_count_its_epochs_from_0(epoch, age_s, left):
    watch = Watch(age_s=age_s)
    progress = run_for(watch, printed("epoch {e}/50 batch {s}/200", 200, 1, epoch), 0.1, 10)
    assert (progress.left_s, progress.left_is_for) == left


def test_a_run_that_a_neighbour_slows_does_not_seem_resumed():
    watch, loop = Watch(age_s=930), printed("epoch {e}/50 batch {s}/200", 200, 1, 47)
    run_for(watch, loop, 0.1, 10)
    assert run_for(watch, loop, 0.3, 30).left_is_for == "run"
