"""The text for a Finding. Its own words are declared with its rule."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gputui.doctor.catalog import RULES
from gputui.doctor.finding import Finding, NotChecked, Severity
from gputui.doctor.free.caveats import Caveats
from gputui.i18n.text import N_, _, clauses, ngettext
from gputui.model.sample import Sample
from gputui.present.hosts import Phrase, Tone
from gputui.present.messages import job, say

_SEVERITIES = {
    Severity.CRITICAL: (N_("critical"), Tone.BAD),
    Severity.WARNING: (N_("warning"), Tone.WARNING),
    Severity.INFO: (N_("info"), Tone.PLAIN),
}


def explanation(finding: Finding) -> str:
    return _(finding.rule.explanation)


def severity(finding: Finding) -> Phrase:
    word, tone = _SEVERITIES[finding.severity]
    return Phrase(_("quiet"), Tone.QUIET) if finding.acknowledged else Phrase(_(word), tone)


def label(finding: Finding) -> Phrase:
    """About two words, for a row of the Fleet."""
    prefix = "! " if finding.needs_attention else ""
    words = _(finding.other_label or finding.rule.label)
    return Phrase(prefix + words, severity(finding).tone if prefix else Tone.QUIET)


def headline(finding: Finding) -> str:
    """The summary, with the GPU that it is about."""
    summary = say(finding.summary)
    if finding.gpu:
        return _("GPU {index}: {summary}").format(index=finding.gpu.index, summary=summary)
    bus_id = finding.bus_id
    return f"{bus_id}: {summary}" if bus_id and bus_id not in summary else summary


def caveat_lines(caveats: Caveats) -> list[str]:
    """What is wrong with GPUs that are offered, and in one line what could not be checked."""
    lines = list(map(headline, caveats.warnings))
    if checks := caveats.unchecked:
        what = ", ".join(dict.fromkeys(_(RULES[check.id].label) for check in checks))
        reason = clauses(dict.fromkeys(say(check.reason) for check in checks))
        lines.append(_("not checked for {what}: {reason}").format(what=what, reason=reason))
    return lines


def reboot_lines(finding: Finding, sample: Sample) -> list[str]:
    """How to reboot and which jobs that would end, if the finding calls for a reboot."""
    if not finding.needs_reboot:
        return []
    if sample.machine.is_wsl:
        lines = [_("This is WSL. In Windows, run `wsl --shutdown`; if that fails, reboot Windows.")]
    elif sample.machine.in_container:
        lines = [
            _("This is a container. Ask the administrator to reboot the machine that runs it.")
        ]
    else:
        lines = [_("gputui never reboots a host. The command is: sudo reboot")]
    if sample.jobs:
        lines += [_("It would end:"), *(f"  {job(process)}" for process in sample.jobs)]
    is_partial = sample.lacks_a_process_list or sample.omitted_processes
    if sample.driver.error or not sample.working_gpus or is_partial:
        lines.append(_("Not every GPU job can be listed; check `who` and `ps` first."))
    elif not sample.jobs:
        lines.append(_("No GPU job is running; check `who` for other work."))
    return lines


def not_checked_lines(checks: Iterable[NotChecked]) -> list[tuple[str, str]]:
    """Pairs of comma-separated ids and their reason, one for each reason."""
    ids = defaultdict(list)
    for check in checks:
        ids[say(check.reason)].append(check.id)
    return [(", ".join(names), reason) for reason, names in ids.items()]


def not_checked_count(checks: Iterable[NotChecked]) -> str:
    count = len({check.id for check in checks})
    sentence = ngettext("{count} check could not run", "{count} checks could not run", count)
    return sentence.format(count=count)


def not_checked_summary(checks: Sequence[NotChecked]) -> str:
    """One line for any number of checks. Only a single check has room for its reason."""
    (ids, reason), *more = not_checked_lines(checks)
    if not more and len({check.id for check in checks}) == 1:
        return f"{ids}: {reason}"
    return _("{checks}; --report says which and why").format(checks=not_checked_count(checks))
