"""After a change on purpose: run pytest with --snapshot-update, and look at the pictures."""

import time

import pytest

from tests.rig.screen import NOON, Screen, demo_app

VIEWS = {
    "fleet": (["down"], "free"),
    "detail": (["down", "down", "down", "enter"], "SM clock"),
    "jobs": (["2"], "15 of 15"),
    "files": (["5"], "train.py"),
    "doctor": (["3", "down", "down", "down", "down"], "waiting: pid"),
    "mps": (["4"], "WAITING"),
    "form": (["4", "s"], "my jobs only"),
    "plan": (["f"], "sudo nvidia-smi"),
    "help": (["question_mark"], "Anywhere"),
}
sizes = pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@sizes
@pytest.mark.parametrize("view", VIEWS)
def test_view(snap_compare, view, size):
    presses, sign = VIEWS[view]

    async def open_view(pilot):
        screen = Screen(pilot)
        await screen.shows("LOST")
        await screen.press(*presses)
        await screen.shows(sign)
        await pilot.pause(0.3)

    assert snap_compare(demo_app(save_to="~/Downloads"), terminal_size=size, run_before=open_view)


@sizes
def test_a_host_that_is_down(snap_compare, size):
    now = [NOON]

    async def let_it_fail(pilot):
        screen = Screen(pilot)
        await screen.shows("LOST")
        now[0] += 60
        await screen.press("end")
        await screen.shows("unreachable", "retrying in 4s")
        await pilot.pause(0.3)

    assert snap_compare(demo_app(lambda: now[0]), terminal_size=size, run_before=let_it_fail)
