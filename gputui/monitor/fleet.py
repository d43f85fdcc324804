"""Watches every host at once, each in a task of its own, and keeps their latest states."""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.host import STALE_AFTER_S, HostState, HostStatus
from gputui.model.sample import Sample
from gputui.monitor.history import History
from gputui.monitor.source import INTERVAL_S, InputPriority, Source
from gputui.monitor.timeline import TimelineEvent, TimelineKind
from gputui.ssh.link import Link

BACK_OFF_S = (1, 2, 4, 8, 15, 30)
_STABLE_AFTER_S = 30.0
_FRESH_TIMEOUT_S = 120  # two queries of a very slow driver; silence and hangs show sooner
_RELEASE_TRIES = 25

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    source: Source
    link: Link


async def _close_after(watch: asyncio.Task[None], host: Host) -> None:
    await asyncio.wait([watch])
    await host.link.close()


def _retry_delay_s(error: GputuiError, failures: int, *, was_up: bool) -> float | None:
    """How long to wait before the next try, or None to wait for the user."""
    # With /etc/nologin, sshd may accept the login and refuse only the shell. No ban comes of that.
    if error.is_final and not (was_up and error.code is ErrorCode.NO_SHELL):
        return None
    return error.retry_after_s or BACK_OFF_S[failures]


