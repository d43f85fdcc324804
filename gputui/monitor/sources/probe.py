"""Sends the probe to a host and reads its lines."""

import asyncio
import contextlib
import functools
import json
import shlex
import time
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from importlib import resources

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.monitor.source import InputPriority, SamplingControl
from gputui.monitor.sources import pynvml_source
from gputui.monitor.sources.probe_lines import MAX_LINE_BYTES, LineReader
from gputui.probe.boot import PACKAGE
from gputui.ssh.channel import ChannelClosed, ShellChannel, new_marker

SILENT_AFTER_S = 15  # a host that sends nothing for this long is unreachable
CLIENT_TIMEOUT_S = 30.0  # whatever we run on a server exits after this long without a ping
_PINGS_PER_TIMEOUT = 6

# It says when it is ready, because dash would swallow a payload sent right behind the script.
_LOADER = """\
import json, os, sys, zlib
assert sys.version_info >= (3, 6)
os.write(1, b"{marker}\\n")
data = b""
while len(data) < {size}:
    data += os.read(0, {size} - len(data)) or sys.exit()
sources = json.loads(zlib.decompress(data).decode())
exec(sources["{package}.boot"])
boot(sources, {interval_s}, {refresh_id}, {timeout_s})
"""


class NoPython(Exception):
    """The host has no Python 3.6 or later."""


@contextlib.asynccontextmanager
async def silence_timeout(patience_s: float = 0) -> AsyncIterator[None]:
    """Raises a GputuiError if the host does not answer in time, or in `patience_s` if longer."""
    limit_s = max(SILENT_AFTER_S, patience_s)
    try:
        async with asyncio.timeout(limit_s):
            yield
    except TimeoutError:
        raise GputuiError(ErrorCode.SILENT, seconds=round(limit_s)) from None


@functools.cache
def _payload() -> bytes:
    """The sources of the probe and of pynvml, by module name, as compressed JSON."""
    sources = {
        f"{PACKAGE}.{file.name[:-3]}".removesuffix(".__init__"): file.read_text("utf-8")
        for file in resources.files("gputui.probe").iterdir()
        if file.name.endswith(".py")
    }
    sources["pynvml"] = pynvml_source.read()
    return zlib.compress(json.dumps(sources).encode(), 3)


async def probe_samples(
    channel: ShellChannel, control: SamplingControl, python: str = "python3"
) -> AsyncGenerator[Sample, None]:
    await _launch(channel, control, python)
    pings = asyncio.create_task(_keep_pinging(channel, control))
    reader = LineReader(control)
    try:
        yield await _next_sample(channel, reader, control.input_priority, channel.patience_s)
        while True:
            yield await _next_sample(channel, reader, control.input_priority)
    finally:
        pings.cancel()


async def _launch(channel: ShellChannel, control: SamplingControl, python: str) -> None:
    marker, payload = new_marker(), _payload()
    loader = _LOADER.format(
        marker=marker,
        size=len(payload),
        package=PACKAGE,
        interval_s=control.interval_s,
        refresh_id=control.refresh_id,
        timeout_s=CLIENT_TIMEOUT_S,
    )
    # -I and -S keep the user's own packages and settings out of it; -B writes no file.
    command = [python, "-I", "-S", "-B", "-W", "ignore", "-c", loader, "gputui-probe"]
    channel.write(f"exec {shlex.join(command)}\n".encode())
    try:
        async with silence_timeout(channel.patience_s):
            await channel.read_until(f"{marker}\n".encode())
    except ChannelClosed:
        raise NoPython from None
    channel.write(payload)


async def _keep_pinging(channel: ShellChannel, control: SamplingControl) -> None:
    while True:
        channel.write(b"%d%s\n" % (control.refresh_id, b" release" * control.release_driver))
        await control.sleep(CLIENT_TIMEOUT_S / _PINGS_PER_TIMEOUT)


async def _next_sample(
    channel: ShellChannel, reader: LineReader, input_priority: InputPriority, patience_s: float = 0
) -> Sample:
    noise = b""
    try:
        async with silence_timeout(patience_s):
            while True:
                line = await channel.read_until(b"\n", MAX_LINE_BYTES)
                await input_priority.wait()
                if sample := reader.read(line, time.time()):
                    return sample
                noise = line or noise
    except ChannelClosed:
        if noise:
            detail = noise[:200].decode("utf-8", "replace")
            raise GputuiError(ErrorCode.BAD_DATA, detail=detail) from None
        raise GputuiError(ErrorCode.CONNECTION_LOST) from None
