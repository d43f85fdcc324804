"""How my runs look in the Fleet and Jobs panes, over hand-made Samples."""

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.tui.panes.jobs.log_screen import LogScreen
from tests.rig.screen import running
from tests.support.runs import lab
from tests.system.tui.test_jobs import fed_app, notify_settings


@pytest.fixture
def app():
    made = fed_app(lab(), notify_settings(events=()))
    made.fleet.annotators.clear()  # the Samples already hold the progress
    return made


async def test_the_fleet_shows_each_runs_difference_and_progress_at_80x24_but_never_old_rates(app):
    async with running(app, (80, 24)) as screen:
        await screen.shows("8.0/45G", "--lr 3e-4", "ep 12/50 · ends")
        await screen.shows("├", "train.py … --lr 1e-3", "ep 7/50 · 1.9 it/s · ends")
        await screen.shows("└", "--lr 3e-3", "prints to a terminal")
        await screen.shows("0.0/45G", "claimed", "--lr 1e-2", "waits for pid 100")
        await screen.shows("RTX 4090", "--lr 1e-4", "ep 31/50")
        assert not screen.line_with("L40", "--lr 3e-4")
        await screen.press("down", "enter")
        await screen.shows("ep 12/50 · step 812/5005 · 1.9 it/s · ends")
        await screen.press("escape")
        await screen.pilot.resize_terminal(160, 24)
        await screen.shows("me torchrun", "pretrain.py", "43/100 · 5.0 s/it")

        app.fleet.hosts["lab9"].source.queue.put_nowait(GputuiError(ErrorCode.CONNECTION_LOST))
        await screen.shows("lab9", "unreachable")
        for pane in "12":
            await screen.press(pane)
            assert "ep 12/50" in await screen.shows("… --lr 3e-4")
            assert not (
                screen.line_with("ep 12/50", "it/s") or screen.line_with("ep 12/50", "ends")
            )


async def test_jobs_shows_last_lines_and_reasons_and_a_move_lays_nothing_out(app, monkeypatch):
    async with running(app, (80, 24)) as screen:
        await screen.press("2")
        await screen.shows("▌", "… --lr 3e-4", "ep 12/50 · ends")
        await screen.shows("step 812 loss 0.812")
        await screen.shows("400", "--lr 1e-2", "waits for pid 100")
        await screen.shows("500", "export.py", "no output yet")
        box_at = screen.lines.index(screen.line_with("10 of 10"))
        layouts = []
        monkeypatch.setattr(app.screen, "_refresh_layout", lambda *a, **k: layouts.append(a))
        await screen.press("down", "down")
        await screen.shows("Progress unknown. Its output goes to a terminal")
        await screen.press("down", "down")
        await screen.shows("It starts when pid 100 has ended")
        assert (layouts, screen.lines.index(screen.line_with("10 of 10"))) == ([], box_at)


async def test_the_ranks_of_a_run_can_be_listed_found_and_marked(app):
    async with running(app, (120, 30)) as screen:
        await screen.press("2", "o", "o", "o", "o")
        await screen.shows("MEMORY▾")
        await screen.press("home")
        await screen.shows("▌w5", "0-2", "200", "24.0G", "450%", "torchrun", "43/100")
        assert not screen.line_with(" 202 ")
        await screen.press("e", "down", "down")
        await screen.shows("▌", " 202 ", "8.0G")
        await screen.press("e")
        await screen.shows("▌w5", "0-2")
        await screen.press("slash", *"203", "enter", "down", "b")
        await screen.shows("3 of 10")
        assert not screen.line_with(" 202 ")
        await screen.press("slash", "escape")
        await screen.shows("10 of 10")
        await screen.shows("▌×", " 203 ")  # this machine, which stands for w5, has no such job
        await screen.press("up", "b")
        launcher = app.notifications.watchlist.on("w5")[200, 200]
        # Its end is explained by the Xids of its ranks' GPUs, and the sums are not its own.
        assert (sorted(launcher.gpus), launcher.job.memory_bytes) == ([0, 1, 2], None)


async def test_l_follows_my_job_from_every_pane_and_asks_only_if_there_are_several(
    app, monkeypatch
):
    followed, create = [], LogScreen.__init__

    def noting(self, session, host, job):
        followed.append((host, job.pid))
        create(self, session, host, job)

    async def follow(*keys):
        await screen.press(*keys)
        await screen.waits_for(lambda: isinstance(app.screen, LogScreen))
        await screen.press("escape")
        return followed[-1]

    monkeypatch.setattr(LogScreen, "__init__", noting)
    async with running(app, (80, 24)) as screen:
        await screen.shows("--lr 1e-4")
        assert await follow("down", "l") == ("lab9", 100)
        await screen.press("down", "enter", "l")
        await screen.shows("pid 102", "train.py … --lr 3e-3")
        assert await follow("down", "enter") == ("lab9", 102)
        await screen.press("escape", "down", "l")
        await screen.shows("No job of yours runs here.")
        assert await follow("end", "up", "l") == ("w5", 200)
        assert await follow("4", "home", "down", "down", "l") == ("lab9", 101)
        await screen.press("3", "end", "enter", "end", "l")
        await screen.shows("Follow a job on w5")
        await screen.shows("pid 103", "train.py … --lr 1e-4")
        assert await follow("enter") == ("w5", 200)