class Fleet:
    """The watched hosts. Inside `async with`, it samples each one and reconnects by itself."""

    def __init__(self, hosts: Iterable[Host], clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self.hosts: dict[str, Host] = {}
        self.states: dict[str, HostState] = {}
        self.history = History()
        self.input_priority = InputPriority()
        self.listeners: list[Callable[[HostState], None]] = []
        # Each adds what only the client knows to a host's Sample, before anyone sees it.
        self.annotators: list[Callable[[str, Sample], Sample]] = []
        self.revision = 0  # grows with every change, for those who poll
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._retry_now: dict[str, asyncio.Event] = {}
        self._changed = asyncio.Event()
        self._context = contextvars.Context()
        self._watching = False
        self._interval_s = INTERVAL_S
        for host in hosts:
            self.add(host)

    async def __aenter__(self) -> Self:
        """Starts watching. It may be entered again, and the first exit ends all watching.

        Listeners are called with the context variables of the last entry, which Textual needs.
        """
        for variable, value in contextvars.copy_context().items():
            self._context.run(variable.set, value)
        if not self._watching:
            self._watching = True
            self._tasks = {name: self._start(host) for name, host in self.hosts.items()}
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._watching = False
        await asyncio.gather(*map(self.stop_watching, list(self._tasks)), *self._closing)

    async def stop_watching(self, name: str) -> None:
        if task := self._tasks.pop(name, None):  # the app and its command may both be exiting
            task.cancel()
            await _close_after(task, self.hosts[name])

    def sample_every(self, interval_s: float) -> None:
        """Sets the interval for the hosts that connect from now on."""
        self._interval_s = interval_s
        self.history.stale_after_s = STALE_AFTER_S + interval_s - INTERVAL_S

    def add(self, host: Host) -> None:
        if host.name not in self.hosts:
            self.hosts[host.name] = host
            self._retry_now[host.name] = asyncio.Event()
            self._publish(HostState(host.name, since=self.clock()))
            if self._watching:
                self._tasks[host.name] = self._start(host)

    def remove(self, name: str) -> None:
        """Forgets a host at once. Its connection closes in the background."""
        if host := self.hosts.pop(name, None):
            if task := self._tasks.pop(name, None):
                task.cancel()
                self._closing.add(closing := asyncio.create_task(_close_after(task, host)))
                closing.add_done_callback(self._closing.discard)
            self._publish(HostState(name))  # so that listeners drop its last sample
            del self.states[name], self._retry_now[name]
            self.history.forget(name)

    def retry(self, name: str) -> None:
        """Connects now, or takes a fresh sample if the host is connected."""
        self.hosts[name].link.forget_refusals()
        if self.states[name].error:
            self._retry_now[name].set()
        self.hosts[name].source.control.request()

    async def first_state(self, name: str) -> HostState:
        """The host's state as soon as it has failed or its driver has answered."""
        return await self._until(
            name, lambda state: bool(state.error or (state.sample and state.sample.is_conclusive))
        )

    async def fresh_sample(self, name: str) -> Sample:
        """A Sample begun after this call. Raises the host's GputuiError if it has one."""
        wanted = self.hosts[name].source.control.request()

        def answered(state: HostState) -> bool:
            return bool(state.error or (state.sample and state.sample.refresh_id >= wanted))

        await self._until(name, lambda state: state.status is not HostStatus.CONNECTING)
        try:
            async with asyncio.timeout(_FRESH_TIMEOUT_S):
                state = await self._until(name, answered)
        except TimeoutError:
            raise GputuiError(ErrorCode.SILENT, seconds=_FRESH_TIMEOUT_S) from None
        if state.error:
            raise state.error
        assert state.sample
        return state.sample

    async def wait_for_driver(self, name: str, timeout_s: float) -> None:
        """Waits while the driver seems hung, because it may only be very slow."""

        def answered(state: HostState) -> bool:
            return bool(state.error) or not (state.sample and state.sample.driver.is_hung)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._until(name, answered)

    async def next_state(self, name: str) -> HostState:
        before = self.states[name]
        return await self._until(name, lambda state: state is not before)

    @contextlib.asynccontextmanager
    async def driver_released(self, name: str) -> AsyncIterator[None]:
        """Closes our handle on the host's driver for a while. Its GPU data is not updated then."""
        control = self.hosts[name].source.control
        control.release_driver = True
        try:
            for _try in range(_RELEASE_TRIES):
                if (await self.fresh_sample(name)).driver.released:
                    break
                await asyncio.sleep(0.2)
            else:
                raise GputuiError(ErrorCode.DRIVER_NOT_RELEASED)
            yield
        finally:
            control.release_driver = False
            control.request()

    async def _until(self, name: str, condition: Callable[[HostState], bool]) -> HostState:
        while not condition(self.states[name]):
            await self._changed.wait()
        return self.states[name]

    def _publish(self, state: HostState) -> None:
        self.states[state.name] = state
        for listener in self.listeners:
            listener(state)
        self.revision += 1
        self._changed.set()
        self._changed = asyncio.Event()

    def _start(self, host: Host) -> asyncio.Task[None]:
        return asyncio.create_task(self._watch(host), context=self._context)

    async def _watch(self, host: Host) -> None:
        failures, retry_now = 0, self._retry_now[host.name]
        while True:
            error = await self._follow(host)
            if self.hosts.get(host.name) is not host:  # removed, and its clean-up raised an error
                return
            state, now = self.states[host.name], self.clock()
            # A probe that dies right after each start must back off too.
            if state.status is HostStatus.UP and now - state.since > _STABLE_AFTER_S:
                failures = 0
            delay_s = _retry_delay_s(error, failures, was_up=state.sample is not None)
            failures = min(failures + 1, len(BACK_OFF_S) - 1)
            status = HostStatus.LOGIN_FAILED if error.needs_user else HostStatus.UNREACHABLE
            since = state.since if state.status is status else now
            if state.error is None:
                self.history.add_event(
                    TimelineEvent(now, host.name, TimelineKind.OUTAGE, error.code)
                )
            retry_at = None if delay_s is None else now + delay_s
            state = replace(state, status=status, since=since, error=error, retry_at=retry_at)
            retry_now.clear()
            self._publish(state)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(delay_s):
                    await retry_now.wait()
            self._publish(replace(state, retry_at=self.clock()))

    async def _follow(self, host: Host) -> GputuiError:
        """Publishes the host's samples until its source fails, and returns the error."""
        host.source.control.interval_s = self._interval_s
        host.source.control.input_priority = self.input_priority
        try:
            async with contextlib.aclosing(host.source.samples()) as samples:
                async for sample in samples:
                    before = self.states[host.name]
                    since = before.since if before.status is HostStatus.UP else self.clock()
                    if before.error:
                        self.history.add_event(TimelineEvent(since, host.name, TimelineKind.RETURN))
                    self.history.add(host.name, sample)
                    annotated = sample
                    for annotate in self.annotators:
                        annotated = annotate(host.name, annotated)
                    state = HostState(host.name, HostStatus.UP, since, annotated)
                    self._publish(replace(state, stale_after_s=self.history.stale_after_s))
                    await asyncio.sleep(0)  # a host that floods us must not starve the others
        except GputuiError as error:
            return error
        except Exception as error:  # a bug of ours costs this host's row, not the app
            _log.info("%s: an internal error in gputui", host.name, exc_info=True)
            return GputuiError(ErrorCode.INTERNAL, detail=repr(error))
        return GputuiError(ErrorCode.CONNECTION_LOST)
