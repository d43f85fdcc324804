"""Shortens commands to what tells them apart.

A sweep is the runs of one user that have the same program and different arguments, on any hosts.
Their commands begin alike, so a column that cuts them would show the same words for all.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from gputui.model.gpu import Process
from gputui.model.host import HostState
from gputui.model.sample import Sample
from gputui.present.hosts import short_command


class Label(NamedTuple):
    """One way to name a command. It is safe to print."""

    text: str
    min_cells: int = 0  # cut to fewer, it loses what it is there to say


Owner = str | bool | None  # a user's name, or True for me, whose name may differ between hosts
Labels = Mapping[tuple[Owner, str], tuple[Label, ...]]  # by owner and command, longest first

_LAUNCHER = re.compile(
    r"torchrun|torch\.distributed\.\w+|accelerate|deepspeed|mpirun|mpiexec|horovodrun|(ba|z)?sh"
)
_SCRIPT = re.compile(r"[^-=][^=]*\.(py|sh)")
# An option, or a key of detectron2 such as SOLVER.BASE_LR. A negative number is a value.
_OPTION = re.compile(r"--?[^\W\d][^=]*|[A-Z][A-Z_\d]*(\.[A-Z][A-Z_\d]*)+")
_ASSIGNMENT = re.compile(r"([-+~]{0,2}[^\W\d][\w./@-]*=)(.*)")  # --lr=1, or Hydra's lr=1
_RANK_OPTIONS = ("--local_rank", "--local-rank")  # they differ within one run
_LONG_ARGUMENT = 24


class _Argument(NamedTuple):
    lead: str  # what stands before the value: "--lr ", "--lr=", "lr=" or nothing
    value: str

    @property
    def name(self) -> str:
        return self.lead.rstrip("= ")


class _Command(NamedTuple):
    program: str  # with a launcher's script: "torchrun … train.py"
    arguments: tuple[_Argument, ...]
    launcher_arguments: tuple[_Argument, ...]
    labels: tuple[Label, ...]  # for when it is in no sweep


def _arguments(words: list[str]) -> tuple[_Argument, ...]:
    found: list[_Argument] = []
    for word in filter(None, words):
        if assignment := _ASSIGNMENT.fullmatch(word):
            found.append(_Argument(*assignment.groups()))
        elif _OPTION.fullmatch(word):
            found.append(_Argument(f"{word} ", ""))
        elif found and found[-1].lead.endswith(" "):
            found[-1] = found[-1]._replace(value=f"{found[-1].value} {word}".lstrip())
        else:
            found.append(_Argument("", word))
    return tuple(argument for argument in found if argument.name not in _RANK_OPTIONS)


@lru_cache(maxsize=8192)
def _parsed(command: str | None) -> _Command:
    short = short_command(Process(None, command=command))
    program, *words = short.split(" ")
    if program.startswith("python") and "-c" in words[:3]:  # its words are code
        return _Command(short, (), (), (Label(short),))
    scripts = (at for at, word in enumerate(words) if _SCRIPT.fullmatch(word))
    if _LAUNCHER.fullmatch(program) and (at := next(scripts, None)) is not None:
        script, rest = posixpath.basename(words[at]), words[at + 1 :]
        program += f" … {script}" if at else f" {script}"
        labels = (
            Label(short, cell_len(short)),
            Label(" ".join([program, *rest]), cell_len(program) + 2 * bool(rest)),
            Label(" ".join([script, *rest])),
        )
        return _Command(program, _arguments(rest), _arguments(words[:at]), labels)
    return _Command(program, _arguments(words), (), (Label(short),))


def _differences(runs: Mapping[str, tuple[_Argument, ...]]) -> dict[str, str]:
    """For each command, its arguments that some other lacks. Empty if all have the same."""
    sets = [{(each.name, each.value) for each in arguments} for arguments in runs.values()]
    common = set.intersection(*sets)
    values: dict[str, list[str]] = {}
    for name, value in set.union(*sets) - common:
        values.setdefault(name, []).append(value)
    folders = {name: _common_folder(found) for name, found in values.items()}

    def shown(argument: _Argument) -> str:
        folder = folders[argument.name]
        return (argument.lead + "…/" * bool(folder) + argument.value[len(folder) :]).rstrip()

    # A long value, such as an output folder, mostly repeats the short ones.
    is_long = {
        name: len(name) + max(map(len, found)) - len(folders[name]) > _LONG_ARGUMENT
        for name, found in values.items()
    }
    differences = {}
    for command, arguments in runs.items() if values else ():
        own = (each for each in arguments if (each.name, each.value) not in common)
        ordered = sorted(own, key=lambda each: is_long[each.name])
        differences[command] = " ".join(map(shown, ordered))
    return differences


def _common_folder(values: list[str]) -> str:
    start = posixpath.commonprefix([value.rstrip("/") for value in values])
    folder = start[: start.rfind("/") + 1]
    return folder if len(values) > 1 and len(folder) > 2 else ""


@lru_cache(maxsize=1024)
def labels_of_sweep(commands: frozenset[str]) -> dict[str, tuple[Label, ...]]:
    """The labels of commands that have one program. Empty if their arguments are the same."""
    parsed = {command: _parsed(command) for command in commands}
    differences = _differences({command: each.arguments for command, each in parsed.items()})
    differences = differences or _differences({c: p.launcher_arguments for c, p in parsed.items()})
    labels = {}
    for command, own in differences.items():
        program = parsed[command].program
        script = program.rpartition(" ")[2]
        needed = min(cell_len(own), _LONG_ARGUMENT)
        every = " ".join("".join(each).rstrip() for each in parsed[command].arguments)
        gap = " " if own == every else " … "
        starts = dict.fromkeys([program + gap, script + gap, *(["… "] if own else [])])
        forms = (Label((start + own).rstrip(), cell_len(start) + needed) for start in starts)
        labels[command] = (*forms, Label(own or script, needed))
    return labels


def owner_of(process: Process, me: str | None) -> Owner:
    return (process.user is not None and process.user == me) or process.user


def labels_of(process: Process, me: str | None, sweeps: Labels) -> tuple[Label, ...]:
    """The ways to name a process's command, longest first."""
    in_sweep = sweeps.get((owner_of(process, me), process.command or ""))
    return in_sweep or _parsed(process.command).labels


