"""Whether the steps in a log show that a later run was appended to it."""

import pytest

from gputui.jobs.log_restart import starts_again
from gputui.model.progress import RunProgress


def lines(form, *counts):
    return "".join(form.format(*n if isinstance(n, tuple) else (n,)) + "\n" for n in counts)


STEP, IN_EPOCH = "step {}/100 loss 0.1", "Epoch {}/9 step {}/100 loss 0.1"
BAR = "\r 10%|##   | {}/100 [00:09<00:10,  2.00it/s]"


@pytest.mark.parametrize(
    ("parts", "is_appended"),
    [
        ([lines(STEP, 20, 21, 1, 2)], True),
        ([lines(STEP, 20, 60, 50, 51, 99)], True),  # resumed from a checkpoint
        ([lines(BAR, 20, 21, 0, 1, 2)], True),
        ([lines(IN_EPOCH, (9, 99), (9, 100), (1, 1), (1, 2))], True),
        ([lines(IN_EPOCH, (3, 5), (3, 6)), lines(IN_EPOCH, (1, 7), (1, 8), (1, 9))], True),
        ([lines("Epoch {}/9", 3, 4, 1, 2)], True),
        ([lines(STEP, 20, 21, 100)], False),
        ([lines(BAR, 20, 100, 0, 1, 2)], False),  # the next epoch's bar
        ([lines(BAR, 20, 21), lines(BAR, 3, 4, 5)], False),
        ([lines(IN_EPOCH, (1, 20), (2, 1), (2, 2))], False),
        ([lines(IN_EPOCH, (8, 20), (9, 100)) + "best: " + lines(IN_EPOCH, (3, 100))], False),
        ([lines(STEP, 20) + lines("Validation step {}/100", 1, 2, 3) + lines(STEP, 21)], False),
        ([lines("[rank{}] step {}/100 loss 1", (0, 20), (1, 17), (1, 18), (0, 21))], False),
        ([lines(STEP, 20) + "step 2", "1/100\n" + lines(STEP, 30)], False),
    ],
)
def test_only_steps_that_go_back_for_good_mean_another_run(parts, is_appended):
    assert starts_again(RunProgress(20, 100), parts) is is_appended
