"""Editing which hosts are watched and saved, what they are called, and which groups they are in."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from gputui.actions import values
from gputui.i18n.text import N_, Message, sentences
from gputui.model.errors import ErrorCode, GputuiError
from gputui.present import errors
from gputui.present.messages import say
from gputui.session.queued_transfer import hosts_of
from gputui.session.session import Session
from gputui.ssh.config.target import NamedHost, parse_target
from gputui.ssh.importing import command, pasted_text, putty, words
from gputui.ssh.importing.imported_host import ImportedHost, UnusableHost
from gputui.storage.settings.edit import HostsEdit

_MAX_NAME_CHARS = 40
# A name must be one word in a list of hosts, and before a colon in `gscp`, where c: is a drive.
_NAME = re.compile(rf"(?!local$|[A-Za-z]$)\w[\w.-]{{0,{_MAX_NAME_CHARS - 1}}}")


@dataclass(slots=True)
class HostEntry:
    name: str
    ticked: bool = False
    groups: str = ""  # as typed
    touched: bool = False  # the user has ticked it, unticked it or typed it
    named: NamedHost | None = None  # what the name stands for, unless ssh knows it
    is_from_putty: bool = False  # and not yet in the settings
    remark: str = ""  # what is lost of a PuTTY session, or why it cannot be used

    @property
    def group_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.removeprefix("@") for name in values.names(self.groups)))

    @property
    def is_usable(self) -> bool:
        return not self.is_from_putty or self.named is not None


@dataclass(frozen=True, slots=True)
class Addition:
    """The hosts that the user has typed, by name, and what they must agree to first."""

    hosts: Mapping[str, NamedHost | None]
    caveats: tuple[Message, ...] = ()


class HostList:
    """A draft of the host list. Change its `entries`, and then `apply` it.

    The hosts that are watched or saved start ticked. The `offered` ones and PuTTY's do not.
    """

    def __init__(self, session: Session, offered: Iterable[str]) -> None:
        self._session = session
        self._saved = saved = session.settings.current
        self._ticked_before = dict.fromkeys([*session.fleet.hosts, *saved.hosts])
        self._aliases = list(offered)
        self._forgotten: list[HostEntry] = []
        named = {**session.ssh.named_hosts, **saved.named_hosts}
        grouped = (host for members in saved.groups.values() for host in members)
        self.entries = [
            HostEntry(
                name,
                name in self._ticked_before,
                ", ".join(saved.groups_of(name)),
                named=named.get(name),
            )
            for name in dict.fromkeys([*self._ticked_before, *grouped, *named, *self._aliases])
        ]
        if not session.is_simulated:
            for entry in self._putty_entries():  # one by one, so that no two get the same name
                self.entries.append(entry)

    def _putty_entries(self) -> Iterator[HostEntry]:
        sessions = putty.sessions()
        for title, session in sessions.items():
            entry = HostEntry(_as_a_name(title), is_from_putty=True)
            try:
                imported = putty.read(session, sessions)
                entry.named, entry.remark = imported.host, sentences(*map(say, imported.caveats))
            except UnusableHost as error:
                entry.remark = say(error.message)
            except GputuiError as error:
                entry.remark = errors.describe(error)
            while (other := self._find(entry.name)) and not _is_a_copy(entry, other):
                entry.name += "-putty"
            if not other:
                yield entry

    def _find(self, name: str) -> HostEntry | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    def read(self, text: str, name: str = "") -> Addition:
        """Reads some hosts or an ssh command. Raises UnusableHost or a GputuiError."""
        line, notice = pasted_text.pick(text)
        caveats = [Message(notice)] if notice else []
        found = [command.read(line)] if words.is_command(line) else _listed(line)
        if name and len(found) != 1:
            raise UnusableHost(N_("A name is for one host. Give one host with it."))
        hosts: dict[str, NamedHost | None] = {}
        for imported in found:
            host = imported.host
            self._check_address(host.address)
            chosen = words.half_width(name) or imported.name or host.address
            is_plain = host == NamedHost(chosen)
            hosts[chosen] = None if is_plain else host
            caveats += [*imported.caveats, *(() if is_plain else self._check_name(chosen, host))]
            self._session.make_host(chosen)
        return Addition(hosts, tuple(caveats))

    def _check_address(self, address: str) -> None:
        """ssh takes almost any word for a host, but no name service knows these."""
        target = parse_target(address)
        is_odd = not re.fullmatch(r"[\w.:%+-]+", target.host) or "://" in (target.user or "")
        if is_odd and target.host not in self._aliases:
            raise GputuiError(ErrorCode.BAD_HOST, host=address)

    def _check_name(self, name: str, host: NamedHost) -> list[Message]:
        """Raises UnusableHost if the host cannot have this name. Returns what it would replace."""
        if name != host.address and not _NAME.fullmatch(name):
            sentence = N_(
                "'{name}' cannot be a name. Use 2 to 40 letters, digits, - and _, but not 'local'."
            )
            raise UnusableHost(sentence, name=name[:60])
        target = parse_target(host.address)
        behind = self._find(target.host)
        if behind and behind.named and target.host != parse_target(behind.named.address).host:
            sentence = N_("{name} is only gputui's name for a host. Give its address.")
            raise UnusableHost(sentence, name=behind.name)
        if name in self._aliases and name != target.host:
            raise UnusableHost(N_("Your ssh config has a {name}. Choose another name."), name=name)
        entry = self._find(name)
        if entry and entry.named != host and not entry.is_from_putty and name != host.address:
            address = entry.named.address if entry.named else name
            return [Message(N_("This replaces {name} ({address})."), name=name, address=address)]
        return []

    def add(self, addition: Addition) -> None:
        """Ticks these hosts, and adds those that are new."""
        for name, named in addition.hosts.items():
            if not (entry := self._find(name)):
                self.entries.append(entry := HostEntry(name))
            if named or not entry.is_usable:
                entry.named, entry.is_from_putty, entry.remark = named, False, ""
            entry.ticked = entry.touched = True

    def forget(self, entry: HostEntry) -> None:
        """Removes a named host with its address. One that is only unticked is offered again."""
        self.entries.remove(entry)
        self._forgotten.append(HostEntry(entry.name))

    def _all(self) -> list[HostEntry]:
        return [*(each for each in self._forgotten if not self._find(each.name)), *self.entries]

    def _must_stop(self, entry: HostEntry) -> bool:
        """Whether the host is unticked, or its name now leads elsewhere."""
        before = self._session.ssh.named_hosts.get(entry.name)
        return not entry.ticked or (entry.touched and entry.named != before)

    def busy_hosts(self, changing: Collection[str]) -> list[str]:
        """The hosts that cannot be removed or replaced yet, because of a change or a transfer."""
        busy = set(changing).union(*(hosts_of(t.request) for t in self._session.transfers.pending))
        return [e.name for e in self._all() if self._must_stop(e) and e.name in busy]

    def apply(self) -> None:
        """Starts and stops watching hosts, and then saves the list.

        After a GputuiError, nothing has changed. After a SettingsFileError, only saving failed.
        """
        session, entries, saved = self._session, self._all(), self._saved
        # A saved host that the command line left out stays out, unless the user ticks it again.
        to_add = [entry.name for entry in entries if entry.ticked and entry.touched]
        for name in to_add:
            session.make_host(name)  # only to refuse a bad one before anything has changed
        for entry in filter(self._must_stop, entries):
            session.fleet.remove(entry.name)
        kept = [e for e in entries if e.is_usable and (e.ticked or e.groups or not e.is_from_putty)]
        watched = {
            n: host for n, host in session.ssh.named_hosts.items() if n in session.fleet.hosts
        }
        named = {entry.name: entry.named for entry in kept if entry.named}
        session.ssh = replace(session.ssh, named_hosts=named | watched)
        for name in to_add:
            session.fleet.add(session.make_host(name))
        regrouped = (e for e in kept if e.group_names != tuple(saved.groups_of(e.name)))
        edit = HostsEdit(
            add=tuple(e.name for e in entries if e.ticked and e.name not in saved.hosts),
            remove=tuple(e.name for e in entries if e.name in self._ticked_before and not e.ticked),
            regroup={entry.name: entry.group_names for entry in regrouped},
            named={e.name: e.named for e in kept if e.named != saved.named_hosts.get(e.name)},
        )
        session.settings.save(edit)


def _listed(line: str) -> list[ImportedHost]:
    addresses = [words.half_width(word).removesuffix("/") for word in values.names(line)]
    if any(address.isdecimal() for address in addresses):
        raise UnusableHost(N_("Put a colon before the port, as in me@10.0.0.5:2222."))
    return [ImportedHost(NamedHost(address)) for address in addresses]


def _as_a_name(title: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", title).strip("-.")[:_MAX_NAME_CHARS]
    return name if _NAME.fullmatch(name) else f"putty-{name}".rstrip("-")


def _is_a_copy(session: HostEntry, other: HostEntry) -> bool:
    """Whether the other is this PuTTY session, as it was saved earlier."""
    return session.named is not None and session.named == other.named
