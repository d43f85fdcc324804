"""Random keys, clicks, pastes and resizes, several to a write, over every pane and dialog.

GPUTUI_MONKEY_EVENTS=50000 gives the full run, in rounds that xdist can share. Each round has its
own seed, from GPUTUI_MONKEY_SEED upwards. With `-rP`, pytest shows where each round's events went.
"""

import math
import os
import random

import pytest
from textual.screen import Screen

from gputui.actions.executor import ReadOnly
from gputui.i18n.text import use_language
from gputui.recording.player import Player
from gputui.recording.reader import Recording
from gputui.session.file_manager import FileManager
from gputui.session.replay import ReplaySession
from gputui.transfer.types.request import Location
from gputui.tui import registry
from gputui.tui.app import GputuiApp
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.textual_internals import FilteringScreen, SteadyScreen
from gputui.tui.dialogs.confirm import DialogPrompter, Question
from gputui.tui.dialogs.forms import FieldsDialog
from gputui.tui.dialogs.modal import Modal
from gputui.tui.replay.app import ReplayApp
from tests.rig.screen import NOON, demo_session
from tests.support.recordings import VERSION_1
from tests.system.tui.monkey import routes
from tests.system.tui.monkey.monkey import Monkey
from tests.system.tui.monkey.sandbox import Sandbox

EVENTS = int(os.environ.get("GPUTUI_MONKEY_EVENTS", 300))
FIRST_SEED = int(os.environ.get("GPUTUI_MONKEY_SEED", 0))
ROUNDS = max(math.ceil(EVENTS / 2000), 2)  # the second round is a replay


@pytest.fixture
def sandbox(private_home, tmp_path, monkeypatch):
    return Sandbox(private_home, tmp_path, monkeypatch)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ROUNDS))
async def test_no_input_crashes_the_app(seed, sandbox):
    chance, is_replay = random.Random(seed), seed % 6 == 1
    ascii_only, read_only = seed % 5 == 4, ReadOnly(hosts=["a100"] if seed % 3 == 2 else [])
    use_language("zh" if seed % 4 == 3 else "en")

    def live_app(skipped_s):
        session, prompter = demo_session(lambda: NOON + skipped_s(), read_only), DialogPrompter()
        return GputuiApp(session, prompter, ascii_only=ascii_only), prompter

    def replay_app(skipped_s):
        session = ReplaySession(player := Player(recording))
        player.seek(chance.uniform(recording.start, recording.end))
        return ReplayApp(session, ascii_only=ascii_only), None

    places = routes.REPLAY if is_replay else routes.LIVE
    monkey = Monkey(chance, replay_app if is_replay else live_app, places)
    with Recording(str(VERSION_1)) as recording:
        try:
            await monkey.play(math.ceil(EVENTS / ROUNDS))
        except BaseException:
            print("The last writes:", *monkey.last_writes, sep="\n")
            raise
    print(*(f"reached {place.__name__} {n}" for place, n in monkey.reached.items()), sep="\n")
    print(*(f"dialog {title}" for title in sorted(monkey.titles)), sep="\n")
    assert (set(monkey.reached) >= set(places), sandbox.escapes) == (True, [])


async def test_the_sandbox_stops_every_change_outside_its_home(sandbox, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("outside")).joinpath("kept").touch()
    (sandbox.home / "way-out").symlink_to(outside)
    manager = FileManager(demo_session(lambda: NOON, hosts=["lab9"]))
    for folder in (str(outside), str(sandbox.home / "way-out")):
        with pytest.raises(PermissionError):
            await manager.make_folder(Location(None, folder), "new")
        with pytest.raises(PermissionError):
            await manager.rename(Location(None, folder), "kept", "moved")
        async with manager.deletion(None) as deletion:
            await deletion.count(folder, ["kept"])
            with pytest.raises(PermissionError):
                await deletion.delete()
    assert (os.listdir(outside), len(sandbox.escapes)) == (["kept"], 6)


def test_the_monkey_has_a_route_to_every_pane_and_screen():
    def our_kinds_of(base):
        kinds = {deeper for kind in base.__subclasses__() for deeper in (kind, *our_kinds_of(kind))}
        return {kind for kind in kinds if kind.__module__.startswith("gputui.")}

    screens = our_kinds_of(Screen) - {
        SteadyScreen,
        FilteringScreen,
        Overlay,
        Modal,
        FieldsDialog,
        Question,
    }
    assert {*routes.LIVE, *routes.REPLAY} == {*screens, *registry.PANES}
    assert all(issubclass(screen, Overlay) for screen in screens)
