"""After a change on purpose: run pytest with --snapshot-update, and view the pictures."""

import os
import time

import pytest

from gputui.session.queued_transfer import QueuedTransfer, TransferState
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Progress
from gputui.transfer.types.request import Location, Request
from tests.rig.screen import NOON, Screen, demo_app

VIEWS = {
    "fleet": (["down"], "free"),
    "detail": (["down", "down", "down", "enter"], "SM clock"),
    "free": (["a"], "Empty: "),
    "compact": (["z", "down"], "every GPU"),
    "jobs": (["2"], "16 of 16"),
    "files": (["5"], "d download checkpoints"),
    "doctor": (["3", "down", "down", "down", "down"], "waiting: pid"),
    "mps": (["4"], "1 running, 1 waiting"),
    "form": (["4", "s"], "my jobs only"),
    "plan": (["f"], "sudo nvidia-smi"),
    "hosts": (["h", "down", "space"], "5 ticked"),
    "help": (["question_mark"], "Show the details"),
}
OPENING_VIEWS = {
    "fleet": (["down"], "33% slower"),
    "away": (["w", "down"], "CUDA out of memory"),
    "again": (["down", "down", "N"], "in its place"),
}
sizes = pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(autouse=True)
def downloads(private_home):
    (folder := private_home / "Downloads").mkdir()
    for name, age_s in [("today.md", 600), ("a-long-name-of-a-checkpoint-000123.pt", 10**8)]:
        (folder / name).write_text(name)
        os.utime(folder / name, (0, NOON - age_s))


async def draw_again(pilot):
    """Reading a dialog before Textual has drawn it leaves lines cached with nothing behind them."""
    pilot.app.screen.refresh()
    await pilot.pause(0.3)


@sizes
@pytest.mark.parametrize("view", VIEWS)
def test_view(snap_compare, view, size):
    presses, sign = VIEWS[view]

    async def open_view(pilot):
        screen = Screen(pilot)
        await screen.shows("LOST")
        for key in presses:
            await screen.press(key)
            if key == "4":  # a dialog that opens before the pane is drawn has nothing behind it
                await screen.shows("private daemon of speech")
        await screen.shows(sign)
        await draw_again(pilot)

    assert snap_compare(
        demo_app(download_folder="~/Downloads"), terminal_size=size, run_before=open_view
    )


@pytest.mark.parametrize("view", OPENING_VIEWS)
def test_the_opening_hosts(snap_compare, view):
    presses, sign = OPENING_VIEWS[view]

    async def open_view(pilot):
        screen = Screen(pilot)
        await screen.shows("2 runs ended")
        await screen.press(*presses)
        await screen.shows(sign)
        await draw_again(pilot)

    assert snap_compare(demo_app(hosts=()), terminal_size=(80, 24), run_before=open_view)


@sizes
def test_the_queue(snap_compare, size):
    """With made-up figures: those of a real transfer differ in every run."""
    app = demo_app(download_folder="~/Downloads")
    here, lab9, w5 = (
        Location(None, "/data/set"),
        Location("lab9", "/runs/a"),
        Location("w5", "/scratch/"),
    )
    for source, target, state in [
        (lab9, here, TransferState.RUNNING),
        (here, w5, TransferState.UNFINISHED),
        (lab9, w5, TransferState.PAUSED),
    ]:
        transfer = QueuedTransfer(Request((source,), target))
        transfer.state, transfer.stopped_at = state, NOON - 4000
        transfer.progress = Progress(3 * 10**9, 8 * 10**9, 12, 40, False)
        app.session.transfers.items.append(transfer)
    first = app.session.transfers.items[0]
    first.progress = Progress(10**9, 8 * 10**9, 3, 40, False, 112e6, (41e6, 38e6, 25e6, 8e6))
    first.rates.extend(min(step * 9e6, 112e6) for step in range(25))
    first.notices[Notice(NoticeKind.RENAMED, "/runs/a/b:c", "b%3Ac", "lab9")] = None

    async def open_queue(pilot):
        screen = Screen(pilot)
        await screen.shows("LOST")
        await screen.press("5")
        await screen.shows("d download checkpoints")
        await screen.press("shift+tab", "home")
        await pilot.pause(0.3)

    assert snap_compare(app, terminal_size=size, run_before=open_queue)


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
