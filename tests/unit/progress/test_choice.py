"""Which of the counts in a run's outputs is the run's."""

import pytest

from gputui.model.run_output import LoggedStep, RunOutput
from tests.unit.progress.watching import START, Log, Pane, Watch, bar, bars, first_look, place

_ = None
HF_LOSS = "\r    \r{'loss': 0.42, 'learning_rate': 4e-05, 'epoch': 0.25}\n"


def lines(template, steps):
    return [template.format(step) + "\n" for step in steps]


def keras(steps, total):
    return [f"\r{step}/{total} ━━━━━━━━ 2s 100ms/step - loss: 0.35" for step in steps]


def epoch(heading):
    return [heading, *bars(60), "\n", *bars(12), "\n"]


# What a job prints, a tenth of a second apart, and where that leaves it.
STORIES = {
    "validation nested in the HF Trainer's bar": (
        [*bars(900, last=30), HF_LOSS, bar(30, 900), *bars(2000, last=90, nested=True)],
        (30, 900, 0, _),
    ),
    "a bare validation after the run's bar": (
        [*bars(80), "\n", *bars(30, last=20)],
        (80, 80, _, _),
    ),
    "a long bare validation after the HF Trainer's bar": (
        [*bars(80, last=30), HF_LOSS, *bars(80, first=30), "\n", *bars(900, last=90)],
        (80, 80, 0, _),
    ),
    "a long bare validation after the HF Trainer's only report": (
        [*bars(80), HF_LOSS, bar(80, 80), "\n", *bars(900, last=90)],
        (80, 80, 0, _),
    ),
    "a bare validation after a named bar": (
        [*bars(40, "Epoch 1/3"), "\n", *bars(400, last=90)],
        (40, 40, 1, 3),
    ),
    "a bare validation as long as the epoch": (
        [*bars(40, "Epoch 1/3"), "\n", *bars(40, last=20)],
        (40, 40, 1, 3),
    ),
    "a bare validation after lines": (
        [*lines("step {} loss 0.3", range(1, 30)), *bars(100, last=60)],
        (29, _, _, _),
    ),
    "bare bars for training and validation": (
        [*epoch("Epoch 1/5\n"), *epoch("Epoch 2/5\n")[:-4]],
        (60, 60, 2, 5),
    ),
    "the run's bare bar after a bare preparation": (
        [*bars(5000, step_s=0.001)[::500], "\n", *bars(900, last=30)],
        (30, 900, _, _),
    ),
    "a named bar after a bare preparation": (
        [*bars(50), "\n", *bars(20, "Epoch 1/3", last=5)],
        (5, 20, 1, 3),
    ),
    "lines after a bare preparation": (
        [*bars(50), "\n", *lines("step {} loss 0.3", range(1, 4))],
        (3, _, _, _),
    ),
    "epochs after a bare preparation": (
        [*bars(50), "\n", *lines("Epoch {}/9 loss 0.3", range(1, 4))],
        (_, _, 3, 9),
    ),
    "a bar that gets its label late": (
        [bar(0, 40), *bars(40, "Epoch 1/3"), "\n", bar(0, 40), *bars(40, "Epoch 2/3", last=9)],
        (9, 40, 2, 3),
    ),
    "a download that gets its label late": (
        [bar(0, 40), *bars(40, "Downloading", last=20)],
        "other-work",
    ),
    "torchvision's download, which names no unit": (
        [bar(32768 * blocks, 170498071) for blocks in range(20)] + [bar(170498071, 170498071)],
        "other-work",
    ),
    "millions of steps, in blocks": (
        [bar(32768 * blocks, 10**8) for blocks in range(20)],
        (622592, 10**8, _, _),
    ),
    "an outer bar of epochs": (
        [bar(2, 10, "Epochs"), *bars(40, last=20, nested=True)],
        (20, 40, 2, 10),
    ),
    "a bare outer bar": (
        [bar(2, 10), *bars(40, "Training", last=20, nested=True)],
        (20, 40, 2, 10),
    ),
    "Keras validates": (
        ["Epoch 2/5\n", *keras(range(1, 41), 40), "\n", *keras(range(1, 9), 13)],
        (40, 40, 2, 5),
    ),
    "Keras saves a checkpoint": (
        [
            "Epoch 2/5\n",
            *keras(range(1, 40), 40),
            "\nEpoch 2: val_loss improved to 0.3\n",
            *keras([40], 40),
        ],
        (40, 40, 2, 5),
    ),
    "results after each epoch": (
        [*bars(40), "\nEpoch 1/5 loss 0.3\n", *bars(40, last=20)],
        (20, 40, 2, 5),
    ),
    "headings that a buffer holds back": (
        ["Epoch 1/5\n", *bars(40), "\n", *bars(40, last=20)],
        (20, 40, _, _),
    ),
    "DeepSpeed's lines between the drawings of a bar": (
        [t for n in range(1, 41) for t in (f"\rstep={n}, lr=[0.1], loss=0.3\n", bar(n, 900))],
        (40, 900, _, _),
    ),
    "a print on the bar's own line": (
        [*bars(40, last=39), "Epoch 1/5 loss 0.3\n", bar(40, 40), "\n", *bars(40, last=20)],
        (20, 40, 2, 5),
    ),
    "nanoGPT's two words": (
        [
            *lines("iter {}: loss 2.4", range(10, 260, 10)),
            "step 250: train loss 1.9, val loss 2.0\n",
            *lines("iter {}: loss 2.4", [260]),
        ],
        (260, _, _, _),
    ),
    "a validation that does not say so": (
        [
            *lines("[3/9][{}/500] loss 0.3", [400, 500]),
            *lines("[3/9][{}/50] loss 0.3", [1, 2, 3, 4]),
        ],
        (500, 500, 3, 9),
    ),
    "a validation in the words of the training": (
        [*lines("step {}/5000 loss 0.3", [490, 500]), *lines("step {}/100 loss 0.3", range(1, 9))],
        (500, 5000, _, _),
    ),
    "the run's step over an epoch's length": (
        lines("epoch 2/9 step {}/300 loss 0.3", range(301, 305)),
        (304, _, 2, 9),
    ),
    "epochs of different lengths": (
        [*lines("epoch 1: {} / 503 loss=0.3", [400, 500]), "epoch 2: 100 / 498 loss=0.3\n"],
        (100, 498, 2, _),
    ),
    "a second phase": (
        [*bars(30, "Pretraining"), "\n", *bars(70, "Fine-tuning", last=9)],
        (9, 70, _, _),
    ),
    "the next fold": (
        [*lines("epoch 5/5 step {}/40", range(30, 41)), *lines("epoch 1/5 step {}/40", [1])],
        (1, 40, 1, 5),
    ),
    "ranks out of step": (
        lines("step {}/900 loss 0.3", [1, 2, 1, 3, 2, 4, 3, 5, 4]),
        (5, 900, _, _),
    ),
    "ranks across an epoch's end": (
        ["epoch 1 step 40/40\n", "epoch 2 step 1/40\n", "epoch 1 step 40/40\n"],
        (1, 40, 2, _),
    ),
    "a rank whose buffer is flushed late": (
        lines("[rank0] step {}/900", range(1, 60)) + lines("[rank1] step {}/900", range(1, 20)),
        (59, 900, _, _),
    ),
    "items that are worked through": (
        lines("[{}/70] cat.png", range(1, 6)),
        (5, 70, _, _),
    ),
}


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize("story", STORIES)
def test_the_runs_count_is_found(story, make_output):
    texts, expected = STORIES[story]
    watch = Watch(make_output())
    watch.play(texts, 0.1)
    assert place(watch.look()) == expected
    assert place(first_look("".join(texts), make_output())) == expected


