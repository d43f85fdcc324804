"""The Session: all that a command or the app needs in order to work with its hosts."""

from functools import cached_property
from typing import TYPE_CHECKING

from gputui.actions.executor import PlanExecutor, PlanResult
from gputui.actions.launch.words import LAUNCH, LAUNCH_INSTEAD, LAUNCH_LATER
from gputui.actions.plan import Plan
from gputui.actions.read_only import ReadOnly
from gputui.doctor.doctor import Doctor
from gputui.doctor.inventory import Inventory
from gputui.doctor.xids.memory import XidMemory
from gputui.jobs.inspector import Inspector
from gputui.jobs.sharing.tracker import SharingTracker
from gputui.jobs.starvation import StarvationTracker
from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.sources.live import LiveSource
from gputui.progress.tracker import ProgressTracker
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config import resolver
from gputui.ssh.config.target import SshOptions
from gputui.ssh.connection import SshLink
from gputui.ssh.local import LocalLink
from gputui.storage.settings.file import SettingsFile
from gputui.storage.settings.values import is_host
from gputui.storage.store import Store

if TYPE_CHECKING:
    from gputui.jobs.history.run_history import RunHistory
    from gputui.session.transfer_queue import TransferQueue


class Session:
    """A session with real hosts. DemoSession and ReplaySession override what differs for them."""

    is_simulated = False
    is_replay = False  # old samples: no notifications, watched jobs or logs

    def __init__(
        self,
        fleet: Fleet,
        store: Store,
        read_only: ReadOnly | None = None,
        settings: SettingsFile | None = None,
        *,
        ssh: SshOptions | None = None,
        prompter: Prompter | None = None,
        doctor: Doctor | None = None,
    ) -> None:
        self.fleet = fleet
        self.read_only = read_only or ReadOnly()
        self.settings = settings or SettingsFile()
        self.ssh = ssh or SshOptions()
        self.doctor = doctor or Doctor(fleet, store.acknowledged, xids=XidMemory(store.xids))
        self.inventory = Inventory(store.known_gpus)
        fleet.annotators = [self.inventory.annotate, ProgressTracker().annotate]
        self.sharing = SharingTracker(store.run_rates)
        fleet.annotators += [self.sharing.annotate, StarvationTracker().annotate]
        self.executor = PlanExecutor(fleet, self.doctor, store, self.read_only, self.ssh)
        self.executor.listeners += [self._remember_launch, self._remember_ending]
        self._store = store
        self._prompter = prompter or Prompter()

    @cached_property
    def transfers(self) -> "TransferQueue":
        from gputui.session.transfer_queue import TransferQueue  # it loads the whole copy engine

        return TransferQueue(self.executor, self._store.journals)

    @cached_property
    def run_history(self) -> "RunHistory":
        """It follows the user's runs only inside `async with`."""
        from gputui.jobs.history.run_history import RunHistory  # most commands need none

        return RunHistory(self.fleet, self._store.run_history, self.inspect)

    def ignore_runs(self) -> None:
        """Saves a command that shows nothing of the user's runs the reading of their outputs."""
        self.fleet.annotators = [self.inventory.annotate]

    def can_change(self, host: str) -> bool:
        return not self.executor.guard.is_known_to_cover(host)

    def make_host(self, name: str) -> Host:
        """A Host that the Fleet could watch. Raises a GputuiError for a bad name."""
        if name == "local":
            link: LocalLink | SshLink = LocalLink()
        else:
            link = SshLink.to(name, *self.ssh.for_host(name), self._prompter)
        link.name_in_log = name
        return Host(name, LiveSource(link), link)

    def known_hosts(self) -> list[str]:
        """The names to offer to the user. Raises a GputuiError for a bad ssh config."""
        names = filter(is_host, resolver.list_aliases(self.ssh))
        return ["ssh://local" if name == "local" else name for name in names]

    def inspect(self, host: Host) -> Inspector:
        """Opens a way to ask this host about its jobs. The caller closes it."""
        from gputui.jobs.shell_inspector import ShellInspector

        return ShellInspector(host)

    def _remember_ending(self, plan: Plan, result: PlanResult) -> None:
        if plan.ends and not plan.forces:  # a job may outlive the MPS server that is forced to stop
            self.run_history.note_ended_by_user(result.sample, plan.ends)

    def _remember_launch(self, plan: Plan, result: PlanResult) -> None:
        """It may end before any gputui has seen it in a Sample."""
        if plan.action.id in (LAUNCH.id, LAUNCH_INSTEAD.id, LAUNCH_LATER.id):
            from gputui.jobs.history.launches import invocation_of, started_by

            launch = started_by(plan, result)
            self.run_history.remember_launch(plan.host, result.sample, launch, invocation_of(plan))
