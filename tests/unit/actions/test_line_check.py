"""Which programs of a shell line are looked for, and how a missing one is named afterwards."""

from types import SimpleNamespace

import pytest

from gputui.actions.launch import line_check, script
from gputui.model.errors import ErrorCode


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("conda activate x && pyhton t.py", ["conda", "conda activate x", "pyhton"]),
        (". ~/v/bin/activate; a 2>&1 | b && c", [".", ". ~/v/bin/activate", "a", "b"]),
        ("A='x; y' time nohup a 'b|c' | tee log", ["time", "nohup", "a", "tee"]),
        ("export PATH=~/b:$PATH\na", ["export", "export PATH=~/b:$PATH", "a"]),
        ("export TOKEN=secret; KEY=secret; a", ["export", "a"]),
        ("mkdir -p logs && a --name $(date | b)", ["mkdir", "a"]),
        ("a # | b", ["a"]),
        ("cd sub \\\n  && a", ["cd", "cd sub", "a"]),
        ("cd sub\\  && a", ["cd", "cd sub\\ ", "a"]),
        ("export PATH+=:bin; a", ["export", "export PATH+=:bin", "a"]),
        ("A=${B:-x y z} a", ["a"]),
        (". c/etc/profile.d/conda.sh; a", [".", ". c/etc/profile.d/conda.sh", "a"]),
        # What follows may exist by the time that it runs, or never run.
        ("make && a", ["make"]),
        ("source setup.sh && a", ["source"]),
        ("source activate.sh && a", ["source"]),
        (". scripts/conda.sh && a", ["."]),
        ("sleep 2h && a", ["sleep"]),
        ('export "PATH=bin:$PATH"; a', ["export"]),
        ("export $SETTINGS; a", ["export"]),
        ("echo x >a && a", ["echo"]),
        ("mkdir new && cd new && a", ["mkdir", "cd"]),
        ("D=sub; cd $D && a", ["cd"]),
        ("export PATH=$X/bin; a", ["export"]),
        ("export PATH=bin TOKEN=secret; a", ["export"]),
        ("cd sub & a", ["cd"]),
        ("cd $(rm x) && a", ["cd"]),
        ('cd "$(rm x)" && a', ["cd"]),
        ("case x in a|b) c;; esac", ["case"]),
        ("[[ x =~ a|b ]] && c", []),
        ("PATH=bin a", []),
        ("a || b", []),
        ("a; or b", []),
        ("f () { a; }; f", []),
    ],
)
def test_a_line_is_checked_only_as_far_as_can_be_known(line, expected):
    assert [step.text for step in line_check.steps_of(line)] == expected


def test_a_setup_command_that_fails_and_a_shell_that_says_nothing_refuse_nothing():
    steps, mark = line_check.steps_of("conda activate x && a"), "gputui-passed\n/home/me\n"
    found = [line_check.failure(steps, mark * count) for count in range(5)]
    assert [error and error.details["program"] for error in found] == [
        None,
        "conda",
        None,
        "a",
        None,
    ]


@pytest.mark.parametrize(
    ("status", "line", "program"),
    [
        (127, "run.sh: line 3: nope: command not found", "nope"),
        (127, "bash: nope\uff1a未找到命令", "nope"),
        (127, "bash: ./a.sh: No such file or directory", "./a.sh"),
        (127, "sh: 1: eval: nope: not found", "nope"),
        (127, "(eval):1: command not found: nope", "nope"),
        (127, "Command 'nope' not found, did you mean:", "nope"),
        (127, "/usr/bin/env: \u2018nope\u2019: No such file or directory", "nope"),
        (127, "a: libx.so: cannot open shared object file: No such file or directory", None),
        (1, "cat: data/a.csv: No such file or directory", None),
    ],
)
def test_a_start_that_fails_for_want_of_a_program_names_it(status, line, program):
    spec = SimpleNamespace(run_folder="/run")
    error = script.read_failure(spec, f"pid=7\nstatus={status}\nlog:\nfirst\n{line}\n")
    assert error.details.get("program") == program
    assert (error.code is ErrorCode.LAUNCH_FAILED) == (program is None)
