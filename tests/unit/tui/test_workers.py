"""How the app starts Textual's workers."""

from unittest.mock import AsyncMock

from textual.app import App

from gputui.tui.base.workers import start_worker
from tests.rig.lab import ROOT


async def test_a_worker_that_is_cancelled_before_its_start_makes_no_coroutine():
    dropped, kept = AsyncMock(), AsyncMock()
    async with (app := App()).run_test():
        start_worker(app, dropped).cancel()
        await start_worker(app, kept, "lab9").wait()
    dropped.assert_not_called()
    kept.assert_awaited_once_with("lab9")


def test_every_worker_is_started_that_way():
    paths = (ROOT / "gputui" / "tui").rglob("*.py")
    assert [p.name for p in paths if "run_worker(" in p.read_text("utf-8")] == ["workers.py"]
