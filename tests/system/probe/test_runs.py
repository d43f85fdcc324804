"""My runs and their outputs, through the real probe."""

import json
import os
import re
import shlex
import socket
import time

import pytest

from gputui.probe.output_limit import MAX_OUTPUT_BYTES
from gputui.probe.run_groups import MAX_RUNS
from tests.rig import parts, runs
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import gputui, until, wait_for
from tests.rig.server import UIDS
from tests.support.event_files import event

# Stands for torchrun. It starts its command once for each rank, and outlives them.
LAUNCHER = """import os, subprocess, sys, time
for rank in "01":
    env = dict(os.environ, RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", MASTER_PORT="29500")
    subprocess.Popen(["sh", "-c", "echo $$ >rank$RANK.pid; echo rank $RANK; exec train"], env=env)
time.sleep(600)"""
SPAWNER = """import multiprocessing, os, time
def work(rank):
    with open("spawned%d.pid" % rank, "w") as file: file.write(str(os.getpid()))
    time.sleep(600)
if __name__ == "__main__":
    for rank in range(2):
        multiprocessing.get_context("spawn").Process(target=work, args=[rank]).start()"""


def start(server, script):
    """Starts a shell script that ends in `exec train`, waits for that, and returns its pid."""
    pid = server.start(f"sh -c {shlex.quote(script)} >/dev/null 2>&1")
    wait_for(lambda: (server.root / f"proc/{pid}/comm").read_text() == "train\n")
    return pid


def texts(run):
    return [
        (output.kind, output.path, output.why_unreadable or output.text) for output in run.outputs
    ]


def pids(listed):
    return {run.process.pid: [member.pid for member in run.members] for run in listed}


def step_of(run):
    """The last step in a run's first output, or 0."""
    text = run.outputs and run.outputs[0].text
    return int([0, *re.findall(r"(\d+)/100000", text or "")][-1])


async def test_real_tqdm_is_read_from_a_file_and_from_a_pane_from_the_first_sample_on(isolated_lab):
    server = isolated_lab.add(tmux=True)
    in_file = runs.start(server, "a", tqdm=True)
    pane = runs.new_pane(server, runs.command(server, "b", tqdm=True))
    in_pane, theirs = runs.pid_of(server, "b"), server.start("train", "other")
    runs.put_on_gpus(server, [in_file, theirs], [in_pane])
    wait_for(lambda: "it/s" in runs.tmux(server, "capture-pane", "-p", "-t", pane))
    async with isolated_lab.fleet() as fleet:
        sample = (await fleet.first_state("lab9")).sample
        first, second = sample.runs
        assert [(run.process.pid, run.process.user) for run in sample.runs] == [
            (in_file, "me"),
            (in_pane, "me"),
        ]
        assert [
            [(o.kind, o.path, o.is_unbuffered) for o in run.outputs] for run in sample.runs
        ] == [
            [("stream", "/home/me/a.log", False)],
            [("tmux", pane, True)],
        ]
        (log,) = first.outputs
        assert (server.home / "a.log").read_bytes()[: log.size_bytes] == log.data
        assert "Epoch 1/1:   0%|" in second.outputs[0].text
        assert 0 <= sample.server_time - log.written_at < 30
        # With no request for a fresh sample.
        for _ in range(30):
            later = (await fleet.next_state("lab9")).sample.runs
            if all(
                step_of(now) > step_of(then) for now, then in zip(later, sample.runs, strict=True)
            ):
                break
        else:
            raise AssertionError(later)


