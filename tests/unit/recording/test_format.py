"""What is written comes back, in this release and in every later one."""

import copy
import dataclasses
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from gputui.demo.lab import demo_names
from gputui.doctor.recorded import RecordedDoctor
from gputui.model import errors as model_errors
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, Process
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Sample
from gputui.monitor.codec import Record
from gputui.present import errors, findings, hosts, status
from gputui.present.messages import say
from gputui.recording import schema
from gputui.recording.patches import ErrorCodec, IndexedList, merge
from gputui.recording.player import Player
from gputui.recording.reader import Recording
from gputui.recording.schema import HostSnapshot
from gputui.recording.track import Track
from gputui.tui.panes.fleet import detail_tables
from tests.support.recordings import (
    START,
    VERSION_1,
    counting,
    demo_state,
    document_of,
    frames_of,
    holding,
    leaves,
    load_at,
    opened,
    patch_of,
    up,
)


def plain(value):
    """A form that can be compared. A GputuiError is equal only to itself."""
    if isinstance(value, GputuiError):
        return value.code, errors.describe(value)
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return [plain(item) for item in value] if isinstance(value, tuple) else value


def records(codec):
    if isinstance(codec, IndexedList):
        yield from records(codec.item)
    elif isinstance(codec, Record):
        yield codec
        for field in codec.fields.values():
            yield from records(field.codec)


def stored_keys(codec, path="state"):
    """The path of each key. A kind of object that occurs in several places is listed once."""
    lines = {}

    def visit(codec, path):
        record = codec.item if isinstance(codec, IndexedList) else codec
        if isinstance(record, Record) and record.model not in lines:
            lines[record.model] = path, sorted(field.key for field in record.fields.values())
            for field in sorted(record.fields.values(), key=lambda field: field.key):
                visit(field.codec, f"{path}.{field.key}")

    visit(codec, path)
    return {f"{path}.{key}" for path, keys in lines.values() for key in keys}


def test_every_field_of_the_model_is_recorded():
    models = list(records(schema.STATE))
    assert {Process, Gpu, Sample} <= {record.model for record in models}
    for record in models:
        declared = {field.name for field in dataclasses.fields(record.model)}
        assert set(record.fields) == declared - {"refresh_id", "outputs", "last_lines"}
    assert set(schema.STATE.fields) - {"lasting"} == set(plain(HostState("h"))) - {"name"}


def test_no_stored_key_changes_with_its_attribute():
    """Add a new field's key to the list. A renamed field keeps its key with `Wire(key=...)`."""
    listed = Path(__file__).with_name("stored_keys.txt").read_text().split()
    assert stored_keys(schema.STATE) == set(listed)


def test_every_state_of_the_demo_comes_back_in_any_order(tmp_path):
    states = [(START + s, demo_state(name, s)) for s in range(0, 200, 9) for name in demo_names()]
    error = GputuiError(ErrorCode.CONNECT_TIMEOUT, address="attic:22", jump_host="gate")
    down = dataclasses.replace(
        states[-1][1], status=HostStatus.UNREACHABLE, error=error, retry_at=START + 208
    )
    states.append((START + 200, down))
    with opened(tmp_path / "r", frames_of(states)) as recording:
        player = Player(recording)
        for at, state in random.Random(1).sample(states, len(states)):
            player.seek(at)
            assert plain(player.states[state.name]) == plain(state)


def test_a_jobs_share_container_and_odd_text_come_back(tmp_path):
    job = Process(7, command='a\t"b"\n\x1b\udcff中', gpu_pct=40, cpu_pct=312.5, ram_bytes=1 << 34)
    job = dataclasses.replace(job, container="0123456789ab", slurm_job="77")
    lists = [(job,), (job, job), (), None, (job,)]
    states = [(START + s, up(START + s, 1, "a\tb", processes=p)) for s, p in enumerate(lists)]
    with opened(tmp_path / "r", frames_of(states)) as recording:
        player = Player(recording)
        for at, state in states:
            player.seek(at)
            assert player.states == {"a\tb": state}


def test_the_first_version_opens_whole():
    """The file came from `gputui record --demo`. Never make it again: users have files like it."""
    with Recording(str(VERSION_1)) as recording:
        assert (recording.simulated, recording.damage) == (True, set())
        assert list(recording.hosts) == ["w5", "h100", "a100", "annex", "attic"]
        assert round(recording.end - recording.start) == 100
        outages = [(e.host, e.kind, e.name) for e in recording.events if e.kind != "finding"]
        assert outages == [("attic", "outage", "connect-timeout"), ("attic", "return", "")]
        player = Player(recording)
        doctor = RecordedDoctor(player)
        player.seek(recording.start + 75)
        assert player.states["attic"].error.details["address"] == "attic:22"
        assert player.states["w5"].sample.gpus[2].jobs[0].command == "python ppo.py --envs 4096"
        assert {"gpu-lost", "throttled"} <= {finding.id for finding in doctor.findings("w5")}
        hour = player.history.series("w5", 2, "temperature_c", recording.start + 61, 1, 10**6)
        assert 80 < hour[0] < 90
        for block in recording.blocks:
            for host in recording.hosts:
                track = Track(recording, block, host)
                while track.step(math.inf):
                    again = document_of(schema.read_state(track.document, host, track.at), track.at)
                    assert dict(leaves(track.document)).items() <= dict(leaves(again)).items()


