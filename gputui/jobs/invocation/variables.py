"""Which of a job's environment variables go to the next run, and which of them may be stored."""

import re
from collections.abc import Mapping
from dataclasses import replace

from gputui.jobs.invocation.invocation import Invocation, Variable
from gputui.masking import mask
from gputui.probe.mps import DEVICES_VARIABLE

# These decide how CUDA numbers the GPUs. They are kept apart, because the user chooses the GPUs.
NUMBERING = ("CUDA_DEVICE_ORDER", DEVICES_VARIABLE)
# These choose the interpreter and its libraries. If the job lacks one, so must the next run.
OF_THE_INTERPRETER = (
    *("CONDA_PREFIX", "CONDA_DEFAULT_ENV", "VIRTUAL_ENV", "PYTHONPATH", "PYTHONHOME"),
    *("PYENV_VERSION", "LD_LIBRARY_PATH", "LD_PRELOAD"),
)
_MAX_STORED_BYTES = 16_000

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# These describe the old job's login, terminal or shell, or are set anew for each launch.
_NOT_THE_JOBS = re.compile(
    r"(SSH|TMUX|TERM|VSCODE|XDG_SESSION|DBUS|GPUTUI|BASH|ZSH|FISH|STARSHIP|BYOBU|JPY)_\w*"
    r"|_|_P9K\w*|TMUX|STY|WINDOW|TERM|TERMCAP|COLORTERM|COLUMNS|LINES|SHLVL|PWD|OLDPWD|MAIL"
    r"|USER|LOGNAME|SHELL|SHELLOPTS|BASHOPTS|E?UID|PPID|XDG_RUNTIME_DIR|MOTD_SHOWN|REMOTEHOST"
    r"|PS[1-4]|PROMPT\w*|LS_COLORS|LESS\w*|HIST(SIZE|FILE\w*|CONTROL|TIMEFORMAT)|BROWSER"
    r"|GIT_ASKPASS|GPG_TTY|PYTHONUNBUFFERED|CUDA_MPS_(PIPE|LOG)_DIRECTORY"
)
_MAY_NAME_A_SECRET = re.compile(
    r"(?i)KEY|TOKEN(?!IZER)|SECRET|PASS|PWD?(_|$)|AUTH|CRED|COOKIE|SESSION|SIGN|HOOK|DSN|(^|_)(PAT|PIN|[AS]K)(_|$)"
)
_KNOWN_FAMILY = re.compile(
    r"(CONDA|VIRTUAL_ENV|PYTHON|PYENV|LD_|CUDA|NCCL|TORCH|PYTORCH|OMP|MKL|XLA|JAX|TF_|LC_|LANG)\w*"
    r"|WANDB_(MODE|PROJECT|ENTITY|NAME|RUN_GROUP)|HF_ENDPOINT|MASTER_ADDR|MUJOCO_GL|DISPLAY"
)
# A path or a list of paths, a short number, or a short word.
_PLAIN_VALUE = re.compile(
    r"(?s):?(/|~|\.\.?/).*|[-+.,\d]{0,5}|-?\d*\.?\d+e-?\d+|\d+\.\d+|[A-Za-z]{1,8}"
)


def is_name(name: str) -> bool:
    """Whether a shell can set a variable of this name."""
    return bool(_NAME.fullmatch(name))


def is_secret(name: str, value: str) -> bool:
    """It errs towards yes."""
    return bool(_MAY_NAME_A_SECRET.search(name)) or mask(text := f"{name}={value}") != text


def worth_keeping(environment: Mapping[str, str]) -> tuple[Variable, ...]:
    """All but those of the job's login. Nobody can tell which of the others it reads."""
    return tuple(
        Variable(name, value)
        for name, value in sorted(environment.items())
        if is_name(name) and not _NOT_THE_JOBS.fullmatch(name)
    )


def for_storing(invocation: Invocation) -> Invocation:
    """A copy that has only the name of each variable whose value could be a secret."""
    if len(invocation.command or "") > _MAX_STORED_BYTES:
        invocation = replace(invocation, command=None)
    kept, room = [], _MAX_STORED_BYTES
    first = ("PATH", *OF_THE_INTERPRETER, *NUMBERING)
    for each in sorted(invocation.variables, key=lambda each: each.name not in first):
        is_kept = _is_harmless(each) and len(each.value or "") < room
        room -= len(each.name) + len(each.value or "") * is_kept
        if room > -_MAX_STORED_BYTES:
            kept.append(each if is_kept else Variable(each.name))
    return replace(invocation, variables=tuple(sorted(kept, key=lambda each: each.name)))


def _is_harmless(variable: Variable) -> bool:
    name, value = variable.name, variable.value or ""
    if is_secret(name, value):
        return False
    return bool(name == "PATH" or _KNOWN_FAMILY.fullmatch(name) or _PLAIN_VALUE.fullmatch(value))
