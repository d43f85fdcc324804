"""The notice and the list of ended runs."""

import asyncio

from gputui.jobs.history.entries import RememberedRun
from gputui.jobs.history.origin import Origin
from gputui.jobs.inspector import JobOutput
from gputui.jobs.job_exit import ExitEvidence, JobExit, LastLines, TimeSource
from gputui.jobs.last_seen import LastSeen
from gputui.model.gpu import Process
from gputui.model.progress import RunProgress
from gputui.tui.away import notice
from gputui.tui.dialogs.confirm import ConfirmDialog
from tests.rig import runs
from tests.rig.screen import NOON, demo_app, lab_app, running

ENDED = JobExit(
    "lab9",
    Process(77, command="python [bold]tune.py"),
    (0,),
    ExitEvidence.EXITED,
    NOON - 30_000,
    NOON,
    (LastLines(JobOutput(path="/data/tune.log"), ("first", "2", "3", "ValueError: [/] nan")),),
    exit_status=1,
    ended_at=NOON - 9000,
    ended_at_source=TimeSource.STATUS_FILE,
    progress=RunProgress(40, 50, 3, 9),
    progress_is_final=True,
)


async def test_the_notice_waits_behind_a_question_and_leads_to_the_report(monkeypatch):
    app = demo_app(hosts=["lab9"])
    async with running(app, size=(80, 24)) as screen:
        history = app.session.run_history
        await screen.press("w", "escape")
        await app.push_screen(question := ConfirmDialog("Trust?", [], "Trust"))
        seen = LastSeen(ENDED.job, ENDED.last_seen_at, progress=ENDED.progress)
        ended = RememberedRun(("lab9",), Origin("an earlier boot"), seen, exit=ENDED)
        history._memory.keep(ended)  # noqa: SLF001
        app.fleet.retry("lab9")
        await app.fleet.next_state("lab9")
        await asyncio.sleep(0.3)
        assert app.screen is question
        assert not next(each for each in history.ended() if each.exit is ENDED).run.is_announced
        await screen.press("escape")
        await screen.shows("While you were away:", "exit 1", "lab9: [bold]tune.py", "w see more")
        await screen.press("w")
        await screen.shows("*", "lab9", "exit 1", "ep 3/9", "[bold]tune.py")
        await screen.click("tune.py", "exit 1")
        await screen.shows("| ValueError: [/] nan")
        await screen.press("enter")
        await screen.shows(" first ")
        await screen.press("escape", "escape")
        await screen.hides("While you were away")


async def test_a_run_that_ends_in_view_is_announced_once_and_stays_listed(
    isolated_lab, monkeypatch
):
    monkeypatch.setattr(notice, "HIDE_AFTER_S", 0.01)
    server = isolated_lab.add()
    runs.put_on_gpus(server, [pid := runs.start(server)])
    async with running(lab_app(isolated_lab)) as screen:
        await screen.waits_for(screen.app.session.run_history.live)
        server.run(f"kill {pid}")
        runs.put_on_gpus(server, [])
        assert "ended" not in await screen.shows("Ended:", "lab9: trainer.py")
        await screen.press("2")
        await screen.hides("Ended:")
        await screen.shows(str(pid), "(ended)", "trainer.py")
        await screen.press("down", "b")
        await screen.hides("(ended)")
    async with running(lab_app(isolated_lab)) as screen:
        await screen.shows("lab9", "cpu")
        assert not screen.line_with("see more")
        await screen.press("ctrl+p", *"away")
        await screen.shows("key: w")
        await screen.press("enter")
        assert "*" not in await screen.shows("lab9", "ended", "trainer.py")
        await screen.shows("| Epoch 1/1 step")


async def test_a_run_that_i_have_ended_with_a_command_is_no_news_in_the_app(isolated_lab):
    server = isolated_lab.add()
    runs.put_on_gpus(server, [pid := runs.start(server)])
    assert str(pid) in isolated_lab.gputui("jobs", "lab9").stdout
    isolated_lab.change("kill", "lab9", pid)
    async with running(lab_app(isolated_lab)) as screen:
        await screen.press("w")
        assert "*" not in await screen.shows("lab9", "ended by you", "trainer.py")
