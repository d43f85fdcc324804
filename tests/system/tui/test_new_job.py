"""Starting a job with `n`, and running one again with `N`, on a real server."""

import contextlib
import json
import re
import shlex

import pytest

from gputui.actions import requests
from gputui.actions.launch import planner
from gputui.jobs.invocation import reader
from gputui.storage.store import Store
from gputui.tui.flows.launch.draft import Draft, Earlier
from tests.rig import runs
from tests.rig.lab import until
from tests.rig.screen import lab_app, running

SIZE = 80, 24
SECRET = "correct horse battery"
ODD_ARGUMENTS = ["two  words", "it's $HOME `id` !!", "", "a\nb", "中文\udcff"]
# It notes how it was started, and then moves to a folder of its own, as Hydra does.
JOB = """\
import json, os, signal, sys, time
facts = dict(argv=sys.argv, cwd=os.getcwd(), prefix=sys.prefix, env=dict(os.environ))
with open("/home/me/%d.new" % os.getpid(), "w") as file:
    json.dump(facts, file)
os.makedirs("outputs", exist_ok=True)
os.chdir("outputs")
os.rename("/home/me/%d.new" % os.getpid(), "/home/me/%d.json" % os.getpid())
signal.signal(signal.SIGTERM, lambda *_: sys.exit(time.sleep(float(os.getenv("SAVES_S", 0)))))
time.sleep(600)
"""


@pytest.fixture(autouse=True)
def short_watch(monkeypatch):
    monkeypatch.setattr("gputui.actions.launch.script.WATCH_S", 0.3)


def with_project(server):
    python = "$(readlink -f $(command -v python3))"
    server.run(f"cd; mkdir 'my project'; {python} -m venv --without-pip 'my env'")
    (server.home / "my project/train.py").write_text(JOB)
    return server


async def facts_of(server, pid):
    path = server.home / f"{pid}.json"
    await until(path.exists)
    return json.loads(path.read_text())


async def start_by_hand(server, before="export CUDA_VISIBLE_DEVICES=1"):
    activate = f". '../my env/bin/activate'; export LR=0.1 DB_LOGIN='{SECRET}'; {before}"
    command = shlex.join(["python", "train.py", *ODD_ARGUMENTS])
    pid = server.start(command, cwd="/home/me/my project", before=activate)
    runs.put_on_gpus(server, [], [pid])
    return pid, await facts_of(server, pid)


def stored_state():
    """The audit log, the history of runs and all else."""
    folder = Store.of_this_user().journals.parent
    return b"".join(path.read_bytes() for path in folder.rglob("*.json*"))


async def enter(screen, text):
    """As a paste, since the pilot types slowly."""
    screen.app.focused.value = text


async def confirmed(screen):
    """Confirms the Plan, and returns the new job's pid."""
    await screen.shows("(y)")
    await screen.press("y")
    return int(re.search(r"pid is (\d+)", await screen.shows("Its pid is"))[1])


async def test_a_failed_start_says_why_and_keeps_what_was_typed(isolated_lab, monkeypatch):
    server = with_project(isolated_lab.add())
    runs.put_on_gpus(server, [], [])
    async with running(lab_app(isolated_lab), size=SIZE) as screen:
        await screen.shows("2 free")
        await screen.press("down", "down", "n")
        await screen.shows("GPUs", " 1 ")
        await screen.press("enter")
        await screen.shows("it names no program")
        await enter(screen, "python3 train")
        await screen.press("tab")
        await enter(screen, "my projekt")
        await screen.press("enter")
        await screen.shows("the folder my projekt does not exist")
        await screen.click("my projekt", "Folder")
        await enter(screen, "my project")
        monkeypatch.setattr("gputui.actions.launch.script.WATCH_S", 20)
        await screen.click("Show the plan")
        await screen.shows("Start the job on GPU 1 of lab9?")
        await screen.press("y")
        await screen.shows("can't open file")
        await screen.press("escape")
        await screen.shows("Command", "python3 train")
        assert screen.line_with("exit status 2")
        monkeypatch.setattr("gputui.actions.launch.script.WATCH_S", 0.3)
        await screen.press(*".py", "enter")
        facts = await facts_of(server, await confirmed(screen))
        assert "gputui/runs" in re.sub(r"[^\w/]", "", screen.text)
    assert (facts["cwd"], facts["env"]["CUDA_VISIBLE_DEVICES"]) == ("/home/me/my project", "1")


async def test_on_a_host_s_row_it_waits_for_the_chosen_job_and_takes_its_gpu(isolated_lab):
    server = with_project(isolated_lab.add())
    first, _facts = await start_by_hand(server)
    async with running(lab_app(isolated_lab), size=SIZE) as screen:
        await screen.shows("train.py")
        await screen.press("n")
        await screen.shows("GPU 1:", f"pid {first}")
        await enter(screen, "cd 'my project' && exec python3 train.py")
        await screen.press("shift+tab", "shift+tab", "shift+tab", "down", "enter")
        await screen.shows("Start the job later on GPU 1")
        await confirmed(screen)
    assert len(list(server.home.glob("*.json"))) == 1
    server.run(f"kill {first}")
    await until(lambda: len(list(server.home.glob("*.json"))) == 2)


