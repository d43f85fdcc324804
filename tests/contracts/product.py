"""The only module here that knows gputui's Python names. A rename changes it, and no golden."""

import contextlib
import enum
import importlib
import io
from dataclasses import replace
from pathlib import Path
from unittest import mock

from prometheus_client import generate_latest

import gputui
from gputui.actions.catalog import ACTIONS, REMEDIES
from gputui.cli.main import main
from gputui.contracts import event_json
from gputui.contracts.prometheus import FleetCollector
from gputui.demo.lab import SimulatedHost
from gputui.demo.scenario import LAB
from gputui.doctor.catalog import RULES
from gputui.jobs.inspector import JobOutput, NoOutputReason
from gputui.jobs.job_exit import ExitEvidence, JobExit, LastLines, OomReport, OomVerdict
from gputui.monitor.fleet import Fleet, Host
from gputui.notify.event import Event, FreeGpu, HostFinding, TransferEnd
from gputui.recording import frames
from gputui.recording.player import Player
from gputui.recording.reader import Recording
from gputui.recording.schema import HostSnapshot
from gputui.recording.writer import Writer
from gputui.session.session import Session
from gputui.ssh.command import CommandResult
from gputui.storage.settings.edit import HostsEdit
from gputui.storage.settings.file import SettingsFile
from gputui.storage.settings.values import EventKind
from gputui.storage.store import Store
from gputui.transfer.journal import store
from gputui.transfer.types.failure import Failure, FailureReason
from gputui.transfer.types.progress import Summary
from gputui.transfer.types.request import Location, Request
from gputui.tui.registry import declared_keys

NOW = 1_800_000_000  # when the golden recordings were made
SAMPLES = Path(__file__).with_name("e0faad3") / "recording.gpurec"
ROOT = Path(gputui.__file__).parents[1]


def source_files():
    return list((ROOT / "gputui").rglob("*.py"))


def string_enums():
    """Each set of published values: the catalogs, and every StrEnum."""
    yield from (set(RULES), set(ACTIONS), set(REMEDIES))
    for path in source_files():
        if "StrEnum" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            for item in vars(importlib.import_module(name)).values():
                if isinstance(item, type) and issubclass(item, enum.StrEnum):
                    yield item


def key_bindings():
    keys = (key for group in declared_keys().values() for key in group if key.name)
    return sorted({f"{key.name} {each}" for key in keys for each in key.keys.split(",")})


def _played(path):
    with Recording(str(path)) as recording:
        (player := Player(recording)).seek(NOW)
        return player, list(recording.events)


def recorded_again(path):
    """The bytes that today's writer makes of what today's reader finds in this recording."""
    (player, marks), writer = _played(path), Writer()
    for name, state in player.states.items():
        own = [mark for mark in marks if mark.host == name]
        writer.add(HostSnapshot(state, player.lasting[name]), NOW, own)
    return frames.first_line(simulated=True) + writer.take(NOW + 1, last=True)


class _RecordedHost(SimulatedHost):
    """Stays in one recorded state, and fails every command."""

    def __init__(self, state):
        super().__init__(LAB[0], lambda: NOW)
        self._state = state

    def sample_at(self, now):
        if self._state.error:
            raise self._state.error
        return self._state.sample

    async def run(self, command, ask_password=None):
        return CommandResult(9, "")


def _session(names, live=False):
    """With the user's real store. Its doctor has seen the samples last for 20 minutes."""
    states = _played(SAMPLES)[0].states
    demo = {server.name: SimulatedHost(server, lambda: NOW) for server in LAB}
    sources = {name: demo[name] if live else _RecordedHost(states[name]) for name in names}
    fleet = Fleet([Host(name, source, source) for name, source in sources.items()], lambda: NOW)
    session = Session(fleet, Store.of_this_user())
    for name in () if live else names:
        fleet.states[name] = state = states[name]
        for ago in range(1200, -1, -50) if (sample := state.sample) else ():
            read_at = sample.gpus_read_at and sample.gpus_read_at - ago
            earlier = replace(sample, taken_at=sample.taken_at - ago, gpus_read_at=read_at)
            session.doctor.observe(replace(state, sample=earlier))
    return session


