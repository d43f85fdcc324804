"""`gputui cp [-r] HOST:PATH... TARGET`"""

import asyncio
import os
import shutil
import sys
from argparse import Namespace

from gputui.cli import hosts, terminal
from gputui.cli.arguments import UsageError
from gputui.cli.operands import parse_remote
from gputui.model.problem import Problem
from gputui.monitor.fleet import Host
from gputui.ssh.target import parse_port
from gputui.text import _, printable
from gputui.wording import problems, transfers, units
from transfer.download import Download
from transfer.failure import TransferError
from transfer.progress import Progress, Summary
from transfer.walk import check_target

_BAR_CELLS = 20
_REDRAW_S = 0.2


async def run(options: Namespace) -> int:
    sources = _sources_by_host(options)
    port = None if options.port is None else parse_port(options.port)
    prompter = terminal.TerminalPrompter()
    servers = [hosts.make_host(name, options, prompter, port) for name in sources]
    target = os.path.expanduser(options.target)  # cmd and PowerShell leave `~` to us
    try:
        check_target(target, several_sources=len(options.sources) > 1)
    except TransferError as error:
        terminal.complain(transfers.describe(error.failure))
        return 1
    taken_paths: set[str] = set()
    failed = False
    for host in servers:
        errors = await _copy_from(host, sources[host.name], target, taken_paths, options)
        for line in errors:
            terminal.complain(f"{printable(host.name)}: {line}")
        failed = failed or bool(errors)
    return int(failed)


def _sources_by_host(options: Namespace) -> dict[str, list[str]]:
    if parse_remote(options.target) or not options.target:
        sentence = _(
            "'{operand}' is not a local target; cp only downloads. End with a folder, such as `.`"
        )
        raise UsageError(sentence.format(operand=options.target))
    sources: dict[str, list[str]] = {}
    for operand in options.sources:
        if not (remote := parse_remote(operand)):
            sentence = _("'{operand}' is not on a server; cp only downloads. Write HOST:PATH.")
            raise UsageError(sentence.format(operand=operand))
        sources.setdefault(remote.host, []).append(remote.path)
    return sources


async def _copy_from(
    host: Host, paths: list[str], target: str, taken_paths: set[str], options: Namespace
) -> list[str]:
    """Returns what went wrong."""
    try:
        download = Download(
            await host.link.route(),
            paths,
            target,
            recursive=options.recursive,
            connections=options.connections,
            taken_paths=taken_paths,
        )
        show = sys.stderr.isatty() and not options.quiet
        summary = await (_run_with_bar(download) if show else download.run())
    except Problem as problem:
        return [problems.describe(problem)]
    except TransferError as error:
        return [transfers.describe(error.failure)]
    finally:
        await host.link.close()
    if not options.quiet and (summary.files or not summary.failures):
        for worker_error in dict.fromkeys(summary.worker_errors):
            terminal.say(transfers.worker_note(worker_error))
        terminal.say(transfers.summary_line(summary))
    return [transfers.describe(failure) for failure in summary.failures]


def _bar_line(progress: Progress) -> str:
    bar = ("#" * int(progress.fraction * _BAR_CELLS)).ljust(_BAR_CELLS, "-")
    line = f"[{bar}] {units.percent(progress.fraction):>4}"
    width = shutil.get_terminal_size().columns - 1
    for part in transfers.progress_parts(progress):
        if len(line) + len(part) + 2 > width:
            break
        line += f"  {part}"
    return line[:width].ljust(width)


async def _run_with_bar(download: Download) -> Summary:
    async def draw() -> None:
        while True:
            await asyncio.sleep(_REDRAW_S)
            print(f"\r{_bar_line(download.progress())}", end="", file=sys.stderr, flush=True)

    drawing = asyncio.create_task(draw())
    try:
        return await download.run()
    finally:
        drawing.cancel()
        print("\r" + " " * len(_bar_line(Progress())) + "\r", end="", file=sys.stderr, flush=True)