@pytest.mark.parametrize("has_python", [True, False])
async def test_a_distributed_job_is_one_run_and_stays_while_it_lives(isolated_lab, has_python):
    server = isolated_lab.add()
    (server.home / "torchrun").write_text(LAUNCHER)
    (server.home / "spawner.py").write_text(SPAWNER)
    launcher = server.start("python3 torchrun --nproc-per-node 2 train.py >all.log 2>&1")
    spawner = server.start("python3 spawner.py >/dev/null 2>&1")
    server.start("sh -c 'for n in 0 1; do train & echo $! >loop$n.pid; done; wait'")
    ranks, spawned, loop = (
        [runs.pid_of(server, f"{name}{n}") for n in (0, 1)] for name in ("rank", "spawned", "loop")
    )
    desktop = server.start("train")

    def list_on_gpu(*jobs):
        server.set_gpus([fake_gpu(compute=[(p, GIB) for p in jobs], graphics=[(desktop, GIB)])])
        kinds = [*((pid, "C") for pid in jobs), (desktop, "G")]
        listed = "".join(
            f"<process_info><pid>{p}</pid><type>{k}</type></process_info>" for p, k in kinds
        )
        gpu = f'<gpu id="00000000:1A:00.0"><processes>{listed}</processes></gpu>'
        server.replay_smi(f"<nvidia_smi_log>{gpu}</nvidia_smi_log>")

    list_on_gpu(*ranks, *spawned, *loop)
    if not has_python:
        (server.folder / "bin/python3").unlink()
        server.install(
            "timeout", 'case "$*" in *platform-python*) exit;; esac; exec /usr/bin/timeout "$@"'
        )
    expected = {launcher: ranks, spawner: spawned, loop[0]: loop[:1], loop[1]: loop[1:]}
    async with isolated_lab.fleet() as fleet:
        sample = (await fleet.first_state("lab9")).sample
        assert (pids(sample.runs), sample.has_python) == (expected, has_python)
        run = sample.run_of(next(job for job in sample.jobs if job.pid == ranks[1]))
        assert run.process.command == "python3 torchrun --nproc-per-node 2 train.py"
        assert (run.process.cwd, run.process.user) == ("/home/me", "me")
        assert [output.why_unreadable or output.path for output in run.outputs] == [
            "/home/me/all.log" if has_python else "no-python"
        ]

        list_on_gpu(*ranks)
        server.run(f"kill {loop[0]} {launcher}")
        del expected[loop[0]], expected[launcher]
        expected[ranks[0]] = ranks  # they have outlived their launcher
        await runs.until_runs(fleet, lambda listed: pids(listed) == expected)


async def test_each_kind_of_output_is_found_and_no_file_is_written(isolated_lab):
    server = isolated_lab.add(python=parts.python36())
    server.run(
        "cd; mkfifo fifo; mkdir -p wandb/run-1-a/logs wandb/run-1-a/files runs/old runs/new data;"
        "echo 1/9 >data/train.txt"
    )
    opened = "4>last.pt 5<data/train.txt 6>wandb/run-1-a/logs/debug-internal.log 7>000003.log"
    gbk = "第 1/9 步\n".encode("gbk").decode(errors="surrogateescape")
    scripts = {
        "apart": "exec >out.log 2>err.log; echo out; echo err >&2; exec train",
        "deleted": f"exec >gone.log 2>&1; rm gone.log; printf '{gbk}'; exec train",
        "own": f"exec 3>own.log {opened}; echo own >&3; echo x >&4; echo x >&7; exec train",
        "wandb": "exec 3>wandb/run-1-a/logs/debug.log; echo debug >&3;"
        "echo from wandb >wandb/run-1-a/files/output.log; exec train",
        "fifo": "exec 1<>fifo 2>&1; echo waits; exec train",
        "one": "exec >>nohup.out 2>&1; echo one; exec train",
        "two": "exec >>nohup.out 2>&1; echo two; exec train",
        "board": "exec train",
    }
    jobs = {name: start(server, script) for name, script in scripts.items()}
    piped = "sh -c 'echo $$ >tee.pid; echo teed; exec train' 2>&1 | cat | tee t.log >/dev/null"
    server.start(f"sh -c {shlex.quote(piped)}")
    jobs["tee"] = runs.pid_of(server, "tee")
    wait_for(lambda: server.run("cat /home/me/t.log; true"))
    now, name = time.time(), "runs/{}/events.out.tfevents.{:.0f}." + socket.gethostname() + ".{}.0"
    (server.home / (events := name.format("new", now, jobs["board"]))).write_bytes(
        event(now, 7) + event(now + 1, 300)
    )
    (old := server.home / name.format("old", now - 999, jobs["own"])).write_bytes(event(now, 1))
    os.utime(old, (now - 900, now - 900))  # of an earlier process with the same pid
    runs.put_on_gpus(server, list(jobs.values()))
    written = "find /home /tmp /dev/shm /var/log /var/tmp -printf '%p %s %T@\\n'"
    before = server.run(written, "root")
    async with isolated_lab.fleet() as fleet:
        by_pid = {run.process.pid: run for run in (await fleet.first_state("lab9")).sample.runs}
    discarded, home = ("stream", None, "discarded"), "/home/me/"
    assert {name: texts(by_pid[pid]) for name, pid in jobs.items()} == {
        "apart": [("stream", home + "out.log", "out\n"), ("stream", home + "err.log", "err\n")],
        "deleted": [("stream", home + "gone.log", gbk)],
        "own": [("log", home + "own.log", "own\n"), discarded],
        "wandb": [("log", home + "wandb/run-1-a/files/output.log", "from wandb\n"), discarded],
        "fifo": [("stream", home + "fifo", "pipe")],
        "one": [("stream", home + "nohup.out", "shared")],
        "two": [("stream", home + "nohup.out", "shared")],
        "board": [discarded, ("tensorboard", home + events, None)],
        "tee": [("stream", home + "t.log", "teed\n")],
    }
    assert [step.step for step in by_pid[jobs["board"]].outputs[1].steps] == [7, 300]
    assert server.run(written, "root") == before
    assert server.run("timeout 9 head -n 1 /home/me/fifo") == "waits\n"


