"""The keys that act on the selected transfer: when each applies, and what it does."""

from gputui.i18n.text import N_
from gputui.session.session import Session
from gputui.tui.base.keys import Key
from gputui.tui.base.workers import start_worker
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.panes.files import direct_copy
from gputui.tui.panes.files.queue_panel import TransferList
from gputui.tui.panes.files.transfer_flows import TransferFlows
from gputui.tui.panes.files.transfer_report import TransferReport


def _key(name: str, keys: str, command: str, help: str, hint: str = "") -> Key:
    return Key(name, keys, f"transfer('{command}')", help, hint)


# Wherever the focus is in the Files pane.
ANYWHERE = (
    _key("pause", "p", "pause_or_resume", N_("Pause or resume the transfer")),
    _key("cancel", "c", "cancel_or_discard", N_("Cancel the transfer")),
    _key("direct", "R", "choose_way", N_("Send it from server to server directly")),
)
# While the list of transfers has the focus. Of those that share a key, only one applies at a time.
IN_THE_LIST = (
    _key("pause", "p", "pause", N_("Pause the transfer"), N_("pause")),
    _key("pause", "p", "resume", N_("Resume it, or retry what failed"), N_("resume")),
    _key("cancel", "c", "cancel", N_("Cancel it, and remove its partial files"), N_("cancel")),
    _key("cancel", "c", "discard", N_("Discard a stopped transfer"), N_("discard")),
    _key("cancel", "c", "clear", N_("Remove an ended one from the list"), N_("clear")),
    _key("details", "enter", "report", N_("Show all its failures and notices"), N_("details")),
)


class QueueKeys:
    def __init__(
        self, session: Session, prompter: DialogPrompter, flows: TransferFlows, rows: TransferList
    ) -> None:
        self._session = session
        self._prompter = prompter
        self._flows = flows
        self._rows = rows

    def applies(self, command: str, *, in_the_list: bool) -> bool:
        transfer = self._rows.current
        if command == "choose_way":
            return bool(transfer and direct_copy.applies_to(transfer, self._session))
        if not (in_the_list and transfer):
            return command in ("pause_or_resume", "cancel_or_discard")
        may_write = self._session.transfers.may_write_to(transfer.request.target.host)
        return {
            "pause": transfer.is_under_way,
            "resume": transfer.can_resume and may_write,
            "cancel": transfer.is_under_way,
            "discard": transfer.can_resume and not transfer.is_over and may_write,
            "clear": transfer.is_over,
            "report": True,
            # These two then tell the user that the target is read-only.
            "pause_or_resume": not may_write,
            "cancel_or_discard": not may_write,
        }[command]

    def run(self, command: str) -> None:
        if not (transfer := self._rows.current):
            return
        match command:
            case "pause" | "resume" | "pause_or_resume":
                self._flows.pause_or_resume(transfer)
            case "cancel" | "discard" | "cancel_or_discard":
                start_worker(self._rows, self._flows.cancel, transfer)
            case "choose_way":
                start_worker(
                    self._rows, direct_copy.choose, transfer, self._session, self._prompter
                )
            case "clear":
                self._session.transfers.clear(transfer)
            case "report":
                self._rows.app.push_screen(TransferReport(transfer))
