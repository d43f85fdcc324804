"""Lists the user's runs on a host that has no Python. Their outputs are not read there."""

from gputui.monitor.sources.copied_files import CopiedFiles
from gputui.probe import run_groups, run_survey, smi
from gputui.probe.files import Json
from gputui.probe.launches import under_way
from gputui.probe.run_groups import Group

_UNREAD = [{"kind": "stream", "why_unreadable": "no-python"}]


class ShellRuns:
    def __init__(self) -> None:
        self._groups: list[Group] = []
        self._described: list[Json] = []
        self._situation: object = None

    async def read(self, files: CopiedFiles, message: Json) -> list[Json] | None:
        """The runs, for a message that is complete but for them."""
        uid, reading = message["machine"]["uid"], message["reading"]
        jobs = run_groups.jobs_of(uid, reading, message["mps"])
        launches = under_way(message["launches"], uid)
        living = await files.evaluate(
            lambda: [run_groups.is_alive(files, run.leader) for run in self._groups]
        )
        situation = jobs, launches, message["refresh_id"]
        if situation != self._situation or not all(living):
            self._situation, earlier = situation, self._groups
            self._groups = await files.evaluate(
                lambda: run_groups.group(files, uid, jobs, launches, earlier)
            )
            self._described = await files.evaluate(lambda: run_survey.describe(files, self._groups))
        if not self._groups and not smi.has_report(reading):
            return None
        return [run | {"outputs": _UNREAD} for run in self._described]
