"""Compares gputui's verdict on sharing with what the jobs themselves have counted."""

import json
import time

from tests.hardware.machine import Failed, Skipped

TOLERANCE = 0.15
_ATTEMPTS = 3


class SharingCheck:
    """Measure one job alone first, and then pairs of jobs."""

    def __init__(self, machine):
        self._machine = machine
        self.alone_steps_per_s = None

    def alone(self, job):
        """`gputui jobs` is to remember the job's rate, as it does for a user."""
        ((listed, self.alone_steps_per_s),) = self._watch([job])
        if listed["sharing"] is not None:
            self.alone_steps_per_s = None
            raise Skipped("another job has started on the GPU")
        return f"alone: {self.alone_steps_per_s:.1f} steps/s by the job's own count"

    def together(self, jobs, mode):
        for _attempt in range(_ATTEMPTS):
            watched = self._watch(jobs)
            counted = sum(rate for _listed, rate in watched) / self.alone_steps_per_s
            said = [listed["sharing"] for listed, _rate in watched]
            if all(self._agrees(each, mode, counted) for each in said):
                throughput = said[0]["card_throughput"]
                return f"{mode}: gputui says {throughput:.2f}, the jobs' own counts {counted:.2f}"
        raise Failed(
            f"{mode}: the jobs' own counts give {counted:.2f}, and {self.alone_steps_per_s:.1f} "
            f"steps/s alone, but gputui says {said}"
        )

    def _agrees(self, sharing, mode, counted):
        if sharing is None or sharing["mode"] != mode or sharing["card_throughput"] is None:
            return False
        ratios = (
            sharing["card_throughput"] / counted,
            sharing["alone_steps_per_s"] / self.alone_steps_per_s,
        )
        return all(abs(ratio - 1) <= TOLERANCE for ratio in ratios)

    def _watch(self, jobs):
        """Each job's entry in `gputui jobs`, and the rate that it has counted during that call."""
        began_at, before = time.monotonic(), [job.steps() for job in jobs]
        result = self._machine.gputui("jobs", "local", "--json")
        seconds, after = time.monotonic() - began_at, [job.steps() for job in jobs]
        if not result.stdout:
            raise Failed(f"`gputui jobs` failed: {result.stderr.strip()}")
        listed = {each["pid"]: each for each in json.loads(result.stdout)["jobs"]}
        if missing := [job.pid for job in jobs if job.pid not in listed]:
            raise Failed(f"`gputui jobs` does not list the pids {missing}")
        rates = [(last - first) / seconds for first, last in zip(before, after, strict=True)]
        if not all(rates):
            raise Failed("a CUDA job has made no step")
        return [(listed[job.pid], rate) for job, rate in zip(jobs, rates, strict=True)]
