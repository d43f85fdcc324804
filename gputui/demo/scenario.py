"""Who runs what in the simulated lab, and what is wrong there."""

from dataclasses import replace

from gputui.demo import my_runs
from gputui.demo.parts import GIB, UBUNTU, SimulatedGpu, SimulatedJob, SimulatedServer, SimulatedXid
from gputui.demo.simulation import new_daemon, process_of
from gputui.demo.training import Training
from gputui.demo.users import MY_NAME, UIDS
from gputui.model.mps import GpuRequest, MpsDaemon, MpsLimits, MpsServer, private_folder
from gputui.model.sample import Disk
from gputui.probe.mps import DEFAULT_PIPE_DIRS, SERVER


def _data_disk(free_gib: int, total_gib: int) -> Disk:
    return Disk("/data", free_gib * GIB, total_gib * GIB)


def _server(process: SimulatedJob, *clients: SimulatedJob) -> MpsServer:
    served = tuple(process_of(job, 0) for job in clients)
    limits = MpsLimits(100.0)
    return MpsServer(process.pid, process.user, served, UIDS[process.user], process.pid, limits)


def _private(pid: int, user: str, *servers: MpsServer) -> MpsDaemon:
    return new_daemon(pid, user, f"{private_folder(UIDS[user])}/pipe", servers)


_DETECT = "python train_detr.py --config configs/coco.yaml --epochs 50"
_SWEEP = "python sweep.py --model conformer --lr {}"
_FINETUNE = "python -u finetune.py --model llama-8b --lora-rank 16"
_SERVE = "python -m vllm.serve qwen-7b"

_SWEEPS = (
    SimulatedJob(5133, "speech", SERVER, 0.03, 21_700),
    SimulatedJob(7210, "speech", _SWEEP.format("3e-4"), 9.8, 21_690, 38, 23, "M+C", "asr"),
    SimulatedJob(7254, "speech", _SWEEP.format("1e-3"), 9.8, 21_650, 33, 31, "M+C", "asr"),
)
_EVALUATIONS = (
    replace(
        SimulatedJob(90412, MY_NAME, "python eval.py --split val", 6.1, 754, 34, 13),
        project="eval",
        training=Training("tqdm", epoch_steps=900, epochs=40, alone_epoch_s=200),
    ),
    SimulatedJob(90467, MY_NAME, "python eval.py --split test", 5.3, 731, 31, 17, project="eval"),
)
_POLICY = SimulatedJob(
    88107, "robotics", "python ppo.py --envs 4096", 22.9, 16_580, 99, 300, project="rl"
)
_PRETRAINING = (
    SimulatedJob(2318, "nlp", SERVER, 0.03, 50_400),
    SimulatedJob(
        2316,
        "nlp",
        "python pretrain.py --size 1b",
        66.0,
        50_410,
        93,
        90,
        "M+C",
        "lm",
        slurm_job="48213",
    ),
)
_SERVING = SimulatedJob(
    30215,
    "nlp",
    _SERVE,
    31.5,
    402_000,
    55,
    project="serve",
    gpu_instance=1,
    container="3f9c2a7be014",
)
_FINETUNING = replace(
    SimulatedJob(31877, MY_NAME, _FINETUNE, 61.2, 9_420, 84, 29, project="lora"),
    training=Training("hf", epoch_steps=6_000, epochs=3, alone_epoch_s=9_000),
)
_WAITING = SimulatedJob(
    61530, MY_NAME, "python train.py --config small.yaml", 0, 2_460, project="lora"
)
_LOADER = SimulatedJob(58802, MY_NAME, "python train.py --workers 8", 31.0, 9_100, project="lora")
_ORPHAN = SimulatedJob(2977, "vision", SERVER, 0.03, 690_000)
_ECC_ERROR = "An uncorrectable double bit error (DBE) has been detected on GPU"

# The demo opens on these hosts. The others are there to show faults, and are watched when named.
OPENING_HOSTS = ("lab7", "lab8", "lab9")

