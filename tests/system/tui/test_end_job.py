"""`x` ends only a job that the user chose, and another user's only once their name is typed."""

from tests.rig.gpus import GIB, fake_gpu
from tests.rig.screen import lab_app, running


async def test_the_keys_that_end_my_job_do_not_end_the_job_that_takes_its_place(lab):
    server = lab.add_managed()
    mine = server.start("train mine")
    first, theirs = server.start("train first", "other"), server.start("train theirs", "other")
    server.set_gpus([fake_gpu(compute=[(pid, GIB) for pid in (mine, first, theirs)])])
    async with running(lab_app(lab)) as screen:
        await screen.press("2")
        await screen.shows("▌", "train mine")
        server.set_gpus([fake_gpu(compute=[(first, GIB), (theirs, GIB)])])
        server.run(f"kill {mine}")
        await screen.shows("▌", "(ended) train mine")
        await screen.press("x")
        await screen.shows("No visible job runs here.")
        await screen.press("escape")

        await screen.click("train first")
        await screen.shows("▌", "train first")
        server.set_gpus([fake_gpu(compute=[(theirs, GIB)])])
        await screen.hides("train first")
        await screen.press("x")
        await screen.shows("The row that you selected has gone")
        assert not screen.line_with("End a job")

        await screen.press("home", "x")
        await screen.shows("(●) TERM")
        await screen.press("enter")
        await screen.shows("Type other to end their job")
        await screen.press("y", "enter")
        await screen.shows("Does not match.")
        assert server.is_alive(theirs)
        await screen.press("backspace", *"other", "enter")
        await screen.shows("has ended")
    assert not server.is_alive(theirs)
