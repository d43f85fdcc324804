"""Which of the processes that a launch has left behind get a signal of their own."""

import pytest

from gputui.actions.launch import background, job_command


def line(program, pid, parent, group, session=None, tty=0, silent=0):
    """A process has started at the time of its pid."""
    session = session or group
    return f"{silent}/{program}/{pid} (a) b) S {parent} {group} {session} {tty} {'0 ' * 14}{pid} 0"


def read(*processes, seen=99, marked="", jobs=()):
    fields = ["hello", "/runs/1", "1000", "me", str(seen), marked, *(line(*p) for p in processes)]
    return background.read(50, "\0".join([*fields, ""]), jobs)


LEFT = [
    ("bash", 60, 1, 50),  # a loop
    ("python3.12", 61, 60, 50),  # its job
    ("python3.12", 62, 61, 50),  # a data loader
    ("dash", 63, 61, 63),  # a helper that has left the group, and its child
    ("wandb-core", 64, 63, 63),
    ("python3.12", 70, 1, 70),  # started with setsid
]


@pytest.mark.parametrize("launch", [[], [("bash", 50, 49, 50)]])
def test_a_programs_helpers_get_no_signal_of_their_own(launch):
    found = read(*LEFT, *launch)
    assert [process.pid for process in found.to_signal] == [60, 61, 70]
    assert [process.start_ticks for process in found.processes] == [60, 61, 62, 63, 64, 70]


def test_a_launch_that_is_alone_has_nothing_in_the_background():
    assert read(("python3", 50, 49, 50)) is None


def test_a_later_session_with_the_launchs_number_is_not_the_launchs():
    later = ("python3", 61, 1, 61, 50)
    assert read(later, seen=55) is None
    assert read(later, seen=55, marked="61").to_signal[0].pid == 61


def test_what_has_merely_inherited_the_variable_is_spared():
    found = read(
        ("ssh", 60, 1, 60, 60, 0, 1),  # a ControlMaster
        ("python3", 61, 60, 61),  # what such a daemon has started
        ("bash", 62, 1, 62, 62, 34816),  # a terminal in Jupyter, and its job
        ("python3", 63, 62, 63, 62, 34816),
        ("python3", 65, 1, 65, 64),  # started with nohup in a terminal that is closed
        ("bash", 70, 1, 70, 70, 0, 1),  # setsid bash sweep.sh >/dev/null
        ("python3", 71, 1, 71, 71, 0, 1),  # setsid python3 train.py >/dev/null
        jobs={61, 63, 65, 71},
    )
    assert [process.pid for process in found.processes] == [70, 71]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a && b 2>&1 | tee log", ["b", "tee"]),
        ("a |& tee log; # or | cat", ["a", "tee"]),
        ("a |\n b | c", ["a", "b", "c"]),
        ("a || b", []),
        ("a | b || true", []),
        ("for x in 1 2; do a | b; done", []),
        ("a '|' $b", []),
        ("a |", []),
        ("a | b <<END\ntext", []),
    ],
)
def test_only_a_whole_line_that_ends_in_a_pipeline_is_followed_by_more(text, expected):
    assert [each.split()[0] for each in job_command.parse([text]).last_pipeline] == expected
