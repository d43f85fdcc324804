"""What reading progress costs the client: `python -m benchmarks.progress`."""

import time
from collections.abc import Callable

from gputui.model.gpu import Process
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.model.sample import Sample
from gputui.probe.output_limit import FIRST_BYTES, LATER_BYTES
from gputui.progress.tracker import ProgressTracker

RUNS, SECONDS, READ_EVERY_S = 16, 60, 3
TOTAL = 10**7


def bar(step: int) -> str:
    times = f"{step // 600:02}:{step // 10 % 60:02}<99:00"
    return f"\rEpoch 1/9:   0%|          | {step}/{TOTAL} [{times}, 10.00it/s, loss=0.{step}]"


def line(step: int) -> str:
    return f"epoch 1/9 step {step}/{TOTAL} loss 0.{step}\n"


def cpu_ms(printed: Callable[[int], str], steps_per_s: int) -> tuple[float, float]:
    """For the first Sample, and for each later one."""
    tracker, times = ProgressTracker(), []
    runs: list[Run] = []
    for second in range(SECONDS + 1):
        if second % READ_EVERY_S == 0:
            runs = []
            for pid in range(RUNS):
                last = 10_000 * (pid + 1) + second * steps_per_s
                text = "".join(map(printed, range(last - 1500, last)))
                text = text[-(LATER_BYTES if second else FIRST_BYTES) :]
                size = last * len(printed(last))
                output = RunOutput("stream", "log", text=text, size_bytes=size, written_at=second)
                runs.append(Run(Process(pid), outputs=(output,)))
        began = time.process_time()
        sample = tracker.annotate("host", Sample(second, runs=tuple(runs), server_time=second))
        times.append(1000 * (time.process_time() - began))
    assert all(run.progress and run.progress.step for run in sample.runs or ())
    return times[0], sum(times[1:]) / SECONDS


if __name__ == "__main__":
    cpu_ms(line, 0)  # loads the parser
    print(f"CPU time for {RUNS} runs, in ms: the first sample, and each later one")
    for name, printed, steps_per_s in (
        ("no new output", line, 0),
        ("one line a second", line, 1),
        ("tqdm, 10 drawings a second", bar, 10),
        ("10,000 lines a second", line, 10_000),
    ):
        print("{:30}{:8.0f}{:8.1f}".format(name, *cpu_ms(printed, steps_per_s)))
