"""The Plan that puts the user's public key on a host. Windows has no ssh-copy-id."""

from functools import partial

from gputui.actions.plan import Action, NothingToDo, Plan, PlanContext, Proposal, Step, Whom, always
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.monitor.fleet import Fleet
from gputui.ssh.command import Command

INSTALL_KEY = Action(
    "install-key",
    question=N_("Install your key on {host}?"),
    summary=N_("This adds your public key to your account on {host}."),
    whom=Whom.ONLY_ME,
    effect=N_("Anyone who has that key can then log in as you there, with no password."),
    verb=N_("Install key"),
    success=N_("Your key is installed on {host}, and a login with only that key worked."),
    takes_lock=False,
)

# The argument is the key. A last line without a newline is ended first, or the key would join it.
# restorecon sets the label that SELinux needs.
_APPEND = """\
umask 077; cd && mkdir -p .ssh && cd .ssh || exit
grep -qxF "$1" authorized_keys 2>/dev/null && exit
[ -z "$(tail -c 1 authorized_keys 2>/dev/null)" ] || echo >>authorized_keys
echo "$1" >>authorized_keys || exit
restorecon -F . authorized_keys 2>/dev/null; exit 0"""


def propose(fleet: Fleet, context: PlanContext) -> list[Proposal]:
    from gputui.ssh.auth import own_key  # it loads asyncssh, which --help does not need

    login = fleet.hosts[context.host].link.login
    if not (login and login.password):
        raise NothingToDo(Message(N_("This login needs no password.")))
    if not login.could_use_a_key:
        raise GputuiError(ErrorCode.KEY_NOT_ENOUGH)
    key = own_key.choose(login)
    if key.unsaved:
        note = N_("You have no key yet: a new one, with no passphrase, is saved as {path}.")
    elif key.path:
        note = N_("It is the public key of {path}.")
    else:
        note = N_("It is a key from your ssh-agent.")
    plan = Plan(
        INSTALL_KEY,
        context.host,
        (Step(Command(("sh", "-c", _APPEND, "gputui-key", key.public))),),
        precondition=always,
        outcome=always,
        notes=(Message(note, path=key.path),),
        prepare=key.save,
        proof=partial(own_key.prove, login),
    )
    return [Proposal(plan)]
