"""The client of the sender, which is fileops/sending.py on the source."""

import asyncio
import time
from array import array
from collections.abc import Callable
from typing import Any, Self

from gputui.transfer.endpoints.helper.client import START_S, HelperClient
from gputui.transfer.endpoints.helper.link_meter import LinkMeter
from gputui.transfer.endpoints.helper.messages import failure_of, failures_of, message, parse_reply
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.channel import SftpChannel
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.types.entry import Place
from gputui.transfer.types.failure import Failure, FailureReason, Failures
from gputui.transfer.types.route import Route, Startup
from gputui.transfer.types.work_item import Batch, Outcome, Range

# Many pieces are asked for before the first is measured, so the link must not be taken for slow
# unless it is. From this round trip on, sshd's window makes it so.
_SLOW_TRIP_S = 0.04
# Only one of the two may have it, and to agree on it would cost every copy a round trip.
SERVERS_USE_ZSTD = False

Exit = tuple[int | None, str]  # a program's exit status, if it started, and its stderr


class SenderClient(HelperClient):
    """Has the source log in to the target, and send work items there."""

    target_host = ""
    round_trip_s = 0.0  # between the two servers
    saved_bytes = 0  # by compression
    _target_has_zlib = False
    _meter: LinkMeter

    @classmethod
    async def open(
        cls, route: Route, host: str, startup: Startup, is_needed: asyncio.Event | None = None
    ) -> Self:
        launch = HelperLaunch.new(startup, "sending")
        return cls(await SftpChannel.open(route, host, START_S, launch, is_needed))

    async def knows(self, alias: str) -> bool:
        return await self._ask(bool, "knows", alias)

    async def public_key(self, destination: list[str]) -> str:
        """Returns a key that the source could log in with, without its comment, or nothing."""
        key = await self._ask(str, "public_key", destination)
        return " ".join(key.split()[:2])

    async def connect(
        self, command: list[str], variables: dict[str, str], launch: HelperLaunch
    ) -> Exit | None:
        """Runs a command that starts the target's helper. Returns None, or how it has failed."""

        def read(answer: Any, _: memoryview) -> Exit | None:
            if isinstance(result := answer[0], float):
                self.round_trip_s = result
                return None
            return None if result[0] is None else int(result[0]), str(result[1])

        greeting = launch.session(lambda: None, lambda version: None).take_output()
        words = launch.marker.decode(), launch.cue.decode()
        request = message("connect", command, variables, *words, data=[greeting])
        return parse_reply(await self.channel.ask(wire.EXTENDED, request), read)

    async def enter_target(self, folder: str, umask: int | None) -> None:
        request = message("pass_on", "enter", folder, umask, SERVERS_USE_ZSTD)
        reply = await self.channel.ask(wire.EXTENDED, request)
        self._target_has_zlib = parse_reply(reply, lambda answer, _: bool(answer[1]))
        self._meter = LinkMeter(self.round_trip_s if self.round_trip_s >= _SLOW_TRIP_S else 0)

    async def is_connected_to(self, place: Place) -> bool:
        """Whether the helper that the source has started runs in that place."""

        def read(answer: Any, _: memoryview) -> bool:
            result, fault = answer[1]
            return not fault and result[1] == place.identity

        request = message("pass_on", "place", place.pid)
        return parse_reply(await self.channel.ask(wire.EXTENDED, request), read)

    def send_chunk(
        self, item: Range, offset: int, count: int, done: Callable[[Failure | None], None]
    ) -> None:
        def read(answer: Any, _: memoryview) -> Failure | None:
            unread, unwritten = self._unpack(answer, lambda unread: 0 if unread else count)
            if unread:
                return failure_of(unread, self.channel.host)
            return failure_of(unwritten, self.target_host) if unwritten else None

        request = message("send_range", item.read, item.partial, offset, count, self._begin_piece())
        self._request(request, lambda reply: done(parse_reply(reply, read)))

    def send_batch(self, batch: Batch, done: Callable[[Outcome], None]) -> None:
        """The files get their names only on a second request, so a sender that was given up
        cannot put them over newer ones.
        """

        def read_staged(answer: Any, _: memoryview) -> tuple[int, Failures]:
            (moved, faults), _staged = self._unpack(answer, lambda own: int(own[0]))
            return int(moved), failures_of(faults, len(batch.reads), self.channel.host)

        def publish(reply: wire.Reply) -> None:
            moved, unread = parse_reply(reply, read_staged)

            def read(answer: Any, _: memoryview) -> Outcome:
                return self._outcome(batch, moved, unread, answer[1])

            request = message("pass_on", "publish_files", batch.tag)
            self._request(request, lambda reply: done(parse_reply(reply, read)))

        rate = self._begin_piece()
        self._request(message("send_files", batch.reads, batch.writes, batch.tag, rate), publish)

    def _begin_piece(self) -> float | None:
        """Returns the rate of the link between the servers, if the piece may be compressed."""
        self._meter.note_request(time.monotonic())
        return self._meter.slow_bytes_per_s if self._target_has_zlib else None

    def _unpack(self, answer: Any, size_of: Callable[[Any], int]) -> tuple[Any, Any]:
        """Measures a piece, and returns the answers of the source and of the target."""
        (own, sent_bytes, reading_s), targets = answer
        if isinstance(targets, str):  # the target could not decompress it
            raise ValueError(targets)
        result, _, writing_s = targets
        file_bytes = size_of(own)
        self._meter.note_reply(time.monotonic(), sent_bytes, file_bytes, max(reading_s, writing_s))
        self.saved_bytes += file_bytes - sent_bytes
        return own, result

    def _outcome(self, batch: Batch, moved: int, unread: Failures, published: Any) -> Outcome:
        """The target has seen only the files that could be read, and numbers them so."""
        sent = [index for index in range(len(batch.reads)) if index not in unread]
        version_ids, faults = published
        unwritten = failures_of(faults, len(sent), self.target_host)
        harmless = FailureReason.ATTRIBUTES_REFUSED
        arrived = [
            version_id
            for index, version_id in zip(range(len(sent)), array("q", version_ids), strict=True)
            if index not in unwritten or unwritten[index].reason is harmless
        ]
        failures = unread | {sent[index]: failure for index, failure in unwritten.items()}
        return Outcome(batch.id, moved, failures, arrived)

    def _request(self, body: list[bytes | memoryview], then: Callable[[wire.Reply], None]) -> None:
        self.channel.session.request(wire.EXTENDED, body, then)
