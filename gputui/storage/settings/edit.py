"""A change to the saved hosts and groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gputui.ssh.config.target import NamedHost
from gputui.storage.settings.values import Settings


@dataclass(frozen=True, slots=True)
class HostsEdit:
    """What to add, remove and regroup. As a difference, it also fits a file edited meanwhile."""

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()  # from every group too
    regroup: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # all groups, by host
    named: Mapping[str, NamedHost | None] = field(default_factory=dict)  # None forgets a name

    def applied_to(self, settings: Settings) -> Settings:
        """The settings after this change. A group that loses its last host stays, empty."""
        regroup = {**self.regroup, **dict.fromkeys(self.remove, ())}
        names = dict.fromkeys([*settings.groups, *(n for each in regroup.values() for n in each)])
        groups = {
            name: tuple(
                host
                for host in dict.fromkeys([*settings.groups.get(name, ()), *regroup])
                if name in regroup.get(host, (name,))
            )
            for name in names
        }
        hosts = (h for h in dict.fromkeys(settings.hosts + self.add) if h not in self.remove)
        named = {
            name: host for name, host in {**settings.named_hosts, **self.named}.items() if host
        }
        return replace(settings, hosts=tuple(hosts), groups=groups, named_hosts=named)
