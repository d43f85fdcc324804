"""Decides which hosts a key would change, and starts its flow."""

from gputui.doctor.rules.disks import full_disk_of
from gputui.doctor.selection import most_pressing
from gputui.i18n.text import _
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.selection import Selection
from gputui.tui.base.workers import start_worker
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.plan import PlanDialogs


class FlowStarter:
    """Runs one flow at a time on each host."""

    def __init__(self, session: Session, prompter: DialogPrompter) -> None:
        self.dialogs = PlanDialogs(session, prompter)
        self.selected_hosts: set[str] = set()  # with `space`
        self.busy_hosts: set[str] = set()
        self._session = session
        self._prompter = prompter

    def hosts_for(self, name: str, selection: Selection) -> list[str]:
        """The hosts on which the Key with that name acts: the selected ones, or the cursor's."""
        if selection.several:
            return selection.several.hosts
        selected = [host for host in self._session.fleet.hosts if host in self.selected_hosts]
        return selected if selected and keys.by_name[name].takes_hosts else [selection.host]

    def can_change(self, name: str, selection: Selection | None) -> bool:
        """False if every host that this Key would act on is read-only."""
        if selection:
            return any(map(self._session.can_change, self.hosts_for(name, selection)))
        return not self._session.read_only.everywhere

    def full_disk(self, at: Selection | None) -> str | None:
        """The path of the full disk that `fix` would be about. Looking at it changes nothing."""
        if not at or self._session.is_replay or at.checks:
            return None
        finding = at.finding or most_pressing(self._session.doctor.findings(at.host), at.gpu_index)
        return full_disk_of(finding) if finding and self.hosts_for("fix", at) == [at.host] else None

    def start(self, name: str, selection: Selection) -> None:
        """Starts the flow of the Key with that name."""
        app, hosts = self._prompter.app, self.hosts_for(name, selection)
        if self.busy_hosts.isdisjoint(hosts):
            self.busy_hosts.update(hosts)
            start_worker(app, self._run, keys.by_name[name], selection, hosts)
        else:
            app.notify(_("An earlier action on that host has not finished."))

    async def _run(self, key: keys.Key, selection: Selection, hosts: list[str]) -> None:
        assert callable(key.action)
        try:
            await key.action(self.dialogs, selection, hosts)
        finally:
            self.busy_hosts.difference_update(hosts)
