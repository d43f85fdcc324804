"""The body of `gputui doctor`."""

import asyncio
import shutil
from collections.abc import Iterator

from gputui.actions import values
from gputui.cli import hosts, terminal
from gputui.cli.commands.doctor.arguments import Options
from gputui.cli.options import only_with
from gputui.contracts import status_json
from gputui.doctor.engine import Diagnosis
from gputui.doctor.finding import Finding
from gputui.doctor.selection import findings_about
from gputui.i18n import wrapping
from gputui.i18n.text import _, printable
from gputui.model.errors import GputuiError
from gputui.model.sample import Sample
from gputui.present import findings, report
from gputui.present.messages import say
from gputui.session.session import Session

_WIDEST = 100


async def run(options: Options) -> int:
    if not (options.acknowledge or options.forget):
        only_with(options, _("--acknowledge or --forget"), "--gpu")
    watch_s = values.duration_s(options.watch or "0")
    session = hosts.open_session(options, hosts.to_watch(options))
    fleet = session.fleet

    async def examine(host: str) -> Diagnosis | GputuiError:
        try:
            await _forget_removed_gpus(session, host, options.removed)
            await session.doctor.settled(host, watch_s)
            _acknowledge(session, host, options)
            return session.doctor.diagnoses[host]
        except GputuiError as error:
            terminal.complain_of(host, error)
            return error
        finally:
            await fleet.stop_watching(host)

    async with fleet:
        examined = await asyncio.gather(*map(examine, fleet.hosts))
    results = dict(zip(fleet.hosts, examined, strict=True))
    if options.json:
        diagnoses = {host: seen for host, seen in results.items() if isinstance(seen, Diagnosis)}
        print(status_json.render(list(fleet.states.values()), diagnoses, session.is_simulated))
    else:
        write = _report if options.report else _text
        print("\n".join(write(session, *result) for result in results.items()).rstrip())
    return int(
        any(
            isinstance(r, GputuiError) or any(f.needs_attention for f in r.findings)
            for r in examined
        )
    )


async def _forget_removed_gpus(session: Session, host: str, names: list[str]) -> None:
    for name in names:
        gone = session.inventory.remove(host, await session.fleet.fresh_sample(host), name)
        sentence = _("{host}: {uuid} is no longer expected.")
        terminal.say(sentence.format(host=printable(host), uuid=printable(gone.uuid)))


def _acknowledge(session: Session, host: str, options: Options) -> None:
    names = hosts.gpu_names(options.gpu)
    for quiet, ids in ((True, options.acknowledge), (False, options.forget)):
        for name in ids:
            found = findings_about(session.doctor.diagnoses[host], name, names)
            for finding in found:
                session.doctor.acknowledge(host, finding, acknowledged=quiet)
            if not found:
                sentence = _("{host}: there is no {finding} at present.")
                terminal.say(sentence.format(host=printable(host), finding=name))


def _report(session: Session, host: str, result: Diagnosis | GputuiError) -> str:
    if isinstance(result, GputuiError):
        return report.of_error(host, result)
    return report.of_host(
        session.executor.context(host, result.sample), result.findings, result.not_checked
    )


def _text(session: Session, host: str, result: Diagnosis | GputuiError) -> str:
    lines = [printable(host)]
    if isinstance(result, GputuiError):
        return f"{lines[0]}\n  {_('not checked')}\n"
    for finding in result.findings:
        level = findings.severity(finding).text
        lines.append(f"  {level}  {finding.id}  {findings.headline(finding)}")
        lines += () if finding.acknowledged else _details(host, finding, result.sample)
    if not result.findings:
        lines.append("  " + _("Nothing was found."))
    if checks := result.not_checked:
        lines += _wrapped(f"{_('not checked')}  {findings.not_checked_summary(checks)}", "  ")
    return "\n".join(lines).rstrip() + "\n"


def _wrapped(text: str, first_indent: str = "    ") -> list[str]:
    width = min(max(shutil.get_terminal_size().columns - 1, 40), _WIDEST)
    return wrapping.wrapped(text, width, first_indent, "    ")


def _details(host: str, finding: Finding, sample: Sample) -> Iterator[str]:
    yield from (f"    | {say(line)}" for line in finding.evidence)
    yield from _wrapped(findings.explanation(finding)) + _wrapped(say(finding.advice))
    yield from (f"    {line}" for line in findings.reboot_lines(finding, sample))
    if finding.for_owner:
        yield from _wrapped(_("To send: {message}").format(message=say(finding.for_owner)))
    if finding.remedy:
        gpu = f" --gpu {finding.gpu.index}" if finding.gpu else ""
        yield f"    $ gputui fix {printable(host)} {finding.id}{gpu}"
    yield ""
