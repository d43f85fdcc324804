"""What a new user tries: the palette, the number keys, an input method, and selecting jobs."""

import asyncio
from functools import partial

from gputui.actions.read_only import ReadOnly
from gputui.present import errors
from gputui.tui.app import GputuiApp
from gputui.tui.dialogs.confirm import DialogPrompter
from tests.rig import raw_input as raw
from tests.rig.screen import NOON, demo_app, demo_session, running


def lab7():
    return running(demo_app(hosts=["lab7"]), size=(80, 24))


async def search(screen, words, sign):
    await screen.press("colon")
    screen.app.focused.value = words
    await screen.shows(sign)
    await screen.hides("key: q")
    await screen.press("enter")


async def test_the_palette_runs_another_panes_command_but_never_on_a_row_that_is_not_seen():
    async with lab7() as screen:
        await search(screen, "user group", "Jobs · key: g")
        await screen.shows("demo", "4 GPUs")
        await search(screen, "persistence", "Fleet · key: p")
        await screen.shows("Turn persistence off for lab7?")
        await screen.press("escape")
        await search(screen, "download", "Files · key: d")
        await screen.shows("Select what to download")
        await screen.shows("▌", "checkpoints/")
        await screen.press("1")
        await search(screen, "download", "Files · key: d")
        await screen.shows("d download")
        await screen.settles()
        assert not screen.app.session.transfers.items


async def test_the_palette_runs_a_command_on_what_was_selected_in_its_pane(tmp_path):
    async with running(demo_app(hosts=["lab7"], download_folder=str(tmp_path))) as screen:
        await screen.press("2", "down", "5")
        await screen.shows("README.txt")
        await screen.press("end", "1")
        await search(screen, "upload", "Files · key: d")
        await screen.shows("Select what to upload")
        await search(screen, "notify", "Jobs · key: b")
        marked = await screen.waits_for(lambda: list(screen.app.notifications.watchlist))
        assert [each.job.pid for each in marked] == [20188]
        await search(screen, "download", "Files · key: d")
        await screen.shows("train.py", "✓ done")
    assert [each.name for each in tmp_path.iterdir()] == ["train.py"]


async def test_a_number_leaves_a_log_and_the_details_under_it():
    async with lab7() as screen:
        await screen.press("end", "up", "up", "enter", "l")
        await screen.shows("following")
        await screen.press("2")
        await screen.shows("5 of 5 processes")
        assert len(screen.app.screen_stack) == 1
        await screen.press("slash", *"seed", "enter", "a", "escape")
        assert "selected" not in await screen.shows("2 of 5 processes")
        await screen.press("escape")
        await screen.shows("5 of 5 processes")


async def test_down_chooses_in_an_only_field_and_passes_a_line_of_options_among_several():
    async with lab7() as screen:
        await screen.press("2", "x")
        await screen.shows("(●) TERM")
        await screen.press(*["down"] * 5, "up")
        await screen.shows("It is sent SIGHUP.")
        await screen.press("escape")
        await screen.settles()
        await screen.press("a", "x")
        await screen.shows("there is more")
        await screen.press(*["down"] * 5)
        await screen.hides("This ends every job")
        assert screen.line_with("(●) TERM")
        await screen.press("escape")
        await screen.settles()
        await screen.press("n")
        await screen.shows("After job")
        await screen.press(*["down"] * 5)
        await screen.hides("After job", "(●)")
        assert screen.line_with("MPS", "(●) no")


async def test_full_width_keys_work_and_a_number_leaves_the_details():
    async with lab7() as screen:
        await screen.press("down", "enter")
        await screen.shows("lab7 · GPU 0")
        terminal = raw.RawInput(screen.app)
        terminal.write("\uff1f".encode())
        await screen.shows("Help")
        terminal.write("\uff1f".encode())
        await screen.hides("Help")
        terminal.write("\uff12".encode())
        await screen.shows("5 of 5 processes")
        terminal.write("啊、\uff53\uff45\uff45\uff44".encode())
        await screen.shows("2 of 5 processes")
        await screen.shows("Your input method")
        assert screen.line_with("/ \uff53\uff45\uff45\uff44")  # a field keeps what is typed


async def test_a_toast_gives_way_to_a_dialog_and_does_not_run_out_meanwhile():
    async with lab7() as screen:
        screen.app.notify("earlier", timeout=60)
        await screen.shows("earlier")
        await screen.press("question_mark")
        await screen.hides("earlier")
        screen.app.notify("later", timeout=1.5)
        await asyncio.sleep(1.6)
        assert not screen.line_with("later")
        await screen.press("escape")
        await screen.shows("later")
        await screen.shows("earlier")


async def test_marking_and_running_again_take_all_selected_jobs():
    async with lab7() as screen:
        await screen.press("2", "space", "space", "b")
        watchlist = screen.app.notifications.watchlist
        assert [each.job.pid for each in watchlist] == [20114, 20188]
        await screen.press("home", "space", "space", "N")
        for pid in (20114, 20188):
            await screen.shows(f"Run pid {pid} again")
            await screen.press("enter")
            await screen.shows("(y)")
            await screen.press("y")
        await screen.shows("2 jobs have started")


async def test_the_checks_that_could_not_run_are_one_line_until_it_is_opened():
    async with running(demo_app(hosts=["w5", "attic"]), size=(80, 40)) as screen:
        await screen.press("3", "end")
        await screen.shows("checks could not run on 2 hosts")
        await screen.shows("w5, attic  memory-errors: a GPU has no ECC")
        assert not screen.line_with("1 check could not run")
        await screen.press("enter")
        await screen.shows("attic", "1 check could not run")


async def test_a_click_reaches_the_options_that_do_not_fit():
    async with lab7() as screen:
        await screen.press("x")
        await screen.shows("↓ +1")
        await screen.pilot.pause()
        await screen.click("↓ +1")
        await screen.shows("Ends: pid 23166")
        await screen.shows("↑ +1")


async def test_a_host_that_is_down_is_not_said_to_have_no_job():
    now = NOON
    async with running(demo_app(lambda: now, hosts=["attic"]), size=(120, 30)) as screen:
        await screen.shows("free")
        now += 65
        await screen.shows("attic", "unreachable")
        await screen.press("down", "down", "x")
        await screen.shows("Close (esc)")
        reason = errors.describe(screen.app.fleet.states["attic"].error)
        assert reason[:30] in "".join(screen.dialog_lines)


async def test_the_clipboard_holds_the_text_of_the_dialog_that_is_shown():
    session, prompter = demo_session(lambda: NOON, hosts=["lab7"]), DialogPrompter()
    async with running(app := GputuiApp(session, prompter)) as screen:
        for text in ("first line", "second line"):
            app.run_worker(partial(prompter.show_copied, "Export", "", text))
        for text in ("first line", "second line"):
            await screen.shows(text)
            assert app.clipboard == text
            await screen.press("escape")


async def test_a_selected_host_has_no_say_in_a_key_that_acts_on_one_job():
    app = demo_app(read_only=ReadOnly(hosts=["lab9"]), hosts=["lab9", "lab7"])
    async with running(app, size=(80, 24)) as screen:
        await screen.press("space", "2", "home", "x")
        await screen.shows("End a job on lab7?")
