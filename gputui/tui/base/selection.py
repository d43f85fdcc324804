"""What the cursor is on, which is what a key acts on."""

from typing import NamedTuple

from gputui.doctor.finding import Finding
from gputui.model.gpu import Gpu, Process
from gputui.model.mps import MpsDaemon, MpsServer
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

    def gpus(self, fleet: Fleet) -> list[Gpu]:
        """The selected GPU, or else all GPUs of the host, as the screen shows them now."""
        sample = fleet.states[self.host].sample
        return [g for g in (sample and sample.gpus) or () if self.gpu_index in (None, g.index)]
