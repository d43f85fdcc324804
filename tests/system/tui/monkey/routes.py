"""How to get to each pane and screen. Chance alone would seldom reach the deeper ones."""

import asyncio
from dataclasses import replace
from pathlib import Path

from gputui.tui import registry
from gputui.tui.away.screen import AwayScreen
from gputui.tui.dialogs.confirm import ConfirmDialog
from gputui.tui.dialogs.forms import FormDialog
from gputui.tui.dialogs.help import HelpScreen
from gputui.tui.dialogs.host_picker import HostPicker
from gputui.tui.dialogs.options import OptionsDialog
from gputui.tui.dialogs.palette import Palette
from gputui.tui.dialogs.plan_dialog import PlanDialog
from gputui.tui.panes.files.file_list import FileList
from gputui.tui.panes.files.file_side import FileSide
from gputui.tui.panes.files.preview import PreviewScreen
from gputui.tui.panes.files.transfer_report import TransferReport
from gputui.tui.panes.files.waiting import WaitDialog, wait_for
from gputui.tui.panes.fleet.detail import DetailScreen
from gputui.tui.panes.fleet.pane import FleetPane
from gputui.tui.panes.jobs.log_screen import LogScreen
from gputui.tui.panes.jobs.pane import JobsPane
from gputui.tui.panes.jobs.report import JobReport
from gputui.tui.replay.app import ReplayDetails


def _by_keys(*names):
    async def follow(monkey):
        await monkey.type(*names)

    return follow


async def _to_a_job_report(monkey):
    await monkey.type("2", "home", "b")
    app = monkey.app
    await monkey.until(lambda: app.query_one(JobsPane).selection)
    job = app.query_one(JobsPane).selection
    await monkey.until(lambda: app.notifications.watchlist.on(job.host))
    host = app.fleet.hosts[job.host].source
    gpus = [
        replace(gpu, jobs=tuple(each for each in gpu.jobs if each.pid != job.process.pid))
        for gpu in host.server.gpus
    ]
    host.server = replace(host.server, gpus=tuple(gpus))
    host.control.request()
    watched = app.notifications.watchlist.on(job.host).values()
    await monkey.until(lambda: any(each.exit for each in watched))
    await monkey.type("1", "2", "enter")


def _asks_how(monkey):
    return isinstance(monkey.app.screen, OptionsDialog)


async def _to_the_files(monkey):
    await monkey.type("5")
    # This machine's side may be empty, since the monkey deletes files.
    await monkey.until(lambda: monkey.app.query(FileList).first().chosen)
    await monkey.until(lambda: all(side.location for side in monkey.app.query(FileSide)))


async def _to_a_preview(monkey):
    await _to_the_files(monkey)
    await monkey.type("end", "v")


async def _to_a_wait(monkey):
    """The demo's own jobs end too soon to be caught."""
    await monkey.type("5")
    monkey.app.run_worker(wait_for(monkey.app, "[b]", asyncio.sleep(60), lambda: "[b]", "Skip"))


async def _to_the_ways_to_copy(monkey):
    Path("train.py").touch()
    await _to_the_files(monkey)
    await monkey.type("end", "d")


async def _to_a_transfer_report(monkey):
    await _to_the_files(monkey)
    await monkey.type("d")
    await monkey.until(lambda: monkey.app.session.transfers.items or _asks_how(monkey))
    if _asks_how(monkey):  # an earlier app has downloaded it
        await monkey.type("y")
    await monkey.until(lambda: monkey.app.session.transfers.items)
    await monkey.type("shift+tab", "enter")


LIVE = {
    **{pane: _by_keys(pane.TAB.key) for pane in registry.PANES},
    HelpScreen: _by_keys("question_mark"),
    AwayScreen: _by_keys("w"),
    Palette: _by_keys("colon"),
    DetailScreen: _by_keys("1", "home", "down", "enter"),
    HostPicker: _by_keys("1", "h"),
    ConfirmDialog: _by_keys("3", "home", "y"),
    PlanDialog: _by_keys("2", "a", "x"),
    FormDialog: _by_keys("4", "s"),
    LogScreen: _by_keys("2", "u", "l"),
    JobReport: _to_a_job_report,
    TransferReport: _to_a_transfer_report,
    PreviewScreen: _to_a_preview,
    WaitDialog: _to_a_wait,
    OptionsDialog: _to_the_ways_to_copy,
}
REPLAY = {  # only what differs; chance finds the panes
    FleetPane: LIVE[FleetPane],
    ReplayDetails: LIVE[DetailScreen],
    FormDialog: _by_keys("G"),
}
