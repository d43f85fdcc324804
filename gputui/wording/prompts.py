"""Short questions and hints that both the app and the commands show."""

from gputui.model.host import HostState
from gputui.ssh.prompter import NewHostKey
from gputui.text import _, printable


def password_question(state: HostState) -> str:
    host, user = state.name, state.sample and state.sample.machine.user
    return printable(_("sudo password of {user} on {host}").format(user=user or "?", host=host))


def force_question(host: str) -> str:
    return _("Type {host} to end these jobs").format(host=printable(host))


def idle_stop_reminder(host: str) -> str:
    return _(
        "The shared MPS daemon that you started on {host} has no idle stop. Left on, it makes "
        "users wait for each other. To add one: gputui mps {host} start --shared --idle-stop 30m"
    ).format(host=printable(host))


def export_advice() -> str:
    return _("Jobs use it if they are started after this line:")


def host_key_question(question: NewHostKey) -> tuple[str, str, str]:
    """The question, the fingerprint, and how to check it."""
    return (
        _("Trust the host key of {host}?").format(host=printable(question.host)),
        f"{printable(question.algorithm)} {question.fingerprint}",
        _(
            "{address} is not in your known_hosts. Accept only if this matches the key that "
            "`ssh-keygen -lf` shows on the server."
        ).format(address=printable(question.address)),
    )
