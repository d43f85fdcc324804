"""The key that starts a new job on the selected GPU."""

from collections.abc import Sequence

from gputui.actions.launch import placement
from gputui.doctor.free import availability
from gputui.i18n.text import N_
from gputui.session.session import Session
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection
from gputui.tui.dialogs.plan import PlanDialogs
from gputui.tui.flows.launch import submit
from gputui.tui.flows.launch.draft import Draft


def _gpu_name(session: Session, selection: Selection) -> str:
    """The selected GPU, or its best MIG slice. On a host's row it is empty: any free GPU."""
    sample, index = session.fleet.states[selection.host].sample, selection.gpu_index
    usable = [c for c in session.doctor.candidates(selection.host) if c.device.gpu.index == index]
    if sample and (best := availability.for_one_job(usable, sample)):
        return placement.name_of(best[0].device)
    return "" if index is None else str(index)


async def _start(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    host, sample = selection.host, ui.session.fleet.states[selection.host].sample
    if await submit.may_start(ui, host):
        command, folder = ui.last_launches.get(host, ("", "~"))
        daemon, gpus = sample and sample.my_daemon, selection.gpus(ui.session.fleet)
        mps = bool(daemon and all(map(daemon.serves, gpus)))
        draft = Draft(command, folder, _gpu_name(ui.session, selection), mps, is_suggestion=True)
        await submit.start(ui, host, draft)


NEW_JOB = Key(
    "new_job", "n", _start, N_("Start a job on this GPU"), N_("new job"), takes_hosts=False
)
