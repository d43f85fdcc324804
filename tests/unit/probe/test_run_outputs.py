"""Reading the ends of logs and event files, on this machine's own files."""

import json
import os
import random
import socket
import subprocess
import sys
import time

import pytest

from gputui.probe import event_file, event_search, log_reader
from gputui.probe.log_reader import MOVED, LogReader
from gputui.probe.output_limit import FIRST_BYTES, MOST_BYTES, as_bytes, as_text, end_within
from gputui.probe.pane_reader import after_command
from gputui.probe.patch import difference, patched
from tests.support.event_files import event

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the probe runs only on Linux")


class Log:
    """A file, and a reader that takes it for the output of one run."""

    def __init__(self, path):
        self.path, self.reader = path, LogReader()
        self.location = {"key": "k", "kind": "stream", "open": str(path), "target": None}
        self.location |= {"run": "a", "pids": [], "appends": True, "max_bytes": 1 << 20}
        self.location["started_at"] = time.time() - 5

    def after(self, data, mode="ab", **changes):
        with self.path.open(mode) as file:
            file.write(data)
        self.location = self.location | changes
        return self.reader([self.location])["k"]


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "train.log")


def test_a_log_is_read_again_only_when_it_has_changed_and_only_at_its_end(log):
    first = log.after(b"x" * 99_999)
    assert (len(first["text"]), first["size_bytes"]) == (FIRST_BYTES, 99_999)
    assert log.after(b"") is first
    assert log.after(b"y" * 9000)["text"].endswith("x" + "y" * 9000)
    assert log.after(b"z" * 99_999)["text"] == "z" * MOST_BYTES


def test_an_emptied_log_is_read_from_its_start_even_if_it_has_outgrown_its_old_size(log):
    assert log.after(b"Epoch 3/9\n" + b"x" * 99_999)["epoch_line"] == "Epoch 3/9"
    anew = log.after(b"y" * 200_000, "wb")
    assert (set(anew["text"]), anew["epoch_line"]) == ({"y"}, None)
    # logrotate's copytruncate leaves a hole where the writer does not append.
    assert log.after(b"\0" * 5000 + b"step 9\n", "wb")["text"] == "step 9\n"


def test_keras_epoch_is_found_megabytes_back_and_is_unknown_after_a_gap(log):
    redraws = b"\x08\x08\r 9/99 ---- 2s 107ms/step - loss: 0.35" * 100_000
    assert log.after(b"Epoch 1/5\n\nEpoch 2/5\n" + redraws)["epoch_line"] == "Epoch 2/5"
    assert log.after(redraws[:40_000])["epoch_line"] == "Epoch 2/5"
    assert log.after(b"\nEpoch 3/5\nepochs: 5\n" + redraws[:40_000])["epoch_line"] == "Epoch 3/5"
    assert log.after(b"\nEpoch 4/5\n" + redraws)["epoch_line"] is None


def test_what_was_in_a_log_before_the_run_started_is_left_out(log):
    log.path.write_bytes(b"Epoch 7/9\nstep 80/100\n")
    os.utime(log.path, (time.time() - 60,) * 2)
    assert log.after(b"")["text"] == ""
    later = log.after(b"step 1/100\n")
    assert (later["text"], later["epoch_line"]) == ("step 1/100\n", None)
    assert not later["may_hold_earlier_text"]


def test_a_run_has_added_no_more_to_an_older_log_than_it_has_written(log):
    log.path.write_bytes(b"step 80/100\n")
    script = f"echo loading >>{log.path}; read _"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE) as job:
        while b"loading" not in log.path.read_bytes():
            time.sleep(0.01)
        os.utime(log.path, (time.time() + 2,) * 2)
        read = log.after(b"", pids=[job.pid], started_at=time.time() + 1)
    assert (read["text"], read["may_hold_earlier_text"]) == ("loading\n", True)


def test_a_log_that_runs_share_is_nobodys_until_one_is_left(log):
    log.after(b"a 1\n")
    both = log.reader([log.location, log.location | {"key": "other", "run": "b"}])
    assert [output["why_unreadable"] for output in both.values()] == ["shared", "shared"]
    assert log.after(b"b 1\n")["text"] == ""
    assert log.after(b"a 2\n")["text"] == "a 2\n"
    assert log.after(b"c has overwritten it\n", "wb", run="c")["text"] == "c has overwritten it\n"


