"""Short questions and hints that both the app and the commands show."""

from collections.abc import Sequence

from gputui.i18n.text import Message, _, ngettext, printable
from gputui.model.errors import GputuiError
from gputui.model.host import HostState
from gputui.present import errors, messages
from gputui.ssh.auth.prompter import LoginQuestion, NewHostKey, Prompt

_MAX_LINES = 20


def password_question(state: HostState) -> str:
    host, user = state.name, state.sample and state.sample.machine.user
    return printable(_("sudo password of {user} on {host}").format(user=user or "?", host=host))


def force_question(host: str) -> str:
    return _("Type {host} to end these jobs").format(host=printable(host))


def other_users_question(users: Sequence[str], jobs: int) -> str:
    sentence = ngettext("Type {names} to end their job", "Type {names} to end their jobs", jobs)
    return sentence.format(names=printable(" ".join(users)))


def idle_stop_reminder(host: str) -> str:
    return _(
        "The shared MPS daemon that you started on {host} has no idle stop. While it "
        "runs, users must wait for each other. To add an idle stop: gputui mps {host} "
        "start --shared --idle-stop 30m"
    ).format(host=printable(host))


def waiting_for_driver(host: str) -> str:
    return _("{host}: waiting for the driver…").format(host=printable(host))


def export_advice() -> str:
    return _("Jobs use it if they are started after this line:")


def login_news(host: str, news: Message | GputuiError) -> str:
    text = messages.say(news) if isinstance(news, Message) else errors.describe(news)
    return f"{printable(host)}: {text}"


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


def login_question(question: LoginQuestion) -> tuple[str, list[str], list[Prompt]]:
    """The title, which always names the host; what else there is to read; and the fields."""
    names = {"host": printable(question.host), "user": printable(question.user)}
    lines = [_("The last try was not accepted.")] if question.is_retry else []
    lines += map(printable, question.instructions.strip().splitlines()[-_MAX_LINES:])
    if question.key_path:
        lines.append(_("The key {path} is encrypted.").format(path=printable(question.key_path)))
        fields = [Prompt(_("Passphrase"))]
    elif question.prompts:
        fields = []
        for text, echo in question.prompts:
            *above, last = map(printable, text.strip().splitlines()[-_MAX_LINES:] or [""])
            lines += above
            fields.append(Prompt(last.rstrip(":\uff1a ") or _("Answer"), echo))
    else:
        fields = [Prompt(_("Password"))]
    return _("Log in to {host} as {user}").format(**names), lines, fields
