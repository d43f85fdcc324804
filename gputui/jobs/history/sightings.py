"""The user's runs and launches in one Sample, each listed once."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from gputui.doctor.desktops import is_desktop
from gputui.jobs.last_seen import LastSeen, UsedGpu, bookmarks_of
from gputui.model.gpu import Gpu, Process
from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.model.sample import Sample

_MAX_MEMBERS = 64


class Sighting(NamedTuple):
    """A run of the user's. A launch that has reached no GPU yet is a run with no jobs."""

    run: Run
    gpus: tuple[Gpu, ...]  # on which it works, or which it has claimed
    at: float
    launch: Launch | None = None

    @property
    def process(self) -> Process:
        return self.run.process

    @property
    def members(self) -> tuple[Process, ...]:
        """Its other processes, with only what identifies them."""
        others = dict.fromkeys(each.identity for each in self.run.members)
        others.pop(self.process.identity, None)
        return tuple(Process(pid, start_ticks=ticks) for pid, ticks in others)[:_MAX_MEMBERS]

    @property
    def after_pid(self) -> int | None:
        return self.launch.after_pid if self.launch else None

    @property
    def is_waiting(self) -> bool:
        return self.after_pid is not None

    @property
    def log(self) -> str | None:
        """The path of the file that its output goes to."""
        if self.launch and self.launch.folder:
            return f"{self.launch.folder}/log"
        return next(
            (o.path for o in self.run.outputs if o.kind in ("stream", "log") and o.inode), None
        )

    def noted(self, earlier: LastSeen | None) -> LastSeen:
        """What to remember of it. What this Sample lacks is kept from `earlier`."""
        earlier = earlier or LastSeen(self.process, self.at)
        process = self.process if self.process.command else earlier.process
        return replace(
            earlier,
            process=replace(process, cwd=process.cwd or earlier.process.cwd),
            at=self.at,
            members=self.members or earlier.members,
            gpus=tuple(dict.fromkeys((*earlier.gpus, *map(UsedGpu.of, self.gpus)))),
            bookmarks=bookmarks_of(self.run, earlier.bookmarks) or earlier.bookmarks,
            progress=self.run.progress or earlier.progress,
            launch_folder=self.launch.folder if self.launch else earlier.launch_folder,
        )

    def adds_to(self, seen: LastSeen) -> bool:
        """Whether it shows a GPU, an output or a first step that `seen` lacks."""
        paths = {each.output.path for each in seen.bookmarks}
        return (
            bool(self.run.progress and not seen.progress)
            or any(UsedGpu.of(gpu) not in seen.gpus for gpu in self.gpus)
            or any(each.text is not None and each.path not in paths for each in self.run.outputs)
        )


def sightings(sample: Sample) -> list[Sighting]:
    mine = (each for each in sample.launches or () if _is_mine(each.process, sample))
    launches = {launch.process.identity: launch for launch in mine}
    runs = {run.identity: run for run in (*(sample.runs or ()), *_ungrouped(sample))}
    gpus, places = sample.gpus or (), defaultdict(list)
    for place, gpu in enumerate(gpus):  # `Sample.gpus_of` would go through all jobs for each run
        for job in gpu.jobs:
            places[job.identity].append(place)
    runs |= {key: Run(launch.process) for key, launch in launches.items() if key not in runs}
    found = []
    for identity, run in runs.items():
        launch = launches.get(identity)
        used = {place for each in (run.process, *run.members) for place in places[each.identity]}
        own = tuple(gpus[at] for at in sorted(used)) or (_claimed(launch, sample) if launch else ())
        found.append(Sighting(run, own, sample.taken_at, launch))
    return found


def _is_mine(process: Process, sample: Sample) -> bool:
    if process.uid is not None and sample.machine.uid is not None:
        return process.uid == sample.machine.uid
    return process.user is not None and process.user == sample.machine.user


def _ungrouped(sample: Sample) -> list[Run]:
    """A run for each other job of the user's, as on a host without Python."""
    if sample.driver.error or sample.driver.released:  # its list of jobs is out of date
        return []
    waiting = (job for daemon in sample.mps or () for job in daemon.waiting or ())
    listed = (job for gpu in sample.gpus or () for job in gpu.processes or ())
    grouped = {each.identity for run in sample.runs or () for each in (run.process, *run.members)}
    jobs = {
        job.identity: job
        for job in (*waiting, *listed)
        if _is_mine(job, sample) and job.identity not in grouped and job.is_job
    }
    return [Run(job) for job in jobs.values() if job.pid and not (job.has_ended or is_desktop(job))]


def _claimed(launch: Launch, sample: Sample) -> tuple[Gpu, ...]:
    return tuple(
        gpu
        for gpu in sample.gpus or ()
        if gpu.uuid in launch.devices
        or any(part.uuid in launch.devices for part in gpu.mig_slices or ())
    )
