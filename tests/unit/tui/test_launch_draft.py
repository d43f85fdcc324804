"""What the form that starts a job makes of its fields."""

import pytest

from gputui.i18n.text import printable
from gputui.jobs.invocation.invocation import Invocation
from gputui.model.errors import GputuiError
from gputui.model.gpu import Process
from gputui.tui.flows.launch.draft import AFTER_OLD, END_OLD, NOW, Draft, Earlier, editable

OLD = Process(7, start_ticks=70)


@pytest.mark.parametrize("text", ["a\nb\tc", "\x1b[2J \udcff\u202e", "\u240a\n\ue000\x7f"])
def test_a_field_shows_only_safe_text_and_gives_the_exact_text_back(text):
    shown, exact = editable(text)
    assert printable(shown) == shown
    assert exact(f"{shown} -x") == f"{text} -x"


@pytest.mark.parametrize(
    ("start", "waits", "ends"), [(NOW, None, None), (AFTER_OLD, 7, None), (END_OLD, None, OLD)]
)
def test_the_old_job_is_ended_or_awaited_only_as_chosen(start, waits, ends):
    request = Draft("train", start=start, earlier=Earlier(OLD, Invocation(), ("0",))).request()
    assert (request.after_pid, request.replaces) == (waits, ends)


def test_other_gpus_end_the_old_numbering_and_none_means_as_many_as_before():
    earlier = Earlier(OLD, Invocation(is_whole_environment=True), ("2", "3"))
    requests = [Draft("t", gpus=gpus, earlier=earlier).request() for gpus in ("3 2", "0,1", "")]
    assert ["CUDA_VISIBLE_DEVICES" in each.kept.unset for each in requests] == [True, False, False]
    assert requests[2].gpu_count == 2


def test_a_stored_command_is_not_run_with_stars_in_place_of_its_secret():
    with pytest.raises(GputuiError, match="bad-command"):
        Draft("t --token ***", earlier=Earlier(OLD, Invocation(), (), is_stored=True)).request()
