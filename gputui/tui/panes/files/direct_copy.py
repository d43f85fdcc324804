"""Offers to send a copy between two servers directly, as `gscp -R` does."""

from gputui.i18n.text import _, printable
from gputui.session.queued_transfer import QueuedTransfer
from gputui.session.session import Session
from gputui.tui.base import keys, transfer_lines
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.dialogs.modal import Paragraph


def applies_to(transfer: QueuedTransfer, session: Session) -> bool:
    if session.is_simulated:  # the demo's servers run no programs
        return False
    request = transfer.request
    is_between_servers = request.target.host and all(source.host for source in request.sources)
    return bool(is_between_servers) and (transfer.is_under_way or transfer.can_resume)


def offer(transfer: QueuedTransfer, session: Session) -> str:
    """Returns the line that a transfer's details show about this, or nothing."""
    if not applies_to(transfer, session):
        return ""
    if transfer.request.forward_agent:
        line = _("Sent directly, with your agent; {key} changes that.")
    elif transfer.request.direct:
        line = _("Sent directly; {key} changes that.")
    else:
        line = _("{key} sends it directly, which may be faster.")
    return line.format(key=keys.shown("direct"))


async def choose(transfer: QueuedTransfer, session: Session, prompter: DialogPrompter) -> None:
    """Asks which way the data should take, and continues the transfer that way."""
    request, queue = transfer.request, session.transfers
    source, target = (printable(each.host or "") for each in (request.sources[0], request.target))
    explanation = _(
        "To send directly, {source} logs in to {target}. With your agent, an administrator of "
        "{source} could use your keys during that login. What has arrived is kept."
    )
    ways = {
        "key": _("directly, with the server's own key (-R)"),
        "agent": _("directly, with my agent (-R -A)"),
        "relay": _("through this machine"),
    }
    paragraph = Paragraph(
        explanation.format(source=source, target=target), [transfer_lines.title(transfer)]
    )
    fields = [FormField(_("Send"), options=ways)]
    form = Form(_("Which way should the data go?"), [paragraph], fields, _("Continue"), str)
    way = await prompter.fill(form)
    if way and applies_to(transfer, session) and queue.may_write_to(request.target.host):
        queue.reroute(transfer, direct=way != "relay", forward_agent=way == "agent")