async def test_a_job_comes_back_as_it_was_started_and_no_secret_shows(isolated_lab):
    server = with_project(isolated_lab.add())
    (server.home / ".bashrc").write_text("export PYTHONPATH=/other LR=9\n")
    old, before = await start_by_hand(server)
    async with running(lab_app(isolated_lab), size=(100, 45)) as screen:
        await screen.shows("train.py")
        await screen.press("2", "N")
        await screen.shows("environment my env")
        await screen.press(*" -x", "enter")
        await screen.click("Show scripts")
        await screen.shows("GPUTUI_KEPT='***'")
        assert SECRET not in screen.text
        assert not screen.line_with("Ends:")
        after = await facts_of(server, await confirmed(screen))
    assert after["argv"] == ["train.py", *ODD_ARGUMENTS, "-x"]
    assert (after["cwd"], after["prefix"]) == ("/home/me/my project", "/home/me/my env")
    for name in ("LR", "DB_LOGIN", "PATH", "CUDA_VISIBLE_DEVICES", "PYTHONPATH", "GPUTUI_KEPT"):
        assert after["env"].get(name) == before["env"].get(name), name
    assert server.is_alive(old)
    assert b'"action": "launch"' in stored_state()
    assert SECRET.encode() not in stored_state()


@pytest.mark.parametrize("shell", ["tcsh", "fish"])
async def test_other_login_shells_restore_the_environment_too(isolated_lab, shell):
    server = with_project(isolated_lab.add(shell=shell))
    _old, before = await start_by_hand(server)
    session = isolated_lab.session()
    async with session.fleet:
        (run,) = await runs.until_runs(session.fleet, bool)
        with contextlib.closing(session.inspect(session.fleet.hosts["lab9"])) as inspector:
            found = await reader.read(inspector, run.process, is_launch=False)
        earlier = Earlier(run.process, found, ("1",))
        request = Draft(f"{found.command} >out", found.folder, "1", earlier=earlier).request()
        ((plan, _),) = await requests.launch(request).propose(session.executor, "lab9")
        result = await session.executor.run(plan, None)
    after = await facts_of(server, planner.started(plan, result.output).pid)
    assert (after["argv"], after["prefix"]) == (before["argv"], before["prefix"])
    assert after["env"]["DB_LOGIN"] == SECRET


async def test_the_old_job_is_ended_only_by_choice_and_its_successor_can_be_run_again(isolated_lab):
    server = with_project(isolated_lab.add())
    # It sees both GPUs and works on the second, as with `cuda:1`. It is slow to end.
    old, _facts = await start_by_hand(server, before="export SAVES_S=6")
    async with running(lab_app(isolated_lab), size=SIZE) as screen:
        await screen.shows("train.py")
        await screen.press("down", "down")
        for prefix in ("SAVES_S=0 ", ""):
            await screen.press("N")
            await screen.shows("picks its GPU itself")
            await enter(screen, prefix + screen.app.focused.value)
            await screen.click("end it, and start in its place")
            await screen.press("enter")
            await screen.shows(f"Ends: pid {old}")
            assert screen.line_with("End the old job, and start")
            assert server.is_alive(old)
            assert not screen.line_with("shares GPU")
            await screen.press("y")
            await until(lambda pid=old: not server.is_alive(pid))
            runs.put_on_gpus(server, [], [])
            old = int(re.search(r"pid is (\d+)", await screen.shows("Its pid is"))[1])
            facts = await facts_of(server, old)
            assert "CUDA_VISIBLE_DEVICES" not in facts["env"]
            assert (facts["argv"][1:], facts["env"]["DB_LOGIN"]) == (ODD_ARGUMENTS, SECRET)
            runs.put_on_gpus(server, [], [old])
            screen.app.clear_notifications()
            await screen.app.fleet.fresh_sample("lab9")
            await screen.settles()


async def test_a_run_that_ended_while_the_app_was_closed_comes_back_in_its_environment(
    isolated_lab,
):
    server = with_project(isolated_lab.add())
    old, before = await start_by_hand(server, "export CUDA_VISIBLE_DEVICES=1 EMPTY=")
    session = isolated_lab.session()
    async with session.fleet, session.run_history:
        await until(lambda: b"my env" in stored_state())
    server.run(f"kill {old}")
    runs.put_on_gpus(server, [], [])
    async with running(lab_app(isolated_lab), size=SIZE) as screen:
        await screen.shows("w see more")
        await screen.press("w", "N")
        await screen.shows("environment my env")
        await screen.shows("DB_LOGIN")
        await screen.press("enter")
        after = await facts_of(server, await confirmed(screen))
    assert [after[fact] for fact in ("argv", "cwd", "prefix")] == [
        before[fact] for fact in ("argv", "cwd", "prefix")
    ]
    names = "LR", "EMPTY", "CUDA_VISIBLE_DEVICES", "DB_LOGIN"
    assert [after["env"].get(name) for name in names] == ["0.1", "", "1", None]
    assert SECRET.encode() not in stored_state()


async def test_a_distributed_run_comes_back_through_its_launcher(isolated_lab):
    server = with_project(isolated_lab.add())
    ranks = "for r in '01': subprocess.Popen(['python3', 'train.py'], env=dict(os.environ, RANK=r))"
    (server.home / "my project/torchrun").write_text(f"import os, subprocess\n{ranks}\nos.wait()")
    server.start("python3 torchrun --nproc 2", cwd="/home/me/my project")
    await until(lambda: len(list(server.home.glob("*.json"))) == 2)
    runs.put_on_gpus(server, *([int(path.stem)] for path in server.home.glob("*.json")), [])
    async with running(lab_app(isolated_lab), size=SIZE) as screen:
        await until(lambda: (sample := screen.app.fleet.states["lab9"].sample) and sample.runs)
        await screen.shows("1 free")
        await screen.press("down", "down", "N")
        await screen.shows("Command", "python3 torchrun --nproc 2")
        await screen.shows("GPUs", "0,1")
        await screen.press("enter")
        await confirmed(screen)
    await until(lambda: len(list(server.home.glob("*.json"))) == 4)
