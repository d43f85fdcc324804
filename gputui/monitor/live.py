"""Samples from a real host: by the probe where it has Python, by the shell where not."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, closing

from gputui.model.sample import Sample
from gputui.monitor.probe_source import NoPython, probe_samples
from gputui.monitor.shell_source import ShellWatch
from gputui.monitor.source import Source
from gputui.ssh.shell import Shell


class LiveSource(Source):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell

    async def samples(self) -> AsyncGenerator[Sample, None]:
        try:
            with closing(await self._shell.open_sh()) as channel:
                async with aclosing(probe_samples(channel, self.refreshes)) as samples:
                    async for sample in samples:
                        yield sample
        except NoPython:
            pass
        with (
            closing(await self._shell.open_sh()) as channel,
            closing(await self._shell.open_sh()) as smi_channel,
        ):
            watch = ShellWatch(channel, smi_channel, self.refreshes)
            async with aclosing(watch.samples()) as samples:
                async for sample in samples:
                    yield sample
