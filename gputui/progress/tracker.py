"""Adds each run's progress and last lines to a host's Samples."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from gputui.model.run import Run
from gputui.model.sample import Sample

if TYPE_CHECKING:
    from gputui.progress.run_follower import RunFollower

# A longer wait for a Sample, unless all take that long, is a gap in gputui's own watching.
MAX_SAMPLE_GAP_S = 15.0

_Identity = tuple[int | None, int | None]


@dataclass(slots=True)
class _Host:
    followers: dict[_Identity, "RunFollower"] = field(default_factory=dict)
    sampled_at: float | None = None
    interval_s: float = 0.0


class ProgressTracker:
    """One of the Fleet's annotators."""

    def __init__(self) -> None:
        self._hosts: dict[str, _Host] = {}

    def annotate(self, name: str, sample: Sample) -> Sample:
        if not sample.runs:
            if sample.runs is not None:
                self._hosts.pop(name, None)
            return sample
        # Late, because its patterns take time to compile, and many hosts have no run.
        from gputui.progress.run_follower import Now, RunFollower

        host = self._hosts.setdefault(name, _Host())
        server_time = sample.taken_at if sample.server_time is None else sample.server_time
        now = Now(server_time, sample.taken_at)
        interval_s = 0.0 if host.sampled_at is None else now.server - host.sampled_at
        if not -1 <= interval_s <= max(MAX_SAMPLE_GAP_S, min(2 * host.interval_s, 120)):
            for follower in host.followers.values():
                follower.interrupt(now)
        host.sampled_at, host.interval_s = now.server, interval_s
        followers, runs = {}, []
        for run in sample.runs:
            identity = run.identity
            follower = followers[identity] = host.followers.get(identity) or RunFollower(now)
            runs.append(follower.annotate(run, now, partial(_power_w, sample, run)))
        host.followers = followers
        return replace(sample, runs=tuple(runs))


def _power_w(sample: Sample, run: Run) -> float | None:
    draws = [gpu.power_w for gpu in sample.gpus_of(run)]
    return sum(filter(None, draws)) if draws and None not in draws else None
