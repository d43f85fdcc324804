"""Which of the processes that a launch has left behind get a signal of their own."""

import pytest

from gputui.actions.launch import background, job_command


def listing(*processes):
    lines = (
        f"{program}/{pid} (a) b) S {parent} {group} 50 {'0 ' * 15}{pid} 0"
        for program, pid, parent, group in processes
    )
    return "\0".join(["hello", "/runs/1", "1000", "me", *lines, ""])


LEFT = [
    ("bash", 60, 1, 50),  # a loop
    ("python3.12", 61, 60, 50),  # its job
    ("python3.12", 62, 61, 50),  # a data loader
    ("dash", 63, 61, 63),  # a helper that has left the group, and its child
    ("wandb-core", 64, 63, 63),
    ("python3.12", 70, 1, 70),  # started with setsid
]


@pytest.mark.parametrize(("launch", "pids"), [([], [60, 61, 70]), ([("bash", 50, 49, 50)], [70])])
def test_a_programs_helpers_and_a_living_launchs_group_are_not_signalled_again(launch, pids):
    found = background.read(50, listing(*LEFT, *launch))
    assert [process.pid for process in found.to_signal] == pids
    assert [process.start_ticks for process in found.processes] == [60, 61, 62, 63, 64, 70]


def test_a_launch_that_is_alone_has_nothing_in_the_background():
    assert background.read(50, listing(("python3", 50, 49, 50))) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a && b 2>&1 | tee log", True),
        ("a |& tee log", True),
        ("a || b", False),
        ("a '|' $b", False),
        ("a |", False),
        ("a | b <<END\ntext", False),
    ],
)
def test_only_a_whole_line_with_a_pipe_is_followed_by_more(line, expected):
    assert job_command.parse([line]).has_a_pipe is expected
