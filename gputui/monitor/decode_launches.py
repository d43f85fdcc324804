"""Decodes the launches in a probe's message. `root` is always the whole message."""

import re
from dataclasses import replace

from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.monitor.codec import PROBE_FORMAT
from gputui.monitor.decode_process import decode_process
from gputui.monitor.json_reader import JsonReader
from gputui.probe.launches import COMMAND_VARIABLE, MAX_LAUNCHES

_LAUNCH = PROBE_FORMAT.record(Launch)
# A shell that is told of a launch's command by a variable, or on its stdin.
_LOGIN_SHELL = re.compile(rf"\S*sh(?: -\S+)*(?: .*(?:{COMMAND_VARIABLE}|GPUTUI_JOB).*)?", re.DOTALL)


def launches(root: JsonReader, key: str = "launches") -> tuple[Launch, ...] | None:
    if (listed := root.children(key, MAX_LAUNCHES)) is None:
        return None
    return tuple(
        _LAUNCH.build(each.values, process=decode_process(each.values, root))
        for each in listed
        if each.integer("pid") is not None
    )


def with_given_commands(
    runs: tuple[Run, ...] | None, found: tuple[Launch, ...] | None
) -> tuple[Run, ...] | None:
    """Shows a run that is still a login shell, or stays one, by the command that it was given."""
    if not (runs and found):
        return runs
    given = {launch.process.identity: launch.process for launch in found if launch.process.command}

    def shown(run: Run) -> Run:
        own = given.get(run.identity)
        if own is None or not _LOGIN_SHELL.fullmatch(run.process.command or ""):
            return run
        return replace(run, process=replace(run.process, command=own.command, cwd=own.cwd))

    return tuple(map(shown, runs))
