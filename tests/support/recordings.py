"""Recordings made by the real writer, on a clock of our own."""

import io
import zlib
from dataclasses import replace
from pathlib import Path

from gputui.demo.lab import demo_host
from gputui.model.gpu import Gpu
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Sample
from gputui.recording import frames, lines, patches, schema
from gputui.recording.player import Player
from gputui.recording.reader import Recording
from gputui.recording.schema import HostSnapshot
from gputui.recording.writer import Writer

START = 1_800_000_000
VERSION_1 = Path(__file__).parents[1] / "contracts/version-1.gpurec"


def up(at, load, host="h", **gpu_fields):
    sample = Sample(at, gpus=(Gpu(0, utilization_pct=load, **gpu_fields),), gpus_read_at=at)
    return HostState(host, HostStatus.UP, START, sample)


def frames_of(timed_states):
    """The frames that one run of the recorder writes for these states."""
    writer, data = Writer(), b""
    for count, (at, state) in enumerate(timed_states, 1):
        writer.add(HostSnapshot(state), at)
        data += writer.take(at) if count % 5 == 0 else b""
    return data + writer.take(at, last=True)


def counting(seconds, start=START):
    """The frames for a host whose load is the number of seconds since the start."""
    return frames_of((start + second, up(start + second, second)) for second in range(seconds))


def found_in(data):
    return list(frames.scan(io.BytesIO(data), 0, len(data)))


def block_of(text, start=START):
    """A block that holds exactly these bytes."""
    return frames.packed(frames.Frame(frames.STATES, start * 1000, 5000, 0, zlib.compress(text)))


def holding(document):
    return block_of(lines.encode("h", 0, document))


def opened(path, data):
    path.write_bytes(frames.first_line(simulated=False) + data)
    return Recording(str(path))


def load_at(player: Player, at, host="h"):
    player.seek(at)
    state = player.states[host]
    return state.sample.gpus[0].utilization_pct if state.gpus_are_live(at) else None


def document_of(recorded, at):
    patches.merge(document := {}, schema.STATE.diff(None, schema.to_stored(recorded, at)))
    return document


def demo_state(name, second):
    sample = demo_host(name, lambda: START).source.sample_at(START + second)
    runs = tuple(replace(run, outputs=()) for run in sample.runs)  # which are never recorded
    return HostState(name, HostStatus.UP, START, replace(sample, runs=runs))


def leaves(document, path=()):
    for name, value in document.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, name))
        else:
            yield (*path, name), tuple(value) if isinstance(value, list) else value


def patch_of(path, value):
    return {path[0]: patch_of(path[1:], value)} if path else value
