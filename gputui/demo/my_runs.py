"""The user's own runs on the hosts that the demo opens on."""

from dataclasses import replace

from gputui.demo.parts import SimulatedJob
from gputui.demo.training import Training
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
    _sweep_run(23166, "3e-4", 64, 5_900, 8_400),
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

IN_A_TERMINAL = replace(
    SimulatedJob(58730, MY_NAME, "python embed.py --corpus wiki", 12.3, 1_500, 38, 300),
    project="search",
    busy_loaders=2,
)
