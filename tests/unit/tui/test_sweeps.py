"""The runs of a sweep are named by the arguments that differ."""

import random
import re

import pytest
from rich.text import Text

from gputui.model.host import HostState
from gputui.model.progress import RunProgress
from gputui.present.sweeps import Sweeps, label_within, labels_of, labels_of_sweep
from gputui.tui.panes import run_cells
from tests.support.fed_fleet import gpu, sample
from tests.support.runs import NOON, process, run_of


def state(name, *jobs, me="me"):
    return HostState(name, sample=sample(0, [gpu(0, *jobs)], me))


def named(*commands, width=80):
    """Each command runs on a host of its own."""
    jobs = [process(pid, command) for pid, command in enumerate(commands)]
    (sweeps := Sweeps()).update([state(f"n{job.pid}", job) for job in jobs])
    return [label_within(labels_of(job, "me", sweeps.labels), width) for job in jobs]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("--bs 8 --lr 3e-4", "--bs 8 --lr 1e-3", ["--lr 3e-4", "--lr 1e-3"]),
        ("--bs=8 --lr=3e-4", "--lr=1e-3 --bs 8", ["--lr=3e-4", "--lr=1e-3"]),
        ("-m a=b +opt.lr=3e-4", "-m a=b +opt.lr=1e-3", ["+opt.lr=3e-4", "+opt.lr=1e-3"]),
        ("--x --a 1 --b 2", "--x --a 2 --b 1", ["--a 1 --b 2", "--a 2 --b 1"]),
        ("--bias -1 --x", "--bias -2 --x", ["--bias -1", "--bias -2"]),
        ("--betas 0.9 0.99 -x", "--betas 0.9 0.95 -x", ["--betas 0.9 0.99", "--betas 0.9 0.95"]),
        ("--opts A.B 1 S.LR 2", "--opts A.B 1 S.LR 3", ["S.LR 2", "S.LR 3"]),
        ("cfg/exp/a.py --x", "cfg/exp/b.py --x", ["…/a.py", "…/b.py"]),
        ("--x --amp", "--x", ["--amp", ""]),
        (
            "--out run_with_a_long_name_1 --lr 1",
            "--out run_with_a_long_name_2 --lr 2",
            ["--lr 1 --out run_with_a_long_name_1", "--lr 2 --out run_with_a_long_name_2"],
        ),
    ],
)
def test_only_the_arguments_that_differ_are_shown(first, second, expected):
    found = named(f"python train.py {first}", f"/opt/bin/python3.11 -u src/train.py {second}")
    assert found == [f"train.py … {own}".rstrip() for own in expected]


@pytest.mark.parametrize(
    "commands",
    [
        ("train.py --lr 1", "eval.py --lr 2"),
        ("train.py --lr 1", "train.py --lr 1"),
        ("train.py", "train.py --lr 1", "train.py --lr 2"),
        ("train.py --local_rank=0 --lr 1", "train.py --local_rank=1 --lr 1"),
        ("torchrun train.py --lr 1", "torchrun eval.py --lr 2"),
        ("python -c spawn_main(fd=5)", "python -c spawn_main(fd=7)"),
    ],
)
def test_a_command_stays_whole_if_it_is_in_no_sweep_or_shares_no_argument(commands):
    assert named(*commands) == list(commands)


def test_a_launchers_options_are_shown_only_if_nothing_else_differs():
    run = "torchrun --master_port {} train.py --bs 8 --lr {}".format
    assert named(run(1, 5), run(2, 6))[0] == "torchrun … train.py … --lr 5"
    assert named(run(1, 5), run(2, 5))[0] == "torchrun … train.py … --master_port 1"
    assert named(run(1, 5), width=30) == ["torchrun … train.py --bs 8 --lr 5"]


def test_a_narrow_cell_keeps_the_difference_and_drops_the_program():
    commands = "train.py --bs 8 --lr 3e-4", "train.py --bs 8 --lr 1e-3"
    shown = [named(*commands, width=width)[0] for width in (20, 19, 9)]
    assert shown == ["train.py … --lr 3e-4", "… --lr 3e-4", "--lr 3e-4"]


def test_a_sweep_is_one_users_and_follows_the_runs_that_come_and_go():
    mine, theirs = process(1, "t.py --a --lr 1"), process(2, "t.py --a --lr 2", "wei")
    far, sweeps = process(3, "t.py --a --lr 3", "li"), Sweeps()
    sweeps.update([state("lab9", mine, theirs)])
    assert sweeps.labels == {}
    sweeps.update([state("lab9", mine, theirs), state("w5", far, me="li")])
    assert labels_of(mine, "me", labels := sweeps.labels)[0].text == "t.py … --lr 1"
    sweeps.update([state("lab9", mine), state("w5", far, me="li")])
    assert sweeps.labels is labels  # or every row would be drawn again
    sweeps.update([state("lab9", mine)])
    assert sweeps.labels == {}


def test_any_words_give_labels_that_are_safe_to_print():
    rng = random.Random(14)
    words = [
        "--a",
        "-",
        "--",
        "=",
        "a=",
        "--b=/x/",
        "/x/y/",
        "",
        "\x1b[2J",
        "学习率=1",
        "t.py",
        "\n",
    ]
    for _case in range(300):
        program = rng.choice(["t.py", "torchrun", "python", ""])
        commands = (" ".join([program, *rng.choices(words, k=rng.randrange(6))]) for _n in range(3))
        assert all(label.isprintable() for label in named(*commands, width=rng.randrange(40)))


@pytest.mark.parametrize("width", range(36, 90, 3))
def test_the_end_of_a_run_never_takes_the_room_of_what_tells_it_from_its_sweep(width):
    commands = [f"tune.py --model 8b --lr 3e-4 --rank {rank}" for rank in (16, 64)]
    commands.append("tune.py --model 8b --lr 1e-4 --rank 16")
    labels = labels_of_sweep(frozenset(commands))[commands[1]]
    run = run_of(process(1, commands[1]), progress=RunProgress(7525, 18600, left_s=9000))
    state = run_cells.run_state(run, NOON, is_live=True)
    cell = run_cells.command_cell(Text("demo "), labels, state, width)
    assert cell.cell_len == width
    assert re.search("--lr 3e-4 --rank 64 .*7525/18600", cell.plain)