def run(*words, live=False):
    """The exit code and stdout of a command. Its hosts are those of the golden recording, or
    with `live` those of the demo, which can be changed."""
    with (
        mock.patch(
            "gputui.cli.hosts.open_session", lambda _options, names, *_: _session(names, live)
        ),
        mock.patch("gputui.cli.commands.jobs.command._patience_s", return_value=0),  # NOW is fixed
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        try:
            code = main(words)
        except SystemExit as stop:
            code = stop.code
    return code, out.getvalue()


def interrupted_run(*words):
    with mock.patch("gputui.cli.hosts.to_watch", side_effect=KeyboardInterrupt):
        return run(*words)


def metrics(names):
    session = _session(names)
    return generate_latest(FleetCollector(session.fleet, session.doctor)).decode()


def event_lines():
    session = _session(["full", "w5"])
    sample = session.fleet.states["full"].sample
    gpu, xids = sample.gpus[0], sample.system.kernel_log.events
    lost = next(finding for finding in session.doctor.findings("w5") if finding.id == "gpu-lost")
    logs = (
        LastLines(JobOutput(("stdout",), path="/data/train.log"), ("step 9",)),
        LastLines(JobOutput(("stderr",), why_unreadable=NoOutputReason("terminal"))),
    )
    oom = OomReport(OomVerdict("killed"), ("Out of memory: Killed process",), 2)
    job = JobExit(
        "full", gpu.processes[0], (0,), ExitEvidence("exited"), NOW - 5, NOW, logs, xids, oom
    )
    request = Request((Location("lab9", "ds"),), Location(None, "/to"))
    failures = (Failure(FailureReason("missing"), "ds/a"),)
    summary = Summary(files=3, bytes=4096, seconds=1.5, connections=2, failures=())
    events = (
        Event(EventKind("card-free"), NOW, free_gpus=(FreeGpu("full", gpu),)),
        Event(EventKind("critical-finding"), NOW, findings=(HostFinding("w5", lost),)),
        Event(EventKind("job-ended"), NOW, jobs=(job,)),
        Event(EventKind("transfer-ended"), NOW, transfer=TransferEnd(request, summary, ())),
        Event(EventKind("transfer-ended"), NOW, transfer=TransferEnd(request, None, failures)),
    )
    return [event_json.render(event, False) for event in events]


def settings_in(path):
    """What gputui understands of this file, under the file's own keys."""
    settings = (file := SettingsFile(path)).load()
    assert not file.warnings()
    return {
        "hosts": settings.hosts,
        "interval": settings.interval,
        "language": settings.language,
        "theme": settings.theme,
        "download_folder": settings.download_folder,
        "groups": settings.groups,
        "keys": settings.keys,
        "notify": {
            "events": settings.notify.events,
            "bell": settings.notify.bell,
            "free_after": settings.notify.free_after,
            "command": settings.notify.command,
            "timeout": settings.notify.timeout,
        },
    }


def save_hosts(path, hosts, groups_by_host):
    SettingsFile(path).save(HostsEdit(add=hosts, regroup=groups_by_host))


def journal_in(path):
    """What gputui understands of this journal, which is alone in its folder."""
    (found,), journal = store.unfinished(path.parent), store.peek(path)
    return {
        "name_in_format_1": store.path_in_format_1(path.parent, found.request).name,
        "progress": [found.done_bytes, found.total_bytes],
        "token": journal.token,
        "into": journal.into,
        "folder": journal.birth,
        "batches": journal.open_batches,
        "arrived": list(journal.witnesses),
        "begun": {
            target: [
                b.partial,
                b.size,
                b.fingerprint,
                b.source,
                list(b.ranges),
                b.last_fingerprint,
                b.whole,
            ]
            for target, b in journal.partial_files.items()
        },
    }


def reopen_journal(path):
    """As a resumed copy does, which appends the request that it has read."""
    (found,) = store.unfinished(path.parent)
    store.release(path, store.take(path, found.request), keep=True)
