"""The programs `gputui` and `gscp`.

Start-up is much of the time of a small copy, so nothing is imported before it is known to be
needed.
"""

import contextlib
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from itertools import takewhile

from gputui.cli import commands, foreign_flags, preferences, streams, windows_arguments
from gputui.cli.commands.cp import arguments as cp_arguments
from gputui.cli.options import INTERRUPTED, CommonOptions, UsageError, command_position
from gputui.i18n.text import _, printable
from gputui.model.errors import ErrorCode, GputuiError
from gputui.present import errors
from gputui.storage.settings.errors import SettingsFileError

FAILED, WRONG_USAGE = 1, 2
_USAGE_CAUSES = (
    *(ErrorCode.BAD_HOST, ErrorCode.BAD_PORT, ErrorCode.NOT_IN_DEMO),
    *(ErrorCode.BAD_DURATION, ErrorCode.BAD_THREADS, ErrorCode.BAD_MEMORY),
    ErrorCode.BAD_COMMAND,
)


def main(arguments: Sequence[str] | None = None, program: str = "gputui") -> int:
    # asyncssh touches cryptography's deprecated DSA names when it is imported.
    warnings.filterwarnings("ignore", message=r".*\bDSA\b")
    if "GPUTUI_ASKPASS" in os.environ:  # an ssh that gputui has started has a question
        from gputui.ssh.system import askpass_client

        return askpass_client.main()
    if "_ARGCOMPLETE" in os.environ:  # the script of `gputui completion` is calling back
        from gputui.cli import completion_answers

        completion_answers.answer(program)
    with streams.guarded():
        return _exit_status(program, arguments)


def _exit_status(program: str, arguments: Sequence[str] | None) -> int:
    """Runs the command, and prints one line for an error that ends it."""
    try:
        with contextlib.ExitStack() as afterwards:
            try:
                status = _run(program, arguments, afterwards)
            except SystemExit:  # argparse has printed the help or the version
                sys.stdout.flush()
                raise
        sys.stdout.flush()
        return status
    except UsageError as error:
        complaint, status = printable(str(error)), WRONG_USAGE
    except GputuiError as failure:
        complaint = errors.describe(failure)
        status = WRONG_USAGE if failure.code in _USAGE_CAUSES else FAILED
    except SettingsFileError as error:
        complaint, status = _described(error), FAILED
    except KeyboardInterrupt:
        complaint, status = _("Interrupted."), INTERRUPTED
    except streams.StdoutError as error:
        if error.reader_has_left:
            return FAILED
        complaint, status = (
            _("Cannot write to stdout: {reason}.").format(reason=error.reason),
            FAILED,
        )
    streams.say(f"{program}: {complaint}")
    return status


def gscp(arguments: Sequence[str] | None = None) -> int:
    return main(arguments, "gscp")


def _described(error: SettingsFileError) -> str:
    from gputui.present import settings

    return settings.describe(error)


def _run(program: str, arguments: Sequence[str] | None, afterwards: contextlib.ExitStack) -> int:
    words = windows_arguments.as_meant() if arguments is None else arguments
    gc.disable()  # imports make much that lasts, and next to no garbage
    try:
        settings_file, settings_error = preferences.load(words, cp_arguments.WITH_A_VALUE)
        name, options = parse(program, words)
        command = commands.load(name)
        options.program, options.settings_file = program, settings_file
        if options.debug:
            from gputui.session import debug_log

            afterwards.enter_context(debug_log.writing(program, words))
        for warning in preferences.check(command, options, settings_error):
            streams.say(f"{program}: {_described(warning)}")
        from gputui.cli import loop
        from gputui.ssh import asyncssh_internals

        with asyncssh_internals.lean_import():
            if name != "cp":  # a copy does without the monitor and the doctor
                importlib.import_module("gputui.session.session")
            run = commands.load(name, "command").run
        if arguments is None:  # the process is ours alone
            gc.freeze()  # spares every later collection, and the exit, a walk through it all
    finally:
        gc.enable()
    if options.demo and not getattr(command, "LABELS_SIMULATION", False):
        streams.say(_("SIMULATED: these hosts are not real."))
    return loop.run(run(options))


def parse(program: str, arguments: Sequence[str]) -> tuple[str, CommonOptions]:
    """The command, which is "app" if none is named, and its options."""
    if program == "gscp":
        return "cp", cp_arguments.parse_and_warm_up(program, arguments)
    at = command_position(arguments)
    for argument in arguments[:at]:
        foreign_flags.refuse_password(argument)  # or it would be taken for a host, and shown
    word = arguments[at] if at < len(arguments) else ""
    rest = [*arguments[:at], *arguments[at + 1 :]]
    if word == "cp":
        return "cp", cp_arguments.parse_and_warm_up("gputui cp", rest)
    if word not in commands.COMMANDS:
        word, rest = "app", list(arguments)
    module, command = commands.load(word), []
    if getattr(module, "TAKES_A_COMMAND", False) and "--" in rest:
        rest, command = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    for argument in rest:
        foreign_flags.refuse_password(argument)
    try:
        options = module.make_parser().parse(rest)
    except UsageError:
        if word == "app":  # the flags may be right for the command that was meant
            module.refuse_as_typo(list(takewhile(lambda each: each[:1] != "-", rest[at:])), rest)
        raise
    options.command, options.arguments = command, arguments
    return word, options
