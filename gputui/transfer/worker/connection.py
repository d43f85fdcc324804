"""One stream of a worker, from its login to its end."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from functools import partial as bind
from typing import Any, NoReturn

import paramiko

from gputui.transfer.endpoints.pairing import pair
from gputui.transfer.pipeline.copy_pipeline import CopyPipeline
from gputui.transfer.types.route import Hop
from gputui.transfer.types.work_item import Outcome
from gputui.transfer.worker import messages
from gputui.transfer.worker.channel import WorkerChannel
from gputui.transfer.worker.login import log_in
from gputui.transfer.worker.messages import LoginRefused, PasswordRequest, SignRequest

_TICK_S = 0.1
_READY_POLL_S = 0.005


class Connection:
    """Logs in, and runs a CopyPipeline for the work items that it is given."""

    def __init__(self, order: messages.LoginOrder, send: Callable[[object], None]) -> None:
        self.lock = threading.Lock()  # held by whichever thread moves its data
        self._send = send
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._clean_up = contextlib.ExitStack()
        threading.Thread(target=self._run, args=(order,), daemon=True).start()

    def deliver(self, message: object) -> None:
        """Takes a message from the parent, or an error that ends the connection."""
        (self._answers if isinstance(message, messages.Answer) else self._inbox).put(message)

    def _run(self, order: messages.LoginOrder) -> None:
        try:
            transports = [
                self._log_in(side, hops) if hops else None for side, hops in enumerate(order)
            ]
            self._send(messages.LoggedIn())
            config: messages.StreamConfig = self._inbox.get()
            channels = [
                self._open(server, transport, config.stall_s) if server and transport else None
                for server, transport in zip(
                    (config.source, config.target), transports, strict=True
                )
            ]
            reader, writer = (channel.io if channel else None for channel in channels)
            source, target = pair(reader, writer, config.delay_s)
            self._pipeline = CopyPipeline(source, target, config.delay_s, self._report)
            self._serve([channel for channel in channels if channel])
        except Exception as error:  # whatever it was, the parent carries on without us
            # The parent hands our items to others, so nothing may be written once it has been told.
            with self.lock, contextlib.suppress(Exception):
                self._clean_up.close()
            with contextlib.suppress(OSError):
                self._send(str(error) or type(error).__name__)

    def _log_in(self, side: int, hops: tuple[Hop, ...]) -> paramiko.Transport:
        try:
            return log_in(hops, bind(self._ask, side), self._clean_up.callback)
        except paramiko.AuthenticationException:
            self._send(LoginRefused(side))
            raise

    def _open(
        self, server: messages.ServerConfig, transport: paramiko.Transport, stall_s: float
    ) -> WorkerChannel:
        channel = WorkerChannel(server, transport, stall_s, self.lock, self.deliver)
        self._clean_up.callback(channel.close)
        return channel

    def _serve(self, channels: list[WorkerChannel]) -> NoReturn:
        while True:
            is_ready = all(channel.is_ready for channel in channels)
            tick_s = _TICK_S if is_ready else _READY_POLL_S
            with self.lock:
                for channel in channels:
                    channel.check(tick_s)
                if is_ready:
                    self._report()
            self._take_items(until=time.monotonic() + tick_s)

    def _take_items(self, until: float) -> None:
        with contextlib.suppress(queue.Empty):
            while (left_s := until - time.monotonic()) > 0:
                if isinstance(message := self._inbox.get(timeout=left_s), BaseException):
                    raise message
                with self.lock:
                    self._pipeline.add(message)

    def _ask(self, side: int, hop: int, data: bytes | None) -> Any:
        self._send(PasswordRequest(side, hop) if data is None else SignRequest(side, hop, data))
        if (secret := self._answers.get().secret) is None:
            raise paramiko.AuthenticationException("the key could not be used to sign again")
        return secret

    def _report(self, *outcomes: Outcome) -> None:
        pipeline = self._pipeline
        state = pipeline.unfinished_bytes, pipeline.window_bytes, pipeline.saved_bytes
        self._send(messages.WorkerReport(list(outcomes), *state))
