"""The body of `gputui cp` and `gscp`."""

import asyncio
import contextlib
import gc
import importlib
import sys
from collections.abc import Mapping
from functools import partial

from gputui.cli import terminal
from gputui.cli.commands.cp import early_login, mirror, operands
from gputui.cli.commands.cp.arguments import Options
from gputui.cli.commands.cp.progress_bar import BarPrompter, ProgressBar
from gputui.cli.options import INTERRUPTED, ssh_options
from gputui.i18n.text import Message, _, printable
from gputui.present import transfers
from gputui.ssh.config.target import parse_target
from gputui.ssh.connection import SshLink
from gputui.ssh.link import Link
from gputui.ssh.transfer_route import connector
from gputui.storage.store import Store
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Summary
from gputui.transfer.types.route import Connect


async def run(options: Options) -> int:
    request = options.request
    names = [location.host for location in (*request.sources, request.target) if location.host]
    bar = ProgressBar()
    links = _links(names, options, bar)
    if operands.forgot_the_colon(request) and not options.quiet:
        sentence = _("Copying to a local file called {name}. For the server, write {name}:")
        terminal.say(sentence.format(name=printable(request.target.path)))

    try:
        await _check_read_only(links, options)
        async with early_login.started(request, connector(links.__getitem__)) as connect:
            await asyncio.to_thread(_import_engine)
            summary = await _copy(connect, bar, options)
    finally:
        for link in links.values():
            await link.close()
    if summary is None:
        return INTERRUPTED
    _report(summary, options)
    return int(bool(summary.failures))


def _import_engine() -> None:
    """Keeps the garbage collector away, as `main` does for the other imports."""
    gc.disable()
    try:
        importlib.import_module("gputui.transfer.transfer")
        if gc.get_freeze_count():  # `main` has found that the process is ours alone
            gc.freeze()
    finally:
        gc.enable()


async def _copy(connect: Connect, bar: ProgressBar, options: Options) -> Summary | None:
    """Returns None if the copy was interrupted and can be continued."""
    from gputui.transfer.transfer import Transfer  # late: it is imported during the login

    store = Store() if options.demo else Store.of_this_user()
    transfer = Transfer(
        options.request,
        connect,
        store.journals,
        partial(_show_notice, bar, options),
        confirm=partial(mirror.confirm, bar, options),
        audit=store.audit.append,
    )
    show = sys.stderr.isatty() and not (options.quiet or options.request.dry_run)
    try:
        with bar.showing(transfer.progress) if show else contextlib.nullcontext():
            return await transfer.run()
    except asyncio.CancelledError:
        if not transfer.resumable:
            raise
        terminal.complain(_("Interrupted. The same command continues from here."), options.program)
        return None


async def _check_read_only(links: Mapping[str, Link], options: Options) -> None:
    if not (options.read_only or options.read_only_hosts):
        return
    from gputui.actions.read_only import ReadOnlyGuard
    from gputui.cli import hosts  # late: it loads the doctor and the monitor

    read_only, target = hosts.make_read_only(list(links), options), options.request.target
    if target.host and not options.request.dry_run:
        await ReadOnlyGuard(read_only, ssh_options(options)).refuse(target.host, links[target.host])


def _links(names: list[str], options: Options, bar: ProgressBar) -> Mapping[str, Link]:
    if options.demo:
        from gputui.demo.lab import demo_host

        return {name: demo_host(parse_target(name).host).link for name in dict.fromkeys(names)}
    ssh, prompter = ssh_options(options), BarPrompter(bar)
    on_choice = partial(_show_choice, bar) if options.verbose else None
    return {
        name: SshLink.to(name, *ssh.for_host(name), prompter, on_choice)
        for name in dict.fromkeys(names)
    }


def _show_choice(bar: ProgressBar, choice: Message) -> None:
    from gputui.present.messages import say  # late: it loads the whole model

    bar.say(say(choice))


def _show_notice(bar: ProgressBar, options: Options, notice: Notice) -> None:
    if notice.kind in (NoticeKind.WOULD_COPY, NoticeKind.WOULD_DELETE):
        print(transfers.notice(notice))
    elif notice.kind is NoticeKind.RENAMED or (
        options.verbose if transfers.is_detail(notice) else not options.quiet
    ):
        bar.say(transfers.notice(notice))


def _report(summary: Summary, options: Options) -> None:
    did_something = summary.files or summary.skipped_files or summary.deleted
    if not (options.quiet or options.request.dry_run) and (did_something or not summary.failures):
        terminal.say(transfers.summary_line(summary))
    if options.request.dry_run and summary.deleted and not options.quiet:
        terminal.say(
            _("Only in the target: {amount}").format(amount=transfers.amount(summary.deleted))
        )
    for failure in summary.failures:
        terminal.complain(transfers.describe(failure), options.program)
    if summary.resumable and any(failure.ends_the_transfer for failure in summary.failures):
        terminal.say(_("The same command continues from here."))
