"""Decodes the user's runs in a probe's message. `root` is always the whole message."""

from functools import partial

from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.monitor.codec import PROBE_FORMAT, RecordList
from gputui.monitor.decode_cache import DecodeCache
from gputui.monitor.decode_process import PROCESS, gpu_process, shared_inputs
from gputui.monitor.json_reader import JsonReader
from gputui.probe.output_search import MAX_LOCATIONS
from gputui.probe.run_groups import MAX_RUNS

_OUTPUT, _MEMBERS = PROBE_FORMAT.record(RunOutput), RecordList(PROCESS, "members")


def runs(root: JsonReader, cache: DecodeCache) -> tuple[Run, ...] | None:
    inputs = root.raw("runs"), root.child("reading").raw("processes"), shared_inputs(root)
    return cache.get("runs", inputs, partial(_changed_runs, root, cache))


def _changed_runs(root: JsonReader, cache: DecodeCache) -> tuple[Run, ...] | None:
    if (listed := root.children("runs", MAX_RUNS)) is None:
        return None
    details, shared = root.child("reading").child("processes"), shared_inputs(root)

    def decode_run(index: int, run: JsonReader) -> Run:
        own, members = run.child("process"), run.raw("members")
        inputs = own.values, details.raw(str(own.integer("pid"))), shared
        outputs = (
            cache.get(("output", index, at), output, partial(_OUTPUT.read, output))
            for at, output in enumerate(run.items("outputs", MAX_LOCATIONS + 1) or ())
        )
        decoded = cache.get(("members", index), members, partial(_MEMBERS.read, members))
        return Run(
            cache.get(("run", index), inputs, partial(gpu_process, own.values, root)),
            decoded or (),
            tuple(filter(None, outputs)),
            run.integer("written_bytes"),
        )

    decoded = (decode_run(index, run) for index, run in enumerate(listed))
    return tuple(run for run in decoded if None not in run.identity)
