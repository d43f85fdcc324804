"""A job that makes steps at a scripted pace. It runs on a test server; `runs.py` starts it.

It writes its pid to NAME.pid. While NAME.pace exists, that file gives the seconds for a step.
"""

import argparse
import os
import time

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("--step-s", type=float, default=0.1)
parser.add_argument("--steps", type=int, default=100_000, help="in each epoch")
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--tqdm", action="store_true", help="show a real tqdm bar, and no lines")
parser.add_argument("--status", type=int, default=0, help="to exit with")
options = parser.parse_args()


def step_s():
    try:
        with open(options.name + ".pace") as file:
            return float(file.read())
    except (OSError, ValueError):
        return options.step_s


with open(options.name + ".pid", "w") as file:
    file.write(f"{os.getpid()}\n")
due_at = time.monotonic()
for epoch in range(1, options.epochs + 1):
    steps, title = range(1, options.steps + 1), f"Epoch {epoch}/{options.epochs}"
    if options.tqdm:
        from tqdm import tqdm

        steps = tqdm(steps, title)
    for step in steps:
        # By the clock, so that the pace holds on a busy machine.
        due_at += step_s()
        time.sleep(max(due_at - time.monotonic(), 0))
        if not options.tqdm:
            print(f"{title} step {step}/{options.steps} loss {1 / step:.4f}", flush=True)
raise SystemExit(options.status)
