import asyncio
import importlib
import io
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from gputui.cli import terminal
from gputui.cli.arguments import UsageError, parse
from gputui.model.problem import Cause, Problem
from gputui.text import _, printable
from gputui.wording import problems

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130
_USAGE_CAUSES = (
    *(Cause.BAD_HOST, Cause.BAD_PORT, Cause.NOT_IN_DEMO),
    *(Cause.BAD_DURATION, Cause.BAD_THREADS, Cause.BAD_MEMORY),
)


def main(arguments: Sequence[str] | None = None) -> int:
    # asyncssh touches cryptography's deprecated DSA names when it is imported.
    warnings.filterwarnings("ignore", message=r".*\bDSA\b")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a GBK console lacks many characters
    try:
        command, options = parse(sys.argv[1:] if arguments is None else arguments)
        status = asyncio.run(_run(command, options))
        sys.stdout.flush()
    except UsageError as error:
        terminal.complain(printable(str(error)))
        return WRONG_USAGE
    except Problem as problem:
        terminal.complain(problems.describe(problem))
        return WRONG_USAGE if problem.cause in _USAGE_CAUSES else FAILED
    except (KeyboardInterrupt, asyncio.CancelledError):
        terminal.complain(_("Interrupted."))
        return INTERRUPTED
    except BrokenPipeError:  # as in `gputui status | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    return status


async def _run(command: str, options: Namespace) -> int:
    task = asyncio.current_task()
    if task and sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):  # clean up as after Ctrl+C
            if signal.getsignal(number) is not signal.SIG_IGN:  # nohup must keep working
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    if options.demo and command not in ("app", "status"):  # those label their own output
        terminal.say(_("SIMULATED: these hosts are not real."))
    status: int = await importlib.import_module(f"gputui.cli.{command}").run(options)
    return status
