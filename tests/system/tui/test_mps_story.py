"""Whether MPS pays, from the first job to the verdict, by keys.

sshd, the MPS control daemon and the jobs are real. The GPU and the MPS server are stand-ins, so
the jobs' paces are scripted, in the proportions 23 alone, 69 beside a twin and 45 under MPS.
"""

import asyncio
import contextlib
import json
import re

import pytest

from gputui.storage.store import Store
from tests.rig import runs
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import until
from tests.rig.screen import lab_app, running

ALONE_S, TIME_SLICED_S, UNDER_MPS_S = 0.092, 0.276, 0.180
TIME_SLICED, UNDER_MPS = pytest.approx(0.67, abs=0.03), pytest.approx(1.02, abs=0.03)
NAMES = ("a", "b")
# The trainer's name is in a variable, so that the twins have one command, as a rerun has.
TRAIN = """\
import os, runpy, sys
sys.argv[1:] = [os.environ["NAME"]]
if "CUDA_MPS_PIPE_DIRECTORY" in os.environ:  # as libcuda does, it makes the daemon start a server
    os.system("echo start_server -uid %d | nvidia-cuda-mps-control >/dev/null" % os.getuid())
runpy.run_path("trainer.py")
"""


def live_jobs(server):
    """By pid, whether the job's own environment leads to a daemon that runs."""
    jobs = {}
    for name in NAMES:
        with contextlib.suppress(OSError, ValueError):
            pid = int((server.home / f"{name}.pid").read_text())
            if environment := (server.root / f"proc/{pid}/environ").read_bytes():
                folder = re.search(b"\0CUDA_MPS_PIPE_DIRECTORY=/([^\0]*)", environment)
                jobs[pid] = bool(folder and (server.root / folder[1].decode() / "control").exists())
    return jobs


async def play_the_gpu(server):
    """Lists the jobs that live, and gives them the pace that their company calls for."""
    before = None
    while True:
        if (jobs := live_jobs(server)) != before:
            before, served = jobs, [pid for pid in jobs if jobs[pid]]
            shared_s = UNDER_MPS_S if len(served) == len(jobs) else TIME_SLICED_S
            for name in NAMES:
                runs.set_pace(server, name, shared_s if len(jobs) > 1 else ALONE_S)
            gpu = fake_gpu(
                compute=[(pid, GIB) for pid in jobs if pid not in served],
                mps=[(pid, GIB) for pid in served],
                used=GIB * len(jobs),
                utilization=100 * bool(jobs),
            )
            server.serve_mps_clients(*served)
            server.set_figures([gpu])
        await asyncio.sleep(0.05)


async def start_by_keys(screen, command):
    await screen.press("n")
    await screen.shows("Start a job on lab9")
    screen.app.focused.value = command  # as a paste
    await screen.press("enter")
    await screen.shows("Start job (y)")
    await screen.press("y")
    await screen.shows("Its pid is")
    screen.app.clear_notifications()


async def pane_shows(screen, start, throughput):
    """The first verdict rests on a few steps, so it may take a moment to settle."""

    def shown():
        found = re.search(rf"{start}(\d+)% (slower|faster) than running", screen.text)
        return found and 1 + int(found[1]) / (100 if found[2] == "faster" else -100)

    await screen.waits_for(lambda: shown() == throughput, f"no verdict of {throughput}", 45)


async def sharing_in_json(lab):
    result = await asyncio.to_thread(lab.gputui, "jobs", "lab9", "--json")
    jobs = [job for job in json.loads(result.stdout)["jobs"] if job["state"] == "running"]
    return [(job["sharing"]["mode"], job["sharing"]["card_throughput"]) for job in jobs]


async def test_twins_lose_a_third_and_break_even_under_mps(isolated_lab, monkeypatch):
    monkeypatch.setattr("gputui.actions.launch.script.WATCH_S", 0.5)
    lab, server = isolated_lab, isolated_lab.add(mps=True)
    runs.command(server)  # copies the trainer
    (server.home / "train.py").write_text(TRAIN)
    gpu = asyncio.create_task(play_the_gpu(server))
    async with running(lab_app(lab), size=(100, 16)) as screen:
        await screen.shows("1 free")
        await screen.press("down")
        await start_by_keys(screen, "NAME=a python3 train.py")
        await until(lambda: any((Store.of_this_user().journals.parent / "rates").glob("*.json")))
        await asyncio.sleep(5)  # the first rate is from only 2 s
        await start_by_keys(screen, "NAME=b python3 train.py")
        await screen.press("4")
        await pane_shows(screen, "", TIME_SLICED)
        assert await sharing_in_json(lab) == [("time-sliced", TIME_SLICED)] * 2

        old = live_jobs(server)
        await screen.press("1")
        await screen.shows("try MPS")
        await screen.press("f")
        await screen.shows("only start MPS")
        await screen.press("right", "enter")
        for pid in old:
            await screen.shows(f"Ends: pid {pid}")
            await screen.press("y")
        await screen.settles()
        screen.app.clear_notifications()
        await screen.press("4")
        await pane_shows(screen, "MPS: ", UNDER_MPS)
        assert await sharing_in_json(lab) == [("mps", UNDER_MPS)] * 2
        assert list(live_jobs(server).values()) == [True, True]
        assert not old.keys() & live_jobs(server).keys()
    gpu.cancel()
