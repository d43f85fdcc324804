"""The body of `gputui notify`."""

import asyncio
import contextlib
import time
from dataclasses import replace
from functools import partial

from gputui.cli import hosts, terminal
from gputui.cli.commands.notify.arguments import Options
from gputui.cli.options import UsageError
from gputui.cli.streams import StdoutError
from gputui.contracts import event_json
from gputui.doctor.desktops import is_desktop
from gputui.i18n.text import N_, Message, _, ngettext, printable
from gputui.jobs.failure import has_failed
from gputui.jobs.inspector import Inspect
from gputui.jobs.usage import is_mine
from gputui.jobs.watchlist import CannotWatch, WatchedJob, Watchlist
from gputui.model.errors import GputuiError
from gputui.model.host import HostState, HostStatus
from gputui.monitor.fleet import Fleet
from gputui.notify.event import Event
from gputui.notify.notifier import Notifier
from gputui.present import errors, events, jobs, messages
from gputui.session.delivery import Delivery
from gputui.session.outages import follow_outages
from gputui.storage.settings.values import EventKind, NotifySettings

_DELIVERY_AT_EXIT_S = 5
_TRIES_WITH_ONCE = 3  # a script is waiting


class _EventPrinter:
    """Prints each event, and passes it to the user's command and chat."""

    def __init__(self, options: Options, settings: NotifySettings) -> None:
        self.stdout_error: StdoutError | None = None  # of the last event
        self.delivery = Delivery(
            NotifySettings() if options.demo else settings,
            lambda problem: terminal.complain(messages.say(problem)),
        )
        self._options = options

    def send(self, event: Event) -> None:
        self.delivery.send(event)
        if self._options.json:
            line = event_json.render(event, self._options.demo)
        else:
            line = _dated(events.text(event), event.at)
        try:
            print(line + "\n", end="", flush=True)  # one write, so no line can lose its end alone
        except StdoutError as error:
            if error.reader_has_left and not self.delivery.has_destinations:
                raise  # nobody is left to notify
            if not (self.stdout_error or self._options.once or self._options.test):
                sentence = _("Cannot write to stdout: {reason}. gputui goes on watching.")
                terminal.complain(sentence.format(reason=error.reason))
            self.stdout_error = error
        else:
            self.stdout_error = None


