"""Keeps up with all the outputs of a job and of its run, for the log screen."""

from collections.abc import Callable
from dataclasses import replace

from gputui.jobs.inspector import Inspector, JobOutput, NoOutput, NoOutputReason
from gputui.jobs.log_tail import LogTail
from gputui.model.gpu import Process
from gputui.model.run import Run
from gputui.model.run_output import RunOutput


def _to_follow(job: Process, seen: RunOutput) -> JobOutput | None:
    """How to follow an output that the probe has found. None if it holds no text to follow."""
    if not seen.path or seen.why_unreadable not in (None, NoOutputReason.SHARED):
        return None
    if seen.kind == "tmux":
        return JobOutput((), pane=seen.path)
    if seen.kind == "tensorboard" or seen.inode is None:
        return None
    return JobOutput((), seen.path, None, f"/proc/{job.pid}/root{seen.path}", seen.inode)


def _place(output: JobOutput) -> object:
    return output.pane or (output.path, output.inode)


class RunLogs:
    """The job's own stdout and stderr, those of its launcher, and what else the probe has found."""

    def __init__(self, job: Process, describe_gap: Callable[[int | None], str]) -> None:
        self.tails: list[LogTail] = []  # the first is shown
        self.unread: list[JobOutput] = []  # the streams that cannot be followed
        self.failures: dict[LogTail, NoOutputReason] = {}
        self._job = job
        self._describe_gap = describe_gap
        self._has_asked = False

    @property
    def may_grow(self) -> bool:
        """Whether more may come. A log that is gone may be followed by the next of its name."""
        return any(
            tail.job_lives and self.failures.get(tail, NoOutputReason.GONE) is NoOutputReason.GONE
            for tail in self.tails
        )

    def show_next(self) -> None:
        self.tails = self.tails[1:] + self.tails[:1]

    async def find(self, inspector: Inspector, run: Run | None) -> bool:
        """Adds the outputs that are new. Returns whether there are any. Raises a GputuiError."""
        before, is_first = list(self.tails), not self._has_asked
        if is_first:
            await self._ask_host(inspector, run)
        for seen in run.outputs if run else ():
            if (output := _to_follow(self._job, seen)) and self._add(output) and seen.kind != "log":
                self.unread = []  # it is where their pipe leads
        if is_first and run:
            # A job that keeps a log of its own may have printed nothing.
            empty = {seen.path for seen in run.outputs if seen.size_bytes == 0}
            self.tails.sort(key=lambda tail: tail.output.path in empty)
        return is_first or self.tails != before

    async def catch_up(self, inspector: Inspector) -> bool:
        """Returns whether the output that is shown has changed. Raises a GputuiError."""
        changed = []
        # None is tried again: on a hung disk, each try could leave an unkillable process.
        for tail in [tail for tail in self.tails if tail not in self.failures]:
            try:
                changed += [tail] * await tail.catch_up(inspector)
            except NoOutput as refusal:
                self.failures[tail] = refusal.reason
        return any(tail in changed for tail in self.tails[:1])

    async def _ask_host(self, inspector: Inspector, run: Run | None) -> None:
        own = await inspector.outputs(self._job)
        has_launcher = run is not None and run.identity != self._job.identity
        launchers = await inspector.outputs(run.process) if run and has_launcher else ()
        self.unread = [output for output in own if output.why_unreadable and not output.pane]
        for output in (*own, *launchers):
            is_readable = output.pane or not output.why_unreadable
            if (
                is_readable
                and self._add(replace(output, why_unreadable=None))
                and output not in own
            ):
                self.unread = []
        self._has_asked = True

    def _add(self, output: JobOutput) -> bool:
        if any(_place(tail.output) == _place(output) for tail in self.tails):
            return False
        new = LogTail(self._job, output, self._describe_gap)
        for at, tail in enumerate(self.tails):
            if output.path and tail.output.path == output.path and not tail.output.streams:
                # The job has rotated its log.
                self.failures.pop(tail, None)
                self.tails[at] = new
                return True
        self.tails.append(new)
        return True
