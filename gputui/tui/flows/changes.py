"""The keys that change a host, a GPU or a job, each with its flow."""

from collections.abc import Sequence
from functools import partial

from gputui.actions import gpu_plans, requests
from gputui.doctor.selection import most_pressing
from gputui.i18n.text import N_, _
from gputui.present import findings
from gputui.present.messages import say
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection
from gputui.tui.dialogs.plan import PlanDialogs
from gputui.tui.flows import mps
from gputui.tui.flows.end_job import end_job
from gputui.tui.flows.launch import again


async def _fix(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    doctor, state = ui.session.doctor, ui.session.fleet.states[selection.host]
    chosen = selection.finding or most_pressing(doctor.findings(state.name), selection.gpu_index)
    diagnosis = doctor.diagnoses.get(state.name)
    remedy = diagnosis.unblocking_remedy if diagnosis and (selection.checks or not chosen) else None
    if remedy and (request := requests.apply_to_host(remedy)):
        await ui.workflow.run(hosts, request)
    elif chosen is None or state.sample is None:
        await ui.tell_of_none(state.name, _("There is nothing to fix here."))
    elif list(hosts) == [state.name] and mps.blocks_my_job(chosen, state.sample):
        if await mps.show_way_out(ui, chosen, state.sample):
            await ui.workflow.run(hosts, requests.fix_selected(chosen, whole_kind=False))
    elif list(hosts) == [state.name] and again.is_about_joining_mps(chosen):
        if await again.offer_mps(ui, state.name, chosen, state.sample):
            await ui.workflow.run(hosts, requests.fix_selected(chosen, whole_kind=False))
    elif chosen.remedy is None:
        lines = [findings.headline(chosen), "", findings.explanation(chosen), say(chosen.advice)]
        await ui.tell(state.name, "\n".join(lines + findings.reboot_lines(chosen, state.sample)))
    else:
        request = requests.fix_selected(chosen, whole_kind=list(hosts) != [selection.host])
        await ui.workflow.run(hosts, request)


async def _toggle_persistence(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    await ui.workflow.toggle_persistence(hosts)


async def _toggle_mode(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    whole_host = selection.gpu_index is None or list(hosts) != [selection.host]
    request = requests.toggle_compute_mode(selection.gpus(ui.session.fleet), whole_host=whole_host)
    await ui.workflow.run(hosts, request)


async def _reset(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    if selection.gpu_index is None or not (gpus := selection.gpus(ui.session.fleet)):
        await ui.tell(selection.host, _("Select the GPU to reset."))
    else:
        await ui.run([selection.host], partial(gpu_plans.plan_reset, gpu=gpus[0]))


async def _install_key(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    await ui.workflow.run(hosts, requests.install_my_key())


FIX = Key("fix", "f", _fix, N_("Fix what is wrong, or say what to do"), N_("fix"))
PERSISTENCE = Key(
    "persistence", "p", _toggle_persistence, N_("Turn persistence on or off"), N_("persistence")
)
MODE = Key("mode", "c", _toggle_mode, N_("Switch between default and exclusive mode"))
RESET = Key("reset", "R", _reset, N_("Reset this GPU"), takes_hosts=False)
INSTALL_KEY = Key("install_key", "i", _install_key, N_("Install my key to skip passwords"))
END_JOB = Key(
    "end_job", "x", end_job, N_("End a job"), N_("end job"), takes_several=True, takes_hosts=False
)
END_MPS_JOB = END_JOB._replace(name="end_mps_job", keys="X", help=N_("End this job"), hint="")
