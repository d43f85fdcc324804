"""From the hosts and GPUs that a command line names to a Session."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from gputui.actions import values
from gputui.actions.read_only import ReadOnly
from gputui.cli import terminal
from gputui.cli.driver_notice import StartingNotice
from gputui.cli.options import ChangeOptions, CommonOptions, UsageError, WatchOptions, ssh_options
from gputui.i18n.text import _, printable
from gputui.model.errors import ErrorCode, GputuiError
from gputui.monitor.fleet import Fleet
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config import resolver
from gputui.ssh.config.target import is_same_host, parse_target
from gputui.storage.settings.values import Settings
from gputui.storage.store import Store

if TYPE_CHECKING:
    from gputui.session.session import Session


def to_change(options: ChangeOptions) -> tuple[str, ...]:
    if not (names := values.host_names(options.host)):
        raise GputuiError(ErrorCode.BAD_HOST, host=options.host)
    return _with_groups(names, options)


def to_watch(options: WatchOptions) -> tuple[str, ...]:
    """The named hosts, or else the saved ones. With no names, the demo picks its own."""
    saved = () if options.demo else options.settings_file.current.hosts
    # Only at plain commas, and an empty name stays: it must not come to mean the saved hosts.
    names = (name for word in options.hosts for name in word.split(","))
    return _with_groups(names, options) or saved


def gpu_names(text: str | None) -> tuple[str, ...]:
    names = values.names(text or "")
    if text is not None and not names:  # an unset variable in a script must not mean every GPU
        raise UsageError(_("The list of GPUs is empty. Write indices or UUIDs, as in 0,1."))
    return names


def open_session(
    options: CommonOptions,
    names: Sequence[str],
    prompter: Prompter | None = None,
    *,
    for_app: bool = False,
) -> "Session":
    """Nothing connects until its Fleet is entered. Only the app can start with no hosts."""
    from gputui.session.session import Session  # --help and Tab need no SSH library

    read_only, settings = make_read_only(names, options), options.settings_file
    session: Session
    if options.demo:
        from gputui.demo.session import DemoSession

        session = demo = DemoSession(names, read_only, settings)
        if for_app:
            demo.fill_history()
    elif names or for_app:
        session = Session(
            Fleet(()),
            Store.of_this_user(),
            read_only,
            settings,
            ssh=ssh_options(options),
            prompter=prompter or terminal.TerminalPrompter(),
        )
        for name in names:
            session.fleet.add(session.make_host(name))
    else:
        raise _no_hosts_error(options)
    if not for_app:
        session.fleet.listeners.append(StartingNotice())
    if options.debug:
        from gputui.session import debug_fleet

        debug_fleet.follow(session)
    return session


def make_read_only(names: Sequence[str], options: CommonOptions) -> ReadOnly:
    given = (name for text in options.read_only_hosts for name in values.names(text))
    guarded = _with_groups(given, options)
    for name in guarded:
        parse_target(name)  # refuses a bad one now, not in the middle of the app
    # A read-only address is also read-only under the names that the settings give it.
    saved = options.settings_file.current.named_hosts
    named = {g: [n for n in saved if is_same_host(g, saved[n].address)] for g in guarded}
    for name in guarded if names else ():
        if not any(is_same_host(each, other) for each in (name, *named[name]) for other in names):
            sentence = _("--read-only-host {host} matches none of these hosts by name.")
            terminal.complain(sentence.format(host=printable(name)), options.program)
    return ReadOnly(options.read_only, tuple(dict.fromkeys(chain(guarded, *named.values()))))


def _with_groups(names: Iterable[str], options: CommonOptions) -> tuple[str, ...]:
    """Replaces each @group by its hosts."""
    saved = options.settings_file.current
    each = (_members(name, saved) if name.startswith("@") else (name,) for name in names)
    return tuple(dict.fromkeys(host for some in each for host in some))


def _members(group: str, saved: Settings) -> tuple[str, ...]:
    if members := saved.groups.get(group[1:]):
        return members
    if group[1:] in saved.groups:  # it must not come to mean all hosts
        sentence = _("The group {group} has no hosts.")
    elif saved.groups:
        sentence = _("There is no group {group}. Your settings have: {groups}.")
    else:
        sentence = _("There is no group {group}. Make one in the app, under Hosts.")
    groups = ", ".join(f"@{name}" for name in list(saved.groups)[:20])
    raise UsageError(sentence.format(group=group[:60], groups=groups))


def _no_hosts_error(options: CommonOptions) -> UsageError:
    if aliases := resolver.list_aliases(ssh_options(options)):
        sentence = _("Name at least one host. Your ssh config has: {aliases}.")
        return UsageError(sentence.format(aliases=", ".join(aliases[:20])))
    return UsageError(_("Name at least one host, such as user@server or local, or try --demo."))
