"""The lock that lets only one Plan at a time change a host, whichever account or client runs it.

It is an flock(1) on /run. Every account can open that folder, so the lock needs no sudo and no free
space, and it leaves no file behind. The shell that holds it outlives a client that vanishes, so it
also runs that client's recovery.
"""

import asyncio
import contextlib
import shlex
import time
from collections.abc import Callable, Sequence

from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh import sudo
from gputui.ssh.channel import ChannelClosed, ShellChannel, new_marker
from gputui.ssh.command import Command, Secret
from gputui.ssh.link import Link

PATIENCE_S = 180.0  # how long to wait for someone else's change
LEASE_S = 20.0  # how long a client may count on the lock after it has renewed it
_KEPT_S = 30  # how long the host waits for a renewal, and then for the client to come back
_RENEW_EVERY_S = 3.0
_POLL_S = 0.2
_TELL_AFTER_S = 1.0
_ANSWER_WAIT_S = 20.0
_RELEASE_WAIT_S = 2.0
_TAKEN = 1  # flock's exit status
# Comments, in case the shell itself gets to read them.
_RENEW, _RELEASE, _RECOVER = "# renew", "# release", "# recover "
# A command that the client left running, such as a reset, may still be in the recovery's way.
_RECOVERY_TRIES, _RECOVERY_PAUSE_S = 12, 10

# Runs under the lock, and answers each renewal. If the client vanishes, it keeps the lock for
# longer than the lease, so that a client whose link has dropped can come back and undo its Steps.
_HOLD = f"""\
trap '' HUP PIPE; recovery=
while echo "$0"held; line=$(timeout $1 head -n 1); do
    case $line in
    '{_RENEW}') ;;
    '{_RECOVER}'*) recovery=${{line#'{_RECOVER}'}} ;;
    *) break ;;
    esac
done
[ "$line" = '{_RELEASE}' ] || {{ sleep $1; eval "$recovery" </dev/null >/dev/null 2>&1; }}"""
_FIND_OWNER = r"""
pid=$(sed -n "s/^[0-9]*: FLOCK .* \([0-9]*\) [0-9a-f:]*:$(stat -c %i /run) .*/\1/p" /proc/locks)
set -- $pid; [ $# = 1 ] && stat -c %U /proc/$1"""


class HostLock:
    """One client's lock on one host."""

    def __init__(self, link: Link, tell: Callable[[Message], None]) -> None:
        self._link = link
        self._tell = tell
        self._marker = new_marker()
        self._channel: ShellChannel | None = None
        self._renewing: asyncio.Task[None] | None = None
        self._one_line_at_a_time = asyncio.Lock()
        self._renewed_at = 0.0  # by the wall clock, which also runs while this machine sleeps

    async def acquire(self) -> None:
        """Takes the lock. While another has it, this waits, and tells the user for whom."""
        self._channel = await self._link.open_sh()
        began_at, has_told = time.monotonic(), False
        while not await self._try_to_take():
            waited_s = time.monotonic() - began_at
            if waited_s > PATIENCE_S:
                raise GputuiError(ErrorCode.HOST_BUSY, user=await self._owner())
            if waited_s > _TELL_AFTER_S and not has_told:
                has_told = True
                sentence = N_("Another change to this host is under way, by {user}. Waiting.")
                self._tell(Message(sentence, user=await self._owner()))
            await asyncio.sleep(_POLL_S)
        self._renewing = asyncio.create_task(self._keep_renewing())

    def ensure_held(self) -> None:
        """Raises if the lock was taken, and someone else may have it by now."""
        if self._renewing and time.time() - self._renewed_at > LEASE_S:
            raise GputuiError(ErrorCode.LOCK_LOST)

    async def set_recovery(self, commands: Sequence[Command], password: Secret | None) -> None:
        """Gives the host commands to run if the lock is abandoned, or this client vanishes."""
        if not (commands and self._renewing):
            return
        check, lines = sudo.unattended(commands, password)
        tries = " ".join(map(str, range(_RECOVERY_TRIES)))
        every = "".join(f"{line} || failed=1; " for line in lines)
        again = f'[ "$failed" ] || break; sleep {_RECOVERY_PAUSE_S}'
        script = f"{check} && for try in {tries}; do failed=; {every}{again}; done"
        if (await self._exchange(_RECOVER + script))[1] != "held":
            raise GputuiError(ErrorCode.LOCK_LOST)

    async def release(self, *, abandon: bool = False) -> None:
        """Frees the lock. If it is abandoned, the host first runs the recovery."""
        renewing, self._renewing = self._renewing, None
        try:
            if renewing and not abandon:
                # It waits for the answer, because sshd drops what comes just before a disconnect.
                with contextlib.suppress(GputuiError, TimeoutError):
                    async with asyncio.timeout(_RELEASE_WAIT_S):
                        await self._exchange(_RELEASE)
        finally:
            if renewing:
                renewing.cancel()
            if self._channel:
                self._channel.close()
                self._channel = None

    async def _try_to_take(self) -> bool:
        hold = shlex.join(("sh", "-c", _HOLD, self._marker, str(_KEPT_S)))
        sent_at = time.time()
        output, answer = await self._exchange(f'flock -n /run {hold}; echo "{self._marker}$?"')
        if answer == "held":
            self._renewed_at = sent_at
            return True
        if output or answer != str(_TAKEN):
            raise GputuiError(ErrorCode.LOCK_FAILED, detail=output[-200:] or f"status {answer}")
        return False

    async def _keep_renewing(self) -> None:
        with contextlib.suppress(GputuiError):
            while True:
                await asyncio.sleep(_RENEW_EVERY_S)
                sent_at = time.time()
                if (await self._exchange(_RENEW))[1] != "held":
                    self._renewed_at = 0.0
                    return
                self._renewed_at = sent_at

    async def _exchange(self, line: str) -> tuple[str, str]:
        """Sends a line. Returns what was printed before the next marker, and the word after it."""
        async with self._one_line_at_a_time:
            assert self._channel
            self._channel.write(f"{line}\n".encode(errors="surrogateescape"))
            try:
                async with asyncio.timeout(_ANSWER_WAIT_S):
                    output = await self._channel.read_until(self._marker.encode())
                    answer = await self._channel.read_until(b"\n")
            except (TimeoutError, ChannelClosed):
                raise GputuiError(ErrorCode.CONNECTION_LOST) from None
        return output.decode(errors="replace").strip(), answer.decode(errors="replace")

    async def _owner(self) -> str | Message:
        """The account that has the lock. A host may hide its processes, or its name."""
        with contextlib.suppress(GputuiError):
            found = await self._link.run(Command(("sh", "-c", _FIND_OWNER), timeout_s=3))
            if not found.exit_status:
                return found.last_line
        return Message(N_("another user"))
