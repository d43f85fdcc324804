"""The command line of `gputui run`."""

import pytest

from gputui.cli.main import main


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("lab9 python train.py", "Give the command after --"),
        ("lab9 --", "Give the command after --"),
        ("lab9 -- A=1", "it names no program"),
        ("lab9 w5 --gpus 0 -- x", "are for one host"),
        ("lab9 w5 --after 7 -- x", "are for one host"),
        ("lab9 --gpus 0,1 -n 1 -- x", "-n differs"),
        ("lab9 --gpus= -- x", "The list of GPUs is empty"),
        ("lab9 --dir= -- x", "--dir is empty"),
        ("lab9 --after 0 -- x", "use a pid"),
    ],
)
def test_wrong_usage_gets_one_line(line, why, capsys):
    assert main(["run", "--demo", *line.split()]) == 2
    assert why in capsys.readouterr().err.splitlines()[-1]


def test_the_words_after_the_dashes_are_no_options_of_gputui(capsys):
    words = ("x", "-pw", "--help", "--lang", "zh", "--", "-y")
    assert main(["run", "--demo", "lab9", "--gpus", "3", "--dry-run", "--", *words]) == 0
    assert f"GPUTUI_COMMAND='{' '.join(words)}'" in capsys.readouterr().out
