"""Hand-made Samples with runs of mine: a sweep, a distributed run and a launch that waits."""

from dataclasses import replace

from gputui.model.gpu import Process
from gputui.model.launch import Launch
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from tests.rig.gpus import GIB
from tests.rig.screen import NOON
from tests.support.fed_fleet import gpu, sample

PROGRESS = RunProgress(812, 5005, 12, 50, steps_per_s=1.9, left_s=3600, left_is_for="run")
SWEEP = "/opt/conda/bin/python train.py --config configs/resnet50_imagenet.yaml --epochs 50 --lr "


def process(pid, command, user="me", **changes):
    uid = 1000 if user == "me" else 1001
    figures = {"memory_bytes": 8 * GIB, "gpu_pct": 40, "cpu_pct": 150.0, "ram_bytes": 2 * GIB}
    facts = {"start_ticks": pid, "uid": uid, "running_s": 4000, "cwd": "/home/me/exp"}
    return Process(pid, "C", user, command, **figures | facts | changes)


def off_gpu(pid, command, user="me"):
    listed = process(pid, command, user, memory_bytes=None, gpu_pct=None, cpu_pct=900.0)
    return replace(listed, kind=None)


def run_of(leader, *ranks, progress=PROGRESS, **changes):
    members = tuple(Process(job.pid, start_ticks=job.start_ticks) for job in ranks or [leader])
    return Run(leader, members, progress=progress, **changes)


def lab(now=NOON):
    """Two hosts. The sweep has a run on each, and two that share a GPU."""
    alone, first, second = (
        process(100 + n, SWEEP + lr) for n, lr in enumerate(["3e-4", "1e-3", "3e-3"])
    )
    launcher = off_gpu(200, "python /opt/conda/bin/torchrun --nproc_per_node=3 pretrain.py --fsdp")
    ranks = [process(201 + n, "/opt/conda/bin/python -u pretrain.py --fsdp") for n in range(3)]
    theirs = process(300, "python eval.py --split val", "wei")
    waits = Launch(off_gpu(400, SWEEP + "1e-2"), ("GPU-00000003",), after_pid=100)
    loading = off_gpu(500, "python export.py")
    lines = tuple(f"step {step} loss 0.{step}" for step in range(790, 813))
    lab9 = sample(
        now,
        [gpu(0, alone), gpu(1, first, second), gpu(2, theirs), gpu(3)],
        runs=(
            run_of(alone, last_lines=lines),
            run_of(first, progress=replace(PROGRESS, epoch=7)),
            run_of(second, progress=None, no_progress_reason="terminal"),
        ),
        launches=(waits,),
    )
    far = process(103, SWEEP + "1e-4")
    w5 = sample(
        now,
        [*(gpu(n, rank) for n, rank in enumerate(ranks)), gpu(3, far, name="NVIDIA RTX 4090")],
        runs=(
            run_of(launcher, *ranks, progress=RunProgress(43, 100, steps_per_s=0.2, left_s=285)),
            run_of(far, progress=replace(PROGRESS, epoch=31)),
            replace(run_of(loading, progress=None, no_progress_reason="silent"), members=()),
        ),
    )
    return {"lab9": lab9, "w5": w5}
