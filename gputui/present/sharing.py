"""The words for whether it pays to share a GPU."""

from gputui.i18n import units
from gputui.i18n.text import N_, _
from gputui.model import sharing as names
from gputui.model.sharing import MPS, Sharing
from gputui.present.hosts import Phrase, Tone

_EVEN = 0.03  # a smaller difference is within the error of the measurement

# For each reason: a few words for a row, and what the user can do about it.
_NO_VERDICT = {
    names.MEASURING: (
        N_("measuring"),
        N_("The verdict comes once gputui has watched a few steps, as the app does."),
    ),
    names.NO_RATE_ALONE: (
        N_("no rate alone yet"),
        N_("To get one, run this command alone on such a GPU while gputui watches."),
    ),
    names.NEIGHBOUR_NOT_ALONE: (
        N_("no rate alone for its neighbour"),
        N_("To get one, run that command alone on such a GPU while gputui watches."),
    ),
    names.NO_PROGRESS: (
        N_("its steps cannot be read"),
        N_("A verdict needs the steps of every job on the GPU."),
    ),
    names.NEIGHBOUR_UNREADABLE: (
        N_("its neighbour's steps cannot be read"),
        N_("A verdict needs the steps of every job on the GPU."),
    ),
    names.OTHER_USER: (
        N_("shared with a job that is not yours"),
        N_("A verdict needs the steps of every job on the GPU."),
    ),
    names.SEVERAL_GPUS: (
        N_("other neighbours on each of its GPUs"),
        N_("No single verdict holds for all of them."),
    ),
}
_BORROWED = {
    names.SIMILAR_COMMAND: N_("alone {rate} (a similar command)"),
    names.OTHER_HOST: N_("alone {rate} (another host)"),
    names.BETWEEN_LOOKS: N_("alone {rate} (between two looks)"),
    names.ALONE_UNDER_MPS: N_("alone {rate} (under MPS)"),
}


def comparison(throughput: float) -> str:
    """Such as "33% slower than running them in turn"."""
    percent = round(abs(throughput - 1) * 100)
    if percent == 0:
        return _("as fast as running them in turn")
    if throughput < 1:
        return _("{percent}% slower than running them in turn").format(percent=percent)
    return _("{percent}% faster than running them in turn").format(percent=percent)


def verdict(sharing: Sharing) -> Phrase:
    """One plain verdict, or the reason that there is none."""
    throughput = sharing.card_throughput
    if throughput is None:
        words = _NO_VERDICT.get(sharing.no_verdict_reason or "", _NO_VERDICT[names.MEASURING])
        return Phrase(_(words[0]), Tone.QUIET)
    text = comparison(throughput)
    if sharing.mode == MPS:
        text = _("MPS: {comparison}").format(comparison=text)
    if abs(throughput - 1) < _EVEN:
        return Phrase(text)
    return Phrase(text, Tone.GOOD if throughput > 1 else Tone.WARNING)


def short_verdict(sharing: Sharing) -> str:
    """Such as "sharing: 33% slower" or "MPS: 2% faster". It is empty if there is no verdict."""
    if (throughput := sharing.card_throughput) is None:
        return ""
    if percent := round(abs(throughput - 1) * 100):
        words = _("{percent}% slower") if throughput < 1 else _("{percent}% faster")
    else:
        words = _("no faster")
    frame = _("MPS: {comparison}") if sharing.mode == MPS else _("sharing: {comparison}")
    return frame.format(comparison=words.format(percent=percent))


def remark(sharing: Sharing) -> str | None:
    """A sentence on how to get a verdict, or on what the other mode gave."""
    if words := _NO_VERDICT.get(sharing.no_verdict_reason or ""):
        return _(words[1])
    if sharing.other_mode_throughput is None:
        return None
    if sharing.mode == MPS:
        text = _("Time-sliced, they were {comparison}.")
    else:
        text = _("Under MPS, they were {comparison}.")
    return text.format(comparison=comparison(sharing.other_mode_throughput))


def rates(sharing: Sharing) -> str:
    """Such as "alone 4.35 it/s · time-sliced 1.45 it/s · MPS 2.22 it/s"."""

    def shown(steps_per_s: float | None) -> str:
        if not steps_per_s:
            return units.UNKNOWN
        if sharing.counts_epochs:
            seconds = 1 / steps_per_s
            time = f"{seconds:.3g} s" if seconds < 100 else units.duration(seconds)
            return _("{time}/ep").format(time=time)
        if sharing.counts_samples:
            return _("{rate} samples/s").format(
                rate=f"{steps_per_s:.{0 if steps_per_s >= 99.95 else 1}f}"
            )
        # Three digits, because a verdict may rest on a few percent.
        value, unit = (steps_per_s, "it/s") if steps_per_s >= 1 else (1 / steps_per_s, "s/it")
        return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f} {unit}"

    alone = _(_BORROWED.get(sharing.alone_borrowed_from or "", N_("alone {rate}")))
    parts = (
        alone.format(rate=shown(sharing.alone_steps_per_s)),
        _("time-sliced {rate}").format(rate=shown(sharing.time_sliced_steps_per_s)),
        f"MPS {shown(sharing.mps_steps_per_s)}",
    )
    return " · ".join(parts)
