"""The files that a simulated server starts with. Their bytes are made up as they are read."""

from collections.abc import Sequence

from gputui.demo.parts import SimulatedServer
from gputui.demo.users import MY_NAME, UIDS

HOME = f"/home/{MY_NAME}"
MTIME = 1_790_000_000
_MB = 1_000_000

# On every server.
SIZES = {
    f"{HOME}/README.txt": 1_240,
    f"{HOME}/train.py": 18_300,
    f"{HOME}/checkpoints/best.pt": 96 * _MB,
    f"{HOME}/checkpoints/epoch-010.pt": 96 * _MB,
    f"{HOME}/datasets/flowers/labels.csv": 88_000,
    **{f"{HOME}/datasets/flowers/images/{n:04}.jpg": 9_000 + n * 7919 % 40_000 for n in range(240)},
    **{f"{HOME}/datasets/speech/shard-{n:02}.tar": (34 + n) * _MB for n in range(4)},
    f"{HOME}/datasets/中文语料.jsonl": 12 * _MB,
    f"{HOME}/embeddings.npy": 154 * _MB,
    **{f"{HOME}/logs/run-{n}.log": 40_000 * n for n in range(1, 4)},
    **{f"/data/vision/coco/part-{n:02}.tar": 95 * _MB for n in range(12)},
    **{f"/data/speech/libri/part-{n:02}.tar": 60 * _MB for n in range(7)},
    **{f"/data/{MY_NAME}/old-runs/epoch-{n}.pt": 96 * _MB for n in range(1, 4)},
}


def of_jobs(server: SimulatedServer) -> dict[str, int]:
    """The sizes of what its jobs have written in their working directories."""
    jobs = [job for gpu in server.gpus for job in (*gpu.jobs, *gpu.holders) if job.project]
    sizes = {}
    for job in jobs:
        folder = f"/home/{job.user}/{job.project}"
        sizes[f"{folder}/config.yaml"] = 600 + job.pid % 900
        sizes[server.log_of(job)] = 31 * job.age_s
        for epoch in (8, 9, 10):
            sizes[f"{folder}/epoch-{epoch}.pt"] = int((20 + 2 * job.memory_gib) * _MB)
    return sizes


def owner_of(parts: Sequence[str]) -> str:
    """The owner of a folder, given as the parts of its path, such as ["home", "vision"]."""
    return parts[1] if len(parts) > 1 and parts[1] in UIDS else "root"


def content(path: str, offset: int, count: int) -> bytes:
    line = f"Simulated by gputui --demo, and safe to delete: {path}\n".encode()
    start = offset % len(line)
    return (line * (count // len(line) + 2))[start : start + count]
