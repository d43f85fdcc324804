"""The form that starts a job: what it holds, and the LaunchRequest that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from gputui.actions import values
from gputui.actions.launch import job_command
from gputui.actions.launch.request import LaunchRequest
from gputui.i18n.text import N_, Message, _, printable
from gputui.jobs.invocation import rerun
from gputui.jobs.invocation.invocation import Invocation
from gputui.masking import MASK
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.sample import Sample
from gputui.present.messages import job
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.dialogs.modal import Paragraph

# The values of the last field, besides the pid of a job to wait for.
NOW, AFTER_OLD, END_OLD = "now", "after-old", "end-old"
_MAX_AWAITABLE = 64
_CONTROL_PICTURES, _PRIVATE_USE = 0x2400, 0xE000


@dataclass(frozen=True, slots=True)
class Earlier:
    """The run that is run again."""

    leader: Process
    invocation: Invocation
    gpus: tuple[str, ...]
    is_stored: bool = False  # it is from the history, so its secrets are masked

    def lives_in(self, sample: Sample | None) -> bool:
        if self.is_stored or sample is None:
            return False
        listed = (*sample.jobs, *(each.process for each in sample.launches or ()))
        is_listed = any(each.identity == self.leader.identity for each in listed)
        return is_listed or sample.run_of(self.leader) is not None


@dataclass(frozen=True, slots=True)
class Draft:
    """The text of each field."""

    command: str = ""
    folder: str = "~"
    gpus: str = ""
    mps: bool = False
    start: str = NOW
    earlier: Earlier | None = None
    is_suggestion: bool = False  # the command is that of the last start, and typing replaces it
    skips_the_form: bool = False  # unless its start fails

    def request(self) -> LaunchRequest:
        """Raises a GputuiError if there is no command."""
        earlier, gpus = self.earlier, values.names(self.gpus)
        job_command.parse([self.command])
        request = LaunchRequest((self.command,), self.folder or "~", gpus, mps=self.mps)
        if self.start.isdecimal():
            request = replace(request, after_pid=int(self.start))
        if earlier is None:
            return request
        if earlier.is_stored and MASK in self.command:
            reason = Message(N_("a secret in it was not stored. Type it in place of ***"))
            raise GputuiError(ErrorCode.BAD_COMMAND, reason=reason)
        picks = {*gpus} == {*earlier.gpus} and rerun.picks_its_gpus(
            earlier.invocation, earlier.gpus
        )
        return replace(
            request,
            gpu_count=None if gpus else len(earlier.gpus) or None,
            after_pid=earlier.leader.pid if self.start == AFTER_OLD else request.after_pid,
            replaces=earlier.leader if self.start == END_OLD else None,
            kept=rerun.kept_environment(earlier.invocation, with_numbering=picks),
        )


def editable(text: str) -> tuple[str, Callable[[str], str]]:
    """The text with a stand-in for each character that a field cannot show, and the way back."""
    spare = (chr(code) for code in count(_PRIVATE_USE) if chr(code) not in text)
    stand_ins = {}
    for character in (each for each in dict.fromkeys(text) if printable(each) != each):
        picture = chr(_CONTROL_PICTURES + ord(character)) if character < " " else ""
        stand_ins[character] = picture if picture not in text else next(spare)
    back = str.maketrans({shown: character for character, shown in stand_ins.items()})
    return text.translate(str.maketrans(stand_ins)), lambda edited: edited.translate(back)


def mps_field(is_on: bool) -> FormField:
    options = {"no": _("no"), "yes": _("yes, with my own daemon")}
    return FormField("MPS", options=options, value="yes" if is_on else "no")


def _start_field(draft: Draft, sample: Sample | None) -> FormField:
    if draft.earlier and draft.earlier.lives_in(sample):
        options = {
            NOW: _("keep it, and start beside it"),
            AFTER_OLD: _("keep it, and start when it has ended"),
            END_OLD: _("end it, and start in its place"),
        }
        return FormField(_("Old job"), options=options, value=draft.start)
    options = {NOW: _("none: start now")}
    if sample:
        options |= _awaitable(sample, values.names(draft.gpus), draft.start)
    return FormField(_("After job"), options=options, value=draft.start)


def _awaitable(sample: Sample, wanted: Sequence[str], chosen: str) -> dict[str, str]:
    """The runs and jobs by pid. Those on the wanted GPUs come first, and of those the user's."""
    launches = (each.process for each in sample.launches or ())
    leaders = (run.process if (run := sample.run_of(p)) else p for p in (*sample.jobs, *launches))
    visible = {p.identity: p for p in leaders if p.pid and p.start_ticks is not None}
    placed = [(process, rerun.gpu_names(process, sample)) for process in visible.values()]
    placed.sort(key=lambda p: ({*wanted}.isdisjoint(p[1]), p[0].uid != sample.machine.uid))
    return {
        str(process.pid): f"GPU {','.join(gpus) or '?'}: {job(process)}"
        for at, (process, gpus) in enumerate(placed)
        if at < _MAX_AWAITABLE or str(process.pid) == chosen
    }


def form(
    title: str, advice: Sequence[Paragraph], draft: Draft, sample: Sample | None
) -> Form[Draft]:
    (command, exact_command), (folder, exact_folder) = map(editable, (draft.command, draft.folder))

    def read(command: str, folder: str, gpus: str, mps: str, start: str) -> Draft:
        texts = exact_command(command), exact_folder(folder), gpus
        filled = Draft(*texts, mps == "yes", start, draft.earlier)
        filled.request()
        return filled

    # The planner limits their sizes, with an error. A field's limit would drop a long paste.
    fields = [
        FormField(
            _("Command"),
            "python train.py --lr 1e-3",
            value=command,
            is_replaced_by_typing=draft.is_suggestion,
            max_length=None,
        ),
        FormField(_("Folder"), "~", value=folder, max_length=None),
        FormField(_("GPUs"), _("a free one, or as in 0,1"), value=draft.gpus, is_amount=True),
        mps_field(draft.mps),
        _start_field(draft, sample),
    ]
    return Form(title, advice, fields, _("Show the plan"), read, is_dense=True)
