"""Input that arrives in one write, as it does from a slow link, tmux or a bouncing key."""

import asyncio

import pytest
from textual.events import Click, Resize

from gputui.transfer.browse import Browser
from gputui.tui.dialogs.confirm import ConfirmDialog
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.panes.files.file_side import FileSide
from gputui.tui.panes.files.pane import FilesPane
from gputui.tui.panes.files.path_field import PathField
from tests.rig import raw_input as raw
from tests.rig.screen import demo_app, running


async def test_two_enters_in_the_palette_run_its_command_once():
    async with running(app := demo_app()) as screen:
        await screen.press("colon", *"all", "space", *"act")
        await screen.shows("key: space")
        await screen.hides("key: q")
        raw.RawInput(app).write(raw.keys("enter", "enter", "enter"))
        await screen.shows("1 host selected")
        await screen.pilot.pause()
        assert screen.line_with("1 host selected")
        await screen.press("escape")
        await screen.hides("host selected")


async def test_a_palette_that_has_no_room_for_its_list_can_be_paged():
    async with running(app := demo_app(), size=(1, 1)) as screen:
        await screen.press("colon")
        await screen.waits_for(lambda: app.screen.has_class("-ready"))
        await screen.press("pagedown", "escape")
        assert len(app.screen_stack) == 1


@pytest.mark.parametrize("opens", ["help", "command_palette"])
async def test_two_clicks_close_one_screen(opens):
    async with running(app := demo_app()) as screen:
        await screen.press("down", "enter")
        await app.run_action(opens)
        await screen.pilot.pause()
        raw.RawInput(app).write(raw.click(1, 28) * 2)
        await screen.waits_for(lambda: len(app.screen_stack) < 3)
        await screen.pilot.pause()
        assert screen.line_with("lab9 · GPU 0")


async def test_a_dialog_can_be_closed_and_resized_at_any_moment_of_its_opening():
    async with running(app := demo_app()) as screen:
        for turns in (0, 1, 3, 8):
            question, answers = ConfirmDialog("Sure?", [Paragraph("text\n" * 25)], "Yes"), []
            app.push_screen(question, answers.append)
            raw.RawInput(app).write(raw.resize(80 + turns, 24))
            for _turn in range(turns):
                await asyncio.sleep(0)
            question.action_answer(False)
            assert await screen.waits_for(answers.copy) == [False]
        await screen.shows("LOST")
        assert len(app.screen_stack) == 1


@pytest.mark.parametrize("quits", [True, False], ids=["by a key", "by a signal"])
async def test_ending_while_a_dialog_opens_is_no_crash(quits):
    async with running(app := demo_app()) as screen:
        app.action_edit_hosts()
        if quits:
            app.exit()
            await screen.waits_for(lambda: not app.is_running)
            app.action_help()  # as a pane does that has not yet handled its last key
    assert not app.return_code


async def test_a_click_works_in_a_terminal_that_does_not_know_its_size_in_pixels():
    async with running(app := demo_app()) as screen:
        x = (await screen.shows("Jobs")).index("Jobs")
        raw.RawInput(app).write(raw.resize(100, 30, pixels_per_cell=0) + raw.click(x, 0))
        await screen.shows("processes ─")


async def test_a_click_on_a_toast_that_has_just_gone_or_outside_a_shrunk_window_is_no_crash():
    async with running(app := demo_app()) as screen:
        app.notify("Going")
        line = await screen.shows("Going")
        click = raw.click(line.index("Going"), screen.lines.index(line))
        with app.batch_update():  # no new layout yet
            await app.query_one("Toast").remove()
            raw.RawInput(app).write(click + raw.key("5"))
            await screen.waits_for(lambda: app.query_one(FilesPane).display)
        await screen.shows("download")
        side = app.query(FileSide).last()
        app.query_one(FilesPane).post_message(Click(side, 0, 0, 0, 0, 1, False, False, False, 500))
        await screen.pilot.pause()
    assert not app.return_code


async def test_a_key_does_not_act_on_a_screen_that_a_later_key_has_opened():
    async with running(app := demo_app()) as screen:
        await screen.shows("LOST")
        raw.RawInput(app).write(raw.keys("escape", "colon"))
        await screen.pilot.pause()
        await screen.press(*"all", "space", *"act")
        await screen.shows("key: space")


async def test_a_late_message_of_an_earlier_size_does_not_lay_the_screen_out_for_it():
    async with running(app := demo_app(), size=(100, 30)) as screen:
        for _screen in ("the panes", "the help"):
            app.screen.post_message(Resize.from_dimensions((80, 24), None))
            await screen.pilot.pause()
            assert app.screen.outer_size == (100, 30)
            await screen.press("question_mark")


async def test_a_listing_that_ends_while_the_app_takes_its_widgets_down_is_no_crash(monkeypatch):
    may_end, list_path = asyncio.Event(), Browser.list_path

    async def late(browser, path):
        listing = await list_path(browser, path)
        await may_end.wait()
        return listing

    monkeypatch.setattr(Browser, "list_path", late)
    async with running(app := demo_app(hosts=["lab9"])) as screen:
        await screen.press("5")
        await screen.shows("listing…")
        # At the end of the app a side loses its children first, and only then its workers.
        await app.query(PathField).remove()
        may_end.set()
        await screen.settles()
    assert not app.return_code
