"""A run whose outputs a test writes, and a ProgressTracker that looks at them as the probe does."""

from dataclasses import replace

from gputui.model.gpu import Process
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.model.sample import Sample
from gputui.probe.intervals import LOGS_EVERY_S, PANES_EVERY_S
from gputui.probe.scroll_meter import Capture, ScrollMeter, ends_in_a_bar, is_full
from gputui.progress.tracker import ProgressTracker

START = 1_800_000_000.0  # on the server's clock
CLIENT_AHEAD_S = 5000
FIRST_BYTES, LATER_BYTES = 48 << 10, 4 << 10


class Log:
    """A file. `buffer_bytes` holds text back as Python's `print` does."""

    read_every_s, is_read_again = LOGS_EVERY_S, False

    def __init__(self, kind="stream", buffer_bytes=0, **fields):
        self.data, self.written_at = b"", START
        self._fields = {"kind": kind, "path": f"/log/{id(self)}", "inode": 1, **fields}
        self._held, self._buffer_bytes = b"", buffer_bytes
        self._output = None

    def write(self, text, at):
        self._held += text if isinstance(text, bytes) else text.encode()
        if len(self._held) > self._buffer_bytes:
            self.data, self._held, self.written_at = self.data + self._held, b"", at

    def output(self, _now):
        known = self._output
        if not known or (known.size_bytes, known.written_at) != (len(self.data), self.written_at):
            text = self.data[-(LATER_BYTES if known else FIRST_BYTES) :]
            self._output = RunOutput(
                text=text.decode(errors="surrogateescape"),
                size_bytes=len(self.data),
                written_at=self.written_at,
                **self._fields,
            )
        return self._output


class Pane:
    """A tmux pane of 24 rows, which knows carriage returns and moving up.

    For each byte that it prints, the job writes `other_bytes` elsewhere, as to its data loaders.
    """

    read_every_s = PANES_EVERY_S

    def __init__(self, history_rows=0, other_bytes=0, **fields):
        self._written_bytes, self._other_bytes = 0, other_bytes
        self._history_rows, self._scroll, self._read_at = history_rows, ScrollMeter(), START
        self._rows, self._below = [""], 0
        self._output, self._active_at = (
            RunOutput("tmux", "%0", is_timed_by_tmux=True, **fields),
            START,
        )

    def write(self, text, at):
        self._written_bytes += len(text.encode()) * (1 + self._other_bytes)
        self._active_at = at if text else self._active_at
        for piece in text.replace("\x1b[A", "\0\1\0").replace("\n", "\0\n\0").split("\0"):
            if piece == "\1" or (piece == "\n" and self._below):
                self._below = min(self._below + (1 if piece == "\1" else -1), len(self._rows) - 1)
            elif piece == "\n":
                self._rows.append("")
            else:
                row = -1 - self._below
                self._rows[row] = (self._rows[row] + piece).rstrip("\r").rpartition("\r")[2]

    @property
    def is_read_again(self):
        return self._scroll.needs_a_close_capture

    def output(self, now):
        text = "\n".join(self._rows[-24:]).rstrip() + "\n"
        rows = self._history_rows + max(len(self._rows) - 24, 0)
        history = f"{rows if rows <= 2000 else 1801 + (rows - 1801) % 200} 2000 24"
        since_s, printed = now - self._read_at, None
        if (is_full(history) or self._rows[-1]) and not ends_in_a_bar(text):
            printed = self._written_bytes
        back = "".join(f"{r}\n" for r in self._rows[-24 - self._scroll.rows_back(since_s) : -24])
        scrolled = self._scroll.update(Capture(text, history, back, printed), since_s)
        self._read_at = now
        self._output = (
            self._output if scrolled is not None else replace(self._output, scrolled_bytes=None)
        )
        if text != self._output.text or scrolled not in (None, self._output.scrolled_bytes):
            at = min(int(self._active_at) + 1, now)
            self._output = replace(
                self._output,
                text=text,
                written_at=at,
                scrolled_bytes=scrolled,
                printed_bytes=printed,
            )
        return self._output


class Watch:
    """Plays a job's script, and takes a Sample every second. The run began `age_s` before."""

    def __init__(self, *outputs, age_s=0):
        self.outputs = list(outputs or [Log()])
        self.now, self._age_s = START, age_s
        self.is_looking, self.sample_every_s = True, 1
        self.history, self._reads = [], {}
        self._tracker, self._looks_at = ProgressTracker(), START + 0.37

    def write(self, text, to=0):
        self.outputs[to].write(text, self.now)

    def wait(self, seconds):
        end = self.now + seconds
        while self._looks_at <= end:
            self.now = self._looks_at
            self._looks_at += self.sample_every_s + self.lateness_s()
            if self.is_looking:
                self.look(is_fresh=False)
        self.now = end

    def play(self, texts, step_s, to=0):
        """Waits for each step, and then prints its text."""
        for text in texts:
            self.wait(step_s)
            self.write(text, to)

    def lateness_s(self):
        return 0

    def annotated(self, sample):
        """Adds what else the host shows."""
        return sample

    def _read(self, source, is_fresh):
        if isinstance(source, RunOutput):
            return source
        is_due = self.now - self._reads.get(source, (0,))[0] >= source.read_every_s
        if is_fresh or is_due or source.is_read_again:
            self._reads[source] = self.now, source.output(self.now)
        return self._reads[source][1]

    def look(self, is_fresh=True):
        process = Process(7, start_ticks=7, running_s=int(self.now - START + self._age_s))
        outputs = (self._read(source, is_fresh) for source in self.outputs)
        run = Run(process, (process,), tuple(outputs))
        sample = Sample(self.now + CLIENT_AHEAD_S, runs=(run,), server_time=self.now)
        self.sample = self._tracker.annotate("lab9", self.annotated(sample))
        self.history.append(self.sample.runs[0])
        return self.sample.runs[0]

    @property
    def progress(self):
        return self.look().progress


def place(run):
    """A run's step, total, epoch and epochs, or else why they are unknown."""
    if not (progress := run.progress):
        return run.no_progress_reason
    return progress.step, progress.total_steps, progress.epoch, progress.total_epochs


def first_look(text, output=None, age_s=0):
    watch = Watch(output or Log(), age_s=age_s)
    watch.write(text)
    return watch.look()


def bar(step, total, label="", step_s=0.1):
    """One drawing of tqdm's bar, by tqdm itself."""
    from tqdm import tqdm

    return "\r" + tqdm.format_meter(step, total, step * step_s, prefix=label)


def bars(total, label="", step_s=0.1, first=0, last=None, nested=False):
    steps = range(first, (total if last is None else last) + 1)
    drawn = (bar(step, total, label, step_s) for step in steps)
    return [f"\n{each}\x1b[A" for each in drawn] if nested else list(drawn)
