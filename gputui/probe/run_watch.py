"""Keeps the list of the user's runs, and decides when their outputs are looked for and read."""

import json
import os
import time
from typing import Dict, List, Optional, Tuple

from . import smi
from .child_pool import CachingChild, ChildPool, next_pause
from .event_watch import EventWatch
from .files import Files, Json
from .intervals import LOGS_EVERY_S, PANES_EVERY_S
from .log_reader import MOVED, LogReader
from .output_limit import MAX_OUTPUT_BYTES, OTHER_FIELDS_BYTES
from .output_readers import Readers
from .output_search import FILTERS
from .pane_reader import PaneReader
from .procfs import ProcessTable
from .run_groups import Identity, is_alive, jobs_of
from .run_survey import RunSurvey

# How long a sample waits for the children: one that was asked for or has a new run, and any other.
_LONG_WAIT_S, _SHORT_WAIT_S = 2.0, 0.1
_SENT = ("kind", "path", "why_unreadable", "is_unbuffered")


class RunWatch:
    def __init__(self, files: Files, table: ProcessTable) -> None:
        self._files = files
        self._table = table
        self._logs = Readers(ChildPool("log", LogReader, table), LOGS_EVERY_S)
        self._panes = Readers(ChildPool("tty", lambda: PaneReader(files), table), PANES_EVERY_S)
        self._event_files = EventWatch(table)
        self._survey: Optional[CachingChild] = None
        self._runs: List[Json] = []  # as the survey gives them
        self._locations: Dict[str, List[Json]] = {}  # by run
        self._reading: Json = {}
        self._inputs: object = None  # those from which `_question` was made
        self._question: Json = {"jobs": [], "launches": []}
        self._survey_at = self._pause_s = 0.0
        self._sent: Dict[str, Tuple[Json, Json]] = {}  # by key: a reader's answer, and the output
        self._is_thorough = False  # the next survey must trust nothing that it remembers
        self._reported: List[Json] = []
        self._reported_for: object = None
        self.patience_s = 0.0

    def ask(
        self, reading: Json, mps: Optional[Json], launches: List[Identity], urgent: bool
    ) -> None:
        """Begins a sample. Then call `advance` while it is true, for up to `patience_s`."""
        now, is_stale, self._reading = time.monotonic(), reading is self._reading, reading
        inputs = reading.get("pids"), reading.get("processes"), mps, launches
        is_new, asked = False, self._question
        if inputs != self._inputs:
            question = {"jobs": jobs_of(os.getuid(), reading, mps), "launches": launches}
            is_new = any(set(question[key]) - set(self._question[key]) for key in question)
            self._inputs, self._question = inputs, question
        if is_new:
            self._pause_s = 0.0
        living = [run for run in self._runs if self._lives(run, is_stale)]
        if len(living) < len(self._runs):
            self._runs, is_new = living, True  # its ranks may live on, as a run of their own
            self._assign()
        self._is_thorough |= urgent or self._logs.has_moved
        if is_new or self._is_thorough or self._question != asked:
            self._survey_at, self._logs.has_moved = 0.0, False
        self._logs.begin_sample(now, urgent)
        self._panes.begin_sample(now, urgent)
        self.patience_s = _LONG_WAIT_S if is_new or urgent else _SHORT_WAIT_S

    def advance(self) -> bool:
        """Does what can be done without waiting. Returns whether a child is worth waiting for."""
        if self._advance_survey():
            return True
        is_searching, has_found = self._event_files.advance()
        if has_found:
            self._assign()
        return any([is_searching, self._logs.advance(), self._panes.advance()])

    def report(self) -> Json:
        if not (self._runs or "gpus" in self._reading or smi.has_report(self._reading)):
            return {"runs": None, "server_time": None}
        if self._survey and self._survey.answer is None:
            return {"runs": None, "server_time": None}
        listed = self._reading.get("processes", {})
        state = self._runs, self._locations, list(listed), self._logs.state(), self._panes.state()
        if state != self._reported_for:
            self._reported, self._reported_for = self._with_outputs(listed), state
        server_time = round(time.time(), 3) if self._reported else None
        return {"runs": self._reported, "server_time": server_time}

    def _with_outputs(self, listed: Dict[str, Json]) -> List[Json]:
        """The runs. Of a process that is `listed` on a GPU, the sample has the details already."""
        sent, self._sent = self._sent, {}
        runs = []
        for run in self._runs:
            process = run["process"]
            if listed.get(str(process["pid"]), {}).get("start_ticks") == process["start_ticks"]:
                process = {"pid": process["pid"], "start_ticks": process["start_ticks"]}
            outputs = [
                self._output(location, sent) for location in self._locations[run["writer"]["run"]]
            ]
            runs.append(
                {
                    "process": process,
                    "members": run["members"],
                    "written_bytes": run["written_bytes"],
                    "outputs": list(filter(None, outputs)),
                }
            )
        return runs

    def _lives(self, run: Json, is_reading_stale: bool) -> bool:
        process, listed = run["process"], self._reading.get("processes", {})
        job = None if is_reading_stale else listed.get(str(process["pid"]))
        if job and not job["stall"]:
            return bool(job["start_ticks"] == process["start_ticks"])
        # The cheaper test will do while the driver lists one of its jobs.
        if not job and any(str(member["pid"]) in listed for member in run["members"]):
            return os.access(f"/proc/{process['pid']}", os.F_OK)
        return is_alive(self._files, (process["pid"], process["start_ticks"]))

    def _advance_survey(self) -> bool:
        survey, now = self._survey, time.monotonic()
        if survey and survey.collect():
            self._runs = survey.answer or []
            self._assign()
        has_work = self._runs or any(self._question.values()) or (survey and survey.answer)
        if has_work and now >= self._survey_at and not (survey and survey.child.busy):
            if survey is None or survey.child.closed:
                survey = self._survey = CachingChild("gputui-runs", RunSurvey())
            self._pause_s = next_pause(self._pause_s)
            self._survey_at = now + self._pause_s
            filters = [pid for name in FILTERS for pid in self._table.named(name)]
            survey.ask(dict(self._question, filters=filters, is_thorough=self._is_thorough))
            self._is_thorough = False
        return bool(survey and survey.is_awaited)

    def _assign(self) -> None:
        """Gives each location its share of the sample, and hands it to its reader."""
        self._event_files.assign(
            [
                dict(run["folders"], **run["writer"])
                for run in self._runs
                if run["folders"] and all(s["kind"] != "tensorboard" for s in run["locations"])
            ]
        )
        count = sum(len(run["locations"]) for run in self._runs) + len(self._event_files.locations)
        # In powers of two, so that a run that comes or goes seldom has the others read again.
        share = (MAX_OUTPUT_BYTES >> max(count - 1, 0).bit_length()) - OTHER_FIELDS_BYTES
        self._locations = {}
        for run in self._runs:
            writer = run["writer"]
            events = self._event_files.locations.get(writer["run"])
            found = run["locations"] + ([events] if events else [])
            self._locations[writer["run"]] = [
                _with_share(location, writer, share) for location in found
            ]
        readable = [s for locations in self._locations.values() for s in locations if "disk" in s]
        self._logs.assign([location for location in readable if location["kind"] != "tmux"])
        self._panes.assign([location for location in readable if location["kind"] == "tmux"])

    def _output(self, location: Json, sent: Dict[str, Tuple[Json, Json]]) -> Optional[Json]:
        read: Json = {}
        if "disk" in location:
            read = (self._panes if location["kind"] == "tmux" else self._logs).output(location)
        before, output = sent.get(location["key"], (None, None))
        # A descriptor that has moved keeps its last output, until the next survey has found it.
        if output is None or (read != before and MOVED not in read):
            output = dict({name: location.get(name) for name in _SENT}, **read)
        self._sent[location["key"]] = read, output
        is_known = "text" in output or "steps" in output or output["why_unreadable"]
        return output if is_known else None


def _with_share(location: Json, writer: Json, share: int) -> Json:
    key = "{run} {kind} {path} {reason}".format(
        reason=location.get("why_unreadable"), **location, **writer
    )
    path_bytes = len(json.dumps(location["path"]))
    if path_bytes > share * 3 // 4:
        location, path_bytes = dict(location, path=None), 0
    return dict(location, key=key, max_bytes=share - path_bytes, **writer)
