"""The dialog that says how a watched job ended."""

from collections.abc import Iterable

from gputui.i18n.text import _, printable, sentences
from gputui.jobs.job_exit import JobExit
from gputui.present import away, jobs
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.confirm import ConfirmDialog
from gputui.tui.dialogs.modal import DialogLine, Paragraph, Paragraphs


def _quoted(explanation: str, lines: Iterable[str], colour: str) -> Paragraph:
    return Paragraph(explanation, [DialogLine(line, colour=colour) for line in lines])


class JobReport(ConfirmDialog):
    """It opens scrolled to its end, where the last lines of the log and the verdict are."""

    def __init__(self, end: JobExit) -> None:
        paragraphs = [_quoted(jobs.log_heading(log), log.lines, colours().text) for log in end.logs]
        paragraphs += [_quoted(cause, lines, colours().red) for cause, lines in jobs.causes(end)]
        ended = _("{sentence}. ").format(sentence=jobs.ended(end))
        paragraphs.append(Paragraph(ended + sentences(away.story(end), jobs.other_causes(end))))
        super().__init__(f"{printable(end.host)} · pid {end.job.pid}", paragraphs)

    def on_mount(self) -> None:
        self.query_one(Paragraphs).anchor()