def test_a_descriptor_that_leads_elsewhere_now_is_not_read(log):
    with log.path.open("wb") as file:
        location = {"open": f"/proc/self/fd/{file.fileno()}", "target": str(log.path)}
        assert log.after(b"1", **location)["text"] == "1"
        log.path.rename(log.path.with_suffix(".1"))
        assert log.after(b"") == {MOVED: True}


def test_a_named_pipe_that_takes_the_files_place_at_the_last_moment_is_not_opened(log, monkeypatch):
    log.path.write_bytes(b"1")
    facts = log.path.stat()
    log.path.rename(log.path.with_suffix(".1"))
    os.mkfifo(log.path)
    with monkeypatch.context() as patch:
        patch.setattr(log_reader.os, "stat", lambda path: facts)
        assert log.reader([log.location]) == {"k": {}}


def test_a_binary_file_with_a_logs_name_is_no_output(log):
    assert log.after(b"PK\3\4\0\0weights", kind="log") == {}


@pytest.mark.parametrize("seed", range(20))
def test_any_text_fits_its_share_and_arrives_whole_through_patches(seed):
    chance, data, text = random.Random(seed), b"", ""
    pieces = (b"\r50%|", "█第".encode(), b"\xff\x1b", b"same line\n" * 20, "😀".encode())
    for _ in range(30):
        data += b"".join(chance.choices(pieces, k=chance.randint(0, 40)))
        end = end_within(data, limit := chance.randint(2, 9000))
        assert data.endswith(end) and len(json.dumps(as_text(end))) <= limit
        text = patched(text, json.loads(json.dumps(difference(text, as_text(end)))))
        assert as_bytes(text) == end


def test_only_the_new_part_of_a_log_is_sent():
    lines = [f"step {step}\n" for step in range(103)]
    old, new = "".join(lines[:100]), "".join(lines[3:])
    assert difference(old, new)[1] == "step 100\nstep 101\nstep 102\n"


def test_a_pane_is_cut_after_the_line_on_which_the_command_was_typed():
    pane = "$ python a.py 'x y'\n80/100\n$ python3 ./a.py 'x y'\nown\n"
    assert after_command(pane, ["python", "a.py", "x y"]) == "own\n"
    assert after_command(pane, ["python", "b.py"]) == pane


def test_steps_are_read_from_any_part_of_an_event_file():
    assert event_file.masked_crc(b"\x18\0\0\0\0\0\0\0") == 0x224B7FA3  # as every such file begins
    lookalike = b"\x20\0\0\0\0\0\0\0CRC!" + event(5.0, 666)[12:]
    records = event(1.0, 0), event(2.0, 5), event(2.5, 5), event(3.0, 1 << 40, lookalike)
    data = b"".join(records)
    assert event_file.steps_in(data) == [{"step": 5, "at": 2.0}, {"step": 1 << 40, "at": 3.0}]
    assert event_file.steps_in(data[len(records[0]) + 9 : -70])[0] == {"step": 5, "at": 2.5}


@pytest.mark.parametrize(
    ("name", "is_contained", "is_found"),
    [
        ("logs/version_9/events.out.tfevents.{now}.{host}.77.0", False, True),
        ("x/train/events.out.tfevents.{now}.{host}.77.0.v2", False, True),
        ("events.out.tfevents.{now}.{host}.77.3", True, True),
        ("events.out.tfevents.{now}.another.77.0", True, False),
        ("events.out.tfevents.9.another.77.0", False, False),
        ("events.out.tfevents.{now}.{host}.177.0", False, False),
        (".git/events.out.tfevents.{now}.{host}.77.0", False, False),
    ],
)
def test_only_the_runs_own_event_file_is_found(tmp_path, monkeypatch, name, is_contained, is_found):
    monkeypatch.setattr(event_search, "MAX_SEARCH_S", 30)
    now, host = int(time.time()), socket.gethostname()
    for number in range(event_search.MAX_FOLDERS * ("version" in name)):
        (tmp_path / f"class{number}").mkdir()
    (path := tmp_path / name.format(now=now, host=host)).parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    run = {"run": "a", "root": "", "paths": [str(tmp_path)], "own_pids": [77], "hostname": host}
    run |= {"is_contained": is_contained, "started_at": now - 9}
    locations = event_search.search([run])["locations"]
    assert [location["path"] for location in locations.values()] == [str(path)] * is_found