def test_a_later_releases_fields_are_passed_over_and_missing_ones_are_unknown(tmp_path):
    gpu = {"utilization_pct": 5, "novel": [1], "throttle_reasons": ["idle", "novel"]}
    document = {"sample": {"gpus_age_s": 0, "gpus": {"0": gpu}, "novel": {"a": 1}}, "novel": 1}
    with opened(tmp_path / "r", holding(document)) as recording:
        (player := Player(recording)).seek(START)
    assert player.states == {"h": up(START, 5, throttle_reasons=("idle",))}


@pytest.mark.parametrize("wrong", ["7", True, -1, 1e400, math.nan, 10**30, [7], {"0": 7}])
def test_a_wrongly_typed_value_is_unknown(wrong, tmp_path):
    gpu = {"utilization_pct": wrong, "temperature_c": 40, "processes": wrong}
    with opened(tmp_path / "r", holding({"sample": {"gpus": {"0": gpu}}})) as recording:
        (player := Player(recording)).seek(START)
    assert player.states["h"].sample.gpus == (Gpu(0, temperature_c=40),)


def test_any_error_can_be_worded_whatever_it_lacks():
    replayed = {code for code in ErrorCode if code.comes_from_watching}
    for code in (*ErrorCode, "of-a-later-release"):
        error = ErrorCodec().read({"cause": code, "seconds": [], "jobs": 1})
        assert errors.describe(error)
        assert error.code == (code if code in replayed else ErrorCode.BAD_DATA)


def test_an_error_code_added_at_the_end_of_the_enum_is_replayed(tmp_path):
    """It adds a member to a copy of the source, as a maintainer would."""
    source = Path(model_errors.__file__).read_text()
    end = "\n\n\nclass GputuiError"
    (tmp_path / "errors.py").write_text(source.replace(end, '\n    NEW = "new", _WATCHING' + end))
    script = """
import sys, errors
sys.modules["gputui.model.errors"] = errors
from gputui.recording.patches import ErrorCodec
print(list(errors.ErrorCode)[-1], ErrorCodec().read({"cause": "new"}).code)
"""
    paths = os.pathsep.join([str(tmp_path), str(Path(model_errors.__file__).parents[2])])
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, text=True
    )
    assert printed.split() == ["new", "new"]


@pytest.mark.parametrize("name", demo_names())
def test_garbage_anywhere_in_a_state_can_be_examined_and_worded(name, tmp_path):
    chance, good = random.Random(name), document_of(HostSnapshot(demo_state(name, 50)), START + 50)
    garbage = [None, "", "[b]\x1b", 0, 2**62, -1, 1e300, True, [], ["x"], {}, {"0": {}}]
    paths = [path for path, _value in leaves(good)]
    for _round in range(60):
        document = copy.deepcopy(good)
        for path in chance.sample(paths, 12):
            place = path[:-1] if len(path) > 1 and chance.random() < 0.25 else path
            merge(document, patch_of(place, chance.choice(garbage)))
        with opened(tmp_path / "r", holding(document)) as recording:
            doctor = RecordedDoctor(player := Player(recording))
            player.seek(START)
        state = player.states["h"]
        assert not state.error
        said = list(status.host_lines(state, doctor.findings("h")))
        said.append(str(hosts.connection(state, START)))
        for diagnosis in doctor.diagnoses.values():
            for finding in diagnosis.findings + diagnosis.suspected:
                said += [findings.headline(finding), *map(say, (finding.advice, *finding.evidence))]
            detail_tables.host_facts(state.sample, 100)
            for gpu in state.sample.gpus or ():
                detail_tables.gpu_facts(gpu, 100), detail_tables.process_table(gpu)
        assert "\x1b" not in "".join(said)


def test_graphs_show_the_time_before_the_position_and_a_pause_as_a_gap(tmp_path):
    later = START + 1800
    with opened(tmp_path / "r", counting(600) + counting(100, later)) as recording:
        player = Player(recording)

        def loads(now, count, step_s):
            return player.history.series("h", 0, "utilization_pct", now, count, step_s)

        assert loads(START + 61.999, 3, 2) == pytest.approx([56.5, 58.5, 60.5])
        assert loads(START + 2, 3, 2) == pytest.approx([None, 0.5, 2])
        expected = [149.5, 449.5, None, None, None, None, 35]
        assert loads(later + 70, 7, 300) == pytest.approx(expected, abs=1)
        assert recording.gaps() == [(START + 599, later)]
        assert (load_at(player, START + 900), player.is_in_gap) == (None, True)
        player.is_playing = True
        player.play_for(1)
        assert (player.position, player.is_playing) == (later, True)
        player.change_speed(99)
        player.play_for(1)
        assert (player.position, player.is_playing) == (later + 99, False)


def test_a_clock_that_leaps_either_way_while_recording_loses_nothing(tmp_path):
    times = [START + leap + second for leap in (0, -3600, 7200) for second in range(3)]
    with opened(
        tmp_path / "r", frames_of((at, up(at, n)) for n, at in enumerate(times))
    ) as recording:
        player = Player(recording)
        assert [load_at(player, at) for at in times] == list(range(9))
        assert len(recording.gaps()) == 2


def test_a_huge_or_flooding_host_costs_only_its_own_lines(tmp_path):
    huge = up(START, 1, "huge", processes=(Process(1, command="x" * 16_000),) * 200)
    flood = [(START + n / 1000, up(START + n / 1000, n)) for n in range(1, 2001)]
    with opened(tmp_path / "r", frames_of([(START, huge), *flood])) as recording:
        player = Player(recording)
        assert load_at(player, START + 2) == 1751
        assert len(recording.states(recording.blocks[0])["h"]) == 8
        assert "bytes to record" in errors.describe(player.states["huge"].error)
