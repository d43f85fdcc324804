"""Turns a Message into a line that is safe to print.

A template names how a value is shown: `{used:memory}`, `{at:date}`, `{jobs:jobs}`.
"""

import string
import time
from collections.abc import Callable, Iterable
from typing import Any

from gputui.i18n import units
from gputui.i18n.text import Message, _, printable, sentences
from gputui.masking import mask
from gputui.model.gpu import Gpu, Process
from gputui.present import daemons, hosts, sharing


def job(process: Process) -> str:
    """Names a job by its pid, user and command. Its secrets are masked before it is cut."""
    user = hosts.known(process.user)
    if process.pid is None:
        return _("a job of {user}").format(user=user) if process.user else _("a hidden job")
    command = mask(hosts.short_command(process))
    command = command if len(command) <= 60 else command[:57] + "..."
    details = f"{user}: {command}" if process.command else process.user and user
    return f"pid {process.pid} ({details})" if details else f"pid {process.pid}"


def _indices(gpus: Iterable[Gpu]) -> str:
    return ", ".join(str(gpu.index) for gpu in gpus)


_STYLES: dict[str, Callable[[Any], str]] = {
    "memory": units.memory,
    "duration": units.duration,
    "watts": lambda watts: units.number(watts, "W"),
    "date": lambda at: time.strftime("%Y-%m-%d %H:%M", time.localtime(at)),
    "throttling": hosts.throttling,
    "limits": daemons.limits,
    "indices": _indices,
    "blocked": lambda reason_and_sample: hosts.block_reason(*reason_and_sample).text,
    "throughput": sharing.comparison,
    "job": job,
    "sentences": lambda messages: sentences(*map(say, messages)),
    "jobs": lambda processes: ", ".join(map(job, processes)),
}


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec:
            return _STYLES[format_spec](value)
        return say(value) if isinstance(value, Message) else hosts.known(value)


def say(message: Message) -> str:
    """Translates a Message and fills in its values."""
    return printable(_Formatter().vformat(_(message.template), (), message.values)).strip()
