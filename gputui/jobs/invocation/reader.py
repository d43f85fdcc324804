"""Works out a job's Invocation from what /proc shows of it."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from gputui.jobs.inspector import Inspector, PathKind, ProcessImage
from gputui.jobs.invocation import variables
from gputui.jobs.invocation.invocation import MAX_BYTES, Invocation, NoRerunReason, Variable
from gputui.model.gpu import Process
from gputui.probe import launches
from gputui.probe.mps import DEVICES_VARIABLE

_MAX_ARGUMENTS_TRIED, _MAX_PATH_FOLDERS, _MAX_PATH_CHARACTERS = 16, 64, 500
# These keep PWD current for what they start. A job whose parent has ended has pid 1 or systemd.
_SHELL = re.compile(r"-?((ba|da|z|k|c|tc|fi|a)?sh|systemd|init|nohup|timeout|time|setsid)")

_Kinds = Mapping[str, PathKind]


async def read(inspector: Inspector, job: Process, *, is_launch: bool) -> Invocation:
    """Raises NoOutput if the job has ended or cannot be read, or the connection's GputuiError."""
    # A launch's supervisor has the command as it was typed, also if that is a pipeline.
    image = await inspector.image(job, of_parent=is_launch)
    if (
        is_launch
        and launches.COMMAND_VARIABLE in image.environment
        and image.size_bytes < MAX_BYTES
    ):
        return of_launch(image.environment)
    if is_launch:
        image = await inspector.image(job, of_parent=False)
    if why_not := _obstacle(image):
        return Invocation(folder=image.cwd, why_not=why_not)
    paths = paths_to_check(image)
    return of_process(image, dict(zip(paths, await inspector.paths(job, paths), strict=True)))


def of_launch(environment: Mapping[str, str]) -> Invocation:
    """From its supervisor's environment. A secret that was typed before it is not shown again."""
    typed = _assignments(environment.get(launches.ASSIGNMENTS_VARIABLE, ""))
    secrets = {name: value for name, value in typed.items() if variables.is_secret(name, value)}
    shown = (f"{name}={shlex.quote(value)}" for name, value in typed.items() if name not in secrets)
    text = environment.get(launches.KEPT_VARIABLE, "")
    kept = _assignments(text) | secrets
    is_whole = "PATH" in kept or text.startswith("unset ")
    if is_whole and f"unset {DEVICES_VARIABLE}" not in text.split("\n"):
        kept.setdefault(DEVICES_VARIABLE, environment.get(launches.DEVICES_CARRIER, ""))
    return Invocation(
        " ".join([*shown, environment[launches.COMMAND_VARIABLE]]),
        environment.get(launches.DIR_VARIABLE),
        variables=tuple(Variable(name, value) for name, value in kept.items()),
        is_whole_environment=is_whole,
    )


def _assignments(text: str) -> dict[str, str]:
    try:
        words = [word.partition("=") for word in shlex.split(text)]
    except ValueError:  # gputui has not written it
        return {}
    return {name: value for name, sign, value in words if sign and variables.is_name(name)}


def _obstacle(image: ProcessImage) -> NoRerunReason | None:
    if image.has_other_root:
        return NoRerunReason.CONTAINER
    if "SLURM_JOB_ID" in image.environment:
        return NoRerunReason.SLURM
    if image.size_bytes >= MAX_BYTES:
        return NoRerunReason.TOO_LONG
    if image.is_overwritten or not image.arguments:
        return NoRerunReason.RENAMED
    has_rank = {"RANK", "LOCAL_RANK"} & image.environment.keys()
    if has_rank and image.environment.get("WORLD_SIZE", "1") != "1":
        return NoRerunReason.RANK
    return None


def _folders(image: ProcessImage) -> list[str]:
    """Where it may have started. A job that changes its folder, as Hydra does, leaves PWD alone."""
    started_in = image.environment.get("PWD", "")
    return list(dict.fromkeys(each for each in (image.cwd, started_in) if each.startswith("/")))


def _named_files(image: ProcessImage, folder: str) -> list[str]:
    """The paths that its arguments would name from this folder."""
    program, *arguments = image.arguments
    words = [program] * ("/" in program) + [word.rpartition("=")[2] for word in arguments]
    if "-m" in arguments[:-1]:
        module = arguments[arguments.index("-m") + 1].replace(".", "/")
        words = [module, f"{module}.py", *words]
    relative = [
        w for w in words if 0 < len(w) < _MAX_PATH_CHARACTERS and w[0] not in "/-" and w.strip("./")
    ]
    return [posixpath.join(folder, word) for word in relative[:_MAX_ARGUMENTS_TRIED]]


def _programs(image: ProcessImage, folder: str) -> list[str]:
    """The files that its first argument may mean, in the order in which a shell tries them."""
    program = image.arguments[0][:_MAX_PATH_CHARACTERS]
    search = [""] if "/" in program else image.environment.get("PATH", "").split(":")
    return [posixpath.join(folder, each, program) for each in search[:_MAX_PATH_FOLDERS]]


def paths_to_check(image: ProcessImage) -> list[str]:
    paths = (
        path
        for folder in _folders(image)
        for path in (folder, *_named_files(image, folder), *_programs(image, folder))
    )
    return list(dict.fromkeys(paths))


def _start_folder(image: ProcessImage, kinds: _Kinds) -> tuple[str | None, str | None]:
    """The folder in which it started, and the other one if that is a guess."""
    folders = [each for each in _folders(image) if kinds[each] is not PathKind.MISSING]
    if len(folders) < 2 or kinds[folders[1]] is PathKind.ITS_FOLDER:
        return (folders[-1] if folders else image.cwd or None), None
    now, then = (
        sum(kinds[path] is not PathKind.MISSING for path in _named_files(image, folder))
        for folder in folders
    )
    if now != then:
        return folders[then > now], None
    is_from_shell = bool(_SHELL.fullmatch(image.parent_name))
    return folders[is_from_shell], folders[not is_from_shell]


def of_process(image: ProcessImage, kinds: _Kinds) -> Invocation:
    """`kinds` says what each of the `paths_to_check` is."""
    folder, other_folder = _start_folder(image, kinds)
    arguments: Sequence[str] = image.arguments
    programs = (kinds.get(path) for path in _programs(image, folder or "/"))
    found = next((k for k in programs if k in (PathKind.ITS_PROGRAM, PathKind.PROGRAM)), None)
    if found is None and len(arguments) == 1:
        return Invocation(folder=folder, why_not=NoRerunReason.RENAMED)
    # Its name is kept where that works, because a venv's python is a link to the base python.
    is_replaced = image.program.endswith(" (deleted)")
    if found is not PathKind.ITS_PROGRAM and "/" not in arguments[0] and not is_replaced:
        arguments = [image.program or arguments[0], *arguments[1:]]
    kept = variables.worth_keeping(image.environment)
    return Invocation(shlex.join(arguments), folder, other_folder, kept, is_whole_environment=True)
