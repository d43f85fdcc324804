"""A worker's life. It speaks JSON lines with its parent, and exits when stdin closes.

From the parent: first {login, read_bytes, round_trip_s}, then {signature} or {pieces}.
To the parent: {sign}, {outcomes, unfinished_bytes, window_bytes}, or {error}.

Three threads share the session under one lock: paramiko's feeds it, one takes the parent's
messages, and the main one does all the sending.
"""

import contextlib
import json
import os
import queue
import sys
import threading
import time
from typing import Any, NoReturn

import paramiko

from transfer.failure import TransferError
from transfer.fetcher import Fetcher
from transfer.piece import Outcome, Piece
from transfer.route import WorkerLogin
from transfer.sftp.session import Session
from transfer.worker import paramiko_internals
from transfer.worker.login import log_in

_STALL_S = 30.0
_REPORT_EVERY_S = 0.1
# Never the limit: the SFTP pipeline decides how much is in flight.
_CHANNEL_WINDOW_BYTES = 256 << 20


def _tell(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


class Worker:
    def __init__(self) -> None:
        briefing = json.loads(sys.stdin.buffer.readline())
        self._login = WorkerLogin(**briefing["login"])
        self._lock = threading.Lock()
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._signatures: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._outcomes: list[Outcome] = []
        self._consumed_bytes = 0
        self._error: TransferError | None = None
        self._session = Session(self._wake, on_version=lambda reply: None)
        self._fetcher = Fetcher(
            self._session, briefing["read_bytes"], briefing["round_trip_s"], self._on_outcome
        )

    def run(self) -> NoReturn:
        threading.Thread(target=self._listen_to_parent, daemon=True).start()
        try:
            channel = log_in(self._login, self._sign).open_session(
                _CHANNEL_WINDOW_BYTES, paramiko_internals.CHANNEL_PACKET_BYTES, _STALL_S
            )
            assert channel is not None
            channel.settimeout(_STALL_S)
            paramiko_internals.tap(channel, self._on_data)
            channel.invoke_subsystem("sftp")
            self._pump(channel)
        except Exception as error:  # whatever it was, the parent carries on without us
            with contextlib.suppress(OSError):
                _tell({"error": str(error) or type(error).__name__})
        self._exit()

    def _exit(self) -> NoReturn:
        self._lock.acquire()  # for good: no thread may touch a file after this
        self._fetcher.abandon()
        os._exit(0)

    def _listen_to_parent(self) -> None:
        try:
            for line in sys.stdin.buffer:
                message = json.loads(line)
                if "signature" in message:
                    self._signatures.put(message["signature"])
                else:
                    with self._lock:
                        self._fetcher.add(Piece(*fields) for fields in message["pieces"])
        finally:
            self._exit()

    def _sign(self, data: bytes) -> bytes:
        _tell({"sign": data.hex()})
        if (signature := self._signatures.get()) is None:
            raise paramiko.AuthenticationException("the key would not sign again")
        return bytes.fromhex(signature)

    def _wake(self) -> None:
        self._wakeups.put(None)

    def _on_outcome(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        if len(self._outcomes) == 1:
            self._wake()

    def _on_data(self, data: bytes | memoryview) -> None:
        with self._lock:
            self._consumed_bytes += len(data)
            try:
                if not self._error:
                    self._session.feed(data)
            except TransferError as error:
                self._error = error

    def _pump(self, channel: paramiko.Channel) -> NoReturn:
        heard_at, reported_at = time.monotonic(), 0.0
        while True:
            with self._lock:
                output = self._session.take_output()
                consumed, self._consumed_bytes = self._consumed_bytes, 0
                outcomes, self._outcomes = self._outcomes, []
                unfinished_bytes = self._fetcher.unfinished_bytes
                idle = not self._session.expects_reply
            now = time.monotonic()
            if outcomes or now - reported_at >= _REPORT_EVERY_S:
                self._report(outcomes, unfinished_bytes)
                reported_at = now
            if consumed or idle:
                heard_at = now
            if self._error:
                raise self._error
            if channel.closed or now - heard_at > _STALL_S:
                raise ConnectionError("the connection was lost")
            channel.sendall(output)
            paramiko_internals.grant_window(channel, consumed)
            with contextlib.suppress(queue.Empty):
                self._wakeups.get(timeout=_REPORT_EVERY_S)

    def _report(self, outcomes: list[Outcome], unfinished_bytes: int) -> None:
        _tell(
            {
                "outcomes": [
                    (piece_id, received, failure and (failure.reason, failure.path, failure.detail))
                    for piece_id, received, failure in outcomes
                ],
                "unfinished_bytes": unfinished_bytes,
                "window_bytes": self._fetcher.window.size_bytes,
            }
        )
