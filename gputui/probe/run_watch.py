"""Keeps the list of the user's runs, and decides when their outputs are looked for and read."""

import json
import os
import time
from typing import Dict, List, Optional, Tuple

from . import event_search, smi
from .files import Files, Json
from .log_reader import MOVED, LogReader
from .output_limit import MAX_OUTPUT_BYTES, OTHER_FIELDS_BYTES
from .output_search import FILTERS
from .pane_reader import PaneReader
from .procfs import ProcessTable
from .run_groups import Identity, is_alive, jobs_of
from .run_survey import RunSurvey
from .run_workers import Worker, Workers

LOGS_EVERY_S, PANES_EVERY_S = 2.9, 4.9  # just under whole samples
# A job opens its logs soon after its start, so the pause between two searches doubles.
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 4.0, 60.0
_EVENT_PAUSE_FACTOR = 3000  # times the CPU time of a search for event files
# How long a sample waits: one that was asked for or has a new run, and any other.
_LONG_WAIT_S, _SHORT_WAIT_S = 1.0, 0.1
_FIRST_HUNG_S, _HUNG_S = 0.8, 5.0  # before and after a disk's first answer
_SENT = ("kind", "path", "why_unreadable", "is_unbuffered")


class _Readers:
    """Has the sources of one kind read, each by the worker for its disk or its tmux server."""

    def __init__(self, workers: Workers, every_s: float) -> None:
        self._workers = workers
        self._every_s = every_s
        self._sources: Dict[str, List[Json]] = {}
        self._due_before = 0.0  # a worker is due if it was last asked before this
        self.has_moved = False

    def assign(self, sources: List[Json]) -> None:
        by_place: Dict[str, List[Json]] = {}
        for source in sources:
            by_place.setdefault(source["disk"], []).append(source)
        for place, assigned in by_place.items():
            if assigned == self._sources.get(place):
                by_place[place] = self._sources[place]
        self._sources = by_place

    def begin_sample(self, now: float, urgent: bool) -> None:
        self._due_before = now if urgent else now - self._every_s
        self._workers.retire(self._sources)

    def advance(self) -> bool:
        """Collects answers, and asks what is due. Returns whether one is worth waiting for."""
        is_waiting = False
        for place, sources in self._sources.items():
            worker = self._workers.by_place.get(place)
            if worker and worker.collect():
                self.has_moved |= any(MOVED in output for output in (worker.answer or {}).values())
            if not worker or worker.question is not sources or worker.asked_at < self._due_before:
                worker = self._workers.idle(place) or worker
                if worker and not worker.child.busy and not worker.child.closed:
                    worker.ask(sources)
            is_waiting |= bool(worker and worker.child.busy and worker.child.busy_s < _LONG_WAIT_S)
        return is_waiting

    def output(self, source: Json) -> Json:
        """What is known of a source. It is empty if there is nothing to tell yet."""
        worker = self._workers.by_place.get(source["disk"])
        if worker is None:
            is_hung = self._workers.was_left_waiting(source["disk"])
            return {"why_unreadable": "hung" if is_hung else "unreadable"}
        output: Optional[Json] = (worker.answer or {}).get(source["key"])
        if worker.child.busy_s > (_FIRST_HUNG_S if output is None else _HUNG_S):
            return {"why_unreadable": "hung"}
        return {"why_unreadable": "unreadable"} if worker.child.closed else output or {}


class _EventFiles:
    """Has the runs' folders searched for TensorBoard's files, ever more seldom."""

    def __init__(self, table: ProcessTable) -> None:
        self._workers = Workers("dir", lambda: event_search.search, table)
        self._runs: Dict[str, Json] = {}
        self._schedule: Dict[str, Tuple[float, float]] = {}  # by run: when it is due, and the pause
        self._due_at = 0.0
        self.sources: Dict[str, Json] = {}  # by run

    def assign(self, runs: List[Json]) -> None:
        """`runs` are those that have no event file open."""
        self._runs = {run["run"]: run for run in runs}
        self._schedule = {key: self._schedule.get(key, (0.0, 0.0)) for key in self._runs}
        self.sources = {key: source for key, source in self.sources.items() if key in self._runs}
        self._due_at = 0.0
        self._workers.retire({run["mount"] for run in runs})

    def advance(self) -> Tuple[bool, bool]:
        """Returns whether an answer is worth waiting for, and whether one has come."""
        has_answer = False
        for worker in self._workers.by_place.values():
            if worker.collect() and worker.answer:
                has_answer = True
                self.sources.update((k, s) for k, s in worker.answer["sources"].items() if s)
                self._put_off(worker.question, worker.answer["cpu_s"] * _EVENT_PAUSE_FACTOR)
        if time.monotonic() >= self._due_at:
            self._ask()
        children = (worker.child for worker in self._workers.by_place.values())
        return any(child.busy and child.busy_s < _LONG_WAIT_S for child in children), has_answer

    def _ask(self) -> None:
        now = time.monotonic()
        due: Dict[str, List[Json]] = {}
        for key, (due_at, pause_s) in self._schedule.items():
            if now >= due_at:
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S) or _FIRST_PAUSE_S
                self._schedule[key] = now + pause_s, pause_s
                due.setdefault(self._runs[key]["mount"], []).append(self._runs[key])
        for mount, runs in due.items():
            worker = self._workers.idle(mount)
            if worker:
                worker.ask(runs)
        self._due_at = min((at for at, _ in self._schedule.values()), default=float("inf"))

    def _put_off(self, runs: List[Json], pause_s: float) -> None:
        for key in self._schedule.keys() & {run["run"] for run in runs}:
            due_at, usual_s = self._schedule[key]
            self._schedule[key] = max(due_at, time.monotonic() + pause_s), usual_s


