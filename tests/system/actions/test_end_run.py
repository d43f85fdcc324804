"""Ending a whole run on a real process tree, whose launcher restarts any rank that ends."""

import json
from dataclasses import replace

import pytest

from gputui.actions import kill_run
from gputui.actions.plan import always
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import gputui, until
from tests.rig.mps import start_server, start_shared
from tests.rig.screen import lab_app, running

# It writes the pid of each rank that it starts. With an argument, rank 1 ignores TERM.
LAUNCHER = """
import os, signal, sys
def start(rank):
    if not (pid := os.fork()):
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if rank and sys.argv[1:]:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.execvpe("train", ["train", "--fsdp"], dict(os.environ, RANK=str(rank)))
    with open("ranks", "a") as ranks:
        print(pid, file=ranks)
start(0), start(1)
while os.wait():
    start(0)
"""


@pytest.fixture
def lab(isolated_lab):
    """Its servers have pids of their own, so that no rank outlives a test."""
    return isolated_lab


def ranks_on(server):
    return list(map(int, server.run("cat $HOME/ranks 2>/dev/null; true").split()))


def start_run(server, arguments="", kind="compute", before=":"):
    """The pids of the launcher and of its two ranks, which are on a GPU each."""
    (server.home / "torchrun").write_text(LAUNCHER)
    launcher = server.start(f"python3 torchrun {arguments}", before=before)
    server.run('until [ "$(wc -l <$HOME/ranks)" = 2 ]; do sleep 0.05; done 2>/dev/null')
    ranks = ranks_on(server)
    for pid in ranks:
        server.run(f"until grep -q ^train /proc/{pid}/cmdline; do sleep 0.05; done")
    server.set_gpus([fake_gpu(**{kind: [(pid, GIB)]}) for pid in ranks])
    return launcher, *ranks


def test_a_launchers_pid_ends_the_whole_run_and_no_rank_is_restarted(lab):
    server = lab.add()
    bystander, run = server.start("train"), start_run(server)
    said = lab.change("kill", "lab9", run[0]).stderr
    assert all(f"Ends: pid {pid} " in said for pid in run)
    assert [pid for pid in (bystander, *run) if server.is_alive(pid)] == [bystander]
    assert ranks_on(server) == list(run[1:])


def test_a_launcher_that_ignores_the_signal_gets_no_cause_to_restart_a_rank(lab):
    server = lab.add()
    run = start_run(server, before="trap '' INT")
    said = lab.refusal("kill", "lab9", run[0], "--signal", "INT")
    assert f"have not ended yet: {run[0]}, {run[1]}, {run[2]}." in said
    assert said.strip().endswith(f"Run: gputui kill lab9 {run[0]} --signal KILL")
    lab.change("kill", "lab9", run[0], "--signal", "KILL")
    assert (any(map(server.is_alive, run)), ranks_on(server)) == (False, list(run[1:]))


def test_a_ranks_pid_ends_only_that_rank(lab):
    server = lab.add()
    run = start_run(server)
    lab.change("kill", "lab9", run[2])
    assert list(map(server.is_alive, run)) == [True, True, False]


async def test_x_ends_a_run_whole_and_offers_kill_for_the_rank_that_stays(lab):
    server = lab.add()
    launcher, first, stubborn = run = start_run(server, "--stubborn")
    async with running(lab_app(lab), (100, 30)) as screen:
        await screen.press("2")
        await screen.shows("▌", "0,1", str(launcher), "2.0G", "torchrun")
        await screen.press("x")
        await screen.shows("(●) the whole run, 2 jobs")
        await screen.shows(f"( ) pid {first}")
        await screen.press("enter")
        for pid in run:
            await screen.shows(f"Ends: pid {pid}")
        await screen.press("y")
        await screen.shows(f"have not ended yet: {stubborn}.")
        await screen.shows("SIGKILL")
        assert list(map(server.is_alive, run)) == [False, False, True]
        assert not screen.line_with(f"Ends: pid {first}")
        await screen.press("y")
        await screen.shows("The run on lab9 has ended.")
    assert not server.is_alive(stubborn)


async def test_the_server_spares_a_rank_whose_pid_has_been_reused(lab):
    server = lab.add()
    run = start_run(server)
    async with (session := lab.session()).fleet:
        context = await session.executor.fresh_context("lab9")
        (seen,) = context.sample.runs
        first, second = seen.members
        earlier = replace(seen, members=(first, replace(second, start_ticks=1)))
        context = context._replace(sample=replace(context.sample, runs=(earlier,)))
        plan = replace(kill_run.plan(context, seen.process), precondition=always)
        await session.executor.run(plan, None)
    assert list(map(server.is_alive, run)) == [False, False, True]


def test_the_ranks_of_a_run_are_detached_from_mps_first_and_are_not_restarted(lab):
    server = lab.add_managed(mps=True)
    start_shared(server)
    mps_server = start_server(server)
    launcher, *ranks = start_run(server, kind="mps")
    server.serve_mps_clients(*ranks)
    standin = (server.folder / "bin/nvidia-cuda-mps-control").read_text()

    def on_detaching(script):
        server.install("nvidia-cuda-mps-control", standin.replace("echo 0\n", f"{script}\n"))

    on_detaching("echo Invalid command")
    assert "Invalid command" in lab.refusal("kill", "lab9", launcher)
    assert "sleeping" in server.run(f"grep State /proc/{launcher}/status")

    # A real job fails at its next CUDA call, which its launcher must not see.
    on_detaching("kill ${input##* }; sleep 0.3; echo 0")
    lab.change("kill", "lab9", launcher)
    detached = [call for call in server.calls() if call.startswith("terminate_client")]
    assert detached[1:] == [f"terminate_client {mps_server} {pid}, alive: {pid}" for pid in ranks]
    assert (any(map(server.is_alive, (launcher, *ranks))), ranks_on(server)) == (False, ranks)


async def test_x_cancels_a_waiting_launch_and_kill_ends_what_a_launch_has_started(lab):
    server = lab.add()
    job = server.start("train")
    server.set_gpus([fake_gpu(compute=[(job, GIB)]), fake_gpu()])

    def launch(*arguments):
        started = gputui("run", "lab9", "-F", lab.config, "--json", "--yes", *arguments)
        assert started.returncode == 0, started.stderr
        return json.loads(started.stdout)

    waiting = launch("--after", job, "--", "train", "--second")["pid"]
    async with running(lab_app(lab), (100, 30)) as screen:
        await screen.shows("└ me train --second", f"waits for pid {job}")
        await screen.press("2", "end")
        await screen.shows("▌", str(waiting), " me ", f"waits for pid {job}")
        await screen.press("x")
        await screen.shows("Cancel a waiting command on lab9?")
        await screen.press("y")
        await screen.shows("is cancelled")
    assert (server.is_alive(waiting), server.is_alive(job)) == (False, True)

    script = launch("--gpus", "1", "--", "sh", "-c", "train --child; true")["pid"]
    assert server.process_names().count("train") == 2
    lab.change("kill", "lab9", script)
    await until(lambda: server.process_names().count("train") == 1)
    assert server.is_alive(job)
