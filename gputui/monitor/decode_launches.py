"""Decodes the launches in a probe's message. `root` is always the whole message."""

from gputui.model.launch import Launch
from gputui.monitor.codec import PROBE_FORMAT
from gputui.monitor.decode_process import decode_process
from gputui.monitor.json_reader import JsonReader
from gputui.probe.launches import MAX_LAUNCHES

_LAUNCH = PROBE_FORMAT.record(Launch)


def launches(root: JsonReader) -> tuple[Launch, ...] | None:
    if (listed := root.children("launches", MAX_LAUNCHES)) is None:
        return None
    return tuple(
        _LAUNCH.build(each.values, process=decode_process(each.values, root))
        for each in listed
        if each.integer("pid") is not None
    )
