"""The stored number of connections that helped."""

import json
import time

import pytest

from gputui.transfer.scheduler import link_memory
from gputui.transfer.scheduler.link_memory import LinkMemory

# A record as version 1 stores it.
STORED = {"version": 1, "connections": 9, "round_trip_s": 0.2, "measured_at": time.time()}


@pytest.fixture
def memory(tmp_path):
    return lambda ends="lab9", round_trip_s=0.2: LinkMemory(tmp_path / "t", ends, round_trip_s)


@pytest.fixture
def path(memory, tmp_path):
    memory().keep(9)
    (path,) = tmp_path.glob("t-links/*")
    return path


def test_it_holds_for_one_pair_of_ends_on_one_network(memory, path):
    assert json.loads(path.read_text()) == STORED | {"measured_at": pytest.approx(time.time())}
    assert memory(round_trip_s=0.25).recall() == 9
    assert memory(round_trip_s=0.001).recall() is None
    assert memory("w5").recall() is None


@pytest.mark.parametrize(
    "text",
    [
        *("", '{"version": 1, "conn', "[]", "[" * 4000, "\udcff"),
        *(json.dumps(STORED | {"connections": count}) for count in (-1, 1000, "9", None)),
        *(json.dumps(STORED | {"measured_at": at}) for at in (1.0, 1e12, float("nan"))),
    ],
    ids=range(12),
)
def test_a_damaged_or_old_record_is_ignored_and_replaced(memory, path, text):
    path.write_text(text, errors="surrogateescape")
    assert memory().recall() is None
    memory().keep(3)
    assert memory().recall() == 3


def test_a_later_version_is_left_alone(memory, path):
    path.write_text(text := json.dumps(STORED | {"version": 2}))
    memory().keep(3)
    assert (memory().recall(), path.read_text()) == (None, text)


def test_the_number_of_files_is_bounded(memory, path, monkeypatch):
    monkeypatch.setattr(link_memory, "MAX_FILES", 3)
    for number in range(6):
        memory(number).keep(2)
    assert len(list(path.parent.iterdir())) == 3


def test_a_folder_that_cannot_be_made_is_no_error(memory, tmp_path):
    (tmp_path / "t-links").touch()
    memory().keep(3)
    assert memory().recall() is None
