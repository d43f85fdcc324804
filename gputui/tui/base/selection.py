"""What the cursor is on, which is what a key acts on."""

from collections.abc import Sequence
from typing import NamedTuple

from gputui.doctor.finding import Finding
from gputui.i18n.text import _, ngettext
from gputui.jobs.history.run_history import EndedRun
from gputui.jobs.usage import is_mine, launches_on
from gputui.model.gpu import Gpu, Process
from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet


class Selection(NamedTuple):
    host: str
    gpu_index: int | None = None
    process: Process | None = None
    finding: Finding | None = None
    daemon: MpsDaemon | None = None
    orphan: MpsServer | None = None
    checks: bool = False  # it is on the host's checks that could not run
    is_rank: bool = False  # `process` stands for itself alone, even if it leads a run
    ended: EndedRun | None = None
    several: "Several | None" = None  # for a key that takes all that `space` has selected

    def gpus(self, fleet: Fleet) -> list[Gpu]:
        """The selected GPU, or else all GPUs of the host, as the screen shows them now."""
        sample = fleet.states[self.host].sample
        return [g for g in (sample and sample.gpus) or () if self.gpu_index in (None, g.index)]


class Several(NamedTuple):
    """The selected rows that are listed, and how many more were selected."""

    rows: Sequence[Selection]
    hidden: int = 0  # by a filter
    gone: int = 0

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(row.host for row in self.rows))

    @property
    def selection(self) -> Selection:
        """What a flow gets for them. There must be a row."""
        return self.rows[0]._replace(several=self)

    def left_out(self) -> list[str]:
        """The sentences about those that no key acts on."""
        hidden = ngettext(
            "{count} selected job is hidden by the filter, and is left alone.",
            "{count} selected jobs are hidden by the filter, and are left alone.",
            self.hidden,
        )
        gone = ngettext(
            "{count} selected job has gone.", "{count} selected jobs have gone.", self.gone
        )
        pairs = (hidden, self.hidden), (gone, self.gone)
        return [sentence.format(count=count) for sentence, count in pairs if count]


def lost_row_sentence() -> str:
    return _("The row that you selected has gone. Select a row with ↑ or ↓ first.")


def _named_by(finding: Finding) -> list[Process]:
    values = (
        v for message in (finding.summary, *finding.evidence) for v in message.values.values()
    )
    return [value for value in values if isinstance(value, Process)]


def implied_jobs(selection: Selection, sample: Sample) -> list[Process]:
    """The selected process, or else my jobs that the row is about, one for each run."""
    if selection.process:
        return [selection.process]
    index = selection.gpu_index
    named = _named_by(selection.finding) if selection.finding else []
    found = [job for job in named if is_mine(job, sample)]
    if not found:
        gpus = [gpu for gpu in sample.gpus or () if index in (None, gpu.index)]
        found = [job for gpu in gpus for job in gpu.jobs]
        launches = (launch for gpu in gpus for launch in launches_on(gpu, sample))
        found += [launch.process for launch in launches if launch.after_pid is None]
        found += [run.process for run in sample.runs or () if index is None]
    mine = (job for job in found if is_mine(job, sample))
    leaders = (run.process if (run := sample.run_of(job)) else job for job in mine)
    return list({process.identity: process for process in leaders}.values())
