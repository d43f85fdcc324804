"""The user's own runs in the simulated lab."""

from dataclasses import replace

from gputui.actions.launch import run_folder
from gputui.demo.parts import SimulatedEnd, SimulatedJob
from gputui.demo.training import OUT_OF_MEMORY, Training
from gputui.demo.users import MY_NAME

# Two runs that take turns on one GPU. Alone, each needs 23 minutes for an epoch.
_TWIN = replace(
    SimulatedJob(0, MY_NAME, "", 9.6, 0, 97, 600, project="resnet"),
    training=Training("tqdm", epoch_steps=5_005, epochs=20, alone_epoch_s=23 * 60),
)
TWINS = (
    replace(_TWIN, pid=20114, command="python train.py --seed 1", age_s=47_100),
    replace(_TWIN, pid=20188, command="python train.py --seed 2", age_s=46_300),
)


def _sweep_run(pid: int, lr: str, rank: int, age_s: int, epoch_s: int) -> SimulatedJob:
    command = f"python finetune.py --model llama-8b --data chat.jsonl --lr {lr} --rank {rank}"
    job = SimulatedJob(pid, MY_NAME, command, 33 + rank / 8, age_s, 94, 240, project="lora")
    return replace(job, training=Training("hf", 6_200, epochs=3, alone_epoch_s=epoch_s))


SWEEP = (
    _sweep_run(23051, "1e-4", 16, 9_300, 7_600),
    _sweep_run(23107, "3e-4", 16, 9_280, 7_650),
    _sweep_run(23166, "1e-3", 16, 5_900, 7_700),
)

# A distributed run in a tmux pane.
_PRETRAIN = "pretrain.py --config vit.yaml"
_RANK = replace(
    SimulatedJob(0, MY_NAME, f"python -u {_PRETRAIN}", 58.4, 93_000, 96, 420, project="vit"),
    training=Training("lightning", epoch_steps=9_400, epochs=90, alone_epoch_s=2_700),
    tmux_pane="%2",
    launcher=SimulatedJob(
        51002, MY_NAME, f"torchrun --nproc-per-node 2 {_PRETRAIN}", 0, 93_004, project="vit"
    ),
)
RANKS = (replace(_RANK, pid=51040), replace(_RANK, pid=51041))

IN_A_TERMINAL = SimulatedJob(
    58730, MY_NAME, "python embed.py --corpus wiki", 12.3, 1_560, 88, 300, project="search"
)


def _launched(job: SimulatedJob, name: str, end: SimulatedEnd) -> SimulatedJob:
    """A job that `gputui run` started, and that ran alone until its end."""
    assert job.training
    training = job.training.with_rate(job.training.alone_steps_per_s, -job.age_s)
    folder = f"/home/{MY_NAME}/{run_folder.PARENT}/{name}"
    return replace(job, training=training.with_rate(0, end.at_s), run_folder=folder, end=end)


FINISHED_OVERNIGHT = _launched(
    replace(_TWIN, pid=20031, command="python train.py --seed 0", age_s=47_400),
    "evening-5c01f2",
    SimulatedEnd(20 * 23 * 60 + 3 - 47_400, 0, "\nDone. Saved checkpoints/best.pt\n"),
)
FAILED_OVERNIGHT = _launched(
    _sweep_run(21760, "1e-4", 80, 35_000, 8_900),
    "evening-e7b94a",
    SimulatedEnd(-24_700, 1, OUT_OF_MEMORY),
)

# Its loaders cannot keep up with its GPU.
STARVED = replace(
    SimulatedJob(3304, MY_NAME, "python segment.py --workers 2", 7.2, 5_200, 30, 600),
    project="scans",
    training=Training("tqdm", epoch_steps=800, epochs=60, alone_epoch_s=900),
    busy_loaders=2,
)
# It hangs with its GPU busy at low power, as in a collective that never ends.
HUNG_FOR_S = 240
_HUNG = Training("tqdm", epoch_steps=2_400, epochs=30, alone_epoch_s=1_100)
STALLED = replace(
    SimulatedJob(2871, MY_NAME, "python distill.py --teacher large", 13.5, 20_000, 95, 600),
    project="distill",
    training=_HUNG.with_rate(_HUNG.alone_steps_per_s, -20_000).with_rate(0, -HUNG_FOR_S),
)
