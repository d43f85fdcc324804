"""Keeps up with the file or the tmux pane that a job writes to."""

import re
from collections.abc import Callable

from gputui.jobs.inspector import Inspector, JobOutput
from gputui.model.gpu import Process
from gputui.progress.log_text import LogText

# Read twice, to notice a file that was emptied and has grown past its old size again.
_OVERLAP_BYTES = 64


class LogTail:
    """Follows one log, as `tail -f` does."""

    def __init__(
        self,
        job: Process,
        output: JobOutput,
        describe_gap: Callable[[int | None], str] = lambda _: "",
    ) -> None:
        """`describe_gap` gets the number of bytes skipped, or None if the file was emptied."""
        self.output = output
        self.text = LogText()
        self.job_lives = True
        self._job = job
        self._describe_gap = describe_gap
        self._end = 0
        self._last_bytes = b""

    async def catch_up(self, inspector: Inspector) -> bool:
        """Returns whether there was anything new to read. Raises NoOutput or a GputuiError."""
        if self.output.pane:
            return await self._capture(inspector)
        wanted = self._end - len(self._last_bytes)
        start, data, self.job_lives = await inspector.read(self._job, self.output, wanted)
        if start == wanted and data.startswith(self._last_bytes):
            new = data[len(self._last_bytes) :]
        elif start <= wanted:
            self.text.interrupt(self._describe_gap(None))
            self._end, self._last_bytes = 0, b""
            await self.catch_up(inspector)
            return True
        elif start <= self._end:
            new = data[self._end - start :]
        else:
            if self._end:
                self.text.interrupt(self._describe_gap(start - self._end))
            new = re.sub(rb"\A[^\r\n]*[\r\n](?=.)", b"", data, count=1, flags=re.S)  # half a line
        self.text.feed(new)
        self._end, self._last_bytes = start + len(data), data[-_OVERLAP_BYTES:]
        return bool(new)

    async def _capture(self, inspector: Inspector) -> bool:
        """Any line of a pane may have been redrawn, so all of it is read again."""
        _, data, self.job_lives = await inspector.read(self._job, self.output, 0)
        before, self._last_bytes = self._last_bytes, data
        if data != before:
            self.text = LogText()
            self.text.feed(data.rstrip(b" \n"))
        return data != before
