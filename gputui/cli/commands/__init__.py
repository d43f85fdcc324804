"""The commands. Each is a module named after it, with `make_parser()` and `async run(options)`.

--help and Tab need only the parser, and must be quick, so a command imports the rest inside `run`.
A large command is a folder, with the parser in `arguments.py` and `run` in `command.py`.

Beside its parser a command may set NEEDS_SETTINGS, if an error in the settings must stop it,
LABELS_SIMULATION, if its own output says when the hosts are simulated, and TAKES_A_COMMAND, if
the words after `--` are a command for the server. They are then in `options.command`.
"""

import importlib
from types import ModuleType
from typing import Literal

from gputui.i18n.text import N_

# The name of each command, with its arguments and its summary for `gputui --help`.
COMMANDS = {
    "status": ("[HOST...] [--json]", N_("the current state of every host")),
    "free": ("[HOST...] [--wait]", N_("where a job could start now")),
    "run": ("[HOST...] -- COMMAND...", N_("start a job on a free GPU")),
    "jobs": ("[HOST...] [--json]", N_("how my runs are doing, and which ended")),
    "doctor": ("[HOST...] [--report]", N_("what is wrong, and why")),
    "fix": ("HOST FINDING", N_("fix it")),
    "mps": ("HOST status|start|stop|limit", None),
    "persistence": ("HOST on|off", N_("now, and at every boot")),
    "kill": ("HOST PID", N_("end one GPU process")),
    "install-key": ("HOST", N_("log in without a password from now on")),
    "cp": ("[-r] SOURCE... TARGET", N_("copy as scp does; also called gscp")),
    "notify": ("[HOST...]", N_("notify on each event, without the app")),
    "record": ("[HOST...] --to FILE", N_("record what happens")),
    "replay": ("FILE", N_("watch it later")),
    "export": ("[HOST...]", N_("serve metrics for Prometheus")),
    "completion": ("bash|zsh|fish|powershell", None),
}


def load(name: str, part: Literal["arguments", "command"] = "arguments") -> ModuleType:
    """The module that holds this part of a command."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    is_folder = hasattr(module, "__path__")
    return importlib.import_module(f"{module.__name__}.{part}") if is_folder else module
