"""The hosts, cards and findings that a command line names."""

from argparse import Namespace
from collections.abc import Sequence

from gputui.actions import values
from gputui.cli.arguments import UsageError
from gputui.doctor.examiner import Diagnosis
from gputui.doctor.finding import Finding, FindingId
from gputui.model.problem import Cause, Problem
from gputui.text import _


def hosts(options: Namespace) -> tuple[str, ...]:
    if not (names := values.names(options.host)):
        raise Problem(Cause.BAD_HOST, host=options.host)
    return names


def gpus(text: str | None) -> tuple[str, ...]:
    names = values.names(text or "")
    if text is not None and not names:  # an unset variable in a script must not mean every card
        raise UsageError(_("The list of GPUs is empty. Write indices or UUIDs, as in 0,1."))
    return names


def findings(diagnosis: Diagnosis, wanted: FindingId, names: Sequence[str]) -> list[Finding]:
    """Those about the named cards, or about the whole host."""
    every = diagnosis.sample.gpus or ()
    cards = {name: gpu for gpu in every for name in (str(gpu.index), gpu.uuid, gpu.bus_id)}
    for name in names:
        if name not in cards:
            raise Problem(Cause.NO_SUCH_GPU, name=name, gpus=every)
    bus_ids = {None, *(cards[name].bus_id for name in names)}
    return [f for f in diagnosis.findings if f.id is wanted and (not names or f.bus_id in bus_ids)]


def only_with(options: Namespace, what: str, *flags: str) -> None:
    """Refuses those of the flags that were given."""
    for flag in flags:
        if getattr(options, flag.lstrip("-").replace("-", "_")) not in (None, False):
            raise UsageError(_("{flag} goes only with {what}.").format(flag=flag, what=what))