class RunWatch:
    def __init__(self, files: Files, table: ProcessTable) -> None:
        self._files = files
        self._table = table
        self._logs = _Readers(Workers("log", LogReader, table), LOGS_EVERY_S)
        self._panes = _Readers(Workers("tty", lambda: PaneReader(files), table), PANES_EVERY_S)
        self._event_files = _EventFiles(table)
        self._survey: Optional[Worker] = None
        self._runs: List[Json] = []  # as the survey gives them
        self._sources: Dict[str, List[Json]] = {}  # by run
        self._reading: Json = {}
        self._inputs: object = None  # those from which `_question` was made
        self._question: Json = {"jobs": [], "launches": []}
        self._survey_at = self._pause_s = 0.0
        self._sent: Dict[str, Tuple[Json, Json]] = {}  # by key: a reader's answer, and the output
        self.patience_s = 0.0

    def ask(
        self, reading: Json, mps: Optional[Json], launches: List[Identity], urgent: bool
    ) -> None:
        """Begins a sample. Then call `advance` while it is true, for up to `patience_s`."""
        now, self._reading = time.monotonic(), reading
        inputs = reading.get("pids"), reading.get("processes"), mps, launches
        is_new = False
        if inputs != self._inputs:
            question = {"jobs": jobs_of(os.getuid(), reading, mps), "launches": launches}
            is_new = any(set(question[key]) - set(self._question[key]) for key in question)
            self._inputs, self._question = inputs, question
        if is_new:
            self._pause_s = 0.0
        living = [run for run in self._runs if self._lives(run)]
        if len(living) < len(self._runs):
            self._runs, urgent = living, True  # its ranks may live on, as a run of their own
            self._assign()
        if is_new or urgent or self._logs.has_moved:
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
        sent, self._sent = self._sent, {}
        listed = self._reading.get("processes", {})
        runs = []
        for run in self._runs:
            process = run["process"]
            if listed.get(str(process["pid"]), {}).get("start_ticks") == process["start_ticks"]:
                process = {"pid": process["pid"], "start_ticks": process["start_ticks"]}
            outputs = [self._output(source, sent) for source in self._sources[run["writer"]["run"]]]
            runs.append(
                {
                    "process": process,
                    "members": run["members"],
                    "written_bytes": run["written_bytes"],
                    "outputs": list(filter(None, outputs)),
                }
            )
        return {"runs": runs, "server_time": round(time.time(), 3) if runs else None}

    def _lives(self, run: Json) -> bool:
        process, listed = run["process"], self._reading.get("processes", {})
        # The cheaper test will do while the driver lists one of its jobs.
        if any(str(member["pid"]) in listed for member in run["members"]):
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
                survey = self._survey = Worker("gputui-runs", RunSurvey())
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S) or _FIRST_PAUSE_S
            self._survey_at = now + self._pause_s
            filters = [pid for name in FILTERS for pid in self._table.named(name)]
            survey.ask(dict(self._question, filters=filters))
        return bool(survey and survey.child.busy and survey.child.busy_s < _LONG_WAIT_S)

    def _assign(self) -> None:
        """Gives each source its share of the sample, and hands it to its reader."""
        self._event_files.assign(
            [
                dict(run["folders"], **run["writer"])
                for run in self._runs
                if run["folders"] and all(s["kind"] != "tensorboard" for s in run["sources"])
            ]
        )
        count = sum(len(run["sources"]) for run in self._runs) + len(self._event_files.sources)
        # In powers of two, so that a run that comes or goes seldom has the others read again.
        share = (MAX_OUTPUT_BYTES >> max(count - 1, 0).bit_length()) - OTHER_FIELDS_BYTES
        self._sources = {}
        for run in self._runs:
            writer = run["writer"]
            events = self._event_files.sources.get(writer["run"])
            found = run["sources"] + ([events] if events else [])
            self._sources[writer["run"]] = [_with_share(source, writer, share) for source in found]
        readable = [s for sources in self._sources.values() for s in sources if "disk" in s]
        self._logs.assign([source for source in readable if source["kind"] != "tmux"])
        self._panes.assign([source for source in readable if source["kind"] == "tmux"])

    def _output(self, source: Json, sent: Dict[str, Tuple[Json, Json]]) -> Optional[Json]:
        read: Json = {}
        if "disk" in source:
            read = (self._panes if source["kind"] == "tmux" else self._logs).output(source)
        before, output = sent.get(source["key"], (None, None))
        # A descriptor that has moved keeps its last output, until the next survey has found it.
        if output is None or (read != before and MOVED not in read):
            output = dict({name: source.get(name) for name in _SENT}, **read)
        self._sent[source["key"]] = read, output
        is_known = "text" in output or "steps" in output or output["why_unreadable"]
        return output if is_known else None


def _with_share(source: Json, writer: Json, share: int) -> Json:
    key = "{run} {kind} {path} {reason}".format(
        reason=source.get("why_unreadable"), **source, **writer
    )
    path_bytes = len(json.dumps(source["path"]))
    if path_bytes > share * 3 // 4:
        source, path_bytes = dict(source, path=None), 0
    return dict(source, key=key, max_bytes=share - path_bytes, **writer)