def label_within(labels: Sequence[Label], width: int) -> str:
    """The label that says the most in that many cells. It may still have to be cut."""
    return next((label for label in labels if label.min_cells <= width), labels[-1]).text


def _commands(sample: Sample) -> Iterator[tuple[Owner, str]]:
    runs = sample.runs or ()
    ranks = {member.pid for run in runs for member in run.members}
    processes = [p for gpu in sample.gpus or () for p in gpu.processes or () if p.pid not in ranks]
    processes += [run.process for run in runs]
    processes += [launch.process for launch in sample.launches or () if launch.after_pid]
    me = sample.machine.user
    return ((owner_of(process, me), process.command) for process in processes if process.command)


class Sweeps:
    """Finds the sweeps of a fleet. It groups the commands again only when one comes or goes."""

    def __init__(self) -> None:
        self.labels: Labels = {}  # it stays the same object until a label changes
        self._hosts: dict[str, tuple[Sample, set[tuple[Owner, str]]]] = {}

    def update(self, states: Collection[HostState]) -> None:
        before, self._hosts, has_changed = self._hosts, {}, False
        for state in states:
            if sample := state.sample:
                seen, known = before.pop(state.name, (None, set()))
                commands = known if seen is sample else set(_commands(sample))
                has_changed |= commands is not known and commands != known
                self._hosts[state.name] = sample, commands
        if (has_changed or before) and (labels := self._labelled()) != self.labels:
            self.labels = labels

    def _labelled(self) -> Labels:
        programs: dict[tuple[Owner, str], set[str]] = {}
        for _sample, commands in self._hosts.values():
            for owner, command in commands:
                programs.setdefault((owner, _parsed(command).program), set()).add(command)
        return {
            (owner, command): labels
            for (owner, _program), sweep in programs.items()
            if len(sweep) > 1
            for command, labels in labels_of_sweep(frozenset(sweep)).items()
        }
