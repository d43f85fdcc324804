"""The verdict on sharing and `gpu-starved`, through sshd and the real probe. Paces are scripted."""

import asyncio
import json

import pytest

from gputui.jobs import starvation
from gputui.present.messages import say
from tests.rig import runs

# Its one loader computes for this share of the time, and ends with the trainer.
WITH_A_LOADER = """import os, runpy, sys, time
share, trainer = float(sys.argv.pop(1)), os.getpid()
if os.fork():
    runpy.run_path(sys.argv.pop(1))
while os.getppid() == trainer:
    until = time.process_time() + 0.2 * share
    while time.process_time() < until:
        pass
    time.sleep(0.2 * (1 - share))
"""


def test_gputui_jobs_learns_the_rate_alone_and_a_later_call_uses_it(isolated_lab):
    server = isolated_lab.add()
    command = runs.command(server, "a", 0.092)

    def sharing():
        result = isolated_lab.gputui("jobs", "lab9", "--json")
        return [job["sharing"] for job in json.loads(result.stdout)["jobs"]]

    first = server.start(f"{command} >1.log 2>&1")
    runs.put_on_gpus(server, [first], utilization=100)
    assert sharing() == [None]
    runs.set_pace(server, "a", 0.276)
    twin = server.start(f"{command.replace('python3', 'python3 -u')} >2.log 2>&1")
    runs.put_on_gpus(server, [first, twin], utilization=100)
    expected = {
        "mode": "time-sliced",
        "alone_steps_per_s": pytest.approx(1 / 0.092, rel=0.1),
        "card_throughput": pytest.approx(0.67, rel=0.1),
    }
    assert [{key: each[key] for key in expected} for each in sharing()] == [expected] * 2


async def test_only_the_job_whose_loader_never_rests_is_starved(isolated_lab, monkeypatch):
    monkeypatch.setattr(starvation, "SPAN_S", 3.0)
    server = isolated_lab.add()
    (server.home / "loading.py").write_text(WITH_A_LOADER)

    def start(name, share):
        command = runs.command(server, name).replace("python3", f"python3 loading.py {share}")
        return server.start(f"{command} >{name}.log 2>&1")

    resting, starved = start("a", 0.02), start("b", 1)
    runs.put_on_gpus(server, [resting], [starved], utilization=25)
    session = isolated_lab.session()

    def found():
        return [each for each in session.doctor.findings("lab9") if each.id == "gpu-starved"]

    async with session.fleet:
        async with asyncio.timeout(40):
            while not found():  # it asks for samples, so that the loader need not spin for long
                await session.fleet.fresh_sample("lab9")
                await asyncio.sleep(0.6)
        (finding,) = found()
    job, idle, loaders, *_crowded = map(say, finding.evidence)
    assert (finding.gpu.index, job.split()[1]) == (1, str(starved))
    assert idle.startswith("its GPU was idle for 75% of")
    assert loaders == "loader processes at full CPU: 1 of 1"
