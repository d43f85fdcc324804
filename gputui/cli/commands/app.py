"""`gputui [HOST...]`: the app, which runs when no command is named.

`gputui --help` loads this module, so the heavy imports wait for `run`.
"""

import importlib
import os
import sys
from collections.abc import Sequence

from gputui.cli.commands import COMMANDS
from gputui.cli.options import Parser, UsageError, WatchOptions, new_watch_parser, ssh_options
from gputui.i18n.text import _

NEEDS_SETTINGS = LABELS_SIMULATION = True


def make_parser() -> Parser:
    lines = [_("Watch the GPUs, jobs and MPS state of servers, live."), "", _("commands:")]
    for name, (arguments, summary) in COMMANDS.items():
        usage = f"  gputui {name} {arguments}"
        lines.append(f"{usage:39}{_(summary)}" if summary else usage)
    parser = new_watch_parser("gputui", "\n".join(lines))
    parser.epilog = _("Each command has help of its own, as in `gputui run --help`.")
    parser.examples = {
        "gputui": _("choose hosts the first time, and watch them from then on"),
        "gputui lab9 me@10.0.0.5:2222": _("watch these hosts"),
        "gputui --demo": _("try it without a server"),
    }
    return parser


def refuse_as_typo(words: list[str], arguments: Sequence[str]) -> None:
    """Raises a UsageError if one of these words, which stand as hosts, looks like a command."""
    from gputui.cli import suggestions

    if found := suggestions.command_among(words, COMMANDS):
        sentence = _(
            "'{word}' is no command here. Did you mean `{meant}`? For a host of that name, "
            "write ssh://{word}."
        )
        meant = suggestions.corrected_line(arguments, *found)
        raise UsageError(sentence.format(word=found[0], meant=meant))


async def _check_for_a_typo(options: WatchOptions) -> None:
    """A real host wins, however much its name is like a command's."""
    from gputui.cli import suggestions

    if not (found := suggestions.command_among(options.hosts, COMMANDS)):
        return
    word, saved = found[0], options.settings_file.current
    is_saved = word in saved.hosts or saved.groups_of(word)
    if options.demo or not (is_saved or await suggestions.is_a_host(word, ssh_options(options))):
        refuse_as_typo(options.hosts, options.arguments)


async def run(options: WatchOptions) -> int:
    import asyncio

    from gputui.cli import hosts, terminal
    from gputui.ssh.auth.prompter import DeferredPrompter
    from gputui.tui.interpreter import permanent_objects

    await _check_for_a_typo(options)
    early = DeferredPrompter()
    has_terminal = terminal.can_ask() and sys.stdout.isatty()
    session = hosts.open_session(options, hosts.to_watch(options), early, for_app=has_terminal)
    if not has_terminal:
        raise UsageError(
            _(
                "The live view needs a terminal. "
                "Use `gputui status`, or on Windows open Windows Terminal."
            )
        )
    settings = session.settings.current
    session.fleet.sample_every(settings.interval)
    # Logins and probes mostly wait for the servers, so they begin while Textual is imported.
    async with session.fleet:
        with permanent_objects():
            await asyncio.to_thread(importlib.import_module, "gputui.tui.app")
        from gputui.tui.app import GputuiApp
        from gputui.tui.dialogs.confirm import DialogPrompter
        from gputui.tui.terminal import lifetime

        prompter = DialogPrompter()
        prompter.credentials = early.credentials
        download_folder = settings.download_folder and os.path.expandvars(settings.download_folder)
        app = GputuiApp(
            session, prompter, ascii_only=options.ascii, download_folder=download_folder
        )
        app.call_later(early.hand_over_to, prompter)
        return await lifetime.run(app)
