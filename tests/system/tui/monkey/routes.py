"""How to get to each pane and screen. Chance alone would seldom reach the deeper ones."""

from dataclasses import replace

from gputui.tui import registry
from gputui.tui.away.screen import AwayScreen
from gputui.tui.dialogs.confirm import ConfirmDialog
from gputui.tui.dialogs.forms import FormDialog
from gputui.tui.dialogs.help import HelpScreen
from gputui.tui.dialogs.host_picker import HostPicker
from gputui.tui.dialogs.palette import Palette
from gputui.tui.panes.files.file_list import FileList
from gputui.tui.panes.files.transfer_report import TransferReport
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
    await monkey.type("2", "home", "space")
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


async def _to_a_transfer_report(monkey):
    await monkey.type("5")
    await monkey.until(lambda: all(files.chosen for files in monkey.app.query(FileList)))
    await monkey.type("d")
    await monkey.until(lambda: monkey.app.session.transfers.items or monkey.app.screen.is_modal)
    if monkey.app.screen.is_modal:  # an earlier app has downloaded it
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
    ConfirmDialog: _by_keys("3", "home", "f"),
    FormDialog: _by_keys("4", "s"),
    LogScreen: _by_keys("2", "u", "l"),
    JobReport: _to_a_job_report,
    TransferReport: _to_a_transfer_report,
}
REPLAY = {  # only what differs; chance finds the panes
    FleetPane: LIVE[FleetPane],
    ReplayDetails: LIVE[DetailScreen],
    FormDialog: _by_keys("G"),
}
