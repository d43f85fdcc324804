"""The files in which rates are remembered."""

import json
import sys

import pytest

from gputui.storage import run_rates
from gputui.storage.run_rates import RunRates, StoredRate
from tests.unit.jobs.sharing.scene import ALONE_S, SLICED_S, Scene

RATE = StoredRate(4.0, 30.0, 1000.0, "run", "host", 500)
VERSION_1 = {"version": 1, "steps_per_s": 4.0, "span_s": 30.0, "measured_at": 1000.0}
VERSION_1 |= {"run": "run", "host": "host", "total_steps": 500}


def test_version_1_is_read_and_written(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(VERSION_1))
    RunRates(tmp_path).put("b", RunRates(tmp_path).get("a"))
    assert RunRates(tmp_path).get("a") == RATE
    assert json.loads((tmp_path / "b.json").read_text()) == VERSION_1


def test_the_files_are_private_and_hold_no_word_of_the_command(tmp_path):
    Scene(tmp_path).learn_alone("python train.py --unusual opensesame")
    paths = list(tmp_path.iterdir())
    text = "".join(path.name + path.read_text() for path in paths)
    assert len(paths) == 3  # its two rates, and where it was
    assert not any(word in text for word in ("train", "opensesame", "lab9"))
    assert sys.platform == "win32" or {path.stat().st_mode & 0o777 for path in paths} == {0o600}


@pytest.mark.parametrize(
    "damage",
    ["", "[1]", '{"version": 1', "[" * 4000]
    + [json.dumps(VERSION_1 | {"steps_per_s": bad}) for bad in (0, -1, None, "x", float("nan"))]
    + [json.dumps(VERSION_1 | {"total_steps": "x"})],
    ids=lambda text: text[:40],
)
def test_a_damaged_file_is_unknown_and_is_replaced(tmp_path, damage):
    (tmp_path / "a.json").write_text(damage)
    assert RunRates(tmp_path).get("a") is None
    RunRates(tmp_path).put("a", RATE)
    assert RunRates(tmp_path).get("a") == RATE


def test_a_later_releases_file_is_neither_read_nor_replaced(tmp_path):
    (path := tmp_path / "a.json").write_text(later := json.dumps(VERSION_1 | {"version": 2}))
    rates = RunRates(tmp_path)
    assert rates.get("a") is None
    rates.put("a", RATE)
    assert (rates.get("a"), path.read_text()) == (RATE, later)


def test_with_a_folder_that_cannot_be_written_rates_last_until_exit(tmp_path):
    (tmp_path / "file").touch()
    scene = Scene(tmp_path / "file/rates")
    scene.learn_alone()
    assert scene.twins(SLICED_S).card_throughput == 0.667


def test_two_processes_keep_each_others_rates(tmp_path, monkeypatch):
    monkeypatch.setattr(run_rates, "_REREAD_S", -1)
    one, other = RunRates(tmp_path), RunRates(tmp_path)
    assert one.get("b") is other.get("a") is None
    one.put("a", RATE)
    other.put("b", RATE)
    assert one.get("b") == other.get("a") == RATE


def test_the_number_of_files_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(run_rates, "MAX_RATES", 10)
    for number in range(25):
        RunRates(tmp_path).put(str(number), RATE)
    assert 5 < len(list(tmp_path.iterdir())) <= 10


def test_a_quarter_of_an_hour_of_two_similar_runs_writes_seldom(tmp_path, monkeypatch):
    written, write = [], run_rates.write_atomically
    monkeypatch.setattr(run_rates, "write_atomically", lambda *a: (written.append(a), write(*a)))
    scene = Scene(tmp_path)
    scene.start(ALONE_S, "python train.py --seed 1")
    scene.start(0.3, "python train.py --seed 2", gpus=(1,))
    scene.watch(900)
    assert 3 <= len(written) <= 35
