"""The list of all rules. A new file in rules/ needs its name here, and nothing else."""

from importlib import import_module

from gputui.doctor.finding import Rule
from gputui.doctor.rules import driver, lost_gpus, xid

_FILES = (
    *("persistence", "lost_gpus", "driver", "utilization", "memory", "xid", "hardware", "disks"),
    *("mps_daemons", "mps_use"),
    *("verdicts", "links", "nvswitch"),
    *("stalled_jobs", "no_steps", "slurm", "starvation"),
)
_MODULES = [import_module(f"gputui.doctor.rules.{name}") for name in _FILES]
# By id, in the order in which --help and "not checked" list them.
RULES = {r.id: r for module in _MODULES for r in vars(module).values() if isinstance(r, Rule)}

# Findings of equal severity are shown in this order, so that a cause precedes its symptoms.
_CAUSES = (*driver.FAULTS, lost_gpus.gpu_lost, lost_gpus.gpu_missing, xid.xid, xid.xid_history)
_OTHERS = (rule for rule in RULES.values() if rule not in _CAUSES)
RUN_ORDER = (*_CAUSES, *sorted(_OTHERS, key=lambda rule: rule.needs))