async def test_a_pane_gives_only_what_this_run_alone_has_written(isolated_lab):
    server = isolated_lab.add(tmux=True)
    used, shared = runs.new_pane(server), runs.new_pane(server)

    def type_in(pane, line):
        runs.tmux(server, "send-keys", "-t", pane, line, "Enter")

    def job(name, text):
        return f"sh -c 'echo $$ >{name}.pid; echo {text}; exec train {name}'"

    type_in(used, "sleep 1.2; echo earlier 80/100")
    await until(lambda: "\nearlier" in runs.tmux(server, "capture-pane", "-p", "-t", used))
    type_in(used, f"{job('a', 'own 1/9')}; {job('b', 'next 1/9')}")
    type_in(shared, f"{job('c', 'one')} & {job('d', 'two')} & {job('e', 'x')} >/dev/null 2>&1")
    a, c, d, e = (runs.pid_of(server, name) for name in "acde")
    runs.put_on_gpus(server, [a, c, d, e])
    async with isolated_lab.fleet() as fleet:
        expected = {
            a: [("tmux", used, "own 1/9\n")],
            c: [("tmux", shared, "shared")],
            d: [("tmux", shared, "shared")],
            e: [("stream", None, "discarded")],
        }

        def are_as_expected(listed):
            return {run.process.pid: texts(run) for run in listed} == expected

        await runs.until_runs(fleet, are_as_expected)
        server.run(f"kill {a} {c} {d} {e}")
        runs.put_on_gpus(server, [b := runs.pid_of(server, "b")])
        await until(lambda: "\nnext" in runs.tmux(server, "capture-pane", "-p", "-t", used))
        expected = {b: [("tmux", used, "")]}
        await runs.until_runs(fleet, are_as_expected)
        server.run(f"echo next 2/9 >/proc/{b}/fd/1")
        expected = {b: [("tmux", used, "next 2/9\n")]}
        await runs.until_runs(fleet, are_as_expected)


async def test_a_hung_disk_and_a_flood_cost_only_their_own_outputs(isolated_lab):
    server = isolated_lab.add()
    hang = runs.mount_disk(server, "/tmp/nas")
    on_nas = start(server, "exec >/tmp/nas/train.log 2>&1; echo on nas; cd /tmp/nas; exec train")
    runs.put_on_gpus(server, [on_nas, runs.start(server, "a"), runs.start_flood(server)])

    def reasons(listed):
        return [output.why_unreadable for run in listed for output in run.outputs]

    hang(True)
    try:
        for _ in range(3):
            async with isolated_lab.fleet() as fleet:
                first = (await fleet.first_state("lab9")).sample.runs
                assert reasons(first) == ["hung", None, None]
                await runs.until_runs(
                    fleet,
                    lambda now, first=first: all(
                        step_of(now[n]) > step_of(first[n]) for n in (1, 2)
                    ),
                )
            await until(lambda: "gputui-probe" not in server.process_names())
        # One that reads the log, and one that looks for TensorBoard's files.
        await until(
            lambda: sum(name.startswith("gputui-") for name in server.process_names()) == 2, 5
        )
    finally:
        hang(False)
    async with isolated_lab.fleet() as fleet:
        listed = await runs.until_runs(fleet, lambda listed: reasons(listed) == [None] * 3)
    assert listed[0].outputs[0].text == "on nas\n"