def test_a_nested_bare_bar_alone_is_not_the_runs():
    assert place(first_look("".join(bars(50, last=20, nested=True)))) == "other-work"


def test_the_position_is_kept_through_a_validation_that_fills_the_log():
    watch = Watch()
    watch.play([*bars(900, last=30), *bars(2000, nested=True)], 0.01)
    assert {place(run) for run in watch.history[1:]} == {(30, 900, _, _)}


def test_the_heading_that_the_probe_has_found_gives_the_epoch():
    log = Log(epoch_line="Epoch 2/5")
    assert place(first_look("".join(keras(range(1, 2000), 5000)), log)) == (1999, 5000, 2, 5)


def test_a_heading_is_found_in_a_flood():
    watch = Watch()
    watch.play(["Epoch 1/5\n", "step 9/70\n"], 1)
    watch.play(["Epoch 2/5\n" + "".join(lines("step {}/70", range(1, 61)))], 1)
    assert place(watch.look()) == (60, 70, 2, 5)


def events(*steps):
    records = tuple(LoggedStep(step, START + at) for step, at in steps)
    return RunOutput("tensorboard", "events", steps=records, written_at=records[-1].at)


@pytest.mark.parametrize(
    ("stdout", "stderr", "expected"),
    [
        ("step 30 loss 0.3\n", bar(5, 50), (30, _, _, _)),
        ("step=30, loss=0.3\n", bar(31, 900), (31, 900, _, _)),
        ("epoch 1/3 step 30/90\n", bar(45, 50), (30, 90, 1, 3)),
        ("Epoch 2/3\n", bar(5, 50), (5, 50, 2, 3)),
        ("Epoch 2/3\n", "", (28, _, 2, 3)),
        ("hello\n", "", (28, _, _, _)),
    ],
)
def test_the_output_that_says_most_is_chosen(stdout, stderr, expected):
    watch = Watch(
        Log(is_unbuffered=True), Log(), events((0, -5), (27, -2), (3, -1), (28, 0)), age_s=9
    )
    watch.write(stdout)
    watch.write(stderr, to=1)
    assert place(watch.look()) == expected


