"""Decides when two commands are the same work, so that one's rate can stand for the other's."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from gputui.masking import mask

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
# Python's own options that do not change what runs. -W and -X take a value.
_PYTHON_FLAGS = re.compile(r"-[uBEsSIOqbP]+|-[WX].+")
_OPTION = re.compile(r"--?[A-Za-z].*|[+~]*[A-Za-z_][\w.]*=.*")  # the second form is Hydra's
_RELATIVE_FILE = re.compile(r"(?!/)(?:.*/.*|.*\.[A-Za-z]\w*)")
# Hydra before 1.2 moves each run into a new folder below the one that it was started in.
_HYDRA_FOLDER = re.compile(r"/(?:outputs|multirun)/\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d(?:/\d+)?$")
_LENGTH = r"(?:(?:max|num|n|total)_?)?(?:train_)?(?:epochs?|steps|iters?|iterations)"
# The options that are known to leave the cost of a step as it is. Any other may change it.
_HARMLESS = re.compile(
    r"(?:\w+\.)*(?:"
    r"(?:\w+_)?seed(?:_everything)?|(?:\w+_)?lr|learning_rate|wd|weight_decay|momentum|fold"
    r"|(?:out|output|outputs|save|log|logs|logging|work|exp|run|result|results|ckpt|checkpoint"
    r"|tb|tensorboard|default_root)_?(?:dir|path|folder|file)|out|output|log"
    r"|(?:run|exp|experiment|job|project|task_run)_?(?:name|id)|tag|comment|notes|project"
    r"|wandb_(?:name|project|group|entity|id|run_name)|gpu|gpu_ids?|device|device_id|cuda"
    rf"|(?:master_|main_process_)?port|rdzv_(?:id|endpoint)|dist_url|{_LENGTH}"
    r")|name|o|hydra\.run\.dir"
)


class Workload(NamedTuple):
    """Two keys for a command. Neither holds a secret that gputui can recognise."""

    exact: tuple[str, ...]  # the same, however the program was named and its options were ordered
    similar: tuple[str, ...]  # also the same if only a seed, an output folder or the like differs
    sets_its_length: bool  # an option gives the number of epochs or steps


@lru_cache(maxsize=256)
def workload_of(command: str | None, cwd: str | None) -> Workload | None:
    """None where the command does not say what runs, as for an interactive Python."""
    folder = _HYDRA_FOLDER.sub("", cwd or "")
    program, arguments = _split(mask(command or "").split(), folder)
    if not program:
        return None
    groups = _grouped(arguments)
    kept = _grouped([word for group in groups for word in _without_harmless(group)])
    # The folder matters wherever it decides which code or which configuration is read.
    has_relative_file = any(_RELATIVE_FILE.fullmatch(word) for group in kept for word in group)
    needs_folder = has_relative_file or not program.startswith("/")
    return Workload(
        (folder, program, *_in_order(groups)),
        (folder if needs_folder else "", program, *_in_order(kept)),
        any(re.fullmatch(rf"(?:\w+\.)*{_LENGTH}", _name(group)) for group in groups),
    )


def _split(words: list[str], folder: str) -> tuple[str, list[str]]:
    """The script or module that runs, and its arguments."""
    if words and _PYTHON.fullmatch(posixpath.basename(words[0])):
        words = words[1:]
        while words and (words[0] in ("-W", "-X") or _PYTHON_FLAGS.fullmatch(words[0])):
            words = words[2 if words[0] in ("-W", "-X") else 1 :]
        if words and re.fullmatch(r"-u?[mc]", words[0]):
            # All workers of multiprocessing have the same command, whatever they do.
            is_anonymous = len(words) < 2 or words[1:3] == ["from", "multiprocessing.spawn"]
            return ("", []) if is_anonymous else (f"-{words[0][-1]} {words[1]}", words[2:])
    if not words or words[0].startswith(("-", "[")):
        return "", []
    path = posixpath.normpath(posixpath.join(folder, words[0]))
    if posixpath.dirname(path).endswith("/bin"):  # an installed program, such as torchrun
        return posixpath.basename(path), words[1:]
    return path, words[1:]


def _grouped(arguments: list[str]) -> list[list[str]]:
    """Each option with the words that follow it. The first group has those before any option."""
    groups: list[list[str]] = [[""]]
    for word in arguments:
        if _OPTION.fullmatch(word):
            groups.append(word.split("=", 1) if word.startswith("-") else _assignment(word))
        else:
            groups[-1].append(word.removeprefix("./"))
    return groups


def _assignment(word: str) -> list[str]:
    name, _sign, value = word.partition("=")
    return [f"{name}=", value]


def _name(group: list[str]) -> str:
    return group[0].lstrip("-+~").rstrip("=").replace("-", "_").lower()


def _without_harmless(group: list[str]) -> list[str]:
    # --cuda and --gpu may be switches, and then the next word is no value of theirs.
    is_switch = _name(group) in ("cuda", "gpu") and not re.match(r"\d|cuda", "".join(group[1:2]))
    if _HARMLESS.fullmatch(_name(group)) and not is_switch:
        return group[2:]
    return group if group[0] else group[1:]


def _in_order(groups: list[list[str]]) -> list[str]:
    return [" ".join(group) for group in sorted(groups, key=lambda group: group[0])]
