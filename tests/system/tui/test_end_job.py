"""`x` ends only a job that the user chose, and another user's only once their name is typed."""

import contextlib
import re

from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import gputui
from tests.rig.screen import lab_app, running
from tests.rig.sudoers import PASSWORD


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
        await screen.shows("(ended) train mine")
        await screen.press("x")
        # The cursor has lost the row if the job left its GPU before its end was known.
        await screen.waits_for(
            lambda: re.search("No visible job runs|selected has gone", screen.text)
        )
        assert not screen.line_with("End a job")
        await screen.press("escape")

        await screen.click("train first")
        await screen.shows("▌", "train first")
        server.set_gpus([fake_gpu(compute=[(theirs, GIB)])])
        await screen.hides("train first")
        screen.app.clear_notifications()
        await screen.hides("selected has gone")
        await screen.press("x")
        await screen.shows("The row that you selected has gone")
        assert not screen.line_with("End a job")

        await screen.press("home", "x")
        await screen.shows("Type other to end their job")
        await screen.press("y", "enter")
        await screen.shows("Does not match.")
        assert server.is_alive(theirs)
        await screen.press("backspace", *"other", "enter")
        await screen.shows("has ended")
    assert not server.is_alive(theirs)


async def test_one_dialog_ends_my_job_with_the_signal_that_it_shows(lab):
    server = lab.add()
    job = server.start("train mine")
    server.set_gpus([fake_gpu(compute=[(job, GIB)])])
    async with running(app := lab_app(lab), size=(80, 24)) as screen:
        await screen.press("2")
        await screen.shows("▌", "train mine")
        await screen.press("x")
        await screen.shows("This ends one job on lab9. It concerns only you.")
        await screen.shows("TERM  # a script of 6 lines")
        await screen.press("enter", "enter")  # choosing is not confirming
        await screen.settles()
        assert server.is_alive(job) and len(app.screen_stack) == 1
        await screen.press("x")
        await screen.click("Show scripts")
        await screen.shows("kill -s $3 $1")
        await screen.click("KILL", "TERM", "HUP")
        await screen.shows("It is sent SIGKILL.")
        ran = []
        app.session.executor.listeners.append(lambda plan, _result: ran.append(plan))
        await screen.press("y")
        await screen.shows("The job on lab9 has ended")
    assert ran[0].steps[0].command.argv[-1] == "KILL" and not server.is_alive(job)


async def test_x_ends_a_launch_with_what_it_has_detached(isolated_lab):
    server = (lab := isolated_lab).add()
    server.set_gpus([fake_gpu()])
    line = "(setsid sleep 600 &); exec train"
    started = gputui("run", "lab9", *lab.flags, "--yes", "--", "sh", "-c", line)
    launch = int(started.stdout.split()[1])
    server.set_figures([fake_gpu(compute=[(launch, GIB)])])
    async with running(lab_app(lab)) as screen:
        await screen.press("2")
        await screen.shows("▌", "train")
        await screen.press("x")
        await screen.waits_for(lambda: screen.text.count("Ends: ") == 2)
        await screen.press("y")
        await screen.shows("The run on lab9 has ended")
    assert not {"sleep", "train"} & {*server.process_names()}


async def test_x_ends_the_selected_jobs_that_are_listed_and_no_other(lab):
    server = lab.add_managed()
    owners = {"a": "me", "b": "other", "hidden": "me", "gone": "other", "spared": "me"}
    pids = {n: server.start(f"train {n}" + " seen" * (n != "hidden"), u) for n, u in owners.items()}

    def keep(*names):
        server.set_gpus([fake_gpu(compute=[(pids[name], GIB) for name in names])])

    keep(*pids)
    async with running(lab_app(lab), size=(100, 40)) as screen:
        await screen.press("2")
        await screen.shows("5 of 5")
        await screen.click("gone", "other")
        await screen.press("space")
        keep("a", "b", "hidden", "spared")
        await screen.shows("1 gone")
        await screen.press("x")  # it must not fall on the job under the cursor
        await screen.shows("1 selected job has gone.")
        assert len(screen.app.screen_stack) == 1

        await screen.press("a", "end", "space", "slash", *"seen", "enter")
        await screen.shows("2 selected, 1 hidden")
        await screen.press("x")
        await screen.shows("End 2 jobs on lab9?")
        await screen.shows("1 selected job is hidden by the filter")
        listed = re.findall(r"lab9  pid (\d+)", "\n".join(screen.dialog_lines))
        assert listed == [str(pids["a"]), str(pids["b"])]
        await screen.press("y", "enter")
        await screen.shows("Does not match.")
        await screen.press("backspace", *"other", "enter")
        await screen.shows("2 jobs have ended.")
        await screen.press("x")
        await screen.shows("1 selected job is hidden")
        assert len(screen.app.screen_stack) == 1
    assert [name for name, pid in pids.items() if not server.is_alive(pid)] == ["a", "b"]


async def test_a_selected_job_that_ends_by_itself_is_named_and_the_other_is_still_ended(lab):
    server = lab.add()
    first, second = server.start("train first"), server.start("train second")
    server.set_gpus([fake_gpu(compute=[(first, GIB), (second, GIB)])])
    async with running(lab_app(lab)) as screen:
        await screen.press("2")
        await screen.shows("2 of 2")
        await screen.press("a", "x")
        await screen.shows("End 2 jobs")
        server.run(f"kill -9 {first}")
        server.set_gpus([fake_gpu(compute=[(second, GIB)])])
        await screen.press("y")
        await screen.shows("Ending 1 job failed")
        await screen.shows(f"lab9  pid {first} (me: ")
        await screen.press("escape")
        await screen.shows("1 job has ended.")
    assert not server.is_alive(second)


@contextlib.asynccontextmanager
async def two_jobs_of_another_user(lab, sudo):
    server = lab.add_managed(sudo=sudo)
    pids = [server.start(f"train {name}", "other") for name in "ab"]
    server.set_gpus([fake_gpu(compute=[(pid, GIB) for pid in pids])])
    async with running(lab_app(lab), size=(100, 40)) as screen:
        await screen.press("2")
        await screen.shows("2 of 2")
        await screen.press("a")
        yield server, pids, screen


async def answer(screen, question, text):
    await screen.shows(question)
    screen.app.focused.value = text
    await screen.press("enter")


async def test_sudo_asks_once_for_all_jobs_of_a_host_and_a_wrong_password_is_tried_once(lab):
    async with two_jobs_of_another_user(lab, "password") as (server, pids, screen):
        await screen.press("x")
        await answer(screen, "Type other to end their jobs", "other")
        await answer(screen, "sudo password", "wrong")
        await screen.shows("Ending 2 jobs failed")
        assert all(map(server.is_alive, pids))
        assert (server.folder / "sudo.log").read_text().count("incorrect") == 1
        await screen.press("escape")
        await screen.settles()
        await screen.press("x")
        await answer(screen, "Type other", "other")
        await answer(screen, "sudo password", PASSWORD)
        await screen.shows("2 jobs have ended.")
    assert not any(map(server.is_alive, pids))


async def test_without_sudo_one_dialog_has_the_requests_for_all_jobs(lab):
    rules = "Defaults requiretty\nme ALL=NOPASSWD: ALL"
    async with two_jobs_of_another_user(lab, rules) as (_server, pids, screen):
        await screen.press("x")
        await answer(screen, "Type other", "other")
        await screen.shows("Ending 2 jobs failed")
        assert re.findall(r"end your job pid (\d+)", screen.app.clipboard) == list(map(str, pids))
