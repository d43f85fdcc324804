"""What progress and the verdict on sharing cost the client: `python -m benchmarks.progress`."""

import time
from collections.abc import Callable
from statistics import mean

from gputui.jobs.sharing.tracker import SharingTracker
from gputui.model.gpu import Gpu, Process
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.model.sample import Sample
from gputui.probe.output_limit import FIRST_BYTES, LEAST_BYTES, MOST_BYTES
from gputui.progress.tracker import ProgressTracker
from gputui.storage.run_rates import RunRates

RUNS, SECONDS, READ_EVERY_S = 16, 60, 3
TOTAL = 10**7


def bar(step: int) -> str:
    times = f"{step // 600:02}:{step // 10 % 60:02}<99:00"
    return f"\rEpoch 1/9:   0%|          | {step}/{TOTAL} [{times}, 10.00it/s, loss=0.{step}]"


def line(step: int) -> str:
    return f"epoch 1/9 step {step}/{TOTAL} loss 0.{step}\n"


def cpu_ms(printed: Callable[[int], str], steps_per_s: int) -> tuple[float, float, float]:
    """For the first Sample's progress, and for each later one's progress and sharing."""
    progress, sharing, progress_s, sharing_s = (
        ProgressTracker(),
        SharingTracker(RunRates(None)),
        [],
        [],
    )
    jobs = [Process(pid, command=f"python train.py --seed {pid}") for pid in range(1, RUNS + 1)]
    gpus = tuple(Gpu(at, processes=tuple(jobs[at :: RUNS // 2])) for at in range(RUNS // 2))
    runs: list[Run] = []
    for second in range(SECONDS + 1):
        if second % READ_EVERY_S == 0:
            runs = []
            for at, job in enumerate(jobs):
                last = 10_000 * (at + 1) + second * steps_per_s
                text = "".join(map(printed, range(last - 1500, last)))
                new_bytes = READ_EVERY_S * steps_per_s * len(printed(last))
                window = min(max(new_bytes + 300, LEAST_BYTES), MOST_BYTES)
                text = text[-(window if second else FIRST_BYTES) :]
                size, written_at = last * len(printed(last)), second * bool(steps_per_s)
                output = RunOutput(
                    "stream", "log", text=text, size_bytes=size, written_at=written_at
                )
                runs.append(Run(job, (job,), (output,)))
        sample = Sample(
            second, gpus=gpus, gpus_read_at=second, runs=tuple(runs), server_time=second
        )
        began = time.process_time()
        sample = progress.annotate("host", sample)
        progress_s.append((between := time.process_time()) - began)
        sample = sharing.annotate("host", sample)
        sharing_s.append(time.process_time() - between)
    assert all(run.progress and run.progress.step and run.sharing for run in sample.runs or ())
    return 1000 * progress_s[0], 1000 * mean(progress_s[1:]), 1000 * mean(sharing_s[1:])


if __name__ == "__main__":
    cpu_ms(line, 0)  # loads the parser
    print(f"{RUNS} runs, ms of CPU: the first sample; then progress and sharing in each sample")
    for name, printed, steps_per_s in (
        ("no new output", line, 0),
        ("one line a second", line, 1),
        ("tqdm, 10 drawings a second", bar, 10),
        ("10,000 lines a second", line, 10_000),
    ):
        print("{:30}{:8.0f}{:8.1f}{:8.1f}".format(name, *cpu_ms(printed, steps_per_s)))