def test_a_named_bar_is_preferred_to_lines_that_may_be_buffered():
    watch = Watch(Log(is_unbuffered=False), Log())
    watch.write("epoch 1/3 step 30/90\n")
    watch.write(bar(80, 90, "Epoch 1/3"), to=1)
    assert watch.progress.step == 80


def test_a_finished_preparation_on_stderr_gives_way_to_tensorboard():
    watch = Watch(Log(), events((0, 0)))
    watch.play(bars(50), 0.1)
    watch.wait(10)
    watch.outputs[1] = events((0, 0), (1, 14), (2, 15))
    assert (watch.progress.step, watch.progress.source) == (2, "tensorboard")


OLD_RUN = "Epoch 9/9\n" + "".join(bars(900, last=700)[-5:]) + "\n"


@pytest.mark.parametrize("make_output", [Log, Pane])
@pytest.mark.parametrize(
    ("between", "age_s"),
    [
        ("loading the data\n", 20),
        ("loading the data\n" * 9, 5000),
        ("Traceback (most recent call last):\nKeyboardInterrupt\n", 5000),
        ("(base) me@lab9:~/code$ ./go.sh\n", 5000),
    ],
)
def test_an_earlier_runs_steps_are_not_this_runs(make_output, between, age_s):
    watch = Watch(make_output(may_hold_earlier_text=True), age_s=age_s)
    watch.write(OLD_RUN + between)
    assert place(watch.look()) == "earlier-run"
    assert not any("700" in line for line in watch.look().last_lines)
    watch.play(bars(50, "train", last=9), 0.1)
    assert place(watch.look()) == (9, 50, _, _)
    both = OLD_RUN + between + "".join(bars(50, "train", last=9))
    assert place(first_look(both, make_output(may_hold_earlier_text=True), age_s)) == (9, 50, _, _)


@pytest.mark.parametrize(
    ("text", "age_s", "expected"),
    [
        ("step 70/90 loss 0.3\n", 20, (70, 90, _, _)),
        ("step 70/90 loss 0.3\nwriting a checkpoint\n", 5000, (70, 90, _, _)),
        ("05:30:16 step 70/90 loss 0.3\n05:30:17 writing a checkpoint\n", 20, (70, 90, _, _)),
        ("02:30:16 step 70/90 loss 0.3\n05:30:17 starting\n", 5000, "earlier-run"),
    ],
)
def test_an_appended_log_is_trusted_as_far_as_it_can_be(text, age_s, expected):
    assert place(first_look(text, Log(may_hold_earlier_text=True), age_s)) == expected


