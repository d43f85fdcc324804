"""Drives the real app, and reads what it shows."""

import asyncio
import contextlib
import gc
import time

import pytest

from gputui.demo.session import DemoSession
from gputui.storage.settings.file import SettingsFile
from gputui.storage.settings.values import NotifySettings, Settings
from gputui.tui.app import GputuiApp
from gputui.tui.base.textual_internals import screen_lines
from gputui.tui.dialogs.confirm import DialogPrompter

NOON = 1_800_000_000.0
# Most tests want many faults. `hosts=()` gives the healthier hosts that the demo opens on.
FAULTY_LAB = ("lab9", "w5", "h100", "a100", "annex", "attic")
_simulated = {}


class _CachedDemoSession(DemoSession):
    """Simulates each host's past once for all tests. It takes longer than starting the app."""

    def _figures(self, host, seconds_ago):
        key = host.name, seconds_ago, self.fleet.clock()
        if key not in _simulated:
            _simulated[key] = super()._figures(host, seconds_ago)
        return _simulated[key]


def demo_session(clock, read_only=None, settings=None, hosts=FAULTY_LAB):
    session = _CachedDemoSession(hosts, read_only, settings, clock)
    session.fill_history()
    return session


def demo_app(clock=lambda: NOON, read_only=None, settings=None, hosts=FAULTY_LAB, **options):
    return GputuiApp(demo_session(clock, read_only, settings, hosts), DialogPrompter(), **options)


def lab_app(lab, read_only_hosts=(), settings=None, **options):
    prompter, quiet = DialogPrompter(), SettingsFile()
    quiet.current = Settings(notify=NotifySettings(events=()))  # a toast may cover what is read
    session = lab.session(prompter, hosts=read_only_hosts)
    session.settings = settings or quiet
    return GputuiApp(session, prompter, **options)


class Screen:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    @property
    def lines(self):
        return [strip.text for strip in screen_lines(self.app)]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def dialog_lines(self):
        """The lines of the dialog that is open, with its border, or those of the palette."""
        x, y, width, height = self.app.screen.query("#frame, CommandList").first().region
        return [strip.crop(x, x + width).text for strip in screen_lines(self.app)[y : y + height]]

    def line_with(self, *words):
        return next((line for line in self.lines if all(word in line for word in words)), None)

    async def waits_for(self, condition, failure="it never happened", seconds=30):
        """Wait until the condition is true, and return its value.

        Reading the screen draws all of it, so the pauses grow while nothing happens.
        """
        deadline, pause_s = time.monotonic() + seconds, 0.02
        while not (value := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"{failure} in:\n{self.text}")
            await asyncio.sleep(pause_s)
            pause_s = min(pause_s * 1.5, 0.2)
        return value

    async def shows(self, *words, seconds=30):
        """Wait for a line that holds all the words."""
        return await self.waits_for(
            lambda: self.line_with(*words), f"no line with {words}", seconds
        )

    async def hides(self, *words):
        await self.waits_for(lambda: not self.line_with(*words), f"still a line with {words}")

    def hit(self, *keys):
        """Unlike `press`, it does not wait for a busy app to fall idle."""
        for key in keys:
            self.app.simulate_key(key)

    async def go_to(self, path, key="slash"):
        """Enter a path in the Files pane; as a paste, since the pilot types slowly."""
        await self.press(key)
        self.app.focused.value = str(path)
        await self.press("enter")

    async def settles(self):
        """Wait until no action is under way, or waits for an answer."""
        await self.waits_for(lambda: not self.app.workers, "still at work")

    async def click(self, word, *beside, times=1):
        line = await self.shows(word, *beside)
        await self.pilot.click(offset=(line.index(word), self.lines.index(line)), times=times)


@contextlib.asynccontextmanager
async def running(app, size=(100, 30), **options):
    before = gc.get_threshold()
    gc.set_threshold(50_000)  # drawing makes many short-lived objects, and pytest's heap is large
    try:
        async with app.run_test(size=size, notifications=True, **options) as pilot:
            yield Screen(pilot)
    finally:
        gc.set_threshold(*before)
