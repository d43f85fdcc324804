"""How a marked job ended."""

from gputui.events.event import Ending
from gputui.text import _, printable
from gputui.tui import look
from gputui.tui.boxes import Line, Passage, Passages
from gputui.tui.dialogs import Dialog, Question
from gputui.wording import jobs


class JobReport(Dialog):
    """Opens at its end, where the very last lines and the verdict are."""

    def __init__(self, ending: Ending) -> None:
        passages = [
            Passage(jobs.destination(output), [Line(line, colour=look.TEXT) for line in lines])
            for output, lines in ending.logs
        ]
        for sentence, evidence in jobs.causes(ending):
            passages.append(Passage(sentence, [Line(line, colour=look.RED) for line in evidence]))
        ended = _("{sentence}. ").format(sentence=jobs.ended(ending))
        passages.append(Passage(f"{ended}{jobs.ended_when(ending)} {jobs.other_causes(ending)}"))
        title = f"{printable(ending.host)} · pid {ending.job.pid}"
        super().__init__(Question(title, passages), interrupts_typing=False)

    def on_mount(self) -> None:
        self.query_one(Passages).anchor()
