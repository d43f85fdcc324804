"""Who runs what in the simulated lab."""

from dataclasses import dataclass

from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.sample import Disk

GIB = 1 << 30
MY_UID, MY_NAME = 1000, "demo"


@dataclass(frozen=True, slots=True)
class Job:
    pid: int
    user: str
    command: str
    memory_gib: float
    age_s: int
    load_pct: int = 0
    epoch_s: int = 40  # it pauses for a moment this often, to validate
    kind: str = "C"
    project: str = ""
    gpu_instance: int | None = None


@dataclass(frozen=True, slots=True)
class Card:
    jobs: tuple[Job, ...] = ()
    lost: bool = False
    blocked_fan: bool = False
    mig: bool = False


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    model: str
    memory_gib: int
    power_limit_w: int
    max_clock_mhz: int
    driver: tuple[str, str]
    cards: tuple[Card, ...]
    cores: int
    ram_gib: int
    data_disk: Disk
    has_fans: bool = False
    persistence: bool = True
    mps: tuple[MpsDaemon, ...] = ()
    flaky: bool = False


def _data_disk(free_gib: int, total_gib: int) -> Disk:
    return Disk("/data", free_gib * GIB, total_gib * GIB)


_DETECT = "python train_detr.py --config configs/coco.yaml --epochs 50"
_SWEEP = "python sweep.py --model conformer --lr {}"
_FINETUNE = "python -u finetune.py --model llama-8b --lora-rank 16"

LAB = (
    Server(
        name="lab9",
        model="NVIDIA L40",
        memory_gib=45,
        power_limit_w=300,
        max_clock_mhz=2490,
        driver=("535.129.03", "12.2"),
        cores=64,
        ram_gib=512,
        data_disk=_data_disk(2650, 14900),
        cards=(
            Card((Job(6441, "vision", _DETECT, 38.6, 112_300, 86, 47, project="detr"),)),
            Card((Job(6442, "vision", _DETECT, 37.9, 112_300, 76, 47, project="detr"),)),
            Card(
                (
                    Job(5133, "speech", "nvidia-cuda-mps-server", 0.03, 21_700),
                    Job(7210, "speech", _SWEEP.format("3e-4"), 9.8, 21_690, 38, 23, "M+C", "asr"),
                    Job(7254, "speech", _SWEEP.format("1e-3"), 9.8, 21_650, 33, 31, "M+C", "asr"),
                )
            ),
            Card(),
        ),
        mps=(
            MpsDaemon(
                pid=5120,
                uid=1002,
                user="speech",
                pipe_dir="/tmp/gputui-mps-1002/pipe",
                start_ticks=1,
                servers=(MpsServer(5133, "speech", (7210, 7254)),),
            ),
        ),
    ),
    Server(
        name="w5",
        model="NVIDIA GeForce RTX 4090",
        memory_gib=24,
        power_limit_w=450,
        max_clock_mhz=2730,
        driver=("550.163.01", "12.4"),
        cores=32,
        ram_gib=256,
        data_disk=_data_disk(240, 3700),
        has_fans=True,
        persistence=False,
        cards=(
            Card((Job(1873, "root", "/usr/lib/xorg/Xorg vt1", 0.2, 1_480_000, kind="G"),)),
            Card(
                (
                    Job(
                        90412,
                        MY_NAME,
                        "python eval.py --split val",
                        11.4,
                        754,
                        52,
                        13,
                        project="eval",
                    ),
                )
            ),
            Card(
                (
                    Job(
                        88107,
                        "robotics",
                        "python ppo.py --envs 4096",
                        22.9,
                        16_580,
                        99,
                        300,
                        project="rl",
                    ),
                ),
                blocked_fan=True,
            ),
            Card(lost=True),
        ),
    ),
    Server(
        name="a100",
        model="NVIDIA A100 80GB",
        memory_gib=80,
        power_limit_w=400,
        max_clock_mhz=1410,
        driver=("570.86.15", "12.8"),
        cores=96,
        ram_gib=1024,
        data_disk=_data_disk(19_400, 29_800),
        cards=(
            Card((Job(31877, MY_NAME, _FINETUNE, 61.2, 9_420, 84, 29, project="lora"),)),
            Card(
                (
                    Job(
                        30215,
                        "nlp",
                        "python -m vllm.serve qwen-7b",
                        31.5,
                        402_000,
                        55,
                        project="serve",
                        gpu_instance=1,
                    ),
                ),
                mig=True,
            ),
        ),
    ),
    Server(
        name="attic",
        model="NVIDIA GeForce RTX 3090",
        memory_gib=24,
        power_limit_w=350,
        max_clock_mhz=1950,
        driver=("535.261.03", "12.2"),
        cores=16,
        ram_gib=64,
        data_disk=_data_disk(1120, 1860),
        has_fans=True,
        flaky=True,
        cards=(
            Card(
                (Job(4022, "nlp", "python -m ipykernel_launcher", 14.1, 263_000, project="notes"),)
            ),
            Card(),
        ),
    ),
)