def test_a_file_last_written_before_the_run_began_is_not_its_own():
    watch = Watch(age_s=-60)
    watch.write("step 700/900 loss 0.3\n")
    watch.now += 70
    assert (place(watch.look()), watch.look().last_lines) == ("earlier-run", ())
    watch.write("starting\n")
    assert (place(watch.look()), watch.look().last_lines) == ("earlier-run", ("starting",))
    watch.write("step 1/900 loss 0.3\n")
    assert place(watch.look()) == (1, 900, _, _)


def test_a_log_that_is_emptied_under_the_run_is_read_on():
    watch = Watch()
    watch.play(lines("step {}/900", range(1, 30)), 0.1)
    watch.outputs[0].data = b""
    watch.play(lines("step {}/900", [30]), 1)
    assert (watch.progress.step, watch.look().last_lines) == (30, ("step 30/900",))


def unreadable(why):
    return RunOutput("stream", why_unreadable=why)


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        ([Log()], "silent"),
        ([Log(is_unbuffered=False)], "buffered"),
        ([unreadable("terminal")], "terminal"),
        ([unreadable("discarded"), unreadable("pipe")], "pipe"),
        ([Log(), unreadable("hung")], "hung"),
    ],
)
def test_the_reason_is_given(outputs, reason):
    assert place(Watch(*outputs).look()) == reason


def test_a_hung_disk_shows_no_old_progress_and_loses_none():
    watch = Watch()
    log = watch.outputs[0]
    watch.play([*bars(900, last=30), *bars(50, last=9, nested=True)], 0.1)
    watch.outputs[0] = unreadable("hung")
    assert place(watch.look()) == "hung"
    watch.outputs[0] = log
    assert place(watch.look()) == (30, 900, _, _)


def test_the_last_lines_are_what_a_terminal_would_show():
    run = first_look(
        "\x1b[31mone\x1b[0m\x1b]0;title\x07\n" + "".join(bars(9, last=3)) + "\n\x9b2J\n"
    )
    assert run.last_lines == ("one", bar(3, 9).strip("\r"), "\\x9b2J")
    assert len(first_look("line\n" * 500).last_lines) == 20


@pytest.mark.parametrize(
    "remark",
    [
        "Epoch 00012: reducing learning rate of group 0 to 1.0000e-04.",
        "*** Best metric: 76.2 (epoch 12)",
        "Best so far: epoch 12, acc 0.93",
        "Epoch 12 is the one to beat",
    ],
)
def test_a_remark_on_an_epoch_does_not_hold_the_count_back(remark):
    epochs = [f"Epoch {epoch}/50 loss 0.3\n" for epoch in range(10, 20)]
    text = "".join([*epochs[:3], remark + "\n", *epochs[3:]])
    assert place(first_look(text + (remark + "\n") * ("est" in remark))) == (None, None, 19, 50)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Epoch 30 loss 0.3 (best 0.2 @ epoch 12/50)", (None, None, 30, None)),
        ("Epoch 3/9: 450/500 correct", (None, None, 3, 9)),
        ("Epoch 3/9 warmup step 20/500 loss 0.3", (None, None, 3, 9)),
        ("Round 3/100, Client 2/10, Epoch 1/5, loss 0.3", (3, 100, None, None)),
        ('{"epoch": 3, "split": "train", "step": 50, "loss": 0.3}', (50, None, 3, None)),
        ('{"epoch": 3, "step": 50, "split": "val", "loss": 0.3}', "other-work"),
        ("Epoch 3/10 [20/50] Loss: 0.3 (val)", "other-work"),
        (bar(20, 50, "Epoch 3")[:-1] + ", phase=val, loss=0.3]", "other-work"),
        (bar(20, 50, "ValEpoch 3"), "other-work"),
        (bar(20, 50, "Skipping the first batches"), "other-work"),
        (bar(20, 50, "Warmup"), "other-work"),
        (bar(20, 50, "   classes   top1_acc   top5_acc"), "other-work"),
    ],
)
def test_a_count_of_something_else_is_not_the_runs(line, expected):
    assert place(first_look(line + "\n")) == expected
