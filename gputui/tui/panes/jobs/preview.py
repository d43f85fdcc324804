"""The box under the list of jobs, which says more about the selected one."""

from collections.abc import Iterator

from rich.cells import chop_cells
from rich.text import Text
from textual.widgets import Static

from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.jobs.usage import Job
from gputui.jobs.watchlist import WatchedJob
from gputui.present import jobs
from gputui.present.hosts import known
from gputui.tui.base import keys
from gputui.tui.base.table import fit
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes import run_cells

_LINES_WITHOUT_RUNS = 4
_MIN_LINES, _MAX_LINES = 6, 12
_MAX_SENTENCE_LINES = 3


class Preview(Static):
    """Its height does not depend on the job, so moving the cursor never moves the list."""

    DEFAULT_CSS = """
    Preview { height: 6; padding: 0 1; border: round $border-blurred; text-wrap: nowrap; }
    """
    _height = _LINES_WITHOUT_RUNS
    _shown: object = None

    def make_room(self, pane_height: int, *, has_runs: bool) -> None:
        for_runs = min(max(pane_height // 4, _MIN_LINES), _MAX_LINES)
        self._height = for_runs if has_runs else _LINES_WITHOUT_RUNS
        self.styles.height = self._height + 2

    def show(self, job: Job | None, width: int) -> None:
        """`width` is that of the text inside the border."""
        width = max(width, 8)
        lines = [fit(line, width) for line in self._lines(job, width)] if job else []
        if lines != self._shown:
            self._shown = lines
            self.update(Text("\n").join(lines), layout=False)  # a layout redraws everything

    def _lines(self, job: Job, width: int) -> list[Text]:
        console, sentences = self.app.console, []
        for sentence in _sentences(job):
            sentences += _within(list(sentence.wrap(console, width)), _MAX_SENTENCE_LINES)
        output = job.run.last_lines if job.run else ()
        command = [Text(part, "bold") for part in chop_cells(known(job.process.command), width)]
        facts = list(dim(" · ".join(_facts(job))).wrap(console, width))
        # These two get more than a line each only if half of the box is left for the output.
        room = max(self._height - len(sentences) - min(len(output), self._height // 2), 2)
        lines = _within(command, room - 1)
        lines += _within(facts, room - len(lines)) + sentences
        shown = output[max(len(output) - (self._height - len(lines)), 0) :]
        style = colours().text if job.is_live else colours().dim
        lines += [Text.assemble(dim("│ "), (printable(line), style)) for line in shown]
        return lines[: self._height]


def _within(lines: list[Text], count: int) -> list[Text]:
    """At most that many lines. The last is made too long if more follow, so that it shows a cut."""
    if len(lines) <= count:
        return lines
    lines[count - 1].rstrip()
    return [*lines[: count - 1], Text(" ").join(lines[count - 1 : count + 1])]


def _facts(job: Job) -> Iterator[str]:
    process = job.process
    if count := len({rank.process.identity for rank in job.ranks}):
        sentence = ngettext(
            "{count} job ({key} lists it)", "{count} jobs ({key} lists them)", count
        )
        yield sentence.format(count=count, key=keys.shown("ranks"))
    yield from jobs.whereabouts(process)
    if process.kind:
        yield _("type {kind}").format(kind=known(process.kind))
    figures = (
        (_("SHARE"), process.gpu_pct, units.number(process.gpu_pct, "%")),
        (_("CPU"), process.cpu_pct, units.number(process.cpu_pct, "%")),
        (_("RAM"), process.ram_bytes, units.memory(process.ram_bytes)),
        (_("TIME"), process.running_s, units.duration(process.running_s)),
    )
    yield from (f"{name} {shown}" for name, value, shown in figures if value is not None)


def _sentences(job: Job) -> Iterator[Text]:
    if job.launch and (job.launch.after_pid or not job.run):
        yield run_cells.launch_sentence(job.launch)
    elif job.run:
        yield run_cells.progress_or_reason(job.run, job.read_at, is_live=job.is_live)
    if job.watched:
        yield Text(_watch_status(job.watched), colours().pink)


def _watch_status(watched: WatchedJob) -> str:
    if watched.exit:
        sentence = _("{when} {details} shows its last lines; {mark} removes it.")
        when = jobs.ended_when(watched.exit)
        return sentence.format(when=when, details=keys.shown("details"), mark=keys.shown("watch"))
    if watched.outputs and all(output.why_unreadable for output in watched.outputs):
        return _("Marked: you will be notified when it ends, but its output cannot be read.")
    return _("Marked: you will be notified when it ends.")
