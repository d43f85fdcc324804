"""The parent's side of a worker process. The messages are described in worker/main.py."""

import asyncio
import contextlib
import dataclasses
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transfer.failure import Failure, Reason
from transfer.lane import Lane
from transfer.piece import Outcome, Piece
from transfer.route import Route, WorkerLogin
from transfer.sftp.client import SftpClient
from transfer.work import Work

_START = "import sys; sys.path.append(sys.argv[1]); from transfer.worker.start import run; run()"
_MAX_MESSAGE_BYTES = 16 << 20
_EXIT_WAIT_S = 2.0


def _apart_from_the_terminal() -> dict[str, Any]:
    """Ctrl+C is for the parent, which then stops its workers in good order."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


class WorkerLane(Lane):
    def __init__(
        self,
        work: Work,
        route: Route,
        login: WorkerLogin,
        client: SftpClient,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(work)
        self._route = route
        self._on_change = on_change
        self._process: asyncio.subprocess.Process | None = None
        self._stopping = False
        self._reported_bytes = 0
        self._reported_window = super()._window_bytes
        self.is_ready = False
        self.error: str | None = None
        briefing = {
            "login": dataclasses.asdict(login),
            "read_bytes": client.read_bytes,
            "round_trip_s": client.round_trip_s,
        }
        self._task = asyncio.create_task(self._run(briefing))

    @property
    def unfinished_bytes(self) -> int:
        return self._reported_bytes if self.is_busy else 0

    @property
    def _window_bytes(self) -> int:
        return self._reported_window

    async def stop(self) -> None:
        """Returns once the process can write no more."""
        self._stopping = True
        self._hang_up()
        done, _ = await asyncio.wait([self._task], timeout=_EXIT_WAIT_S)
        if not done:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _fetch(self, pieces: list[Piece]) -> None:
        self._send({"pieces": pieces})

    def _send(self, message: dict[str, Any]) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def _hang_up(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    async def _run(self, briefing: dict[str, Any]) -> None:
        why = "the worker process ended"
        try:
            # -P: a `transfer` or `json.py` in the user's folder must not be imported.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", _START, str(Path(__file__).parent.parent)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                limit=_MAX_MESSAGE_BYTES,
                **_apart_from_the_terminal(),
            )
            if self._stopping:
                self._hang_up()
            self._send(briefing)
            assert self._process.stdout
            async for line in self._process.stdout:
                message = json.loads(line)
                why = message.get("error", why)
                await self._handle(message)
            self.is_ready = False
            await self._process.wait()
        except (OSError, ValueError) as error:
            why = str(error)
        finally:
            self.is_ready = False
            await self._make_sure_it_is_gone()
            self.error = None if self._stopping else why
            self._give_back_all()
            self._on_change()

    async def _make_sure_it_is_gone(self) -> None:
        self._hang_up()
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()

    async def _handle(self, message: dict[str, Any]) -> None:
        if "sign" in message:
            signature = await self._route.sign(bytes.fromhex(message["sign"]))
            self._send({"signature": signature.hex() if signature else None})
        elif "outcomes" in message:
            self.is_ready = True
            self._reported_bytes = message["unfinished_bytes"]
            self._reported_window = message["window_bytes"]
            for piece_id, received, failed in message["outcomes"]:
                failure = Failure(Reason(failed[0]), *failed[1:]) if failed else None
                self._settle(Outcome(piece_id, received, failure))
            self._on_change()