def _dated(text: str, at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S  ", time.localtime(at)) + text.replace("\n", "\n  ")


async def run(options: Options) -> int:
    settings = _notify_settings(options)
    printer = _EventPrinter(options, settings)
    try:
        if options.test:
            printer.send(event := Event(None, time.time()))
        elif awaited := await _watch(options, settings, printer):
            event = awaited
        else:
            return 1
        await printer.delivery.close(None, 1 if options.test else _TRIES_WITH_ONCE)
    except asyncio.CancelledError:
        if options.test or options.once:  # a script must not take it for the event
            raise
        return 0  # this is how it is meant to end
    finally:
        await printer.delivery.close(_DELIVERY_AT_EXIT_S)
    if printer.stdout_error:
        raise printer.stdout_error
    if failed := list(filter(has_failed, event.jobs)):
        sentence = N_("{host}: {job:job} seems to have failed, so the exit code is 1.")
        terminal.complain(messages.say(Message(sentence, host=failed[0].host, job=failed[0].job)))
    return int(bool(failed) or printer.delivery.has_lost_events)


def _notify_settings(options: Options) -> NotifySettings:
    settings: NotifySettings = options.settings_file.current.notify
    if options.test and not (settings.webhook or settings.command or options.demo):
        sentence = _(
            "There is nothing to test. Put a webhook or a command under [notify] in {path}."
        )
        raise UsageError(sentence.format(path=options.settings_file.path))
    if not (options.jobs or options.mine):
        return replace(settings, events=options.events or settings.events)
    others = options.events or (() if options.once else settings.events)
    return replace(settings, events=(*others, EventKind.JOB_ENDED))


def _host_names(options: Options) -> tuple[str, ...]:
    of_jobs = [host for host, _pid in options.jobs]
    others = hosts.to_watch(options) if options.hosts or not of_jobs else ()
    return tuple(dict.fromkeys([*others, *of_jobs]))


async def _watch(
    options: Options, settings: NotifySettings, printer: _EventPrinter
) -> Event | None:
    """Prints events. Returns the one that `--once` waits for, or None if it could not go on."""
    session = hosts.open_session(options, _host_names(options))
    fleet, inspect = session.fleet, session.inspect
    queue: asyncio.Queue[Event | None] = asyncio.Queue()  # None: no host is left
    notifier = Notifier(fleet, session.doctor, settings, inspect, queue.put_nowait)
    follow_outages(fleet, partial(_report_down, fleet, queue), _report_back)
    notifier.watchlist.on_ready = _report_watched
    notifier.watchlist.on_error = lambda *found: terminal.complain(jobs.cannot_ask(*found))
    if options.mine:
        fleet.listeners.append(_MyJobs(notifier.watchlist).observe)
    async with fleet, session.run_history:
        try:
            for host, pid in options.jobs:
                if not await _watch_job(fleet, notifier.watchlist, inspect, host, pid):
                    return None
            count = len(fleet.hosts)
            sentence = ngettext("Watching {count} host.", "Watching {count} hosts.", count)
            terminal.say(sentence.format(count=count))
            while event := await queue.get():
                if _is_aside(event, options):
                    printer.delivery.send(event)
                    continue
                printer.send(event)
                if options.once:
                    return event
            return None
        finally:
            await notifier.close()
            while not queue.empty():
                if (event := queue.get_nowait()) and not options.once:
                    printer.send(event)
                elif event and event.outages:
                    printer.delivery.send(event)


def _is_aside(event: Event, options: Options) -> bool:
    """Whether it is an outage that the user must hear of, but not what `--once` waits for."""
    return bool(options.once and event.outages and event.kind not in (options.events or ()))


async def _watch_job(
    fleet: Fleet, watchlist: Watchlist, inspect: Inspect, host: str, pid: int
) -> bool:
    state = await fleet.first_state(host)
    if state.error or not state.sample:
        return False  # the error has been printed
    machine, listed = state.sample.machine, [job for job in state.sample.jobs if job.pid == pid]
    try:
        with contextlib.closing(inspect(fleet.hosts[host])) as inspector:
            # It may not have reached its GPU yet, or be the script that starts the runs.
            job = listed[0] if listed else await inspector.process(pid)
        if job is None:
            raise CannotWatch(Message(N_("No process has the pid {pid}."), pid=pid))
        if job.user is None and job.uid is not None:
            job = replace(job, user=machine.user if job.uid == machine.uid else str(job.uid))
        watchlist.add(host, job)
    except GputuiError as error:
        terminal.complain_of(host, error)
    except CannotWatch as refusal:
        terminal.complain(f"{printable(host)}: {messages.say(refusal.reason)}")
    else:
        return True
    return False


def _report_watched(watched: WatchedJob) -> None:
    host, job = printable(watched.host), messages.job(watched.job)
    lines = [_("{host}: marked {job}").format(host=host, job=job)]
    lines += map(jobs.destination, watched.outputs or ())
    terminal.say(_dated("\n".join(lines), time.time()))


class _MyJobs:
    """Puts each of the user's GPU jobs on the watchlist as it appears."""

    def __init__(self, watchlist: Watchlist) -> None:
        self._marks = watchlist
        self._has_complained = False

    def observe(self, state: HostState) -> None:
        if state.status is not HostStatus.UP or not (sample := state.sample) or sample.driver.error:
            return
        try:
            for job in sample.jobs:
                if is_mine(job, sample) and not is_desktop(job):
                    self._marks.add(state.name, job)
        except CannotWatch as refusal:
            if not self._has_complained:
                terminal.complain(messages.say(refusal.reason))
            self._has_complained = True


def _report_down(
    fleet: Fleet, queue: asyncio.Queue[Event | None], state: HostState, error: GputuiError
) -> None:
    """Reports an outage, because silence must not pass for good news."""
    terminal.complain(_dated(f"{printable(state.name)}: {errors.describe(error)}", time.time()))
    if all(each.has_given_up for each in fleet.states.values()):
        queue.put_nowait(None)


def _report_back(state: HostState) -> None:
    terminal.say(_dated(_("{host} is back.").format(host=printable(state.name)), time.time()))
