"""Ordinary training scripts, watched for 30 s. Each step takes 0.2 s."""

import pytest
from pytest import approx

from tests.unit.progress.scripts import play
from tests.unit.progress.watching import Log, Pane, Watch, bar, first_look, place

_ = None


def rates_of(watch):
    return [rate for run in watch.history if (rate := run.progress and run.progress.steps_per_s)]


def prints(text_of):
    def script(_tqdm, work, print):
        for step in range(1, 999):
            work(0.2)
            print(text_of(step))

    return script


def on_ranks(template, ranks):
    return prints(lambda n: "\n".join(template.format(r=r, n=n) for r in range(ranks)))


def draws_samples(tqdm, work, _print):
    for step in tqdm(range(900)):
        work(0.2)
        for _step in tqdm(range(1000), desc="sampling loop time step") if step == 140 else ():
            work(0.2)


def enumerates_its_loader(tqdm, work, _print):
    for _step in tqdm(enumerate(range(140))):
        work(0.2)
    for _step in tqdm(range(50)):
        work(0.2)


SCRIPTS = {
    "micro-batches": (prints(lambda n: f"micro batch {n % 4 + 1}/4 step {n} loss 0.{n}"), _),
    "ranks out of four": (on_ranks("[{r}/4] step {n} loss 0.{n}", 4), _),
    "eight ranks": (on_ranks("[rank{r}] epoch 1/9 step {n}/500 loss 0.{n}", 8), 500),
    "a Chinese tutorial": (prints(lambda n: f"训练次数：{n}, Loss: 0.{n}"), _),  # noqa: RUF001
    "samples within the steps": (draws_samples, 900),
    "a bar with no total": (enumerates_its_loader, _),
}


@pytest.mark.parametrize("make_output", [Log, lambda: Pane(history_rows=1900)])
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_steps_and_their_rate_are_found(name, make_output):
    script, total = SCRIPTS[name]
    progress = play(Watch(make_output()), script, 30.1).progress
    assert (progress.total_steps, progress.steps_per_s) == (total, approx(5, rel=0.1))
    assert 120 <= progress.step <= 150


@pytest.mark.parametrize("make_output", [Log, Pane])
def test_a_restart_from_a_checkpoint_is_no_new_pass(make_output):
    script = prints(lambda n: f"step {n + 300 * (n < 102)}/5000 loss 0.{n}\nlr {n}")
    watch = Watch(make_output())
    assert play(watch, script, 40).progress.left_is_for == "run"
    assert [rate for rate in rates_of(watch) if rate != approx(5, rel=0.1)] == []


@pytest.mark.parametrize(
    "drawing",
    [
        lambda n: bar(n, 500, "Epoch 2/9")[1:],
        "Epoch 2/9 step {}/500 loss 0.3 accuracy 0.9 lr 0.1".format,
    ],
)
def test_a_line_that_is_redrawn_in_too_narrow_a_pane_is_read_at_its_end(drawing):
    joined = "".join(drawing(step)[:40] for step in range(97, 120)) + drawing(120)
    assert place(first_look(joined, Pane())) == (120, 500, 2, 9)


@pytest.mark.parametrize("history_rows", [1300, 1900])
def test_a_fast_count_that_starts_again_has_its_rate_where_tmuxs_history_is_full(history_rows):
    def script(_tqdm, work, print):
        for step in range(9999):
            work(0.025)
            print(f"step {step % 100 + 1}/100 loss 0.3")

    watch = Watch(Pane(history_rows))
    assert play(watch, script, 70).progress.steps_per_s == approx(40, rel=0.1)
    assert [rate for rate in rates_of(watch) if rate != approx(40, rel=0.1)] == []


def hf_trainer(tqdm, work, print):
    for step in tqdm(range(3000)):
        work(0.2)
        if step % 60 == 59:
            for _step in tqdm(range(25), leave=False):
                work(0.2)
            print("\r" + str({"eval_loss": step, "eval_runtime": 5.0, "epoch": step / 1000}))


def lightning(tqdm, work, _print):
    bar = tqdm(total=60)
    for epoch in range(99):
        bar.reset()
        bar.set_description(f"Epoch {epoch}")
        for _step in range(60):
            work(0.2)
            bar.update()
        work(5)  # its validation's bar is erased before a look can find it


def keras(_tqdm, work, print):
    for epoch in range(1, 50):
        print(f"Epoch {epoch}/50")
        for total, loss in (60, " - loss: 0.35"), (25, ""):
            for step in range(1, total + 1):
                work(0.2)
                print(f"\r{step}/{total} ━━━━━━━━ 2s 200ms/step{loss}", end="\n" * (step == total))


@pytest.mark.parametrize("watched_from_s", [3, 6, 10, 14])
@pytest.mark.parametrize("script", [hf_trainer, lightning, keras])
def test_a_validation_between_two_looks_at_a_pane_does_not_lower_the_rate(script, watched_from_s):
    watch = Watch(Pane())
    play(watch, script, 70, watched_from_s)
    assert rates_of(watch)
    assert [rate for rate in rates_of(watch) if rate != approx(5, rel=0.1)] == []
