"""A host whose runs make steps at a pace that the test sets, as the tracker sees it each second."""

from dataclasses import dataclass, replace

from gputui.jobs.sharing.tracker import SharingTracker
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.storage.run_rates import RunRates
from tests.unit.doctor.samples import GIB, at, gpu, host, job, my_daemon, server

# The seconds for each step, in the proportions of 23, 69 and 45 minutes for an epoch.
ALONE_S, SLICED_S, MPS_S = 0.23, 0.69, 0.45


@dataclass
class Trainer:
    process: object
    step_s: float
    started_at: float
    stepped_at: float
    gpus: tuple = (0,)
    steps: int = 0
    total_steps: int | None = 5000
    epoch: int = 1
    is_readable: bool = True
    prints_steps: bool = True
    source: str = "stream"
    pause_s: float = 0.0
    look_every_s: int = 1  # unless it is asked, the probe does not read in each sample
    printed_steps_per_s: float | None = None
    seen: Run | None = None

    def advance(self, now):
        while self.stepped_at + self.pause_s + self.step_s <= now:
            self.stepped_at += self.pause_s + self.step_s
            self.steps, self.pause_s = self.steps + 1, 0.0

    def pause(self, seconds):
        self.pause_s += seconds

    def run(self, now):
        if self.seen is None or now % self.look_every_s == 0:
            run = self._read(now)
            if self.source != "tmux":
                self.seen = run
            elif self.seen is None or self.seen.progress.step != self.steps:
                self.seen = replace(run, progress=replace(run.progress, stepped_at=now))
        return self.seen

    def _read(self, now):
        process = replace(self.process, running_s=int(now - self.started_at))
        progress = RunProgress(self.steps, self.total_steps, self.epoch, source=self.source)
        progress = replace(progress, steps_seen=self.steps, stepped_at=self.stepped_at)
        progress = replace(progress, steps_per_s=self.printed_steps_per_s)
        if not self.prints_steps:
            progress = replace(progress, step=None, total_steps=None, epoch=self.steps)
        return Run(process, (process,), progress=progress if self.is_readable else None)


class Scene:
    def __init__(self, folder=None):
        self.folder, self.now, self.trainers, self.others = folder, 1000.0, [], []
        self.gpu_changes, self.changes = {"name": "L40", "utilization_pct": 100}, {}
        self.limits, self._pid = None, 100
        self.restart()

    def restart(self):
        """gputui is started anew, and knows only what it has stored."""
        self.tracker = SharingTracker(RunRates(self.folder))

    def start(self, step_s, command="python train.py", cwd="/p", kind="C", **changes):
        self._pid += 1
        process = job(self._pid, 8 * GIB, kind=kind, command=command, cwd=cwd)
        self.trainers.append(Trainer(process, step_s, self.now, self.now, **changes))
        return self.trainers[-1]

    def end(self):
        self.trainers.clear()

    def sample(self):
        def on(index):
            return [each.process for each in self.trainers if index in each.gpus]

        clients = [each.process for each in self.trainers if each.process.kind == "M+C"]
        daemons = (my_daemon(server("me", *clients, limits=self.limits)),) if clients else ()
        gpus = gpu(*on(0), *self.others, **self.gpu_changes), gpu(*on(1), **self.gpu_changes)
        runs = tuple(each.run(self.now) for each in self.trainers)
        sample = at(self.now, host(*gpus, mps=daemons, runs=runs, server_time=self.now))
        return replace(sample, **self.changes)

    def watch(self, seconds, *, is_seen=True):
        """Returns the Sharing of the first run, at the end."""
        for _second in range(seconds):
            self.now += 1
            for each in self.trainers:
                each.advance(self.now)
            if is_seen:
                self.last = self.tracker.annotate("lab9", self.sample())
        return self.last.runs[0].sharing if is_seen else None

    def learn_alone(self, command="python train.py", **changes):
        self.start(ALONE_S, command, **changes)
        assert self.watch(10) is None
        self.end()

    def twins(self, step_s, command="python train.py", seconds=10, **changes):
        self.end()
        self.start(step_s, command, **changes)
        self.start(step_s, command, **changes)
        return self.watch(seconds)
