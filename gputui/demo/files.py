"""The files of a simulated server. Their bytes are made up as they are read."""

import posixpath

from gputui.demo.parts import MY_NAME

HOME = f"/home/{MY_NAME}"
MTIME = 1_790_000_000
_MB = 1_000_000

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
}


def _folders() -> dict[str, set[str]]:
    folders: dict[str, set[str]] = {}
    for path in SIZES:
        while path != "/":
            path, name = posixpath.split(path)
            folders.setdefault(path, set()).add(name)
    return folders


FOLDERS = _folders()


def content(path: str, offset: int, count: int) -> bytes:
    count = max(min(count, SIZES[path] - offset), 0)
    line = f"Simulated by gputui --demo, and safe to delete: {path}\n".encode()
    start = offset % len(line)
    return (line * (count // len(line) + 2))[start : start + count]
