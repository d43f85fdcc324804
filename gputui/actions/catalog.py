"""The list of all actions. A new file of actions needs its name here, and nothing else."""

from gputui.actions import (
    gpu_plans,
    install_key,
    kernel_log,
    kill,
    kill_run,
    persistence,
    reload_driver,
)
from gputui.actions.launch import words as launch
from gputui.actions.mps import idle_stop, limits, start, stop
from gputui.actions.plan import Action

_MODULES = (
    gpu_plans,
    persistence,
    reload_driver,
    kill,
    kill_run,
    install_key,
    start,
    stop,
    idle_stop,
    limits,
    kernel_log,
    launch,
)

ACTIONS = {a.id: a for module in _MODULES for a in vars(module).values() if isinstance(a, Action)}
REMEDIES = {
    a.remedy_id or a.id: a for a in ACTIONS.values() if a.for_finding or a.for_gpus or a.for_host
}
# Those that `gputui fix` runs by name, without a finding.
NAMED_REMEDIES = tuple(name for name, a in REMEDIES.items() if a.for_gpus or a.for_host)