LAB = (
    SimulatedServer(
        name="lab9",
        model="NVIDIA L40",
        memory_gib=45,
        power_limit_w=300,
        max_clock_mhz=2490,
        driver=("535.129.03", "12.2"),
        cores=64,
        ram_gib=512,
        data_disk=_data_disk(2650, 14900),
        boot_setup=UBUNTU,
        gpus=(
            SimulatedGpu(
                (SimulatedJob(6441, "vision", _DETECT, 38.6, 112_300, 86, 47, project="detr"),)
            ),
            SimulatedGpu(
                (SimulatedJob(6442, "vision", _DETECT, 37.9, 112_300, 76, 47, project="detr"),)
            ),
            SimulatedGpu(_SWEEPS),
            SimulatedGpu(),
        ),
        mps=(_private(5120, "speech", _server(*_SWEEPS)),),
    ),
    SimulatedServer(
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
        boot_setup=UBUNTU,
        gpus=(
            SimulatedGpu(
                (SimulatedJob(1873, "root", "/usr/lib/xorg/Xorg vt1", 0.2, 1_480_000, kind="G"),),
                mode="exclusive-process",
            ),
            SimulatedGpu(_EVALUATIONS),
            SimulatedGpu((_POLICY,), blocked_fan=True),
            SimulatedGpu(lost=True),
        ),
        xids=(SimulatedXid(3, 79, 720, "GPU has fallen off the bus."),),
    ),
    SimulatedServer(
        name="h100",
        model="NVIDIA H100",
        memory_gib=80,
        power_limit_w=700,
        max_clock_mhz=1980,
        driver=("570.86.15", "12.8"),
        cores=128,
        ram_gib=1024,
        data_disk=_data_disk(8_200, 29_800),
        gpus=(
            SimulatedGpu(_PRETRAINING),
            SimulatedGpu(stuck_busy=True),
            SimulatedGpu(holders=(_LOADER,)),
            SimulatedGpu(bad_memory=True),
        ),
        xids=(SimulatedXid(3, 48, 5_400, _ECC_ERROR),),
        mps=(
            replace(
                new_daemon(2290, "root", DEFAULT_PIPE_DIRS[0], (_server(*_PRETRAINING),)),
                waiting=(process_of(_WAITING, 0),),
                requests=(GpuRequest(_WAITING.pid, ("0",)),),
            ),
        ),
    ),
    SimulatedServer(
        name="a100",
        model="NVIDIA A100 80GB",
        memory_gib=80,
        power_limit_w=400,
        max_clock_mhz=1410,
        driver=("570.86.15", "12.8"),
        cores=96,
        ram_gib=1024,
        data_disk=_data_disk(19_400, 29_800),
        gpus=(
            SimulatedGpu((_FINETUNING, _ORPHAN)),
            SimulatedGpu((_SERVING,), mig=True),
        ),
        xids=(SimulatedXid(0, 48, 1_700_000, _ECC_ERROR, before_reboot=True),),
        mps=(_private(29004, MY_NAME),),
        mps_orphans=(_server(_ORPHAN),),
    ),
    SimulatedServer(
        name="annex",
        model="NVIDIA RTX A6000",
        memory_gib=48,
        power_limit_w=300,
        max_clock_mhz=2100,
        driver=("535.183.01", "12.2"),
        cores=24,
        ram_gib=128,
        data_disk=_data_disk(900, 3700),
        sick_driver=True,
        gpus=(SimulatedGpu(),),
    ),
    SimulatedServer(
        name="attic",
        model="NVIDIA GeForce RTX 3090",
        memory_gib=24,
        power_limit_w=350,
        max_clock_mhz=1950,
        driver=("535.261.03", "12.2"),
        cores=16,
        ram_gib=64,
        data_disk=_data_disk(1120, 1860),
        home_free_gib=31,
        has_fans=True,
        flaky=True,
        passing_troubles=True,
        missing_gpus=1,
        gpus=(
            SimulatedGpu(
                (
                    SimulatedJob(
                        4022, "nlp", "python -m ipykernel_launcher", 14.1, 263_000, project="notes"
                    ),
                )
            ),
            SimulatedGpu(),
        ),
        mps=(new_daemon(1502, "root", DEFAULT_PIPE_DIRS[0]),),
    ),
    SimulatedServer(
        name="lab7",
        model="NVIDIA L40S",
        memory_gib=45,
        power_limit_w=350,
        max_clock_mhz=2520,
        driver=("570.86.15", "12.8"),
        cores=64,
        ram_gib=512,
        data_disk=_data_disk(9_100, 14_900),
        gpus=(
            SimulatedGpu(my_runs.TWINS),
            *(SimulatedGpu((job,)) for job in my_runs.SWEEP),
            SimulatedGpu(),
            SimulatedGpu(),
        ),
        overnight=((4, my_runs.FINISHED_OVERNIGHT), (5, my_runs.FAILED_OVERNIGHT)),
    ),
    SimulatedServer(
        name="lab8",
        model="NVIDIA A100 80GB",
        memory_gib=80,
        power_limit_w=400,
        max_clock_mhz=1410,
        driver=("570.86.15", "12.8"),
        cores=96,
        ram_gib=1024,
        data_disk=_data_disk(17_300, 29_800),
        gpus=(
            *(SimulatedGpu((job,)) for job in my_runs.RANKS),
            SimulatedGpu((my_runs.IN_A_TERMINAL,)),
        ),
    ),
    SimulatedServer(
        name="cellar",
        model="NVIDIA RTX A5000",
        memory_gib=24,
        power_limit_w=230,
        max_clock_mhz=1695,
        driver=("550.163.01", "12.4"),
        cores=16,
        ram_gib=128,
        data_disk=_data_disk(2_100, 3700),
        gpus=(SimulatedGpu((my_runs.STALLED,)), SimulatedGpu((my_runs.STARVED,))),
        watched_s=my_runs.HUNG_FOR_S + 90,
    ),
)
