"""Keys, theme, interval and download folder."""

import pytest

from gputui.monitor.fleet import Fleet
from gputui.present.settings import describe
from gputui.session.session import Session
from gputui.storage.settings.errors import SettingsFileError
from gputui.storage.settings.file import SettingsFile
from gputui.storage.store import Store
from gputui.tui import registry
from gputui.tui.app import GputuiApp
from gputui.tui.base.keys import Key
from gputui.tui.base.textual_internals import screen_lines
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.panes.mps.pane import MpsPane
from gputui.tui.panes.pane import Tab
from tests.rig.gpus import fake_gpu
from tests.rig.screen import demo_app, lab_app, running
from tests.rig.terminal import Terminal


@pytest.fixture
def settings(tmp_path):
    def loaded(text):
        (file := SettingsFile(tmp_path / "settings.toml")).path.write_text(text, "utf-8")
        file.load()
        return file

    return loaded


async def test_a_moved_key_moves_in_the_footer_the_help_and_the_hints(settings):
    text = '[keys]\nhelp = ["F1", ","]\nfiles = "2"\njobs = "5"\ncopy = "ctrl+d"\n'
    async with running(demo_app(settings=settings(text)), size=(100, 60)) as screen:
        await screen.shows("5 Jobs", "2 Files")
        await screen.press("question_mark", "2")
        await screen.shows("^d download checkpoints")
        await screen.shows("^d download", "f1 help")
        await screen.press("comma")
        await screen.shows("^d  Download the selected")


async def test_a_default_key_that_the_user_has_taken_is_only_in_the_palette(settings):
    text = '[keys]\nfree = "m"\nsort = "3"\nacknowledge = "f"\n'
    async with running(demo_app(settings=settings(text)), size=(150, 60)) as screen:
        footer = await screen.shows("m free", "q quit")
        assert ("MPS" in footer, "3 Doctor" in screen.lines[0]) == (False, False)
        await screen.press("m")
        await screen.shows("Only GPUs that you can use")
        await screen.press("m", "question_mark")
        assert "m  Start" not in await screen.shows("Start or stop MPS for my jobs")
        await screen.press("escape", "ctrl+p", *"stop", "space", *"MPS")
        await screen.hides("key: q")
        assert "key: " not in await screen.shows("Start or stop MPS for my jobs")
        await screen.press("enter")
        await screen.shows("Start MPS for your jobs on")
        await screen.press("escape", "2")
        await screen.shows("3 sort", "m MPS")  # m is still free in this pane
        await screen.click("Doctor")
        await screen.shows("f acknowledge")
        assert "f fix" not in screen.text


async def test_a_new_pane_whose_default_keys_are_taken_breaks_no_settings(settings, monkeypatch):
    class NotesPane(MpsPane):
        TAB = Tab("notes", "6", "Notes", "Notes: a new pane")
        KEYS = (Key("erase", "Q", "erase", "Erase the notes", "erase"),)

    monkeypatch.setattr(registry, "PANES", [*registry.PANES, NotesPane])
    app = demo_app(settings=settings('[keys]\njobs = "6"\nquit = "Q"\n'))
    async with running(app, size=(130, 30)) as screen:
        await screen.press("6")
        await screen.shows("16 of 16")
        assert "6 Notes" not in await screen.shows("6 Jobs", "Notes")
        await screen.click("Notes")
        await screen.shows("WAITING")
        assert "erase" not in await screen.shows("Q quit")
        await screen.press("colon")
        await screen.shows("Erase the notes")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('shel = "S"', "Did you mean 'shell'?"),
        ('shell = "F"', "'F' is also the key for fix"),
        ('end_job = "k"', "moves the cursor"),
        ('shell = "ctrl-s"', "is not a key"),
        ('shell = "好"', "is not a key"),
        ('shell = ""', "is not a key"),
    ],
)
def test_a_bad_key_is_named_with_its_line(settings, line, words):
    session = Session(Fleet([]), Store(), settings=settings(f"[keys]\nfix = 'F'\n{line}\n"))
    with pytest.raises(SettingsFileError) as raised:
        GputuiApp(session, DialogPrompter())
    assert "line 3: " in describe(raised.value) and words in describe(raised.value)


async def test_an_unknown_setting_is_pointed_out(settings):
    async with running(demo_app(settings=settings("typo = 1"))) as screen:
        await screen.shows("'typo'")


async def test_the_light_theme_leaves_no_light_text(settings):
    async with running(demo_app(settings=settings('theme = "light"')), size=(150, 46)) as screen:
        await screen.shows("LOST")
        for key in "124":
            await screen.press(key)
            for strip in screen_lines(screen.app)[1:]:
                for text, style, _ in strip:
                    assert sum(style.bgcolor.get_truecolor()) > 550
                    if any(map(str.isalnum, text)):
                        assert sum(style.color.get_truecolor()) < 450, text


async def test_the_probe_keeps_the_interval_and_the_wait_does_not_look_stale(lab, settings):
    lab.add().set_gpus([fake_gpu(utilization=23)])
    async with running(lab_app(lab, settings=settings("interval = 5"))) as screen:
        await screen.shows("23%")
        fleet = screen.app.fleet
        first, second = fleet.states["lab9"], await fleet.next_state("lab9")
    assert second.sample.taken_at - first.sample.taken_at > 2.5
    now = second.sample.gpus_read_at
    assert (second.gpus_are_live(now + 7), second.gpus_are_live(now + 9)) == (True, False)
    assert fleet.history.series("lab9", 0, "utilization_pct", now + 6, 3, 2) == [23] * 3


def test_the_files_pane_starts_in_the_download_folder(settings, private_home):
    (private_home / "数据").mkdir()
    (private_home / "数据" / "arrived.pt").touch()
    with Terminal("--demo", "--config", settings("download_folder = '~/数据'").path) as terminal:
        terminal.expect("lab9")
        terminal.type("5")
        terminal.expect("arrived.pt")