async def test_a_launch_is_a_run_before_it_reaches_a_gpu_and_leads_its_job(isolated_lab):
    server = isolated_lab.add()
    (server.home / "train.sh").write_text("echo starting\nsleep 600 &\necho $! >a.pid\nwait\n")
    result = gputui("run", "lab9", "--yes", "-F", isolated_lab.config, "--", "sh", "train.sh")
    assert result.returncode == 0, result.stderr
    job = runs.pid_of(server)
    async with isolated_lab.fleet() as fleet:
        sample = (await fleet.first_state("lab9")).sample
        (launch,), (run,) = sample.launches, sample.runs
        assert (run.identity, run.members) == (launch.process.identity, ())
        assert texts(run) == [("stream", f"{launch.folder}/log", "starting\n")]
        runs.put_on_gpus(server, [job])
        await runs.until_runs(fleet, lambda listed: pids(listed) == {launch.process.pid: [job]})


async def test_the_line_stays_within_its_limit_however_many_runs_there_are(isolated_lab):
    server = isolated_lab.add()
    (server.home / "noise").write_bytes(b"\xff" * 50_000)
    loop = (
        f"for n in $(seq {MAX_RUNS + 2}); do (cat noise; exec train) >$n.log 2>&1 & echo $!; done"
    )
    runs.put_on_gpus(server, list(map(int, server.run(f"cd; {loop}").split())))
    async with isolated_lab.fleet() as fleet:
        listed = await runs.until_runs(
            fleet,
            lambda listed: listed and all(run.outputs and run.outputs[0].text for run in listed),
        )
    assert len(listed) == MAX_RUNS
    assert sum(len(json.dumps(run.outputs[0].text)) for run in listed) < MAX_OUTPUT_BYTES


async def test_a_stopped_tmux_server_costs_only_its_panes(isolated_lab):
    server = isolated_lab.add(tmux=True)
    runs.new_pane(server, runs.command(server, "a"))
    runs.put_on_gpus(server, [runs.pid_of(server, "a"), runs.start(server, "b")])
    server.run(f"kill -STOP {runs.tmux(server, 'display-message', '-p', '#{pid}')}")
    async with isolated_lab.fleet() as fleet:
        await runs.until_runs(
            fleet,
            lambda now: (
                [[o.why_unreadable for o in run.outputs] for run in now] == [["hung"], [None]]
            ),
        )
    await until(lambda: not any(re.match("gputui|exe|tmux: c", n) for n in server.process_names()))


async def test_a_log_and_an_event_file_are_found_inside_a_container(isolated_lab):
    server = isolated_lab.add()
    now = time.time()
    (server.home / "events").write_bytes(event(now, 7))
    name = f"runs/events.out.tfevents.{now + 5:.0f}.box.1.0"
    job = f"cd /mnt; mkdir runs; cp ~me/events {name}; exec >a.log 2>&1; echo inside; exec train"
    as_me = f"setpriv --reuid {UIDS['me']} --regid {UIDS['me']} --clear-groups"
    inside = f"mount -n -t tmpfs none /mnt; exec env HOSTNAME=box {as_me} sh -c {shlex.quote(job)}"
    unshare = f"env PATH={server.environment['PATH']}:{os.defpath} unshare -mpf"
    outer = server.start(f"{unshare} sh -c {shlex.quote(inside)}", "root", "/")
    pid = int(wait_for((server.root / f"proc/{outer}/task/{outer}/children").read_text))
    wait_for(lambda: (server.root / f"proc/{pid}/comm").read_text() == "train\n")
    runs.put_on_gpus(server, [pid])
    async with isolated_lab.fleet() as fleet:
        (run,) = (await fleet.first_state("lab9")).sample.runs
    assert texts(run) == [
        ("stream", "/mnt/a.log", "inside\n"),
        ("tensorboard", f"/mnt/{name}", None),
    ]


async def test_a_log_that_is_rotated_is_followed_under_its_name(isolated_lab):
    server = isolated_lab.add()
    rotate = "mv own.log own.log.1; exec 3>own.log; echo new >&3; exec train"
    script = f"exec 3>own.log; echo old >&3; until [ -e go ]; do sleep 0.1; done; {rotate}"
    runs.put_on_gpus(server, [server.start(f"sh -c {shlex.quote(script)} >/dev/null 2>&1")])
    async with isolated_lab.fleet() as fleet:
        await runs.until_runs(fleet, lambda listed: listed and listed[0].outputs[0].text == "old\n")
        (server.home / "go").touch()

        def is_followed():
            (run,) = fleet.states["lab9"].sample.runs
            return texts(run)[0] == ("log", "/home/me/own.log", "new\n")

        await until(is_followed)
