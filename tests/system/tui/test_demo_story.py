"""What a newcomer sees in the demo, and the keys that tell whether MPS pays."""

import re
import subprocess

from tests.rig.screen import NOON, demo_app, running


async def test_the_demo_opens_on_my_runs_and_tells_the_mps_story(private_home, monkeypatch):
    started, now = [], [NOON]
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **_: started.append(arguments))
    async with running(app := demo_app(lambda: now[0], hosts=()), size=(80, 24)) as screen:
        await screen.shows("While you were away: 2 runs ended · 1 failed")
        assert screen.line_with("Doctor (1)", "3 free")
        assert screen.line_with("--seed 1", "ep 12/20 · 1.2 it/s · ends")
        assert [line[3:7] for line in screen.lines if "●" in line] == ["lab7", "lab8", "lab9"]
        assert "free" in screen.lines[-2]  # the last GPU of the last host

        assert screen.line_with("(try MPS)", "sharing: 33% slower")
        await screen.press("down")
        assert "f fix" in screen.lines[-1]
        await screen.press("f")
        await screen.shows("33% slower than running them in turn")
        await screen.press("down", "enter")
        for pid in (20114, 20188):
            await screen.shows(f"Ends: pid {pid}")
            await screen.press("y")
        await screen.shows("2 jobs have started.")

        for _second in range(8):
            now[0] += 1
            await app.fleet.fresh_sample("lab7")
        await screen.shows("demo ×2 MPS", "MPS: 2% faster")
        await screen.waits_for(lambda: len(app.session.run_history.ended()) == 4)
        await screen.press("w")
        await screen.shows("ended by you", "--seed 1")
        rows = [line for line in screen.lines if re.match(".[* ] lab7  ", line)]
        assert [("*" in row, "ended by you" in row) for row in rows] == [(False, True)] * 2 + [
            (True, False)
        ] * 2
        await screen.press("escape")
        await screen.press("4")
        await screen.shows("MPS: 2% faster than running them in turn")
        assert screen.line_with("alone 3.63 it/s · time-sliced 1.21 it/s · MPS 1.85 it/s")
    assert (started, list(private_home.iterdir())) == ([], [])
