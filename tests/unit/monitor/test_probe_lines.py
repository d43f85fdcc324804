"""Patches say the same as whole samples, and no host's lines can cost the others much."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gputui.model.errors import GputuiError
from gputui.monitor import source
from gputui.monitor.decode import decode
from gputui.monitor.source import InputPriority, SamplingControl
from gputui.monitor.sources.probe_lines import LineReader
from gputui.probe.patch import Change, Encoder, difference, patched

values = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["", "0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("a0"), inner),
)
CROWDED_MPS = {"daemons": [{"servers": [{"clients": [0] * 1000}], "waiting": [0] * 500}] * 2}
SAMPLE = '{"machine":{"uid":1}}'


def message(load=0, pid=7, command="train", user="ann", uptime_s=100, kernel="6.1", free=1):
    details = {str(pid): {"uid": 1, "command": command, "start_ticks": 0}}
    gpu = {"utilization_pct": load, "processes": [{"pid": pid}]}
    server = {"pid": 3, "uid": 1, "clients": [{"pid": pid, "start_ticks": 0}]}
    return {
        "machine": {"uid": 1, "uptime_s": uptime_s},
        "reading": {"gpus": [gpu], "processes": details},
        "users": {"1": user},
        "mps": {"daemons": [{"pid": 2, "servers": [server]}]},
        "system": {"kernel": kernel},
        "disks": [{"path": "/", "free_bytes": free}],
    }


@given(values, values)
def test_a_patch_turns_the_old_value_into_the_new_and_leaves_the_old_alone(old, new):
    before = json.dumps(old)
    assert patched(old, json.loads(json.dumps(difference(old, new)))) == new
    assert json.dumps(old) == before


def test_no_change_of_any_part_is_hidden_by_what_was_decoded_before():
    changes = {"load": 5, "pid": 8, "command": "x", "user": "bo", "uptime_s": 105}
    encoder, reader, so_far = Encoder(), LineReader(SamplingControl()), {}
    for name, value in [("load", 0), *changes.items(), ("kernel", "6.2"), ("free", 2)]:
        so_far[name] = value
        assert reader.read(encoder.line(message(**so_far)), 0) == decode(message(**so_far), 0)


def test_the_drivers_patch_is_passed_on_only_if_it_fits_what_was_last_sent():
    encoder, reader = Encoder(), LineReader(SamplingControl())
    first, second, unsent, last = message(), message(load=1), message(pid=8), message(2, pid=8)
    for before, now in ((first, first), (first, second), (unsent, last), (unsent, last)):
        change = Change(before["reading"], difference(before["reading"], now["reading"]))
        assert reader.read(encoder.line(now, reading=change), 0) == decode(now, 0)


def test_only_the_change_is_sent_and_decoded():
    encoder, reader = Encoder(), LineReader(SamplingControl())
    first = reader.read(encoder.line(message()), 0)
    second = reader.read(line := encoder.line(message(load=9)), 0)
    assert line == b'{"number":1,"patch":{"reading":{"gpus":{"0":{"utilization_pct":[9]}}}}}\n'
    assert second.gpus[0].processes is first.gpus[0].processes


def test_a_probe_that_runs_for_long_stays_within_the_limit_on_patches():
    encoder, reader = Encoder(), LineReader(control := SamplingControl())
    for turn in range(150):
        control.request()  # and samples that were asked for are no flood
        sample = reader.read(encoder.line(message(command=f"{turn:>5000}")), 0)
        assert int(sample.jobs[0].command) == turn


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (['{"number":1,"patch":{"machine":[1]}}'], "not JSON of ours"),
        ([SAMPLE, '{"number":1,"patch":{"other":[1]}}'], "not JSON of ours"),
        ([SAMPLE, '{"number":1,"patch":{"machine":{"uid":5}}}'], "not JSON of ours"),
        (
            [SAMPLE, json.dumps({"number": 1, "patch": {"machine": {"uid": ["x" * 300_000]}}})],
            "patches",
        ),
        ([json.dumps({"machine": {"uid": 1}, "mps": [{}] * 30_000})], "objects: 20001 > 20000"),
        ([SAMPLE, '{"number":2,"patch":{}}'], "a line is missing"),
        ([json.dumps({"machine": {"uid": 1}, "mps": CROWDED_MPS})], "MPS processes: 3002 > 2048"),
        (["x" * 2_000_000] * 100, "bytes: > 1000000/s"),
    ],
    ids=["first", "unknown key", "no value", "growing", "objects", "gap", "mps", "bytes"],
)
def test_lines_past_a_limit_are_refused_by_name(lines, words):
    reader = LineReader(SamplingControl())
    with pytest.raises(GputuiError, match=words):
        for line in lines:
            reader.read(line.encode(), 0)


def test_braces_in_a_command_line_are_not_counted_as_objects():
    line = Encoder().line(message(command="{" * 30_000))
    assert LineReader(SamplingControl()).read(line, 0).jobs[0].command.startswith("{{")


def test_a_held_key_delays_samples_for_half_of_the_time(monkeypatch):
    priority, now, held = InputPriority(), [0], []
    monkeypatch.setattr(source, "time", SimpleNamespace(monotonic=lambda: now[0]))
    for now[0] in range(8):
        priority.delay_samples(2)
        held.append(priority.left_s)
    assert held == [2, 1, 0, 0, 2, 1, 0, 0]
