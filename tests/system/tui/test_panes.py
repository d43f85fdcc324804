"""Keys and mouse, on the demo lab."""

import re

import pytest

from gputui.tui import registry
from gputui.tui.base import keys
from gputui.tui.base.ascii_filter import AsciiFilter
from tests.rig.screen import NOON, demo_app, running


def pids(screen):
    return [int(m[1]) for line in screen.lines if (m := re.match(r"[ ▌]\w+ +\d +(\d+)  ", line))]


async def test_jobs_sort_by_key_and_by_header_and_the_cursor_keeps_its_job():
    async with running(demo_app()) as screen:
        await screen.press("2", "down")
        selected = await screen.shows("▌")
        await screen.press("o", "o")
        await screen.shows("PID▴")
        assert len(pids(screen)) == 15
        assert pids(screen) == sorted(pids(screen))
        await screen.press("O")
        await screen.shows("PID▾")
        assert pids(screen) == sorted(pids(screen), reverse=True)
        await screen.click("MEMORY")
        await screen.shows("MEMORY▾")
        assert (pids(screen)[0], pids(screen)[-1]) == (2316, 2977)
        assert screen.line_with("▌") == selected


async def test_the_filter_needs_every_word_and_escape_clears_it():
    async with running(demo_app()) as screen:
        await screen.press("2", "slash", *"SPEECH", "space", *"1e")
        await screen.shows("1 of 16")
        assert pids(screen) == [7254]
        await screen.press(*"qq")
        await screen.shows("No job matches.")
        await screen.press("escape")
        await screen.shows("16 of 16")


async def test_the_mouse_alone_reaches_details_mps_and_the_tabs():
    async with running(demo_app()) as screen:
        await screen.click("eval.py", times=2)
        await screen.shows("w5 · GPU 1")
        await screen.click("m MPS")
        await screen.click("Start MPS (y)")
        await screen.click("Close")
        await screen.click("back")
        await screen.shows("w5", "MPS on: mine")
        await screen.click("Jobs")
        await screen.shows("16 of 16")


async def test_the_palette_runs_what_a_key_does():
    async with running(demo_app()) as screen:
        await screen.press("ctrl+p", *"stop", "space", *"MPS")
        await screen.shows("key: m")
        await screen.hides("key: q")
        await screen.press("enter")
        await screen.shows("Start MPS for your jobs on lab9?")


async def test_help_lists_every_key():
    async with running(demo_app(), size=(80, 160)) as screen:
        await screen.press("question_mark")
        await screen.shows("Reading the screen")
        text = screen.text
        for title, group in registry.declared_keys().items():
            for key in group if title not in (keys.REPLAY, keys.DETAIL_SCREEN) else ():
                assert f"{key.label}  {key.help}" in text


async def test_the_demo_changes_with_its_keys_and_y_copies_the_line_again():
    async with running(demo_app()) as screen:
        await screen.press("y")
        await screen.shows("You have no MPS daemon on lab9")
        await screen.press("m")
        await screen.shows("Start MPS")
        await screen.press("y")
        await screen.shows("MPS is running")
        await screen.press("enter")
        await screen.shows("lab9", "MPS on: speech, mine")
        screen.app.copy_to_clipboard("something else")
        await screen.press("y")
        await screen.shows("export CUDA_MPS")
        assert screen.app.clipboard.startswith("export CUDA_MPS_PIPE_DIRECTORY=")


async def test_the_flaky_demo_host_goes_away_and_its_jobs_say_old_data():
    now = NOON
    async with running(demo_app(lambda: now)) as screen:
        await screen.shows("free")
        now += 65
        await screen.shows("attic", "unreachable")
        await screen.press("2")
        await screen.shows("attic", "(old data)")


async def test_ascii_mode_draws_only_ascii():
    views = {
        "": "LOST",
        "down enter": "SM clock",
        "escape 2": "16 of 16",
        "3": "FINDING",
        "4": "WAITING",
        "s": "my jobs only",
        "escape 1 question_mark": "Show the details",
        "escape m": "Start MPS",
        "escape ctrl+p": "key: h",
    }
    async with running(demo_app(ascii_only=True), size=(150, 40)) as screen:
        assert any(isinstance(each, AsciiFilter) for each in screen.app.get_line_filters())
        for presses, sign in views.items():
            await screen.press(*presses.split())
            await screen.shows(sign)
            assert {character for character in screen.text if not character.isascii()} == set()


@pytest.mark.parametrize("size", [(20, 5), (40, 10), (300, 90)])
async def test_no_window_size_breaks_a_view(size):
    async with running(demo_app(), size=size) as screen:
        for key in ("end", "enter", "escape", *"2345", "4", "s", "escape", "1", "m", "escape", "?"):
            await screen.press(key)
            assert len(screen.lines) == size[1]


async def test_a_redraw_that_comes_while_the_app_closes_is_no_crash():
    async with running(app := demo_app()) as screen:
        await screen.shows("LOST")
    app.action_next_span()  # it redraws, as a timer may do after the panes are gone
    assert not app.return_code


async def test_a_crash_report_shows_no_local_variables(capsys):
    def crash():
        secret = "".join(reversed("2retnuh"))
        raise RuntimeError(len(secret))

    app = demo_app()
    with pytest.raises(RuntimeError):
        async with running(app) as screen:
            app.call_later(crash)
            await screen.pilot.pause()
    report = capsys.readouterr().err
    assert (app.return_code, "RuntimeError" in report, "hunter2" in report) == (1, True, False)
